"""Which column is the time, the actual, the series: as the options say, or where only one reading is possible."""

import re
from dataclasses import dataclass

import pandas as pd

from fcombine.data import names
from fcombine.data.cells import Place, kind, opening
from fcombine.data.names import lookup, says
from fcombine.data.numbers import is_numeric, looks_numeric
from fcombine.data.options import Reading
from fcombine.errors import listing, note, unknown

_CLOCK = re.compile(r"\d\d?[:h]\d\d")
_CALENDAR = ("year", "month", "day", "hour", "minute")


@dataclass(frozen=True)
class Roles:
    """Columns, under the table's own names."""

    time: tuple[str, ...]  # none, one, or the parts from the date down
    cutoff: str | None
    id: str | None
    model: str | None
    y: str | None

    @property
    def keys(self) -> list[str]:
        """The columns that say what a row is about."""
        return [name for name in (self.id, *self.time, self.cutoff, self.model) if name]


def named(frame: pd.DataFrame, reading: Reading, option: str, place: Place) -> str | None:
    """The column that an option names."""
    if (name := getattr(reading, option)) is None:
        return None
    if (found := lookup(name, frame.columns)) is None and option not in reading.usual:
        raise place.fault(str(unknown(f"--{option} column", name, frame.columns)))
    return found


def find_roles(frame: pd.DataFrame, reading: Reading, place: Place) -> Roles:
    """All but an actual that goes by an unusual name, which `find_actual` looks for once the table has its shape."""
    given = {option: named(frame, reading, option, place) for option in ("cutoff", "id", "model", "y")}
    free = [name for name in frame.columns if name not in given.values() and not lookup(name, reading.experts)]
    free = [name for name in free if name in names.ROLES or not lookup(name, reading.ignore)]
    cutoff = given["cutoff"] or lookup("cutoff", free)
    series = given["id"] or lookup("unique_id", free) or _only([name for name in free if says(name, names.SERIES)])
    model = given["model"] or _only([n for n in free if says(n, names.MODEL) and not looks_numeric(frame[n])])
    y = given["y"] or lookup("y", free)
    free = [name for name in free if name not in (cutoff, series, model, y)]
    time = _given_time(frame, reading, place) or _found_time(frame, free, place)
    if cutoff and not time:
        raise place.fault("it has a cutoff but no time column; name that with --time.")
    roles = Roles(time, cutoff, series, model, y)
    if len({*roles.keys, y}) <= len(roles.keys):
        raise place.fault("one column is named for two roles; give each of --time, --y, --id and --cutoff its own.")
    if series and not given["id"] and series.lower() != "unique_id":
        note(f"column {series!r} names the series.")
    return roles


def _only(found: list[str]) -> str | None:
    return found[0] if len(found) == 1 else None


def _given_time(frame: pd.DataFrame, reading: Reading, place: Place) -> tuple[str, ...]:
    if reading.time and not lookup(reading.time, frame.columns):
        parts = [lookup(part.strip(), frame.columns) for part in reading.time.split("+")]
        if None not in parts and len(set(parts)) == len(parts) <= len(_CALENDAR):
            return tuple(map(str, parts))
    if (time := named(frame, reading, "time", place)) is None:
        return ()
    return _with_time_of_day(frame, time, [name for name in frame.columns if name != time], place)


def _found_time(frame: pd.DataFrame, free: list[str], place: Place) -> tuple[str, ...]:
    if ds := lookup("ds", free):
        time = _with_time_of_day(frame, ds, [name for name in free if name != ds], place)
    else:
        dated = [name for name in free if holds_dates(frame[name])]
        calendar = {names.words(name): name for name in free}
        if not dated and calendar.keys() >= {*_CALENDAR[:3]}:
            time = tuple(calendar[part] for part in _CALENDAR if part in calendar)
        elif date := _chosen(frame, free, dated, place):
            time = _with_time_of_day(frame, date, [name for name in free if name != date], place)
        else:
            return ()
    if [part.lower() for part in time] != ["ds"]:
        note(f"the time is in {'columns' if time[1:] else 'column'} {listing(time)}.")
    return time


def holds_dates(column: pd.Series) -> bool:
    """Whether a column has a type for times, or starts with text that looks like dates."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    cells = [] if is_numeric(column) else opening(column, 5)
    return 2 * sum(kind(cell) == "date" for cell in cells) >= len(cells) > 0


def _holds_clocks(column: pd.Series) -> bool:
    return not is_numeric(column) and any(map(_CLOCK.match, opening(column, 3)))


def _chosen(frame: pd.DataFrame, free: list[str], dated: list[str], place: Place) -> str | None:
    if len(dated) == 2:
        starts = [name for name in dated if not says(name, names.ENDING)]
        if len(starts) == 1:
            return starts[0]
    if dated[1:]:
        raise place.fault(
            f"the columns {listing(dated)} all hold times; name the time of the rows with --time, "
            "and any cutoff of forecasts with --cutoff."
        )
    if dated:
        return dated[0]
    for pattern in ("(.* )?(date|datum)( .*)?", f"{names.TIME}|(.* )?(time ?stamp|date ?time|epoch)( .*)?"):
        if found := [name for name in free if says(name, pattern)]:
            return found[0]
    for name in free:
        if says(name, "(.* )?time( .*)?") and any(re.match(r"\d{8}", cell) for cell in opening(frame[name], 1)):
            return name
        if not is_numeric(frame[name]) and any(map(_CLOCK.search, opening(frame[name], 3))):
            return name  # to be refused, since a table of hours must not pass as one with no times
    # A count is the time only if it does count: a column of leads or of weekdays starts again.
    counts = [name for name in free if says(name, names.COUNT) and "".join(opening(frame[name])).isdecimal()]
    return _only([name for name in counts if not frame[name].duplicated().any()])


def _with_time_of_day(frame: pd.DataFrame, date: str, others: list[str], place: Place) -> tuple[str, ...]:
    """A column of dates, and the column that divides its days if there is one."""
    parts = [name for name in others if says(name, f"{names.HOUR}|{names.PERIOD}|time")]
    parts = [name for name in parts if _counts(frame[name]) or frame[name].dtype.kind == "m"]
    clocks = [name for name in others if _holds_clocks(frame[name])]
    if not (parts or clocks) or _has_time_of_day(frame[date]):
        return (date,)
    if not holds_dates(frame[date]) and not says(date, "(.* )?(date|datum|day)( .*)?"):
        return (date,)
    # The hour of a daily peak is not part of the time: it does not tell apart rows of one date.
    days = frame[date].nunique()
    timely = f"time|zeit|uhrzeit|{names.HOUR}|{names.PERIOD}|{names.STARTING}|{names.ENDING}"
    found = [
        name
        for name in clocks or parts
        if len(frame[[date, name]].drop_duplicates()) > days
        or (days <= 2 - says(name, "period") and says(name, timely) and not says(name, ".*(peak|max|min).*"))
    ]
    if found[1:]:
        found = [name for name in found if not says(name, names.ENDING)] or found
    if found[1:]:
        ways = " or ".join(f"--time {date + '+' + name!r}" for name in found)
        raise place.fault(f"more than one column could be the time of day; give {ways}.")
    minutes = [name for name in others if says(name, "minutes?")] if found and not clocks else []
    return (date, *found, *minutes[:1])


def _counts(column: pd.Series) -> bool:
    cells = opening(column, 5)
    return bool(cells) and all(re.fullmatch(r"(?i)(HE|H|SP|P)? ?\d{1,4}([.,]\d+)? ?(DST|[*ABX])?", c) for c in cells)


def _has_time_of_day(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        column = pd.Series(column.dropna().unique())
        return bool((column != column.dt.normalize()).any())
    cells = map(str, column.unique()[:200])
    return any(re.search(r"[ T]\d\d?:\d\d", cell) and not re.search(r"[ T](0?0:00|12:00.*AM)", cell) for cell in cells)


def find_actual(frame: pd.DataFrame, free: list[str], series: bool, place: Place) -> str | None:
    """The actual among the `free` columns. In a series file, unlike a table of forecasts, a lone column is that."""
    numeric = [name for name in free if not says(name, names.WEATHER) and looks_numeric(frame[name])]
    observed = [name for name in numeric if not says(name, names.FORECAST) and not names.BOUND.fullmatch(name)]
    found = [name for name in observed if says(name, f"{names.OBSERVED}|{names.QUANTITY}")]
    if not found and series:
        lone = [name for name in numeric if not names.not_a_forecast(name)]
        lone = lone or [name for name in free if looks_numeric(frame[name]) and says(name, names.WEATHER)]
        like = [name for name in observed if says(name, f"value|(.* )?({names.QUANTITY})( .*)?")]
        found = lone if len(lone) == 1 else like if like == [name for name in lone if name in observed] else []
    if found[1:]:
        raise place.fault(f"any of the columns {listing(found)} could be the actual; name it with --y.")
    if found:
        note(f"the actual is in column {found[0]!r}.")
    return _only(found)
