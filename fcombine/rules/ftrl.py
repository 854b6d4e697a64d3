"""Follow the regularised leader."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.ewa import FORGETTING, GIVEN, GRADIENT, REGRET, TEMPERATURE, ExponentialRule
from fcombine.rules.hedge import exponential_weights
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, mix
from fcombine.rules.simplex import prior_shares, project

QUADRATIC = GIVEN + 1
SQUARES = 0


@kernel
def forecast(learner: Learner, this: Round) -> float:
    regret, temperature = learner.experts[REGRET], learner.settings[GIVEN] or math.sqrt(learner.scalars[SQUARES])
    this.notes[TEMPERATURE] = temperature
    if learner.settings[QUADRATIC] == 0.0:
        return exponential_weights(learner, this, regret, temperature)
    prior_shares(learner, this, this.weights)
    for k in range(len(regret)):
        this.weights[k] += regret[k] / (temperature or 1.0)
    project(learner, this, this.weights)
    for k in range(len(regret)):
        this.weights[k] *= this.confidence[k]
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    r, kept, squares = learner.work[0], learner.settings[FORGETTING], 0.0
    largest = excess(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, r)
    for k in range(len(r)):
        learner.experts[REGRET, k] = kept * learner.experts[REGRET, k] + r[k]
        squares += r[k] * r[k]
    squares = squares if learner.settings[QUADRATIC] > 0.0 else largest * largest
    learner.scalars[SQUARES] = kept * learner.scalars[SQUARES] + squares


@dataclass(frozen=True, kw_only=True)
class FTRL(ExponentialRule):
    """Follow the regularised leader on the simplex, with an entropic or a quadratic regulariser.

    p_k ∝ I_k q_k, where q maximises η q·R − Ω(q), and Ω is the relative entropy to the prior or ‖q − prior‖²/2. The
    quadratic one gives poor experts no weight at all. If `eta` is left out, η = 1/√(Σ ‖r‖²), in the norm that suits Ω:
    the largest entry or the Euclidean length.
    """

    regulariser: str = "entropic"

    name = "ftrl"
    forecast = forecast
    update = update

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.regulariser in ("entropic", "quadratic"), "regulariser", "entropic or quadratic")

    def layout(self) -> Layout:
        return Layout(scalars=1, experts=1, work=1, notes=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (*super().settings(loss), self.regulariser == "quadratic")
