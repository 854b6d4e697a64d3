"""Scores of forecasts against actuals: point errors, regret, intervals and the daily peak.

`y` is (N,) with no NaN, `forecasts` and `losses` are (N, F) with NaN for asleep, and `groups` (N,) counts from 0. Only
NaN is left out of a score: an infinite forecast gives an infinite one.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fcombine.core.tape import Floats, Ints


def totals(values: np.ndarray, groups: Ints | None = None) -> Floats:
    """Each column's sum in each group, (G, F), with NaN as 0. With no groups, G is 1."""
    filled = np.where(np.isnan(values), 0.0, values)
    if groups is None:
        return filled.sum(axis=0, keepdims=True)
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ filled


@np.errstate(all="ignore")
def means(values: Floats, groups: Ints | None = None) -> Floats:
    """Each column's mean in each group; NaN where it has no value."""
    return totals(values, groups) / totals(~np.isnan(values), groups)


@np.errstate(all="ignore")
def point_scores(y: Floats, forecasts: Floats, losses: Floats, groups: Ints | None = None) -> dict[str, Floats]:
    """`n`, `rmse`, `mae`, `mape`, `bias` and the mean `loss`, each (G, F).

    `mape` is in percent, and NaN unless every actual is positive. `bias` is the forecast minus the actual.

    >>> y, f = np.array([10.0, 20.0]), np.array([[11.0], [17.0]])
    >>> {name: round(value.item(), 2) for name, value in point_scores(y, f, (f - y[:, None]) ** 2).items()}
    {'n': 2, 'rmse': 2.24, 'mae': 2.0, 'mape': 12.5, 'bias': -1.0, 'loss': 5.0}
    """
    errors = forecasts - y[:, None]
    n, misses = totals(~np.isnan(errors), groups), np.abs(errors)
    return {
        "n": n.astype(np.int64),
        "rmse": np.sqrt(totals(errors**2, groups) / n),
        "mae": totals(misses, groups) / n,
        "mape": 100 * totals(misses / y[:, None], groups) / n if (y > 0).all() else np.full(n.shape, np.nan),
        "bias": totals(errors, groups) / n,
        "loss": totals(losses, groups) / n,
    }


def paired(losses: Floats, benchmark: Floats, groups: Ints | None = None) -> tuple[Floats, Floats]:
    """Each column's total loss and the benchmark's (N,), on the rows that the two share; NaN where there are none."""
    shared = ~(np.isnan(losses) | np.isnan(benchmark)[:, None])
    met = totals(shared, groups) > 0
    own, other = (totals(np.where(shared, side, 0.0), groups) for side in (losses, benchmark[:, None]))
    return np.where(met, own, np.nan), np.where(met, other, np.nan)


@np.errstate(invalid="ignore")
def regret(losses: Floats, benchmark: Floats, groups: Ints | None = None) -> Floats:
    """Each column's total loss minus the benchmark's, on the rows that the two share."""
    return np.subtract(*paired(losses, benchmark, groups))


def interval_scores(y: Floats, low: Floats, high: Floats, level: float) -> dict[str, float]:
    """How a central interval of `level` percent did, on the rows that have both bounds.

    `coverage`, `below` and `above` are in percent. `interval_score` is the width plus 2/α times any miss, for
    α = 1 − level/100, and `pinball` the mean of the two bounds' pinball losses, which is α/4 of that.

    >>> scores = interval_scores(np.array([0.0, 3.0]), np.full(2, -1.0), np.full(2, 1.0), 80)
    >>> scores["coverage"], round(scores["interval_score"], 2)
    (50.0, 12.0)
    """
    alpha, width = 1 - level / 100, high - low
    score = width + 2 / alpha * (np.maximum(low - y, 0) + np.maximum(y - high, 0))
    parts = {
        "coverage": 100.0 * ((low <= y) & (y <= high)),
        "below": 100.0 * (y < low),
        "above": 100.0 * (y > high),
        "width": width,
        "pinball": score * alpha / 4,
        "interval_score": score,
    }
    rows = pd.DataFrame(parts)[~(np.isnan(low) | np.isnan(high))]
    return {"n": len(rows), **rows.mean(skipna=False).to_dict()}


@np.errstate(all="ignore")
def daily_scores(y: Floats, forecasts: Floats, days: Ints, hours: Floats, step: float) -> dict[str, Floats]:
    """Errors in each day's peak, its hour and the day's energy, each (F,), on the days that a column covers in full.

    Rows come in order of time, in whole `days`, `step` hours apart and at these elapsed `hours`. Energy is the values'
    sum times the step. `peak_hour_hits` is the percentage of days whose peak was forecast in the right row.
    """
    values = np.column_stack([y, forecasts])
    starts = np.flatnonzero(np.diff(days, prepend=-1))
    day = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(days)))
    peak, energy = np.maximum.reduceat(values, starts), np.add.reduceat(values, starts) * step
    when = np.minimum.reduceat(np.where(values == peak[day], hours[:, None], np.inf), starts)
    late = np.where(np.isnan(peak), np.nan, when - when[:, :1])[:, 1:]
    peaks, energies = (point_scores(total[:, 0], total[:, 1:], late) for total in (peak, energy))
    return {
        "days": peaks["n"][0],
        **{f"peak_{name}": peaks[name][0] for name in ("mae", "mape", "bias")},
        "peak_hour_mae": means(np.abs(late))[0],
        "peak_hour_hits": 100 * totals(late == 0)[0] / peaks["n"][0],
        **{f"energy_{name}": energies[name][0] for name in ("mae", "mape", "bias")},
    }
