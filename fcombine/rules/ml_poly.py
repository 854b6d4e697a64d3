"""ML-Poly."""

from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.lanes import greatest, lanes
from fcombine.core.vector import larger
from fcombine.losses import Loss
from fcombine.rules.base import KernelRule, Layout
from fcombine.rules.families import Forgetful
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess_terms, gap, normalise

GRADIENT, FORGETTING = range(2)
PEAK = 0
REGRET, SQUARES = range(2)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    regret, squares = learner.experts[REGRET], learner.experts[SQUARES]
    peak = learner.scalars[PEAK] or 1.0
    totals = moments = 0.0
    for k in lanes(len(this.x)):
        this.weights[k] = weight = this.confidence[k] * larger(regret[k], 0.0) / (peak + squares[k])
        totals += weight
        moments += weight * this.x[k]
    return normalise(this, totals, moments)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    regret, squares = learner.experts[REGRET], learner.experts[SQUARES]
    factor, mixed, own = excess_terms(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, learner.work[0])
    largest, fading = 0.0, 1.0 - learner.settings[FORGETTING]
    for k in lanes(len(this.x)):
        r = factor * this.confidence[k] * gap(mixed, own[k])
        kept = 1.0 - fading * this.confidence[k]
        regret[k] = kept * regret[k] + r
        squares[k] = kept * squares[k] + r * r
        largest = larger(largest, r * r)
    # A branch that is seldom taken lets the next round start before the largest is known.
    if greatest(largest) > learner.scalars[PEAK]:
        learner.scalars[PEAK] = greatest(largest)


@dataclass(frozen=True, kw_only=True)
class MLPoly(Forgetful, KernelRule):
    """Polynomial weights with a rate per expert; opera's default (MLpol).

    p_k ∝ I_k · max(R_k, 0) / (B + V_k), where R_k and V_k sum expert k's excess losses r and their squares, and B is
    the largest r² so far. Where no awake expert has a positive R_k, p_k ∝ I_k. An expert forgets only while awake.
    """

    gradient: bool = True

    name = "ml-poly"
    forecast = forecast
    update = update

    def layout(self) -> Layout:
        return Layout(scalars=1, experts=2, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.forgetting)
