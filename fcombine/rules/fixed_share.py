"""Fixed share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from fcombine.core.jit import kernel
from fcombine.core.lanes import greatest, lanes, summed
from fcombine.core.tape import Floats
from fcombine.core.vector import exp, larger
from fcombine.losses import Loss
from fcombine.rules.base import Layout, PriorRule
from fcombine.rules.families import require_positive
from fcombine.rules.hedge import grid_room, grid_share, grid_update
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import excess, gap, mix, slope
from fcombine.rules.simplex import joining, prior_shares

# After these, the settings hold each variant's rate and share.
GRADIENT, TUNED, VARIANTS = range(3)
STARTED, ROUNDS, SQUARES, GRID = range(4)
# Rates are in one over the root mean square of the rounds' largest excess losses. FALLING stands for 1/√t: with no
# share it is the variant for streams in which nothing switches, where any fixed rate pays a price in every round.
FALLING = 0.0
RATES, SHARES = (FALLING, 1 / 64, 1 / 16, 1 / 4, 1.0), (0.0, 1e-4, 1e-3, 1e-2, 1e-1)
# With alpha=0 nothing else keeps a weight from reaching 0 for good.
_FLOOR = 1e-150


@kernel
def forecast(learner: Learner, this: Round) -> float:
    newcomers, own = learner.work[0], learner.work[1]
    kept = joining(learner, this, learner.scalars[STARTED] > 0.0, newcomers)
    for k in lanes(len(own)):
        this.weights[k] = 0.0
    for j in range(len(this.notes)):
        total = mean = 0.0
        for k in lanes(len(own)):
            own[k] = this.confidence[k] * (kept * learner.experts[j][k] + newcomers[k])
            total += own[k]
            mean += own[k] * this.x[k]
        this.notes[j] = summed(mean) / summed(total)
        share = grid_share(learner.scalars[GRID:], j) / summed(total)
        for k in lanes(len(own)):
            this.weights[k] += share * own[k]
    return mix(this)


@kernel
def _own_excess(learner: Learner, this: Round, y: float, j: int, shared: Floats, out: Floats) -> None:
    """Variant j's excess losses: at its own forecast, or those of the whole mix measured from its own weights."""
    if learner.settings[GRADIENT] > 0.0:
        factor = slope(learner.loss, y, this.notes[j])
        for k in lanes(len(out)):
            out[k] = factor * this.confidence[k] * gap(this.notes[j], this.x[k])
        return
    total = mean = 0.0
    for k in lanes(len(out)):
        total += learner.experts[j][k] * this.confidence[k]
        mean += learner.experts[j][k] * shared[k]
    offset = summed(mean) / summed(total)
    for k in lanes(len(out)):
        out[k] = shared[k] - this.confidence[k] * offset


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    settings, scalars = learner.settings, learner.scalars
    newcomers, r, shared, prior = learner.work[0], learner.work[1], learner.work[2], learner.work[3]
    largest = excess(learner.loss, this, y, f, settings[GRADIENT] > 0.0, shared)
    scalars[ROUNDS] += largest > 0.0
    scalars[SQUARES] += largest * largest
    unit = math.sqrt(scalars[ROUNDS] / (scalars[SQUARES] or 1.0)) if settings[TUNED] > 0.0 else 1.0
    falling = 1.0 / math.sqrt(scalars[ROUNDS] or 1.0)
    kept = joining(learner, this, scalars[STARTED] > 0.0, newcomers)
    scalars[STARTED] = 1.0
    prior_shares(learner, this, prior)
    for j in range(len(this.notes)):
        v, alpha = learner.experts[j], settings[VARIANTS + 2 * j + 1]
        rate = unit * (settings[VARIANTS + 2 * j] or falling)
        for k in lanes(len(v)):
            v[k] = kept * v[k] + newcomers[k]
        _own_excess(learner, this, y, j, shared, r)
        tops = total = 0.0
        for k in lanes(len(v)):
            tops = larger(tops, r[k])
        top = greatest(tops)
        for k in lanes(len(v)):
            v[k] *= exp(rate * (r[k] - top))
            total += v[k]
        remaining = (1.0 - alpha) / summed(total)
        for k in lanes(len(v)):
            v[k] = larger(remaining * v[k] + alpha * prior[k], _FLOOR * prior[k])
    grid_update(scalars[GRID:], this.notes, learner.loss, y, 1.0)


@dataclass(frozen=True, kw_only=True)
class FixedShare(PriorRule):
    """Exponential weights that hand a share back to every expert, to track a leader that changes.

    p_k ∝ I_k v_k; then v_k ∝ v_k exp(η r_k), and v ← α · prior + (1 − α) v (Herbster and Warmuth). If `eta` or `alpha`
    is left out, a grid of values runs side by side, and AdaHedge weighs them by their losses.
    """

    eta: float | None = None
    alpha: float | None = None
    gradient: bool = True

    name = "fixed-share"
    forecast = forecast
    update = update

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "eta")
        self.require(self.alpha is None or 0 <= self.alpha < 1, "alpha", "from 0 to under 1")

    @property
    def _variants(self) -> list[tuple[float, float]]:
        return list(product(RATES if self.eta is None else [self.eta], SHARES if self.alpha is None else [self.alpha]))

    def layout(self) -> Layout:
        count = len(self._variants)
        return Layout(scalars=GRID + grid_room(count), experts=count, work=4, notes=count)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.gradient, self.eta is None, *(value for variant in self._variants for value in variant))
