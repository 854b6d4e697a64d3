"""The timing law: a row's forecast uses only actuals with `ds <= cutoff - delay`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fcombine.core.tape import DAY, HOUR, Ints
from fcombine.data.durations import Duration, time_of_day
from fcombine.engine import schedule
from fcombine.engine.clock import Clock
from fcombine.errors import InputError

# Rows this far apart or more are daily; the day on which clocks go forward has 23 hours.
DAILY = 23 * HOUR


class Placement(NamedTuple):
    """Rows in the order of issue, with their times as `core.tape.Tape` has them."""

    rows: Ints | slice  # where each came from
    series: Ints
    ds: Ints
    wall: Ints
    cutoff: Ints
    known: Ints
    lead: Ints
    repeated: np.ndarray  # rows whose wall time their batch has had before: the second 01:00 of a 25-hour day


@dataclass(frozen=True)
class Timing:
    """When forecasts were issued, for a table with no `cutoff` column, and how late actuals arrive, for any table.

    A horizon in days covers whole local days, from the first midnight at or after the origin. One in hours counts from
    the origin, which comes back every day, or every horizon if that divides the day. A row that several origins cover
    is taken to come from the earliest. Any other horizon is a fixed distance between each row and its cutoff.
    """

    horizon: Duration | None = None
    origin: int = 0  # microseconds after midnight
    delay: Duration = Duration()  # noqa: RUF009

    @classmethod
    def parse(cls, horizon: object = None, origin: object = None, delay: object = None) -> Self:
        """Read the three options as users give them."""
        ahead = None if horizon is None else Duration.parse(horizon, "horizon")
        if ahead is not None and not ahead:
            raise InputError("the horizon must be more than 0; 1D is day-ahead and 1h is hour-ahead.")
        timing = cls(ahead, 0 if origin is None else time_of_day(origin), Duration.parse(delay or 0, "delay"))
        if timing.origin and ahead is not None and not timing._period:
            raise InputError(f"an origin needs a horizon of a day or more, or one that divides the day, not {ahead}.")
        return timing

    @property
    def _period(self) -> int:
        """The time from one origin to the next, or 0 where each row has its own."""
        if self.horizon is None or self.horizon.steps or self.horizon.months:
            return 0
        length = self.horizon.nominal
        return DAY if length >= DAY else 0 if DAY % length else length

    def place(self, clock: Clock, series: Ints, ds: Ints, cutoff: Ints | None) -> Placement:
        """Sort rows into the order of issue, and find what each could know. Later rows change nothing about earlier."""
        for what, length in (("horizon", self.horizon if cutoff is None else None), ("delay", self.delay)):
            if length and length.nominal and not clock.timed:
                raise InputError(f"the table has no dates, so give the {what} in steps, such as 1, not as {length}.")
        rows = schedule.sorting(series, ds if cutoff is None else cutoff, ds)
        series, ds = schedule.taken(series, rows), schedule.taken(ds, rows)
        wall = clock.wall(ds)
        stepwise = cutoff is None and not self._period
        cutoff = self._cutoffs(clock, series, ds, wall) if cutoff is None else schedule.taken(cutoff, rows)
        if (inside := ds <= cutoff).any():
            time, limit = (clock.index(values[inside][:1])[0] for values in (ds, cutoff))
            raise InputError(
                f"the row for {time} has the cutoff {limit}, so it is in-sample: its actual was known when it was "
                "forecast. Remove such rows, or correct the cutoff: the last time whose actual was known."
            )
        if not self.delay.steps:
            known = clock.before(cutoff, self.delay).copy()
        elif clock.timed or stepwise:
            known = _steps_back(series, ds, cutoff, self.delay.steps)
        else:
            known = cutoff - self.delay.steps
        schedule.separate(series, cutoff, known)
        lead, repeated = np.zeros(len(ds), dtype=np.int64), np.zeros(len(ds), dtype=bool)
        if clock.timed and not stepwise:
            schedule.leads(series, ds, wall, cutoff, clock.wall(cutoff), _spacing(series, ds, cutoff), lead, repeated)
        elif not stepwise:
            lead = ds - cutoff
        return Placement(rows, series, ds, wall, cutoff, known, lead, repeated)

    def _cutoffs(self, clock: Clock, series: Ints, ds: Ints, wall: Ints) -> Ints:
        if self.horizon is None:
            if clock.timed and _spacing(series, ds, ds).min(initial=DAILY) < DAILY:
                raise InputError(
                    "the table has several rows a day and does not say when they were forecast. Add a cutoff column, "
                    "or give the horizon: --horizon 1D (horizon='1D') for day-ahead, --horizon 1h for hour-ahead."
                )
            if self.origin:
                raise InputError("an origin needs a horizon too, such as --horizon 1D (horizon='1D').")
            return _steps_back(series, ds, ds, 1)
        if self.horizon.steps:
            return _steps_back(series, ds, ds, self.horizon.steps)
        if not (period := self._period):
            return clock.before(ds, self.horizon)
        span = self.horizon.nominal + (-self.origin % DAY if self.horizon.days else 0)
        origin = ((wall - self.origin - span) // period + 1) * period + self.origin
        # Up to an hour, going by elapsed time keeps the two 01:00s of a 25-hour day apart.
        issued = ds - (wall - origin) if period <= HOUR else clock.instant(origin)
        step = _spacing(series, ds, issued)
        # A lone first row shows no spacing: it is the end of a finer batch, or else the data have a row per origin.
        rest = origin + span - wall
        step = np.where(step < schedule.UNKNOWN, step, np.where(rest <= HOUR, rest, period))
        cutoff = np.where((step >= period) & (period < DAY), ds - np.minimum(step, DAY), issued - step)
        if period == DAY and (daily := step >= DAILY).any():
            # A daily value is known once its calendar day is over.
            cutoff[daily] = clock.instant(origin[daily] // DAY * DAY - DAY + wall[daily] % DAY)
        return cutoff


def _spacing(series: Ints, ds: Ints, batch: Ints) -> Ints:
    step = np.empty(len(ds), dtype=np.int64)
    schedule.spacing(series, ds, batch, step)
    return step


def _steps_back(series: Ints, ds: Ints, start: Ints, steps: int) -> Ints:
    found = np.empty(len(ds), dtype=np.int64)
    times = schedule.taken(ds, schedule.sorting(series, ds, ds))
    schedule.steps_back(series, times, start, steps, np.empty_like(found), found)
    return found
