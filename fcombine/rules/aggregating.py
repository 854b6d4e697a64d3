"""Vovk's aggregating algorithm: the Generic Algorithm of Kivinen and Warmuth."""

import math
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.errors import InputError
from fcombine.losses import Loss
from fcombine.losses.kernels import ABSOLUTE, SQUARE, LossCode, value
from fcombine.rules.loop import Learner, Round
from fcombine.rules.ranges import AVERAGES, COEFFICIENT, RATE, SCALED, RangedRule, midpoint, prepare


@kernel
def _allowance(learner: Learner, this: Round, outcome: float) -> float:
    """Δ(outcome). The sum is kept as its distance from 1 too, since a square root magnifies any rounding near Δ = 0."""
    total = shortfall = 0.0
    for k in range(len(this.x)):
        if this.weights[k] > 0.0:
            power = -this.notes[RATE] * value(learner.loss, outcome, learner.work[SCALED, k])
            fall = math.expm1(power)
            shortfall += this.weights[k] * fall
            total += this.weights[k] * (1.0 + fall if power > -5.0 else math.exp(power))
    return -this.notes[COEFFICIENT] * (math.log1p(shortfall) if shortfall > -0.5 else math.log(total))


@kernel
def _reach(loss: LossCode, outcome: float, allowance: float) -> float:
    """How far from an outcome of 0 or 1 a forecast may be, at a loss of no more than `allowance`."""
    if loss.kind == SQUARE:
        return math.sqrt(allowance)
    if loss.kind == ABSOLUTE:
        return allowance
    reach, step = 0.0, 0.5
    for _ in range(52):
        if value(loss, outcome, abs(outcome - reach - step)) <= allowance:
            reach += step
        step *= 0.5
    return reach


@kernel
def forecast(learner: Learner, this: Round) -> float:
    prepare(learner, this)
    lowest = highest = 0.0
    if learner.settings[AVERAGES] > 0.0:
        for k in range(len(this.x)):
            lowest += this.weights[k] * learner.work[SCALED, k]
        return midpoint(this, lowest, lowest)
    for side in range(2):
        reach = _reach(learner.loss, float(side), _allowance(learner, this, float(side)))
        lowest, highest = (1.0 - reach, highest) if side else (lowest, reach)
    return midpoint(this, lowest, highest)


@dataclass(frozen=True, kw_only=True)
class Aggregating(RangedRule):
    """Vovk's aggregating algorithm, whose regret under square or log loss does not grow with time.

    With Δ(z) = −c ln Σ v_k exp(−η L(z, x_k)), it forecasts the middle of the f that have L(0, f) ≤ Δ(0) and
    L(1, f) ≤ Δ(1). Then Σ L(y, f) ≤ c ln(1/prior_k) + cη Σ L(y, x_k), on the scaled values. (η, c) is (2, 1/2) for
    square loss, (1, 1) for log loss, and a user's loss brings its own. Under absolute loss the bound needs actuals at
    the ends of the range; `vee` has it for any.
    """

    name = "aggregating"
    default_loss = "square"
    forecast = forecast

    def own_loss(self, loss: Loss) -> Loss:
        return loss

    def check(self, loss: Loss) -> None:
        if loss.name != "absolute":
            if not (loss.c and loss.eta and loss.c > 0 and loss.eta > 0):
                raise InputError(
                    f"rule {self.name!r} needs the square, log or absolute loss, or one of your own with a positive c "
                    f"and eta, but got {loss}; ml-poly takes any loss."
                )
            self.require(self.budget is None, "budget", "left out unless the loss is absolute")
        super().check(loss)
