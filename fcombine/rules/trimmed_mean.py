"""The trimmed mean."""

from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.losses import Loss
from fcombine.rules.base import KernelRule, Layout
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import learn_nothing, mix
from fcombine.rules.sorting import rank_awake

TRIM = 0


@kernel
def forecast(learner: Learner, this: Round) -> float:
    values, who = learner.work[0], learner.work[1]
    count = rank_awake(this.x, this.confidence, values, who)
    total = 0.0
    for k in range(len(this.x)):
        this.weights[k] = 0.0
        total += this.confidence[k]
    cut = min(int(learner.settings[TRIM] * count), (count - 1) // 2) * total / count
    first, below, mass = 0, 0.0, 0.0
    for i in range(count):
        mass += this.confidence[int(who[i])]
        # Equal forecasts share what is kept of them, so that the order of the columns decides nothing.
        if i + 1 == count or values[i + 1] > values[i]:
            kept = max(min(below + mass, total - cut) - max(below, cut), 0.0) / mass
            for tied in range(first, i + 1):
                this.weights[int(who[tied])] = kept * this.confidence[int(who[tied])]
            first, below, mass = i + 1, below + mass, 0.0
    return mix(this)


@dataclass(frozen=True, kw_only=True)
class TrimmedMean(KernelRule):
    """The mean without the highest and lowest forecasts; it learns nothing.

    Of n awake experts, ⌊trim · n⌋ are dropped at each end. With confidences, that share of the total confidence is.
    """

    trim: float = 0.2

    name = "trimmed-mean"
    forecast = forecast
    update = learn_nothing

    def __post_init__(self) -> None:
        self.require(0 <= self.trim <= 0.5, "trim", "from 0 to 0.5")

    def layout(self) -> Layout:
        return Layout(work=2)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.trim,)
