"""Where a row stands among those that are issued with it."""

import math

from fcombine.core.jit import compiled, kernel
from fcombine.core.tape import HOUR, Floats, Ints, Tape

FIRST, LAST, STRIDE = range(3)


@compiled
def locate(tape: Tape, places: Ints) -> None:
    """For each new row, write its batch's FIRST and LAST row and the STRIDE: the rows in an hour, at least one.

    Rows that share a time are no path through time, so each of them stands alone.
    """
    start = tape.first
    while start < len(places):
        end, path = start + 1, True
        while end < len(places) and tape.series[end] == tape.series[start] and tape.known[end] == tape.known[start]:
            path &= tape.ds[end] > tape.ds[end - 1]
            end += 1
        hourly = HOUR // (tape.ds[start + 1] - tape.ds[start]) if path and tape.timed and end > start + 1 else 1
        for row in range(start, end):
            places[row, FIRST], places[row, LAST] = (start, end - 1) if path else (row, row)
            places[row, STRIDE] = hourly if hourly > 1 else 1
        start = end


@kernel
def neighbour(places: Ints, row: int, steps: int) -> int:
    """The row so many strides later in the batch, or the batch's end."""
    return min(max(row + steps * places[row, STRIDE], places[row, FIRST]), places[row, LAST])


@kernel
def around(values: Floats, places: Ints, row: int, reach: int) -> float:
    """The mean of the known values within `reach` strides."""
    total = count = 0.0
    for steps in range(-reach, reach + 1):
        value = values[neighbour(places, row, steps)]
        if abs(value) < math.inf:
            total += value
            count += 1.0
    return total / count
