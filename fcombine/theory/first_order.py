"""The classical bounds for exponential weights, fixed share, the regularised leader and gradient descent."""

import numpy as np

from fcombine.core.tape import Floats
from fcombine.rules.ewa import EWA, TEMPERATURE
from fcombine.rules.fixed_share import FixedShare
from fcombine.rules.ftrl import FTRL
from fcombine.rules.ogd import OGD
from fcombine.theory.rounds import Claim, Rounds, before, ratio


def quantity(rounds: Rounds, linearised: bool) -> str:
    """What the sum of the excess losses is called."""
    return f"linearised regret in {rounds.loss} loss" if linearised else f"regret in weighted {rounds.loss} loss"


def _hoeffding(rounds: Rounds, excess: Floats, temperature: Floats, cost: Floats) -> Floats:
    """cost/η + Σ min(η s²/8, s), where s is the spread of a round's losses and η never rises."""
    spread = rounds.highest(excess) + rounds.highest(-excess)
    return temperature * cost + np.cumsum(np.minimum(ratio(spread**2 / 8, temperature, np.inf), spread), axis=1)


def _squared_length(rounds: Rounds, excess: Floats) -> Floats:
    return ((rounds.confidence * excess) ** 2).sum(axis=2, keepdims=True)


def ewa(rule: EWA, rounds: Rounds) -> Claim:
    """Hoeffding's bound at a given rate; for AdaHedge, ln(1/prior_k)/η plus the sum of the mixability gaps."""
    excess, temperature, what = rounds.excess(rule.gradient), rounds.note(TEMPERATURE), quantity(rounds, rule.gradient)
    if rule.eta is not None:
        bound = _hoeffding(rounds, excess, temperature, rounds.cost)
        return Claim("Hoeffding's bound for exponential weights", what, excess, bound)
    top = np.maximum(excess.max(axis=2, keepdims=True), 0.0)
    mixed = (rounds.weights * np.exp(ratio(excess - top, temperature))).sum(axis=2, keepdims=True)
    gaps = np.maximum(top + temperature * np.log(mixed), 0.0)
    return Claim("the AdaHedge bound", what, excess, temperature * rounds.cost + np.cumsum(gaps, axis=1))


def fixed_share(rule: FixedShare, rounds: Rounds) -> Claim:
    """Hoeffding's bound, with ln(1/(1 − α)) a round added to the cost of staying with one expert."""
    assert rule.eta is not None and rule.alpha is not None
    excess = rounds.excess(rule.gradient)
    cost = rounds.cost - (np.cumsum(rounds.real, axis=1) - 1) * np.log1p(-rule.alpha)
    bound = _hoeffding(rounds, excess, np.array(1 / rule.eta), cost)
    return Claim("the fixed-share bound, with no switch", quantity(rounds, rule.gradient), excess, bound)


def ftrl(rule: FTRL, rounds: Rounds) -> Claim:
    """Ω(expert)/η plus each round's stability term, which is Hoeffding's or min(η ‖r‖²/2, √2 ‖r‖)."""
    excess, temperature, what = rounds.excess(rule.gradient), rounds.note(TEMPERATURE), quantity(rounds, rule.gradient)
    theorem = f"the bound for the regularised leader, {rule.regulariser}"
    if rule.regulariser == "entropic":
        return Claim(theorem, what, excess, _hoeffding(rounds, excess, temperature, rounds.cost))
    shares, squares = rounds.exists * rounds.prior / rounds.prior_mass, _squared_length(rounds, excess)
    distance = (1 - 2 * shares + (shares**2).sum(axis=2, keepdims=True)) / 2
    steps = np.minimum(ratio(squares / 2, temperature, np.inf), np.sqrt(2 * squares))
    unless = {"an expert joined after the first round, which moves the regulariser": rounds.joined}
    return Claim(theorem, what, excess, temperature * distance + np.cumsum(steps, axis=1), unless)


def ogd(rule: OGD, rounds: Rounds) -> Claim:
    """1/η_T + Σ η ‖r‖²/2, the simplex being √2 across; and s/η for a round in which newcomers take a share s."""
    excess = rounds.excess(rule.gradient)
    squares = _squared_length(rounds, excess)
    slowness = (
        np.cumsum(rounds.real, axis=1) ** rule.decay * np.sqrt(np.maximum.accumulate(squares, axis=1)) / rule.step
    )
    taken = np.maximum(1 - before(rounds.prior_mass, np.inf) / rounds.prior_mass, 0.0)
    bound = slowness + np.cumsum(ratio(squares / 2, slowness) + taken * slowness, axis=1)
    return Claim("Zinkevich's bound for gradient descent", quantity(rounds, rule.gradient), excess, bound)
