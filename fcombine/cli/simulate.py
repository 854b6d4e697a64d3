"""fcombine simulate"""

from pathlib import Path
from typing import Any

import click

from fcombine.cli import options


@click.command("simulate", short_help="Try the papers' claims on simulated streams.")
@click.argument("kind", type=click.Choice(["iid", "switching", "adversarial"], case_sensitive=False))
@click.option("--out", metavar="DIR", help="The folder for the results.  [default: fcombine-simulation/KIND]")
@click.option("--rounds", type=int, metavar="T", help="The longest horizon.  [default: 20000]")
@click.option("--runs", type=int, metavar="N", help="How many streams to average over.  [default: 50]")
@click.option("--experts", type=int, metavar="K", help="How many experts.  [default: 10]")
@click.option("--gap", type=float, metavar="ALPHA", help="The leader's edge per round, up to 1.  [default: 0.1]")
@click.option("--switches", type=int, metavar="M", help="How often a switching leader changes.  [default: 3]")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same streams.  [default: 0]")
@options.rules
@options.formats
def command(kind: str, out: str | None, formats: tuple[str, ...], **settings: Any) -> None:
    """Run the papers' rules on seeded streams of losses, and set their regret beside its bounds.

    \b
    iid          one expert leads throughout: second-order regret levels off
    switching    the leader changes: only fixed share keeps up
    adversarial  whoever is ahead is about to lose: regret grows like the root of T
    """
    from fcombine.report.folder import check_folder
    from fcombine.report.simulation import simulate
    from fcombine.report.terminal import show

    folder = Path(out or f"fcombine-simulation/{kind}")
    # Before the work, so that a long run is not lost to a folder that cannot take it.
    check_folder(folder, ["report.html", "summary.md", "regret.csv", "run.json", "figures/regret.png"])
    simulation = simulate(kind, progress=True, **{name: value for name, value in settings.items() if value is not None})
    page = simulation.write(folder, formats) / "report.html"
    show(simulation)
    click.echo(f"\nThe tables and figures are in {click.format_filename(page)}", err=True)
