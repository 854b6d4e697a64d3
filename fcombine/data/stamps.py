"""One column of stamps, as the wall times and offsets that are written in it. Times are microseconds."""

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcombine.core.tape import DAY, HOUR, SECOND, Floats, Ints
from fcombine.data import dates
from fcombine.data.cells import Place, as_text, flags, is_missing
from fcombine.data.options import Reading
from fcombine.data.zones import offset_of
from fcombine.errors import note

_SPLIT = r"^(?P<date>.*?)(?:(?:[\s,_]+(?:- |at )?|T)(?P<clock>\d\d?(?:[:h]\d\d| ?[aApP][mM]).*))?$"
# What follows the start of an interval. A bare hyphen before a clock time may be an offset's sign, so it stays.
_UNTIL = r"(?:\s+(?:-|to)\s+|\s*[–—]\s*|/|-(?:\d{4}[-/.]|\d\d?[/.]\d))\S.*$"
_CLOCK = re.compile(
    r"(?P<h>\d\d?)(?:[:h](?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:DST|\*|[ABX]\b|Uhr)?\s*\(?(?P<zone>(?:UTC|GMT)? ?[+-][\d:]+|[A-Z]{1,5})?\)?(?:\[[\w/+-]+\])?",
    re.IGNORECASE,
)
_HYPHENED = re.compile(r"(\d\d?):(\d\d)-(\d\d?):(\d\d)")
# Dates with an hour but no colon after it, and their colons.
_COMPACT = (
    (r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)(\D.*)?$", r"\1 \2:\3:\4\5"),
    (r"^(\d{8})[T ]?(\d\d)(\d\d)([^\d:].*)?$", r"\1 \2:\3\4"),
    (r"^(\d{8}[T ]?|\d+[-/.]\d+[-/.]\d+[T ]+)(\d\d?)(Z?)$", r"\1 \2:00\3"),
    (r"^(\d+[-/.]\d+[-/.]\d+ +\d\d?)\.(\d\d)$", r"\1:\2"),
    (r"^(\d\d[A-Za-z]{3}\d+):", r"\1 "),
    (r"T (\d)", r" \1"),
)
_EXAMPLE = "write it like 2024-01-31 17:00, or give its format, as in --dates '%b-%y'"


@dataclass(frozen=True)
class Stamps:
    """Times as written."""

    wall: Ints
    offset: Floats | None = None  # from UTC; NaN in rows that state none
    zone: dt.tzinfo | None = None  # of a column that has one; its wall times are then UTC's
    ending: bool = False  # whether its days run up to 24:00, and never start at 00:00
    starting: bool = False  # whether it is plain that each marks the start of its interval
    order: str | None = None  # of day, month and year, where its dates showed that


def read_stamps(column: pd.Series, reading: Reading, place: Place) -> Stamps:
    """Read dates, with or without times of day."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column)
        check_present(column, times.isna(), place)
        return Stamps(times.as_unit("us").asi8, None if times.tz is None else np.zeros(len(times)), times.tz)
    cells = as_text(column)
    if reading.dates and "%" in reading.dates:
        if not (stamps := _iso(cells)) or "-%d-%m" in reading.dates:
            stamps = _formatted(column, cells, reading.dates, place)
        return stamps
    return _iso(cells) or _written(column, cells, reading, place)


def check_present(column: pd.Series, missing: np.ndarray, place: Place) -> None:
    """Refuse a row with no time."""
    if missing.any():
        text = f"the time in column {column.name!r} is missing; fill it in, or remove the row."
        raise place.fault(text, column.index[missing.argmax()])


def _distinct(cells: pa.Array) -> tuple[list[str], Ints]:
    """A file repeats its dates and its times of day, so each is read once."""
    coded = cells.dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def _iso(cells: pa.Array) -> Stamps | None:
    """ISO 8601 throughout, at Arrow's speed."""
    zoned = re.search(r":\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$|T\d\d:\d\d(Z|[+-]\d\d:\d\d)$", cells[0].as_py())
    try:
        times = cells.cast(pa.timestamp("us", "UTC" if zoned else None)).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if not zoned:
        return Stamps(times)
    tails, codes = _distinct(pc.utf8_slice_codeunits(cells, -6))
    offsets = [0 if tail.endswith("Z") else offset_of(tail) if tail[0] in "+-" else None for tail in tails]
    if None in offsets:
        return None
    offset = np.array(offsets)[codes]
    return Stamps(times + offset, offset.astype(float))


def _formatted(column: pd.Series, cells: pa.Array, form: str, place: Place) -> Stamps:
    def parse(text: str) -> tuple[int, float] | None:
        try:
            moment = dt.datetime.strptime(text, form)
        except (ValueError, re.error):
            return None
        tick, offset = dt.timedelta(microseconds=1), moment.utcoffset()
        return (
            moment.replace(tzinfo=None) - dt.datetime(1970, 1, 1)
        ) // tick, np.nan if offset is None else offset / tick

    check_present(column, is_missing(cells), place)
    wall, offset = _each(column, *_distinct(cells), parse, f"does not have the format {form!r}.", place)
    return Stamps(wall, offset)


def _each(
    column: pd.Series, texts: list[str], codes: Ints, parse: Callable[[str], Any], fault: str, place: Place
) -> tuple[Ints, Floats | None]:
    """Each row's time and offset, from those of the distinct texts."""
    parsed = [parse(text) for text in texts]
    if None in parsed:
        raise place.cell(column, codes == parsed.index(None), fault)
    times, offsets = (np.array(part)[codes] for part in zip(*parsed, strict=True))
    return times, None if np.isnan(offsets).all() else offsets


def _written(column: pd.Series, cells: pa.Array, reading: Reading, place: Place) -> Stamps:
    check_present(column, is_missing(cells), place)
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    if not pc.all(pc.match_substring_regex(cells, r"[ T]\d\d?:\d\d")).as_py():
        for pattern, replacement in _COMPACT:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, _SPLIT)
    if (broken := flags(parts.is_null())).any():
        raise place.cell(column, broken, f"is not a time; {_EXAMPLE}.")
    days, order = _days(column, parts.field("date"), reading.dates, place)
    clocks = read_clocks(column, parts.field("clock"), reading, place)
    return replace(clocks, wall=days * DAY + clocks.wall, order=order)


def _days(column: pd.Series, cells: pa.Array, given: str | None, place: Place) -> tuple[Ints, str | None]:
    texts, codes = _distinct(pc.replace_substring_regex(cells, r"\s+(?:-|–|to)\s+\d.*\d{4}.*$", ""))
    options = [dates.readings(text) for text in texts]
    if dates.Readings() in options:
        raise place.cell(column, codes == options.index(dates.Readings()), f"is not a time; {_EXAMPLE}.")
    orders = [given] if given in dates.ORDERS else dates.likely_orders(options)
    if orders == ["dmy", "mdy"] and all("." in text for text in texts):
        orders = ["dmy"]  # no country puts the month first with dots
    if orders[1:]:
        differs = [getattr(option, orders[0]) != getattr(option, orders[1]) for option in options]
        ways = " or ".join(f"--dates {order}" for order in orders)
        raise place.cell(column, codes == differs.index(True), f"could be read in more than one order; give {ways}.")
    days = [getattr(option, orders[0]) for option in options]
    order = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}[orders[0]]
    if None in days:
        raise place.cell(column, codes == days.index(None), f"is not a date in the order {order}, as the others are.")
    sure = np.array([len(set(option)) == 1 for option in options])
    if not given and not sure.all():
        _check_half_converted(column, texts, options, codes, place)
        note(f"read the dates in column {column.name!r} as {order}.")
    return np.array(days)[codes], None if sure.all() else orders[0]


def _check_half_converted(
    column: pd.Series, texts: list[str], options: list[dates.Readings], codes: Ints, place: Place
) -> None:
    """A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text."""
    iso = np.array([bool(re.fullmatch(r"\d{4}-\d\d-(0\d|1[0-2])", text)) for text in texts])
    left = np.array([None in option[:2] for option in options])
    if iso.any() and (iso | left).all():
        text = "is a date while others are text, so a spreadsheet may have swapped its day and month"
        raise place.cell(column, iso[codes], f"{text}; use the original file, or if it is right give --dates.")


def read_clocks(column: pd.Series, cells: pa.Array, reading: Reading, place: Place) -> Stamps:
    """Read times of day, or intervals between them, as times after midnight."""
    starts = pc.replace_substring_regex(cells, rf"^([^/\[]*?){_UNTIL}", r"\1")
    texts, codes = _distinct(starts)
    interval = not starts.equals(cells)
    # 04:00-05:00 is an interval, not an offset, if the second time moves with the first.
    pairs = [[int(part) for part in found.groups()] for text in texts if (found := _HYPHENED.fullmatch(text))]
    steps = sum(0 < ((c - a) * 60 + d - b) % 1440 <= 60 for a, b, c, d in pairs)
    if 2 * steps > len(texts) and (steps > 1 or _HYPHENED.fullmatch(str(column.iloc[0]))):
        texts, interval = [text.partition("-")[0].strip() for text in texts], True

    def parse(text: str) -> tuple[int, float] | None:
        if not (found := _CLOCK.fullmatch(text or "0")):
            return None
        hour, half = int(found["h"]), (found["half"] or "").lower()
        if half and not 1 <= hour <= 12:
            return None
        seconds = int(found["m"] or 0) * 60 + float((found["s"] or "0").replace(",", "."))
        time = (hour % 12 + 12 * (half == "p") if half else hour) * HOUR + round(seconds * SECOND)
        offset = offset_of(found["zone"].strip(), reading.clock or reading.tz) if found["zone"] else np.nan
        return None if time > DAY or offset is None else (time, float(offset))

    times, offset = _each(column, texts, codes, parse, f"is not a time; {_EXAMPLE}.", place)
    return Stamps(times, offset, None, bool(times.max() == DAY and times.min() > 0), interval)
