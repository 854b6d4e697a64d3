"""The verdict's rule against each rival: by how much, and whether that could be luck."""

import math

import numpy as np
import pandas as pd

from fcombine.analysis import scores
from fcombine.analysis.significance import ROUNDING, confidence_set, diebold_mariano, holm
from fcombine.core.tape import Floats
from fcombine.report.sheet import Sheet

SIZE, SET_SIZE = 0.05, 0.1
# A ratio of losses beyond e to this power is as good as unbounded.
_WIDEST = 14.0


@np.errstate(all="ignore")
def ratio(a: Floats, b: Floats) -> Floats:
    """a / b for total losses, and 1 where they agree but for rounding, as two perfect forecasts do."""
    return np.where(np.isfinite(a) & np.isclose(a, b, rtol=ROUNDING, atol=0), 1.0, a / b)


def significance_table(sheet: Sheet, best_rule: str) -> pd.DataFrame:
    """A row for the verdict's rule, then one for each other rule, regular expert and outside forecast."""
    names = list(dict.fromkeys([*sheet.rules, *sheet.regular, *sheet.benchmarks]))
    theirs, ours = scores.paired(sheet.losses_of(names[1:]), sheet.loss(sheet.rule), sheet.origin)
    records: list[dict[str, object]] = [{"name": sheet.rule, "origins": len(sheet.starts)}]
    for name, a, b in zip(names[1:], ours.T, theirs.T, strict=True):
        test = diebold_mariano(a, b, sheet.overlap)
        estimate = float(ratio(np.nansum(a), np.nansum(b)))
        wanted = name in (*sheet.benchmarks, best_rule)
        ratios = np.array([estimate, *(ratio_interval(a, b, sheet.overlap) if wanted else (np.nan, np.nan))])
        records.append(
            {"name": name, "origins": test.n}
            | dict(zip(("change", "change_low", "change_high"), 100 * sheet.setup.change(ratios), strict=True))
            | {"difference": test.difference, "low": test.low, "high": test.high}
            | {"statistic": test.statistic, "p_value": test.p_value}
        )
    columns = ["name", "origins", "change", "change_low", "change_high", "difference", "low", "high", "statistic"]
    table = pd.DataFrame(records, columns=[*columns, "p_value"])
    # The verdict's questions are fixed beforehand, so a large pool does not make them harder to answer.
    table["family"] = np.where(table["name"].isin(sheet.benchmarks), "verdict", "others")
    table["p_holm"] = table.groupby("family")["p_value"].transform(holm)
    table["p_set"] = confidence_set(pd.DataFrame(sheet.per_origin(names)), horizon=sheet.overlap).to_numpy()
    return table


def ratio_interval(a: Floats, b: Floats, overlap: int = 1) -> tuple[float, float]:
    """The 95% interval for mean a / mean b, after Fieller: the r for which a and r·b pass for equally accurate.

    It holds 1 exactly when the Diebold-Mariano test of a against b does not reject.
    """
    from scipy.optimize import brentq

    def margin(power: float) -> float:
        return diebold_mariano(a, math.exp(power) * b, overlap).p_value - SIZE

    estimate = float(ratio(np.nansum(a), np.nansum(b)))
    if not 0 < estimate < math.inf or not margin(centre := math.log(estimate)) > 0:
        return np.nan, np.nan
    ends = []
    for direction in (-1.0, 1.0):
        # The test's degrees of freedom move in steps, so there may be several roots; 1 is tried on the way out.
        reaches = sorted([*np.geomspace(1e-3, _WIDEST, 15), *([abs(centre)] if direction * centre < 0 else [])])
        inner, end = centre, direction * math.inf
        for reach in reaches:
            outer = centre + direction * reach
            if margin(outer) >= 0:
                inner = outer
            elif direction * outer >= 0 or margin(0.0) < 0:
                end = brentq(margin, inner, outer, xtol=1e-6)
                break
        ends.append(math.exp(end))
    return ends[0], ends[1]
