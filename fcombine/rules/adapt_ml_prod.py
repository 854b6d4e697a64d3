"""Adapt-ML-Prod."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.lanes import lanes, where
from fcombine.core.vector import larger, log1p, smaller
from fcombine.losses import Loss
from fcombine.rules.base import Layout, PriorRule
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, exponentiate, mix

GRADIENT, SCALE = range(2)
BOUND, POOL, LOG_POOL = range(3)
LOG_WEIGHT, SQUARES, RATE = range(3)


@kernel
def _log_pool(learner: Learner, this: Round) -> float:
    """ln K; a lone expert counts as two, so that its rate is not 0 when others join."""
    return learner.scalars[LOG_POOL] if this.pool == learner.scalars[POOL] else math.log(max(this.pool, 2.0))


@kernel
def _rate(log_pool: float, bound: float, squares: float) -> float:
    return math.sqrt(smaller(0.25 / (bound * bound), log_pool / (bound * bound + squares)))


@kernel
def forecast(learner: Learner, this: Round) -> float:
    log_weight, rate = learner.experts[LOG_WEIGHT], learner.experts[RATE]
    log_pool = _log_pool(learner, this)
    first_rate = 0.5 / (learner.scalars[BOUND] or 1.0)
    for k in lanes(len(this.x)):
        this.weights[k] = where(rate[k] > 0.0, log_weight[k], learner.log_prior[k] - log_pool)
    exponentiate(this)
    for k in lanes(len(this.x)):
        this.weights[k] *= where(rate[k] > 0.0, rate[k], first_rate)
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    log_weight, squares, rate = learner.experts[LOG_WEIGHT], learner.experts[SQUARES], learner.experts[RATE]
    r, scale = learner.work[0], learner.settings[SCALE]
    largest = excess(learner.loss, this, y, f, learner.settings[GRADIENT] > 0.0, r)
    before = scale if scale > 0.0 else learner.scalars[BOUND]
    after = scale if scale > 0.0 else larger(before, largest)
    learner.scalars[BOUND] = after
    if before == 0.0:
        return
    log_pool = _log_pool(learner, this)
    if this.pool > learner.scalars[POOL]:
        learner.scalars[POOL], learner.scalars[LOG_POOL] = this.pool, log_pool
        for j in range(len(r)):
            if rate[j] == 0.0 and learner.seen[j] + this.confidence[j] > 0.0:
                log_weight[j], rate[j] = learner.log_prior[j] - log_pool, 0.5 / before
    shrink = before / after if after > before else 1.0
    for k in lanes(len(this.x)):
        learnt = smaller(larger(r[k] * shrink, -before), before)
        squares[k] += learnt * learnt
        lowered = smaller(rate[k], _rate(log_pool, after, squares[k]))
        ratio = where(rate[k] > 0.0, lowered / rate[k], 0.0)
        log_weight[k] = (log_weight[k] + log1p(rate[k] * learnt)) * ratio
        rate[k] = lowered


@dataclass(frozen=True, kw_only=True)
class AdaptMLProd(PriorRule):
    """Prod with a rate per expert that tunes itself (Gaillard, Stoltz and van Erven).

    p_k ∝ I_k η_k w_k, then w_k ← (w_k (1 + η_k r̄_k))^(η'_k / η_k), where η and η' are the rates before and after the
    round: η_k = min(1/(2B), √(ln K / (B² + Σ r̄_k²))). Regret against expert k grows like √(Σ r_k² · ln K).

    The paper assumes |r| ≤ 1, which is `scale=1`; an r beyond a given scale B is clipped to it. With no scale, B is the
    largest |r| so far, r̄ = r·B/B' with B' the same after the round, and the first r that is not 0 only sets B.
    A newcomer starts with weight prior/K, and no rate rises when K does.
    """

    gradient: bool = True
    scale: float | None = None

    name = "adapt-ml-prod"
    forecast = forecast
    update = update

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.scale is None or self.scale > 0, "scale", "positive")

    def layout(self) -> Layout:
        return Layout(scalars=3, experts=3, work=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.scale)
