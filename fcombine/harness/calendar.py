"""Holidays, and periods of the local calendar."""

import datetime as dt
import re
from typing import Any

import numpy as np
import pandas as pd

from fcombine.errors import InputError, listing
from fcombine.experts.history import Calendar

_ISO = r"\d{4}(-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d)?)?)?)?"


def holiday_calendar(code: str, years: range = range(0)) -> Any:
    """The public holidays of a country such as `US`, or of a part of it such as `DE-BY`."""
    import holidays

    country, _, part = str(code).strip().partition("-")
    try:
        whole = holidays.country_holidays(country.upper())
    except (NotImplementedError, AttributeError, TypeError):
        raise InputError(f"{code!r} is not a country's ISO code, such as US, FR or, with a region, DE-BY.") from None
    regions = {region.upper(): region for region in whole.subdivisions}
    if part and part.upper() not in regions:
        raise InputError(
            f"{country} has no region {part!r}; its regions are {listing(regions.values(), 60) or 'none'}."
        )
    return holidays.country_holidays(country.upper(), regions.get(part.upper()), years, language=whole.default_language)


def period(text: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and last wall-clock moment of `2020-03`, `2020-03-17/2020-05-10` or `2020-03-17 10:00/2020-03-18`."""
    ends = [end.strip() for end in str(text).split("/")]
    try:
        if len(ends) <= 2 and all(re.fullmatch(_ISO, end) for end in ends):
            first, last = pd.Period(ends[0]).start_time, pd.Period(ends[-1]).end_time
            if first <= last:
                return first, last
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a date like 2020-03-17, or a period like 2020-03-17/2020-05-10 12:00.")


def calendar_of(dates: pd.DatetimeIndex, tz: dt.tzinfo | None, code: str | None) -> Calendar:
    """The calendar of a grid's rows. With a country's `code` the rows must be consecutive days."""
    weekday = dates.day_of_week.to_numpy(np.int64)
    holiday = np.zeros(len(dates) + 2, dtype=np.int64)  # with the day before the first and the day after the last
    if code:
        first, numbers = dates[0].date(), dict[str, int]()
        for day, name in sorted(holiday_calendar(code, range(first.year - 1, dates[-1].year + 2)).items()):
            # A day off in lieu is named after its holiday, with a remark in brackets.
            number = numbers.setdefault(re.sub(r"\s*[(;].*", "", name), len(numbers) + 1)
            if 0 <= (place := (day - first).days + 1) < len(holiday):
                holiday[place] = number
    before, today, after = holiday[:-2] > 0, holiday[1:-1], holiday[2:] > 0
    working = (today == 0) & (weekday < 5)
    noons = (dates.normalize() + pd.Timedelta(hours=12)).tz_localize(tz, ambiguous="NaT", nonexistent="NaT")
    return Calendar(
        weekday=weekday,
        year=(dates.day_of_year.to_numpy() - 0.5) / (365 + dates.is_leap_year),
        date=(100 * dates.month + dates.day).to_numpy(np.int64),
        holiday=today,
        eve=working & after,
        bridge=working & (before | (weekday == 0)) & (after | (weekday == 4)),
        summer=np.array([noon is not pd.NaT and bool(noon.dst()) for noon in noons.to_pydatetime()]),
    )
