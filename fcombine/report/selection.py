"""What a figure or table shows when there is no room for everything, and which figures a report has."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY
from fcombine.report.breakdowns import sub_daily
from fcombine.report.sheet import Sheet

if TYPE_CHECKING:
    from fcombine.report.result import Report

_MOST_EXPERTS, _MOST_BARS, _MOST_MAPPED = 12, 16, 24


def on_view(sheet: Sheet) -> set[str]:
    """The forecasters that a table shows at first: all of a small pool, or its best and the outside forecasts."""
    experts = sheet.experts if len(sheet.experts) <= _MOST_EXPERTS + 3 else sheet.experts[:_MOST_EXPERTS]
    return {*sheet.rules, *experts, *sheet.benchmarks, *sheet.oracles.values()}


def ranked(report: "Report") -> pd.DataFrame:
    """The rules and the leading experts, by how they did against the best expert."""
    sheet, table = report.sheet, report.regret
    names = {*sheet.rules, *sheet.regular[: max(5, _MOST_BARS - len(sheet.rules))], *sheet.benchmarks}
    return table[table["name"].isin(names)].sort_values("change", kind="stable")


def telling(report: "Report") -> pd.DataFrame:
    """The experts whose absence costs most and, in a large pool, those whose absence helps most."""
    table = report.contributions.dropna(subset="change")
    return table if len(table) <= _MOST_BARS else pd.concat([table[: _MOST_BARS - 4], table[-4:]])


def certified(report: "Report") -> list[str]:
    """The rules that have a bound, those for which it says something first."""
    bounded = {name: found for name, found in report.sheet.runs.certificates.items() if found.status != "none"}
    return sorted(bounded, key=lambda name: bounded[name].status == "vacuous")


def heaviest(sheet: Sheet) -> list[str]:
    """The experts, from the most weight to the least."""
    names, mass = sheet.runs.table.experts, np.abs(sheet.runs.weights[sheet.rows]).sum(axis=0)
    return [names[k] for k in np.argsort(-mass, kind="stable") if names[k] in sheet.place]


def mapped(sheet: Sheet) -> list[str]:
    """The experts that get a row in a map of the weights; none if the pool is small enough to stack."""
    return heaviest(sheet)[:_MOST_MAPPED] if len(sheet.experts) > _MOST_BARS else []


def close_up(sheet: Sheet) -> tuple[str, int, int]:
    """The name of the stretch that is shown close up, the unit that it is counted in (0 for rows), and its length."""
    if sub_daily(sheet):
        return "week", DAY, 7
    return ("four weeks", DAY, 28) if sheet.clock.timed and sheet.step < 2 * DAY else ("24 steps", 0, 24)


def lacking(report: "Report") -> dict[str, str]:
    """The figures that cannot be drawn, and why."""
    sheet, regime = report.sheet, report.regime
    wants = {
        "leads": ("lead" in report.breakdowns, "all rows have the same lead"),
        "weights_by_hour": ("hour" in report.breakdowns, "the rows do not differ in their hour"),
        "contributions": (len(report.contributions), "there is only one expert"),
        "coverage": (
            sheet.runs.bounds and sheet.rule in set(report.intervals.get("name", ())),
            "there are no intervals",
        ),
        "bound": (certified(report), "no rule has a bound on these data"),
        "ranges": (sheet.runs.ranges, "no rule works within a range"),
        "regime": (regime and regime.runner_up, "no other regular expert differs from the best"),
    }
    return {name: reason for name, (possible, reason) in wants.items() if not possible}
