"""A series to backtest: actuals in time order."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fcombine.data.names import ROLES, lookup
from fcombine.data.numbers import is_numeric
from fcombine.data.options import Reading
from fcombine.data.read import read_tidy
from fcombine.errors import InputError, listing, note


def as_series(source: Any, *, needs: Sequence[str] = (), **reading: Any) -> pd.DataFrame:
    """Read a path or a frame as `ds`, `y`, maybe `unique_id`, and the other columns, sorted, with each time once.

    Those columns of `needs` that the source has are numbers, and are spelt as in `needs`.
    """
    tidy = read_tidy(source, Reading.of(**reading), "series")
    frame = tidy.frame.reset_index(drop=True)
    if "y" not in frame:
        numeric = [name for name in frame if name not in ROLES and (is_numeric(frame[name]) or name in tidy.faults)]
        if not numeric:
            raise InputError(f"{tidy.name} has no column of numbers; its columns are {listing(frame.columns)}.")
        raise InputError(
            f"{tidy.name}: name the actual with --y, or if each column is a series give --series all; "
            f"the columns of numbers are {listing(numeric)}."
        )
    spellings = {found: name for name in needs if (found := lookup(name, frame.columns)) and found not in ROLES}
    for name in spellings:
        if name in tidy.faults:
            raise tidy.faults[name]
        if frame[name].dtype.kind not in "fiub":
            raise InputError(f"{tidy.name}: column {name!r} must hold numbers, but it starts with {frame[name][0]!r}.")
    frame = frame.rename(columns=spellings)
    if "ds" not in frame:
        note(f"{tidy.name} has no time column, so its rows are taken as steps; --time names one.")
        steps = frame.groupby("unique_id", observed=True).cumcount() if "unique_id" in frame else frame.index
        frame.insert(0, "ds", steps)
    return frame.sort_values([key for key in ("unique_id", "ds") if key in frame], ignore_index=True)
