"""Oracles that follow one expert at a time."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fcombine.analysis.oracles.problem import Oracle, Problem
from fcombine.analysis.ranking import capped, rank
from fcombine.core.jit import compiled
from fcombine.core.tape import Floats, Ints
from fcombine.errors import check_count
from fcombine.losses import Loss


def best_expert(y: ArrayLike, x: ArrayLike, loss: Loss | str = "square", confidence: ArrayLike | None = None) -> Oracle:
    """The expert with the least loss. Its forecast is NaN where it sleeps, and its loss is over its own rows.

    With sleepers it is the first of `ranking.rank`: among experts awake on more than half as many rows as the most
    constant one, that which loses least to any other on the rows that the two share.
    """
    problem = Problem.checked(y, x, loss, confidence)
    best = int(_ranked(problem)[1][0])
    weights = np.zeros(problem.x.shape[1])
    weights[best] = 1.0
    return problem.oracle("best expert", problem.x[:, best].copy(), weights, expert=best)


def best_switching(
    y: ArrayLike, x: ArrayLike, loss: Loss | str = "square", switches: int = 10, confidence: ArrayLike | None = None
) -> Oracle:
    """The best sequence of experts, down the rows as given, with at most `switches` changes of expert.

    While the expert being followed sleeps, the best-ranked awake one stands in, which counts as no switch. Exact, by
    dynamic programming in O(T·K·m) time and O(√T·K·m) memory beside the input.
    """
    check_count("the number of switches", switches, 0)
    problem = Problem.checked(y, x, loss, confidence)
    losses, order = _ranked(problem)
    awake = problem.presence > 0
    stand_in = order[awake[:, order].argmax(axis=1)]
    covered = losses[np.arange(len(losses)), stand_in[problem.scored]]
    # In order of rank, so that a tie goes to the better expert whatever the order of the columns.
    losses = np.where(awake[problem.scored], losses, covered[:, None])[:, order]
    followed, totals = _solve(np.ascontiguousarray(capped(losses)), int(switches))

    rows = np.arange(len(awake))
    # A row that is not scored follows the same expert as the last one that is.
    path = order[followed][np.maximum(problem.scored.cumsum() - 1, 0)]
    path = np.where(awake[rows, path], path, stand_in)
    forecast = problem.x[rows, path]
    path[np.isnan(forecast)] = -1
    shares = np.bincount(path[problem.scored], minlength=len(order)) / len(losses)
    name = f"best sequence with {switches} switch{'' if switches == 1 else 'es'}"
    return problem.oracle(name, forecast, shares, path=path, loss_by_switches=totals / len(losses))


def _ranked(problem: Problem) -> tuple[Floats, Ints]:
    """The experts' losses on the scored rows, and the experts from best to worst."""
    rows = problem.scored
    losses = problem.loss.value(problem.y[rows, None], problem.x[rows])
    return losses, rank(losses, problem.presence[rows])


def _solve(losses: Floats, switches: int) -> tuple[Ints, Floats]:
    """The best path, and the least total loss with at most 0, 1, ..., `switches` switches.

    Remembering every choice would take T·K·m bytes. Instead the costs are saved at the start of each block of rows,
    and the way back is found a block at a time by running that block again.
    """
    rows, experts = losses.shape
    # With as many switches as the row-by-row best expert makes, more cannot help.
    layers = 1 + min(switches, int(np.count_nonzero(np.diff(losses.argmin(axis=1)))))
    size = math.isqrt(8 * rows)
    starts = range(0, rows, size)
    cost, least = np.zeros((experts, layers)), np.zeros(layers)
    moved, floors = np.empty((size, experts, layers), dtype=np.bool_), np.empty((size, layers), dtype=np.int64)
    saved = []
    for start in starts:
        saved.append(cost.copy())
        _advance(losses[start : start + size], cost, least, moved, floors)
    totals = np.pad(cost.min(axis=0), (0, switches + 1 - layers), mode="edge")

    path = np.empty(rows, dtype=np.int64)
    layer = int(totals.argmin())
    expert = int(cost[:, layer].argmin())
    for start in reversed(starts):
        _advance(losses[start : start + size], np.ascontiguousarray(saved.pop()[:, : layer + 1]), least, moved, floors)
        expert, layer = _retrace(moved, floors, expert, layer, path[start : start + size])
    return path, totals


@compiled
def _advance(losses: Floats, cost: Floats, least: Floats, moved: NDArray[np.bool_], floors: Ints) -> None:
    """Carry `cost[k, j]`, the least loss of a path that ends at k with at most j switches, over some rows.

    `moved[t, k, j]` records that such a path switched into row t, and `floors[t, j − 1]` from which expert.
    """
    experts, layers = cost.shape
    for t in range(len(losses)):
        for j in range(layers):
            least[j] = math.inf
        for k in range(experts):
            for j in range(layers):
                lower = cost[k, j] < least[j]
                floors[t, j] = k if lower else floors[t, j]
                least[j] = cost[k, j] if lower else least[j]
        for k in range(experts):
            loss = losses[t, k]
            cost[k, 0] += loss
            for j in range(layers - 1):
                switch = least[j] < cost[k, j + 1]
                moved[t, k, j + 1] = switch
                cost[k, j + 1] = (least[j] if switch else cost[k, j + 1]) + loss


@compiled
def _retrace(moved: NDArray[np.bool_], floors: Ints, expert: int, layer: int, path: Ints) -> tuple[int, int]:
    for t in range(len(path) - 1, -1, -1):
        path[t] = expert
        if layer > 0 and moved[t, expert, layer]:
            layer -= 1
            expert = floors[t, layer]
    return expert, layer
