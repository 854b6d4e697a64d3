"""Several tables as one, matched on series, time and cutoff."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from fcombine.data.repeats import keys_of, merged, repeated
from fcombine.data.zones import offsets_in, zone_for
from fcombine.errors import InputError, listing, note


def joined(tables: list[tuple[str, pd.DataFrame]], duplicates: str | None) -> pd.DataFrame:
    """Join named tables, which may hold other columns, other rows or both. Actuals need no cutoff."""
    for name, frame in tables:
        if "ds" not in frame:
            raise InputError(f"{name} has no time to join it by; name that column with --time.")
        if repeated(frame, keys_of(frame)) is not None:
            raise InputError(f"{name} has several rows for one time, so it cannot be joined; tell them apart by --id.")
    tables = _named(_alike(tables))
    issued = [(name, frame) for name, frame in tables if "cutoff" in frame]
    plain = [(name, frame) for name, frame in tables if "cutoff" not in frame]
    whole = _stacked(issued or plain, duplicates)
    if issued and plain:
        whole = _spread(whole, _stacked(plain, duplicates), ", ".join(name for name, _ in plain), duplicates)
    order = dict.fromkeys(column for _, frame in tables for column in frame)
    return whole.sort_values(keys_of(whole), kind="stable", ignore_index=True)[list(order)]


def _named(tables: list[tuple[str, pd.DataFrame]]) -> list[tuple[str, pd.DataFrame]]:
    """A table that does not name its series is for the only one that the others have."""
    ids = {series for _, frame in tables if "unique_id" in frame for series in frame["unique_id"].unique()}
    if len(ids) > 1 and (bare := [name for name, frame in tables if "unique_id" not in frame]):
        raise InputError(f"{bare[0]} does not say which series it is for; add a column unique_id.")
    if len(ids) != 1:
        return tables
    return [(name, frame.assign(unique_id=next(iter(ids)))) for name, frame in tables]


def _alike(tables: list[tuple[str, pd.DataFrame]]) -> list[tuple[str, pd.DataFrame]]:
    """The tables with one type for each key."""
    kinds = {
        "steps"
        if frame["ds"].dtype.kind != "M"
        else "times with a zone"
        if frame["ds"].dt.tz
        else "times with no zone": name
        for name, frame in tables
    }
    if len(kinds) > 1:
        (first, one), (second, other), *_ = kinds.items()
        fix = "write them alike" if "steps" in kinds else "name the zone with --tz"
        raise InputError(f"{one} has {first} but {other} has {second}; {fix}.")
    types: dict[str, Any] = {}
    if "steps" not in kinds:
        times = "M8[us]" if "times with no zone" in kinds else pd.DatetimeTZDtype("us", _zone(tables))
        types = {"ds": times, "cutoff": times}
    if len({str(frame["unique_id"].dtype) for _, frame in tables if "unique_id" in frame}) > 1:
        types["unique_id"] = str
    return [(name, frame.astype({key: types[key] for key in types if key in frame})) for name, frame in tables]


def _zone(tables: list[tuple[str, pd.DataFrame]]) -> dt.tzinfo:
    """The zone whose clock all the tables show; UTC gives way to a local one."""
    columns = [pd.DatetimeIndex(frame["ds"]).as_unit("us") for _, frame in tables]
    columns = [column for column in columns if str(column.tz) != "UTC"] or columns
    instants = np.concatenate([column.asi8 for column in columns])
    offsets = np.concatenate([offsets_in(column.tz, column.asi8) for column in columns])
    fitting = (column.tz for column in columns if np.array_equal(offsets_in(column.tz, instants), offsets))
    if zone := next(fitting, None) or zone_for(instants, offsets):
        return zone
    raise InputError(
        f"{listing(name for name, _ in tables)} are in different time zones; name the local one with --tz."
    )


def _stacked(tables: list[tuple[str, pd.DataFrame]], duplicates: str | None) -> pd.DataFrame:
    stack = pd.concat([frame for _, frame in tables], ignore_index=True)
    if (rows := repeated(stack, keys := keys_of(stack))) is None:
        return stack
    ends = np.cumsum([len(frame) for _, frame in tables])

    def refusal(first: int, second: int, column: str) -> InputError:
        one, other = (tables[at][0] for at in np.searchsorted(ends, [first, second], side="right"))
        return InputError(
            f"at {stack.at[first, 'ds']}, column {column!r} has {stack.at[first, column]} in {one} but "
            f"{stack.at[second, column]} in {other}; give different forecasts different names, "
            "or keep one with --duplicates first, last or mean."
        )

    compared = [name for name in stack.select_dtypes("floating") if not name.startswith("Unnamed: ")]
    return merged(stack, keys, rows, duplicates, compared, refusal)


def _spread(whole: pd.DataFrame, part: pd.DataFrame, source: str, how: str | None) -> pd.DataFrame:
    """Add a table that has no cutoff to each row for its times, unless that could hand a forecast to an earlier one."""
    keys = keys_of(part)
    forecasts = [name for name in part.select_dtypes("floating") if name not in (*keys, "y")]
    if forecasts and repeated(whole, keys) is not None:
        raise InputError(
            f"{source} has no cutoff, so its {listing(forecasts)} could be newer than the forecasts that it would "
            "join; add a column cutoff, or keep just the actuals in it."
        )
    matched = whole[keys_of(whole)].merge(part, on=keys)
    if unused := len(part) - len(matched.drop_duplicates(keys)):
        note(f"left out {unused:,} rows of {source}, for times that the other files do not forecast.")
    return _stacked([("the other files", whole), (source, matched)], how)
