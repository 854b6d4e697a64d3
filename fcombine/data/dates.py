"""Calendar dates in writing, and the choice between day first and month first."""

import datetime as dt
import re
from typing import NamedTuple

from fcombine.data.names import words

_MONTHS = (
    "january januar janvier enero gennaio",
    "february februar fevrier febrero febbraio",
    "march marz mrz mars marzo",
    "april avril abril aprile",
    "may mai mayo maggio",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august aout agosto",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember decembre diciembre dicembre",
)
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?:mo|di|mi|do|fr|sa|so)\.?,? ", re.IGNORECASE)
_EPOCH = dt.date(1970, 1, 1).toordinal()
ORDERS = ("dmy", "mdy", "ymd")


class Readings(NamedTuple):
    """Days from 1970 under each of `ORDERS`; None where that order gives no date."""

    dmy: int | None = None
    mdy: int | None = None
    ymd: int | None = None


def readings(text: str) -> Readings:
    """The days that a date may stand for. A month, quarter or week stands for its first day.

    >>> readings("02/01/1970"), readings("1970Q2").dmy
    (Readings(dmy=1, mdy=31, ymd=None), 90)
    """
    if weekday := _WEEKDAY.match(text):
        text = text[weekday.end() :]
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[年月日]", " ", text).strip()
    if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)?", text):
        return _sure(_day(found[1], found[2], found[3] or "1"))
    if found := re.fullmatch(r"(?P<y>\d{4})[- ]?(?P<unit>[QMW])(?P<n>\d\d?)", text, re.I) or re.fullmatch(
        r"(?P<unit>Q)(?P<n>\d)[- /]?(?P<y>\d{4})", text, re.I
    ):
        return _sure(_period(found["y"], found["unit"].upper(), int(found["n"])))
    if not re.fullmatch(r"\w[\w\s.,/-]{1,40}[\w.]", text):
        return Readings()
    parts = re.findall(r"\d+|[^\W\d]+", text)
    named = [part for part in parts if not part.isdecimal()]
    numbers = [part for part in parts if part.isdecimal()]
    if len(named) == 1 and (month := _month(named[0])):
        return _with_month_name(numbers, str(month))
    if named or len(numbers) not in (2, 3):
        return Readings()
    if len(numbers) == 2:
        year, month_number = sorted(numbers, key=len, reverse=True)
        return _sure(_day(year, month_number, "1") if len(year) == 4 else None)
    a, b, c = numbers
    if len(a) == 4:
        return _sure(_day(a, b, c))
    return Readings(_day(c, b, a), _day(c, a, b), _day(a, b, c))


def _sure(day: int | None) -> Readings:
    return Readings(day, day, day)


def _with_month_name(numbers: list[str], month: str) -> Readings:
    if len(numbers) == 1:
        return _sure(_day(numbers[0], month, "1") if len(numbers[0]) == 4 else None)
    if len(numbers) != 2:
        return Readings()
    a, b = numbers
    return _sure(_day(a, month, b) if len(a) == 4 else _day(b, month, a))


def _month(name: str) -> int | None:
    start = words(name.lower())
    found = [at for at, names in enumerate(_MONTHS, 1) if any(full.startswith(start) for full in names.split())]
    return found[0] if len(found) == 1 and len(start) >= 3 else None


def _day(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or max(len(month), len(day)) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return dt.date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None


def _period(year: str, unit: str, number: int) -> int | None:
    if unit != "W":
        return _day(year, str(number if unit == "M" else max(3 * number - 2, 0)), "1")
    try:
        return dt.date.fromisocalendar(int(year), number, 1).toordinal() - _EPOCH
    except ValueError:
        return None


def likely_orders(options: list[Readings]) -> list[str]:
    """The orders that read the most of some dates, one for each different result."""
    days = {order: [getattr(option, order) for option in options] for order in ORDERS}
    faults = {order: found.count(None) for order, found in days.items()}
    best = [order for order in ORDERS if faults[order] == min(faults.values())]
    spans = {order: max(known) - min(known) if (known := {*days[order]} - {None}) else 0 for order in best}
    # Nearly any dd/mm/yy also reads as yy/mm/dd, or the reverse, but then its days are years apart.
    if "ymd" in best and best[1:]:
        others = min(spans[order] for order in best[:-1])
        best = best[:-1] if spans["ymd"] > others else best
    return [order for at, order in enumerate(best) if all(days[order] != days[before] for before in best[:at])]
