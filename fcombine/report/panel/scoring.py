"""Scoring every series of a batch at once, each against its own best expert. No series affects another's numbers."""

from itertools import pairwise

import numpy as np
import pandas as pd

from fcombine.analysis import scores
from fcombine.analysis.ranking import rank
from fcombine.core.tape import Floats, Ints
from fcombine.report.comparisons import ratio
from fcombine.report.runs import Runs, free_name
from fcombine.report.setup import Marks, Setup
from fcombine.report.sheet import row_times, screened

# A ratio of errors counts as no more than this, nor less than its inverse: a best expert that is perfect on one dead
# meter would otherwise decide the whole panel.
CAP = 10.0
# Each series' origins are cut into this many stretches, which the jackknife leaves out in turn.
STRETCHES = 10
VERSUS_BEST, VERSUS_RULE = "best", "rule"
LEFT_OUT = "left out: "


def swings(versus: str) -> list[str]:
    """The columns that say how a series' log ratio moves without each stretch."""
    return [f"swing_{versus}_{stretch}" for stretch in range(STRETCHES)]


def score(
    runs: Runs, setup: Setup, marks: Marks, series: Ints, names: list[str]
) -> tuple[dict[str, pd.DataFrame], np.ndarray]:
    """The tables `series`, `scores` and `intervals`, and which rows are scored. `series` numbers each row's name."""
    y, x, confidence, reasons = screened(runs, setup, marks)
    facts = pd.DataFrame({"unique_id": names, "rows": np.bincount(series)})
    scored = np.ones(len(y), dtype=bool)
    for reason, mask in reasons.items():
        facts[LEFT_OUT + reason] = np.bincount(series[scored & mask], minlength=len(names))
        scored &= np.logical_not(mask)
    facts["n"] = np.bincount(series[scored], minlength=len(names))
    facts["why"] = ""
    for place in np.flatnonzero(facts["n"] == 0):
        lost = ", ".join(f"{n:,} {why}" for why in reasons if (n := facts[LEFT_OUT + why].iloc[place]))
        facts.loc[place, "why"] = f"no row is left to score: {lost}."
    if not scored.any():
        return {"series": facts}, scored

    ds, rows = row_times(runs.table.frame), np.flatnonzero(scored)
    rows = rows[np.lexsort((ds[rows], runs.cutoff[rows], series[rows]))]
    present, group = np.unique(series[rows], return_inverse=True)
    edges, y, x = np.searchsorted(group, np.arange(len(present) + 1)), y[rows], x[rows]
    presence = ~np.isnan(x) * (1.0 if confidence is None else confidence[rows])
    own = setup.loss.value(y[:, None], x)
    best = np.array([rank(own[start:end], presence[start:end])[0] for start, end in pairwise(edges)])
    rules = np.column_stack([forecast[rows] for forecast in runs.forecasts.values()])
    forecasts = np.column_stack([np.where(np.isfinite(rules), rules, np.inf), x, x[np.arange(len(y)), best[group]]])
    losses = np.where(np.isinf(forecasts), np.inf, setup.loss.value(y[:, None], forecasts))

    cutoff = runs.cutoff[rows]
    origin = np.cumsum((np.diff(cutoff, prepend=cutoff[0]) != 0) | (np.diff(group, prepend=0) != 0))
    origin -= origin[edges[:-1]][group]
    origins = origin[edges[1:] - 1] + 1
    stretch = origin * np.minimum(origins, STRETCHES)[group] // origins[group]
    experts = list(runs.table.experts)
    found = _point_scores(y, forecasts, losses, group)
    found["regret"] = scores.regret(losses, losses[:, -1], group)
    for versus, column in ((VERSUS_BEST, -1), (VERSUS_RULE, 0)):
        found |= _relative(versus, losses, losses[:, column], setup, group, stretch)
    found["weight"] = np.full(found["n"].shape, np.nan)
    found["weight"][:, rules.shape[1] : -1] = scores.means(runs.weights[rows], group)

    ids = np.array(names, dtype=object)[present]
    forecasters = [*runs.forecasts, *experts]
    forecasters.append(free_name("best expert", forecasters, "oracle"))
    kinds = ["rule"] * rules.shape[1] + ["expert"] * len(experts) + ["oracle"]
    keys = {"unique_id": ids.repeat(len(kinds)), "name": forecasters * len(ids), "kind": kinds * len(ids)}
    table = pd.DataFrame(keys | {column: values.ravel() for column, values in found.items()})
    table["plain_mean"] = table["name"] == runs.mean
    extra = pd.DataFrame({"origins": origins, "best_expert": np.array(experts, dtype=object)[best]}, present)
    if "ds" in runs.table.frame and runs.table.frame["ds"].dtype.kind == "M":
        wall = runs.table.frame["ds"].iloc[rows].dt.tz_localize(None).to_numpy("M8[us]")
        extra["first"], extra["last"] = np.minimum.reduceat(wall, edges[:-1]), np.maximum.reduceat(wall, edges[:-1])
    tables = {"series": facts.join(extra), "scores": table[table["n"] > 0]}
    if runs.bounds:
        tables["intervals"] = _intervals(runs, rows, y, group, ids)
    return tables, scored


@np.errstate(all="ignore")
def _point_scores(y: Floats, forecasts: Floats, losses: Floats, group: Ints) -> dict[str, Floats]:
    """With a MAPE for each series whose own actuals are all positive."""
    found = scores.point_scores(y, forecasts, losses, group)
    positive = scores.totals((y <= 0)[:, None], group) == 0
    return found | {"mape": np.where(positive, 100 * scores.means(np.abs(forecasts / y[:, None] - 1), group), np.nan)}


@np.errstate(all="ignore")
def _relative(
    versus: str, losses: Floats, benchmark: Floats, setup: Setup, group: Ints, stretch: Ints
) -> dict[str, Floats]:
    """Each forecaster's error over the benchmark's on the rows that they share, its capped log, and the swings."""
    cells = group * STRETCHES + stretch
    sums = np.full((2, (group[-1] + 1) * STRETCHES, losses.shape[1]), np.nan)
    sums[:, : cells[-1] + 1] = scores.paired(losses, benchmark, cells)
    sums = sums.reshape(2, -1, STRETCHES, losses.shape[1])
    used = ~np.isnan(sums[0])

    def capped(sides: Floats) -> tuple[Floats, Floats]:
        plain = 1 + setup.change(ratio(*sides))
        # A forecaster that diverged is not excused by the cap.
        return plain, np.log(np.where(np.isfinite(sides).all(axis=0), np.clip(plain, 1 / CAP, CAP), plain))

    plain, whole = np.where(used.any(axis=1), capped(np.nansum(sums, axis=2)), np.nan)
    without = np.stack([capped(np.nansum(np.delete(sums, i, axis=2), axis=2))[1] for i in range(STRETCHES)], axis=1)
    count = used.sum(axis=1, keepdims=True)
    centre = np.where(used, without, 0.0).sum(axis=1, keepdims=True) / count
    swing = np.where(used, (without - centre) * np.sqrt((count - 1) / count), 0.0)
    return {f"ratio_{versus}": plain, f"log_{versus}": whole} | dict(
        zip(swings(versus), swing.swapaxes(0, 1), strict=True)
    )


def _intervals(runs: Runs, rows: Ints, y: Floats, group: Ints, ids: np.ndarray) -> pd.DataFrame:
    tables = []
    for level, (low, high) in runs.bounds.items():
        low, high = low[rows], high[rows]
        given = ~np.isnan(low + high)
        n, below, above = scores.totals(np.column_stack([given, given & (y < low), given & (y > high)]), group).T
        counts = {"n": n, "below": below, "above": above}
        tables.append(pd.DataFrame({"unique_id": ids, "level": level, **{k: v.astype(int) for k, v in counts.items()}}))
    return pd.concat(tables).query("n > 0")
