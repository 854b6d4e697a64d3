"""Refusing a file that reads well and cannot be what the operator meant. Each check comes before any write."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, Ints
from fcombine.data.durations import Duration
from fcombine.engine.schedule import UNKNOWN
from fcombine.engine.timing import DAILY
from fcombine.errors import InputError
from fcombine.live.ledger import Series
from fcombine.live.pace import MONTH, WEEK, allowance, span, usual_gap
from fcombine.live.placing import Arrival
from fcombine.live.settings import Settings

_FORCE = "give --force (force=True)"
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


class WrongDayError(InputError):
    """A series' rows are not from the origin that was asked for."""


class OldHistoryError(InputError):
    """A series' actuals end too long before the origin for the built-in experts."""


class Origin(NamedTuple):
    """What `at` names: a whole day, or one moment."""

    moment: pd.Timestamp
    whole_day: bool

    @classmethod
    def parse(cls, settings: Settings, at: Any) -> Self:
        if isinstance(at, str) and at in _DAYS:
            today = pd.Timestamp.now(settings.calendar.tz).tz_localize(None).normalize()
            return cls(today + pd.Timedelta(days=_DAYS[at]), True)
        try:
            moment = pd.Timestamp(str(at))
        except ValueError:
            moment = pd.NaT
        if moment is pd.NaT:
            raise InputError(f"the origin {at!r} is not a time; write it like 2026-03-05, '2026-03-05 10:00' or today.")
        return cls(moment, False) if ":" in str(at) else cls(moment.normalize(), True)


def check_origin(series: Series, arrival: Arrival, at: Origin) -> None:
    """One of the batches must be from the origin named, which is the time that follows its cutoff."""
    clock, horizon = series.settings.calendar, series.settings.timing.horizon
    moment = at.moment.tz_convert(clock.tz) if at.moment.tz and clock.tz else at.moment
    wanted = moment.tz_localize(None).value // 1000
    for rows, step in ((arrival.rows[part], step) for part, step in arrival.batches):
        days = round(step / DAY) if DAILY <= step < UNKNOWN else 0
        # One step ahead, the time after Friday's cutoff may be Monday.
        if step >= UNKNOWN or (not rows["lead"].any() and (horizon is None or horizon.steps == 1)):
            origin = int(rows["wall"][0])
        else:
            origin = int(clock.wall(rows["cutoff"][:1] + (0 if days else step))[0]) + days * DAY
        if 0 <= wanted // DAY - origin // DAY < max(days, 1) if at.whole_day else wanted == origin:
            return
    theirs, ours = (pd.Timestamp(time, unit="us") for time in (origin, wanted))
    theirs, ours = (theirs.date(), ours.date()) if at.whole_day else (theirs, ours)
    raise WrongDayError(
        f"the table's {'last ' if arrival.batches[1:] else ''}origin is {theirs}, and --at asks for {ours}; "
        f"check that the file is {'new' if origin < wanted else 'the right one'}."
    )


def check_leap(series: Series, arrival: Arrival, now: pd.Timestamp) -> None:
    """A batch far beyond the one before it must be borne out by the actuals, or by the present time."""
    settings = series.settings
    # A lone row shows no pace to judge by.
    if not (settings.calendar.timed and arrival.neighbours) or (step := arrival.neighbours[-1].step) >= UNKNOWN:
        return
    # Batches are compared by their first times, since one step ahead the cutoff is the last row, however long ago.
    past = np.array([batch.rows[["ds", "cutoff"]][0].tolist() for batch in arrival.neighbours])
    starts = np.unique([*past[:, 0], *(arrival.rows["ds"][part.start] for part, _ in arrival.batches)])
    lead = int((past[:, 0] - past[:, 1]).min())
    gap = max(usual_gap(series, int(past[:, 1].max())) or lead, step)
    near, far = allowance(WEEK, gap), allowance(MONTH, gap)
    for place in np.flatnonzero((np.diff(starts) > near) & ~np.isin(starts[1:], past[:, 0])):
        before, start = starts[place : place + 2].tolist()
        ahead, actual = start - lead - settings.instant(now), series.last_actual()
        if ahead > near:
            why, way = "and in the future", ""
        elif ahead < -near and start - before > far and (actual is None or start - lead - actual > far):
            why, way = "yet neither recent nor near an actual", "observe the actuals up to it first, or "
        else:
            continue
        raise InputError(
            f"the batch from {settings.when(start)} is {span(start - before)} after the one before it, from "
            f"{settings.when(before)}, {why}. Check the table's dates; if they are right, {way}{_FORCE}."
        )


def check_history(series: Series, arrival: Arrival) -> None:
    """Built-in experts forecast from the last actuals, and their intervals assume that those are recent."""
    last, (known, cutoff) = series.last_actual(), arrival.rows[["known", "cutoff"]][-1].tolist()
    if last is None or cutoff in series.cutoffs_upto(cutoff, 1):
        return
    if known - last > allowance(MONTH, usual_gap(series, cutoff)):
        raise OldHistoryError(
            f"the actuals end at {series.settings.when(last)}, {span(known - last)} before this forecast needs them, "
            f"which is too old for the experts and the intervals. Observe the actuals since, or {_FORCE}."
        )


def check_step(series: Series, ds: Ints) -> None:
    """Actuals at a finer step measure something else: a quarter of an hour's energy is not the hour's."""
    if len(ds) < 3 or not series.count():
        return
    step, theirs = series.step(), int(np.quantile(np.diff(ds), 0.5, method="lower"))
    # The step is the smallest gap so far, which the first rows of a series of working days may overstate.
    if step >= UNKNOWN or theirs > 0.6 * step or (step >= DAILY and series.count() < 3):
        return
    forecast = series.rows(series.covering(int(ds[0]) - 1, int(ds[-1])))["ds"]
    if np.isin(ds, forecast).mean() < 0.7:
        fine, coarse = (_step(series.settings, length) for length in (theirs, step))
        raise InputError(
            f"these actuals are {fine} apart and the store's forecasts {coarse}, so only some would be learnt, each as "
            f"if it stood for the whole {coarse}. Sum or average them to that step; if they do stand for it, {_FORCE}."
        )


def _step(settings: Settings, length: int) -> str:
    if not settings.calendar.timed:
        return str(length)
    return str(Duration(days=round(length / DAY)) if length >= DAILY else Duration(micros=length))
