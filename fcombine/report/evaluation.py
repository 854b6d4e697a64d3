"""From a forecast table, a store or a series to a report."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fcombine.data.options import check_keywords
from fcombine.data.table import ForecastTable
from fcombine.engine.combine import read_for
from fcombine.engine.pipeline import Levels
from fcombine.engine.result import Outputs
from fcombine.errors import InputError, collect
from fcombine.live import Store, is_store
from fcombine.losses import Loss
from fcombine.report.findings import Findings
from fcombine.report.panel.batches import is_panel
from fcombine.report.panel.driver import Spread
from fcombine.report.panel.partitions import Partitions
from fcombine.report.panel.reporting import backtest_panel, evaluate_panel, read_series
from fcombine.report.panel.result import PanelReport
from fcombine.report.result import Report
from fcombine.report.runs import run_rules
from fcombine.report.setup import Marks, Setup, as_list
from fcombine.report.sheet import Sheet
from fcombine.report.stores import read_record, replayable
from fcombine.rules import Rule

if TYPE_CHECKING:
    from fcombine.harness.study import Study


def evaluate(
    table: Any,
    rules: Iterable[Rule | str] | Rule | str | None = None,
    loss: Loss | str | None = None,
    by: str | None = None,
    horizon: object = None,
    origin: object = None,
    delay: object = None,
    level: Levels = None,
    *,
    score_from: object = None,
    outside: Iterable[str] | str | None = None,
    holidays: str | None = None,
    switches: int = 10,
    exclude: ArrayLike | None = None,
    interleave: bool = False,
    title: str | None = None,
    unit: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    work: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **reading: Any,
) -> Report | PanelReport:
    """Run rules over a forecast table, and compare them with its experts and with oracles.

    Args:
        table: Whatever `combine` takes; or a live store, whose rule is then scored on what it really issued.
        rules: The verdict is about the first. The plain mean is always added. By default `auto` and six others.
        loss, by, horizon, origin, delay, interleave, reading: As for `combine`.
        level: Percentages for the first rule's intervals; by default 80 and 95.
        score_from: The first time that is scored. The rules learn from the rows before it too.
        outside: Experts that are somebody else's forecast, such as the operator's, for the verdict to speak of.
        holidays: A country such as `FR` or `DE-BY`, whose public holidays are scored apart.
        switches: How often the switching oracle may change its expert.
        exclude: A mask of rows that are neither learnt from nor scored.
        title, unit: For the page, its tables and its figures.
        jobs, scheduler, work, progress: For several series, which give a `PanelReport`; see docs/panels.md.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"y": 10.0, "low": [9.0] * 40, "high": 13.0})
    >>> evaluate(table, rules="ml-poly").summary().loc[["mean", "low"], "rmse"].tolist()
    [1.0, 1.0]
    """
    check_keywords(reading, evaluate)
    files = [Path(file).name for file in _sources(table) if isinstance(file, str | os.PathLike) and file != "-"]
    settings: dict[str, Any] = {
        "rules": rules, "loss": loss, "level": level, "by": by, "horizon": horizon, "origin": origin, "delay": delay,
        "interleave": interleave, "score_from": score_from, "switches": switches, "outside": outside, "title": title,
        "unit": unit,
    }  # fmt: skip
    defaults: dict[str, Any] = {"title": files[0].partition(".")[0]} if files else {}
    marks, issued = Marks(None if exclude is None else np.asarray(exclude)), None
    with collect() as messages:
        if is_store(table):
            timing = {"horizon": horizon, "origin": origin}
            record = read_record(table, reading, timing | {"level": as_list(level) or None, "exclude": exclude})
            (table, own), marks, issued = replayable(record), Marks(record.exclude, record.warmup), record.outputs
            defaults |= own
        setup = Setup.parse(**defaults | {key: value for key, value in settings.items() if value is not None})
        setup = replace(setup, levels=record.pipeline.levels) if issued else setup
        spread = Spread(jobs, scheduler, work, progress)
        table, options = Partitions.or_source(table, reading, spread)
        if not isinstance(table, Partitions):
            table = read_for(table, list(setup.rules), setup.by, options | {"needs_y": True})
        if isinstance(table, Partitions) or is_panel(table.frame):
            report: Report | PanelReport = evaluate_panel(table, setup, marks, issued, spread)
        else:
            report = report_on(table, setup, marks, issued, holidays)
    return replace(report, messages=tuple(messages), source={"files": files, "reading": reading, "holidays": holidays})


def backtest(source: Any, progress: bool = False, **settings: Any) -> Report | PanelReport:
    """Forecast a series from rolling origins with a pool of experts, combine them, and compare.

    `source` is a data set's name, a series file, a frame or a study in TOML, and `settings` are a study's keys; see
    docs/backtesting.md. `switches`, `interleave`, `scheduler` and `work` are as for `evaluate`.
    """
    from fcombine.harness import cache
    from fcombine.harness.pool import pool_of
    from fcombine.harness.study import Study
    from fcombine.harness.weather import read_weather

    own = {key: settings.pop(key, None) for key in ("switches", "interleave")}
    scheduler, work = settings.pop("scheduler", None), settings.pop("work", None)
    with collect() as messages:
        study = Study.load(source, **settings)
        # Before the experts run, so that a rule that does not suit the loss is refused at once.
        setup = Setup.parse(
            study.rules, study.loss, study.level, by=study.by, title=study.title, unit=study.unit, **own
        )
        spread = Spread(study.jobs, scheduler, work, progress)
        series = read_series(study, spread)
        if isinstance(series, Partitions) or is_panel(series):
            panel = backtest_panel(study, series, setup, spread)
            return replace(panel, messages=tuple(messages), source=_described(study))
        pool = pool_of(study, series, read_weather(study), cache.folder() if study.cache else None, progress)
        setup = replace(
            setup, score_from=pool.study.score_from, outside=pool.outside, known_covariates=pool.known_covariates
        )
        report = report_on(pool.table, setup, Marks(pool.exclude, pool.warmup, pool.holiday))
    return replace(report, messages=tuple(messages), failures=pool.failures, source=_described(pool.study))


def _described(study: "Study") -> dict[str, Any]:
    from fcombine.data.datasets import DATASETS

    described = {"study": json.loads(study.model_dump_json(exclude_defaults=True, exclude={"jobs"}))}
    if data := DATASETS.get(study.source or ""):
        described["credit"] = f"Data: {data.credit.rstrip('.')}. Licence: {data.licence}."
    return described


def report_on(
    table: ForecastTable, setup: Setup, marks: Marks, issued: Outputs | None = None, holidays: str | None = None
) -> Report:
    """Every report on one series is made here."""
    marks = marks if holidays is None else marks._replace(holiday=_holidays(table, holidays))
    sheet = Sheet.of(run_rules(table, setup, marks.exclude, issued), setup, marks)
    return Report(**vars(Findings.of(sheet)), sheet=sheet)


def _sources(table: Any) -> list[Any]:
    return list(table) if isinstance(table, list | tuple) else [table.path if isinstance(table, Store) else table]


def _holidays(table: ForecastTable, country: str) -> np.ndarray:
    from fcombine.harness.calendar import holiday_calendar

    if "ds" not in table.frame or table.frame["ds"].dtype.kind != "M":
        raise InputError("holidays need a table with dates.")
    days = table.frame["ds"].dt.tz_localize(None).dt.normalize()
    calendar = holiday_calendar(country, range(days.min().year, days.max().year + 1))
    return np.isin(days.to_numpy().astype("M8[D]"), np.array(list(calendar), dtype="M8[D]"))
