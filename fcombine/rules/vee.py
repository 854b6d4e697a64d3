"""The Vee algorithm of Kivinen and Warmuth."""

import math
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.vector import exp
from fcombine.rules.base import Layout
from fcombine.rules.loop import Learner, Round
from fcombine.rules.ranges import COEFFICIENT, RATE, SCALED, RangedRule, midpoint, prepare
from fcombine.rules.sorting import rank_awake


@kernel
def forecast(learner: Learner, this: Round) -> float:
    prepare(learner, this)
    points, who, from_below = learner.work[1], learner.work[2], learner.work[3]
    count = rank_awake(learner.work[SCALED], this.confidence, points, who)
    rate, c = this.notes[RATE], this.notes[COEFFICIENT]
    # Σ v_k exp(−η |z − x_k|) at every z = x_i, as one running sum from below and one from above.
    running = z = 0.0
    for i in range(count):
        running = running * exp(rate * (z - points[i])) + this.weights[int(who[i])]
        from_below[i], z = running, points[i]
    lowest, highest = 1.0 + c * (math.log(running) - rate * (1.0 - z)), 1.0
    running = 0.0
    for i in range(count - 1, -1, -1):
        running, z = running * exp(rate * (points[i] - z)), points[i]
        allowance = -c * math.log(from_below[i] + running)
        lowest, highest = max(lowest, z - allowance), min(highest, z + allowance)
        running += this.weights[int(who[i])]
    return midpoint(this, lowest, min(highest, c * (rate * z - math.log(running))))


@dataclass(frozen=True, kw_only=True)
class Vee(RangedRule):
    """The Vee algorithm: Vovk's bound on absolute loss, for actuals of any value.

    With c = 1/(2 ln(2/(1 + e^−η))) and Δ(z) = −c ln Σ v_k exp(−η |z − x_k|), it forecasts the middle of the interval
    from max(z − Δ(z)) to min(z + Δ(z)), z running over 0, 1 and the forecasts. Then Σ |y − f| ≤ c ln(1/prior_k) +
    cη Σ |y − x_k| on the scaled values. A round takes O(K log K).
    """

    name = "vee"
    forecast = forecast

    def layout(self) -> Layout:
        return super().layout()._replace(work=4)
