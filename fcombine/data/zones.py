"""Time zones: by name, from offsets, and the instants that a wall clock's times stand for. Times are microseconds."""

import datetime as dt
import difflib
import re
import zoneinfo
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, SECOND, Ints
from fcombine.data.names import lookup
from fcombine.errors import InputError

NEVER = np.iinfo(np.int64).min  # NaT
# Tried first, so that a zone found from offsets has a familiar name.
_FAMILIAR = (
    *("Europe/Paris", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "America/Halifax", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?):?([0-5]\d)?", re.IGNORECASE)
_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2}
_HOURS |= {"EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS |= {"JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}


def zone_named(name: Any) -> dt.tzinfo:
    """The zone of a name such as `Europe/Paris`, in any case, or of a fixed offset such as `UTC+1`."""
    if isinstance(name, dt.tzinfo):
        return name
    text = str(name).strip()
    if _OFFSET.fullmatch(text) and (offset := offset_of(text)) is not None:
        return _fixed(offset)
    try:
        zoneinfo.ZoneInfo(text)
        return pd.DatetimeTZDtype(tz=text).tz  # of the class that this pandas prefers
    except (KeyError, ValueError, OSError, TypeError):
        known = sorted(zoneinfo.available_timezones() - {"localtime", "Factory", text})
    if found := lookup(text.replace(" ", "_"), known):
        return zone_named(found)
    close = [zone for zone in known if zone.lower().endswith(f"/{text.lower()}")]
    example = (close or difflib.get_close_matches(text, known, 1) or ["Europe/Paris"])[0]
    raise InputError(f"unknown time zone {text!r}; name it by region and city, as in {example!r}.")


def offset_of(label: str, tz: dt.tzinfo | None = None) -> int | None:
    """The offset that `+01:00`, `Z` or `CEST` stands for. Several countries have a CST, so `tz` has the first say."""
    if found := _OFFSET.fullmatch(label):
        minutes = int(found[2]) * 60 + int(found[3] or 0)
        return (-60 if found[1] == "-" else 60) * minutes * SECOND if minutes <= 15 * 60 else None
    for month in (1, 7) if tz else ():
        if (moment := pd.Timestamp(2020, month, 15, tz=tz)).tzname() == label.upper():
            return moment.utcoffset() // dt.timedelta(microseconds=1)
    return _HOURS[label.upper()] * 3600 * SECOND if label.upper() in _HOURS else None


def _fixed(offset: int) -> dt.tzinfo:
    return dt.timezone(dt.timedelta(microseconds=int(offset)))


def as_index(instants: Ints, tz: dt.tzinfo | None = None) -> pd.DatetimeIndex:
    """Instants on a zone's clock, or wall times as they are."""
    naive = pd.DatetimeIndex(instants.view("M8[us]"))
    return naive if tz is None else naive.tz_localize("UTC").tz_convert(tz)


def offsets_in(tz: dt.tzinfo, instants: Ints) -> Ints:
    """How far the zone's clock is ahead of UTC at each instant."""
    return as_index(instants, tz).tz_localize(None).asi8 - instants


def zone_for(instants: Ints, offsets: Ints) -> dt.tzinfo | None:
    """A zone whose clock has these offsets at these instants: a fixed one if they never change. None if none does."""
    if offsets.min() == offsets.max():
        return _fixed(offsets[0])
    changes = np.flatnonzero(np.diff(offsets))[:10]
    probes = [
        (dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(microseconds=int(instants[at])), int(offsets[at]))
        for at in (*changes, *(changes + 1))
    ]
    for name in _zone_names():
        rules = zoneinfo.ZoneInfo(name)
        if all(moment.astimezone(rules).utcoffset() == dt.timedelta(microseconds=offset) for moment, offset in probes):
            try:
                if np.array_equal(offsets_in(zone := zone_named(name), instants), offsets):
                    return zone
            except InputError:  # pandas 2 has a list of zones of its own, which may be older
                continue
    return None


def _zone_names() -> Iterator[str]:
    yield from _FAMILIAR
    yield from sorted(name for name in zoneinfo.available_timezones() if "/" in name)


def both_instants(wall: Ints, tz: dt.tzinfo) -> tuple[Ints, Ints]:
    """The first and the last instant at which the clock shows each time; `NEVER` where it skips that time."""
    first = as_index(wall).tz_localize(tz, ambiguous="NaT", nonexistent="NaT").asi8.copy()
    last, odd = first.copy(), np.flatnonzero(first == NEVER)
    pair = [
        as_index(wall[odd]).tz_localize(tz, ambiguous=np.full(len(odd), summer), nonexistent="NaT").asi8
        for summer in (True, False)
    ]
    first[odd], last[odd] = np.minimum(*pair), np.maximum(*pair)
    return first, last


def second_pass(wall: Ints, twice: np.ndarray, groups: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Of rows whose time the clock shows twice, those that the rows' order puts second, and those it cannot place.

    Rows of different `groups`, such as series, do not count as repeats of each other.
    """
    second, doubtful = np.zeros((2, len(wall)), dtype=bool)
    # The hours around a change show whether the rows run forwards or backwards.
    near = np.flatnonzero(np.isin(wall // DAY, np.unique(wall[twice] // DAY)))
    rows = groups.iloc[near].set_axis(range(groups.shape[1]), axis=1).reset_index(drop=True)
    group = rows.assign(day=wall[near] // DAY).groupby([*rows, "day"], dropna=False, observed=True).ngroup()
    day = pd.DataFrame({"group": group, "wall": wall[near], "twice": twice[near]})
    moves = day[~day["twice"]].groupby("group")["wall"].diff()
    ahead, back = (group.isin(group[moves.index[turn]]).to_numpy() for turn in (moves > 0, moves < 0))
    repeats = day.groupby(["group", "wall"])["wall"]
    size, turn = repeats.transform("size").to_numpy(), repeats.cumcount().to_numpy()
    second[near] = np.where(back & ~ahead, size - 1 - turn, turn) % 2 == 1
    doubtful[near] = (ahead & back) | (size == 1)
    return second & twice, doubtful & twice
