"""The options that say where the series of a panel are run."""

import click

from fcombine.cli.options import stacked

workers = stacked(
    click.option("--jobs", type=click.IntRange(1), metavar="N", help="How many cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the series on this Dask cluster, as in tcp://HOST:8786."),
)
