"""Share out a study's series, or the experts of its only series, among the cores."""

from pathlib import Path
from typing import Any

import pandas as pd

from fcombine.errors import InputError
from fcombine.experts.base import reason
from fcombine.harness.inputs import Inputs
from fcombine.harness.job import SeriesPool, forecast_series
from fcombine.harness.progress import Tick, progress_bar
from fcombine.harness.schedule import Next, Schedule
from fcombine.harness.study import Study
from fcombine.harness.timeline import Timeline
from fcombine.harness.workers import Workers

Results = dict[Any, SeriesPool | str]  # per series, its pool or why it has none


def _series_job(
    study: Study,
    series: pd.DataFrame,
    weather: pd.DataFrame | None,
    folder: Path | None,
    only: Next | None,
    threads: int = 1,
    tick: Tick | None = None,
) -> SeriesPool:
    """All the work for one sorted series. It depends on nothing but its arguments, and prints nothing."""
    line = Timeline.of(series["ds"], study.freq)
    line, schedule = only.find(study, series["ds"], line) if only else (line, Schedule.of(study, line))
    return forecast_series(study, Inputs.of(study, series, line, weather), schedule, folder, threads, tick)


def _guarded(*arguments: Any) -> SeriesPool | str:
    try:
        return _series_job(*arguments)
    except Exception as error:
        return str(error) if isinstance(error, InputError) else reason(error)


def run_series(
    study: Study,
    series: pd.DataFrame,
    weather: pd.DataFrame | None,
    folder: Path | None = None,
    only: Next | None = None,
    progress: bool = False,
) -> Results:
    """Forecast every series, caching in `folder`. Among several, one that fails does not stop the rest."""
    from joblib import cpu_count

    jobs = study.jobs or cpu_count()
    light = study.model_copy(update={"data": None, "weather": None})
    groups = _by_series(series) if "unique_id" in series else {None: series}
    archives = _by_series(weather) if weather is not None and "unique_id" in weather else None
    if archives and None in groups and len(archives) > 1:
        raise InputError(f"the weather forecasts are for {len(archives):,} series, but the data has no unique_id.")

    def weather_of(name: Any) -> pd.DataFrame | None:
        if weather is None or archives is None or name is None:
            return weather
        return archives.get(name, weather[:0])

    if len(groups) == 1:
        ((name, frame),) = groups.items()
        with progress_bar("Experts", progress) as tick:
            return {name: _series_job(light, frame, weather_of(name), folder, only, jobs, tick)}
    results: Results = dict.fromkeys(groups, "")
    with progress_bar("Series", progress) as tick:
        calls = ((name, (light, groups[name], weather_of(name), folder, only)) for name in groups)
        tick(0, len(groups))
        for done, (name, result) in enumerate(Workers(jobs).run(_guarded, calls, len(groups)), 1):
            results[name] = result
            tick(done, len(groups))
    return results


def _by_series(frame: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return dict(iter(frame.groupby("unique_id", observed=True, sort=False)))
