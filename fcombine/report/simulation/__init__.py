"""`fc.simulate`: the papers' claims, tried on simulated streams."""

import dataclasses
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fcombine import __version__
from fcombine.analysis.simulate import Records, Settings, regret_table, scaling_table
from fcombine.data.write import write_table
from fcombine.errors import InputError
from fcombine.report.document import Document
from fcombine.report.folder import write_folder
from fcombine.report.setup import as_list
from fcombine.report.simulation.claims import Claim, claims
from fcombine.report.simulation.page import document
from fcombine.rules import Rule, get_rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Regret against the horizon, in `table`, and for i.i.d. streams the level at which it settles, in `scaling`.

    Their columns are those of `regret_table` and `scaling_table` in `fcombine.analysis.simulate`.
    """

    settings: Settings
    table: pd.DataFrame
    scaling: pd.DataFrame | None

    @cached_property
    def claims(self) -> list[Claim]:
        """What the theory says of this kind of stream, and whether this run shows it."""
        return claims(self.settings, self.table, self.scaling)

    def summary(self) -> pd.DataFrame:
        """Each rule's row of `table` at the longest horizon."""
        return self.table[self.table["rounds"] == self.settings.rounds].set_index("rule")

    def plot_regret(self, ax: "Axes | None" = None) -> "Axes":
        """Mean regret against T."""
        from fcombine.report.simulation.figures import regret

        return regret(self.table, self.settings.kind, ax)

    def plot_bounds(self, ax: "Axes | None" = None) -> "Axes":
        """The same on log axes, beside the bounds."""
        from fcombine.report.simulation.figures import bounds

        return bounds(self.table, self.settings.kind, ax)

    def plot_scaling(self, ax: "Axes | None" = None) -> "Axes":
        """The level at which regret settles, against (ln K)/α."""
        from fcombine.report.simulation.figures import scaling

        if self.scaling is None:
            raise InputError(f"regret settles only on the iid stream, and this one is {self.settings.kind}.")
        return scaling(self.scaling, ax)

    def write(self, folder: str | os.PathLike[str], formats: Sequence[str] = ()) -> Path:
        """Write the page, the tables and the figures; `formats` adds `svg` or `pdf` to PNG."""
        settings = dataclasses.asdict(self.settings) | {"rules": [str(rule) for rule in self.settings.rules]}
        run = {"settings": settings, "versions": {"fcombine": __version__, "numpy": np.__version__}}
        files = self.document.files(as_list(formats))
        files["regret.csv"] = partial(write_table, self.table)
        files["run.json"] = json.dumps(run, indent=2, default=np.generic.item) + "\n"
        return write_folder(folder, files)

    @cached_property
    def document(self) -> Document:
        """The page that `write` saves."""
        return document(self)

    def __repr__(self) -> str:
        page = self.document
        table = self.summary().drop(columns="rounds").dropna(axis=1, how="all")
        figures = table.to_string(na_rep="", float_format="{:.2f}".format, index_names=False)
        return "\n".join([page.subtitle, page.headline, *page.sentences, *page.cautions, "", figures])

    def _repr_html_(self) -> str:
        return self.document.notebook()


def simulate(
    kind: str = "iid",
    *,
    rounds: int = 20_000,
    runs: int = 50,
    experts: int = 10,
    gap: float | None = None,
    switches: int | None = None,
    seed: int = 0,
    rules: Rule | str | Iterable[Rule | str] = (),
    progress: bool = False,
) -> Simulation:
    """Run the papers' rules on seeded streams of losses, and set their regret beside its bounds.

    Args:
        kind: `"iid"`, `"switching"` or `"adversarial"`.
        rounds: The longest horizon T. Each shorter one is a run of its own.
        runs: How many streams to average over.
        experts: K.
        gap: α, by which the leader's expected loss is below the others'; 0.1 by default. An adversary has no leader.
        switches: How often the leader changes in a switching stream; 3 by default.
        seed: The same seed gives the same streams.
        rules: Rules to run beside the papers' own.
        progress: Show a bar on standard error.
    """
    gap = (0.0 if kind == "adversarial" else 0.1) if gap is None else gap
    switches = (3 if kind == "switching" else 0) if switches is None else switches
    added = tuple(map(get_rule, as_list(rules)))
    settings = Settings(kind, rounds, runs, experts, gap, switches, seed, added)

    def tracked(title: str, results: Iterable[Records]) -> Iterable[Records]:
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        return track(results, title, runs, console=console, transient=True) if console.is_terminal else results

    table = regret_table(settings, partial(tracked, "Regret") if progress else iter)
    scaling = scaling_table(settings, partial(tracked, "Scaling") if progress else iter) if kind == "iid" else None
    return Simulation(settings, table, scaling)
