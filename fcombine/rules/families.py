"""Options and refusals that several rules share."""

import math
from dataclasses import dataclass

from fcombine.errors import InputError
from fcombine.losses import Loss
from fcombine.rules.base import PriorRule, Rule


def require_positive(rule: Rule, *names: str) -> None:
    """Refuse these options unless each is a positive number or is left out."""
    for name in names:
        value = getattr(rule, name)
        rule.require(value is None or 0 < value < math.inf, name, "positive")


def refuse_quantiles(rule: Rule, loss: Loss) -> None:
    """For a rule that learns from a symmetric loss of its own, and so would miss the quantile that was asked for."""
    if loss.quantile not in (None, 0.5):
        raise InputError(f"rule {rule.name!r} cannot aim at a quantile, as {loss} asks; use ml-poly or boa.")


@dataclass(frozen=True, kw_only=True)
class Forgetful(Rule):
    """A rule whose sums over the past are multiplied by `forgetting` in each round that its learner learns from."""

    forgetting: float = 1.0

    def __post_init__(self) -> None:
        self.require(0 < self.forgetting <= 1, "forgetting", "above 0 and at most 1, such as 0.99")


@dataclass(frozen=True, kw_only=True)
class ForgetfulRule(Forgetful, PriorRule):
    """A kernel rule that takes both `forgetting` and prior weights."""

    def __post_init__(self) -> None:
        Forgetful.__post_init__(self)
        PriorRule.__post_init__(self)
