"""Run a user's expert from origin to origin, showing it only what was known."""

import numpy as np
import pandas as pd

from fcombine.core.tape import Ints
from fcombine.experts.base import Answers
from fcombine.experts.custom import Forecaster, Runner
from fcombine.harness.inputs import Inputs
from fcombine.harness.schedule import Schedule


def run_own(forecaster: Forecaster, inputs: Inputs, schedule: Schedule) -> Answers:
    """The expert's answers, in the order of `schedule.rows()`."""
    line, history, everything = inputs.line, inputs.history, np.arange(len(inputs.line))
    past = pd.DataFrame({"ds": inputs.frame["ds"], "y": inputs.sound})
    if history.holidays:
        past["holiday"] = inputs.holiday(everything)
    calendar = past.drop(columns="y")
    for covariate in history.covariates:
        past[covariate.name] = covariate.values[inputs.cell]
    foreseen = [covariate for covariate in history.covariates if covariate.in_advance or covariate.archive]
    every = line.rows(getattr(forecaster, "refit", None), "refit") or history.refit or 28
    window = (history.window or len(line)) * line.slots

    bounds = np.append(0, np.cumsum(schedule.stop - schedule.first))
    values, confidence = np.full(bounds[-1], np.nan), np.ones(bounds[-1])
    runner, failed, specialist = Runner(forecaster), dict[str, list[Ints]](), False
    for origin, (known, first, stop) in enumerate(zip(schedule.known, schedule.first, schedule.stop, strict=True)):
        rows = np.arange(bounds[origin], bounds[origin + 1])
        future = calendar.iloc[first:stop].assign(
            **{each.name: each.seen(inputs.cell[first:stop], inputs.cell[known], line.slots) for each in foreseen}
        )
        stretch = (known - schedule.known[0]) // (every * line.slots)
        reply = runner.forecast(stretch, past.iloc[max(known + 1 - window, 0) : known + 1], future)
        if isinstance(reply, str):
            failed.setdefault(reply, []).append(rows)
            continue
        values[rows] = reply[0]
        if reply[1] is not None:
            confidence[rows], specialist = reply[1], True
    # Before its first forecast an expert is waiting for history; after it, a gap with some confidence is a failure.
    blank = np.isnan(values) & (confidence > 0) & np.maximum.accumulate(~np.isnan(values))
    for rows in (part for parts in failed.values() for part in parts):
        blank[rows] = False
    if blank.any():
        failed["it gave no number"] = [np.flatnonzero(blank)]
    values[confidence == 0] = np.nan
    return Answers(values, confidence if specialist else None, {why: np.concatenate(at) for why, at in failed.items()})
