"""What `evaluate` and `backtest` return."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fcombine.data.write import write_table
from fcombine.errors import InputError, Message, unknown
from fcombine.report import quality, sections, selection
from fcombine.report.document import Displayed, Document
from fcombine.report.findings import Findings
from fcombine.report.folder import DEFAULT_FOLDER, write_folder
from fcombine.report.setup import as_list
from fcombine.report.sheet import Sheet
from fcombine.report.verdict import Verdict, verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Report(Displayed, Findings):
    """Rules, experts and oracles compared on one table: the tables of `Findings`, a verdict, figures and a folder.

    Each `plot_` method draws on the `ax` that it is given, or on a new pyplot figure, and returns the axes.
    """

    sheet: Sheet
    messages: tuple[Message, ...] = ()
    failures: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: dict[str, Any] = field(default_factory=dict)  # where the table came from, for run.json

    @cached_property
    def verdict(self) -> Verdict:
        return verdict(self.sheet, self)

    @cached_property
    def document(self) -> Document:
        return sections.document(self)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """The forecast table with a column per rule, the first rule's intervals, and whether each row is `scored`."""
        scored = np.zeros(len(self.sheet.runs.cutoff), dtype=bool)
        scored[self.sheet.rows] = True
        return self.sheet.runs.forecast_frame(scored)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The first rule's weights, and the `correction` that it added to the weighted experts."""
        return self.sheet.runs.weight_frame()

    def summary(self) -> pd.DataFrame:
        """The main columns of the regret table, by name."""
        columns = ["kind", "n", "rmse", "mae", "mape", "bias", "loss", "regret", "change"]
        return self.regret.set_index("name")[columns]

    def write(self, folder: str | os.PathLike[str] = DEFAULT_FOLDER, formats: Iterable[str] | str = ()) -> Path:
        """Write the report's folder, with figures as PNG and in any further `formats`: `svg` or `pdf`.

        An earlier report there is replaced as a whole or not at all, and no other file is touched.
        """
        frames = {"regret.csv": self.regret, "forecasts.csv": self.forecasts, "weights.csv": self.weights}
        files = {name: partial(write_table, frame) for name, frame in frames.items()}
        page = partial(self.document.files, as_list(formats))
        return write_folder(folder, {**files, "run.json": quality.record(self)}, page)

    def plot_accuracy(self, ax: "Axes | None" = None) -> "Axes":
        """Each rule and the leading experts against the best expert."""
        return self._plot("accuracy", ax)

    def plot_regret(self, ax: "Axes | None" = None) -> "Axes":
        """Cumulative regret against the best expert."""
        return self._plot("regret", ax)

    def plot_bound(self, ax: "Axes | None" = None, rule: str | None = None) -> "Axes":
        """A rule's certified regret beside its bound; by default the first rule that has one."""
        if rule is not None and rule not in selection.certified(self):
            raise unknown("rule with a bound", rule, selection.certified(self))
        return self._plot("bound", ax, rule=rule)

    def plot_forecast(self, ax: "Axes | None" = None) -> "Axes":
        """The forecast and the actual over the whole run."""
        return self._plot("forecast", ax)

    def plot_worst_week(self, ax: "Axes | None" = None) -> "Axes":
        """The week with the greatest loss; for daily data four weeks, and for coarser data 24 steps."""
        return self._plot("worst_week", ax)

    def plot_leads(self, ax: "Axes | None" = None) -> "Axes":
        """Error by lead."""
        return self._plot("leads", ax)

    def plot_weights(self, ax: "Axes | None" = None) -> "Axes":
        """The weights over time."""
        return self._plot("weights", ax)

    def plot_weights_by_hour(self, ax: "Axes | None" = None) -> "Axes":
        """The weights by local hour."""
        return self._plot("weights_by_hour", ax)

    def plot_contributions(self, ax: "Axes | None" = None) -> "Axes":
        """The change in the error without each expert."""
        return self._plot("contributions", ax)

    def plot_coverage(self, ax: "Axes | None" = None) -> "Axes":
        """The intervals' coverage over time."""
        return self._plot("coverage", ax)

    def plot_ranges(self, ax: "Axes | None" = None) -> "Axes":
        """The range that a rule such as `aggregating` worked within, and the actuals outside it."""
        return self._plot("ranges", ax)

    def plot_regime(self, ax: "Axes | None" = None) -> "Axes":
        """The best expert's lead over the runner-up."""
        return self._plot("regime", ax)

    def _plot(self, name: str, ax: "Axes | None", **options: Any) -> "Axes":
        if reason := selection.lacking(self).get(name):
            raise InputError(f"there is nothing for plot_{name} to draw: {reason}.")
        from fcombine.report import figures, style

        ax = style.new_axes() if ax is None else ax
        getattr(figures, name)(ax, self, **options)
        return ax
