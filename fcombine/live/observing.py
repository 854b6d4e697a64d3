"""Entering one series' actuals, and a study's covariates."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, Floats, Ints
from fcombine.engine.clock import ticks
from fcombine.errors import InputError, Message
from fcombine.live.guards import check_step
from fcombine.live.issuing import same
from fcombine.live.learning import Learning, Stages
from fcombine.live.ledger import ACTUAL, Series
from fcombine.live.settings import Settings


class Observed(NamedTuple):
    """How many of a file's actuals the store had not seen, had seen otherwise, or had already."""

    new: int = 0
    revised: int = 0
    unchanged: int = 0
    covariates: int = 0  # new or revised values of a study's other columns

    @classmethod
    def total(cls, parts: list["Observed"]) -> "Observed":
        return cls(*map(sum, zip(*parts, strict=True)))

    def __str__(self) -> str:
        others = f"; also {self.covariates:,} values of other columns" if self.covariates else ""
        return f"{self.new:,} new, {self.revised:,} revised, {self.unchanged:,} unchanged{others}"


class Readings:
    """A frame's columns for the store's variables. With `withdraw`, an empty cell takes back the value before it."""

    def __init__(self, settings: Settings, frame: pd.DataFrame, withdraw: bool = False, force: bool = False) -> None:
        self.ds, self.withdraw, self.force = ticks(frame["ds"]), withdraw, force
        self.columns = {}
        for variable, name in enumerate(settings.variables):
            if name in frame:
                try:
                    self.columns[variable] = frame[name].to_numpy(dtype=float, na_value=np.nan)
                except (TypeError, ValueError) as error:
                    raise InputError(f"the column {name!r} must hold numbers: {error}") from None

    def enter(self, series: Series, positions: Ints) -> Observed:
        """Append the values that differ from the ledger's. Nothing is written unless all are acceptable."""
        given = {variable: self._distinct(series, variable, positions) for variable in self.columns}
        if ACTUAL in given:
            series.settings.pipeline.loss.check(given[ACTUAL][1], np.empty(0))
            if not self.force:
                check_step(series, given[ACTUAL][0][~np.isnan(given[ACTUAL][1])])
        counts = []
        for variable, (ds, values) in given.items():
            before = series.values(ds, variable)
            changed = ~same(before, values)
            series.write(ds[changed], values[changed], variable)
            if variable != ACTUAL:
                counts.append(Observed(covariates=int(changed.sum())))
                continue
            new = int((changed & np.isnan(before)).sum())
            counts.append(Observed(new, int(changed.sum()) - new, int((~changed).sum())))
            if changed.any():
                series.forget(ds[changed][0])
                series.observed = series.database.command if new else series.observed
                series.save()
        return Observed.total(counts)

    def _distinct(self, series: Series, variable: int, positions: Ints) -> tuple[Ints, Floats]:
        """One value for each time, in order. Overlapping horizons repeat a time, and may leave some of them empty."""
        ds, values = self.ds[positions], self.columns[variable][positions]
        order = np.lexsort((values, ds))  # NaN comes last
        ds, values = ds[order], values[order]
        again = np.append(False, ds[1:] == ds[:-1])
        if len(clash := np.flatnonzero(again & ~np.isnan(values) & ~same(values, np.roll(values, 1)))):
            one, other = values[clash[0] - 1 : clash[0] + 1]
            raise InputError(
                f"{series.settings.variables[variable]!r} is both {one:.15g} and {other:.15g} at "
                f"{series.settings.when(ds[clash[0]])}; keep one, or tell them apart by a unique_id."
            )
        kept = ~again & (self.withdraw | ~np.isnan(values))
        return ds[kept], values[kept]


def catch_up(series: Series, stages: Stages) -> list[Message]:
    """Learn all that is in, so that the screen speaks now and the next forecast has little left to do."""
    last = series.last_actual()
    if last is None or not series.count():
        return []
    learning = Learning(series, stages)
    messages = learning.upgrade()
    learning.state(last)
    if series.settings.calendar.timed and last > time.time_ns() // 1000 + DAY:
        text = f"the actual at {series.settings.when(last)} lies in the future; if it is a slip, see --withdraw."
        messages.append(Message(True, text))
    return messages
