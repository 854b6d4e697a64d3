"""What `evaluate` and `backtest` return for several series."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fcombine.data.write import write_table
from fcombine.errors import InputError, Message, collect, unknown
from fcombine.report import quality
from fcombine.report.document import Displayed, Document
from fcombine.report.folder import DEFAULT_FOLDER, Content, write_folder
from fcombine.report.panel import page
from fcombine.report.panel.batches import Batch
from fcombine.report.panel.driver import Results, with_weather
from fcombine.report.panel.jobs import ReportJob
from fcombine.report.panel.pieces import LARGE, folder_of
from fcombine.report.panel.ranking import Ranking
from fcombine.report.panel.verdict import verdict
from fcombine.report.setup import Setup, as_list
from fcombine.report.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fcombine.report.result import Report

# Beyond this, the forecasts and weights are folders of Parquet files: as CSV they would take gigabytes.
MOST_CSV_ROWS = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class PanelReport(Displayed, Ranking):
    """Rules and experts ranked across many series: the tables of `Ranking`, a verdict, figures and a folder.

    Each `plot_` method draws on the `ax` that it is given, or on a new pyplot figure, and returns the axes.
    """

    setup: Setup
    job: ReportJob
    results: Results
    weather: pd.DataFrame | None = None
    messages: tuple[Message, ...] = ()
    source: dict[str, Any] = field(default_factory=dict)  # where the series came from, for run.json

    @property
    def issued(self) -> bool:
        """Whether the verdict is about what a store issued."""
        return isinstance(source := self.results.source, Batch) and "forecast" in source.arrays

    @property
    def skipped(self) -> dict[str, str]:
        """The series that are in no score, and why."""
        return self.results.skipped

    @cached_property
    def failures(self) -> pd.DataFrame:
        """In a backtest, the experts that failed at some origins of a series."""
        return self.results.table("failures")

    @cached_property
    def set_aside(self) -> pd.DataFrame:
        """The values that the screen kept from the rules."""
        return self.results.table("set_aside")

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """As in the report of one series. It brings the rows of all series into this process's memory."""
        return self.results.rows("forecasts")

    @cached_property
    def weights(self) -> pd.DataFrame:
        """As in the report of one series. It brings the rows of all series into this process's memory."""
        return self.results.rows("weights")

    @cached_property
    def verdict(self) -> Verdict:
        return verdict(self)

    @cached_property
    def document(self) -> Document:
        return page.document(self)

    def summary(self) -> pd.DataFrame:
        """The main columns of the regret table, by name."""
        columns = ["kind", "n", "rmse", "mae", "mape", "change", "change_low", "change_high", "wins", "series"]
        return self.regret.set_index("name")[columns]

    def series(self, name: object) -> "Report":
        """The full report on one series, with its oracles, tests and certificates. It runs that series again, here."""
        from fcombine.report.evaluation import report_on

        source = self.results.source
        if str(name) in self.skipped:
            raise InputError(f"the series {str(name)!r} was left out, because {self.skipped[str(name)]}")
        if str(name) not in source.names:
            raise unknown("series", name, source.names)
        with collect() as messages:
            (task,) = with_weather([source.only(str(name))], self.weather)
            table, setup, marks, issued, failures = replace(self.job, setup=self.setup).case(task.load())
            setup = replace(setup, title=f"{setup.title}: {name}")
            report = report_on(table, setup, marks, issued, self.source.get("holidays"))
        failures = report.failures if failures is None else failures
        return replace(report, messages=tuple(messages), failures=failures, source=self.source | {"series": str(name)})

    def write(self, folder: str | os.PathLike[str] = DEFAULT_FOLDER, formats: Iterable[str] | str = ()) -> Path:
        """Write the report's folder, with figures as PNG and in any further `formats`: `svg` or `pdf`.

        An earlier report there is replaced as a whole or not at all, and no other file is touched.
        """
        small = {"regret": self.regret, "scores": self.scores, "set_aside": self.set_aside, "failures": self.failures}
        files: dict[str, Content] = {f"{name}.csv": partial(write_table, t) for name, t in small.items() if len(t)}
        for name in LARGE:
            if isinstance(self.results.source, Batch) and self.results.series["rows"].sum() <= MOST_CSV_ROWS:
                files[f"{name}.csv"] = partial(self._write_rows, name)
            else:
                files |= folder_of(self.results.parts(name), Path(folder), f"{name}/")
        return write_folder(folder, {**files, "run.json": self._record(), **self.document.files(as_list(formats))})

    def _write_rows(self, name: str, path: Path) -> None:
        write_table(self.results.rows(name), path)

    def _record(self) -> str:
        """`run.json`. It holds nothing of where or when the run was made, so the same run gives the same file."""
        series = self.results.series
        found = {
            "settings": self.setup.described() | self.source,
            "data": {"sha256": self.results.digest, "series": len(series), "rows": int(series["rows"].sum())},
            "scoring": {"series": len(self.by_series), "rows": int(self.by_series["n"].sum())},
            "verdict": {"rule": self.rule, "best_expert": self.expert, **self.verdict._asdict()},
        }
        return quality.run_json(found, self.messages)

    def plot_ranking(self, ax: "Axes | None" = None) -> "Axes":
        """Each rule and the leading experts against the series' best experts."""
        return self._plot("ranking", ax)

    def plot_series(self, ax: "Axes | None" = None) -> "Axes":
        """The first rule against the best expert, in each series."""
        return self._plot("series", ax)

    def plot_coverage(self, ax: "Axes | None" = None) -> "Axes":
        """The intervals' coverage in each series."""
        if self.intervals.empty:
            raise InputError("there is nothing for plot_coverage to draw: there are no intervals.")
        return self._plot("coverage", ax)

    def _plot(self, name: str, ax: "Axes | None") -> "Axes":
        from fcombine.report import style
        from fcombine.report.panel import figures

        ax = style.new_axes() if ax is None else ax
        getattr(figures, name)(ax, self)
        return ax
