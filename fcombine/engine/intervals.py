"""Intervals around a rule's forecast, by online conformal tracking.

Each bound lies some multiple of the expected error (`rules.auto.scale`) from the forecast. The multiple rises after a
miss and falls after a hit, by steps that balance at the level's miss rate, so coverage holds whatever the errors'
distribution. Where experts bring bounds of their own, `engine.quantiles` combines those with the tracked ones.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape, in_turn, part, prefixed
from fcombine.core.vector import larger
from fcombine.engine import quantiles as combining
from fcombine.rules.auto import scale
from fcombine.rules.auto.stage import stage
from fcombine.rules.mixing import gap

# Steps per tick, in expected errors: the series' falls from FIRST_STEP to STEP, and a learner's own is OWN_STEP.
STEP, FIRST_STEP, OWN_STEP = 0.3, 0.6, 0.03
# A tick of one row says less about coverage than a tick of many, so it takes a smaller step.
NOISY_ROWS = 2.0
# Few errors understate the next one, as in Student's t: widen by this over the ticks seen.
CAUTION = 2.0
OUTWARDS = np.array([-1.0, 1.0])


class _Tracking(NamedTuple):
    forecast: Floats
    unit: Floats
    pace: Floats
    age: Floats
    tail: Floats  # (L,) how often each bound should be missed
    start: Floats  # (L,) the multiple for normal errors
    shared: Floats
    own: Floats
    tracked: Floats


def state_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    multiples = {"shared": (size.series, len(levels), 2), "own": (size.learners, len(levels), 2)}
    scaling = prefixed("scale", scale.state_shapes(size))
    return scaling | multiples | prefixed("experts", combining.state_shapes(size, levels))


def memo_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    """`bounds` holds the lower and the upper bound for each level; NaN while nothing shows how large errors are."""
    bounds: Shapes = dict.fromkeys(("tracked", "mixed", "bounds"), (len(levels), 2))
    return prefixed("scale", scale.memo_shapes()) | bounds


def bind(
    tape: Tape, levels: tuple[float, ...], forecast: Floats, quantiles: Floats, state: Arrays, memo: Arrays
) -> Job:
    """`levels` rise, in percent. `forecast` (N,) is filled by the rule's job, which runs before this one.

    `quantiles` (N, L, 2, K) are the experts' own bounds, NaN where absent; its first axis is 0 if there are none.
    """
    sized, tracked = part("scale", memo), memo["tracked"]
    tail = (1.0 - np.array(levels) / 100.0) / 2.0
    start = np.array([-NormalDist().inv_cdf(share) * math.sqrt(math.pi / 2.0) for share in tail])
    multiples = state["shared"], state["own"]
    arrays = _Tracking(forecast, sized["unit"], sized["pace"], sized["age"], tail, start, *multiples, tracked)
    jobs = [scale.bind(tape, forecast, part("scale", state), sized), job(_run, tape, arrays)]
    jobs.append(combining.bind(tape, levels, quantiles, tracked, memo["mixed"], part("experts", state)))
    new = slice(tape.first, None)
    centre, raw, out = forecast[new, None, None], memo["mixed"][new], memo["bounds"][new]

    def nest() -> None:
        """Sort each side's bounds outwards from the forecast; a level that has none yet keeps none."""
        reach = np.maximum((raw - centre) * OUTWARDS, 0.0).transpose(0, 2, 1)
        ordered = np.sort(reach)
        reach[~np.isnan(reach)] = ordered[~np.isnan(ordered)]
        out[:] = centre + reach.transpose(0, 2, 1) * OUTWARDS

    return in_turn(*jobs, nest)


@kernel
def _multiple(tape: Tape, a: _Tracking, row: int, level: int, side: int) -> float:
    return a.start[level] + a.shared[tape.series[row], level, side] + a.own[tape.learner[row], level, side]


@kernel
def _issue(tape: Tape, a: _Tracking, row: int) -> None:
    unit = a.unit[row] if a.age[row] > 0.0 else scale.disagreement(tape, row, a.forecast[row]) or math.nan
    unit *= 1.0 + CAUTION / larger(a.age[row], 1.0)
    for level in range(len(a.tail)):
        for side in range(2):
            reach = unit * larger(_multiple(tape, a, row, level, side), 0.0)
            a.tracked[row, level, side] = a.forecast[row] + (2.0 * side - 1.0) * reach


@kernel
def _learn(tape: Tape, a: _Tracking, row: int) -> None:
    if not a.unit[row] > 0.0:
        return
    shared, own = a.shared[tape.series[row]], a.own[tape.learner[row]]
    step = larger(STEP, FIRST_STEP / math.sqrt(1.0 + a.age[row])) / (a.pace[row] + NOISY_ROWS)
    for level in range(len(a.tail)):
        # Rarer misses need larger steps to settle as fast.
        stride = math.sqrt(0.1 / a.tail[level])
        for side in range(2):
            missed = (2.0 * side - 1.0) * gap(tape.y[row], a.tracked[row, level, side]) > 0.0
            # A bound that has reached the forecast can narrow no more, so the other one does it instead.
            moved = side if missed or _multiple(tape, a, row, level, side) > 0.0 else 1 - side
            if missed or _multiple(tape, a, row, level, moved) > 0.0:
                shared[level, moved] += step * stride * (missed - a.tail[level])
                own[level, moved] += OWN_STEP * stride * (missed - a.tail[level])


_run = stage(_issue, _learn)
