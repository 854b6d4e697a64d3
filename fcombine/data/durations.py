"""Durations and times of day on the local calendar."""

import datetime as dt
import re
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, HOUR, MONTH, SECOND
from fcombine.errors import InputError

_UNITS = {
    "s sec second": ("micros", SECOND),
    "min minute": ("micros", 60 * SECOND),
    "h hr hour": ("micros", HOUR),
    "d day": ("days", 1),
    "w week": ("days", 7),
    "mo month": ("months", 1),
    "q qs quarter": ("months", 3),
    "y ys year": ("months", 12),
    "step": ("steps", 1),
}
_UNIT = {word + plural: unit for words, unit in _UNITS.items() for word in words.split() for plural in ("", "s")}
_UNIT |= {"": ("steps", 1)}
# In pandas "MS" and "M" are months, while "ms" and "m" are not, so these keep their case.
_CASED = {"M": "mo", "MS": "mo", "ME": "mo", "QE": "q", "YE": "y"}
_LONGEST = 200 * 12 * MONTH


@dataclass(frozen=True)
class Duration:
    """A length of time in one unit: calendar months, calendar days, elapsed microseconds, or steps of the data.

    `1D` ends at the same wall-clock time on the next day, also where that is 23 or 25 hours later; `24h` is elapsed.

    >>> Duration.parse("1Q"), str(Duration.parse("120min"))
    (Duration(months=3, days=0, micros=0, steps=0), '2h')
    """

    months: int = 0
    days: int = 0
    micros: int = 0
    steps: int = 0

    @classmethod
    def parse(cls, value: object, what: str = "duration") -> Self:
        """Read `15min`, `2h`, `1D`, `1W`, `3mo`, `1Q`, `1Y`, a timedelta, or a whole number of steps."""
        if isinstance(value, cls):
            return value
        if isinstance(value, dt.timedelta | np.timedelta64) and not pd.isna(value):
            micros = pd.Timedelta(value) // pd.Timedelta(microseconds=1)
            if 0 <= micros <= _LONGEST:
                return cls(micros=micros) if micros % DAY else cls(days=micros // DAY)
        elif isinstance(value, str | Integral) and (
            found := re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([A-Za-z]*)\s*", str(value))
        ):
            field, size = _UNIT.get(_CASED.get(found[2], found[2].lower()), ("", 0))
            count = float(found[1]) * size
            if field and count == round(count) and (length := cls(**{field: round(count)})).nominal <= _LONGEST:
                return length
        raise InputError(
            f"{what} {value!r} is not a length of time of up to 200 years; "
            "write it like 15min, 2h, 1D, 1W, 3mo, 1Q or 1Y, or as a whole number of steps."
        )

    @property
    def nominal(self) -> int:
        """The usual length in microseconds; steps have none."""
        return self.months * MONTH + self.days * DAY + self.micros

    def __bool__(self) -> bool:
        return bool(self.nominal or self.steps)

    def __str__(self) -> str:
        if self.steps:
            return str(self.steps)
        if self.months or self.days:
            return f"{self.months}mo" if self.months else f"{self.days}D"
        unit = next((unit for unit in ("h", "min") if self.micros % _UNIT[unit][1] == 0), "s")
        return f"{self.micros / _UNIT[unit][1]:.12g}{unit}"

    def shift(self, times: pd.DatetimeIndex, count: int = 1) -> pd.DatetimeIndex:
        """Move times by `count` of this duration. The last day of a month stays a last day."""
        if not (self.months or self.days):
            return times + pd.Timedelta(microseconds=count * self.micros)
        wall = times.tz_localize(None)
        moved = wall + pd.DateOffset(months=count * self.months, days=count * self.days)
        if self.months:
            moved = moved.where(~wall.is_month_end, moved + pd.offsets.MonthEnd(0))
        return on_clock(moved, times.tz)


def on_clock(wall: pd.DatetimeIndex, tz: dt.tzinfo | None) -> pd.DatetimeIndex:
    """The first instant at which the zone's clock shows each wall time, or has passed it."""
    return wall.tz_localize(tz, ambiguous=np.ones(len(wall), dtype=bool), nonexistent="shift_forward")


def time_of_day(value: object, what: str = "origin") -> int:
    """Read `10:00`, or a `datetime.time`, as microseconds after midnight."""
    found = re.fullmatch(r"\s*([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?\s*", str(value))
    if not found:
        raise InputError(f"{what} {value!r} is not a time of day; write it like 00:00 or 10:30.")
    return int(found[1]) * HOUR + (int(found[2]) * 60 + int(found[3] or 0)) * SECOND
