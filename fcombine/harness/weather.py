"""Archived weather forecasts, keyed by the time of their issue."""

import numpy as np
import pandas as pd

from fcombine.core.tape import Ints
from fcombine.data.read import read_table
from fcombine.errors import InputError, listing
from fcombine.experts.history import Archive
from fcombine.harness.study import Study
from fcombine.harness.timeline import Timeline, as_times, micros

_ROLES = ("unique_id", "ds", "cutoff", "y")


def read_weather(study: Study) -> pd.DataFrame | None:
    """The study's archive: `cutoff` (when the forecast was issued), `ds`, maybe `unique_id`, and the variables."""
    if study.weather is None:
        return None
    frame = read_table(study.weather, tz=study.tz, clock=study.clock)
    variables = [name for name in frame.select_dtypes("number") if name not in _ROLES]
    if "cutoff" not in frame or "ds" not in frame or not variables:
        raise InputError(
            "the weather forecasts need the columns 'cutoff' (the time of issue), 'ds' (the time forecast) and one "
            f"of numbers for each variable, but they have {listing(frame.columns)}."
        )
    return frame[[name for name in _ROLES[:3] if name in frame] + variables].sort_values(["cutoff", "ds"])


def archived(weather: pd.DataFrame, line: Timeline, cell: Ints, cells: int, delay: str | None) -> dict[str, Archive]:
    """Each variable's forecasts on the grid; those with a coarser step than the series are interpolated."""
    issued, valid = as_times(weather["cutoff"]), as_times(weather["ds"])
    if (valid.tz is None) != (line.edges.tz is None):
        raise InputError("only one of the series and the weather forecasts has a time zone; name it with --tz.")
    edges = micros(line.edges)
    # An origin that knows an interval comes at least `delay` after that interval's end.
    ends = micros(line.length(delay or "0", "delay").shift(line.edges[1:]))
    usable = np.searchsorted(np.maximum.accumulate(ends), micros(issued))
    # While the clock repeats an hour, cells go back; a forecast then waits for a cell that is new.
    reached = np.append(np.maximum.accumulate(cell), cells - 1)
    first = np.where(usable > 0, reached[np.maximum(usable - 1, 0)] + 1, 0)
    archives = {}
    for name in weather.columns.difference(_ROLES, sort=False):
        values = weather[name].to_numpy(dtype=float, na_value=np.nan)
        rows = np.flatnonzero(np.isfinite(values) & (first < cells))
        keys, forecasts = [np.array([-1])], [np.array([np.nan])]
        for issue in np.split(rows, np.flatnonzero(np.diff(micros(issued)[rows])) + 1) if len(rows) else ():
            times = micros(valid)[issue]
            span = slice(*np.searchsorted(edges[:-1], [times[0], times[-1] + 1]))
            keys.append(cell[span] * cells + first[issue[0]])
            forecasts.append(np.interp(edges[span], times, values[issue]))
        order = np.argsort(np.concatenate(keys), kind="stable")
        archives[name] = Archive(np.concatenate(keys)[order], np.concatenate(forecasts)[order])
    return archives
