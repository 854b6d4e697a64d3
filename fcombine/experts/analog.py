"""Forecast from what followed similar days: a Gaussian process on the state at the origin, shared by all leads.

If L Lᵀ is the rows' covariance, noise included, then row d's forecast from the rows up to j is
Σ_{i ≤ j} L[d, i] (L⁻¹ y)[i]. So one factorisation gives every origin the forecast of a model refitted there.
"""

import numpy as np

from fcombine.core.tape import Floats
from fcombine.experts.regression import Regression
from fcombine.experts.terms import Design, Terms, scaled, stacked

REACH = 3.0  # the distance between two states over which their likeness fades
NOISE = 0.1  # the variance of a row of full weight, against 1 for the Matérn term


def covariance(x: Floats) -> Floats:
    """Between the columns of `x`: Matérn 3/2, plus a linear term that carries on where no earlier day is like this."""
    products = x.T @ x
    squares = np.diag(products)
    distance = np.sqrt(np.maximum(squares + squares[:, None] - 2 * products, 0)) / REACH
    return (1 + distance) * np.exp(-distance) + 0.1 * products


def online_kernel(x: Floats, y: Floats, weights: Floats, fitted: int, lag: int) -> Floats:
    """As `online_ridge`, but `x` (F, N) and `weights` (N,) serve all the leads of `y` (H, N)."""
    from scipy.linalg import cholesky, solve_triangular

    noisy = covariance(x)
    noisy[np.diag_indices_from(noisy)] += NOISE / np.maximum(weights, 1e-12)
    factor = cholesky(noisy.T, lower=True, overwrite_a=True, check_finite=False)
    white = solve_triangular(factor, y.T, lower=True, check_finite=False)
    return (np.tril(factor[fitted:], fitted - lag) @ white).T


class Analog(Regression):
    name = "analog"
    summary = "What followed similar days: kernel regression on the latest shape and level, and on the calendar."
    memory = 1092
    refit = 364
    leads_at_once = 1440

    def baseline(self, design: Design) -> Floats:
        return design.usual(design.day)

    def terms(self, design: Design) -> Terms:
        terms = [design.level, *scaled(0.4, design.levels()), *design.holidays()]
        terms += scaled(0.7, design.annual(1) + design.weekdays()) + scaled(1.8, design.latest())
        if design.day > 1:
            edges = (0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 18, 21, 24)
            terms += scaled(1.8, design.hours(*edges))
            for back in (design.day, design.cycle - design.day):
                terms += scaled(0.6, design.hours(*edges[::2], back=back))
        return terms

    def solve(self, design: Design, y: Floats, weights: Floats, fitted: int, lag: int) -> Floats:
        # The leads share their weights, so a row counts by how much of the day that holds them is real.
        real = 1 - design.gaps(design.known + lag * design.day, design.day) / design.day
        return online_kernel(stacked(self.terms(design), (1, len(real)))[0], y, weights * real, fitted, lag)
