"""Exponential weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.families import ForgetfulRule, require_positive
from fcombine.rules.hedge import exponential_weights, mixability_gap
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess

GRADIENT, FORGETTING, GIVEN = range(3)
GAP, TUNED = range(2)
REGRET = 0
TEMPERATURE = 0


@kernel
def forecast(learner: Learner, this: Round) -> float:
    this.notes[TEMPERATURE] = learner.settings[GIVEN] or learner.scalars[TUNED]
    return exponential_weights(learner, this, learner.experts[REGRET], this.notes[TEMPERATURE])


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    regret, r, scalars, kept = learner.experts[REGRET], learner.work[0], learner.scalars, learner.settings[FORGETTING]
    excess(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, r)
    for k in range(len(r)):
        regret[k] = kept * regret[k] + r[k]
        r[k] /= this.confidence[k] or 1.0
    if learner.settings[GIVEN] == 0.0:
        scalars[GAP] = kept * scalars[GAP] + mixability_gap(this.weights, r, this.notes[TEMPERATURE])
        # The bound needs a rate that does not rise when an expert joins.
        scalars[TUNED] = max(kept * scalars[TUNED], scalars[GAP] / math.log(max(this.pool, 2.0)))


@dataclass(frozen=True, kw_only=True)
class ExponentialRule(ForgetfulRule):
    """A rule with a rate η, in one over the loss's units, that tunes itself if `eta` is left out."""

    eta: float | None = None
    gradient: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "eta")

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.forgetting, 1 / self.eta if self.eta else 0.0)


@dataclass(frozen=True, kw_only=True)
class EWA(ExponentialRule):
    """Exponential weights (Hedge), with AdaHedge's rate unless one is given.

    p_k ∝ I_k · prior_k · exp(η R_k). AdaHedge takes η = (ln K)/Δ, where Δ sums the past rounds' mixability gaps
    (1/η) ln Σ p_k exp(η r_k); its regret is at most 2Δ.
    """

    name = "ewa"
    forecast = forecast
    update = update

    def layout(self) -> Layout:
        return Layout(scalars=2, experts=1, work=1, notes=1)
