"""Exponential weights with a rate per expert."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.families import ForgetfulRule
from fcombine.rules.hedge import exponential_weights
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess

GRADIENT, FORGETTING = range(2)
REGRET, SQUARES = range(2)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    regret, squares, score = learner.experts[REGRET], learner.experts[SQUARES], learner.work[0]
    for k in range(len(score)):
        score[k] = regret[k] / math.sqrt(squares[k]) if squares[k] > 0.0 else 0.0
    return exponential_weights(learner, this, score, 1.0 / math.sqrt(math.log(max(this.pool, 2.0))))


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    r, kept = learner.work[0], learner.settings[FORGETTING]
    excess(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, r)
    for k in range(len(r)):
        learner.experts[REGRET, k] = kept * learner.experts[REGRET, k] + r[k]
        learner.experts[SQUARES, k] = kept * learner.experts[SQUARES, k] + r[k] * r[k]


@dataclass(frozen=True, kw_only=True)
class MLEWA(ForgetfulRule):
    """Exponential weights with a rate per expert that tunes itself.

    p_k ∝ I_k · prior_k · exp(η_k R_k), with η_k = √(ln K / V_k) and V_k = Σ r_k².
    """

    gradient: bool = True

    name = "ml-ewa"
    forecast = forecast
    update = update

    def layout(self) -> Layout:
        return Layout(experts=2, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.forgetting)
