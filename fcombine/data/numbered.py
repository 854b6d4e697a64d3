"""Times written as numbers: steps, serial days, seconds from 1970, and the numbered hours or periods of a day."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fcombine.core.tape import DAY, HOUR, SECOND, Ints
from fcombine.data import names
from fcombine.data.cells import Place, as_text, is_blank
from fcombine.data.durations import Duration, on_clock
from fcombine.data.numbers import Numbers, is_numeric
from fcombine.data.options import Reading
from fcombine.data.stamps import Stamps, check_present, read_clocks, read_stamps
from fcombine.data.zones import NEVER, as_index, both_instants, offsets_in
from fcombine.errors import note

_EXCEL_1970 = 25_569
_MINUTE = 60 * SECOND
_LENGTHS = (HOUR, 30 * _MINUTE, 15 * _MINUTE, 10 * _MINUTE, 5 * _MINUTE)


def read_numbered(column: pd.Series, reading: Reading, place: Place) -> Stamps | Ints:
    """A column of numbers as times or, where nothing shows that they are dates, as steps."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        values = column.to_numpy()
    else:
        values = Numbers([], reading.decimal, ".", place)(column)
        check_present(column, ~np.isfinite(values), place)
    form = reading.dates or ""
    if form not in ("steps", "excel", "unix") and "%" not in form:
        form = _form(column, values, place)
        if form in ("excel", "unix"):
            what = "a spreadsheet's serial days" if form == "excel" else "time from 1970 in UTC"
            note(f"read column {column.name!r} as {what}; give --dates steps if it counts steps.")
    if form == "steps":
        if values.dtype.kind == "f" and (wrong := (values % 1 != 0) | (np.abs(values) > 2**53)).any():
            raise place.cell(column, wrong, "is neither a time nor a whole number of steps.")
        return values.astype(np.int64, copy=False)
    if form not in ("excel", "unix"):
        return read_stamps(column, reading, place)
    if form == "excel":
        seconds = np.round((values - _EXCEL_1970) * 86_400.0)
    else:
        seconds = values / next(unit for unit in (1, 1e3, 1e6, 1e9) if abs(values[0]) < 1e10 * unit or unit == 1e9)
    wall = np.round(np.clip(seconds, -1e12, 1e12) * SECOND).astype(np.int64)
    return Stamps(wall, None if form == "excel" else np.zeros(len(wall)))


def _form(column: pd.Series, values: np.ndarray, place: Place) -> str:
    first, name = float(values[0]), str(column.name)
    month, day, hour = r"(19|20)\d\d(0[1-9]|1[0-2])", r"([0-2]\d|3[01])", r"([01]\d|2[0-4])([0-5]\d){0,2}"
    digits = [f"{value:.0f}" for value in values[:50]]
    if all(re.fullmatch(f"{month}{day}({hour})?", text) for text in digits):
        return "digits"
    if name != "ds" and all(re.fullmatch(month, text) for text in digits):
        return "digits"
    if any(6e8 * unit <= first < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return "unix"
    if 20_000 <= first < 70_000 and not names.says(name, "step|round|period"):
        if (values[:1000] % 1).any() or names.says(name, ".*(date|datum|day|stamp).*"):
            return "excel"
        if name != "ds":
            text = "could be a spreadsheet's serial date or a step; give --dates excel or --dates steps."
            raise place.cell(column, np.ones(1, dtype=bool), text)
        note("read column 'ds' as steps; give --dates excel if it holds a spreadsheet's serial dates.")
    return "steps"


def within_day(days: Ints, column: pd.Series, reading: Reading, place: Place) -> Stamps:
    """Add a column of clock times, hours or periods to the midnights of `days`."""
    if column.dtype.kind == "m":
        check_present(column, column.isna().to_numpy(), place)
        return Stamps(days + pd.TimedeltaIndex(column).as_unit("us").asi8)
    if not is_numeric(column):
        cells = as_text(column)
        check_present(column, is_blank(cells), place)
        if pc.any(pc.match_substring_regex(cells, r"\d[:h]\d|[aApP][mM]")).as_py():
            clocks = read_clocks(column, cells, reading, place)
            return replace(clocks, wall=days + clocks.wall)
        bare = pc.replace_substring_regex(cells, r"(?i)^(?:HE|H|SP|P)? ?(\d+) ?(?:DST|[*ABX])?$", r"\1")
        column = pd.Series(bare.to_pandas().array, column.index, name=column.name)
    numbers = Numbers([], reading.decimal, ".", place)(column)
    check_present(column, np.isnan(numbers), place)
    if (wrong := (numbers < 0) | (numbers > 2400)).any():
        raise place.cell(column, wrong, "is not an hour or a period of a day.")
    hourly = names.says(str(column.name), names.HOUR) and not names.says(str(column.name), names.PERIOD)
    if (numbers % 1).any():
        times = np.round(numbers * (86_400 if numbers.max() <= 1 else 3600)).astype(np.int64) * SECOND
    elif numbers.max() > (25 if hourly else 300) and not (numbers % 5).any() and (numbers % 100 < 60).all():
        times = (numbers // 100 * 60 + numbers % 100).astype(np.int64) * _MINUTE
    else:
        return _periods(days, numbers.astype(np.int64), column, hourly, reading, place)
    if (times > DAY).any():
        raise place.cell(column, times > DAY, "is not a time of day.")
    return Stamps(days + times, ending=bool(times.max() == DAY and times.min() > 0))


def _periods(days: Ints, numbers: Ints, column: pd.Series, hourly: bool, reading: Reading, place: Place) -> Stamps:
    length = HOUR if hourly and numbers.max() <= 25 else _length(days, numbers, column, reading, place)
    base = _base(numbers, column, hourly, reading, place)
    note(f"read column {column.name!r} as periods of {Duration(micros=length)}, of which {base} starts at midnight.")
    if hourly and len(numbers) > 2:  # the repeated hour may be numbered 25 and stand in its place
        extra = np.flatnonzero((numbers[1:-1] == 25) & (numbers[2:] == numbers[:-2] + 1)) + 1
        numbers[extra] = numbers[extra - 1]
    since = (numbers - base) * length
    day, midnights = pd.factorize(days)
    latest = pd.Series(since).groupby(day).transform("max").to_numpy() + length
    if not (tz := reading.clock or reading.tz):
        dates = as_index(days)
        short = (latest == DAY - HOUR) & (days < days.max()) & (dates.day_of_week == 6) & dates.month.isin([3, 9, 10])
        if (wrong := (since >= DAY) | (short & (since + length == latest)) | (since < 0)).any():
            raise place.cell(
                column, wrong, "does not fit a day of 24 hours; if clocks change, name the zone with --tz."
            )
        return Stamps(days + since, starting=True)
    opens, closes = (on_clock(as_index(midnights + shift), tz).asi8[day] for shift in (0, DAY))
    lasts = closes - opens
    if (wrong := (since >= np.maximum(lasts, DAY)) | (since < 0)).any():
        raise place.cell(column, wrong, f"is not a period of that day in {tz}; check it, and --tz and --stamps.")

    def on_a_day_with(rows: np.ndarray) -> np.ndarray:
        return np.isin(day, day[rows])

    # On the day of a change some publishers count periods from midnight, and others go by the clock.
    skipped = both_instants(days + since, tz)[0] == NEVER
    times = pd.DataFrame({"day": day, "number": numbers}).groupby(["day", "number"])["day"].transform("size")
    uneven = on_a_day_with(times.to_numpy() == 2 * times.groupby(day).transform("min").to_numpy())
    longer = (lasts > DAY) & ((latest > DAY) | (not hourly) & ~uneven)
    shorter = (lasts < DAY) & (latest <= lasts) & on_a_day_with(skipped)
    counted = longer | shorter
    # An hour that ends as the clock jumps may bear the time that it jumps to.
    since = since - length * (skipped & ~counted & (base == 1) & ~np.isin(days + since - length, days + since))
    offset = np.where(counted, offsets_in(tz, opens + since), 0)
    wall = np.where(counted, opens + since + offset, days + since)
    return Stamps(wall, np.where(counted, offset, np.nan), starting=True)


def _length(days: Ints, numbers: Ints, column: pd.Series, reading: Reading, place: Place) -> int:
    if reading.freq and reading.freq.micros:
        return reading.freq.micros
    if names.says(str(column.name), "settlement ?period.*|sp|half ?hour") and numbers.max() <= 50:
        return 30 * _MINUTE
    # Only a day that another follows is known to be whole.
    ends = pd.Series(numbers).groupby(days).max().to_numpy()
    count = np.median(ends[:-1]) if len(ends) > 1 else ends[0] if ends[0] >= 23 else 0
    for length in _LENGTHS:
        if abs(count * length - DAY) <= HOUR:
            return length
    raise place.fault(
        f"column {column.name!r} has no whole day to show how long its periods are; add one, or write times of day."
    )


def _base(numbers: Ints, column: pd.Series, hourly: bool, reading: Reading, place: Place) -> int:
    """The number of the day's first period."""
    name = str(column.name)
    if not hourly:
        return int(numbers.min() > 0)
    if reading.stamps:
        return int(reading.stamps == "end")
    if numbers.min() == 0 or names.says(name, names.STARTING):
        return 0
    if numbers.max() >= 24 or names.says(name, names.ENDING):
        return 1
    text = "could be the hour that starts or that ends then; give --stamps start or --stamps end."
    raise place.cell(column, np.ones(1, dtype=bool), text)
