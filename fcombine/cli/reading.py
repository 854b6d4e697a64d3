"""The options that say how to read a file. A command gets those that were given as one dict, `reading`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from fcombine.cli.options import Decorator, stacked

_COLUMN: dict[str, Any] = {"metavar": "COLUMN"}
_REPEATED: dict[str, Any] = {"multiple": True}

# The keyword of `read_table`, its flag, and the settings of its option.
_Options = dict[str, tuple[str, dict[str, Any]]]
_ANY_FILE: _Options = {
    "time": ("--time", _COLUMN | {"help": "The time column, or DATE+HOUR where it takes two."}),
    "y": ("--y", _COLUMN | {"help": "The column of actuals."}),
    "tz": ("--tz", {"metavar": "ZONE", "help": "The local time zone, such as Europe/Paris."}),
    "clock": ("--clock", {"metavar": "ZONE", "help": "The zone that times are written in, if it is not --tz."}),
    "id": ("--id", _COLUMN | {"help": "The column that names each row's series."}),
    "series": (
        "--series",
        _REPEATED
        | {"metavar": "NAME", "help": "A series to keep, or a column that is a series; repeat it, or give 'all'."},
    ),
    "stamps": (
        "--stamps",
        {"type": click.Choice(["start", "end"]), "help": "Which end of its interval a time marks."},
    ),
    "dates": (
        "--dates",
        {"metavar": "FORM", "help": "How dates are written: dmy, mdy, ymd, excel, unix, steps, or as in '%Y%m%d%H'."},
    ),
    "decimal": ("--decimal", {"metavar": "MARK", "help": "The decimal mark: '.' or ','."}),
    "duplicates": (
        "--duplicates",
        {"type": click.Choice(["first", "last", "mean", "keep"]), "help": "What to keep of rows that repeat a time."},
    ),
    "sheet": ("--sheet", {"metavar": "NAME", "help": "The sheet of a workbook."}),
    "encoding": ("--encoding", {"metavar": "NAME", "help": "The text encoding, such as cp1252."}),
}
_FORECASTS: _Options = {
    "cutoff": ("--cutoff", _COLUMN | {"help": "The column with the latest time known when each row was forecast."}),
    "model": ("--model", _COLUMN | {"help": "In a long table, the column that names the expert."}),
    "value": ("--value", _COLUMN | {"help": "In a long table, the column of forecasts."}),
    "experts": ("--expert-column", _COLUMN | _REPEATED | {"help": "Use only these columns as experts; repeat it."}),
    "ignore": ("--ignore", _COLUMN | _REPEATED | {"help": "A column that is not a forecast; repeat it."}),
}


def _gathered(options: _Options) -> Decorator:
    add = stacked(*(click.option(flag, f"reading_{key}", **settings) for key, (flag, settings) in options.items()))

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def run(*args: Any, **kwargs: Any) -> Any:
            values = {key: kwargs.pop(f"reading_{key}") for key in options}
            given = {key: value for key, value in values.items() if value not in (None, ())}
            return command(*args, reading=given, **kwargs)

        return add(run)

    return decorate


reading = _gathered(_ANY_FILE | _FORECASTS)
series_reading = _gathered(_ANY_FILE)
