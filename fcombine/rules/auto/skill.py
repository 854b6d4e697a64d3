"""Means of the experts that favour whoever did well lately."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.tape import DAY, Arrays, Floats, Ints, Job, Shapes, Size, Tape
from fcombine.core.vector import exp, larger
from fcombine.rules.auto.stage import advance, stage, trust
from fcombine.rules.mixing import gap

CLOCK, USUAL, TICKS = range(3)
LOSS, PAR = range(2)
LEAST = 1e-20


class _Ranking(NamedTuple):
    owner: Ints
    decay: float
    power: int
    out: Floats
    weights: Floats
    scalars: Floats
    records: Floats


@dataclass(frozen=True)
class Skill:
    """Weights ∝ confidence · (par / loss)^power, for each series or, if `by_learner`, for each learner.

    An expert's loss sums its squared errors, keeping the share `keep` per tick, and its par does the same for this
    mean on the same rows. So easy days flatter nobody, and a newcomer can lead within days, as it cannot in ML-Poly.
    """

    keep: float
    power: int
    by_learner: bool = False

    def state_shapes(self, size: Size) -> Shapes:
        owners = size.learners if self.by_learner else size.series
        return {"scalars": (owners, 3), "records": (owners, 2, size.experts)}

    def bind(self, tape: Tape, state: Arrays, out: Floats, weights: Floats | None) -> Job:
        """The job that fills `out` (N,) and, if given, `weights` (N, K)."""
        owner = tape.learner if self.by_learner else tape.series
        weights = np.zeros((1, tape.x.shape[1])) if weights is None else weights
        return job(_run, tape, _Ranking(owner, math.log(self.keep), self.power, out, weights, **state))


@kernel
def _mix(tape: Tape, a: _Ranking, row: int) -> None:
    scalars, records = a.scalars[a.owner[row]], a.records[a.owner[row]]
    weights = a.weights[row if row < len(a.weights) else 0]
    # Every expert starts with one tick at par.
    prior = scalars[USUAL] / larger(scalars[TICKS], 1.0)
    total = mean = 0.0
    for k in range(len(weights)):
        weight, loss = trust(tape, row, k), records[LOSS, k] + prior
        if weight > 0.0:
            skill = larger((records[PAR, k] + prior) / loss, LEAST) if loss > 0.0 else 1.0
            for _ in range(a.power):
                weight *= skill
            total += weight
            mean += weight * tape.x[row, k]
        weights[k] = weight
    a.out[row] = mean / total
    for k in range(len(weights) if total > 0.0 else 0):
        weights[k] /= total


@kernel
def _learn(tape: Tape, a: _Ranking, row: int) -> None:
    if math.isnan(a.out[row]):
        return
    scalars, records = a.scalars[a.owner[row]], a.records[a.owner[row]]
    ticks = advance(tape, row, scalars, CLOCK, DAY)
    keep, par = exp(a.decay * ticks), gap(tape.y[row], a.out[row])
    scalars[USUAL], scalars[TICKS] = keep * scalars[USUAL] + par * par, keep * scalars[TICKS] + ticks
    for k in range(records.shape[1]):
        if trust(tape, row, k) > 0.0:
            error = gap(tape.y[row], tape.x[row, k])
            records[LOSS, k] = keep * records[LOSS, k] + error * error
            records[PAR, k] = keep * records[PAR, k] + par * par


_run = stage(_mix, _learn)
