"""Exponential weights at a temperature 1/η, and a grid of a rule's variants that AdaHedge weighs.

A temperature of 0 means that nothing has told the experts apart yet. Unlike the rate it is never infinite.
"""

import math

from fcombine.core.jit import kernel
from fcombine.core.tape import Floats
from fcombine.core.vector import exp, larger, smaller
from fcombine.losses.kernels import LossCode, value
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import exponentiate, gap, mix


@kernel
def exponential_weights(learner: Learner, this: Round, regret: Floats, temperature: float) -> float:
    """The forecast with p_k ∝ I_k · prior_k · exp(R_k / temperature)."""
    for k in range(len(regret)):
        this.weights[k] = learner.log_prior[k] + larger(regret[k] / (temperature or 1.0), -1e300)
    exponentiate(this)
    return mix(this)


@kernel
def mixability_gap(weights: Floats, r: Floats, temperature: float) -> float:
    """(1/η) ln Σ p_k exp(η r_k), for excess losses r whose mean under p is 0."""
    top = total = 0.0
    for k in range(len(r)):
        top = larger(top, r[k])
    if temperature == 0.0 or top == 0.0:
        return top
    for k in range(len(r)):
        total += weights[k] * exp(smaller((r[k] - top) / temperature, 0.0))
    return max(top + temperature * math.log(total), 0.0)


def grid_room(variants: int) -> int:
    """How many scalars a grid keeps: its gap, and each variant's share, regret and latest excess loss."""
    return 1 + 3 * variants


@kernel
def grid_share(grid: Floats, variant: int) -> float:
    """The weight of one variant; they sum to one."""
    return grid[1 + variant] if grid[0] > 0.0 else 3.0 / (len(grid) - 1)


@kernel
def grid_update(grid: Floats, forecasts: Floats, loss: LossCode, y: float, kept: float) -> None:
    """One round of AdaHedge on the losses of the forecasts that the variants issued."""
    n = len(forecasts)
    share, regret, r = grid[1 : 1 + n], grid[1 + n : 1 + 2 * n], grid[1 + 2 * n :]
    first = mixed = 0.0
    for j in range(n):
        share[j] = grid_share(grid, j)
        suffered = value(loss, y, forecasts[j] if gap(forecasts[j], forecasts[0]) != 0.0 else forecasts[0])
        first = suffered if j == 0 else first
        r[j] = first - suffered
        mixed += share[j] * r[j]
    top = -math.inf
    for j in range(n):
        r[j] -= mixed
        regret[j] = kept * regret[j] + r[j]
        top = larger(top, regret[j])
    log_size, total = math.log(max(n, 2)), 0.0
    grid[0] = kept * grid[0] + mixability_gap(share, r, grid[0] / log_size)
    for j in range(n):
        share[j] = exp((regret[j] - top) * log_size / (grid[0] or 1.0))
        total += share[j]
    for j in range(n):
        share[j] /= total
