"""Reading a day's file as the store's first one was read, and on the store's clock."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, SECOND, Ints
from fcombine.data.durations import Duration
from fcombine.data.table import ForecastTable
from fcombine.engine.clock import Clock, ticks
from fcombine.errors import InputError, note
from fcombine.live.database import Database
from fcombine.live.settings import NAIVE, STEPS, Settings

FORECASTS_ONLY = ("cutoff", "model", "value", "experts", "ignore")


def name_of(source: Any) -> str | None:
    """What the ledger says that a command read."""
    if isinstance(source, list | tuple):
        return ", ".join(filter(None, map(name_of, source))) or None
    return os.fsencode(source).decode(errors="replace") if isinstance(source, str | os.PathLike) else None


def usual_reading(database: Database, settings: Settings) -> dict[str, Any]:
    """The options given to `init`, and the series' step, which a file of a row or two does not show."""
    step = database.value("SELECT step FROM batches WHERE series = 1 ORDER BY number DESC LIMIT 1")
    subdaily = settings.calendar.timed and step is not None and step < DAY / 2
    return settings.reading | ({"freq": str(Duration(micros=step))} if subdaily else {})


def on_store_clock(settings: Settings, frame: pd.DataFrame, local: bool) -> pd.DataFrame:
    """The frame with its times in the store's zone. If its stamps are `local`, their offsets may correct that zone."""
    if "ds" not in frame:
        raise InputError("a store matches actuals to forecasts by time, so it needs a column ds; name it with --time.")
    if not len(frame):
        raise InputError("the table has no rows.")
    theirs = Clock.of(frame["ds"])
    kind = STEPS if not theirs.timed else NAIVE if theirs.tz is None else _zone_name(frame["ds"])
    settings.clock = settings.clock or (theirs.tz and settings.reading.get("tz")) or kind
    ours = settings.calendar
    if (ours.timed, ours.tz is None) != (theirs.timed, theirs.tz is None):
        said = {STEPS: "are step numbers", NAIVE: "have no zone"}
        raise InputError(
            f"the store's times {said.get(settings.clock, 'have a zone')}, but this table's {said.get(kind, 'have one')}; "
            + ("say which zone with --tz." if kind == NAIVE and ours.tz else "write them as in the earlier files.")
        )
    if theirs.tz is None:
        return frame
    if local and "tz" not in settings.reading:
        _fit_zone(settings, theirs, np.unique(ticks(frame["ds"])))
    zone = settings.calendar.tz
    return frame.assign(**{name: frame[name].dt.tz_convert(zone) for name in ("ds", "cutoff") if name in frame})


def table_on_store_clock(settings: Settings, table: ForecastTable) -> ForecastTable:
    return replace(table, frame=on_store_clock(settings, table.frame, local=True))


def _zone_name(times: pd.Series) -> str:
    """The name of a zone from the tz database, or else the first time's offset."""
    first = times.iloc[0]
    return getattr(first.tz, "key", None) or getattr(first.tz, "zone", None) or f"UTC{first.isoformat()[-6:]}"


def _offsets(clock: Clock, instants: Ints) -> Ints:
    return (clock.wall(instants) - instants) // SECOND


def _fit_zone(settings: Settings, theirs: Clock, instants: Ints) -> None:
    """With no zone named, the store's is one that fits every offset so far. A winter's files leave many to choose from."""
    seen = np.vstack(
        [np.array(settings.offsets, np.int64).reshape(-1, 2), np.column_stack([instants, _offsets(theirs, instants)])]
    )
    instants, offsets = np.unique(seen, axis=0).T.copy()
    if (_offsets(settings.calendar, instants) != offsets).any():
        zone = zone_fitting(instants, offsets)
        if zone is None:
            note(
                f"this table's UTC offsets are not those of the earlier ones; local hours are those of {settings.clock}."
            )
            return
        settings.clock = zone
    changes = np.diff(offsets) != 0
    ends = np.append(True, changes) | np.append(changes, True)
    settings.offsets = np.column_stack([instants, offsets])[ends].tolist()
