"""What columns' names say."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

ROLES = ("unique_id", "ds", "cutoff", "y")
BOUND = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)", re.IGNORECASE)
CONFIDENCE = re.compile(r"(.+)-confidence", re.IGNORECASE)

# Patterns match the whole of a name's `words`.
TIME = "ds|time|date|date ?time|time ?stamp|datum|zeit|fecha"
ISSUE = "(.* )?(issued?|origin|as ?of|run|created|published|made|vintage)( .*)?|forecast (date|time)"
COUNT = "t|step|period|year|round|day|week|month|quarter"
SERIES = "unique id|series|series id|item id"
MODEL = "(model|expert|forecaster|method)( name| id)?"
VALUE = "value|forecast|prediction|predicted|pred|y ?hat|y pred|mean"
HOUR = r"(.* )?(hours?|hr|he|heures?|stunde|hora|ora|hourending|hourbeginning)( .*)?"
PERIOD = r"((settlement|trading|delivery) ?)?(period[eo]?|interval)( id| number| no)?|sp|ptu|isp|half ?hour"
STARTING = r"(.* )?(start|starting|begin|beginning|hourbeginning|from|von|beginn|debut)( .*)?"
ENDING = r"(.* )?(end|ending|ended|hourending|he|to|until|bis|ende|fin)( .*)?"
OBSERVED = r"(.* )?(actuals?|observed|observations?|obs|measured|reali[sz]ed|truth|target|outcome)( .*)?|y (true|copy)"
QUANTITY = "load|demand|consumption|consommation|verbrauch|price|sales"
FORECAST = r"(.* )?(forecasts?|fcst|fc|pred\w*|prevision|prognose|y ?hat|model|ahead|lag\w*|naive|last|prev\w*)( .*)?"
WEATHER = (
    r"((air|mean|avg|min|max|actual|observed|forecast|dry bulb) )?"
    r"(temp|temperature|temperatur|t2m|tavg|tmin|tmax|humidity|dew ?point|wind ?speed|cloud cover|irradiance|ghi"
    r"|precipitation|hdd|cdd)( (c|f|k|deg ?[cf]|celsius|2m|forecast|actual|observed|mean|avg|min|max))?"
)
NOT_FORECASTS = {
    "a row number": r"unnamed \d+|(row|line|record)( ?(n|no|nr|num|number|id|index))?|index|idx|id|level \d|no|nr|",
    "a fold": r"(cv )?(fold|split|window)( (id|no|number|index))?",
    "a lead": r"(forecast )?(horizon|lead|lead ?time|steps? ahead|step)",
    "a part of the calendar": (
        r"year|quarter|month|week|day|hour|minute|period|weekday|dow|doy|(day|hour|week) ?of ?(day|week|year)"
        r"|(is ?)?(holiday|weekend)"
    ),
    "the weather": WEATHER,
    "an error": r"(.* )?(errors?|residuals?)|ape|mape|mae|rmse",
    "the actual": rf"y (true|copy|actual|original|\d)|(actuals?|observed|obs|truth|target)( ({QUANTITY}|mw|value))?",
}


@lru_cache(maxsize=2**16)
def words(name: str) -> str:
    """A name in plain lower-case words, without any unit in brackets.

    >>> words("HourEnding"), words("Prévision_J-1 [MW]")
    ('hour ending', 'prevision j 1')
    """
    bare = re.sub(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]", " ", name)
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", bare) if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()
    return re.sub(r" [kmg]wh?$", "", " ".join(re.findall(r"[^\W_]+", spaced)))


def says(name: str, pattern: str) -> bool:
    """Whether a name's words are those of a pattern."""
    return re.fullmatch(pattern, words(name)) is not None


def names_a_role(name: str) -> bool:
    """Whether a name is a usual one for a time, an actual or a series."""
    return says(name, f"y|cutoff|{TIME}|{SERIES}|{QUANTITY}")


def lookup(name: str, among: Iterable[str]) -> str | None:
    """The one that is `name`, or else the only one that differs from it just in case and spacing."""

    def folded(text: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

    choices = list(among)
    if name in choices or not choices:
        return name if choices else None
    wanted = folded(name)
    close = [choice for choice in choices if folded(choice) == wanted]
    return close[0] if len(close) == 1 else None


def not_a_forecast(name: str) -> str | None:
    """What a column's name shows it to be, if that is not a forecast."""
    return next((what for what, pattern in NOT_FORECASTS.items() if says(name, pattern)), None)


def is_output(name: str) -> bool:
    """Whether fcombine writes a column of this name."""
    return name.lower() == "combined" or name.lower().startswith("combined-")
