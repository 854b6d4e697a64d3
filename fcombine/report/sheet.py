"""The score sheet: the rows that count, in the order of issue, with every forecaster's forecast and loss."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.analysis import oracles, scores
from fcombine.analysis.ranking import rank, regulars
from fcombine.core.tape import Floats, Ints
from fcombine.data.durations import on_clock
from fcombine.engine.clock import Clock, ticks
from fcombine.errors import InputError, unknown, warn
from fcombine.report.runs import Runs, free_name
from fcombine.report.setup import Marks, Setup

# With fewer rows to each weight than this, the best linear mix is mostly fitted noise.
_ROWS_PER_WEIGHT = 10


@dataclass(frozen=True, eq=False)
class Sheet:
    """The N scored rows of one series, and F forecasters: the rules, the experts from best to worst, the oracles.

    `forecasts` and `losses` are (N, F) and NaN only where a forecaster sleeps. A rule never sleeps: where it has no
    finite forecast both are infinite. `left_out` counts the table's other rows by reason.
    """

    runs: Runs
    setup: Setup
    rows: Ints  # positions in the table
    y: Floats
    forecasts: Floats
    losses: Floats
    names: list[str]
    experts: list[str]
    regular: list[str]
    oracles: dict[str, str]  # the names of the `expert`, `convex`, `switching` and maybe `linear` oracles
    left_out: dict[str, int]
    holiday: np.ndarray | None

    @classmethod
    def of(cls, runs: Runs, setup: Setup, marks: Marks) -> Self:
        """Choose the rows, rank the experts and find the oracles."""
        table = runs.table
        for name in setup.outside:
            if name not in table.experts:
                raise unknown("outside forecast", name, table.experts)
        y, x, confidence, reasons = screened(runs, setup, marks)
        ds = row_times(table.frame)
        scored, left_out = np.ones(len(y), dtype=bool), {}
        for reason, mask in reasons.items():
            if lost := int((scored & mask).sum()):
                left_out[reason] = lost
            scored &= np.logical_not(mask)
        if not scored.any():
            counts = ", ".join(f"{n:,} {reason}" for reason, n in left_out.items())
            raise InputError(f"no row is left to score: {counts or 'the table is empty'}.")
        rows = np.flatnonzero(scored)
        rows = rows[np.lexsort((ds[rows], runs.cutoff[rows]))]

        y, x, confidence = y[rows], x[rows], None if confidence is None else confidence[rows]
        presence = ~np.isnan(x) * (1.0 if confidence is None else confidence)
        order = [k for k in rank(setup.loss.value(y[:, None], x), presence) if presence[:, k].any()]
        steady = set(regulars(presence))
        columns = {name: _finite(name, forecast[rows]) for name, forecast in runs.forecasts.items()}
        columns |= {table.experts[k]: x[:, k] for k in order}
        found = _oracles(y, x, setup, confidence, len(order))
        named = {key: free_name(oracle.name, columns, "oracle") for key, oracle in found.items()}
        columns |= {named[key]: oracle.forecast for key, oracle in found.items()}
        forecasts = np.column_stack(list(columns.values()))
        losses = np.where(np.isinf(forecasts), np.inf, setup.loss.value(y[:, None], forecasts))
        experts, regular = [table.experts[k] for k in order], [table.experts[k] for k in order if k in steady]
        holiday = None if marks.holiday is None else marks.holiday[rows]
        return cls(runs, setup, rows, y, forecasts, losses, list(columns), experts, regular, named, left_out, holiday)

    @property
    def rules(self) -> list[str]:
        return list(self.runs.forecasts)

    @property
    def rule(self) -> str:
        """The rule that the verdict is about."""
        return self.names[0]

    @property
    def best(self) -> str:
        """The best expert in hindsight."""
        return self.experts[0]

    @property
    def benchmarks(self) -> list[str]:
        """What the verdict sets the rule against: the best expert, the plain mean and the outside forecasts."""
        outside = [name for name in self.setup.outside if name in self.experts]
        return [name for name in dict.fromkeys([self.best, self.runs.mean, *outside]) if name != self.rule]

    @cached_property
    def place(self) -> dict[str, int]:
        """Each forecaster's column."""
        return {name: column for column, name in enumerate(self.names)}

    def loss(self, name: str) -> Floats:
        return self.losses[:, self.place[name]]

    def forecast(self, name: str) -> Floats:
        return self.forecasts[:, self.place[name]]

    def losses_of(self, names: list[str]) -> Floats:
        return self.losses[:, [self.place[name] for name in names]]

    @cached_property
    def clock(self) -> Clock:
        return Clock.of(self.runs.table.frame.get("ds"))

    @cached_property
    def ds(self) -> Ints:
        return row_times(self.runs.table.frame)[self.rows]

    @cached_property
    def wall(self) -> Ints:
        return self.clock.wall(self.ds)

    @cached_property
    def step(self) -> int:
        """The usual distance between times, or 0 if there is only one."""
        gaps = np.diff(np.unique(self.ds))
        return int(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 0

    @cached_property
    def origin(self) -> Ints:
        """Each row's forecast origin, counted from 0."""
        cutoff = self.runs.cutoff[self.rows]
        return np.cumsum(np.diff(cutoff, prepend=cutoff[0]) != 0)

    @cached_property
    def starts(self) -> Ints:
        """The first row of each origin."""
        return np.flatnonzero(np.diff(self.origin, prepend=-1))

    @cached_property
    def overlap(self) -> int:
        """How many origins pass before an origin's actuals are all known: 1 if each sees the last one's."""
        known, last = self.runs.known[self.rows][self.starts], np.maximum.reduceat(self.ds, self.starts)
        waits = np.searchsorted(np.sort(known), last) - np.arange(len(known))
        return max(1, int(np.quantile(waits, 0.9, method="lower")))

    def per_origin(self, names: list[str]) -> Floats:
        """Losses summed per origin; NaN where a forecaster sleeps in any of its rows."""
        losses = self.losses_of(names)
        return np.where(scores.totals(np.isnan(losses), self.origin), np.nan, scores.totals(losses, self.origin))


def row_times(frame: pd.DataFrame) -> Ints:
    """Each row's time as an integer; with no `ds`, its place in its series."""
    if "ds" in frame:
        return ticks(frame["ds"])
    if "unique_id" in frame:
        return frame.groupby("unique_id", observed=True, dropna=False).cumcount().to_numpy()
    return np.arange(len(frame))


def screened(runs: Runs, setup: Setup, marks: Marks) -> tuple[Floats, Floats, Floats | None, dict[str, Any]]:
    """Actuals, forecasts and confidences as the rules saw them, and a mask for each reason not to score a row."""
    table, aside = runs.table, runs.set_aside
    columns = pd.Index(["y", *table.experts])
    values = table.frame[columns].to_numpy(dtype=float, copy=True)
    given = ~np.isnan(values[:, 0])
    values[aside["row"].to_numpy(dtype=int), columns.get_indexer(aside["column"])] = np.nan
    values[np.isinf(values)] = np.nan
    y, x, confidence = values[:, 0], values[:, 1:], None
    if table.confidences:
        names = [table.confidences.get(name, f"{name}-confidence") for name in table.experts]
        confidence = np.nan_to_num(table.frame.reindex(columns=names).to_numpy(dtype=float), nan=1.0)
        x[confidence == 0] = np.nan
    faulty = given & np.isnan(y)
    ds = row_times(table.frame)
    early = ds < _start(setup.score_from, Clock.of(table.frame.get("ds")))
    reasons: dict[str, Any] = {
        "with no actual": np.isnan(y) & ~faulty,
        "with an actual that was set aside": faulty,
        "in an excluded period": False if marks.exclude is None else marks.exclude,
        "before scoring starts": early,
        "that only served for learning": False if marks.warmup is None else marks.warmup,
        "with no expert awake": np.isnan(x).all(axis=1),
    }
    return y, x, confidence, reasons


def _start(moment: Any, clock: Clock) -> int:
    """The first time that is scored."""
    if moment is None:
        return np.iinfo(np.int64).min
    # Only the year first: whether 03/04 is in March would be a guess.
    if not re.fullmatch(r"\d{4}(-\d\d?){0,2}([ T].*)?" if clock.timed else r"-?\d+", text := str(moment)):
        expected = "a date like 2020-03-17" if clock.timed else "a whole number, as the table has no dates"
        raise InputError(f"the start of scoring must be {expected}, not {text!r}.")
    if not clock.timed:
        return int(text)
    try:
        start = pd.DatetimeIndex([pd.Timestamp(text)])
    except ValueError as error:
        raise InputError(f"the start of scoring, {text!r}, is not a date: {error}.") from None
    return int(ticks(start if start.tz and clock.tz else on_clock(start.tz_localize(None), clock.tz))[0])


def _finite(name: str, forecast: Floats) -> Floats:
    if (broken := ~np.isfinite(forecast)).any():
        warn(f"the rule {name!r} has no finite forecast in {broken.sum():,} scored rows, so its loss is infinite.")
    return np.where(broken, np.inf, forecast)


def _oracles(y: Floats, x: Floats, setup: Setup, confidence: Floats | None, experts: int) -> dict[str, oracles.Oracle]:
    found = {
        "expert": oracles.best_expert(y, x, setup.loss, confidence),
        "convex": oracles.best_convex(y, x, setup.loss, confidence),
    }
    if len(y) >= _ROWS_PER_WEIGHT * experts:
        found["linear"] = oracles.best_linear(y, x, setup.loss, confidence, found["convex"])
    return found | {"switching": oracles.best_switching(y, x, setup.loss, setup.switches, confidence)}
