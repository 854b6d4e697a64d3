"""The engine's one data structure: rows as plain arrays, and the order in which they are forecast and revealed.

Everything that learns (the screen, a rule, the interval tracker) is a stage that runs over a tape like this::

    done = 0
    for i in range(tape.first, len(tape.y) + 1):
        while done < tape.ready[i]:
            learn from row tape.order[done], unless its y is NaN;  done += 1
        if i < len(tape.y):
            forecast row i, writing only to row i of the memo

A stage keeps two sets of float64 arrays. Its *state* changes only when it learns, one row at a time, from that row's
inputs, memo and actual. Its *memo* has a row per tape row and holds what was issued. All zeros is a fresh state, and
padding an array with zeros at the end of any axis makes room for a new series, learner or expert. That is why a run can
stop, be saved, take a new expert or a revised actual, and go on with the same numbers.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Arrays = dict[str, Floats]
Shapes = dict[str, tuple[int, ...]]
Job = Callable[[], object]

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
MONTH = 2_629_746 * SECOND  # the Gregorian mean


class Size(NamedTuple):
    """How many series, learners (over all the series) and expert columns a state has room for."""

    series: int
    learners: int
    experts: int


class Tape(NamedTuple):
    """N rows and K experts, sorted by series, cutoff and time. Every array is C-contiguous.

    Times are microseconds since 1970 if `timed`, and counts of steps otherwise.
    """

    x: Floats  # (N, K) forecasts; NaN is asleep
    confidence: Floats  # (N, K) in [0, 1], or (0, K) where all are 1
    y: Floats  # (N,) actuals, to be read only when revealed; NaN is not to be learnt from
    series: Ints  # (N,) from 0
    learner: Ints  # (N,) from 0; a learner belongs to one series
    ds: Ints  # (N,) the instant that the row forecasts
    wall: Ints  # (N,) the same on the local wall clock
    known: Ints  # (N,) cutoff minus delay; a series' rows that share it are issued together, as one batch
    lead: Ints  # (N,) from the cutoff (or origin) to the row, on the wall clock; 0 where all are simply one step ahead
    order: Ints  # rows to reveal, by series, time and cutoff
    ready: Ints  # (N + 1,) how many of `order` are revealed before row i is forecast; the last, before the run ends
    first: int  # rows before this one were forecast earlier, and come with their memo
    timed: bool
    fixed_pool: bool  # all K experts exist from the start, not only from their first forecast


def zeros(*shape: int) -> Floats:
    """An array of zeros that starts on a cache line, where vector loads and stores are fastest."""
    room = np.zeros(math.prod(shape) + 7)
    start = -room.__array_interface__["data"][0] % 64 // 8
    return room[start : start + len(room) - 7].reshape(shape)


def fresh(shapes: Shapes, *leading: int) -> Arrays:
    """Zeroed arrays: a fresh state or, with the number of rows as `leading`, an empty memo."""
    return {name: zeros(*leading, *shape) for name, shape in shapes.items()}


def grown(arrays: Mapping[str, Floats], shapes: Shapes, *leading: int) -> Arrays:
    """Copies of `arrays`, padded with zeros to `shapes`."""
    padded = fresh(shapes, *leading)
    for name, array in arrays.items():
        padded[name][tuple(slice(n) for n in array.shape)] = array
    return padded


def prefixed(prefix: str, shapes: Shapes) -> Shapes:
    """Name a part's arrays, so that several stages can share one state or memo."""
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def part(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays that `prefixed` named, under their own names again."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}


def in_turn(*jobs: Job) -> Job:
    """One job that runs these."""

    def run() -> None:
        for job in jobs:
            job()

    return run


def one_step_ahead(y: Floats, x: Floats) -> Tape:
    """An untimed tape with one learner and a fixed pool, on which each actual is revealed before the next forecast."""
    steps, naught = np.arange(-1, len(y) + 1), np.zeros(len(y), dtype=np.int64)
    rows = steps[1:-1]
    return Tape(x, x[:0], y, naught, naught, rows, rows, steps[:-2], naught, rows, steps[1:], 0, False, True)
