"""From a study to its pool: the forecast table of all its experts, for one series or a panel."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcombine.data.table import ForecastTable
from fcombine.errors import InputError, Message, collect, listing, note, tell, unknown, warn
from fcombine.harness import cache
from fcombine.harness.job import Failure, SeriesPool
from fcombine.harness.run import Results, run_series
from fcombine.harness.schedule import Next
from fcombine.harness.study import Study
from fcombine.harness.weather import read_weather


@dataclass(frozen=True)
class Pool:
    """The experts' forecasts of a study. Masks have a place per row of `table.frame`."""

    table: ForecastTable  # its `cutoff` already has the delay taken off
    study: Study  # with the frequency and the default `score_from` filled in
    outside: tuple[str, ...]
    exclude: np.ndarray  # rows that are neither learnt from nor scored
    warmup: np.ndarray  # rows before their own series' default `score_from`; none if the study states one
    holiday: np.ndarray | None
    known_covariates: tuple[str, ...]
    failures: pd.DataFrame  # expert, origins, reason; in a panel also unique_id
    skipped: dict[Any, str]  # the series of a panel that could not be forecast, and why
    messages: tuple[Message, ...]


def build_pool(study: Study, progress: bool = False) -> Pool:
    """Run the study's experts from every origin. Series, or the experts of a single one, share the cores.

    >>> build_pool(Study.load("sunspots", experts=["naive", "autoreg"])).table.experts
    ('naive', 'autoreg')
    """
    with collect() as messages:
        pool = pool_of(study, study.read(), read_weather(study), cache.folder() if study.cache else None, progress)
    return replace(pool, messages=tuple(messages))


def pool_of(
    study: Study, series: pd.DataFrame, weather: pd.DataFrame | None, folder: Path | None, progress: bool = False
) -> Pool:
    """`build_pool` for series and weather forecasts that have been read, with the cache in `folder`."""
    with collect() as messages:
        results = run_series(study, _checked(study, series), weather, folder, progress=progress)
        return _gathered(study, weather, results, messages)


def forecast_next(study: Study, series: pd.DataFrame, origin: Any = None) -> Pool:
    """The experts' forecasts from one origin; the built-in ones give what they do in `build_pool`.

    `series` has canonical columns, as from `study.read()`: the whole history, then any rows with the covariates and
    outside forecasts of the times to come. `origin` is the time of issue; by default it is the one whose cutoff is
    nearest to the last actual. Pass `build_pool(...).study`, which remembers the frequency.
    """
    with collect() as messages:
        series = _checked(study, series.sort_values("ds", kind="stable"))
        if study.tz and isinstance(series["ds"].dtype, pd.DatetimeTZDtype):
            series = series.assign(ds=series["ds"].dt.tz_convert(study.tz))
        only, weather = Next(origin, series["ds"][series["y"].notna()].max()), read_weather(study)
        return _gathered(study, weather, run_series(study, series, weather, only=only), messages, scoring=False)


def _checked(study: Study, series: pd.DataFrame) -> pd.DataFrame:
    """The columns that the study names, and no others."""
    others = [name for name in series if name not in ("unique_id", "ds", "y")]
    if "y" not in series or series["y"].isna().all():
        raise InputError("the series has no actuals; fill in their column, or name another with --y.")
    if "unique_id" in series and (nameless := series["unique_id"].isna().sum()):
        raise InputError(f"{nameless:,} of the rows do not name their series; fill in their id, or remove them.")
    carried = [name for name in study.carried if name in others or name not in series]
    named = [*study.covariates, *study.past_covariates, *study.forecasts, *carried]
    for name in named:
        if name not in others:
            raise unknown("column", name, others)
        same = (series[name] == series["y"])[series[name].notna() & series["y"].notna()]
        if name not in study.past_covariates and len(same) > 20 and same.all() and series["y"].nunique() > 20:
            raise InputError(f"the column {name!r} is a copy of the actual, so it cannot be known in advance.")
    return series[[name for name in series if name not in others or name in named]]


def _gathered(
    study: Study, weather: pd.DataFrame | None, results: Results, messages: list[Message], scoring: bool = True
) -> Pool:
    pools = {name: result for name, result in results.items() if isinstance(result, SeriesPool)}
    skipped = {name: result for name, result in results.items() if isinstance(result, str)}
    if not pools:
        name, why = next(iter(skipped.items()))
        raise InputError(f"none of the {len(skipped):,} series can be forecast; in {str(name)!r}, {why}")
    left_out = [(name, Message(True, f"left out, because {why}")) for name, why in skipped.items()]
    tell([*left_out, *((name, message) for name, pool in pools.items() for message in pool.messages)])
    parts = list(pools.values())
    frame = pd.concat([part.frame for part in parts], ignore_index=True)
    failures = pd.DataFrame([failure for part in parts for failure in part.failures], columns=Failure._fields)
    if None not in results:
        names = pd.Index(list(pools))
        frame.insert(0, "unique_id", names.repeat([len(part.frame) for part in parts]))
        failures["unique_id"] = names.repeat([len(part.failures) for part in parts])
    experts = list(dict.fromkeys(name for part in parts for name in part.experts))
    idle = [name for name in experts if frame[name].isna().all()]
    if scoring and idle:
        if own := [name for name in idle if name not in study.forecasts]:
            note(f"left out, since they made no forecast of this series: {listing(own)}.")
        if outside := [name for name in idle if name in study.forecasts]:
            warn(f"left out, since they are empty or --published after the origin: {listing(outside)}.")
        frame = frame.drop(columns=[*idle, *(f"{name}-confidence" for name in idle)], errors="ignore")
        experts = [name for name in experts if name not in idle]
    confidences = {name: f"{name}-confidence" for name in experts if f"{name}-confidence" in frame}
    frame = frame.fillna(dict.fromkeys(confidences.values(), 0.0))

    known = tuple(name for name in study.covariates if weather is None or name not in weather)
    if scoring and known:
        note(f"taken as known in advance: {listing(known)}. Observed values in their place flatter a backtest.")
    resolved: dict[str, Any] = {"freq": parts[0].freq} if len({part.freq for part in parts}) == 1 else {}
    warmup = np.concatenate([part.warmup for part in parts]) & (study.score_from is None)
    if scoring and warmup.any():
        starts = {part.frame["ds"][~part.warmup].min() for part in parts}
        if len(starts) == 1 and isinstance(start := starts.pop(), pd.Timestamp):
            resolved["score_from"] = f"{start:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        since = f"from {resolved['score_from']}, when" if "score_from" in resolved else "each series once"
        note(f"scoring {since} the general experts have enough history; see --score-from.")
    holidays = [np.zeros(len(part.frame), dtype=bool) if part.holiday is None else part.holiday for part in parts]
    return Pool(
        table=ForecastTable(frame, tuple(experts), confidences, {}),
        study=study.model_copy(update=resolved),
        outside=tuple(name for name in study.forecasts if name in experts),
        exclude=np.concatenate([part.excluded for part in parts]),
        warmup=warmup,
        holiday=np.concatenate(holidays) if any(part.holiday is not None for part in parts) else None,
        known_covariates=known,
        failures=failures,
        skipped=skipped,
        messages=tuple(messages),
    )
