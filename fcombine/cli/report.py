"""`fcombine report`: from a forecast table or a store to a report."""

from collections.abc import Callable
from typing import Any

import click

from fcombine.cli import options
from fcombine.cli.files import source_of
from fcombine.cli.reading import reading

output = options.stacked(
    click.option("--out", default="fcombine-report", metavar="DIR", show_default=True, help="The report's folder."),
    options.formats,
)


def deliver(make: Callable[[Any], Any], inputs: tuple[str, ...], out: str, formats: tuple[str, ...]) -> None:
    """Make a report, write its folder and print it. A folder that cannot take it is refused before the work starts."""
    from fcombine.report.folder import check_folder
    from fcombine.report.panel.driver import working_in
    from fcombine.report.terminal import show

    check_folder(out, ["report.html", "summary.md", "run.json", "regret.csv", "forecasts.csv", "weights.csv"], inputs)
    with working_in(out) as work:
        report = make(work)
        # Written first, so that a reader that closes the pipe early, as head does, still leaves a report.
        page = report.write(out, formats) / "report.html"
    show(report)
    click.echo(f"\nThe report is {click.format_filename(page)}", err=True)


@click.command("report", short_help="Compare rules and experts on a forecast table or a store.")
@click.argument("files", metavar="FILE...|STORE", nargs=-1, required=True)
@output
@options.rules
@options.learning
@options.timing
@options.interleave
@click.option("--score-from", metavar="DATE", help="The first time scored; rules learn from earlier rows too.")
@click.option("--forecast", "outside", multiple=True, metavar="COLUMN", help="An expert that is an outside forecast.")
@click.option("--holidays", metavar="COUNTRY", help="Score public holidays apart: US, FR, or with a region DE-BY.")
@click.option("--switches", default=10, metavar="N", show_default=True, help="Those of the switching oracle.")
@click.option("--title", metavar="TEXT", help="The report's title.")
@click.option("--unit", metavar="TEXT", help="The values' unit, such as MW.")
@options.workers
@reading
def command(
    files: tuple[str, ...], out: str, formats: tuple[str, ...], reading: dict[str, Any], **settings: Any
) -> None:
    """Say whether combining these forecasts pays, and with which rule, and write a report.

    FILE has the actual in a column y and a column per expert; several files are joined. The verdict is about the first
    --rule, by default auto. For a STORE of 'fcombine live' it is about the forecasts that were really issued.

    \b
      fcombine report forecasts.csv --horizon 1D --forecast operator --unit MW
    """
    from fcombine.report import evaluate

    source = source_of(files)
    deliver(lambda work: evaluate(source, work=work, progress=True, **settings, **reading), files, out, formats)
