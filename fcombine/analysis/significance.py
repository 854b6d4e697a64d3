"""Could a difference in loss be luck? Tests on losses that are already summed per forecast origin."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fcombine.core.tape import Floats
from fcombine.errors import InputError

# Losses that agree to this share of their size differ by rounding alone.
ROUNDING = 1e-10
_FEWEST_FOR_A_SET = 8
# The autocorrelation of fewer batches is mostly noise, and acting on it would hide plain differences.
_FEWEST_BATCHES = 20
# arch's range statistic takes time in the cube of the number of forecasters. Its other one is quick, but in a large
# pool it cannot drop even the plainly bad.
_MOST_AT_ONCE = 40


@dataclass(frozen=True)
class Comparison:
    """The mean of loss a minus loss b over `n` origins, its interval, and the two-sided test that it is zero."""

    difference: float
    low: float
    high: float
    statistic: float
    p_value: float
    n: int


def diebold_mariano(loss_a: ArrayLike, loss_b: ArrayLike, horizon: int = 1, level: float = 95) -> Comparison:
    """Test two forecasters for equal accuracy (Diebold and Mariano, 1995). A negative difference favours a.

    The losses have shape (T,), in order of time; an origin where either is NaN is left out. `horizon` is the number of
    origins over which forecasts overlap, and `level` the interval's coverage in percent.

    The variance is the mean square of the differences' B slowest cosine components, so it is never negative, and the
    statistic is referred to Student's t with B degrees of freedom (Lazarus, Lewis, Stock and Watson, 2018).

    >>> diebold_mariano([1.0, 2.0, 3.0], [1.0, 2.0, 3.0]).p_value
    1.0
    """
    from scipy.fft import dct
    from scipy.special import stdtr, stdtrit

    a, b = np.asarray(loss_a, dtype=np.float64), np.asarray(loss_b, dtype=np.float64)
    if a.ndim != 1 or a.shape != b.shape:
        raise InputError(f"the two losses must be series of one length; their shapes are {a.shape} and {b.shape}.")
    if horizon < 1 or not 0 < level < 100:
        raise InputError(f"horizon must be at least 1 and level between 0 and 100; got {horizon} and {level}.")
    shared = ~(np.isnan(a) | np.isnan(b))
    a, b, n = a[shared], b[shared], int(shared.sum())
    with np.errstate(invalid="ignore"):
        d = a - b
        mean = float(d.mean()) if n else np.nan
    if not np.isfinite(mean):
        return Comparison(mean, np.nan, np.nan, np.nan, np.nan, n)
    if n == 1:
        return Comparison(mean, -np.inf, np.inf, 0.0, 1.0, n)
    noise = ROUNDING * np.abs(a).mean()
    if np.abs(d).max() <= noise:
        return Comparison(0.0, 0.0, 0.0, 0.0, 1.0, n)

    centred = d - mean
    terms = _cosine_terms(centred, horizon)
    error = float(np.sqrt(np.mean(dct(centred, norm="ortho")[1 : terms + 1] ** 2) / n))
    if error <= noise / n:
        # Nothing slow varies, which says little about the mean: treat the origins as independent.
        error, terms = float(centred.std(ddof=1) / np.sqrt(n)), n - 1
    if error <= noise / n:
        # A constant difference has no spread to measure. What is left is the chance of n equal signs.
        p_value = 0.5 ** (n - 1)
        reach = 0.0 if p_value < 1 - level / 100 else np.inf
        return Comparison(mean, mean - reach, mean + reach, float(np.copysign(np.inf, mean)), p_value, n)
    statistic = mean / error
    reach = error * float(stdtrit(terms, 0.5 + level / 200))
    return Comparison(mean, mean - reach, mean + reach, statistic, float(2 * stdtr(terms, -abs(statistic))), n)


def lag_one(centred: Floats) -> float:
    """The autocorrelation at lag 1 of a series of mean zero, corrected for its bias and kept within [0, 0.99]."""
    energy = centred @ centred
    rho = centred[1:] @ centred[:-1] / energy if energy > 0 else 0.0
    return float(np.clip(rho + (1 + 4 * rho) / len(centred), 0.0, 0.99))


def batch_means(series: Floats, size: int) -> Floats:
    """The means of consecutive batches; what is left over at the end is dropped."""
    return series[: len(series) // size * size].reshape(-1, size).mean(axis=1)


def _cosine_terms(centred: Floats, horizon: int) -> int:
    """B = 0.4 T^(2/3), cut where persistence or overlap would make the variance more than about 5% too small.

    Persistence cuts it to no less than 0.4 √T: a real gap that is wider in winter looks like a drift that never ends.
    """
    n = len(centred)
    terms = 0.4 * n ** (2 / 3)
    # A slow drift under much noise hardly shows from one origin to the next, but it does between batches.
    batches = batch_means(centred, max(1, round(np.sqrt(n) / 2)))
    for series in (centred, batches) if len(batches) >= _FEWEST_BATCHES else (centred,):
        if rho := lag_one(series - series.mean()):
            terms = min(terms, 0.12 * len(series) * (1 - rho) / np.sqrt(rho))
    return max(1, round(min(max(terms, 0.4 * np.sqrt(n)), 0.4 * n / horizon)))


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values, which bound the chance of any false finding. NaN stays NaN and counts as no test.

    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    adjusted = np.array(p_values, dtype=np.float64)
    # statsmodels' version runs a full garbage collection on each call, which costs a report half a second.
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    adjusted[order] = np.minimum(np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)), 1.0)
    return adjusted


def confidence_set(losses: pd.DataFrame, seed: int = 0, horizon: int = 1) -> pd.Series:
    """The p-value of each column in the model confidence set of Hansen, Lunde and Nason (2011), from `arch`.

    `losses` has a row per origin and a column per forecaster. Those with p ≥ 0.1 form the set that holds the best one
    with 90% confidence. Identical columns get the same p-value. Beyond 40 rivals, the column with the least loss meets
    them in groups, and p-values are multiplied by the number of groups.

    The test needs common rows. Columns join, the fullest first, as long as they share three quarters of the fullest
    one's rows; the others get NaN, as do all when under 8 rows are shared. An infinite loss gets 0.
    """
    values = losses.to_numpy(dtype=np.float64, na_value=np.nan)
    infinite = np.isinf(values).any(axis=0)
    p_values = np.where(infinite, 0.0, np.nan)
    rows, columns = _common_block(~np.isnan(values) & ~infinite)
    if len(columns) and rows.sum() >= _FEWEST_FOR_A_SET:
        block = values[rows][:, columns]
        means = block.mean(axis=0)
        twin = _twins(block)
        distinct, place = np.unique(twin, return_inverse=True)
        found = _bootstrap(block[:, distinct], seed, horizon)[place]
        p_values[columns] = np.where(means - means[twin] > ROUNDING * np.abs(block).mean(axis=0), 0.0, found)
    return pd.Series(p_values, index=losses.columns, name="p_value")


def _common_block(present: np.ndarray) -> tuple[np.ndarray, list[int]]:
    counts = present.sum(axis=0)
    rows, columns = np.ones(len(present), dtype=bool), []
    for column in np.argsort(-counts, kind="stable"):
        if counts[column] and (rows & present[:, column]).sum() >= 0.75 * counts.max():
            rows &= present[:, column]
            columns.append(int(column))
    return rows, sorted(columns)


def _twins(block: Floats) -> np.ndarray:
    """For each column, the best of those that differ from it by a constant: such a pair has no variance to test."""
    centred = np.ascontiguousarray((block - block.mean(axis=0)).T)
    noise = ROUNDING * np.abs(block).mean(axis=0)
    twin = np.full(len(centred), -1)
    for column in np.argsort(block.mean(axis=0), kind="stable"):
        if twin[column] < 0:
            alike = np.flatnonzero((twin < 0) & (np.abs(centred[:, 0] - centred[column, 0]) <= noise[column]))
            twin[alike[np.abs(centred[alike] - centred[column]).max(axis=1) <= noise[column]]] = column
    return twin


def _bootstrap(block: Floats, seed: int, horizon: int) -> Floats:
    n, k = block.shape
    p_values = np.ones(k)
    if k == 1:
        return p_values
    from arch.bootstrap import MCS

    best, *others = np.argsort(block.mean(axis=0), kind="stable")
    groups = np.array_split(others, math.ceil(len(others) / _MOST_AT_ONCE))
    length = min(max(math.isqrt(n), horizon), n // 2)
    for group in groups:
        losses = block[:, [best, *group]]
        # arch asks for a size, on which its p-values do not depend.
        test = MCS(losses / np.abs(losses).mean(), size=0.1, block_size=length, method="R", seed=seed)
        test.compute()
        p_values[group] = np.minimum(len(groups) * test.pvalues["Pvalue"].sort_index().to_numpy()[1:], 1.0)
    return p_values
