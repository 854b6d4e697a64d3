"""How large a forecast's error is likely to be: the unit in which corrections and intervals are measured.

It is a mix of four moving means of the series' absolute errors, from the last hours to the last months, and of the
experts' disagreement in the row, times the learner's own share of the error. The mix is learnt by gradient steps on
the Laplace likelihood, so each series finds out whether its errors come in clusters.
"""

import math
from typing import NamedTuple

from fcombine.core.jit import job, kernel
from fcombine.core.tape import DAY, HOUR, Arrays, Floats, Job, Shapes, Size, Tape
from fcombine.core.vector import exp
from fcombine.rules.auto.stage import advance, stage, trust
from fcombine.rules.mixing import gap

# The log of the share of its weight that each moving mean keeps per tick, and the tick.
DECAY = tuple(math.log(keep) for keep in (0.99, 0.9, 0.5, 0.7))
TICK = (DAY, DAY, DAY, HOUR)
SLOW, MEANS, GUESSES = 0, 4, 5
START = (0.0, 0.0, -0.5, -1.5, -0.5)  # log weights of the means and of the disagreement
CLOCK, TOTAL, WEIGHT, LOG_WEIGHT = range(4)
SPREAD, TICKS, AGE = range(3)
OWN, COMMON, OWN_SPREAD, OWN_WEIGHT = range(1, 5)
RATE, LARGEST_STEP = 0.15, 3.0
# A learner's own share starts as if this many of its rows had had the series' error; one error counts up to CAP units.
PRIOR_ROWS, CAP = 5.0, 10.0


class _Scaling(NamedTuple):
    forecast: Floats
    means: Floats
    series: Floats
    learners: Floats
    unit: Floats
    stress: Floats
    pace: Floats
    age: Floats
    pulls: Floats


def state_shapes(size: Size) -> Shapes:
    return {"means": (size.series, 4, GUESSES), "series": (size.series, 3), "learners": (size.learners, 5)}


def memo_shapes() -> Shapes:
    """`unit` is the expected absolute error, 0 before any is known; `pace` is rows per tick, `age` the ticks so far."""
    return {"unit": (), "stress": (), "pace": (), "age": (), "pulls": (GUESSES,)}


def bind(tape: Tape, forecast: Floats, state: Arrays, memo: Arrays) -> Job:
    """The job that measures the errors of `forecast` (N,)."""
    return job(_run, tape, _Scaling(forecast, **state, **memo))


@kernel
def disagreement(tape: Tape, row: int, forecast: float) -> float:
    """The awake experts' mean distance from the forecast."""
    total = count = 0.0
    for k in range(tape.x.shape[1]):
        if trust(tape, row, k) > 0.0:
            total += abs(gap(tape.x[row, k], forecast))
            count += 1.0
    return total / max(count, 1.0)


@kernel
def _issue(tape: Tape, a: _Scaling, row: int) -> None:
    means, series, learner = a.means[tape.series[row]], a.series[tape.series[row]], a.learners[tape.learner[row]]
    a.unit[row], a.age[row] = 0.0, series[AGE]
    a.pace[row] = max(means[WEIGHT, SLOW] / max(series[TICKS], 1.0), 1.0)
    if not (means[TOTAL, SLOW] > 0.0 and abs(a.forecast[row]) < math.inf):
        return
    slow, pulls = means[TOTAL, SLOW] / means[WEIGHT, SLOW], a.pulls[row]
    usual = (learner[OWN_SPREAD] + PRIOR_ROWS * series[SPREAD] / means[WEIGHT, SLOW]) / (
        learner[OWN_WEIGHT] + PRIOR_ROWS
    )
    unusual = min(disagreement(tape, row, a.forecast[row]) / usual, CAP) if usual > 0.0 else 1.0
    total = mixed = 0.0
    for j in range(GUESSES):
        pulls[j] = means[TOTAL, j] / means[WEIGHT, j] if j < MEANS else slow * unusual
        weight = exp(START[j] + means[LOG_WEIGHT, j])
        total += weight
        mixed += weight * pulls[j]
    for j in range(GUESSES):
        pulls[j] = exp(START[j] + means[LOG_WEIGHT, j]) * (pulls[j] / mixed - 1.0 / total)
    a.unit[row] = mixed / total * _share(learner, slow)
    a.stress[row] = a.unit[row] / slow


@kernel
def _share(learner: Floats, slow: float) -> float:
    return (learner[OWN] + PRIOR_ROWS * slow) / (learner[COMMON] + PRIOR_ROWS * slow) if slow > 0.0 else 1.0


@kernel
def _learn(tape: Tape, a: _Scaling, row: int) -> None:
    if not math.isfinite(tape.y[row] - a.forecast[row]):
        return
    means, series, learner = a.means[tape.series[row]], a.series[tape.series[row]], a.learners[tape.learner[row]]
    size, unit = abs(gap(tape.y[row], a.forecast[row])), a.unit[row]
    if unit > 0.0:
        size = min(size, CAP * unit)
        step = RATE / a.pace[row] * min(size / unit - 1.0, LARGEST_STEP)
        for j in range(GUESSES):
            means[LOG_WEIGHT, j] = min(max(means[LOG_WEIGHT, j] + step * a.pulls[row, j], -3.0), 3.0)
    share = _share(learner, means[TOTAL, SLOW] / max(means[WEIGHT, SLOW], 1.0))
    spread = disagreement(tape, row, a.forecast[row])
    for j in range(MEANS):
        ticks = advance(tape, row, means[CLOCK], j, TICK[j])
        keep = exp(DECAY[j] * ticks)
        means[TOTAL, j] = keep * means[TOTAL, j] + (size if j == SLOW else size / share)
        means[WEIGHT, j] = keep * means[WEIGHT, j] + 1.0
        if j == SLOW:
            series[SPREAD] = keep * series[SPREAD] + spread
            series[TICKS] = keep * series[TICKS] + ticks
            series[AGE] += ticks
    keep = exp(DECAY[SLOW] * advance(tape, row, learner, CLOCK, DAY))
    learner[OWN] = keep * learner[OWN] + size
    learner[COMMON] = keep * learner[COMMON] + means[TOTAL, SLOW] / means[WEIGHT, SLOW]
    learner[OWN_SPREAD] = keep * learner[OWN_SPREAD] + spread
    learner[OWN_WEIGHT] = keep * learner[OWN_WEIGHT] + 1.0


_run = stage(_issue, _learn)
