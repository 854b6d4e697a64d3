"""The work for one series, as a plain function of picklable arguments that any worker can run."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from fcombine.core.tape import DAY, Floats, Ints
from fcombine.data.durations import on_clock, time_of_day
from fcombine.errors import InputError, Message
from fcombine.experts import EXPERTS
from fcombine.experts.base import Answers, Expert
from fcombine.experts.custom import name_of
from fcombine.harness import cache
from fcombine.harness.inputs import Inputs
from fcombine.harness.own import run_own
from fcombine.harness.progress import Tick
from fcombine.harness.schedule import Schedule
from fcombine.harness.study import Study
from fcombine.harness.timeline import wall


class Failure(NamedTuple):
    expert: str
    origins: int
    reason: str


@dataclass(frozen=True)
class SeriesPool:
    """One series' forecast table, from the first origin at which an expert is awake, and what goes with it."""

    frame: pd.DataFrame
    experts: list[str]
    excluded: np.ndarray
    warmup: np.ndarray  # rows before the first time forecast with enough history for every general expert, if any is
    holiday: np.ndarray | None
    failures: list[Failure]
    messages: list[Message]
    freq: str


def chosen_experts(study: Study, inputs: Inputs) -> list[Expert]:
    """The built-in experts that the study names; by default, all that suit the series and whose names are free."""
    history, named = inputs.history, [name for name in study.experts if isinstance(name, str)]
    taken = {*study.forecasts, *study.carried, *map(name_of, study.own_experts)}
    for name in sorted(set(named) - {"default"}):
        if name in taken:
            raise InputError(f"the name {name!r} is taken; give the expert or forecast another one.")
        if lack := EXPERTS[name].lacks(history):
            raise InputError(f"the expert {name!r} needs {lack}; leave it out.")
    if "default" in named or not study.experts:
        named += [name for name, expert in EXPERTS.items() if name not in taken and not expert.lacks(history)]
    return [expert for name, expert in EXPERTS.items() if name in named]


@lru_cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be found)

    return ThreadpoolController()


@contextmanager
def _quiet_and_single_threaded() -> Iterator[None]:
    """Models warn as a matter of course, and a fit that went wrong shows in its forecasts, which are checked."""
    with warnings.catch_warnings(record=True, action="ignore"), _blas().limit(limits=1):
        yield


def _answers(
    study: Study, inputs: Inputs, schedule: Schedule, folder: Path | None, threads: int, tick: Tick | None
) -> dict[str, Answers]:
    origin, interval = schedule.rows()
    target = inputs.cell[interval]
    # The second pass through a repeated hour is forecast as the first was.
    known = np.minimum(inputs.cell[schedule.known[origin]], target - 1)
    key = cache.fingerprint(inputs.history, known, target) if folder else ""
    experts = chosen_experts(study, inputs)

    def built_in(expert: Expert) -> Answers:
        path = folder / f"{key}-{expert.name}.npz" if folder else None
        answers = cache.load(path) if path else None
        if answers is None:
            answers = expert.answer(inputs.history, known, target)
            if path:
                cache.save(path, answers)
        return answers

    with _quiet_and_single_threaded():
        workers = ThreadPoolExecutor(threads)
        try:
            # Alternate ends of the pool: regressions release the interpreter's lock, and statsmodels mostly holds it.
            mixed = [experts[-1 - turn // 2 if turn % 2 else turn // 2] for turn in range(len(experts))]
            started = {expert.name: workers.submit(built_in, expert) for expert in mixed}
            futures = {expert.name: started[expert.name] for expert in experts}
            futures |= {name_of(own): workers.submit(run_own, own, inputs, schedule) for own in study.own_experts}
            for done, _ in enumerate(as_completed(futures.values()), 1):
                if tick:
                    tick(done, len(futures))
        finally:
            workers.shutdown(cancel_futures=True)
    return {name: future.result() for name, future in futures.items()}


def _outside(study: Study, inputs: Inputs, schedule: Schedule, name: str) -> Floats:
    """An outside forecast at the origins that could have had it: by default only the last before its time."""
    origin, interval = schedule.rows()
    if study.published:
        eve = wall(inputs.line.edges[interval]).normalize() + pd.Timedelta(
            microseconds=time_of_day(study.published) - DAY
        )
        usable = schedule.issued[origin] >= on_clock(eve, schedule.issued.tz)
    else:
        usable = interval < schedule.next_first[origin]
    return np.where(usable, inputs.frame[name].to_numpy(dtype=float, na_value=np.nan)[interval], np.nan)


def _carried(inputs: Inputs, name: str, known: Ints, interval: Ints) -> np.ndarray:
    """A column that the rules or `by` read. Of a covariate that is not known in advance, they see what experts do."""
    for covariate in inputs.history.covariates:
        if covariate.name == name and not covariate.in_advance:
            return covariate.seen(inputs.cell[interval], inputs.cell[known], inputs.line.slots)
    return inputs.frame[name].ffill().to_numpy()[interval]  # absent rows need a value too


def _diverged(inputs: Inputs, known: Ints, values: Floats) -> Ints:
    low, high, margin = (side[known + 1] for side in inputs.band)
    return np.flatnonzero(np.isinf(values) | (values > high + 10 * margin) | (values < low - 10 * margin))


def forecast_series(
    study: Study,
    inputs: Inputs,
    schedule: Schedule,
    folder: Path | None = None,
    threads: int = 1,
    tick: Tick | None = None,
) -> SeriesPool:
    """Every expert's forecasts at the schedule's origins, cached in `folder`; `tick(done, total)` follows them."""
    schedule = schedule.only(schedule.known >= inputs.ready)
    short = InputError(
        f"the series, with {np.isfinite(inputs.sound).sum():,} actuals, is too short for any expert to forecast "
        "from; give a longer one, or a shorter delay."
    )
    if not len(schedule.known):
        raise short
    line, history = inputs.line, inputs.history
    origin, interval = schedule.rows()
    known = schedule.known[origin]
    columns, failures, messages = dict[str, Floats](), list[Failure](), list(inputs.messages)
    answered = _answers(study, inputs, schedule, folder, threads, tick)
    for name, (values, confidence, failed) in answered.items():
        if len(wild := _diverged(inputs, known, values)):
            values[wild] = np.nan
            failed = failed | {"its forecast diverged": wild}
        failures += [Failure(name, len(np.unique(origin[rows])), cause) for cause, rows in failed.items()]
        if failed:
            count = len(np.unique(origin[np.concatenate(list(failed.values()))]))
            text = f"the expert {name!r} failed at {count:,} of the origins and sleeps there ({next(iter(failed))})."
            messages.append(Message(True, text))
        columns[name] = values
        if confidence is not None:
            columns[f"{name}-confidence"] = np.where(np.isnan(values), 0, confidence)
    columns |= {name: _outside(study, inputs, schedule, name) for name in study.forecasts}
    names = [*answered, *study.forecasts]

    awake = np.logical_or.reduce([~np.isnan(columns[name]) for name in names])
    if not awake.any():
        if failures:
            raise InputError(f"no expert gave a forecast; {failures[0].expert} failed with {failures[0].reason}")
        raise short
    kept = origin >= origin[awake.argmax()]
    interval, known = interval[kept], known[kept]
    table = {"ds": line.stamps(interval), "cutoff": line.stamps(known), "y": inputs.frame["y"].to_numpy()[interval]}
    table |= {name: values[kept] for name, values in columns.items()}
    table |= {
        name: _carried(inputs, name, known, interval) for name in study.carried if name not in (*table, "unique_id")
    }

    general = [expert for expert in chosen_experts(study, inputs) if not expert.specialist]
    enough = (history.start + max((expert.needs(history) for expert in general), default=0)) * line.slots
    settled = interval[(inputs.cell[known] + 1 >= enough) & np.isfinite(inputs.sound[interval])][:1]
    return SeriesPool(
        frame=pd.DataFrame(table),
        experts=names,
        excluded=inputs.excluded[interval],
        warmup=interval < (settled[0] if len(settled) else 0),
        holiday=inputs.holiday(interval) if history.holidays else None,
        failures=failures,
        messages=messages + _stale_covariates(study, inputs, interval),
        freq=line.freq,
    )


def _stale_covariates(study: Study, inputs: Inputs, interval: Ints) -> list[Message]:
    blanks = {name: inputs.frame[name].isna().to_numpy()[np.unique(interval)].sum() for name in study.covariates}
    return [
        Message(True, f"the covariate {name!r} is missing at {count:,} of the times forecast; earlier values stand in.")
        for name, count in blanks.items()
        if count
    ]
