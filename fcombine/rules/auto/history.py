"""Features from the series' own past: the calendar, the centre's recent errors, and what is unusual in its shape."""

import math
from typing import NamedTuple

from fcombine.core.jit import job, kernel
from fcombine.core.tape import DAY, HOUR, MONTH, Arrays, Floats, Ints, Job, Shapes, Size, Tape
from fcombine.core.vector import larger, smaller
from fcombine.rules.auto import batch
from fcombine.rules.auto.memory import (
    ANY_TIME,
    CELL,
    LATEST,
    TIME_OF_DAY,
    TIME_OF_WEEK,
    Recall,
    recalled,
    remember,
    tabulate,
)
from fcombine.rules.auto.stage import Sheet, feature, stage

ERRORS = (
    Recall(ANY_TIME, LATEST, HOUR), Recall(ANY_TIME, 0.6, HOUR), Recall(ANY_TIME, 0.92, HOUR), Recall(ANY_TIME, 0.8),
    Recall(TIME_OF_DAY, LATEST), Recall(TIME_OF_DAY, 0.7), Recall(TIME_OF_DAY, 0.95),
    Recall(TIME_OF_WEEK, LATEST), Recall(TIME_OF_WEEK, 0.85),
)  # fmt: skip
SHAPES = 7
RECALLS, CELLS = tabulate(*ERRORS, *[Recall(TIME_OF_DAY, 0.9)] * SHAPES, *ERRORS[:2])
# Where each group of features starts.
WEEKDAY, WAVES, RECALLED = 1, 8, 16
SHAPED = RECALLED + len(ERRORS)
FEATURES = SHAPED + SHAPES
LARGEST_ERROR = 6.0


class _Recalling(NamedTuple):
    sheet: Sheet
    places: Ints
    recalls: Floats
    cells: Floats
    shape: Floats


def state_shapes(size: Size) -> Shapes:
    return {"cells": (size.series, CELLS, CELL)}


def memo_shapes() -> Shapes:
    return {"shape": (SHAPES,)}


def bind(tape: Tape, sheet: Sheet, places: Ints, state: Arrays, memo: Arrays) -> Job:
    """The job that writes the sheet's first `FEATURES` columns."""
    return job(_run, tape, _Recalling(sheet, places, RECALLS, **state, **memo))


@kernel
def _calendar(wall: int, out: Floats) -> None:
    for day in range(7):
        out[WEEKDAY + day] = 2.0 if wall // DAY % 7 == day else 0.0
    for wave in range(4):
        period = (DAY if wave < 2 else 12 * MONTH) // (1 + wave % 2)
        angle = 2.0 * math.pi * (wall % period) / period
        out[WAVES + 2 * wave], out[WAVES + 2 * wave + 1] = math.sin(angle), math.cos(angle)


@kernel
def _describe(tape: Tape, a: _Recalling, row: int) -> None:
    centre, unit, out = a.sheet.centre, a.sheet.unit[row], a.sheet.features[row]
    cells, shape = a.cells[tape.series[row]], a.shape[row]
    out[0] = 1.0
    if tape.timed:
        _calendar(tape.wall[row], out)
    first = centre[a.places[row, batch.FIRST]]
    for j in range(3):
        shape[j] = batch.around(centre, a.places, row, (1, 4, 12)[j]) - centre[row]
    shape[3], shape[4] = first - centre[row], centre[a.places[row, batch.LAST]] - centre[row]
    for j in range(1, 3):
        shape[SHAPES - j] = recalled(tape, row, cells, a.recalls[-j]) - first
    for j in range(RECALLED, FEATURES):
        value = recalled(tape, row, cells, a.recalls[j - RECALLED])
        out[j] = 2.0 * feature(value if j < SHAPED else (shape[j - SHAPED] - value) / 3.0, unit)


@kernel
def _learn(tape: Tape, a: _Recalling, row: int) -> None:
    error, largest = tape.y[row] - a.sheet.centre[row], LARGEST_ERROR * a.sheet.unit[row]
    if largest > 0.0:
        error = smaller(larger(error, -largest), largest)
    for j in range(RECALLED, FEATURES + 2):
        value = error if j < SHAPED else a.shape[row, j - SHAPED] if j < FEATURES else tape.y[row]
        remember(tape, row, a.cells[tape.series[row]], a.recalls[j - RECALLED], value)


_run = stage(_describe, _learn)
