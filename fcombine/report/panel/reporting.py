"""From several series to a panel's report."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from fcombine.data.datasets import DATASETS
from fcombine.data.table import ForecastTable
from fcombine.engine.combine import checked_mask
from fcombine.engine.result import Outputs
from fcombine.engine.timing import Timing
from fcombine.errors import InputError, listing, unknown, warn
from fcombine.report import text
from fcombine.report.panel.batches import Batch
from fcombine.report.panel.driver import Source, Spread, run_panel
from fcombine.report.panel.jobs import BacktestJob, ReportJob, read_part
from fcombine.report.panel.partitions import Partitions
from fcombine.report.panel.ranking import Ranking
from fcombine.report.panel.result import PanelReport
from fcombine.report.setup import Marks, Setup

if TYPE_CHECKING:
    from fcombine.harness.study import Study


def evaluate_panel(
    table: ForecastTable | Partitions, setup: Setup, marks: Marks, issued: Outputs | None, spread: Spread
) -> PanelReport:
    """Run the rules over each series of a forecast table, and rank them across the series."""
    Timing.parse(setup.horizon, setup.origin, setup.delay)
    if isinstance(table, Partitions):
        if marks.exclude is not None:
            raise InputError("the rows of a folder have no order for a mask to follow; leave those actuals empty.")
        report = _report(ReportJob(setup, table.reading | {"needs_y": True}), table, spread)
        _check_outside(setup, list(report.regret["name"][report.regret["kind"] == "expert"]))
        return report
    _check_outside(setup, list(table.experts))
    arrays = {"exclude": checked_mask(marks.exclude, len(table.frame)), "warmup": marks.warmup}
    arrays |= {"forecast": issued.forecast, "weights": issued.weights, "bounds": issued.bounds} if issued else {}
    return _report(ReportJob(setup, {}), Batch.of_table(table, **arrays), spread)


def read_series(study: "Study", spread: Spread) -> pd.DataFrame | Partitions:
    """A study's series; those of a Parquet folder stay where they are."""
    source, reading = Partitions.or_source(None if study.source in DATASETS else study.source, study.reading, spread)
    if isinstance(source, Partitions):
        return source
    return read_part(study, source, reading) if isinstance(source, pd.DataFrame) else study.read()


def backtest_panel(study: "Study", series: pd.DataFrame | Partitions, setup: Setup, spread: Spread) -> PanelReport:
    """Backtest each series, and rank the rules across them."""
    from fcombine.harness import cache
    from fcombine.harness.study import Study
    from fcombine.harness.weather import read_weather

    weather = read_weather(study)
    known = tuple(name for name in study.covariates if weather is None or name not in weather)
    setup = replace(setup, score_from=study.score_from, outside=study.forecasts, known_covariates=known)
    # A worker needs none of these, and a run may resume although they have changed.
    blank = {"source": None, "data": None, "weather": None, "title": "", "unit": "", "series": (), "jobs": 1}
    light = Study.model_construct(None, **dict(study) | blank)
    folder = cache.folder() if study.cache and spread.scheduler is None else None
    if isinstance(series, Partitions):
        return _report(BacktestJob(setup, series.reading, light, folder), series, spread, weather)
    return _report(BacktestJob(setup, {}, light, folder), Batch.of(series), spread, weather)


def _check_outside(setup: Setup, experts: list[str]) -> None:
    for name in setup.outside:
        if name not in experts:
            raise unknown("outside forecast", name, experts)


def _report(job: ReportJob, source: Source, spread: Spread, weather: pd.DataFrame | None = None) -> PanelReport:
    # These change only the page, so a run resumes although they have changed.
    bare = replace(job, setup=replace(job.setup, title="", unit="", outside=()))
    results = run_panel(bare, source, spread, weather)
    ranking = Ranking.of(results.table("scores"), results.series, results.table("intervals"), job.setup.metric)
    report = PanelReport(**vars(ranking), setup=job.setup, job=bare, results=results, weather=weather)
    if len(aside := report.set_aside):
        concerned = listing(aside["unique_id"].unique(), 5)
        warn(f"set aside {text.count(len(aside), 'value')} as faulty, in the series {concerned}.")
    return report
