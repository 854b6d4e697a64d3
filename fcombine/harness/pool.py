"""From a study to its pool: the forecast table of all its experts, for one series or a panel."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcombine.data.durations import Duration, on_clock
from fcombine.data.table import ForecastTable
from fcombine.errors import InputError, Message, collect, listing, note, unknown, warn
from fcombine.experts.base import reason
from fcombine.harness import cache
from fcombine.harness.inputs import Inputs
from fcombine.harness.job import Failure, SeriesPool, Tick, forecast_series
from fcombine.harness.schedule import Schedule, lengths
from fcombine.harness.study import Study
from fcombine.harness.timeline import Timeline, as_times, micros
from fcombine.harness.weather import read_weather

_MESSAGES_SHOWN = 12


@dataclass(frozen=True)
class Pool:
    """The experts' forecasts of a study. Masks have a place per row of `table.frame`."""

    table: ForecastTable  # its `cutoff` already has the delay taken off
    study: Study  # with the frequency, the zone and the default `score_from` filled in
    outside: tuple[str, ...]
    exclude: np.ndarray  # rows that are neither learnt from nor scored
    holiday: np.ndarray | None
    known_covariates: tuple[str, ...]
    failures: pd.DataFrame  # expert, origins, reason; in a panel also unique_id
    skipped: dict[Any, str]  # the series of a panel that could not be forecast, and why
    messages: tuple[Message, ...]


@dataclass(frozen=True)
class Next:
    """Asks for one origin: the one at `moment`, or else the one whose cutoff is nearest to `latest`."""

    moment: Any
    latest: Any


def series_job(
    study: Study,
    series: pd.DataFrame,
    weather: pd.DataFrame | None = None,
    folder: Path | None = None,
    only: Next | None = None,
    threads: int = 1,
    tick: Tick | None = None,
) -> SeriesPool:
    """All the work for one sorted series. It depends on nothing but its arguments, and prints nothing."""
    line = Timeline.of(series["ds"], study.freq)
    if only:
        line, schedule = _one_origin(study, series, line, only)
    else:
        schedule = Schedule.of(study, line)
    return forecast_series(study, Inputs.of(study, series, line, weather), schedule, folder, threads, tick)


def _one_origin(study: Study, series: pd.DataFrame, line: Timeline, only: Next) -> tuple[Timeline, Schedule]:
    wanted = as_times(pd.Index([only.latest if only.moment is None else only.moment]))
    if line.edges.tz is None or wanted.tz is None:
        wanted = on_clock(wanted.tz_localize(None), line.edges.tz)
    spans = (*lengths(study, line), line.length(study.delay or "0", "delay"), Duration(days=1), line.step)
    beyond = max(micros(wanted)[0] - micros(line.edges)[-1], 0) + 2 * sum(span.nominal for span in spans)
    line = Timeline.of(series["ds"], line.freq, int(beyond))
    schedule = Schedule.of(study, line)
    schedule = schedule.only(schedule.known >= 0)
    times = line.edges[schedule.known] if only.moment is None else schedule.issued
    distance = np.abs(micros(times) - micros(wanted))
    nearest = np.flatnonzero(distance == distance.min())[-1:]
    if only.moment is not None and distance.min():
        raise InputError(f"{only.moment} is not an origin of this study; the nearest is {times[nearest[0]]}.")
    return line, schedule.only(nearest)


def _guarded(name: Any, *arguments: Any) -> tuple[Any, SeriesPool | str]:
    try:
        return name, series_job(*arguments)
    except Exception as error:
        return name, str(error) if isinstance(error, InputError) else reason(error)


def build_pool(study: Study, progress: bool = False) -> Pool:
    """Run the study's experts from every origin. Series, or the experts of a single one, share the cores.

    >>> build_pool(Study.load("sunspots", experts=["naive", "autoreg"])).table.experts
    ('naive', 'autoreg')
    """
    with collect() as messages:
        series = _checked(study, study.read())
        if study.cache:
            cache.prune()
        results = _run(study, series, cache.folder() if study.cache else None, None, progress)
        return _gathered(study, series, results, messages)


def forecast_next(study: Study, series: pd.DataFrame, origin: Any = None) -> Pool:
    """The experts' forecasts from one origin, equal to those that `build_pool` gives for it.

    `series` has canonical columns, as from `study.read()`: the whole history, then any rows with the covariates and
    outside forecasts of the times to come. `origin` is the time of issue; by default it is the one whose cutoff is
    nearest to the last actual. Pass `build_pool(...).study`, which remembers the frequency.
    """
    with collect() as messages:
        series = _checked(study, series.sort_values("ds", kind="stable") if "ds" in series else series)
        if study.tz and isinstance(series["ds"].dtype, pd.DatetimeTZDtype):
            series = series.assign(ds=series["ds"].dt.tz_convert(study.tz))
        only = Next(pd.Timestamp(origin) if isinstance(origin, str) else origin, series["ds"][series["y"].notna()].max())
        return _gathered(study, series, _run(study, series, None, only, False), messages, scoring=False)


def _checked(study: Study, series: pd.DataFrame) -> pd.DataFrame:
    """The columns that the study names, and no others."""
    others = [name for name in series if name not in ("unique_id", "ds", "y")]
    if "y" not in series or series["y"].isna().all():
        raise InputError(f"the series has no actuals; name their column with --y, from {listing(others)}.")
    if "ds" not in series:
        steps = series.groupby("unique_id", observed=True).cumcount() if "unique_id" in series else range(len(series))
        series = series.assign(ds=steps)
    named = [*study.covariates, *study.past_covariates, *study.forecasts]
    for name in named:
        if name not in others:
            raise unknown("column", name, others)
        if series[name].notna().any() and not pd.api.types.is_numeric_dtype(series[name]):
            raise InputError(f"the column {name!r} must hold numbers to be a covariate or a forecast.")
        same = (series[name] == series["y"])[series[name].notna() & series["y"].notna()]
        if name not in study.past_covariates and len(same) > 20 and same.all() and series["y"].nunique() > 20:
            raise InputError(f"the column {name!r} is a copy of the actual, so it cannot be known in advance.")
    return series[[name for name in series if name not in others or name in (*named, study.by)]]


@contextmanager
def _progress(shown: bool, what: str) -> Iterator[Tick | None]:
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    with Progress(what, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _run(
    study: Study, series: pd.DataFrame, folder: Path | None, only: Next | None, progress: bool
) -> dict[Any, SeriesPool | str]:
    from joblib import Parallel, cpu_count, delayed

    weather, jobs = read_weather(study), study.jobs or cpu_count()
    light = study.model_copy(update={"data": None, "weather": None})
    groups = series.groupby("unique_id", observed=True, sort=False) if "unique_id" in series else [(None, series)]

    def weather_of(name: Any) -> pd.DataFrame | None:
        if weather is None or "unique_id" not in weather or name is None:
            return weather
        return weather[weather["unique_id"] == name]

    if len(groups) == 1:
        ((name, frame),) = groups
        with _progress(progress, "Experts") as tick:
            return {name: series_job(light, frame, weather_of(name), folder, only, jobs, tick)}
    results: dict[Any, SeriesPool | str] = dict.fromkeys(series["unique_id"].unique(), "")
    with _progress(progress, "Series") as tick:
        # joblib's own processes do not import the main module, so a script needs no guard and a notebook works.
        parallel = Parallel(min(jobs, len(groups)), return_as="generator_unordered", max_nbytes=None)
        calls = (delayed(_guarded)(name, light, frame, weather_of(name), folder, only) for name, frame in groups)
        for done, (name, result) in enumerate(parallel(calls), 1):
            results[name] = result
            if tick:
                tick(done, len(groups))
    return results


def _tell(pools: dict[Any, SeriesPool], skipped: dict[Any, str]) -> None:
    """Say each thing once, with the series that it concerns."""
    concerned: dict[Message, list[Any]] = {}
    for name, why in skipped.items():
        concerned.setdefault(Message(True, f"left out, because {why}"), []).append(name)
    for name, pool in pools.items():
        failures = [
            Message(True, f"the expert {expert!r} failed at {origins:,} of the origins and sleeps there ({why}).")
            for expert, origins, why in pool.failures
        ]
        for message in (*pool.messages, *failures):
            concerned.setdefault(message, []).append(name)
    for message, names in list(concerned.items())[:_MESSAGES_SHOWN]:
        text = message.text if names == [None] else f"series {listing(names, 5)}: {message.text}"
        (warn if message.warning else note)(text)
    if len(concerned) > _MESSAGES_SHOWN:
        warn(f"{len(concerned) - _MESSAGES_SHOWN:,} more warnings like these are not shown.")


def _gathered(
    study: Study,
    series: pd.DataFrame,
    results: dict[Any, SeriesPool | str],
    messages: list[Message],
    scoring: bool = True,
) -> Pool:
    pools = {name: result for name, result in results.items() if isinstance(result, SeriesPool)}
    skipped = {name: result for name, result in results.items() if isinstance(result, str)}
    if not pools:
        name, why = next(iter(skipped.items()))
        raise InputError(f"none of the {len(skipped):,} series can be forecast; in {str(name)!r}, {why}")
    _tell(pools, skipped)
    parts = list(pools.values())
    frame = pd.concat([part.frame for part in parts], ignore_index=True)
    failures = pd.DataFrame([failure for part in parts for failure in part.failures], columns=Failure._fields)
    if "unique_id" in series:
        names = pd.Index(list(pools))
        frame.insert(0, "unique_id", names.repeat([len(part.frame) for part in parts]))
        failures["unique_id"] = names.repeat([len(part.failures) for part in parts])
    experts = list(dict.fromkeys(name for part in parts for name in part.experts))
    idle = [name for name in experts if frame[name].isna().all()]
    if scoring and idle:
        note(f"left out, since they made no forecast of this series: {listing(idle)}.")
        frame = frame.drop(columns=[*idle, *(f"{name}-confidence" for name in idle)], errors="ignore")
        experts = [name for name in experts if name not in idle]
    confidences = {name: f"{name}-confidence" for name in experts if f"{name}-confidence" in frame}
    frame = frame.fillna(dict.fromkeys(confidences.values(), 0.0))

    weather = read_weather(study) if study.covariates else None
    known = tuple(name for name in study.covariates if weather is None or name not in weather)
    if scoring and known:
        note(f"taken as known in advance: {listing(known)}. Observed values in their place flatter a backtest.")
    resolved: dict[str, Any] = {"freq": parts[0].freq} if len({part.freq for part in parts}) == 1 else {}
    settled: list[Any] = [part.settled for part in parts if part.settled is not None]
    if scoring and study.score_from is None and settled:
        resolved["score_from"] = str(min(settled)).replace(" 00:00:00", " 00:00").removesuffix(" 00:00")
        note(f"scoring from {resolved['score_from']}, when all the general experts have begun; see --score-from.")
    holidays = [np.zeros(len(part.frame), dtype=bool) if part.holiday is None else part.holiday for part in parts]
    return Pool(
        table=ForecastTable(frame, tuple(experts), confidences, {}),
        study=study.model_copy(update=resolved),
        outside=tuple(name for name in study.forecasts if name in experts),
        exclude=np.concatenate([part.excluded for part in parts]),
        holiday=np.concatenate(holidays) if any(part.holiday is not None for part in parts) else None,
        known_covariates=known,
        failures=failures,
        skipped=skipped,
        messages=tuple(messages),
    )
