"""Features from the experts: how other mixes of them all, and each one alone, differ from the centre.

A fit takes room for each pair of features, so a series has only `SEATS` for single experts. Those that first appear
together are treated alike, since the order of columns must not matter: each gets `FULL` features if they all fit,
else one, else none. An expert with none still counts in the centre and in the mixes.
"""

from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.select import nth_smallest
from fcombine.core.tape import Arrays, Floats, Ints, Job, Shapes, Size, Tape
from fcombine.rules.auto import batch
from fcombine.rules.auto.stage import Sheet, feature, stage, trust

MIXES, FULL, STEPWISE = 5, 6, 3
SEATS, FULL_SEATS = 128, 120
SEAT, GRANTED = range(2)  # GRANTED is −1 for an expert that got no seat
LATEST, USUAL, WEIGHT = range(3)
USUAL_KEEP = 0.85
# A mix stands for many experts, so the filters may move its coefficient this much further.
MIX_PRIOR = 2.5


class _Comparing(NamedTuple):
    sheet: Sheet
    places: Ints
    mixes: tuple[Floats, ...]
    start: int
    work: Floats
    taken: Floats
    seats: Floats
    gaps: Floats


def features(experts: int) -> int:
    """How many columns of the sheet so many experts may need."""
    return MIXES + min(FULL * experts, SEATS)


def state_shapes(size: Size) -> Shapes:
    return {"taken": (size.series,), "seats": (size.series, size.experts, 2), "gaps": (size.learners, size.experts, 3)}


def bind(tape: Tape, sheet: Sheet, places: Ints, mixes: tuple[Floats, ...], start: int, state: Arrays) -> Job:
    """The job that writes the sheet's widths, and its columns from `start` on. It adds the median to the `mixes`."""
    return job(_run, tape, _Comparing(sheet, places, mixes, start, np.zeros(tape.x.shape[1]), **state))


@kernel
def _gap(tape: Tape, centre: Floats, row: int, k: int) -> float:
    confidence = trust(tape, row, k)
    return confidence * (tape.x[row, k] - centre[row]) if confidence > 0.0 else 0.0


@kernel
def _median(tape: Tape, row: int, work: Floats) -> float:
    count, median = 0, 0.0
    for k in range(len(work)):
        work[count] = tape.x[row, k]
        count += trust(tape, row, k) > 0.0
    for half in range(2 if count else 0):
        median += nth_smallest(work, count, (count - half) // 2) / 2.0
    return median


@kernel
def _describe(tape: Tape, a: _Comparing, row: int) -> None:
    seats, gaps = a.seats[tape.series[row]], a.gaps[tape.learner[row]]
    centre, unit, out = a.sheet.centre, a.sheet.unit[row], a.sheet.features[row, a.start :]
    a.sheet.width[row] = a.start + MIXES + a.taken[tape.series[row]]
    for j in range(MIXES):
        mix = a.mixes[j - 1][row] if j else _median(tape, row, a.work)
        out[j] = MIX_PRIOR * feature(mix - centre[row], unit)
    for k in range(len(seats)):
        granted, gap = int(seats[k, GRANTED]), _gap(tape, centre, row, k)
        near = first = last = 0.0
        if granted == FULL:
            for steps in range(-4, 5):
                near += _gap(tape, centre, batch.neighbour(a.places, row, steps), k) / 9.0
            first = _gap(tape, centre, a.places[row, batch.FIRST], k)
            last = _gap(tape, centre, a.places[row, batch.LAST], k)
        values, own = (
            (gap, gaps[k, LATEST], gaps[k, USUAL], near - gap, first, last),
            out[MIXES + int(seats[k, SEAT]) :],
        )
        for j in range(granted):
            own[j] = feature(values[j], unit) if trust(tape, row, k) > 0.0 else 0.0


@kernel
def _learn(tape: Tape, a: _Comparing, row: int) -> None:
    series, gaps = tape.series[row], a.gaps[tape.learner[row]]
    seats, taken, newcomers = a.seats[series], a.taken[series], 0
    for k in range(len(seats)):
        newcomers += trust(tape, row, k) > 0.0 and seats[k, GRANTED] == 0.0
    each = FULL if tape.lead[row] > 0 else STEPWISE  # rows that come one at a time have no batch to describe
    if taken + each * newcomers > FULL_SEATS:
        each = 1 if taken + newcomers <= SEATS else -1
    for k in range(len(seats)):
        if trust(tape, row, k) > 0.0:
            if seats[k, GRANTED] == 0.0:
                seats[k, SEAT], seats[k, GRANTED] = a.taken[series], each
                a.taken[series] += each if each > 0 else 0
            gaps[k, LATEST] = _gap(tape, a.sheet.centre, row, k)
            gaps[k, WEIGHT] = USUAL_KEEP * gaps[k, WEIGHT] + 1.0
            gaps[k, USUAL] += (gaps[k, LATEST] - gaps[k, USUAL]) / gaps[k, WEIGHT]


_run = stage(_describe, _learn)
