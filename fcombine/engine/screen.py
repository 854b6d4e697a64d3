"""The screen: sets aside values that can only be faults, judged from the series' past and the current row.

Rules that are free of units never forget a huge error, so one slip of a unit would freeze their weights for good.
`docs/combining.md` states which values are *wild*, and what vouches for one.
"""

import math

import numpy as np

from fcombine.core.jit import compiled, job, kernel
from fcombine.core.lanes import greatest, inside, lanes, summed, where
from fcombine.core.select import nth_smallest
from fcombine.core.tape import DAY, Arrays, Floats, Job, Shapes, Size, Tape
from fcombine.core.vector import larger
from fcombine.losses import Loss

INFINITE, WILD = 1.0, 2.0
REASONS = {INFINITE: "infinite", WILD: "far from the other values in its row and from the series' past"}

COUNT, LAST, SIZE, MISS, WORST, FLOOR, STREAK, SINCE, DOUBTED = range(9)
SETTLED, MEMORY = 24, 500
# Beyond this, the square of a squared error overflows.
LARGEST = 1e60


def state_shapes(size: Size) -> Shapes:
    return {"history": (size.series, 9), "proven": (size.series, size.experts)}


def memo_shapes(size: Size) -> Shapes:
    """0 for a value that was kept, else a key of `REASONS`. An actual is judged when it is revealed."""
    return {"experts": (size.experts,), "actual": ()}


def bind(tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> tuple[Job, Tape]:
    """The job, and the tape that it fills for later stages, with NaN for each value that it sets aside."""
    clean = tape._replace(x=np.empty_like(tape.x), y=np.full_like(tape.y, np.nan))
    # Probabilities are bounded, and a surprise of any size is news.
    judging = loss.name != "log"
    arrays = memo["experts"], memo["actual"], clean.x, clean.y, np.empty(tape.x.shape[1])
    return job(_run, tape, judging, state["history"], state["proven"], *arrays), clean


@kernel
def _wild(past: Floats, value: float, centre: float, distance: float) -> bool:
    size = max(min(abs(centre), abs(value)) if abs(value) < past[SIZE] else abs(centre), past[SIZE], past[MISS])
    if size > 0.0 and distance > 300.0 * size:
        return True
    if past[COUNT] < SETTLED or size == 0.0:
        return False
    if abs(value) < past[FLOOR] / 30.0:
        return distance > 10.0 * past[MISS] and distance > past[FLOOR] / 2.0
    if value * past[LAST] < 0.0 and past[FLOOR] > 4.0 * past[MISS] and distance > 30.0 * past[MISS]:
        return True  # a code such as -9999
    return distance > max(5.0 * size, 300.0 * past[MISS], 30.0 * past[WORST])


@kernel
def _judge_experts(past: Floats, proven: Floats, x: Floats, flags: Floats, work: Floats) -> None:
    """Flag the wild ones among a row's forecasts, in which NaN is asleep."""
    count = 0
    for k in range(len(x)):
        if x[k] == x[k]:
            work[count] = x[k]
            count += 1
    # Of two middle values, the one nearer to the last actual is the centre; a lone expert has only that to go by.
    centre, other = nth_smallest(work, count, (count - 1) // 2), nth_smallest(work, count, count // 2)
    if count == 1 and past[COUNT] > 0.0:
        centre = past[LAST]
    elif abs(other - past[LAST]) < abs(centre - past[LAST]):
        centre = other
    stray = max(past[SIZE] / 2.0, 10.0 * past[MISS]) if count > 1 and past[COUNT] >= SETTLED else math.inf
    for k in range(len(x)):
        distance = abs(x[k] - centre)
        if past[COUNT] > 0.0:
            distance = min(distance, abs(x[k] - past[LAST]))
        if x[k] == x[k] and (_wild(past, x[k], centre, distance) or (not proven[k] and distance > stray > 0.0)):
            flags[k], x[k] = WILD, math.nan


@kernel
def _learn(past: Floats, proven: Floats, tape: Tape, row: int, x: Floats) -> bool:
    """Take an actual into the series' history, unless it is wild."""
    y = tape.y[row]
    totals = counts = 0.0
    for j in lanes(len(x)):
        totals += where(x[j] == x[j], x[j], 0.0)
        counts += where(x[j] == x[j], where(inside(j), 1.0, 0.0), 0.0)
    total, count = summed(totals), summed(counts)
    if count == 0.0 and past[COUNT] == 0.0:
        return True  # nothing to judge it by, so it must not become the measure of others
    centre = total / count if count > 0.0 else past[LAST]
    miss = abs(y - centre)
    if _wild(past, y, centre, miss):
        vouched = False
        for k in range(len(x)):
            vouched |= abs(y - tape.x[row, k]) < miss / 10.0
        if past[STREAK] == 0.0:
            past[SINCE] = tape.ds[row]
        # Overlapping horizons repeat an actual, and so does a placeholder. Neither shows a new level.
        past[STREAK] += past[STREAK] == 0.0 or y != past[DOUBTED]
        past[DOUBTED] = y
        if not vouched and (past[STREAK] <= 3.0 or (tape.timed and tape.ds[row] - past[SINCE] < 2 * DAY)):
            return False
        past[SIZE] = max(past[SIZE], abs(y))
    for j in lanes(len(x)):
        proven[j] = where(x[j] == x[j], 1.0, where(abs(y - tape.x[row][j]) < miss, 1.0, proven[j]))
    # The least size of an actual; 0 once they have had both signs.
    past[FLOOR] = abs(y) if past[COUNT] == 0.0 else min(past[FLOOR], abs(y)) if y * past[LAST] > 0.0 else 0.0
    past[COUNT] += 1.0
    share = 1.0 / min(past[COUNT], MEMORY)
    past[SIZE] += share * (abs(y) - past[SIZE])
    past[MISS] += share * (miss - past[MISS])
    past[WORST], past[LAST], past[STREAK] = max(past[WORST], miss), y, 0.0
    return True


@kernel
def _admit(tape: Tape, row: int, flags: Floats, x: Floats) -> tuple[float, float, float]:
    """Copy a row's finite forecasts into `x`. Returns the lowest, the highest, and the least in size."""
    below = above = near = -math.inf
    for k in lanes(len(x)):
        trust = tape.confidence[row][k] if len(tape.confidence) > 0 else where(inside(k), 1.0, 0.0)
        value = where(trust > 0.0, tape.x[row][k], math.nan)
        if row >= tape.first:
            flags[k] = flag = where(abs(value) == math.inf, INFINITE, where(abs(value) > LARGEST, WILD, 0.0))
        else:
            flag = flags[k]
        x[k] = value = where(flag == 0.0, value, math.nan)
        below = larger(below, where(value == value, 0.0 - value, -math.inf))
        above = larger(above, where(value == value, value, -math.inf))
        near = larger(near, where(value == value, 0.0 - abs(value), -math.inf))
    return -greatest(below), greatest(above), -greatest(near)


@compiled
def _run(
    tape: Tape, judging: bool, history: Floats, proven: Floats, experts: Floats, actual: Floats, x: Floats, y: Floats,
    work: Floats,
) -> None:  # fmt: skip
    done = 0
    for i in range(len(y) + 1):
        while i >= tape.first and done < tape.ready[i]:
            row = tape.order[done]
            done += 1
            y[row], actual[row], series = tape.y[row], 0.0, tape.series[row]
            if math.isinf(y[row]):
                y[row], actual[row] = math.nan, INFINITE
            elif abs(y[row]) > LARGEST or (
                judging and y[row] == y[row] and not _learn(history[series], proven[series], tape, row, x[row])
            ):
                y[row], actual[row] = math.nan, WILD
        if i == len(y):
            return
        low, high, nearest = _admit(tape, i, experts[i], x[i])
        past = history[tape.series[i]]
        # Nearly every row is too tight to hold a wild value, and needs no median.
        tight = low < high and high - low <= max(past[SIZE] / 2.0, 10.0 * past[MISS]) and nearest >= past[FLOOR] / 30.0
        if judging and i >= tape.first and low <= high and not tight:
            _judge_experts(past, proven[tape.series[i]], x[i], experts[i], work)
