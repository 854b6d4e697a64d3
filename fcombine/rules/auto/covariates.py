"""Features from columns that the user names, such as a temperature forecast or a holiday flag."""

import math
from typing import NamedTuple

from fcombine.core.jit import job, kernel
from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape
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
from fcombine.rules.mixing import gap

RECALLS, CELLS = tabulate(
    Recall(TIME_OF_DAY, LATEST), Recall(TIME_OF_WEEK, LATEST), Recall(TIME_OF_DAY, 0.8),
    Recall(ANY_TIME, 0.998), Recall(ANY_TIME, 0.998),
)  # fmt: skip
MEAN, VARIANCE = 3, 4
EACH = 8


class _Covarying(NamedTuple):
    sheet: Sheet
    values: Floats
    start: int
    recalls: Floats
    cells: Floats


def state_shapes(size: Size, columns: int) -> Shapes:
    return {"cells": (size.series, columns, CELLS, CELL)}


def bind(tape: Tape, sheet: Sheet, values: Floats, start: int, state: Arrays) -> Job:
    """The job that writes `EACH` features for each column of `values` (N, C) into the sheet, from `start` on."""
    return job(_run, tape, _Covarying(sheet, values, start, RECALLS, **state))


@kernel
def _describe(tape: Tape, a: _Covarying, row: int) -> None:
    for column in range(a.values.shape[1]):
        cells, value = a.cells[tape.series[row], column], a.values[row, column]
        out = a.sheet.features[row, a.start + EACH * column :]
        mean, spread = (
            recalled(tape, row, cells, a.recalls[MEAN]),
            recalled(tape, row, cells, a.recalls[VARIANCE]) ** 0.5,
        )
        level = feature(value - mean, spread)
        for j in range(MEAN + 1):
            before = recalled(tape, row, cells, a.recalls[j])
            change = feature(value - before, spread / 2.0)
            # Warmth lowers load in winter and raises it in summer, so a change acts through its level too.
            out[2 * j], out[2 * j + 1] = change, change * math.tanh(level + feature(before - mean, spread))


@kernel
def _learn(tape: Tape, a: _Covarying, row: int) -> None:
    for column in range(a.values.shape[1]):
        cells, value = a.cells[tape.series[row], column], a.values[row, column]
        if abs(value) < math.inf:
            for j in range(VARIANCE + 1):
                learnt = value if j < VARIANCE else gap(value, recalled(tape, row, cells, a.recalls[MEAN])) ** 2
                remember(tape, row, cells, a.recalls[j], learnt)


_run = stage(_describe, _learn)
