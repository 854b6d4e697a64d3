"""The best fixed weights on complete data, by scipy's solvers.

The square loss is a least-squares problem. A loss made of two straight lines is a linear programme. Any other is
minimised by L-BFGS-B from its gradient, starting at the least-squares weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcombine.core.tape import Floats
from fcombine.errors import warn
from fcombine.losses import Loss

Objective = Callable[[Floats], tuple[float, Floats]]

_STEPS = 1000
# A linear programme finishes the job, and needs only to know which rows lie near their kink.
_ROUGH_STEPS = 40
_GAP = 1e-9


class Slopes(NamedTuple):
    """Each row's slope of the loss, where the forecast is below the actual and where it is above."""

    below: Floats
    above: Floats

    def loss(self, errors: Floats) -> Floats:
        return np.maximum(self.below * errors, self.above * errors)


def convex(y: Floats, x: Floats, loss: Loss) -> Floats:
    """The weights on the simplex that minimise the loss of x w."""
    errors = x - y[:, None]
    weights = _least_squares_on_simplex(errors)
    if loss.name == "square":
        return weights
    slopes = _slopes(y, x, loss)
    # A start inside the simplex avoids the infinite slope of a loss such as the log loss at an expert's certainty.
    start = weights if slopes else 0.99 * weights + 0.01 * _shares(errors)
    weights = descend_simplex(y, errors, loss, start, steps=_ROUGH_STEPS if slopes else _STEPS)
    return _exact(errors, np.zeros(len(y)), slopes, weights, simplex=True) if slopes else weights


def linear(y: Floats, x: Floats, loss: Loss, start: Floats, limits: tuple[float, float]) -> Floats:
    """The weights that minimise the loss of x w, clipped to `limits`. Among equals, those nearest to `start`."""
    # In an orthonormal basis, experts that are nearly or exactly collinear slow nothing down.
    sizes = _sizes(x)
    basis, singular, back = np.linalg.svd(x / sizes, full_matrices=False)
    kept = singular > 1e-11 * singular[0]
    origin = x @ start
    unit = np.linalg.norm(y - origin)
    if not unit or not kept.any():
        return start
    basis, target = basis[:, kept] * unit, y - origin
    step = basis.T @ target / unit**2

    def objective(step: Floats) -> tuple[float, Floats]:
        free = origin + basis @ step
        forecast = np.clip(free, *limits)
        return float(loss.value(y, forecast).sum()), (loss.gradient(y, forecast) * (free == forecast)) @ basis

    if loss.name != "square":
        slopes = _slopes(y, x, loss)
        if not objective(step)[0] < objective(0 * step)[0]:
            step = 0 * step
        step = _descend(objective, step, None, _ROUGH_STEPS if slopes else _STEPS)
        if slopes:
            step = _exact(basis, target, slopes, step, simplex=False)
    return start + back[kept].T @ (step * unit / singular[kept]) / sizes


def descend_simplex(
    y: Floats,
    errors: Floats,
    loss: Loss,
    start: Floats,
    presence: Floats | None = None,
    least: float = 0.0,
    steps: int = _STEPS,
) -> Floats:
    """Improve weights q whose forecast is y + errors q / presence q. The ratio leaves only bounds to keep."""
    shares = _shares(errors)
    shares /= shares.max()

    def objective(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * shares
        mass = weights.sum() if presence is None else presence @ weights
        miss = errors @ weights / mass
        slope = loss.gradient(y, y + miss) / mass
        drift = slope @ miss if presence is None else (slope * miss) @ presence
        return float(loss.value(y, y + miss).sum()), (slope @ errors - drift) * shares

    weights = shares * _descend(objective, np.maximum(start / shares, least), least, steps)
    return weights / weights.sum()


def _sizes(columns: Floats) -> Floats:
    sizes = np.sqrt(np.einsum("tk,tk->k", columns, columns))
    return np.where(sizes > 0, sizes, sizes[sizes > 0].min() if sizes.any() else 1.0)


def _shares(errors: Floats) -> Floats:
    """Weights in inverse proportion to the experts' errors: the scale on which a wild expert looks like the others."""
    inverse = 1 / _sizes(errors)
    return inverse / inverse.sum()


def _least_squares_on_simplex(errors: Floats) -> Floats:
    """Minimise ‖E w‖² on the simplex. The w ≥ 0 that minimises ‖E w‖² + c (Σ w − 1)² is a multiple of the answer."""
    from scipy.optimize import nnls

    shares = _shares(errors)
    triangle = np.linalg.qr(errors / _sizes(errors), mode="r")
    system = np.vstack([triangle, shares / shares.max()])
    weights = shares * nnls(system, 1.0 * (np.arange(len(system)) == len(triangle)), maxiter=50 * len(shares))[0]
    return weights / weights.sum()


def _descend(objective: Objective, start: Floats, least: float | None, steps: int) -> Floats:
    """The best point that L-BFGS-B sees. It starts afresh where it stalls, as it does at a kink."""
    from scipy.optimize import minimize

    best, lowest = start, objective(start)[0]
    first = lowest
    if not np.isfinite(first):
        return start
    unit = abs(first) or 1.0

    def watched(point: Floats) -> tuple[float, Floats]:
        nonlocal best, lowest
        with np.errstate(all="ignore"):
            value, slope = objective(point)
        if not (np.isfinite(value) and np.isfinite(slope).all()):
            # Outside the loss's domain. The line search retreats from a high value, but gives up at infinity.
            return first / unit + 1, np.zeros(len(point))
        if value < lowest:
            best, lowest = point.copy(), value
        return value / unit, slope / unit

    while steps > 0:
        before = lowest
        options = {"maxfun": steps, "maxcor": 30, "ftol": 1e-13, "gtol": 1e-10}
        bounds = [(least, None)] * len(start)
        steps -= minimize(watched, best, jac=True, method="L-BFGS-B", bounds=bounds, options=options).nfev
        if before - lowest <= _GAP * unit:
            break
    return best


def _slopes(y: Floats, x: Floats, loss: Loss) -> Slopes | None:
    """The two slopes of a loss that is a V with its tip at the actual; None for any other. A user's own may be one."""
    reach = np.abs(x - y[:, None]).max(axis=1) + np.abs(y) + np.abs(y).mean()
    slopes = Slopes(loss.gradient(y, y - reach), loss.gradient(y, y + reach))
    for forecast in (y - reach, y + reach, y - 1e-4 * reach, y + 1e-4 * reach):
        if not np.allclose(loss.value(y, forecast), slopes.loss(forecast - y), rtol=1e-9, atol=0):
            return None
    return slopes if (slopes.below <= 0).all() and (slopes.above >= 0).all() else None


def _exact(design: Floats, target: Floats, slopes: Slopes, start: Floats, simplex: bool) -> Floats:
    """Minimise the V-shaped loss of design w − target, from a good `start` (after Portnoy and Koenker, 1997).

    Rows far from their kink stay on their side of it, so they are summed into one row for each side. That programme is
    small and its value is a lower bound. Rows that crossed over are taken out of the sums, until none does.
    """
    errors = design @ start - target
    best, lowest = start, slopes.loss(errors).sum()
    if lowest <= _GAP * slopes.loss(-target).sum():
        return start
    unit = lowest / len(errors)
    sizes = _sizes(design)
    # How far a row's error moves when the weights do.
    lever = np.linalg.norm((design - errors[:, None] if simplex else design) / sizes, axis=1)
    nearest = np.argsort(np.abs(errors) / np.maximum(lever, 1e-300))
    above = errors > 0
    sides = np.array([slopes.above * above, slopes.below * ~above]) / unit
    near, count = np.zeros(len(errors), dtype=bool), 300 + 6 * np.count_nonzero(start)
    while True:
        near[nearest[:count]] = True
        sums, scale = sides * ~near, np.maximum(slopes.above, -slopes.below)[near]
        scale[scale == 0] = 1.0
        rows = np.vstack([design[near] * (scale / unit)[:, None], sums @ design])
        ends = np.concatenate([target[near] * scale / unit, sums @ target])
        limits = np.vstack([np.column_stack(slopes)[near] / scale[:, None], [(0, 1), (0, 1)]])
        if (solved := _programme(rows, ends, limits, simplex)) is None:
            warn("the solver could not finish a mix in hindsight, so that oracle's loss may be slightly too high.")
            return best
        weights, bound = solved
        errors = design @ weights - target
        if (total := slopes.loss(errors).sum()) < lowest:
            best, lowest = weights, total
        crossed = ~near & (errors * np.where(above, 1, -1) < 0)
        if lowest - bound * unit <= _GAP * lowest or not crossed.any():
            return best
        if crossed.sum() <= count:
            near |= crossed
        else:
            count *= 2


def _programme(rows: Floats, ends: Floats, limits: Floats, simplex: bool) -> tuple[Floats, float] | None:
    """min over w of max over z within `limits` of z · (rows w − ends), and its value.

    It is solved for z, which makes a constraint per expert instead of one per row; w is then the multipliers.
    """
    from scipy.optimize import linprog

    n, k = rows.shape
    sizes = _sizes(rows[:-2]) / np.sqrt(n)
    system, zeros = (rows / sizes).T, np.zeros(k)
    # On the simplex, one more unknown s is maximised under rowsᵀ z ≥ s. Otherwise rowsᵀ z = 0.
    if simplex:
        ends, limits = np.append(ends, -sizes.min()), np.vstack([limits, (-np.inf, np.inf)])
        constraints = {"A_ub": np.column_stack([-system, sizes.min() / sizes]), "b_ub": zeros}
    else:
        constraints = {"A_eq": system, "b_eq": zeros}
    result = linprog(ends, bounds=limits, method="highs", options={"presolve": False}, **constraints)
    if not result.success:
        return None
    if not simplex:
        return result.eqlin.marginals / sizes, -result.fun
    weights = np.maximum(-result.ineqlin.marginals, 0) / sizes
    return weights / weights.sum(), -result.fun
