"""ML-Poly."""

from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.vector import larger
from fcombine.losses import Loss
from fcombine.rules.base import KernelRule, Layout
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, mix

GRADIENT = 0
PEAK = 0
REGRET, SQUARES = range(2)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    regret, squares = learner.experts[REGRET], learner.experts[SQUARES]
    peak = learner.scalars[PEAK] or 1.0
    for k in range(len(this.x)):
        this.weights[k] = this.confidence[k] * larger(regret[k], 0.0) / (peak + squares[k])
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    regret, squares, r = learner.experts[REGRET], learner.experts[SQUARES], learner.work[0]
    largest = excess(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, r)
    learner.scalars[PEAK] = larger(learner.scalars[PEAK], largest * largest)
    for k in range(len(r)):
        regret[k] += r[k]
        squares[k] += r[k] * r[k]


@dataclass(frozen=True, kw_only=True)
class MLPoly(KernelRule):
    """Polynomial weights with a rate per expert; opera's default (MLpol).

    p_k ∝ I_k · max(R_k, 0) / (B + V_k), where R_k and V_k sum expert k's excess losses r and their squares, and B is
    the largest r² so far. Where no awake expert has a positive R_k, p_k ∝ I_k.
    """

    gradient: bool = True

    name = "ml-poly"
    forecast = forecast
    update = update

    def layout(self) -> Layout:
        return Layout(scalars=1, experts=2, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient,)
