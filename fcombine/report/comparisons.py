"""The verdict's rule against each rival: by how much, and whether that could be luck."""

import numpy as np
import pandas as pd

from fcombine.analysis import scores
from fcombine.analysis.significance import ROUNDING, Comparison, confidence_set, diebold_mariano, holm
from fcombine.core.tape import Floats
from fcombine.report.sheet import Sheet

SIZE, SET_SIZE = 0.05, 0.1
_MOST_DRAWN = 2000


@np.errstate(all="ignore")
def ratio(a: Floats, b: Floats) -> Floats:
    """a / b for total losses, and 1 where they agree but for rounding, as two perfect forecasts do."""
    return np.where(np.isfinite(a) & np.isclose(a, b, rtol=ROUNDING, atol=0), 1.0, a / b)


@np.errstate(all="ignore")
def significance_table(sheet: Sheet) -> pd.DataFrame:
    """A row for the verdict's rule, then one for each other rule, regular expert and outside forecast."""
    names = list(dict.fromkeys([*sheet.rules, *sheet.regular, *sheet.benchmarks]))
    theirs, ours = scores.paired(sheet.losses_of(names[1:]), sheet.loss(sheet.rule), sheet.origin)
    records: list[dict[str, object]] = [{"name": sheet.rule, "origins": len(sheet.starts)}]
    for name, a, b in zip(names[1:], ours.T, theirs.T, strict=True):
        test = diebold_mariano(a, b, sheet.overlap)
        ratios = np.array([ratio(np.nansum(a), np.nansum(b)), *ratio_interval(test, np.nansum(b) / max(test.n, 1))])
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
    losses = sheet.per_origin(names)
    # The bootstrap keeps every draw, and draws long blocks anyway, so very many origins go in as short runs.
    run = -(-len(losses) // _MOST_DRAWN)
    runs = pd.DataFrame(np.add.reduceat(losses, np.arange(0, len(losses), run)))
    table["p_set"] = confidence_set(runs, horizon=-(-sheet.overlap // run)).to_numpy()
    return table


@np.errstate(all="ignore")
def ratio_interval(test: Comparison, rival: float) -> Floats:
    """The test's interval for a − b as one for a / b, given the rival's mean loss b.

    ln(a / b) is a − b over the logarithmic mean of the two, so the interval holds 1 exactly when the test's holds 0.
    """
    if test.low == test.high == 0:
        return np.ones(2)
    share = np.divide(test.difference, rival)
    scale = test.difference / np.log1p(share) if share else rival
    return np.exp(np.divide([test.low, test.high], scale)) if scale > 0 else np.full(2, np.nan)
