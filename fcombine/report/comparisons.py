"""The verdict's rule against each rival: by how much, and whether that could be luck."""

import numpy as np
import pandas as pd

from fcombine.analysis import scores
from fcombine.analysis.significance import ROUNDING, confidence_set, diebold_mariano, holm
from fcombine.core.tape import Floats
from fcombine.report.sheet import Sheet

SIZE, SET_SIZE = 0.05, 0.1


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
        # The test's interval for the gap, as a share of the rival's loss. No loss can fall by more than all of it.
        mean = np.nansum(b) / max(test.n, 1)
        ratios = np.maximum(
            ratio(np.array([np.nansum(a) / max(test.n, 1), mean + test.low, mean + test.high]), mean), 0
        )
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
