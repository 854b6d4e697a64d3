"""Steps that many rules' kernels share."""

import math

from fcombine.core.jit import kernel
from fcombine.core.tape import Floats
from fcombine.core.vector import exp, larger, smaller
from fcombine.losses.kernels import LossCode, gradient, value
from fcombine.rules.loop import Learner, Round

# A difference this small, relative to the forecast, is rounding. Rules that are free of units would magnify it.
ROUNDING = 1e-14


@kernel
def mix(this: Round) -> float:
    """Scale `this.weights` to sum to one, and return the weighted mean. If all are 0, weigh by confidence alone."""
    total = mean = 0.0
    for k in range(len(this.x)):
        total += this.weights[k]
        mean += this.weights[k] * this.x[k]
    if not total > 0.0:
        total = mean = 0.0
        for k in range(len(this.x)):
            this.weights[k] = this.confidence[k]
            total += this.confidence[k]
            mean += this.confidence[k] * this.x[k]
    share = 1.0 / total
    for k in range(len(this.x)):
        this.weights[k] *= share
    return mean * share


@kernel
def exponentiate(this: Round) -> None:
    """Turn logarithms in `this.weights` into weights times confidences, of which the largest awake is about 1."""
    top = -math.inf
    for k in range(len(this.x)):
        top = larger(top, this.weights[k] if this.confidence[k] > 0.0 else -math.inf)
    for k in range(len(this.x)):
        this.weights[k] = this.confidence[k] * exp(smaller(this.weights[k] - top, 0.0))


@kernel
def gap(a: float, b: float) -> float:
    """a − b, or 0 where they differ by rounding alone."""
    return a - b if abs(a - b) > ROUNDING * abs(b) else 0.0


@kernel
def slope(loss: LossCode, y: float, f: float) -> float:
    """The loss's derivative at the forecast; rounding does not decide on which side of a kink that lies."""
    return gradient(loss, y, f if gap(f, y) != 0.0 else y)


@kernel
def excess(loss: LossCode, this: Round, y: float, f: float, linearised: bool, out: Floats) -> float:
    """Write each expert's excess loss times its confidence into `out`, and return the largest in size.

    That is L'(y, f)·(f − x_k) if `linearised` (the gradient trick), and Σ_j p_j L(y, x_j) − L(y, x_k) otherwise.
    """
    factor, mixed, own = 1.0, f, this.x
    if linearised:
        factor = slope(loss, y, f)
    else:
        mixed, own = 0.0, out
        for k in range(len(out)):
            out[k] = value(loss, y, this.x[k]) if this.confidence[k] > 0.0 else 0.0
            mixed += this.weights[k] * out[k]
    largest = 0.0
    for k in range(len(out)):
        out[k] = factor * this.confidence[k] * gap(mixed, own[k])
        largest = larger(largest, abs(out[k]))
    return largest


@kernel
def learn_nothing(learner: Learner, this: Round, y: float, f: float) -> None:
    """The update of a rule that has no state."""
