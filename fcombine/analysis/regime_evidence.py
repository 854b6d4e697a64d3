"""Tests of whether experts' losses are independent and identically distributed, and of how they are not.

Losses are skewed and heavy-tailed, so dependence and shifts are looked for in their ranks.
"""

import math
from typing import NamedTuple

import numpy as np

from fcombine.analysis.significance import batch_means, lag_one
from fcombine.core.tape import Floats, Ints

_SHORTEST_STRETCH = 12
# At the 2% level that the analysis uses, this makes the second test of `upset` a one-sided 5% test.
_LOOSER = 0.4
_MOST_LAGS = 10


class Finding(NamedTuple):
    """A test's statistic, and its p-value after allowing for all the places where it looked."""

    statistic: float
    p_value: float


NOTHING = Finding(0.0, 1.0)


def scores(series: Floats) -> Floats:
    """Ranks, as quantiles of the normal law and with mean zero."""
    from scipy.special import ndtri
    from scipy.stats import rankdata

    normal = ndtri(rankdata(series) / (len(series) + 1))
    return normal - normal.mean() if np.ptp(normal) else np.zeros(len(series))


def dependence(ranked: list[Floats]) -> Finding:
    """Ljung-Box at lag 1 and up to lag 10 on each series: the strongest, with Bonferroni's correction."""
    from statsmodels.tsa.stattools import acf, q_stat

    found = []
    for series in filter(np.any, ranked):
        # statsmodels' `acorr_ljungbox` takes time in the square of the length; this is the same test by FFT.
        correlations = acf(series, nlags=min(_MOST_LAGS, len(series) // 5), fft=True)[1:]
        statistics, p_values = q_stat(correlations, len(series))
        found += [Finding(float(statistics[lag]), float(p_values[lag])) for lag in (0, -1)]
    statistic, p_value = min(found, key=lambda finding: finding.p_value, default=NOTHING)
    return Finding(statistic, min(1.0, p_value * len(found))) if found else NOTHING


def gap_change(ranked: Floats) -> Finding:
    """The CUSUM test of a constant mean (Ploberger and Krämer, 1992), widened for autocorrelation."""
    from scipy.special import kolmogorov
    from statsmodels.stats.diagnostic import breaks_cusumolsresid

    if not ranked.any():
        return NOTHING
    statistic = float(breaks_cusumolsresid(ranked)[0]) / math.sqrt(inflation(ranked))
    return Finding(statistic, float(kolmogorov(statistic)))


def upset(excess: Floats, ranked: Floats, rivals: int) -> tuple[Finding, int, int]:
    """The stretch in which a rival most clearly took the lead, given its loss minus the leader's; and its ends.

    Two things must hold there, and the p-value is the larger of theirs. The rival does better than in the other rounds:
    a test on ranks, with Bonferroni's correction for all stretches and `rivals`. And its mean loss is below the
    leader's: one test, held to a looser level because only a stretch that passes the first can take it.
    """
    from scipy.special import ndtr, stdtr

    n = len(excess)
    if not ranked.any():
        return NOTHING, 0, n
    starts, lengths, shares = _stretches(n)

    def means(series: Floats) -> Floats:
        sums = np.concatenate([[0.0], np.cumsum(series)])
        return (sums[starts + lengths] - sums[starts]) / lengths

    widening = inflation(ranked)
    effective = lengths / widening
    shift = -means(ranked) / ranked.std() * np.sqrt(effective * n / (n - lengths))
    ahead = -means(excess)
    ahead *= np.sqrt(effective / np.maximum(means(excess**2), 1e-300))
    p_values = np.maximum(stdtr(_freedom(n, widening), -shift) * rivals / shares, ndtr(-ahead) * _LOOSER)
    top = int(np.lexsort((-shift, p_values))[0])
    return Finding(float(shift[top]), min(1.0, float(p_values[top]))), int(starts[top]), int(starts[top] + lengths[top])


def _freedom(n: int, widening: float) -> float:
    """The stronger the autocorrelation, the less surely it is measured; Student's t allows for that."""
    return max(2.0, n / (2 * widening))


def _stretches(n: int) -> tuple[Ints, Ints, Floats]:
    """Overlapping stretches from 70% of the rounds down to a 64th: starts, lengths, and shares of the test's level."""
    sizes = [size for j in range(1, 13) if (size := round(n * 0.5 ** (j / 2))) >= _SHORTEST_STRETCH]
    starts = [np.linspace(0, n - size, math.ceil(3 * (n - size) / size) + 1).astype(np.int64) for size in sizes]
    counts = np.array([len(row) for row in starts])
    return np.concatenate(starts), np.repeat(sizes, counts), np.repeat(1 / (counts * len(sizes)), counts)


def inflation(ranked: Floats) -> float:
    """How many times larger the variance of a long mean is than if rounds were independent, shifts of level aside.

    A shift looks like strong autocorrelation, and would hide itself in a plain estimate. So batch means are fitted by
    steps plus an AR(1), the number of steps is chosen by a penalised likelihood, and only what is left counts.
    """
    size = max(2, round(math.sqrt(len(ranked)) / 3))
    batches = batch_means(ranked, size)
    n = len(batches)
    fits = _step_fits(batches)
    # Runs in a persistent series pass for steps, so a step must explain more where even the finest fit leaves runs.
    persistence = lag_one(ranked[: n * size] - np.repeat(batches - fits[-1], size))
    penalty = (1.1 + 3 * persistence) * np.log(n)
    least, long_run = np.inf, 0.0
    for steps, residuals in enumerate(fits):
        rho = min(0.97, lag_one(residuals) + 2 * steps / n)
        shocks = np.mean((residuals[1:] - lag_one(residuals) * residuals[:-1]) ** 2) * n / (n - 2 * steps - 1)
        criterion = n * np.log(max(shocks, 1e-12)) + penalty * steps
        if criterion < least:
            least, long_run = criterion, shocks / (1 - rho) ** 2
    return max(1.0, long_run * size / ranked.var())


def _step_fits(series: Floats, shortest: int = 3) -> list[Floats]:
    """The residuals of the least-squares fits with 0, 1, 2, ... steps, by dynamic programming."""
    n = len(series)
    sums = np.concatenate([[0.0], np.cumsum(series)])
    lengths = np.arange(n + 1) - np.arange(n + 1)[:, None]
    explained = np.where(lengths >= shortest, (sums - sums[:, None]) ** 2 / np.maximum(lengths, 1), -np.inf)
    best, fits = explained[0], []
    previous: list[Ints] = []
    for _ in range(min(40, max(1, n // 5))):
        edges = [n]
        for starts in reversed(previous):
            edges.append(starts[edges[-1]])
        cuts = np.array([0, *reversed(edges)])
        fits.append(series - np.repeat(np.diff(sums[cuts]) / np.diff(cuts), np.diff(cuts)))
        totals = best[:, None] + explained
        previous.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    return fits
