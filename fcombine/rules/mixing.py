"""Steps that many rules' kernels share."""

import math

from fcombine.core.jit import kernel
from fcombine.core.lanes import greatest, lanes, summed, where
from fcombine.core.tape import Floats
from fcombine.core.vector import exp, larger, smaller
from fcombine.losses.kernels import LossCode, gradient, value
from fcombine.rules.loop import Learner, Round

# A difference this small, relative to the forecast, is rounding. Rules that are free of units would magnify it.
ROUNDING = 1e-14


@kernel
def mix(this: Round) -> float:
    """Scale `this.weights` to sum to one, and return the weighted mean. If all are 0, weigh by confidence alone."""
    totals = moments = 0.0
    for k in lanes(len(this.x)):
        totals += this.weights[k]
        moments += this.weights[k] * this.x[k]
    return normalise(this, totals, moments)


@kernel
def normalise(this: Round, totals: float, moments: float) -> float:
    """`mix`, for a kernel that has summed the weights, and the weights times the forecasts, in lanes on its way."""
    if not summed(totals) > 0.0:
        totals = moments = 0.0
        for k in lanes(len(this.x)):
            this.weights[k] = this.confidence[k]
            totals += this.confidence[k]
            moments += this.confidence[k] * this.x[k]
    total = summed(totals)
    mean, share = summed(moments) / total, 1.0 / total
    for k in lanes(len(this.x)):
        this.weights[k] *= share
    return mean


@kernel
def exponentiate(this: Round) -> None:
    """Turn logarithms in `this.weights` into weights times confidences, of which the largest awake is about 1."""
    tops = -math.inf
    for k in lanes(len(this.x)):
        tops = larger(tops, where(this.confidence[k] > 0.0, this.weights[k], -math.inf))
    top = greatest(tops)
    for k in lanes(len(this.x)):
        this.weights[k] = this.confidence[k] * exp(smaller(this.weights[k] - top, 0.0))


@kernel
def gap(a: float, b: float) -> float:
    """a − b, or 0 where they differ by rounding alone."""
    return where(abs(a - b) > ROUNDING * abs(b), a - b, 0.0)


@kernel
def slope(loss: LossCode, y: float, f: float) -> float:
    """The loss's derivative at the forecast; rounding does not decide on which side of a kink that lies."""
    return gradient(loss, y, f) if gap(f, y) != 0.0 else gradient(loss, y, y)


@kernel
def excess_terms(
    loss: LossCode, this: Round, y: float, f: float, linearised: bool, work: Floats
) -> tuple[float, float, Floats]:
    """The a, b and c with which expert k's excess loss is a · gap(b, c[k])."""
    if linearised:
        return slope(loss, y, f), f, this.x
    mixed = 0.0
    for k in range(len(this.x)):
        work[k] = value(loss, y, this.x[k]) if this.confidence[k] > 0.0 else 0.0
        mixed += this.weights[k] * work[k]
    return 1.0, mixed, work


@kernel
def excess(loss: LossCode, this: Round, y: float, f: float, linearised: bool, out: Floats) -> float:
    """Write each expert's excess loss times its confidence into `out`, and return the largest in size.

    That is L'(y, f)·(f − x_k) if `linearised` (the gradient trick), and Σ_j p_j L(y, x_j) − L(y, x_k) otherwise.
    """
    factor, mixed, own = excess_terms(loss, this, y, f, linearised, out)
    largest = 0.0
    for k in lanes(len(this.x)):
        out[k] = r = factor * this.confidence[k] * gap(mixed, own[k])
        largest = larger(largest, abs(r))
    return greatest(largest)


@kernel
def learn_nothing(learner: Learner, this: Round, y: float, f: float) -> None:
    """The update of a rule that has no state."""
