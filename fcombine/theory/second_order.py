"""Bounds in the squared excess losses, for the Prod family and ML-Poly."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fcombine.core.tape import Floats
from fcombine.rules.adapt_ml_prod import AdaptMLProd
from fcombine.rules.ml_poly import MLPoly
from fcombine.rules.ml_prod import MLProd
from fcombine.rules.prod import PLAYED, ProductRule
from fcombine.theory import bounds
from fcombine.theory.first_order import quantity
from fcombine.theory.rounds import Claim, Rounds, SecondOrder, before, ratio

_PAPER = "Gaillard, Stoltz and van Erven"


@dataclass(frozen=True, eq=False)
class _Scaled:
    """A run's excess losses, with the scale B and the r̄ that a rule of the Prod family learnt from."""

    rule: ProductRule | AdaptMLProd
    rounds: Rounds

    @cached_property
    def excess(self) -> Floats:
        return self.rounds.excess(self.rule.gradient)

    @cached_property
    def peak(self) -> Floats:
        return np.maximum.accumulate(np.abs(self.rounds.confidence * self.excess).max(axis=2, keepdims=True), axis=1)

    @cached_property
    def after(self) -> Floats:
        return self.peak if self.rule.scale is None else np.full_like(self.peak, self.rule.scale)

    @cached_property
    def earlier(self) -> Floats:
        return before(self.after, self.rule.scale or 0.0)

    @cached_property
    def squares(self) -> Floats:
        return (self.rounds.confidence * self.excess * ratio(self.earlier, self.after)) ** 2

    @cached_property
    def entered(self) -> np.ndarray:
        """An expert has a weight and a rate of its own from the first round in which it exists and B is known."""
        return self.rounds.exists & (self.earlier > 0)

    def terms(self, rates: Floats, pool: Floats) -> tuple[Floats, Floats]:
        """What a bound owes to the start, ln(1/w_0)/η_0 plus B if B was unknown; and ln of the most that Σ w can be."""
        entering = self.entered & ~before(self.entered, False)
        first_weights = self.rounds.prior / pool
        start = np.cumsum(np.where(entering, ratio(-np.log(first_weights), rates), 0.0), axis=1)
        falls = self.rounds.real * np.maximum(ratio(before(rates), rates) - 1, 0.0)
        mass = np.cumsum(np.where(entering, first_weights, falls / np.e).sum(axis=2, keepdims=True), axis=1)
        return start + (self.peak if self.rule.scale is None else 0.0), np.log(np.where(mass > 0, mass, 1.0))

    def claim(self, theorem: str, rates: Floats, start: Floats, log_mass: Floats) -> Claim:
        """R_k ≤ ln(1/w_{k,0})/η_{k,0} + Σ η r̄² + ln(Σ w_0 + (1/e) Σ (η/η' − 1))/η_{k,T}, for the rates played."""
        bound = start + np.cumsum(rates * self.squares, axis=1) + ratio(log_mass, rates)
        unless = {}
        if self.rule.scale is not None:
            reason = f"an excess loss was beyond scale={self.rule.scale:g}; raise the scale, or leave it out"
            unless[reason] = self.peak[:, -1, 0] > self.rule.scale * (1 + 1e-12)
        return Claim(f"{_PAPER}, {theorem}", quantity(self.rounds, self.rule.gradient), self.excess, bound, unless)


def prod(rule: ProductRule, rounds: Rounds) -> Claim:
    """With a given scale and rates, and no newcomer, this is (ln K)/η_k + η_k V_k."""
    if isinstance(rule, MLProd) and not rule.rates:
        return adapt_ml_prod(rule.tuned, rounds)
    run = _Scaled(rule, rounds)
    rates = run.entered * rounds.note(PLAYED) * np.array(rule.rates or 0.5)
    theorem = "the ML-Prod bound" if isinstance(rule, MLProd) else "the Prod bound"
    return run.claim(theorem, rates, *run.terms(rates, rounds.pool.astype(float)))


def adapt_ml_prod(rule: AdaptMLProd, rounds: Rounds) -> Claim:
    """The bound for the run, and the a and b of its closed form."""
    run, pool = _Scaled(rule, rounds), np.maximum(rounds.pool, 2.0)
    tuned = np.sqrt(ratio(np.log(pool), run.after**2 + np.cumsum(run.squares, axis=1)))
    lowest = np.minimum.accumulate(np.where(run.entered, tuned, np.inf), axis=1)
    rates = run.entered * np.minimum(ratio(0.5, run.earlier), before(lowest, np.inf))
    start, log_mass = run.terms(rates, pool)
    # Σ η r̄² ≤ 2 √(V ln K) with the last K, and 1/η_T ≤ 2B + √(V / ln K) with the first.
    tuning, scale = np.maximum(log_mass[:, -1], 0.0), run.after[:, -1]
    a, b = 2 * np.sqrt(np.log(pool[:, -1])) + tuning / np.sqrt(np.log(pool[:, 0])), start[:, -1] + 2 * scale * tuning
    published = ~rounds.joined & (rule.scale is not None and rule.prior is None)
    paper_a, paper_b = bounds.second_order_constants(rounds.pool[:, -1], rounds.real.sum(axis=1))
    a, b = np.where(published[:, None], paper_a, a), np.where(published[:, None], paper_b * scale, np.maximum(b, 0.0))
    constants = SecondOrder(np.broadcast_to(a, b.shape), b, published)
    return replace(run.claim("the Adapt-ML-Prod bound", rates, start, log_mass), second_order=constants)


def ml_poly(rule: MLPoly, rounds: Rounds) -> Claim:
    """R_k ≤ √(Φ/η_k), with η_k = 1/(B + V_k) and Φ the sum of η r² over experts and rounds, at the rates played.

    The weights make Σ η_k R_k⁺ r_k vanish, and no rate rises, so a round adds at most Σ η_k r_k² to Σ η_k (R_k⁺)².
    """
    excess = rounds.excess(rule.gradient)
    squares = (rounds.confidence * excess) ** 2
    slowness = np.maximum.accumulate(squares.max(axis=2, keepdims=True), axis=1) + np.cumsum(squares, axis=1)
    played = before(slowness)
    potential = np.cumsum(ratio(squares, np.where(played > 0, played, slowness)).sum(axis=2, keepdims=True), axis=1)
    theorem = "the potential bound for polynomial weights"
    return Claim(theorem, quantity(rounds, rule.gradient), excess, np.sqrt(potential * slowness))
