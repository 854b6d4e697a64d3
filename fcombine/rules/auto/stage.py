"""What the parts of `auto` share: the loop over a tape, and a clock that suits any frequency."""

from collections.abc import Callable
from typing import Any

from fcombine.core.jit import compiled, kernel
from fcombine.core.tape import Floats, Tape

Step = Callable[[Tape, Any, int], None]


def stage(forecast: Step, learn: Step) -> Callable[[Tape, Any], None]:
    """The compiled loop that calls `forecast(tape, arrays, row)` and `learn(tape, arrays, row)` in the tape's order."""

    def run(tape: Tape, arrays: Any) -> None:
        done = 0
        for upcoming in range(tape.first, len(tape.y) + 1):
            while done < tape.ready[upcoming]:
                learn(tape, arrays, tape.order[done])
                done += 1
            if upcoming < len(tape.y):
                forecast(tape, arrays, upcoming)

    return compiled(run)


@kernel
def advance(tape: Tape, row: int, clock: Floats, at: int, unit: float) -> float:
    """Move `clock[at]` to the row's time, and return the ticks that have passed, at most 1.

    A tick is `unit` of time, or one step of data that is coarser or untimed. So a memory of 30 ticks spans a month of
    hourly rows and 30 quarterly ones, and a gap in the data erases nothing.
    """
    now = tape.ds[row] + 0.5  # so that a fresh clock, at 0, shows no row's time
    passed = abs(now - clock[at]) if clock[at] != 0.0 else unit
    clock[at] = now
    return min(1.0, passed / unit if tape.timed else passed)
