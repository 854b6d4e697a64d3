"""Bernstein online aggregation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.vector import exp, larger, smaller
from fcombine.losses import Loss
from fcombine.rules.base import Layout, PriorRule
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, mix

GRADIENT = 0
SCORE, SQUARES, RATE = range(3)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    score, rate, weights = learner.experts[SCORE], learner.experts[RATE], this.weights
    top, untried = -math.inf, 0.0
    for k in range(len(weights)):
        top = larger(top, rate[k] * score[k] if this.confidence[k] * rate[k] > 0.0 else -math.inf)
        untried += this.confidence[k] if rate[k] == 0.0 else 0.0
    for k in range(len(weights)):
        weights[k] = learner.prior[k] * this.confidence[k] * rate[k] * exp(smaller(rate[k] * score[k] - top, 0.0))
    if untried > 0.0:
        total = share = 0.0
        for k in range(len(weights)):
            total += weights[k]
            share += learner.prior[k] * this.confidence[k] if rate[k] > 0.0 else 0.0
        for k in range(len(weights)):
            weights[k] = (
                weights[k] * share / total
                if weights[k] > 0.0
                else learner.prior[k] * this.confidence[k] * (rate[k] == 0.0)
            )
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    score, squares, rate = learner.experts[SCORE], learner.experts[SQUARES], learner.experts[RATE]
    r = learner.work[0]
    excess(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, r)
    for k in range(len(r)):
        squares[k] += r[k] * r[k]
        rate[k] = 1.0 / math.sqrt(2.2 * squares[k]) if squares[k] > 0.0 else 0.0
        score[k] += r[k] - rate[k] * r[k] * r[k]


@dataclass(frozen=True, kw_only=True)
class BOA(PriorRule):
    """Bernstein online aggregation (Wintenberger), with opera's rates.

    With r the excess losses and V_k = Σ r_k², this round included: η_k = 1/√(2.2 V_k), S_k += r_k − η_k r_k², and
    p_k ∝ I_k · prior_k · η_k exp(η_k S_k). An expert whose V_k is still 0 has no rate, and gets its prior share.
    """

    gradient: bool = True

    name = "boa"
    forecast = forecast
    update = update

    def layout(self) -> Layout:
        return Layout(experts=3, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient,)
