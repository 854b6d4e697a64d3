"""What the parts of `auto` share: the loop over a tape, a clock that suits any frequency, and the sheet of features."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fcombine.core.jit import compiled, kernel
from fcombine.core.lanes import lanes, summed
from fcombine.core.tape import Floats, Tape
from fcombine.core.vector import larger, smaller

Step = Callable[[Tape, Any, int], None]
LARGEST_FEATURE = 5.0


class Sheet(NamedTuple):
    """What is known of each row when it is issued. All of it is in the memo."""

    centre: Floats  # (N,) the weighted experts, which the features are measured from
    unit: Floats  # (N,) the centre's expected absolute error; 0 where nothing is known of it, and nothing is corrected
    stress: Floats  # (N,) the unit over the series' usual one
    pace: Floats  # (N,) rows per tick
    width: Floats  # (N,) how many features the series had by then; the rest are 0
    features: Floats  # (N, D) in units


def stage(forecast: Step, learn: Step) -> Callable[[Tape, Any], None]:
    """The compiled loop that calls `forecast(tape, arrays, row)` and `learn(tape, arrays, row)` in the tape's order."""

    def run(tape: Tape, arrays: Any) -> None:
        done = 0
        for upcoming in range(tape.first, len(tape.y) + 1):
            while done < tape.ready[upcoming]:
                if abs(tape.y[tape.order[done]]) < math.inf:
                    learn(tape, arrays, tape.order[done])
                done += 1
            if upcoming < len(tape.y):
                forecast(tape, arrays, upcoming)

    return compiled(run)


@kernel
def advance(tape: Tape, row: int, clock: Floats, at: int, tick: float) -> float:
    """Move `clock[at]` to the row's time, and return the ticks that have passed, at most 1.

    A tick is that much time, or one step of data that is coarser or untimed. So a memory of 30 one-day ticks spans a
    month of hourly rows and 30 quarterly ones, and a gap in the data erases nothing.
    """
    now = tape.ds[row] + 0.5  # so that a fresh clock, at 0, shows no row's time
    passed = abs(now - clock[at]) if clock[at] != 0.0 else tick
    clock[at] = now
    return smaller(1.0, passed / tick if tape.timed else passed)


@kernel
def trust(tape: Tape, row: int, k: int) -> float:
    """An expert's confidence in a row; 0 where it is asleep."""
    if not abs(tape.x[row, k]) < math.inf:
        return 0.0
    return tape.confidence[row, k] if len(tape.confidence) > 0 else 1.0


@kernel
def feature(value: float, unit: float) -> float:
    """A value in units, capped so that no one row decides a fit; 0 if either is unknown."""
    return smaller(larger(value / unit, -LARGEST_FEATURE), LARGEST_FEATURE) if unit > 0.0 and value == value else 0.0


@kernel
def dot(a: Floats, b: Floats, length: int) -> float:
    total = 0.0
    for i in lanes(length):
        total += a[i] * b[i]
    return summed(total)
