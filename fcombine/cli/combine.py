"""fcombine combine"""

from pathlib import Path
from typing import Any

import click

from fcombine.cli import options
from fcombine.cli.reading import reading
from fcombine.errors import InputError


@click.command("combine")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.rule
@options.learning
@options.timing
@options.interleave
@click.option("--out", type=click.Path(dir_okay=False), help="A CSV or Parquet file.  [default: standard output]")
@click.option("--weights", is_flag=True, help="Add each expert's weight, and the correction.")
@reading
def command(files: tuple[str, ...], out: str | None, weights: bool, reading: dict[str, Any], **settings: Any) -> None:
    """Add a combined forecast to a table of forecasts.

    FILE has the actual in a column y and a column per expert; '-' is standard input. Several files are joined.
    """
    from fcombine.data.write import write_table
    from fcombine.engine.combine import combine

    if out and Path(out).exists() and any(Path(file).exists() and Path(file).samefile(out) for file in files):
        raise InputError(f"--out {out} would replace the input; choose another file.")
    result = combine(files if files[1:] else files[0], **settings, **reading)
    write_table(result.explained if weights else result.table, out)
