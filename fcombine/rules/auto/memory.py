"""Moving means of past values, kept by time of day or time of week."""

import math
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import kernel
from fcombine.core.tape import DAY, HOUR, Floats, Tape
from fcombine.core.vector import exp
from fcombine.rules.auto.stage import advance

CLOCK, MEAN, WEIGHT = range(3)
CELL = 3
START, BUCKETS, LENGTH, DECAY, TICK, KEEP = range(6)
ANY_TIME, TIME_OF_DAY, TIME_OF_WEEK = (1, DAY), (96, HOUR // 4), (168, HOUR)
LATEST = 1e-12


class Recall(NamedTuple):
    """One moving mean for each bucket of a calendar. Its past keeps the share `keep` of its weight per tick."""

    calendar: tuple[int, int]  # how many buckets, and how long each is
    keep: float
    tick: int = DAY


def tabulate(*recalls: Recall) -> tuple[Floats, int]:
    """The recalls as the kernels take them, and how many cells they need."""
    table, cells = [], 0
    for (buckets, length), keep, tick in recalls:
        table.append((cells, buckets, length, math.log(keep), tick, keep))
        cells += buckets
    return np.array(table, dtype=float), cells


@kernel
def cell(tape: Tape, row: int, recall: Floats) -> int:
    """The row's bucket. Untimed rows have one."""
    return int(recall[START]) + (tape.wall[row] // int(recall[LENGTH]) % int(recall[BUCKETS]) if tape.timed else 0)


@kernel
def recalled(tape: Tape, row: int, cells: Floats, recall: Floats) -> float:
    """The mean in the row's bucket; NaN if it is empty."""
    own = cells[cell(tape, row, recall)]
    return own[MEAN] if own[WEIGHT] > 0.0 else math.nan


@kernel
def remember(tape: Tape, row: int, cells: Floats, recall: Floats, value: float) -> None:
    """Take a value into the row's bucket, unless it is unknown."""
    if abs(value) < math.inf:
        own = cells[cell(tape, row, recall)]
        ticks = advance(tape, row, own, CLOCK, recall[TICK])
        own[WEIGHT] = 1.0 + own[WEIGHT] * (recall[KEEP] if ticks == 1.0 else exp(recall[DECAY] * ticks))
        own[MEAN] += (value - own[MEAN]) / own[WEIGHT]
