"""Online gradient descent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.families import ForgetfulRule, require_positive
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, mix
from fcombine.rules.simplex import joining, project

GRADIENT, FORGETTING, STEP, DECAY = range(4)
ROUNDS, STEEPEST = range(2)
POINT = 0


@kernel
def forecast(learner: Learner, this: Round) -> float:
    kept = joining(learner, this, learner.scalars[ROUNDS] > 0.0, this.weights)
    for k in range(len(this.x)):
        this.weights[k] = this.confidence[k] * (this.weights[k] + kept * learner.experts[POINT, k])
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    settings, scalars, point, r = learner.settings, learner.scalars, learner.experts[POINT], learner.work[0]
    kept = joining(learner, this, scalars[ROUNDS] > 0.0, r)
    for k in range(len(r)):
        point[k] = kept * point[k] + r[k]
    excess(learner.loss, this, y, f, settings[GRADIENT] > 0.0, r)
    squares = 0.0
    for k in range(len(r)):
        squares += r[k] * r[k]
    scalars[ROUNDS] = settings[FORGETTING] * scalars[ROUNDS] + 1.0
    scalars[STEEPEST] = max(settings[FORGETTING] * scalars[STEEPEST], math.sqrt(squares))
    if squares > 0.0:
        step = settings[STEP] / (scalars[ROUNDS] ** settings[DECAY] * scalars[STEEPEST])
        for k in range(len(r)):
            point[k] += step * r[k]
        project(learner, this, point)


@dataclass(frozen=True, kw_only=True)
class OGD(ForgetfulRule):
    """Online gradient descent on the simplex (Zinkevich).

    p_k ∝ I_k q_k, then q ← the projection of q + η r, with η = step · t^−decay / (the largest ‖r‖ so far). The excess
    losses r are the negative gradient less the part that all experts share, so the data's level does not shrink the
    steps. A newcomer starts with its prior share.
    """

    step: float = 1.0
    decay: float = 0.5
    gradient: bool = True

    name = "ogd"
    forecast = forecast
    update = update

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "step")
        self.require(0 <= self.decay <= 1, "decay", "from 0 to 1")

    def layout(self) -> Layout:
        return Layout(scalars=2, experts=1, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.forgetting, self.step, self.decay)
