"""`fcombine backtest`: from a series to a report."""

from typing import Any

import click

from fcombine.cli import options
from fcombine.cli.reading import series_reading
from fcombine.cli.report import deliver, output

_COLUMNS: dict[str, Any] = {"multiple": True, "metavar": "COLUMN"}
_DURATION: dict[str, Any] = {"metavar": "DURATION"}


@click.command("backtest", short_help="Forecast a series with a pool of experts, combine them, and report.")
@click.argument("source")
@output
@series_reading
@click.option("--freq", **_DURATION, help="The series' step.  [default: from its first rows]")
@click.option("--holidays", metavar="COUNTRY", help="Whose public holidays apply: US, FR, or with a region DE-BY.")
@click.option(
    "--covariate", "covariates", **_COLUMNS, help="A regressor that you vouch is known in advance; repeat it."
)
@click.option("--past-covariate", "past_covariates", **_COLUMNS, help="A regressor known only as far as the actuals.")
@click.option("--weather", metavar="FILE", help="Archived forecasts of covariates, with their time of issue as cutoff.")
@click.option("--forecast", "forecasts", **_COLUMNS, help="An outside forecast, such as the operator's; repeat it.")
@click.option("--published", metavar="HH:MM", help="When a day's outside forecasts appear, on the day before.")
@options.timing
@click.option("--stride", **_DURATION, help="The time between origins.  [default: a day or a step]")
@click.option("--window", **_DURATION, help="Fit on a sliding window of this length.  [default: expanding]")
@click.option("--refit", **_DURATION, help="The longest time between fits.  [default: each expert's own]")
@click.option("--exclude", multiple=True, metavar="FROM/TO", help="A period neither learnt from nor scored; repeat it.")
@click.option("--score-from", metavar="DATE", help="The first time scored.  [default: when the experts have begun]")
@click.option("--expert", "experts", multiple=True, metavar="NAME", help="Use only these; see 'fcombine list experts'.")
@options.rules
@options.learning
@options.interleave
@click.option("--title", metavar="TEXT", help="The report's title.")
@click.option("--unit", metavar="TEXT", help="The series' unit, such as MW.")
@options.workers
@click.option("--cache/--no-cache", default=None, help="Whether experts' forecasts are kept for the next run.")
def command(source: str, out: str, formats: tuple[str, ...], reading: dict[str, Any], **settings: Any) -> None:
    """Forecast a series from rolling origins with a pool of experts, combine them, and write a report.

    SOURCE is a data set's name (see 'fcombine list datasets'), a series file, or a study in TOML, whose settings the
    options override. Sub-daily data is forecast day-ahead from midnight, and other data one step ahead.

    \b
      fcombine backtest portugal
      fcombine backtest load.csv --tz Europe/Paris --holidays FR --origin 10:00 --delay 2h
      fcombine backtest load.csv --horizon 48h --stride 1h
    """
    from fcombine.data.datasets import DATASETS
    from fcombine.report import backtest

    inputs = () if source in DATASETS else (source,)
    deliver(lambda work: backtest(source, work=work, progress=True, **reading, **settings), inputs, out, formats)
