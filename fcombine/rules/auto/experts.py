"""Features from the experts: other mixes of them all, and how each one differs from the centre.

A fit takes room for each pair of features, so a series has only `SEATS` for single experts. Those that first appear
together are treated alike, since the order of columns must not matter: each gets `FULL` features if they all fit,
else one, else none. An expert with none still counts in the centre and in the mixes.
"""

import math
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.select import nth_smallest
from fcombine.core.tape import DAY, Arrays, Floats, Ints, Job, Shapes, Size, Tape
from fcombine.core.vector import exp
from fcombine.rules.auto import batch
from fcombine.rules.auto.stage import Sheet, advance, feature, stage, trust

MIXES, FULL = 4, 6
SEATS, FULL_SEATS = 128, 120
SEAT, GRANTED, FAST_LOSS, FAST_PAR, SLOW_LOSS, SLOW_PAR = range(6)  # GRANTED is −1 for an expert that got no seat
LATEST, USUAL, WEIGHT = range(3)
CLOCK, TAKEN = range(2)
FAST_DECAY, SLOW_DECAY, USUAL_KEEP = math.log(0.5), math.log(0.95), 0.85


class _Comparing(NamedTuple):
    sheet: Sheet
    places: Ints
    start: int
    work: Floats
    series: Floats
    record: Floats
    gaps: Floats


def features(experts: int) -> int:
    """How many columns of the sheet so many experts may need."""
    return MIXES + min(FULL * experts, SEATS)


def state_shapes(size: Size) -> Shapes:
    return {
        "series": (size.series, 2),
        "record": (size.series, size.experts, 6),
        "gaps": (size.learners, size.experts, 3),
    }


def bind(tape: Tape, sheet: Sheet, places: Ints, start: int, state: Arrays) -> Job:
    """The job that writes the sheet's columns from `start` on, and its widths."""
    return job(_run, tape, _Comparing(sheet, places, start, np.zeros(tape.x.shape[1]), **state))


@kernel
def _gap(tape: Tape, centre: Floats, row: int, k: int) -> float:
    confidence = trust(tape, row, k)
    return confidence * (tape.x[row, k] - centre[row]) if confidence > 0.0 else 0.0


@kernel
def _mix(tape: Tape, a: _Comparing, row: int) -> None:
    """The mean, the median, and two means that favour whoever did well lately, as gaps from the centre."""
    record, unit, out = a.record[tape.series[row]], a.sheet.unit[row], a.sheet.features[row, a.start :]
    count = 0
    mean = total = fast = fast_total = slow = slow_total = 0.0
    for k in range(len(record)):
        confidence = trust(tape, row, k)
        if confidence > 0.0:
            gap = a.work[count] = tape.x[row, k] - a.sheet.centre[row]
            count += 1
            mean, total = mean + confidence * gap, total + confidence
            skill = (record[k, FAST_PAR] + 0.1) / (record[k, FAST_LOSS] + 0.1)
            weight = confidence * skill * skill
            fast, fast_total = fast + weight * gap, fast_total + weight
            skill = (record[k, SLOW_PAR] + 0.1) / (record[k, SLOW_LOSS] + 0.1)
            weight = confidence * skill * skill * skill * skill * skill
            slow, slow_total = slow + weight * gap, slow_total + weight
    median = 0.0
    for half in range(2 if count else 0):
        median += nth_smallest(a.work, count, (count - half) // 2) / 2.0
    for j, gap in enumerate((mean / total, median, fast / fast_total, slow / slow_total)):
        out[j] = 2.5 * feature(gap, unit)


@kernel
def _describe(tape: Tape, a: _Comparing, row: int) -> None:
    _mix(tape, a, row)
    record, gaps = a.record[tape.series[row]], a.gaps[tape.learner[row]]
    centre, unit, out = a.sheet.centre, a.sheet.unit[row], a.sheet.features[row, a.start + MIXES :]
    a.sheet.width[row] = a.start + MIXES + a.series[tape.series[row], TAKEN]
    for k in range(len(record)):
        seat, confidence, gap = int(record[k, SEAT]), trust(tape, row, k), _gap(tape, centre, row, k)
        if record[k, GRANTED] == FULL:
            near = 0.0
            for steps in range(-4, 5):
                near += _gap(tape, centre, batch.neighbour(a.places, row, steps), k) / 9.0
            first = _gap(tape, centre, a.places[row, batch.FIRST], k)
            last = _gap(tape, centre, a.places[row, batch.LAST], k)
            for j, value in enumerate((gap, near - gap, first, last, gaps[k, LATEST], gaps[k, USUAL])):
                out[seat + j] = feature(value, unit) if confidence > 0.0 else 0.0
        elif record[k, GRANTED] > 0.0:
            out[seat] = feature(gap, unit)


@kernel
def _learn(tape: Tape, a: _Comparing, row: int) -> None:
    series, record, gaps = a.series[tape.series[row]], a.record[tape.series[row]], a.gaps[tape.learner[row]]
    centre, unit = a.sheet.centre[row], a.sheet.unit[row]
    newcomers = 0
    for k in range(len(record)):
        newcomers += trust(tape, row, k) > 0.0 and record[k, GRANTED] == 0.0
    each = FULL if series[TAKEN] + FULL * newcomers <= FULL_SEATS else 1 if series[TAKEN] + newcomers <= SEATS else -1
    ticks = advance(tape, row, series, CLOCK, DAY)
    fast, slow = exp(FAST_DECAY * ticks), exp(SLOW_DECAY * ticks)
    par = feature(tape.y[row] - centre, 3.0 * unit) ** 2
    for k in range(len(record)):
        confidence = trust(tape, row, k)
        if confidence > 0.0:
            if record[k, GRANTED] == 0.0:
                record[k, SEAT], record[k, GRANTED] = series[TAKEN], each
                series[TAKEN] += max(each, 0)
            loss = feature(tape.y[row] - tape.x[row, k], 3.0 * unit) ** 2
            record[k, FAST_LOSS] = fast * record[k, FAST_LOSS] + loss
            record[k, FAST_PAR] = fast * record[k, FAST_PAR] + par
            record[k, SLOW_LOSS] = slow * record[k, SLOW_LOSS] + loss
            record[k, SLOW_PAR] = slow * record[k, SLOW_PAR] + par
            gaps[k, LATEST] = confidence * (tape.x[row, k] - centre)
            gaps[k, WEIGHT] = USUAL_KEEP * gaps[k, WEIGHT] + 1.0
            gaps[k, USUAL] += (gaps[k, LATEST] - gaps[k, USUAL]) / gaps[k, WEIGHT]


_run = stage(_describe, _learn)
