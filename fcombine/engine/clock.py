"""Times as integers: microseconds since 1970, on the UTC clock (instants) or on the local one (wall times)."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fcombine.core.tape import Ints
from fcombine.data.durations import Duration, on_clock


def ticks(times: pd.Series | pd.Index) -> Ints:
    """Instants for times with a zone, wall times for those without, and whole numbers as they are."""
    if times.dtype.kind == "M":
        index = pd.DatetimeIndex(times, copy=False)
        return index.asi8 if index.unit == "us" else index.as_unit("us").asi8
    return times.to_numpy(dtype=np.int64)


@dataclass(frozen=True)
class Clock:
    """What a table's integers mean. Without a zone, instants and wall times are the same; untimed, they count steps."""

    timed: bool
    tz: dt.tzinfo | None = None

    @classmethod
    def of(cls, times: pd.Series | None) -> "Clock":
        """The clock of a table's `ds` column, if it has one."""
        return cls(True, times.dt.tz) if times is not None and times.dtype.kind == "M" else cls(False)

    def index(self, instants: Ints) -> pd.Index:
        """The times that `ticks` would turn into these integers."""
        if not self.timed:
            return pd.Index(instants)
        naive = pd.DatetimeIndex(instants.view("M8[us]"))
        return naive if self.tz is None else naive.tz_localize("UTC").tz_convert(self.tz)

    def wall(self, instants: Ints) -> Ints:
        """What the local clock shows at each instant."""
        return instants if self.tz is None else _by_value(lambda t: self.index(t).tz_localize(None), instants)

    def instant(self, wall: Ints) -> Ints:
        """When the local clock first shows each wall time."""
        return wall if self.tz is None else _by_value(lambda t: on_clock(Clock(True).index(t), self.tz), wall)

    def before(self, instants: Ints, length: Duration) -> Ints:
        """Each instant moved back by a length of time on the local calendar."""
        if length.months or length.days:
            return _by_value(lambda t: length.shift(self.index(t), -1), instants)
        return instants - length.micros if length.micros else instants


def numbered(values: Ints) -> tuple[Ints, Ints]:
    """`pandas.factorize` for values that repeat: a table that starts small stays in the processor's cache."""
    return pd.factorize(values, size_hint=1024)


def _by_value(convert: Callable[[Ints], pd.Index], values: Ints) -> Ints:
    """Calendar arithmetic is slow and a panel repeats its times, so convert each time once."""
    codes, distinct = numbered(values)
    return ticks(convert(distinct))[codes]
