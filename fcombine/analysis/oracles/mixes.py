"""Oracles that keep one set of weights throughout."""

import numpy as np
from numpy.typing import ArrayLike

from fcombine.analysis.oracles import solvers
from fcombine.analysis.oracles.problem import Oracle, Problem
from fcombine.core.tape import Floats
from fcombine.losses import Loss

# With sleepers no weight is quite 0, so that a row has a forecast whoever is awake.
_LEAST_WEIGHT = 1e-12


def best_convex(y: ArrayLike, x: ArrayLike, loss: Loss | str = "square", confidence: ArrayLike | None = None) -> Oracle:
    """The fixed weights q ≥ 0, of sum 1, with the least loss.

    With sleepers or confidences I, a row's forecast is Σ I_k q_k x_k / Σ I_k q_k, as in the rules. That problem is not
    convex: the result is a local minimum, no worse than the plain mean or any expert that is always awake.
    """
    return _convex(Problem.checked(y, x, loss, confidence))


def best_linear(
    y: ArrayLike,
    x: ArrayLike,
    loss: Loss | str = "square",
    confidence: ArrayLike | None = None,
    convex: Oracle | None = None,
) -> Oracle:
    """The fixed weights of any sign and sum with the least loss. There is no intercept.

    A sleeping expert repeats the best convex mix f, and one with confidence I forecasts I x + (1 − I) f, so the result
    is never worse than that mix; pass it as `convex` if it is at hand. Under log loss, forecasts are clipped to [0, 1].
    With as many experts as rows the fit is perfect, and means nothing.
    """
    problem = Problem.checked(y, x, loss, confidence)
    convex = convex or _convex(problem)
    rows, seen = problem.scored, problem.seen
    filled = _filled(problem.x, problem.presence, convex.forecast)[:, seen]
    limits = (0.0, 1.0) if problem.loss.name == "log" else (-np.inf, np.inf)
    weights = np.zeros(problem.x.shape[1])
    weights[seen] = solvers.linear(problem.y[rows], filled[rows], problem.loss, convex.weights[seen], limits)
    return problem.oracle("best linear mix", np.clip(filled @ weights[seen], *limits), weights)


def _convex(problem: Problem) -> Oracle:
    rows, seen = problem.scored, problem.seen
    y, x, presence = problem.y[rows], problem.x[rows][:, seen], problem.presence[rows][:, seen]
    weights = np.zeros(problem.x.shape[1])
    if (presence == 1).all():
        weights[seen] = solvers.convex(y, x, problem.loss)
    else:
        weights[seen] = _with_sleepers(y, x, presence, problem.loss)
    return problem.oracle("best convex mix", _mixed(problem.x, problem.presence, weights), weights)


def _with_sleepers(y: Floats, x: Floats, presence: Floats, loss: Loss) -> Floats:
    def mean_loss(weights: Floats) -> float:
        return float(loss.value(y, _mixed(x, presence, weights)).mean())

    experts = x.shape[1]
    uniform = np.full(experts, 1 / experts)
    # Where sleep is rare, the convex problem in which a sleeper repeats the mean is nearly the real one.
    starts = [uniform, solvers.convex(y, _filled(x, presence, _mixed(x, presence, uniform)), loss)]
    if len(constant := np.flatnonzero((presence == 1).all(axis=0))):
        best = constant[loss.value(y[:, None], x[:, constant]).sum(axis=0).argmin()]
        starts.append(1.0 * (np.arange(experts) == best))
    start = min(starts, key=mean_loss)
    errors = np.nan_to_num(x - y[:, None]) * presence
    return min(start, solvers.descend_simplex(y, errors, loss, start, presence, _LEAST_WEIGHT), key=mean_loss)


def _mixed(x: Floats, presence: Floats, weights: Floats) -> Floats:
    """The weighted mean of the awake experts; NaN where there is none."""
    floored = np.maximum(weights, _LEAST_WEIGHT)
    weighted = np.where(presence > 0, x, 0.0) * presence
    mass = presence @ weights
    # The floor serves only where it matters: elsewhere it would let in a trace of a wild expert.
    enough = mass > 1e3 * _LEAST_WEIGHT
    with np.errstate(invalid="ignore"):
        return np.where(enough, weighted @ weights / mass, weighted @ floored / (presence @ floored))


def _filled(x: Floats, presence: Floats, stand_in: Floats) -> Floats:
    if (presence == 1).all():
        return x
    return presence * np.where(presence > 0, x, 0.0) + (1 - presence) * stand_in[:, None]
