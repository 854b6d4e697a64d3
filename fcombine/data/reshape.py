"""Between long and wide: a row per model into a column per expert, and a column per series into rows."""

import re

import numpy as np
import pandas as pd

from fcombine.data import names
from fcombine.data.cells import Place, as_text, is_missing
from fcombine.data.limits import check_experts
from fcombine.data.numbers import looks_numeric
from fcombine.data.options import Reading
from fcombine.data.repeats import keys_of, merged, repeated, without_repeats
from fcombine.data.roles import holds_dates, named
from fcombine.errors import InputError, listing, note, unknown

_HOUR_LABEL = re.compile(r"(h|he|hr|hour|sp|p)?[ _]?(\d{1,3}|\d\d?:\d\d(:00)?)", re.IGNORECASE)
_COMPANION = r"(.* )?((lo|hi) \d+( \d+)?|confidence)"


def value_column(frame: pd.DataFrame, free: list[str], reading: Reading, place: Place) -> str:
    """The column of a long table that holds the forecasts."""
    if value := named(frame, reading, "value", place):
        return value
    numeric = [name for name in free if looks_numeric(frame[name]) and not names.says(name, _COMPANION)]
    found = [name for name in numeric if names.says(name, names.VALUE)]
    found = found or [name for name in numeric if not names.not_a_forecast(name)]
    if len(found) != 1:
        raise place.fault(
            f"it has a row for each model, and its forecasts could be in {listing(found) or 'no column'}; name theirs "
            "with --value, or if it has a column for each model, leave out the column of models with --ignore."
        )
    return found[0]


def widened(
    frame: pd.DataFrame, model: str, value: str, reading: Reading, place: Place
) -> tuple[pd.DataFrame, list[str]]:
    """A long table with a column for each model, in the order of their first rows, and the models' names."""
    if "ds" not in frame:
        raise place.fault("it has a row for each model but no time to match them by; name that with --time.")
    keys = keys_of(frame)
    companions = [name for name in frame if names.says(name, _COMPANION) and looks_numeric(frame[name])]
    frame = without_repeats(frame, [*keys, model], reading.duplicates, [value, *companions], place, may_stay="never")
    codes, distinct = pd.factorize(frame[model])
    models = [str(name) for name in distinct]
    check_experts(len(models))
    shared = [name for name in frame if name not in (*keys, model, value, *companions)]
    groups = frame.groupby(keys, sort=False, dropna=False, observed=True)
    actual = [name for name in shared if name == "y" or names.says(name, f"{names.OBSERVED}|{names.QUANTITY}")]
    if varying := [name for name in shared if name not in actual and groups[name].nunique().max() > 1]:
        note(f"left out {listing(varying)}, which {place.name} has for each model and not for each time.")
    wide = frame.drop(columns=[model, value, *companions, *varying])
    if taken := [name for name in models if name in wide]:
        raise place.fault(f"{listing(taken)} names both a model and a column; rename one of them.")

    def refusal(first: int, second: int, name: str) -> InputError:
        text = f"column {name!r} differs from {place.unit} {frame.index[first]}, which is for the same time"
        return place.fault(f"{text}; correct it, or choose with --duplicates first, last or mean.", frame.index[second])

    if (rows := repeated(wide, keys)) is not None:
        wide = merged(wide, keys, rows, reading.duplicates, actual, refusal)
    parts, cells = [wide], pd.MultiIndex.from_arrays([groups.ngroup().to_numpy(), codes])
    for name in (value, *companions):
        tail = names.words(name).split()
        side = next((at for at, word in enumerate(tail) if word in ("lo", "hi")), None)
        suffix = (
            "" if name == value else "-confidence" if side is None else f"-{tail[side]}-{'.'.join(tail[side + 1 :])}"
        )
        columns = frame[name].set_axis(cells).unstack().sort_index().sort_index(axis=1)
        parts.append(columns.set_axis([f"{each}{suffix}" for each in models], axis=1).set_axis(wide.index))
    note(f"column {model!r} names {len(models):,} models, whose forecasts are in column {value!r}.")
    return pd.concat(parts, axis=1), models


def hours_as_rows(frame: pd.DataFrame, reading: Reading, place: Place) -> pd.DataFrame:
    """A series with a row for each day and a column for each hour, as a row for each hour. Other tables are left."""
    hours = [name for name in frame if _HOUR_LABEL.fullmatch(name)]
    if len(hours) not in (24, 25, 48, 50, 96, 100) or reading.series or reading.y or names.lookup("y", frame.columns):
        return frame
    rest = frame.drop(columns=hours)
    if not any(holds_dates(column) for _, column in rest.items()):
        return frame
    note(f"{place.name} has a row for each day, with its actuals in the columns {hours[0]!r} to {hours[-1]!r}.")
    long = rest.iloc[np.arange(len(frame)).repeat(len(hours))].copy()
    long["hour" if len(hours) <= 25 else "period"] = [re.sub(r"^\D+", "", name) for name in hours] * len(frame)
    long["y"] = frame[hours].astype(object).to_numpy().ravel()
    # Cells past a day's last value are not hours if that day is shorter than the longest.
    filled = ~is_missing(as_text(long["y"])).reshape(len(frame), -1)
    return long[np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1].ravel()]


def series_columns(frame: pd.DataFrame, free: list[str], reading: Reading, place: Place) -> list[str]:
    """The columns of a wide panel that `series` names."""
    if reading.series == ("all",) and "all" not in free:
        numeric = [name for name in free if looks_numeric(frame[name])]
        if others := [name for name in numeric if names.not_a_forecast(name) and name not in ("NO", "ID")]:  # places
            note(f"{listing(others)} are not taken as series; name one with --series if it is.")
        if numeric == others:
            raise place.fault("it has no column of numbers to take as a series.")
        return [name for name in numeric if name not in others]
    found = {name: names.lookup(name, free) for name in reading.series}
    if (absent := [name for name in found if not found[name]]) and "series" not in reading.usual:
        raise place.fault(str(unknown("series", absent[0], free)))
    return list(dict.fromkeys(name for name in found.values() if name))


def lengthened(frame: pd.DataFrame, series: list[str]) -> pd.DataFrame:
    """A wide panel with its series one below the other. Each has all the other columns."""
    rest = frame.drop(columns=series)
    long = rest.iloc[pd.RangeIndex(len(frame) * len(series)) % len(frame)].copy()
    long.insert(0, "unique_id", pd.Index(series).repeat(len(frame)))
    long["y"] = frame[series].to_numpy(dtype=float).ravel("F")
    return long


def chosen_series(frame: pd.DataFrame, column: str, reading: Reading, place: Place) -> pd.DataFrame:
    """The rows of the series that `series` names."""
    present = {str(name): name for name in frame[column].unique()}
    if reading.series == ("all",) and "all" not in present:
        return frame
    found = {name: names.lookup(name, present) for name in reading.series}
    absent = [name for name in found if found[name] is None]
    if absent and ("series" not in reading.usual or len(absent) == len(found)):
        raise place.fault(str(unknown("series", absent[0], present)))
    return frame[frame[column].isin([present[name] for name in found.values() if name is not None])]
