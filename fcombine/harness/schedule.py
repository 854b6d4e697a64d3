"""When forecasts are issued, what is known by then, and which intervals they cover."""

from dataclasses import dataclass
from math import gcd
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, HOUR, Ints
from fcombine.data.durations import Duration, on_clock, time_of_day
from fcombine.data.limits import check_grid
from fcombine.errors import InputError
from fcombine.harness.study import Study
from fcombine.harness.timeline import Timeline, as_times, micros, wall

MAX_FORECASTS = 20_000_000  # of one series: every hour, a week ahead, for 13 years


@dataclass(frozen=True)
class Schedule:
    """A row per origin, in time order. All but `issued` are intervals of the timeline."""

    issued: pd.DatetimeIndex
    known: Ints  # the last that had ended `delay` before the origin; negative if there is none
    first: Ints  # the first to forecast
    stop: Ints  # the one after the last to forecast
    next_first: Ints  # the next origin's `first`

    @classmethod
    def of(cls, study: Study, line: Timeline) -> Self:
        """Every origin that has an interval of the timeline to forecast.

        A horizon in days or months is whole local days from the first midnight at or after the origin; one in hours
        counts from the origin.
        """
        horizon, stride = lengths(study, line)
        delay = line.length(study.delay or "0", "delay")
        edges = micros(line.edges)
        if line.step.micros or study.origin:
            issued = _clock_origins(line, time_of_day(study.origin or "00:00"), stride)
            start = issued if horizon.micros else on_clock(wall(issued).ceil("D"), issued.tz)
            first, stop = (np.searchsorted(edges, micros(moment)) for moment in (start, horizon.shift(start)))
        else:
            first = np.arange(0, len(edges), _steps(stride, line, "stride"))
            issued, stop = line.edges[first], first + _steps(horizon, line, "horizon")
        if line.step.months and delay.months:
            known = first - 1 - -(-delay.months // line.step.months)
        else:
            known = np.searchsorted(edges, micros(delay.shift(issued, -1)), side="right") - 2
        stop = np.minimum(stop, len(line))
        return cls(issued, known, first, stop, np.append(first[1:], len(line))).only(first < stop)

    def only(self, origins: np.ndarray) -> Self:
        """The origins that a mask or their numbers select."""
        return type(self)(*(column[origins] for column in vars(self).values()))

    def rows(self) -> tuple[Ints, Ints]:
        """The origin and the interval of every forecast."""
        counts = self.stop - self.first
        if counts.sum() > MAX_FORECASTS:
            raise InputError(
                f"this horizon and stride make {counts.sum():,} forecasts of one series, and the limit is "
                f"{MAX_FORECASTS:,}; choose a shorter horizon or a longer stride."
            )
        origin = np.repeat(np.arange(len(counts)), counts)
        return origin, np.arange(len(origin)) - (np.cumsum(counts) - self.stop)[origin]


@dataclass(frozen=True)
class Next:
    """Asks for one origin: the one at `moment`, or else the one whose cutoff is nearest to `latest`."""

    moment: Any
    latest: Any

    def find(self, study: Study, stamps: pd.Series, line: Timeline) -> tuple[Timeline, Schedule]:
        """The timeline, lengthened to cover the origin's forecasts, and the schedule of that origin alone."""
        try:
            wanted = as_times(pd.Index([self.latest if self.moment is None else self.moment]))
        except ValueError:
            wanted = None
        if wanted is None or wanted.hasnans:
            raise InputError(f"the origin {self.moment!r} is not a time like 2026-03-17 10:00.")
        check_grid(line.edges[0], wanted[0], line.step)
        if line.edges.tz is None or wanted.tz is None:
            wanted = on_clock(wanted.tz_localize(None), line.edges.tz)
        spans = (*lengths(study, line), line.length(study.delay or "0", "delay"), Duration(days=1), line.step)
        beyond = max(micros(wanted)[0] - micros(line.edges)[-1], 0) + 2 * sum(span.nominal for span in spans)
        line = Timeline.of(stamps, line.freq, int(beyond))
        schedule = Schedule.of(study, line)
        schedule = schedule.only(schedule.known >= 0)
        times = line.edges[schedule.known] if self.moment is None else schedule.issued
        distance = np.abs(micros(times) - micros(wanted))
        nearest = np.flatnonzero(distance == distance.min())[-1:]
        if self.moment is not None and distance.min():
            raise InputError(f"{self.moment} is not an origin of this study; the nearest is {times[nearest[0]]}.")
        return line, schedule.only(nearest)


def lengths(study: Study, line: Timeline) -> tuple[Duration, Duration]:
    """The horizon and the stride. By default origins are a day or a step apart, or a horizon if that is less."""
    usual = "1D" if line.step.micros else "1"
    horizon, stride = line.length(study.horizon or usual, "horizon"), line.length(study.stride or usual, "stride")
    if not study.stride and 0 < horizon.micros < DAY:
        stride = Duration(micros=gcd(horizon.micros, DAY))
    for what, length in (("horizon", horizon), ("stride", stride)):
        if length.nominal < 0.9 * line.step.nominal:
            raise InputError(f"the {what}, {length}, is shorter than the series' step, {line.freq}; lengthen it.")
    if study.origin and not line.daily:
        raise InputError(f"an origin is a time of day, which a series with a step of {line.freq} lacks; use a delay.")
    if stride.micros and stride.micros % DAY == 0:
        stride = Duration(days=stride.micros // DAY)
    if line.daily and (stride.months or DAY % (stride.micros or DAY)):
        raise InputError(f"the stride, {stride}, must be whole days or divide a day, like 1h, 6h or 7D.")
    return horizon, stride


def _steps(length: Duration, line: Timeline, what: str) -> int:
    count = length.nominal / line.step.nominal
    if abs(count - round(count)) > 0.35:
        raise InputError(f"the {what}, {length}, is not a whole number of the series' steps of {line.freq}.")
    return round(count)


def _clock_origins(line: Timeline, origin: int, stride: Duration) -> pd.DatetimeIndex:
    """The instants at which the local clock shows an origin; strides of days are counted from the first day."""
    first, last = wall(line.edges[[0, -1]]).normalize()
    start = first + pd.Timedelta(microseconds=origin % stride.nominal)
    clock = pd.date_range(start, last + pd.Timedelta(days=1), freq=pd.Timedelta(microseconds=stride.nominal), unit="us")
    issued = on_clock(clock, line.edges.tz)
    if 0 < stride.micros <= HOUR and issued.tz:  # an hour that is repeated has its origins twice
        again = clock.tz_localize(issued.tz, ambiguous=np.zeros(len(clock), dtype=bool), nonexistent="shift_forward")
        issued = issued.append(again)
    return issued.unique().sort_values()
