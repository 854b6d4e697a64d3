"""A series' times as an unbroken run of intervals, and each interval's cell on the experts' wall-clock grid."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, MONTH, Ints
from fcombine.data.durations import Duration, on_clock
from fcombine.data.limits import check_grid
from fcombine.errors import InputError

_ROWS_TO_INFER = 60  # only the first rows decide, so that later ones cannot change earlier forecasts
_YEAR = 12 * MONTH


def micros(times: pd.DatetimeIndex) -> Ints:
    """Microseconds since 1970: of the instant if the times have a zone, else of the wall clock."""
    return times.as_unit("us").asi8


def wall(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """What the local clock shows."""
    return times.tz_localize(None)


def as_times(stamps: Any) -> pd.DatetimeIndex:
    """Stamps as times. Step numbers become days from 1970, so that one piece of arithmetic serves both."""
    if pd.api.types.is_numeric_dtype(stamps):
        return pd.DatetimeIndex((np.asarray(stamps, dtype=np.int64) * DAY).astype("datetime64[us]"))
    return pd.DatetimeIndex(stamps).as_unit("us")


def infer_step(times: pd.DatetimeIndex) -> Duration:
    """The commonest distance between the first rows."""
    gaps = np.diff(micros(wall(times[:_ROWS_TO_INFER])))
    gaps = gaps[gaps > 0]
    if not len(gaps):
        raise InputError("the series has one row, which is too few to tell its frequency, or to backtest.")
    months = np.round(gaps / MONTH).astype(np.int64)
    if (months > 0).all() and (np.abs(gaps - months * MONTH) <= 4 * DAY).all() and set(gaps) != {28 * DAY}:
        return Duration(months=int(np.bincount(months).argmax()))
    lengths, counts = np.unique(gaps, return_counts=True)
    return Duration.parse(np.timedelta64(lengths[counts.argmax()], "us"))


@dataclass(frozen=True)
class Timeline:
    """N intervals. Interval i runs from `edges[i]` to `edges[i + 1]`; an hour that the clock repeats has one cell."""

    step: Duration
    edges: pd.DatetimeIndex  # (N + 1,)
    place: Ints  # the interval of each row of the series
    timed: bool

    @classmethod
    def of(cls, stamps: pd.Series, freq: str | None, beyond: int = 0) -> Self:
        """Lay out sorted, unique stamps, and enough intervals after them to cover `beyond` microseconds."""
        times, timed = as_times(stamps), not pd.api.types.is_numeric_dtype(stamps)
        step = Duration.parse(freq) if freq else infer_step(times) if timed else Duration(steps=1)
        if timed == bool(step.steps):
            raise InputError(f"freq must be {'a duration such as 1h' if timed else 'a number of steps'} here.")
        if step.steps or (step.micros and step.micros % DAY == 0):
            step = Duration(days=step.steps or step.micros // DAY)
        if DAY % (step.micros or DAY):
            raise InputError(f"the series' step, {step}, does not divide a day; resample it, or set --freq.")
        rows = check_grid(stamps.iloc[0], stamps.iloc[-1], step if timed else step.days)
        counts = np.arange(rows + 3 + beyond // step.nominal)
        if step.months:
            edges, place = _monthly(times, step.months, counts)
        else:
            offsets = pd.to_timedelta(counts * step.nominal, unit="us").as_unit("us")
            edges = times[0] + offsets
            if times.tz and (step.days or not np.isin(micros(times), micros(edges)).all()):
                edges = on_clock(wall(times)[0] + offsets, times.tz).unique().as_unit("us")
            place = np.searchsorted(micros(edges), micros(times))
        if len(off := np.flatnonzero(edges[np.minimum(place, len(edges) - 1)] != times)):
            raise InputError(
                f"{stamps.iloc[off[0]]} is not a whole number of steps of {step} after the first row, "
                f"{stamps.iloc[0]}; mend that time, or set the step with --freq or the zone with --tz."
            )
        return cls(step, edges[: place[-1] + 2 + beyond // step.nominal], place, timed)

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def freq(self) -> str:
        """The step, as a study states it."""
        return str(self.step if self.timed else self.step.days)

    @property
    def slots(self) -> int:
        return DAY // (self.step.micros or DAY)

    @property
    def daily(self) -> bool:
        """Whether a row of the grid is a day."""
        return self.timed and self.step.nominal <= DAY

    @property
    def season(self) -> int:
        return 7 if self.daily else max(round(_YEAR / self.step.nominal), 1) if self.timed else 1

    def cells(self) -> tuple[Ints, pd.DatetimeIndex]:
        """Each interval's cell, and the local date of each row of the grid."""
        starts = wall(self.edges[:-1])
        if not self.step.micros:
            return np.arange(len(self)), starts
        midnight = starts[0].normalize()
        cells = (micros(starts) - micros(pd.DatetimeIndex([midnight]))) // self.step.micros
        return cells, pd.date_range(midnight, periods=cells.max() // self.slots + 1, unit="us")

    def stamps(self, intervals: Ints) -> pd.Index:
        """The intervals' starts, in the series' own kind of stamp."""
        starts = self.edges[intervals]
        return starts if self.timed else pd.Index(micros(starts) // DAY)

    def length(self, text: str, what: str) -> Duration:
        """A setting's duration, with steps turned into time."""
        length, step = Duration.parse(text, what), self.step
        if length.nominal and not self.timed:
            raise InputError(f"the series has no times, so give {what} as a number of steps, not {text}.")
        count = length.steps
        return Duration(count * step.months, count * step.days, count * step.micros) if count else length

    def rows(self, text: str | None, what: str) -> int | None:
        """A setting's duration in rows of the grid."""
        return max(round(self.length(text, what).nominal / max(self.step.nominal, DAY)), 1) if text else None


def _monthly(times: pd.DatetimeIndex, months: int, counts: Ints) -> tuple[pd.DatetimeIndex, Ints]:
    """Rows keep their own day of the month; an absent one takes the first row's."""
    local = wall(times)
    month = local.to_numpy().astype("datetime64[M]")
    starts = month[0] + counts * months
    last_day = (starts + 1).astype("datetime64[D]") - 1
    at_end = local[:3].is_month_end.all()
    day = last_day if at_end else np.minimum(starts.astype("datetime64[D]") + local[0].day - 1, last_day)
    edges = day.astype("datetime64[us]") + (local[0] - local[0].normalize()).to_timedelta64().astype("m8[us]")
    place, rest = np.divmod((month - month[0]).astype(np.int64), months)
    edges[place[rest == 0]] = local.to_numpy()[rest == 0]
    return on_clock(pd.DatetimeIndex(edges), times.tz), place
