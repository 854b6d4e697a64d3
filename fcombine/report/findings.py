"""What a score sheet shows, as small tables. Nothing here draws, and all of it can be pickled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fcombine.analysis import scores
from fcombine.analysis.regime import Regime, analyse_regime
from fcombine.report import breakdowns, comparisons
from fcombine.report.sheet import Sheet

# The regret table's columns for a rule's certificate: the field that each holds, and its value in other rows.
CERTIFICATE_COLUMNS = {
    "certificate": ("status", ""),
    "theorem": ("theorem", ""),
    "certified_quantity": ("quantity", ""),
    "certified_regret": ("regret", np.nan),
    "bound": ("bound", np.nan),
    "slack": ("slack", np.nan),
    "outside_range": ("outside", np.nan),
    "no_bound_because": ("reason", ""),
}


@dataclass(frozen=True, eq=False)
class Findings:
    """The tables of a report; docs/report.md explains their columns. One that does not apply is empty."""

    regret: pd.DataFrame
    significance: pd.DataFrame
    breakdowns: dict[str, pd.DataFrame]
    daily: pd.DataFrame
    intervals: pd.DataFrame
    contributions: pd.DataFrame
    regime: Regime | None

    @classmethod
    def of(cls, sheet: Sheet) -> Self:
        """Make every table. The functions below make one each, for a caller that needs less."""
        return cls(
            regret_table(sheet),
            comparisons.significance_table(sheet),
            breakdowns.breakdown_tables(sheet),
            breakdowns.daily_table(sheet),
            interval_table(sheet),
            contribution_table(sheet),
            regime(sheet),
        )


@np.errstate(all="ignore")
def regret_table(sheet: Sheet) -> pd.DataFrame:
    """A row per forecaster: its errors on its own rows, and its regret on the rows that it shares with each oracle."""
    kinds = dict.fromkeys(sheet.rules, "rule") | dict.fromkeys(sheet.experts, "expert")
    table = pd.DataFrame({"name": sheet.names, "kind": [kinds.get(name, "oracle") for name in sheet.names]})
    for column, values in scores.point_scores(sheet.y, sheet.forecasts, sheet.losses).items():
        table[column] = values[0]
    for column, oracle in (("regret", "expert"), ("regret_convex", "convex"), ("regret_switching", "switching")):
        table[column] = scores.regret(sheet.losses, sheet.loss(sheet.oracles[oracle]))[0]
    own, best = scores.paired(sheet.losses, sheet.loss(sheet.best))
    table["change"] = 100 * sheet.setup.change(comparisons.ratio(own[0], best[0]))
    weights = dict(zip(sheet.runs.table.experts, sheet.runs.weights[sheet.rows].mean(axis=0), strict=True))
    table["weight"] = table["name"].map(weights)
    roles = [
        (sheet.rule, "default"),
        (best_rule(table), "best rule in hindsight"),
        (sheet.best, "best expert in hindsight"),
        *((name, "outside forecast") for name in sheet.setup.outside),
    ]
    table["note"] = [", ".join(role for holder, role in roles if holder == name) for name in sheet.names]
    certificates = [sheet.runs.certificates.get(name) for name in sheet.names]
    for column, (part, absent) in CERTIFICATE_COLUMNS.items():
        found = [getattr(certificate, part) if certificate else None for certificate in certificates]
        table[column] = [absent if value is None else value for value in found]
    return table


def best_rule(regret: pd.DataFrame) -> str:
    """The rule with the least loss; of equals, the first."""
    rules = regret[regret["kind"] == "rule"]
    return str(rules["name"].iloc[rules["loss"].to_numpy().argmin()])


def interval_table(sheet: Sheet) -> pd.DataFrame:
    """A row for each interval of the verdict's rule, and for each that an expert brought."""
    table, records = sheet.runs.table, []
    intervals = [(sheet.rule, level, *sides) for level, sides in sheet.runs.bounds.items()]
    for level, pairs in sorted(table.bounds.items()):
        for name in filter(pairs.get, sheet.experts):
            low, high = table.frame[list(pairs[name])].to_numpy(dtype=float).T
            intervals.append((name, level, low, high))
    for name, level, low, high in sorted(intervals, key=lambda interval: interval[1]):
        awake = ~np.isnan(sheet.forecast(name))
        found = scores.interval_scores(sheet.y[awake], low[sheet.rows][awake], high[sheet.rows][awake], level)
        if found["n"]:
            records.append({"name": name, "level": level, **found})
    return pd.DataFrame(records)


@np.errstate(all="ignore")
def contribution_table(sheet: Sheet) -> pd.DataFrame:
    """How the loss of a rule changes without each expert, on the rows that still have a forecast; most useful first."""
    without = sheet.runs.without
    if not (names := [name for name in sheet.experts if name in without]):
        return pd.DataFrame()
    forecasts = np.column_stack([without[name][sheet.rows] for name in ("", *names)])
    losses = sheet.setup.loss.value(sheet.y[:, None], forecasts)
    (lacking,), (whole,) = scores.paired(losses[:, 1:], losses[:, 0])
    n = np.count_nonzero(~np.isnan(forecasts[:, 1:]), axis=0)
    change = 100 * sheet.setup.change(comparisons.ratio(lacking, whole))
    columns = {"name": names, "rule": sheet.runs.probe, "n": n, "loss_with": whole / n, "loss_without": lacking / n}
    table = pd.DataFrame(columns | {"change": change})
    return table.sort_values("change", ascending=False, kind="stable", ignore_index=True)


def regime(sheet: Sheet) -> Regime | None:
    """The regime analysis of the experts' losses per origin, unless no expert covers a whole origin."""
    losses = sheet.per_origin(sheet.experts)
    if np.isnan(losses).all():
        return None
    return analyse_regime(losses, sheet.experts, sheet.per_origin([sheet.rule])[:, 0], sheet.overlap)
