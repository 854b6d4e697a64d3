"""Reading a day's file as the store's first one was read, and on the store's clock."""

import datetime as dt
import json
import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, Ints
from fcombine.data.cells import Place
from fcombine.data.durations import Duration
from fcombine.data.join import joined
from fcombine.data.names import lookup
from fcombine.data.options import several
from fcombine.data.read import read_table
from fcombine.data.roles import find_actual
from fcombine.data.table import ForecastTable
from fcombine.data.zones import offsets_in, zone_for
from fcombine.engine.clock import Clock, ticks
from fcombine.engine.combine import read_for
from fcombine.errors import InputError, listing, note
from fcombine.live.database import Database
from fcombine.live.settings import NAIVE, STEPS, Settings

_FORECASTS_ONLY = ("cutoff", "model", "value", "experts")
_NOT_ENTERED = "the actuals in a table to forecast from are not entered; give them to 'observe'."


def name_of(source: Any) -> str | None:
    """What the ledger says that a command read."""
    if isinstance(source, list | tuple):
        return ", ".join(filter(None, map(name_of, source))) or None
    return os.fsencode(source).decode(errors="replace") if isinstance(source, str | os.PathLike) else None


@dataclass(frozen=True)
class Reader:
    """What a store knows of its files. It outlives its transaction, so that a slow pipe holds no lock."""

    settings: Settings
    usual: dict[str, Any]
    experts: list[str]

    @classmethod
    def of(cls, database: Database, settings: Settings) -> Self:
        usual = {"y": "y"} | settings.reading
        # A file of a row or two does not show the step, which stamps at the ends of intervals need.
        step = database.value("SELECT step FROM batches WHERE series = 1 ORDER BY number DESC LIMIT 1")
        if settings.calendar.timed and step is not None and step < DAY / 2:
            usual["freq"] = Duration(micros=step)
        pools = database.run("SELECT DISTINCT experts FROM series")
        return cls(settings, usual, list({name for (pool,) in pools for name in json.loads(pool)}))

    def _ignoring(self, reading: dict[str, Any], *names: str) -> dict[str, Any]:
        ignored = [name for options in (self.usual, reading) for name in several(options.get("ignore") or ())]
        return reading | {"ignore": [*ignored, *names]}

    def forecasts(self, source: Any, reading: dict[str, Any]) -> ForecastTable:
        options = self._ignoring(reading) | {"usual": self.usual}
        table = read_for(source, [self.settings.pipeline.rule], self.settings.by, options)
        table = _respelt(table, self.experts)
        actual: str | None = "y"
        if "y" not in self.settings.reading | reading and table.frame["y"].isna().all():
            # The history's actual may have been found by its name, such as "load", and must not join as an expert.
            newcomers = [name for name in table.experts if name not in self.experts]
            actual = find_actual(table.frame, newcomers, False, Place("the table", "row"))
            table = replace(table, experts=tuple(name for name in table.experts if name != actual))
            if not table.experts:
                raise InputError("the table has actuals and no forecasts; give it to 'observe'.")
        if actual and table.frame[actual].notna().any():
            note(_NOT_ENTERED)
        return table

    def actuals(self, source: Any, reading: dict[str, Any], withdraw: bool) -> pd.DataFrame:
        """One table of actuals, or several, each read as it would be alone and then joined."""
        sources = list(source) if isinstance(source, list | tuple) else [source]
        if not sources[1:]:
            return self.variables(source, reading, actuals=True)
        tables = []
        for count, one in enumerate(sources, 1):
            frame = self.variables(one, reading, actuals=True)
            frame = frame[[name for name in ("unique_id", "ds", *self.settings.variables) if name in frame]]
            tables.append((name_of(one) or f"table {count}", frame.drop_duplicates()))
        if withdraw and len({frozenset(frame) for _, frame in tables}) > 1:
            raise InputError("these tables have different columns, so give them to --withdraw one at a time.")
        return joined(tables, (self.usual | reading).get("duplicates"))

    def variables(self, source: Any, reading: dict[str, Any], actuals: bool) -> pd.DataFrame:
        """A table of a study's covariates and, if wanted, of actuals."""
        others = self.settings.variables[1:]
        usual = {key: value for key, value in self.usual.items() if key not in _FORECASTS_ONLY}
        # A table's only column of numbers is taken for the actual, which an expert or a covariate must never be.
        frame = read_table(source, usual=usual, **self._ignoring(reading, *others, *self.experts))
        frame = frame.rename(columns={found: name for name in others if (found := lookup(name, frame.columns))})
        if actuals and not any(name in frame for name in ("y", *others)):
            raise InputError(f"the table has no column y; name the actual with --y, among {listing(frame.columns)}.")
        if not actuals and not any(name in frame for name in others):
            raise InputError(
                f"the table has none of the study's covariates and forecasts: {listing(others) or 'none'}."
            )
        if not actuals and "y" in frame and frame.pop("y").notna().any():
            note(_NOT_ENTERED)
        return frame


def _respelt(table: ForecastTable, known: list[str]) -> ForecastTable:
    """The table with the store's names for experts that differ only in case or spacing, where that is unambiguous."""
    found = {name: own for name in table.experts if name not in known and (own := lookup(name, known))}
    names = {name: own for name, own in found.items() if own not in table.frame and [*found.values()].count(own) == 1}
    if not names:
        return table
    for name, own in names.items():
        note(f"column {name!r} is taken for the expert {own!r}.")
    return ForecastTable(
        table.frame.rename(columns=names),
        tuple(names.get(name, name) for name in table.experts),
        {names.get(name, name): column for name, column in table.confidences.items()},
        {level: {names.get(name, name): pair for name, pair in own.items()} for level, own in table.bounds.items()},
    )


def on_store_clock(settings: Settings, frame: pd.DataFrame, local: bool) -> pd.DataFrame:
    """The frame with its times in the store's zone. If its stamps are `local`, their offsets may correct that zone."""
    if "ds" not in frame:
        raise InputError("a store matches actuals to forecasts by time, so it needs a column ds; name it with --time.")
    theirs = Clock.of(frame["ds"])
    kind = STEPS if not theirs.timed else NAIVE if theirs.tz is None else _zone_name(theirs.tz)
    settings.clock = settings.clock or kind
    ours = settings.calendar
    if (ours.timed, ours.tz is None) != (theirs.timed, theirs.tz is None):
        said = {STEPS: "are step numbers", NAIVE: "have no zone"}
        held, given = (said.get(clock, "have a zone") for clock in (settings.clock, kind))
        advice = "say which with --tz" if kind == NAIVE and ours.tz else "write them as in the earlier files"
        raise InputError(f"the store's times {held}, but this table's {given}; {advice}.")
    if theirs.tz is None:
        return frame
    if local and "tz" not in settings.reading:
        _fit_zone(settings, theirs.tz, np.unique(ticks(frame["ds"])))
    zone = settings.calendar.tz
    return frame.assign(**{name: frame[name].dt.tz_convert(zone) for name in ("ds", "cutoff") if name in frame})


def _zone_name(zone: dt.tzinfo) -> str:
    """A zone's name in the tz database, or else its offset, which later files correct if it changes."""
    offset = dt.datetime.now(dt.UTC).astimezone(zone).isoformat()[-6:]
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or f"UTC{offset}".removesuffix("+00:00")


def _fit_zone(settings: Settings, theirs: dt.tzinfo, instants: Ints) -> None:
    """With no zone named, the store's is one that fits every offset so far; a winter's files leave a choice."""
    earlier = np.array(settings.offsets, np.int64).reshape(-1, 2)
    seen = np.unique(np.vstack([earlier, np.column_stack([instants, offsets_in(theirs, instants)])]), axis=0)
    instants, offsets = seen.T.copy()
    if (settings.calendar.wall(instants) - instants != offsets).any():
        if (zone := zone_for(instants, offsets)) is None:
            note(f"this table's UTC offsets do not fit the earlier ones, so local hours are those of {settings.clock}.")
            return
        settings.clock = _zone_name(zone)
    changes = np.diff(offsets) != 0
    settings.offsets = seen[np.append(True, changes) | np.append(changes, True)].tolist()
