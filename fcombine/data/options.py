"""The options that say how to read a table."""

import codecs
import datetime as dt
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from fcombine.data.durations import Duration
from fcombine.data.zones import zone_named
from fcombine.errors import InputError, unknown

_CHOICES = {"stamps": ("start", "end"), "decimal": (".", ","), "duplicates": ("first", "last", "mean", "keep")}
_DATES = ("dmy", "mdy", "ymd", "excel", "unix", "steps")


@dataclass(frozen=True)
class Reading:
    """The validated keywords of `read_table`."""

    time: str | None = None
    y: str | None = None
    tz: dt.tzinfo | None = None
    clock: dt.tzinfo | None = None
    id: str | None = None
    series: tuple[str, ...] = ()
    stamps: str | None = None
    dates: str | None = None
    freq: Duration | None = None
    decimal: str | None = None
    duplicates: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    cutoff: str | None = None
    model: str | None = None
    value: str | None = None
    experts: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    usual: frozenset[str] = frozenset()  # the options that are passed over where a file has no use for them

    @classmethod
    def of(cls, usual: Mapping[str, Any] | None = None, **given: Any) -> Self:
        """Check the keywords. None, or an empty list, leaves an option unset."""
        check_keywords([*(usual or ()), *given])
        stated, habitual = _parsed(given), _parsed(usual or {})
        return cls(**(habitual | stated), usual=frozenset(habitual.keys() - stated.keys()))


def check_keywords(given: Iterable[str], taker: Callable[..., Any] | None = None) -> None:
    """Refuse what is no option of the reader. The choices named include those of the function that passes them on."""
    known = [field.name for field in fields(Reading)]
    for key in given:
        if key not in known:
            own = list(inspect.signature(taker).parameters)[1:-1] if taker else []
            raise unknown("option", key, [name for name in (*own, *known) if name != "usual"])


def several(names: Any) -> tuple[str, ...]:
    """One name or many, as text."""
    return (str(names),) if isinstance(names, str | int) else tuple(dict.fromkeys(map(str, names)))


def _parsed(options: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: _value(key, value) for key, value in options.items() if value is not None}
    return {key: value for key, value in values.items() if value != ()}


def _value(key: str, value: Any) -> Any:
    if key in ("series", "experts", "ignore"):
        return several(value)
    if key in ("tz", "clock"):
        return zone_named(value)
    if key == "freq":
        return Duration.parse(value, "freq")
    text = "+".join(several(value)) if isinstance(value, list | tuple) else str(value)
    if key in _CHOICES and text not in _CHOICES[key]:
        raise unknown(f"value of {key}", text, _CHOICES[key])
    if key == "dates" and "%" not in text and (text := text.lower()) not in _DATES:
        raise unknown("value of dates", text, (*_DATES, "a format such as %Y%m%d%H"))
    if key == "encoding":
        try:
            return codecs.lookup(text).name.removesuffix("-sig")  # a byte order mark is always dropped
        except LookupError:
            raise InputError(f"unknown encoding {text!r}; give one such as utf-8, cp1250 or shift_jis.") from None
    return text
