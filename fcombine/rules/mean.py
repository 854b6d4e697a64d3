"""The plain mean."""

from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.rules.base import PriorRule
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import learn_nothing, mix


@kernel
def forecast(learner: Learner, this: Round) -> float:
    for k in range(len(this.x)):
        this.weights[k] = learner.prior[k] * this.confidence[k]
    return mix(this)


@dataclass(frozen=True, kw_only=True)
class Mean(PriorRule):
    """The mean of the experts that are awake; it learns nothing.

    p_k ∝ prior_k · I_k, with I the confidences.
    """

    name = "mean"
    forecast = forecast
    update = learn_nothing
