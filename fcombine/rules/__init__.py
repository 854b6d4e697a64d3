"""Combining rules, one to a file, and the registry that finds them by name."""

from typing import TypeVar

from fcombine.core.jit import kernel
from fcombine.errors import InputError, unknown
from fcombine.losses import Loss, get_loss
from fcombine.rules import options
from fcombine.rules.adapt_ml_prod import AdaptMLProd
from fcombine.rules.aggregating import Aggregating
from fcombine.rules.auto import Auto
from fcombine.rules.base import KernelRule, Layout, PriorRule, Rule
from fcombine.rules.boa import BOA
from fcombine.rules.ewa import EWA
from fcombine.rules.fixed_share import FixedShare
from fcombine.rules.ftl import FTL
from fcombine.rules.ftrl import FTRL
from fcombine.rules.mean import Mean
from fcombine.rules.median import Median
from fcombine.rules.ml_ewa import MLEWA
from fcombine.rules.ml_poly import MLPoly
from fcombine.rules.ml_prod import MLProd
from fcombine.rules.ogd import OGD
from fcombine.rules.prod import Prod
from fcombine.rules.ridge import Ridge
from fcombine.rules.trimmed_mean import TrimmedMean
from fcombine.rules.vee import Vee
from fcombine.rules.wmc import WMC

__all__ = ["RULES", "KernelRule", "Layout", "PriorRule", "Rule", "get_rule", "kernel", "register", "resolve"]

R = TypeVar("R", bound=type[Rule])

_BUILT_IN: tuple[type[Rule], ...] = (
    Auto, Mean, Median, TrimmedMean, FTL,
    MLPoly, BOA, EWA, MLEWA, FixedShare, OGD, FTRL, Ridge,
    Prod, MLProd, AdaptMLProd, Aggregating, Vee, WMC,
)  # fmt: skip
RULES = {rule.name: rule for rule in _BUILT_IN}


def register(rule: R) -> R:
    """A class decorator that lets strings name a rule of your own in this process."""
    if RULES.get(rule.name) in _BUILT_IN:
        raise InputError(f"{rule.name!r} is the name of a built-in rule; choose another.")
    RULES[rule.name] = rule
    return rule


def get_rule(spec: Rule | str) -> Rule:
    """The rule that a string such as `ml-poly` or `boa:gradient=false` names."""
    if isinstance(spec, Rule):
        return spec
    name, _, text = (piece.strip() for piece in str(spec).partition(":"))
    rule = RULES.get(name) or RULES.get(name.lower().replace("_", "-"))
    if rule is None:
        raise unknown("rule", name, RULES)
    return rule(**options.parsed(rule, rule.name, text))


def resolve(rule: Rule | str, loss: Loss | str | None) -> tuple[Rule, Loss]:
    """A rule and a loss that work together. The default loss is square, unless the rule is made for another."""
    rule = get_rule(rule)
    if "y" in rule.columns:
        raise InputError(f"rule {rule.name!r} cannot read y, the actual; name a column that is known in advance.")
    loss = get_loss(rule.default_loss if loss is None else loss)
    rule.check(loss)
    return rule, loss
