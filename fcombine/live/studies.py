"""A store made from a study runs the built-in experts itself, on the history in its ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcombine.data.durations import time_of_day
from fcombine.errors import InputError
from fcombine.harness.pool import Pool, build_pool, forecast_next
from fcombine.harness.study import Study
from fcombine.live.guards import Origin
from fcombine.live.ledger import UNNAMED, Series
from fcombine.live.settings import Settings


def begin(source: Any, progress: bool, **options: Any) -> tuple[dict[str, Any], pd.DataFrame, Pool]:
    """The settings of a study's store, its series, and its experts' forecasts of that history."""
    study = Study.load(source, **options)
    study.to_json()  # refuses what cannot be saved, before the experts run
    if isinstance(study.weather, str):
        study = study.model_copy(update={"weather": str(Path(study.weather).absolute())})  # cron starts elsewhere
    series = study.read()
    pool = build_pool(study, progress)
    named = [*study.covariates, *study.past_covariates, *study.forecasts, study.by]
    settings = {
        "rule": study.rules[0] if study.rules else "auto",
        "loss": study.loss if "loss" in study.model_fields_set else None,
        "level": study.level,
        "by": study.by,
        "reading": study.reading,
        "title": study.title,
        "unit": study.unit,
        "study": pool.study.to_json(),
        "variables": list(dict.fromkeys(["y", *(name for name in named if name in series and name != "unique_id")])),
    }
    return settings, series, pool


def next_pool(settings: Settings, every: Sequence[Series], at: Any, given: pd.DataFrame | None) -> Pool:
    """The experts' forecasts from one origin. `given` is the table of covariates that came with the command."""
    study = Study.from_json(settings.study or "")
    if settings.calendar.tz:
        study = study.model_copy(update={"tz": settings.clock})
    history = pd.concat([_history(settings, series) for series in every], ignore_index=True)
    pool = forecast_next(study, history, _origin(settings, study, at))
    times = pool.table.frame["ds"]
    if at is None and given is not None and given["ds"].min() > times.max():
        raise InputError(
            f"the actuals reach only far enough to forecast up to {times.max()}, and the table begins at "
            f"{given['ds'].min()}; observe the rest first, or do without them by naming the origin with --at."
        )
    return pool


def _history(settings: Settings, series: Series) -> pd.DataFrame:
    columns = {}
    for variable, name in enumerate(settings.variables):
        ds, values = series.readings(variable=variable)
        columns[name] = pd.Series(values, ds)
    frame = pd.DataFrame(columns).sort_index()
    frame.insert(0, "ds", settings.calendar.index(frame.index.to_numpy(np.int64)))
    return frame if series.name == UNNAMED else frame.assign(unique_id=series.name)


def _origin(settings: Settings, study: Study, at: Any) -> Any:
    """A date, or "today", means the study's origin on that day."""
    if not isinstance(at, str) or not settings.calendar.timed:
        return at
    moment, whole_day = Origin.parse(settings, at)
    return moment + pd.Timedelta(microseconds=time_of_day(study.origin or "00:00")) if whole_day else moment
