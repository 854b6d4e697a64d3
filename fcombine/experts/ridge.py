"""Ridge regressions that learn from every new row, at the cost of one fit per stretch.

With prior precision P, weights w and the fit's Gram matrix A = Xᵀ w X + P, the new rows Z have the covariance
C = Z A⁻¹ Zᵀ. If L Lᵀ = I + √w C √w and r holds their errors under the fit, then row d's forecast after learning the
new rows up to j is the fit's plus Σ_{i ≤ j} (L⁻¹ √w C)[i, d] (L⁻¹ √w r)[i]. That equals refitting before every row.
"""

import numpy as np

from fcombine.core.tape import Floats

HUBER = 3.0  # errors past this many mean absolute errors count as if they were that large
_FIRST_NOISE = 0.15  # the error's deviation on the unit scale, until there are residuals to tell
_LEAST_NOISE = 1e-4


def _gram(x: Floats, weights: Floats) -> Floats:
    rooted = x * np.sqrt(weights)[:, None, :]
    return rooted @ rooted.transpose(0, 2, 1)


def _solve(gram: Floats, noise: Floats, moments: Floats) -> Floats:
    return np.asarray(np.linalg.solve(gram + noise[:, :, None] ** 2 * np.eye(gram.shape[1]), moments), dtype=float)


def robust_fit(x: Floats, y: Floats, weights: Floats, fitted: int) -> tuple[Floats, Floats, Floats]:
    """From a first fit's residuals: the Gram matrix (H, F, F), the noise (H, 1) and every row's Huber weight (H, N)."""
    old = x[..., :fitted]
    weight = weights[:, :fitted]
    gram = _gram(old, weight)
    noise = np.full((len(x), 1), _FIRST_NOISE)
    first = _solve(gram, noise, old @ (weight * y[:, :fitted])[..., None])
    error = np.abs(y - (first.transpose(0, 2, 1) @ x)[:, 0])
    # A fit to few rows has residuals that are too small, so the first guess keeps the weight of some rows.
    rows = weight.sum(axis=1, keepdims=True)
    typical = ((weight * error[:, :fitted]).sum(axis=1, keepdims=True) + 0.3 * x.shape[1] * noise) / (
        rows + 0.3 * x.shape[1]
    )
    noise = np.maximum(1.25 * typical, _LEAST_NOISE)
    weights = weights / np.maximum(error / (HUBER * typical), 1)
    for lead, lost in enumerate(weight - weights[:, :fitted]):
        outliers = np.flatnonzero(lost)
        gram[lead] -= _gram(old[lead][None, :, outliers], lost[None, outliers])[0]
    return gram, noise, weights


def online_ridge(x: Floats, y: Floats, weights: Floats, fitted: int, lag: int) -> Floats:
    """Forecast the rows after the first `fitted`, each from the rows at least `lag` before it, for H leads at once.

    `x` is (H, F, N) and scaled so that every coefficient has the prior N(0, 1); `y` and `weights` are (H, N) and
    finite. The fit's residuals set each lead's penalty and Huber weights. Returns (H, N - fitted).
    """
    from scipy.linalg import solve_triangular

    old, new = x[..., :fitted], x[..., fitted:]
    gram, noise, weights = robust_fit(x, y, weights, fitted)
    moments = old @ (weights * y)[:, :fitted, None]
    solved = _solve(gram, noise, np.concatenate([moments, new], axis=2))
    products = new.transpose(0, 2, 1) @ solved
    forecast, covariance = products[..., 0].copy(), products[..., 1:]
    root = np.sqrt(weights[:, fitted:, None])
    right = root * np.concatenate([(y[:, fitted:] - forecast)[..., None], covariance], axis=2)
    factors = np.linalg.cholesky(np.eye(new.shape[2]) + right[..., 1:] * root.transpose(0, 2, 1))
    for lead, factor in enumerate(factors):
        white = solve_triangular(factor, right[lead], lower=True, check_finite=False)
        forecast[lead] += white[:, 0] @ np.triu(white[:, 1:], lag)
    return forecast
