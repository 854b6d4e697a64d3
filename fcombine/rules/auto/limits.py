"""The range that a correction may not leave: no negative solar power, and no probability above one."""

import math
from typing import NamedTuple

from fcombine.core.jit import job, kernel
from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape
from fcombine.rules.auto.stage import stage, trust

NEGATIVE, TOP, TIMES, WHEN = range(4)
CEILING_TIMES = 3


class _Limiting(NamedTuple):
    probabilities: bool
    seen: Floats
    low: Floats
    high: Floats


def state_shapes(size: Size) -> Shapes:
    return {"seen": (size.series, 4)}


def memo_shapes() -> Shapes:
    return {"low": (), "high": ()}


def bind(tape: Tape, probabilities: bool, state: Arrays, memo: Arrays) -> Job:
    """The job that finds each row's limits. No limit excludes an expert's forecast.

    Zero is a floor until an actual is below it, and the largest actual is a ceiling once it has come three times. Of
    the way from the outermost expert to certainty, `probabilities` may go half.
    """
    return job(_run, tape, _Limiting(probabilities, **state, **memo))


@kernel
def _limit(tape: Tape, a: _Limiting, row: int) -> None:
    seen, lowest, highest = a.seen[tape.series[row]], math.inf, -math.inf
    for k in range(tape.x.shape[1]):
        if trust(tape, row, k) > 0.0:
            lowest, highest = min(lowest, tape.x[row, k]), max(highest, tape.x[row, k])
    if a.probabilities:
        a.low[row], a.high[row] = lowest / 2.0, (1.0 + highest) / 2.0
    else:
        a.low[row] = -math.inf if seen[NEGATIVE] else min(lowest, 0.0)
        a.high[row] = max(highest, seen[TOP]) if seen[TIMES] >= CEILING_TIMES else math.inf


@kernel
def _learn(tape: Tape, a: _Limiting, row: int) -> None:
    seen, y = a.seen[tape.series[row]], tape.y[row]
    if y < 0.0:
        seen[NEGATIVE] = 1.0
    if y > seen[TOP]:
        seen[TOP], seen[TIMES] = y, 0.0
    # Overlapping horizons repeat an actual, and that does not make it a ceiling.
    if y == seen[TOP] and y > 0.0 and (seen[TIMES] == 0.0 or seen[WHEN] != tape.ds[row]):
        seen[TIMES] += 1.0
        seen[WHEN] = tape.ds[row]


_run = stage(_limit, _learn)
