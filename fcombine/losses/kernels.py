"""The losses as compiled code sees them. One type stands for every loss, so a rule is compiled once for all."""

import math
from typing import NamedTuple

from fcombine.core.jit import compiled, kernel
from fcombine.core.tape import Floats
from fcombine.core.vector import call

SQUARE, ABSOLUTE, PERCENTAGE, PINBALL, LOG, CUSTOM = range(6)
# A forecast of exactly 0 or 1 that is wrong costs ln(1 / CERTAINTY) under log loss, not infinity.
CERTAINTY = 1e-15


class LossCode(NamedTuple):
    """Which loss, with the pinball loss's quantile or the addresses of a user's two functions."""

    kind: int
    quantile: float = 0.5
    value_address: int = 0
    gradient_address: int = 0


@kernel
def value(loss: LossCode, y: float, f: float) -> float:
    """The loss of forecasting `f` when the actual is `y`."""
    if loss.kind == SQUARE:
        return (f - y) * (f - y)
    if loss.kind == ABSOLUTE:
        return abs(f - y)
    if loss.kind == PERCENTAGE:
        return abs(f - y) / abs(y)
    if loss.kind == PINBALL:
        return ((y < f) - loss.quantile) * (f - y)
    if loss.kind == LOG:
        return _surprise(y, f) + _surprise(1.0 - y, 1.0 - f)
    return call(loss.value_address, y, f)


@kernel
def gradient(loss: LossCode, y: float, f: float) -> float:
    """The derivative of the loss in `f`."""
    if loss.kind == SQUARE:
        return 2.0 * (f - y)
    if loss.kind == ABSOLUTE:
        return 1.0 * (f > y) - (f < y)
    if loss.kind == PERCENTAGE:
        return (1.0 * (f > y) - (f < y)) / abs(y)
    if loss.kind == PINBALL:
        return (y < f) - loss.quantile
    if loss.kind == LOG:
        return (1.0 - y) / max(1.0 - f, CERTAINTY) - y / max(f, CERTAINTY)
    return call(loss.gradient_address, y, f)


@kernel
def _surprise(share: float, probability: float) -> float:
    return share * math.log(share / max(probability, CERTAINTY)) if share > 0.0 else 0.0


@compiled
def evaluate(loss: LossCode, slope: bool, y: Floats, f: Floats) -> None:
    """Replace each forecast in `f` by its loss, or by the gradient if `slope`; NaN where it or the actual is NaN."""
    for i in range(len(f)):
        if math.isnan(y[i]) or math.isnan(f[i]):
            f[i] = math.nan
        else:
            f[i] = gradient(loss, y[i], f[i]) if slope else value(loss, y[i], f[i])
