"""Intervals around a rule's forecast, by online conformal tracking.

Each bound lies some multiple of the expected error (`rules.auto.scale`) from the forecast. The multiple rises after a
miss and falls after a hit, by steps that balance at the level's miss rate, so coverage holds whatever the errors'
distribution. Where experts bring bounds of their own, ML-Poly combines those and the tracked one under pinball loss.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape, part, prefixed
from fcombine.rules.auto import scale
from fcombine.rules.auto.stage import stage
from fcombine.rules.mixing import gap

REGRET, SQUARES = range(2)
# Steps per tick, in expected errors: the series' settles at STEP, and a learner's own is OWN_STEP.
STEP, FIRST_STEP, OWN_STEP = 0.08, 0.5, 0.02
# Few errors understate the next one, as in Student's t: widen by this over the ticks seen.
CAUTION = 2.0


class _Tracking(NamedTuple):
    forecast: Floats
    quantiles: Floats
    unit: Floats
    pace: Floats
    age: Floats
    tail: Floats  # (L,) how often each bound should be missed
    start: Floats  # (L,) the multiple for normal errors
    shared: Floats
    own: Floats
    experts: Floats
    tracker: Floats
    peak: Floats
    tracked: Floats
    mixed: Floats
    bounds: Floats


def state_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    series, learners = (size.series, len(levels), 2), (size.learners, len(levels), 2)
    mixing = {"experts": (*learners, 2, size.experts), "tracker": (*learners, 2), "peak": learners}
    return prefixed("scale", scale.state_shapes(size)) | {"shared": series, "own": learners} | mixing


def memo_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    """`bounds` holds the lower and the upper bound for each level; NaN while nothing shows how large errors are."""
    return prefixed("scale", scale.memo_shapes()) | dict.fromkeys(("tracked", "mixed", "bounds"), (len(levels), 2))


def bind(
    tape: Tape, levels: tuple[float, ...], forecast: Floats, quantiles: Floats, state: Arrays, memo: Arrays
) -> Job:
    """`levels` rise, in percent. `forecast` (N,) is filled by the rule's job, which runs before this one.

    `quantiles` (N, L, 2, K) are the experts' own bounds, NaN where absent; its first axis is 0 if there are none.
    """
    sized = part("scale", memo)
    measure = scale.bind(tape, forecast, part("scale", state), sized)
    tail = (1.0 - np.array(levels) / 100.0) / 2.0
    start = np.array([-NormalDist().inv_cdf(share) * math.sqrt(math.pi / 2.0) for share in tail])
    own = {name: array for name, array in (state | memo).items() if "." not in name}
    arrays = _Tracking(forecast, quantiles, sized["unit"], sized["pace"], sized["age"], tail, start, **own)

    track = job(_run, tape, arrays)

    def run() -> None:
        measure()
        track()

    return run


@kernel
def _multiple(tape: Tape, a: _Tracking, row: int, level: int, side: int) -> float:
    return a.start[level] + a.shared[tape.series[row], level, side] + a.own[tape.learner[row], level, side]


@kernel
def _trust(tape: Tape, a: _Tracking, row: int, level: int, side: int, k: int) -> float:
    """The confidence in an expert's bound: 0 if it has none, or if the expert is asleep or was set aside."""
    if not (abs(a.quantiles[row, level, side, k]) < math.inf and abs(tape.x[row, k]) < math.inf):
        return 0.0
    return tape.confidence[row, k] if len(tape.confidence) > 0 else 1.0


@kernel
def _mix(tape: Tape, a: _Tracking, row: int, level: int, side: int) -> float:
    """ML-Poly's mean of the experts' bounds and the tracked one; the experts' plain mean until one of them leads."""
    who, tracked = tape.learner[row], a.tracked[row, level, side]
    experts, tracker = a.experts[who, level, side], a.tracker[who, level, side]
    peak = a.peak[who, level, side] or 1.0
    total = mean = count = plain = 0.0
    for k in range(experts.shape[1]):
        trust = _trust(tape, a, row, level, side, k)
        if trust > 0.0:
            weight = trust * max(experts[REGRET, k], 0.0) / (peak + experts[SQUARES, k])
            total += weight
            mean += weight * a.quantiles[row, level, side, k]
            count += trust
            plain += trust * a.quantiles[row, level, side, k]
    if count == 0.0:
        return math.nan
    if a.unit[row] > 0.0:
        weight = max(tracker[REGRET], 0.0) / (peak + tracker[SQUARES])
        total += weight
        mean += weight * tracked
    return mean / total if total > 0.0 else plain / count


@kernel
def _issue(tape: Tape, a: _Tracking, row: int) -> None:
    forecast, bounds = a.forecast[row], a.bounds[row]
    unit = a.unit[row] if a.age[row] > 0.0 else scale.disagreement(tape, row, forecast) or math.nan
    unit *= 1.0 + CAUTION / max(a.age[row], 1.0)
    for side in range(2):
        sign = 2.0 * side - 1.0
        for level in range(len(a.tail)):
            bound = a.tracked[row, level, side] = forecast + sign * unit * max(
                _multiple(tape, a, row, level, side), 0.0
            )
            mixed = a.mixed[row, level, side] = _mix(tape, a, row, level, side) if len(a.quantiles) else math.nan
            if mixed == mixed:
                bound = mixed if sign * (mixed - forecast) > 0.0 else forecast
            # Sorting outwards from the forecast keeps the levels nested.
            place = level
            while place > 0 and sign * bounds[place - 1, side] > sign * bound:
                bounds[place, side] = bounds[place - 1, side]
                place -= 1
            bounds[place, side] = bound


@kernel
def _credit(tape: Tape, a: _Tracking, row: int, level: int, side: int) -> None:
    """ML-Poly's update under the pinball loss of this bound's quantile."""
    who, mixed = tape.learner[row], a.mixed[row, level, side]
    experts, tracker = a.experts[who, level, side], a.tracker[who, level, side]
    slope = (tape.y[row] < mixed) - abs(side - a.tail[level])
    excess = slope * gap(mixed, a.tracked[row, level, side]) if a.unit[row] > 0.0 else 0.0
    tracker[REGRET] += excess
    tracker[SQUARES] += excess * excess
    peak = max(a.peak[who, level, side], excess * excess)
    for k in range(experts.shape[1]):
        trust = _trust(tape, a, row, level, side, k)
        if trust > 0.0:
            excess = trust * slope * gap(mixed, a.quantiles[row, level, side, k])
            experts[REGRET, k] += excess
            experts[SQUARES, k] += excess * excess
            peak = max(peak, excess * excess)
    a.peak[who, level, side] = peak


@kernel
def _learn(tape: Tape, a: _Tracking, row: int) -> None:
    if not math.isfinite(tape.y[row] - a.forecast[row]):
        return
    shared, own = a.shared[tape.series[row]], a.own[tape.learner[row]]
    step = max(STEP, FIRST_STEP / math.sqrt(1.0 + a.age[row])) / a.pace[row]
    for level in range(len(a.tail)):
        # Rarer misses need larger steps to settle as fast.
        stride = math.sqrt(0.1 / a.tail[level])
        for side in range(2):
            if len(a.quantiles) and a.mixed[row, level, side] == a.mixed[row, level, side]:
                _credit(tape, a, row, level, side)
            if a.unit[row] > 0.0:
                missed = (2.0 * side - 1.0) * gap(tape.y[row], a.tracked[row, level, side]) > 0.0
                move = stride * (missed - a.tail[level])
                # A bound that has reached the forecast can narrow no more, so the other one does it instead.
                moved = side if missed or _multiple(tape, a, row, level, side) > 0.0 else 1 - side
                if missed or _multiple(tape, a, row, level, moved) > 0.0:
                    shared[level, moved] += step * move
                    own[level, moved] += OWN_STEP * move


_run = stage(_issue, _learn)
