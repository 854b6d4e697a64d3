"""What follows from a second-order bound: small excess losses, cumulative risk, constant regret on i.i.d. losses."""

import math
from collections.abc import Iterator

import numpy as np

from fcombine.errors import InputError
from fcombine.rules import Rule
from fcombine.theory import bounds
from fcombine.theory.ledger import Ledger

NAMES = (
    "closed form",
    "small excess losses",
    "cumulative risk",
    "i.i.d., in expectation",
    "i.i.d., with high probability",
)


def check_options(gap: float | None, delta: float, scale: float | None) -> None:
    if not 0 < delta < 1:
        raise InputError(f"delta is a probability between 0 and 1, such as 0.05, but got {delta!r}.")
    for name, value in (("gap", gap), ("scale", scale)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number, in the loss's units, but got {value!r}.")


def derive(
    rule: Rule, ledger: Ledger, reason: str, gap: float | None, delta: float, scale: float | None
) -> Iterator[float | str]:
    """For each of `NAMES`, the bound summed over the learners, or why there is none."""
    regret, variation, shortfall, a, b = map(
        ledger.against_rival, (ledger.regret, ledger.variation, ledger.shortfall, ledger.a, ledger.b)
    )
    # The probable bounds must hold for all the learners at once.
    delta /= len(regret)
    reason = reason or ("it follows from the bound of adapt-ml-prod" if np.isnan(a).any() else "")
    largest = np.where(ledger.largest > 0, ledger.largest, 1.0)
    yield reason or bounds.second_order_bound(variation, a, b).sum()
    yield reason or (largest * bounds.small_excess_bound(shortfall / largest, a, b / largest)).sum()

    own_scale = getattr(rule, "scale", None)
    scale = scale or own_scale
    if scale is None:
        yield "it needs a scale, known beforehand, that no excess loss can pass"
    elif ledger.largest.max() > scale * (1 + 1e-12):
        yield f"an excess loss of {ledger.largest.max():g} was beyond the scale {scale:g}"
    else:
        experts = ledger.regret.shape[1]
        yield scale * bounds.cumulative_risk_bound(regret / scale, variation / scale**2, experts, delta).sum()

    if not reason and (getattr(rule, "gradient", True) or ledger.sleepy.any() or not ledger.as_published.all()):
        reason = "it needs gradient=false, a given scale, equal priors and every expert awake throughout"
    if reason or gap is None or own_scale is None:
        yield from [reason or "it needs the gap by which the leader is ahead per round, in expectation"] * 2
    elif gap > own_scale:
        yield from [f"a gap of {gap:g} cannot be, with excess losses within the scale {own_scale:g}"] * 2
    else:
        yield own_scale * bounds.iid_expected_bound(gap / own_scale, a, b / own_scale).sum()
        yield own_scale * bounds.iid_probable_bound(gap / own_scale, a, b / own_scale, delta).sum()
