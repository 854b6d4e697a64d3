"""From each series' scores to a ranking across the series, on a scale that large series cannot dominate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats
from fcombine.report.panel.scoring import STRETCHES, VERSUS_BEST, VERSUS_RULE, swings

_KINDS = ("rule", "expert", "oracle")
_ERRORS = ["n", "rmse", "mae", "mape", "bias", "loss", "regret"]


@dataclass(frozen=True, eq=False)
class Ranking:
    """The tables of a panel's report; docs/panels.md explains their columns. One that does not apply is empty."""

    regret: pd.DataFrame
    comparisons: pd.DataFrame
    scores: pd.DataFrame
    by_series: pd.DataFrame
    intervals: pd.DataFrame
    rule: str  # the one that the verdict is about
    mean: str
    expert: str  # the one that does best if all series must use the same
    over_time: bool  # whether the intervals come from leaving out stretches of time, or from the spread of the series

    @classmethod
    def of(cls, scores: pd.DataFrame, series: pd.DataFrame, intervals: pd.DataFrame, metric: str) -> Self:
        """`scores`, `series` and `intervals` are the tables of `scoring.score`, for all batches."""
        series = series[series["why"] == ""].set_index("unique_id")
        over_time = bool(series["origins"].median() >= STRETCHES)
        rule, mean = scores["name"].iloc[0], scores["name"][scores["plain_mean"]].iloc[0]
        groups = dict(iter(scores.groupby(["name", "kind"], sort=False)))
        records, rivals = [], []
        for (name, kind), own in groups.items():
            known = {"name": name, "kind": kind}
            records.append(known | _pooled(own) | _summary(own, VERSUS_BEST, 1, over_time))
            if name != rule:
                rivals.append(known | _summary(own, VERSUS_RULE, -1, over_time))
        regret = _ranked(pd.DataFrame(records))
        experts = regret[regret["kind"] == "expert"]
        regret["best_in"] = experts["name"].map(series["best_expert"].value_counts()).fillna(0)
        expert = experts["name"].iloc[0]
        roles = [(rule, "default"), (regret["name"][0], "best rule in hindsight"), (expert, "best single expert")]
        regret["note"] = [", ".join(role for holder, role in roles if holder == name) for name in regret["name"]]

        scores = scores.assign(change=100 * (scores[f"ratio_{VERSUS_BEST}"] - 1))
        scores = scores[["unique_id", "name", "kind", *_ERRORS, "change", "weight"]]
        by_series = _by_series(scores, series, intervals, rule, metric)
        coverage = _coverage(intervals, rule)
        comparisons = regret[["name", "kind"]].merge(pd.DataFrame(rivals))
        return cls(regret, comparisons, scores, by_series, coverage, rule, mean, expert, over_time)


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Each kind from best to worst. An expert that covers few rows is not the best on the strength of those."""
    occasional = table["n"] <= table.groupby("kind")["n"].transform("max") / 2
    return table.iloc[np.lexsort((table["change"], occasional, table["kind"].map(_KINDS.index)))].reset_index(drop=True)


@np.errstate(all="ignore")
def _pooled(own: pd.DataFrame) -> dict[str, float]:
    """Errors over all rows of all series, so that the largest series count most."""
    n = own["n"].to_numpy()

    def mean(column: str, power: int = 1) -> float:
        return float(np.average(own[column].to_numpy() ** power, weights=n) ** (1 / power))

    errors = {name: mean(name, 2 if name == "rmse" else 1) for name in _ERRORS[1:-1]}
    return {"n": n.sum(), **errors, "regret": own["regret"].sum(), "weight": own["weight"].mean()}


@np.errstate(all="ignore")
def _summary(own: pd.DataFrame, versus: str, sign: int, over_time: bool) -> dict[str, float]:
    """The geometric mean of the series' ratios, or with a `sign` of −1 of their inverses, as a change in percent."""
    own = own[own[f"log_{versus}"].notna()]
    logs, ratios = sign * own[f"log_{versus}"].to_numpy(), pd.Series(own[f"ratio_{versus}"].to_numpy() ** sign)
    centre = logs.sum() / len(logs)
    reach = margin(logs, own[swings(versus)].to_numpy() if over_time else None)
    low, high = centre - reach, centre + reach
    changes = 100 * np.expm1([centre, low, high])
    return dict(zip(("change", "change_low", "change_high"), changes, strict=True)) | {
        "change_median": 100 * (ratios.quantile(0.5, "lower") - 1),
        "change_worst": 100 * (ratios.max() - 1),
        "wins": int((logs < 0).sum()),
        "ties": int((logs == 0).sum()),
        "series": len(logs),
    }


def margin(logs: Floats, swing: Floats | None) -> float:
    """Half the 95% interval for the mean of the series' log ratios.

    Series share weather and holidays, so a thousand of them are not a thousand independent trials. The jackknife
    leaves a stretch of time out of all series at once, and whatever they have in common stays in its variance. With no
    `swing`, there is only the spread between the series to go by.
    """
    from scipy.special import stdtrit

    if swing is not None and len(swing):
        return float(stdtrit(STRETCHES - 1, 0.975) * np.sqrt((swing.mean(axis=0) ** 2).sum()))
    return float(stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) / np.sqrt(len(logs))) if len(logs) > 1 else np.nan


def _by_series(
    scores: pd.DataFrame, series: pd.DataFrame, intervals: pd.DataFrame, rule: str, metric: str
) -> pd.DataFrame:
    """A row for each series, the worst for the verdict's rule first."""
    rules = scores[scores["kind"] == "rule"]
    own = rules[rules["name"] == rule].set_index("unique_id")
    best = scores[scores["kind"] == "oracle"].set_index("unique_id")
    table = own[list(dict.fromkeys(["n", metric, "mape", "change"]))].assign(
        best_expert=series["best_expert"],
        **{f"best_expert_{metric}": best[metric]},
        best_rule=rules.sort_values("loss", kind="stable").drop_duplicates("unique_id").set_index("unique_id")["name"],
    )
    for level, part in intervals.groupby("level") if len(intervals) else ():
        table[f"coverage_{level:g}"] = _inside(part.set_index("unique_id"))
    return table.sort_values("change", ascending=False, kind="stable", na_position="first").reset_index()


def _inside(counts: pd.DataFrame) -> pd.Series:
    return 100 * (counts["n"] - counts["below"] - counts["above"]) / counts["n"]


def _coverage(intervals: pd.DataFrame, rule: str) -> pd.DataFrame:
    """A row for each level: how often the actual was inside, over all rows and in the series that did worst."""
    records = []
    for level, part in intervals.groupby("level") if len(intervals) else ():
        each, total = _inside(part.set_index("unique_id")), part[["n", "below", "above"]].sum()
        shares = {side: 100 * total[side] / total["n"] for side in ("below", "above")}
        known = {"name": rule, "level": level, "n": total["n"], "coverage": 100 - sum(shares.values()), **shares}
        records.append(known | {"lowest": each.min(), "lowest_in": each.idxmin(), "highest": each.max()})
    return pd.DataFrame(records)
