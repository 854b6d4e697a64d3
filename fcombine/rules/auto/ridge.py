"""Ridge regressions of the centre's error, one for each group of a series' rows.

A group borrows the normal equations of those near it, and each feature's penalty is learnt by MacKay's update for
automatic relevance determination, so that features which tell nothing drop out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.lanes import lanes
from fcombine.core.tape import DAY, HOUR, Arrays, Floats, Ints, Job, Shapes, Size, Tape
from fcombine.core.vector import exp, larger, smaller
from fcombine.rules.auto.stage import Sheet, advance, dot, stage

CLOCK, PLACE, NEXT, ROWS, AGE, FITTED, COUNT, SQUARES, WIDTH = range(9)
COEFFICIENTS, MOMENTS, SIGNAL, FREEDOM = range(4)
PENALTY, VARIANCE = 0, 4  # the scratch vectors that are not pooled from the groups' own
HUBER = 3.0
LONGEST_REST = 250.0  # rows
SHARE = 0.8  # as `borrow`, for the evidence that a feature is relevant, which reaches further than the equations do
# A feature's mean square counts as at least FLOOR + EARLY / rows of the noise, so that small or new ones stay damped.
FLOOR, EARLY = 0.05, 20.0
# The noise is taken as NOISE times the mean squared error, and the usual penalty as DOUBT degrees of freedom.
NOISE, DOUBT = 2.0, 0.2


class _Settings(NamedTuple):
    penalty: float
    decay: float
    borrow: float
    slowest: float


class _Regressing(NamedTuple):
    sheet: Sheet
    out: Floats
    group: Ints
    place: Ints
    settings: _Settings
    factor: Floats  # scratch, packed as `gram` is
    inverse: Floats  # the same
    work: Floats
    latest: Floats  # (series,) 1 + the group that joined last; NEXT leads from there through all of the series' groups
    scalars: Floats
    vectors: Floats
    gram: Floats  # a lower triangle, line after line, so that a new feature only adds to its end


@dataclass(frozen=True)
class Ridge:
    """A regression for each learner or, given `key`, for each of its `groups` values on the wall clock."""

    penalty: float  # in ticks' worth of a feature's mean square
    keep: float  # the share of its weight that a row keeps for each of the group's ticks
    borrow: float = 0.5  # the weight of a group an hour of lead away; of any other group, where there is a key
    slowest: float = 4.0  # ticks between two fits, once the group is five times as old
    key: Callable[[Ints], Ints] | None = None
    groups: int = 1

    def state_shapes(self, size: Size, features: int) -> Shapes:
        groups = size.series * self.groups if self.key else size.learners
        return {
            "latest": (size.series,),
            "scalars": (groups, 9),
            "vectors": (groups, 4, features),
            "gram": (groups, _cells(features)),
        }

    def bind(self, tape: Tape, sheet: Sheet, out: Floats, state: Arrays) -> Job:
        """The job that corrects the sheet's centre into `out` (N,)."""
        group, place = np.zeros((2, len(out)), dtype=np.int64) if self.key else (tape.learner, tape.lead)
        factor, inverse = np.zeros((2, state["gram"].shape[1]))
        work = np.zeros((5, sheet.features.shape[1]))
        settings = _Settings(float(self.penalty), math.log(self.keep), math.log(self.borrow), float(self.slowest))
        fit = job(_run, tape, _Regressing(sheet, out, group, place, settings, factor, inverse, work, **state))

        def run() -> None:
            if self.key:
                group[:] = tape.series * self.groups + self.key(tape.wall)
            fit()

        return run


@kernel
def _cells(lines: int) -> int:
    return lines * (lines + 1) // 2


@kernel
def _add(total: Floats, weight: float, term: Floats, length: int) -> None:
    for i in lanes(length):
        total[i] += weight * term[i]


@kernel
def _predict(tape: Tape, a: _Regressing, row: int) -> None:
    correction = dot(a.vectors[a.group[row], COEFFICIENTS], a.sheet.features[row], int(a.sheet.width[row]))
    a.out[row] = a.sheet.centre[row] + a.sheet.unit[row] * correction


@kernel
def _stride(tape: Tape, a: _Regressing, row: int) -> float:
    """The difference in lead that counts as one step away: an hour, but one to four times the learners' spacing."""
    spacing, other = 1e30, int(a.latest[tape.series[row]]) - 1
    while other >= 0:
        spacing = smaller(spacing, abs(a.scalars[other, PLACE] - a.place[row]) or spacing)
        other = int(a.scalars[other, NEXT]) - 1
    return smaller(larger(HOUR if tape.timed else 1.0, spacing), 4.0 * spacing)


@kernel
def _pool(tape: Tape, a: _Regressing, row: int, width: int) -> None:
    """Put the weighted sum of the nearby groups' normal equations, penalised, into `factor` and `work`."""
    cells, work, settings, own = _cells(width), a.work, a.settings, a.scalars[a.group[row]]
    for i in lanes(cells):
        a.factor[i] = 0.0
    for j in range(width):
        work[MOMENTS, j] = work[SIGNAL, j] = work[FREEDOM, j] = 0.0
    borrowed = shared = count = squares = 0.0
    stride, other = _stride(tape, a, row), int(a.latest[tape.series[row]]) - 1
    while other >= 0:
        scalars, vectors = a.scalars[other], a.vectors[other]
        steps = 0.0 if other == a.group[row] else abs(scalars[PLACE] - own[PLACE]) / stride or 1.0
        if steps <= 5.0:
            weight = exp(settings.borrow * steps)
            _add(a.factor, weight, a.gram[other], cells)
            _add(work[MOMENTS], weight, vectors[MOMENTS], width)
            borrowed += weight
            count += weight * scalars[COUNT]
            squares += weight * scalars[SQUARES]
        weight = exp(math.log(SHARE) * steps)
        for vector in range(SIGNAL, FREEDOM + 1):
            _add(work[vector], weight, vectors[vector], width)
        shared += weight
        other = int(scalars[NEXT]) - 1
    # The rows of one day err together, so each tells less than a row of its own would.
    crowd = 0.7 + 0.3 * own[ROWS] / larger(own[AGE], 1.0)
    noise, doubt = (squares + borrowed) / (count + borrowed), DOUBT * shared
    floor = noise * (FLOOR + EARLY * crowd * borrowed / count)
    for j in range(width):
        line = a.factor[_cells(j) :]
        usual = settings.penalty * (line[j] / count + floor)
        work[PENALTY, j] = crowd * borrowed * usual * (work[FREEDOM, j] + doubt) / (work[SIGNAL, j] + doubt)
        work[SIGNAL, j] = usual / (noise * NOISE)
        line[j] += work[PENALTY, j]


@kernel
def _invert(factor: Floats, inverse: Floats, width: int) -> None:
    """Given a positive definite A in `factor`, write the triangle U with A⁻¹ = UᵀU into `inverse`."""
    for j in range(width):
        line, out = factor[_cells(j) :], inverse[_cells(j) :]
        for i in lanes(j + 1):
            out[i] = 0.0
        pivot = line[j]
        for i in range(j):
            earlier = inverse[_cells(i) :]
            entry = dot(earlier, line, i + 1)
            pivot -= entry * entry
            _add(out, -entry, earlier, i + 1)
        out[j] = 1.0
        share = 1.0 / math.sqrt(pivot)
        for i in lanes(j + 1):
            out[i] *= share


@kernel
def _refit(tape: Tape, a: _Regressing, row: int, width: int) -> None:
    _pool(tape, a, row, width)
    _invert(a.factor, a.inverse, width)
    vectors, work = a.vectors[a.group[row]], a.work
    coefficients, variances = vectors[COEFFICIENTS], work[VARIANCE]
    for j in range(width):
        line = a.inverse[_cells(j) :]
        coefficients[j] = variances[j] = 0.0
        _add(coefficients, dot(line, work[MOMENTS], j + 1), line, j + 1)
        for i in lanes(j + 1):
            variances[i] += line[i] * line[i]
    for j in range(width):
        vectors[SIGNAL, j] = coefficients[j] * coefficients[j] * work[SIGNAL, j]
        vectors[FREEDOM, j] = larger(1.0 - work[PENALTY, j] * variances[j], 0.0)


@kernel
def _update(tape: Tape, a: _Regressing, row: int) -> None:
    unit, who = a.sheet.unit[row], a.group[row]
    if not unit > 0.0:
        return
    scalars, moments, gram, features = a.scalars[who], a.vectors[who, MOMENTS], a.gram[who], a.sheet.features[row]
    if scalars[ROWS] == 0.0:
        scalars[NEXT], a.latest[tape.series[row]] = a.latest[tape.series[row]], who + 1.0
    scalars[PLACE], scalars[WIDTH] = a.place[row], larger(scalars[WIDTH], a.sheet.width[row])
    scalars[AGE] += advance(tape, row, scalars, CLOCK, DAY)
    scalars[ROWS] += 1.0
    width, error = int(scalars[WIDTH]), abs(tape.y[row] - a.out[row]) / unit
    weight = a.sheet.stress[row] * HUBER / larger(HUBER, error)
    for j in range(width):
        _add(gram[_cells(j) :], weight * features[j], features, j + 1)
    _add(moments, weight * (tape.y[row] - a.sheet.centre[row]) / unit, features, width)
    scalars[COUNT] += a.sheet.stress[row]
    scalars[SQUARES] += weight * error * smaller(HUBER, error)
    waited = scalars[AGE] - scalars[FITTED]
    # A fit costs as much as a hundred rows, and the older it is, the less a new one changes.
    rest = larger(a.settings.slowest, smaller(scalars[FITTED] / 30.0, LONGEST_REST * scalars[AGE] / scalars[ROWS]))
    if waited > smaller(scalars[FITTED] / 5.0, rest) - 1e-6:
        _refit(tape, a, row, width)
        keep, scalars[FITTED] = exp(a.settings.decay * waited), scalars[AGE]
        _add(gram, keep - 1.0, gram, _cells(width))
        _add(moments, keep - 1.0, moments, width)
        scalars[COUNT] *= keep
        scalars[SQUARES] *= keep


_run = stage(_predict, _update)
