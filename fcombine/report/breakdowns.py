"""Scores by lead, time of day, type of day and period, and of each day's peak and energy."""

import numpy as np
import pandas as pd

from fcombine.analysis import scores
from fcombine.core.tape import DAY, HOUR, MONTH, Ints
from fcombine.engine.clock import Clock
from fcombine.engine.timing import DAILY
from fcombine.report.sheet import Sheet

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday", "Holiday")
_MOST_LEADS, _MOST_PERIODS, _FEWEST_IN_A_PERIOD = 700, 17, 6
Grouping = tuple[Ints, list[str]]


def sub_daily(sheet: Sheet) -> bool:
    return sheet.clock.timed and 0 < sheet.step < DAILY


def lead_unit(sheet: Sheet) -> tuple[str, int]:
    """The unit that leads are counted in, and its length."""
    if not sheet.clock.timed:
        return "steps", 1
    if sheet.step >= 28 * DAY:
        return "months", MONTH
    return ("hours", HOUR) if sub_daily(sheet) or (sheet.runs.lead % DAY).any() else ("days", DAY)


def groupings(sheet: Sheet) -> dict[str, Grouping]:
    """Each way of splitting the rows that gives more than one group: the rows' groups, and the groups' names."""
    leads, by_lead = np.unique(sheet.runs.lead[sheet.rows], return_inverse=True)
    # Of very many leads, neighbours are taken together under the first one's name.
    together = -(-len(leads) // _MOST_LEADS)
    found = {"lead": (by_lead // together, [f"{lead:.6g}" for lead in leads[::together] / lead_unit(sheet)[1]])}
    if sub_daily(sheet):
        hours, by_hour = np.unique(sheet.wall % DAY // HOUR, return_inverse=True)
        found["hour"] = by_hour, [f"{hour:02}:00" for hour in hours]
    if sheet.clock.timed and sheet.step < 6 * DAY:
        weekday = (sheet.wall // DAY + 3) % 7  # 1 January 1970 was a Thursday
        days, by_day = np.unique(
            weekday if sheet.holiday is None else np.where(sheet.holiday, 7, weekday), return_inverse=True
        )
        found["day"] = by_day, [_WEEKDAYS[day] for day in days]
    found["period"] = _periods(sheet)
    return {name: grouping for name, grouping in found.items() if len(grouping[1]) > 1}


def _periods(sheet: Sheet) -> Grouping:
    """The finest calendar periods that make a short table; with no calendar, five equal stretches."""
    times, place = np.unique(sheet.wall, return_inverse=True)
    most = max(1, min(_MOST_PERIODS, len(times) // _FEWEST_IN_A_PERIOD))
    if not sheet.clock.timed:
        parts = np.array_split(times, min(5, most))
        first = int("ds" not in sheet.runs.table.frame)  # people count rows from 1
        by_part = np.searchsorted([part[-1] for part in parts], sheet.wall)
        return by_part, [f"{part[0] + first} to {part[-1] + first}" for part in parts]
    dates = pd.DatetimeIndex(Clock(True).index(times))
    for frequency in ("D", "W", "M", "Q", "Y"):
        codes, periods = pd.factorize(dates.to_period(frequency))
        if len(periods) <= most:
            return codes[place], [str(period) for period in periods]
    span = next(years for years in (2, 5, 10, 20, 50, 100, 10**4) if len(set(dates.year // years)) <= most)
    codes, starts = pd.factorize(dates.year // span * span)
    ends = [(max(year, dates.year[0]), min(year + span - 1, dates.year[-1])) for year in starts]
    return codes[place], [f"{first} to {last}" if first < last else str(first) for first, last in ends]


@np.errstate(all="ignore")
def breakdown_tables(sheet: Sheet) -> dict[str, pd.DataFrame]:
    """For each grouping, a row per group and forecaster. The best expert and the oracles are those of the whole run."""
    tables = {}
    for key, (groups, labels) in groupings(sheet).items():
        found = scores.point_scores(sheet.y, sheet.forecasts, sheet.losses, groups)
        own, best = scores.paired(sheet.losses, sheet.loss(sheet.best), groups)
        found |= {"regret": own - best, "change": 100 * sheet.setup.change(np.where(own == best, 1.0, own / best))}
        index = pd.MultiIndex.from_product([labels, sheet.names], names=[key, "name"])
        tables[key] = pd.DataFrame({name: values.ravel() for name, values in found.items()}, index).reset_index()
    return tables


def one_per_time(sheet: Sheet) -> Ints:
    """A row for each time, in order. Where horizons overlap it is the latest forecast made before
    that day began or, if there is none, the latest of all.
    """
    cutoff = sheet.runs.cutoff[sheet.rows]
    ahead = sheet.clock.wall(cutoff) < sheet.wall // DAY * DAY if sub_daily(sheet) else 0 * cutoff
    order = np.lexsort((cutoff, ahead, sheet.ds))
    return order[np.r_[np.diff(sheet.ds[order]) != 0, True]]


def daily_table(sheet: Sheet) -> pd.DataFrame:
    """Errors in the peak, its hour and the energy of each whole local day."""
    if not sub_daily(sheet):
        return pd.DataFrame()
    rows = one_per_time(sheet)
    midnight = sheet.wall[rows] // DAY * DAY
    days = (midnight - midnight.min()) // DAY
    length = sheet.clock.instant(midnight + DAY) - sheet.clock.instant(midnight)
    whole = np.bincount(days)[days] * sheet.step == length
    if not whole.any():
        return pd.DataFrame()
    rows, days = rows[whole], days[whole]
    hours = (sheet.ds[rows] - sheet.ds.min()) / HOUR
    found = scores.daily_scores(sheet.y[rows], sheet.forecasts[rows], days, hours, sheet.step / HOUR)
    return pd.DataFrame({"name": sheet.names, **found})
