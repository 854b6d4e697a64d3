"""fcombine combine"""

import os
from pathlib import Path
from typing import Any

import click

from fcombine.cli import options
from fcombine.cli.files import check_out, source_of
from fcombine.cli.reading import reading
from fcombine.errors import InputError


@click.command("combine")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.rule
@options.learning
@options.timing
@options.interleave
@click.option(
    "--out", metavar="PATH", help="A CSV or Parquet file, or FOLDER/ for Parquet files.  [default: standard output]"
)
@click.option("--weights", is_flag=True, help="Add each expert's weight, and the correction.")
@click.option("--certificate", is_flag=True, help="Also say, on standard error, whether the rule's regret bound held.")
@options.workers
@reading
def command(
    files: tuple[str, ...],
    out: str | None,
    weights: bool,
    certificate: bool,
    jobs: int | None,
    scheduler: str | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Add a combined forecast to a table of forecasts.

    FILE has the actual in a column y and a column per expert; '-' is standard input. Several files are joined. From a
    folder of Parquet files to a folder, the table need not fit in memory, and a run that is interrupted resumes.
    """
    from fcombine.data.write import write_table

    source, settings = source_of(files), settings | reading
    folder = out if out and _means_a_folder(out, files[0]) else None
    if folder is None:
        check_out(out, files)
    if folder is None and scheduler is None:
        from fcombine.engine.combine import combine

        result = combine(source, jobs=jobs, **settings)
        write_table(result.explained if weights else result.table, out)
        if certificate:
            click.echo(result.certificate, err=True)
        return
    if certificate:
        raise InputError("--certificate needs the whole run in one process; leave out --scheduler, and write a file.")
    from fcombine.report.panel.combining import combine_to_folder, combined_table
    from fcombine.report.panel.driver import Spread

    if folder is None:
        write_table(combined_table(source, Spread(jobs, scheduler, progress=True), weights=weights, **settings), out)
    else:
        done = combine_to_folder(
            source, folder, jobs=jobs, scheduler=scheduler, progress=True, weights=weights, **settings
        )
        click.echo(f"{done.rows:,} rows of {done.series:,} series are in {click.format_filename(folder)}", err=True)


def _means_a_folder(out: str, source: str) -> bool:
    target = Path(out).expanduser()
    if out.endswith(("/", os.sep)) or target.is_dir():
        return True
    return Path(source).expanduser().is_dir() and out != "-" and not target.suffix and not target.exists()
