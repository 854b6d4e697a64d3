"""Follow the leader."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.vector import larger
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.families import ForgetfulRule
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, mix

FORGETTING = 0
SIZE = 0
REGRET = 0
# Totals this close, relative to what was summed, differ by rounding, which must not pick the leader.
TIE = 1e-11


@kernel
def forecast(learner: Learner, this: Round) -> float:
    regret, top = learner.experts[REGRET], -math.inf
    for k in range(len(regret)):
        top = larger(top, regret[k] if this.confidence[k] > 0.0 else -math.inf)
    top -= TIE * learner.scalars[SIZE]
    for k in range(len(regret)):
        this.weights[k] = learner.prior[k] * this.confidence[k] if regret[k] >= top else 0.0
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    regret, r, kept = learner.experts[REGRET], learner.work[0], learner.settings[FORGETTING]
    learner.scalars[SIZE] = larger(kept * learner.scalars[SIZE], excess(learner.loss, this, y, f, False, r))
    for k in range(len(r)):
        regret[k] = kept * regret[k] + r[k]


@dataclass(frozen=True, kw_only=True)
class FTL(ForgetfulRule):
    """Follow the leader: the awake expert with the least loss so far; a baseline.

    Experts are ranked by the rule's regret against each on that expert's own rounds, so sleeping through hard rounds
    gains nothing. Leaders that tie share the weight.
    """

    name = "ftl"
    forecast = forecast
    update = update

    def layout(self) -> Layout:
        return Layout(scalars=1, experts=1, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.forgetting,)
