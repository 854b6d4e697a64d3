"""The second-order bounds of Gaillard, Stoltz and van Erven (2014) and what follows from them, as pure functions.

r_k is the rule's excess loss over expert k in one round, R = Σ r_k its regret and V = Σ r_k² its variation. Every
function assumes |r_k| ≤ 1: divide losses by their scale going in, and multiply the bound by it coming out. Arguments
are numbers or arrays, and broadcast.
"""

import numpy as np
from numpy.typing import ArrayLike

from fcombine.core.tape import Floats

# Fixed before any data is seen, as the union bound needs. The smallest suits a variation of about 1e18.
_RISK_LEVELS = np.arange(1, 31)


def _floats(*values: ArrayLike) -> tuple[Floats, ...]:
    return tuple(np.asarray(value, dtype=np.float64) for value in values)


def second_order_constants(experts: ArrayLike, rounds: ArrayLike) -> tuple[Floats, Floats]:
    """The a and b with which `adapt-ml-prod` has R ≤ a √V + b against every expert.

    With C = 3 ln K + ln(1 + (K/2e)(1 + ln(T + 1))): a = C/√ln K and b = a + 2C. A lone expert leaves no regret, so
    both are 0 for K = 1.

    >>> [round(float(value), 1) for value in second_order_constants(10, 1000)]
    [6.4, 25.7]
    """
    k, t = _floats(experts, rounds)
    several = k > 1
    log_k = np.log(np.where(several, k, 2.0))
    c = several * (3 * log_k + np.log1p(k / (2 * np.e) * (1 + np.log1p(t))))
    a = c / np.sqrt(log_k)
    return a, a + 2 * c


def second_order_bound(variation: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    """R ≤ a √V + b."""
    v, a, b = _floats(variation, a, b)
    return a * np.sqrt(v) + b


def _solved(slope: ArrayLike, offset: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    """The largest R that R ≤ a √V + b allows where V ≤ slope · R + offset: a quadratic in √V."""
    slope, offset, a, b = _floats(slope, offset, a, b)
    half = slope * a / 2
    return a * (half + np.sqrt(half**2 + slope * b + offset)) + b


def small_excess_bound(shortfall: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    """The bound on R in terms of N = Σ max(−r_k, 0), all that the expert lost to the rule; from V ≤ R + 2N."""
    return _solved(1.0, np.multiply(2.0, shortfall), a, b)


def iid_expected_bound(gap: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    """E R ≤ a²/α + a √(b/α) + b against an expert that leads every other by α > 0 a round in expectation.

    It needs independent losses in [0, 1] and `gradient=false`. It depends on T only through a and b.
    """
    alpha, a, b = _floats(gap, a, b)
    return a**2 / alpha + a * np.sqrt(b / alpha) + b


def iid_probable_bound(gap: ArrayLike, a: ArrayLike, b: ArrayLike, delta: float = 0.05) -> Floats:
    """The bound on R that holds with probability 1 − δ, on the assumptions of `iid_expected_bound`.

    It follows from V ≤ 2R/α + 4 ln(1/δ)/α², which is the cumulative-risk inequality at λ = α/2.
    """
    (alpha,) = _floats(gap)
    return _solved(2 / alpha, -4 * np.log(delta) / alpha**2, a, b)


def cumulative_risk_bound(regret: ArrayLike, variation: ArrayLike, experts: int, delta: float = 0.05) -> Floats:
    """A bound on Σ E[r_k | past] that holds with probability 1 − δ, for all experts and all T at once.

    It is the least of R + λV + ln(1/δ_j)/λ over λ = 2^−j, where δ_j = δ/(K j (j + 1)). It assumes no independence and
    holds for any rule (Wintenberger, 2014).
    """
    r, v = _floats(regret, variation)
    rates = 0.5**_RISK_LEVELS
    prices = np.log(experts * _RISK_LEVELS * (_RISK_LEVELS + 1) / delta) / rates
    least = np.full(v.shape, np.inf)
    for rate, price in zip(rates, prices, strict=True):
        least = np.minimum(least, rate * v + price)
    return r + least


def worst_case_rate(cost: float, rounds: int) -> float:
    """η = √(8 cost / T), with cost = ln K: the best rate for exponential weights against the worst losses in [0, 1]."""
    return float(np.sqrt(8 * cost / rounds))


def worst_case_bound(cost: float, rounds: int) -> float:
    """R ≤ √(T cost / 2) for exponential weights at `worst_case_rate`, with losses in [0, 1] and no gradient."""
    return float(np.sqrt(rounds * cost / 2))


def tracking_cost(experts: int, rounds: int, switches: int) -> float:
    """(m + 1) ln K + (T − 1) H(m/(T − 1)): the nats that name a sequence of T experts with m < T − 1 switches.

    It takes the place of ln K in `worst_case_rate` and `worst_case_bound` for fixed share with α = m/(T − 1), whose
    regret is against every such sequence (Herbster and Warmuth, 1998).
    """
    share = switches / (rounds - 1)
    entropy = -sum(p * np.log(p) for p in (share, 1 - share) if p > 0)
    return float((switches + 1) * np.log(experts) + (rounds - 1) * entropy)
