"""What the rules of Kivinen and Warmuth share: the range that maps a round into [0, 1], the weights and the update.

Weights are v_k ∝ I_k · prior_k · exp(η D_k), where D_k = Σ I_k (L(y, f)/(cη) − L(y, x_k)). With every expert awake
that is the paper's exp(−η · total loss); an expert that sleeps, or has yet to join, is charged L(y, f)/(cη).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fcombine.core.jit import kernel
from fcombine.core.tape import Arrays, Floats, Job, Tape
from fcombine.core.vector import larger, smaller
from fcombine.errors import InputError
from fcombine.losses import Loss, get_loss
from fcombine.losses.kernels import value
from fcombine.rules.base import KernelRule, Layout
from fcombine.rules.families import ForgetfulRule, refuse_quantiles, require_positive
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import ROUNDING, exponentiate, gap, mix

ETA, C, BUDGET, AVERAGES, WIDENS, FORGETTING, GIVEN_LOW, GIVEN_HIGH, LOW_COLUMN, HIGH_COLUMN = range(10)
MISS, LAST_RATE, CHARGED, BEST = range(4)
LEAD = 0
# The notes begin with room for two columns.
LOW, WIDTH, RATE, COEFFICIENT = range(2, 6)
SCALED = 0
# Above this rate, e^−η would come near the floor under the weights.
FASTEST = 100.0
# A user's loss may be infinite, and weights that are all 0 cannot be compared.
_COSTLIEST = 1e12


@kernel
def _envelope(this: Round) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for k in range(len(this.x)):
        if this.confidence[k] > 0.0:
            low, high = min(low, this.x[k]), max(high, this.x[k])
    return low, high


@kernel
def _set_range(learner: Learner, this: Round) -> None:
    settings = learner.settings
    low = this.notes[int(settings[LOW_COLUMN])] if settings[LOW_COLUMN] >= 0.0 else settings[GIVEN_LOW]
    high = this.notes[int(settings[HIGH_COLUMN])] if settings[HIGH_COLUMN] >= 0.0 else settings[GIVEN_HIGH]
    has_low, has_high = abs(low) < math.inf and not low > high, abs(high) < math.inf and not low > high
    lowest, highest = _envelope(this)
    miss = settings[WIDENS] * learner.scalars[MISS]
    if not has_low:
        low = min(lowest - miss, high) if has_high else lowest - miss
    if not has_high:
        high = max(highest + miss, low)
    this.notes[LOW], this.notes[WIDTH] = low, gap(high, low)


@kernel
def _set_rate(learner: Learner, this: Round) -> None:
    settings, rate = learner.settings, learner.settings[ETA]
    if not rate > 0.0:
        budget = settings[BUDGET] if settings[BUDGET] > 0.0 else learner.scalars[BEST] + 1.0
        z = budget / math.log(max(this.pool, 2.0))
        # Example 6's −ln g(z), written so that a small z loses no digits. The proof needs a rate that never rises.
        rate = math.log1p(2.0 * (math.sqrt(1.0 + z) + 1.0) / z)
        rate = min(rate, (learner.scalars[LAST_RATE] or FASTEST) / settings[FORGETTING], FASTEST)
    this.notes[RATE] = rate
    if settings[C] > 0.0:
        this.notes[COEFFICIENT] = settings[C]
    else:
        fall = math.expm1(-rate)
        this.notes[COEFFICIENT] = -1.0 / fall if settings[AVERAGES] > 0.0 else -0.5 / math.log1p(0.5 * fall)


@kernel
def _scaled(this: Round, x: float) -> float:
    return smaller(larger((x - this.notes[LOW]) / (this.notes[WIDTH] or 1.0), 0.0), 1.0)


@kernel
def prepare(learner: Learner, this: Round) -> None:
    """Note the round's range, η and c, fill its weights, and put its forecasts, scaled, into `work[SCALED]`."""
    _set_range(learner, this)
    _set_rate(learner, this)
    for k in range(len(this.x)):
        this.weights[k] = learner.log_prior[k] + this.notes[RATE] * learner.experts[LEAD, k]
        learner.work[SCALED, k] = _scaled(this, this.x[k])
    exponentiate(this)
    mix(this)


@kernel
def midpoint(this: Round, lowest: float, highest: float) -> float:
    """The middle of an interval's part within [0, 1], in the data's units."""
    return this.notes[LOW] + this.notes[WIDTH] * 0.5 * (min(max(lowest, 0.0), 1.0) + min(max(highest, 0.0), 1.0))


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    scalars, lead, kept = learner.scalars, learner.experts[LEAD], learner.settings[FORGETTING]
    lowest, highest = _envelope(this)
    scalars[MISS] = max(kept * scalars[MISS], gap(lowest, y), gap(y, highest))
    if this.notes[WIDTH] == 0.0:
        return
    outcome = _scaled(this, y)
    charge = min(value(learner.loss, outcome, _scaled(this, f)), _COSTLIEST)
    charge /= this.notes[COEFFICIENT] * this.notes[RATE]
    top = -math.inf
    for k in range(len(lead)):
        lead[k] *= kept
        if this.confidence[k] > 0.0:
            own = min(value(learner.loss, outcome, _scaled(this, this.x[k])), _COSTLIEST)
            lead[k] += this.confidence[k] * (charge - own)
        if this.confidence[k] + learner.seen[k] > 0.0:
            top = max(top, lead[k])
    scalars[CHARGED] = kept * scalars[CHARGED] + charge
    scalars[BEST], scalars[LAST_RATE] = max(scalars[CHARGED] - top, 0.0), this.notes[RATE]


def outside(y: Floats, notes: Floats) -> np.ndarray:
    """Whether each actual fell outside the range that its round's notes hold."""
    low, width = notes[..., LOW], notes[..., WIDTH]
    return np.abs(y - low - width / 2) > width / 2 + ROUNDING * (np.abs(low) + width)


@dataclass(frozen=True, kw_only=True)
class RangedRule(ForgetfulRule):
    """A rule for values in [0, 1], run on each round's values scaled to a range that is fixed before the actual.

    `low` and `high` are numbers or names of columns. An end that is left out, or empty in a row, comes from the
    experts: their envelope if `range=envelope`, and by default that envelope widened by the farthest that an actual has
    fallen outside it. Values outside the range are clipped to it. A range of no width forecasts its one value.

    Under absolute loss, η is `eta`; or Example 6's rate for `budget`, a cap on the best expert's total scaled loss; or,
    with neither, that rate for the best total so far plus one.
    """

    eta: float | None = None
    budget: float | None = None
    low: float | str | None = None
    high: float | str | None = None
    range: str = "dynamic"

    default_loss = "absolute"
    update = update
    # Whether the forecast is the weighted mean, and not a point of the allowed interval.
    averages: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "budget")
        self.require(self.eta is None or 0 < self.eta <= FASTEST, "eta", f"above 0 and at most {FASTEST:g}")
        self.require(self.eta is None or self.budget is None, "budget", "left out where eta is given")
        self.require(self.range in ("dynamic", "envelope"), "range", "dynamic or envelope; low and high give any other")
        self.require(self.width is None or 0 < self.width < math.inf, "high", f"above low, which is {self.low}")

    @property
    def width(self) -> float | None:
        """The width of a range that is the same in every round."""
        if self.low is None or self.high is None or isinstance(self.low, str) or isinstance(self.high, str):
            return None
        return self.high - self.low

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(end for end in (self.low, self.high) if isinstance(end, str))

    def own_loss(self, loss: Loss) -> Loss:
        """The loss that the rule learns from and its guarantee speaks of, in a run that is scored by `loss`."""
        return get_loss("absolute")

    def check(self, loss: Loss) -> None:
        refuse_quantiles(self, loss)
        if loss.name == "log" and (self.range != "dynamic" or self.low not in (None, 0) or self.high not in (None, 1)):
            raise InputError(f"rule {self.name!r}: the log loss has the range 0 to 1, so give no low, high or range.")

    def layout(self) -> Layout:
        return Layout(scalars=4, experts=1, work=1, notes=6)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        eta = self.eta or loss.eta
        # A loss that is (c, η)-realisable is so at any lower rate too, with the same product cη.
        c = loss.c * loss.eta / eta if loss.c and loss.eta and eta else None
        ends = self.low, self.high
        given = [None if isinstance(end, str) else end for end in ends]
        places = [self.columns.index(end) if isinstance(end, str) else -1 for end in ends]
        averages = self.averages or loss.name == "log"
        return (eta, c, self.budget, averages, self.range == "dynamic", self.forgetting, *given, *places)

    def bind(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> Job:
        rule = replace(self, low=0.0, high=1.0) if loss.name == "log" else self
        return KernelRule.bind(rule, tape, self.own_loss(loss), state, memo)
