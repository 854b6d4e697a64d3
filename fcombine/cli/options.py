"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def stacked(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, shown in the order given."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


timing = stacked(
    click.option(
        "--horizon", metavar="DURATION", help="How far ahead forecasts are made: 1D is day-ahead, 1h hour-ahead."
    ),
    click.option("--origin", metavar="HH:MM", help="The local time at which forecasts are issued.  [default: 00:00]"),
    click.option("--delay", metavar="DURATION", help="How late actuals arrive: 2h, 1D, 1Q.  [default: 0h]"),
)
rule = click.option(
    "--rule", default="auto", metavar="RULE", show_default=True, help="The combining rule; see 'fcombine list rules'."
)
rules = click.option(
    "--rule", "rules", multiple=True, metavar="RULE", help="A rule to compare; repeat it. See 'fcombine list rules'."
)
learning = stacked(
    click.option("--loss", metavar="LOSS", help="See 'fcombine list losses'.  [default: square]"),
    click.option(
        "--by", metavar="KEY", help="Which rows share a learner: lead, time-of-day, none or a column.  [default: lead]"
    ),
    click.option(
        "--level", multiple=True, type=float, metavar="PERCENT", help="Add an interval, such as 80; repeat it."
    ),
)
formats = click.option(
    "--format", "formats", multiple=True, type=click.Choice(["png", "svg", "pdf"]), help="Also save figures as this."
)
interleave = click.option(
    "--interleave", is_flag=True, help="Let learners take turns, so that regret bounds hold when actuals are late."
)
workers = stacked(
    click.option("--jobs", type=click.IntRange(1), metavar="N", help="How many cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the series on this Dask cluster, as in tcp://HOST:8786."),
)
