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

CLOCK, WIDTH = range(2)
HUBER = 2.5


class _Filtering(NamedTuple):
    sheet: Sheet
    start: Floats
    out: Floats
    prior: float
    decay: float
    drift: float
    gain: Floats
    scalars: Floats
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
        series = size.series
        return {"scalars": (series, 2), "coefficients": (series, features), "covariance": (series, features, features)}

    def bind(self, tape: Tape, sheet: Sheet, start: Floats, out: Floats, state: Arrays) -> Job:
        """The job that corrects the forecast `start` (N,) into `out` (N,)."""
        settings = self.prior**2, math.log(self.keep), float(self.drift)
        return job(_run, tape, _Filtering(sheet, start, out, *settings, np.zeros(sheet.features.shape[1]), **state))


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
    width, features, gain = int(scalars[WIDTH]), a.sheet.features[row], a.gain
    ticks = advance(tape, row, scalars, CLOCK, DAY)
    keep, drift = exp(a.decay * ticks), a.drift * a.prior * ticks
    for j in range(width):
        gain[j] = keep * keep * dot(covariance[j], features, width) + (a.prior + drift) * features[j]
    # The rows of one day err together, so each tells less than a row of its own would.
    noise = (1.0 + a.sheet.pace[row] / 2.0) / a.sheet.stress[row]
    variance = noise * larger(1.0, abs(tape.y[row] - a.out[row]) / (HUBER * unit)) + dot(gain, features, width)
    surprise = (tape.y[row] - a.start[row]) / unit - keep * dot(coefficients, features, width)
    for j in range(width):
        line, share = covariance[j], gain[j] / variance
        coefficients[j] = keep * coefficients[j] + share * surprise
        for i in lanes(width):
            line[i] = keep * keep * line[i] - share * gain[i]
        line[j] += drift


_run = stage(_predict, _update)
