"""Prod."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.vector import larger, log1p, smaller
from fcombine.losses import Loss
from fcombine.rules.base import Layout, PriorRule
from fcombine.rules.families import require_positive
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, exponentiate, mix
from fcombine.rules.simplex import exists

# The settings end with one rate for all the experts, or one for each.
GRADIENT, SCALE, TUNED, RATES = range(4)
BOUND, VARIANCE, FACTOR = range(3)
LOG_WEIGHT, ENTERED = range(2)
# The note: what the given rates were multiplied by; 0 while the scale is unknown.
PLAYED = 0


@kernel
def _given(learner: Learner, k: int) -> float:
    return learner.settings[min(RATES + k, len(learner.settings) - 1)]


@kernel
def _log_weight(learner: Learner, k: int, log_pool: float) -> float:
    return learner.experts[LOG_WEIGHT, k] if learner.experts[ENTERED, k] > 0.0 else learner.log_prior[k] - log_pool


@kernel
def _factor(learner: Learner) -> float:
    return learner.scalars[FACTOR] or (1.0 / learner.settings[SCALE] if learner.settings[SCALE] > 0.0 else 0.0)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    this.notes[PLAYED], log_pool = _factor(learner), math.log(this.pool)
    for k in range(len(this.x)):
        this.weights[k] = _log_weight(learner, k, log_pool)
    exponentiate(this)
    for k in range(len(this.x)):
        this.weights[k] *= _given(learner, k)
    return mix(this)


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    settings, scalars, r = learner.settings, learner.scalars, learner.work[0]
    largest = excess(learner.loss, this, y, f, settings[GRADIENT] > 0.0, r)
    before = settings[SCALE] if settings[SCALE] > 0.0 else scalars[BOUND]
    bound = scalars[BOUND] = before if settings[SCALE] > 0.0 else max(before, largest)
    if bound == 0.0:
        return
    factor, log_pool = _factor(learner), math.log(this.pool)
    for k in range(len(r)):
        r[k] = smaller(larger(r[k] * (before / bound), -before), before)
        scalars[VARIANCE] += this.weights[k] * r[k] * r[k]
    lowered = 1.0 / bound
    if settings[TUNED] > 0.0:
        lowered = min(lowered, 2.0 * math.sqrt(max(log_pool, math.log(2.0)) / (bound * bound + scalars[VARIANCE])))
    lowered = scalars[FACTOR] = min(lowered, factor or lowered)
    if factor > 0.0:
        for k in range(len(r)):
            if exists(learner, this, k):
                grown = _log_weight(learner, k, log_pool) + log1p(factor * _given(learner, k) * r[k])
                learner.experts[LOG_WEIGHT, k], learner.experts[ENTERED, k] = grown * (lowered / factor), 1.0


@dataclass(frozen=True, kw_only=True)
class ProductRule(PriorRule):
    """A rule that multiplies weights by 1 + η r. Its rates are for |r| ≤ 1, and are divided by the scale B.

    B is `scale`, and an r beyond it is clipped. With no scale, B is the largest |r| so far, as in `adapt-ml-prod`.
    """

    gradient: bool = True
    scale: float | None = None

    forecast = forecast
    update = update

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "scale")

    @property
    def rates(self) -> tuple[float, ...]:
        """One for all the experts or one for each; none if they are to be tuned."""
        return ()

    def layout(self) -> Layout:
        return Layout(scalars=3, experts=2, work=1, notes=1)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.scale, not self.rates, *(self.rates or [0.5]))


@dataclass(frozen=True, kw_only=True)
class Prod(ProductRule):
    """Prod (Cesa-Bianchi, Mansour and Stoltz): one rate, and a regret bound in the squared excess losses.

    p_k ∝ I_k w_k, then w_k ← w_k (1 + η r_k). With `scale=1`, R_k ≤ (ln K)/η + η Σ r_k². If `eta` is left out, it is
    min(1/(2B), √(ln K / (B² + Σ p·r²))), and w is raised to the power η'/η whenever the rate falls.
    """

    eta: float | None = None

    name = "prod"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.eta is None or 0 < self.eta <= 0.5, "eta", "above 0 and at most 0.5")

    @property
    def rates(self) -> tuple[float, ...]:
        return () if self.eta is None else (self.eta,)
