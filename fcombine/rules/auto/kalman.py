"""A Kalman filter for regression coefficients that drift, one for each series."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcombine.core.jit import job, kernel
from fcombine.core.lanes import lanes
from fcombine.core.tape import DAY, Arrays, Floats, Job, Shapes, Size, Tape
from fcombine.core.vector import exp, larger
from fcombine.rules.auto.stage import Sheet, advance, dot, stage

CLOCK, WIDTH, BATCH, ERROR = range(4)
HUBER = 2.5
# The log of the correlation between the errors of two rows of a batch that are an hour apart.
KINSHIP = math.log(0.8)


class _Filtering(NamedTuple):
    sheet: Sheet
    start: Floats
    out: Floats
    prior: float
    decay: float
    drift: float
    work: Floats
    scalars: Floats
    previous: Floats  # the features of the row learnt last
    coefficients: Floats
    covariance: Floats  # minus the prior's, so that zeros are a fresh state


@dataclass(frozen=True)
class Kalman:
    """A forecast's error is θ·features plus noise, in units. A large surprise counts as noisier, as Huber has it.

    θ starts as N(0, prior² I) and moves each tick: θ ← keep·θ + N(0, (1 − keep² + drift) prior² I).
    """

    prior: float
    keep: float = 1.0
    drift: float = 0.0

    def state_shapes(self, size: Size, features: int) -> Shapes:
        vector = (size.series, features)
        return {
            "scalars": (size.series, 4),
            "previous": vector,
            "coefficients": vector,
            "covariance": (*vector, features),
        }

    def bind(self, tape: Tape, sheet: Sheet, start: Floats, out: Floats, state: Arrays) -> Job:
        """The job that corrects the forecast `start` (N,) into `out` (N,)."""
        prior, decay, work = self.prior**2, math.log(self.keep), np.zeros((2, sheet.features.shape[1]))
        return job(_run, tape, _Filtering(sheet, start, out, prior, decay, float(self.drift), work, **state))


@kernel
def _predict(tape: Tape, a: _Filtering, row: int) -> None:
    correction = dot(a.coefficients[tape.series[row]], a.sheet.features[row], int(a.sheet.width[row]))
    a.out[row] = a.start[row] + a.sheet.unit[row] * correction


@kernel
def _update(tape: Tape, a: _Filtering, row: int) -> None:
    unit, series = a.sheet.unit[row], tape.series[row]
    if not unit > 0.0:
        return
    scalars, coefficients, covariance = a.scalars[series], a.coefficients[series], a.covariance[series]
    scalars[WIDTH] = larger(scalars[WIDTH], a.sheet.width[row])
    width, features, gain = int(scalars[WIDTH]), a.work[0], a.work[1]
    ticks = advance(tape, row, scalars, CLOCK, DAY)
    # Take out what the row before has told already, as generalised least squares does for autocorrelated errors.
    related = tape.timed and ticks > 0.0 and scalars[BATCH] == tape.known[row]
    kinship = exp(KINSHIP * 24.0 * ticks) if related else 0.0
    rescale, previous, own = 1.0 / math.sqrt(1.0 - kinship * kinship), a.previous[series], a.sheet.features[row]
    for j in lanes(width):
        features[j], previous[j] = rescale * (own[j] - kinship * previous[j]), own[j]
    error = (tape.y[row] - a.start[row]) / unit
    target, scalars[ERROR], scalars[BATCH] = rescale * (error - kinship * scalars[ERROR]), error, tape.known[row]
    keep, drift = exp(a.decay * ticks), a.drift * a.prior * ticks
    for j in range(width):
        gain[j] = keep * keep * dot(covariance[j], features, width) + (a.prior + drift) * features[j]
    surprise = target - keep * dot(coefficients, features, width)
    # The rows of one day err together, so each tells less than a row of its own would.
    noise = (1.25 + a.sheet.pace[row] / 4.0) / a.sheet.stress[row]
    variance = noise * larger(1.0, abs(surprise) / HUBER) + dot(gain, features, width)
    for j in range(width):
        line, share = covariance[j], gain[j] / variance
        coefficients[j] = keep * coefficients[j] + share * surprise
        for i in lanes(width):
            line[i] = keep * keep * line[i] - share * gain[i]
        line[j] += drift


_run = stage(_predict, _update)
