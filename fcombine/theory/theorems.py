"""Which theorem covers which rule. A rule of your own gets a certificate with `claim.register`."""

from functools import singledispatch

from fcombine.rules import Rule
from fcombine.rules.adapt_ml_prod import AdaptMLProd
from fcombine.rules.ewa import EWA
from fcombine.rules.fixed_share import FixedShare
from fcombine.rules.ftrl import FTRL
from fcombine.rules.ml_poly import MLPoly
from fcombine.rules.ogd import OGD
from fcombine.rules.prod import ProductRule
from fcombine.rules.ranges import RangedRule
from fcombine.theory import first_order, second_order, vovk
from fcombine.theory.rounds import Claim, Rounds

_LEARNS_NOTHING = "it learns nothing, so its regret can grow with every round"
_UNPROVEN = {
    "auto": "it adds learnt corrections to the mix of experts, which no theorem here covers; ml-poly has a bound",
    "boa": "its rates include the current round, as opera's do, and the theorem for BOA needs them fixed beforehand",
    "ftl": "following the leader has no worst-case guarantee: an adversary can make it lose every round",
    "mean": _LEARNS_NOTHING,
    "median": _LEARNS_NOTHING,
    "trimmed-mean": _LEARNS_NOTHING,
}


@singledispatch
def claim(rule: Rule, rounds: Rounds) -> Claim:
    """What the rule's theorem says of these rounds."""
    raise TypeError(unproven(rule))


claim.register(RangedRule, vovk.theorem_2)
claim.register(ProductRule, second_order.prod)
claim.register(AdaptMLProd, second_order.adapt_ml_prod)
claim.register(MLPoly, second_order.ml_poly)
claim.register(EWA, first_order.ewa)
claim.register(FixedShare, first_order.fixed_share)
claim.register(FTRL, first_order.ftrl)
claim.register(OGD, first_order.ogd)


def unproven(rule: Rule) -> str:
    """Why no theorem covers the rule, whatever the data; empty if one may."""
    if claim.dispatch(type(rule)) is claim.registry[object]:
        return _UNPROVEN.get(rule.name, "no theorem here covers this rule")
    if isinstance(rule, FixedShare) and None in (rule.eta, rule.alpha):
        return "its theorem needs both eta and alpha to be given, and here they are tuned on the way"
    return ""
