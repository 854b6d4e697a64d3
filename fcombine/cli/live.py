"""fcombine live"""

from typing import TYPE_CHECKING, Any

import click

from fcombine.cli import options
from fcombine.cli.files import check_out, source_of
from fcombine.cli.reading import reading, series_reading
from fcombine.errors import InputError, listing

if TYPE_CHECKING:
    from fcombine.live import Store

_store = options.stacked(
    click.argument("store"),
    click.option(
        "--wait",
        type=click.FloatRange(0, 86_400),
        default=60,
        metavar="SECONDS",
        show_default=True,
        help="How long to wait for another command on the store.",
    ),
)
_out = click.option("--out", type=click.Path(dir_okay=False), help="A CSV or Parquet file.  [default: standard output]")
_series = click.option("--series", metavar="NAME", help="Only this series of a panel.")

# The reading options that only a table of forecasts has a use for.
_NOT_FOR_STUDIES = {"experts": "--expert-column"} | {key: f"--{key}" for key in ("ignore", "cutoff", "model", "value")}


def _open(store: str, wait: float) -> "Store":
    from fcombine.live import Store

    return Store(store, wait)


@click.group("live")
def command() -> None:
    """Combine forecasts day after day, safely from cron.

    \b
      fcombine live init load.store --history past.csv --horizon 1D --tz Europe/Paris --level 80
      fcombine live observe load.store yesterday.csv
      fcombine live forecast load.store today.csv --out combined.csv
      fcombine live status load.store --check
    """


@command.command()
@click.argument("store")
@click.option(
    "--history", multiple=True, metavar="FILE", help="Past forecasts and actuals to warm up on; repeat to join."
)
@click.option("--study", metavar="SOURCE", help="Run built-in experts: a study in TOML, a series file or a data set.")
@click.option("--rule", metavar="RULE", help="See 'fcombine list rules'.  [default: the study's first, or auto]")
@options.learning
@options.timing
@reading
def init(store: str, history: tuple[str, ...], reading: dict[str, Any], **settings: Any) -> None:
    """Make a store. Its settings, and how to read its files, are remembered."""
    from fcombine.live import Store

    study = settings["study"] or any(file.lower().endswith(".toml") for file in history)
    if study and (flags := [flag for key, flag in _NOT_FOR_STUDIES.items() if key in reading]):
        raise InputError(f"a study names its own experts and columns, in its TOML file; leave out {', '.join(flags)}.")
    Store.create(store, history=source_of(history), progress=True, **settings, **reading)
    click.echo(f"Made the store {click.format_filename(store)}.", err=True)


@command.command()
@_store
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--withdraw", is_flag=True, help="Let an empty cell take back the actual at its time.")
@click.option("--force", is_flag=True, help="Enter actuals although their step is finer than the forecasts'.")
@series_reading
def observe(store: str, wait: float, files: tuple[str, ...], reading: dict[str, Any], **settings: Any) -> None:
    """Enter actuals: in any order, however late, again, or revised. Several files are joined."""
    click.echo(_open(store, wait).observe(source_of(files), **settings, **reading))


@command.command()
@_store
@click.argument("files", metavar="[FILE]...", nargs=-1)
@_out
@click.option("--reissue", is_flag=True, help="Issue a cutoff again from other input. The store keeps both.")
@click.option(
    "--at",
    metavar="TIME",
    help="The origin: a time, a date, 'today' or 'tomorrow'. A file from another is refused.  "
    "[default: the file's; for a study, after the last actual]",
)
@click.option("--force", is_flag=True, help="Issue a cutoff although it is far beyond the last one, or the actuals.")
@reading
def forecast(
    store: str, wait: float, files: tuple[str, ...], out: str | None, reading: dict[str, Any], **settings: Any
) -> None:
    """Issue the combined forecast, with its intervals and weights.

    FILE has a column per expert; several are joined. For a store made from a study it has the covariates of the times
    to come, if there are any. What was issued before is given back as it was.
    """
    from fcombine.data.write import write_table

    check_out(out, files)
    issued = _open(store, wait).forecast(source_of(files), **settings, **reading)
    refused = issued.attrs.pop("refused", None)
    write_table(issued, out)
    if refused:
        raise InputError(f"the series {listing(refused, 5)} got no new forecast; the others were issued and written.")


@command.command()
@_store
@_series
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--check", is_flag=True, help="Exit with 1 if there is an alert.")
@click.option("--max-age", metavar="DURATION", help="Also alert if the last actual is older than this, such as 36h.")
def status(store: str, wait: float, series: str | None, as_json: bool, check: bool, max_age: str | None) -> None:
    """Show weights, recent errors, coverage, the last actual's age, and alerts."""
    found = _open(store, wait).status(series, max_age)
    click.echo(found.to_json() if as_json else found)
    if check and not found.ok:
        raise click.exceptions.Exit(1)


@command.command()
@_store
@_series
@_out
@click.option("--replaced", is_flag=True, help="Include the rows that were later reissued.")
@click.option("--actuals", is_flag=True, help="Write the actuals instead, with each revision and when it arrived.")
def export(store: str, wait: float, series: str | None, out: str | None, replaced: bool, actuals: bool) -> None:
    """Write the ledger as a table: the experts, what was issued, and the actuals."""
    from fcombine.data.write import write_table

    check_out(out)
    opened = _open(store, wait)
    write_table(opened.actuals(series) if actuals else opened.record(series, replaced).frame(), out)


@command.command()
@_store
@click.argument("copy")
def backup(store: str, wait: float, copy: str) -> None:
    """Copy the store, safely even while other commands run. Only an earlier copy of it is ever replaced."""
    _open(store, wait).backup(copy)


@command.command()
@_store
def verify(store: str, wait: float) -> None:
    """Read the whole store, and check its checkpoints against its ledger."""
    _open(store, wait).verify()
    click.echo("The store is sound.")


@command.command()
@_store
def rebuild(store: str, wait: float) -> None:
    """Learn everything again from the ledger. What was issued stays as it is."""
    _open(store, wait).rebuild()
