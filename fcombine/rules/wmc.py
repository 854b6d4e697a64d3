"""The continuous weighted majority algorithm."""

from dataclasses import dataclass

from fcombine.rules.aggregating import Aggregating
from fcombine.rules.ranges import RangedRule


@dataclass(frozen=True, kw_only=True)
class WMC(RangedRule):
    """Weighted majority for continuous values: the weighted mean, learning from absolute loss.

    f = Σ v_k x_k. Then Σ |y − f| ≤ c ln(1/prior_k) + cη Σ |y − x_k| on the scaled values, with c = 1/(1 − e^−η).
    """

    name = "wmc"
    forecast = Aggregating.forecast
    averages = True
