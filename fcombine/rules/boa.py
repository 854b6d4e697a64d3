"""Bernstein online aggregation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.lanes import greatest, lanes, summed, where
from fcombine.core.vector import exp, larger, smaller
from fcombine.losses import Loss
from fcombine.rules.base import Layout, PriorRule
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess_terms, gap, mix, normalise

GRADIENT = 0
SCORE, SQUARES, RATE = range(3)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    score, rate, weights = learner.experts[SCORE], learner.experts[RATE], this.weights
    tops, untried = -math.inf, 0.0
    for k in lanes(len(weights)):
        tops = larger(tops, where(this.confidence[k] * rate[k] > 0.0, rate[k] * score[k], -math.inf))
        untried += where(rate[k] == 0.0, this.confidence[k], 0.0)
    top, totals, moments = greatest(tops), 0.0, 0.0
    for k in lanes(len(weights)):
        weight = learner.prior[k] * this.confidence[k] * rate[k] * exp(smaller(rate[k] * score[k] - top, 0.0))
        weights[k] = weight
        totals += weight
        moments += weight * this.x[k]
    if summed(untried) == 0.0:
        return normalise(this, totals, moments)
    total, share = summed(totals), 0.0
    for k in lanes(len(weights)):
        share += where(rate[k] > 0.0, learner.prior[k] * this.confidence[k], 0.0)
    factor = summed(share) / total
    for k in lanes(len(weights)):
        fresh = where(rate[k] == 0.0, learner.prior[k] * this.confidence[k], 0.0)
        weights[k] = where(weights[k] > 0.0, weights[k] * factor, fresh)
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    score, squares, rate = learner.experts[SCORE], learner.experts[SQUARES], learner.experts[RATE]
    factor, mixed, own = excess_terms(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, learner.work[0])
    for k in lanes(len(this.x)):
        r = factor * this.confidence[k] * gap(mixed, own[k])
        squares[k] = variation = squares[k] + r * r
        rate[k] = eta = where(variation > 0.0, 1.0 / math.sqrt(2.2 * variation), 0.0)
        score[k] += r - eta * r * r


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
