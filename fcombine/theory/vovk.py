"""Theorem 2 of Kivinen and Warmuth, for `aggregating`, `vee` and `wmc`."""

import numpy as np

from fcombine.core.tape import Floats
from fcombine.losses import Loss, kernels
from fcombine.rules.aggregating import Aggregating
from fcombine.rules.mixing import ROUNDING
from fcombine.rules.ranges import COEFFICIENT, LOW, RATE, WIDTH, RangedRule, outside
from fcombine.theory.rounds import Claim, Fails, Rounds, ratio

# The log loss of a probability of 1e-9. Nearer to certainty, the cap on the loss and rounding show in the regret.
_SUREST = 20.7


def theorem_2(rule: RangedRule, rounds: Rounds) -> Claim:
    """Regret ≤ c ln(1/prior_k) + (cη − 1) Σ L_k, on values scaled and clipped to each round's range.

    Where η falls on the way, the same potential gives regret ≤ ln(1/prior_k)/η_T + Σ L(y, f) (1 − 1/(cη)).
    """
    loss = rule.own_loss(rounds.loss)
    low, width, rate, c = (rounds.note(place) for place in (LOW, WIDTH, RATE, COEFFICIENT))
    y, f, x = (np.clip(ratio(values - low, width), 0, 1) for values in (rounds.y, rounds.forecast, rounds.x))
    ours, theirs = loss.value(y, f), np.where(rounds.awake, loss.value(y, x), 0.0)
    rounding = ROUNDING * (np.abs(low) + width)
    excess = np.where(rounds.awake & (np.abs(f - x) * width > rounding), ours - theirs, 0.0)
    steady = np.logical_and.accumulate(rate == rate[:, :1], axis=1)
    bound = c * rounds.cost + (c * rate - 1) * np.cumsum(rounds.confidence * theirs, axis=1)
    theorem = "Kivinen and Warmuth, Theorem 2"
    if not steady.all():
        falling = rounds.cost / rate + np.cumsum(rounds.confidence * ours * (1 - 1 / (c * rate)), axis=1)
        bound = np.where(steady, bound, falling)
    if rule.eta is None and rule.budget is None and loss.eta is None:
        theorem += ", for a falling rate"
    quantity, unit = f"regret in {loss} loss", 1.0
    if rule.width is not None and loss.name in ("square", "absolute"):
        unit = float(loss.value(0.0, rule.width))
    elif rounds.loss.name != "log":
        quantity += ", each round scaled to its range"
    clipped = rounds.real[..., 0] & outside(rounds.y[..., 0], rounds.notes)
    unless = _unmet(rule, loss, rounds, y, ours, theirs) if isinstance(rule, Aggregating) else {}
    return Claim(theorem, quantity, unit * excess, unit * bound, unless, int(clipped.sum()))


def _unmet(rule: Aggregating, loss: Loss, rounds: Rounds, y: Floats, ours: Floats, theirs: Floats) -> dict[str, Fails]:
    """The Generic Algorithm guards against the outcomes 0 and 1 alone; when does that not cover the actual?"""
    unless: dict[str, Fails] = {}
    if loss.eta and rule.eta and rule.eta > loss.eta:
        unless[f"eta is above {loss.eta:g}, the highest rate at which the {loss} loss is known to be realisable"] = True
    if loss.code.kind == kernels.ABSOLUTE:
        reason = "under absolute loss the theorem needs every actual at an end of the range; vee takes any actual"
        unless[reason] = ((y > ROUNDING) & (y < 1 - ROUNDING)).any(axis=(1, 2))
    elif loss.code.kind == kernels.LOG:
        wrong = np.maximum(loss.value(np.ceil(y), rounds.forecast), loss.value(np.floor(y), rounds.forecast))
        reason = "a forecast was all but certain and wrong, where the log loss is infinite and is capped here"
        unless[reason] = (wrong > _SUREST).any(axis=(1, 2))
    elif loss.code.kind == kernels.CUSTOM:
        likelihood = (rounds.weights * np.exp(-rounds.note(RATE) * theirs)).sum(axis=2, keepdims=True)
        short = ~(likelihood <= np.exp(-ours / rounds.note(COEFFICIENT)) * (1 + 1e-9))
        reason = f"L(y, f) ≤ Δ(y) failed in a round, so the {loss} loss is not realisable with its c and eta"
        unless[reason] = (short & rounds.real).any(axis=(1, 2))
    return unless
