"""The report's tables as people see them: which columns, how rounded, and what they mean."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fcombine.report import text
from fcombine.report.breakdowns import lead_unit
from fcombine.report.comparisons import SET_SIZE, SIZE
from fcombine.report.findings import CERTIFICATE_COLUMNS
from fcombine.report.selection import on_view
from fcombine.report.sheet import Sheet
from fcombine.report.tables import Table

if TYPE_CHECKING:
    from fcombine.report.result import Report

_GROUPS = {"rule": "Rules", "expert": "Experts", "oracle": "Oracles, chosen in hindsight"}
_ENOUGH_FOR_THE_SET = 100
_STATUSES = {"holds": "holds", "vacuous": "vacuous", "broken": "BROKEN"}
_TITLES = {"lead": "Lead", "hour": "Hour", "day": "Day", "period": "Period"}


def _changes(values: Iterable[float]) -> list[str]:
    return [text.change(value) for value in values]


def _percents(values: Iterable[float], decimals: int = 1) -> list[str]:
    return ["" if np.isnan(v) else f"{v:.{decimals}f}%" if v < 1e4 else text.percent(v / 100) for v in values]


def _counts(values: Iterable[int]) -> list[str]:
    return [f"{value:,}" for value in values]


def _alike(table: pd.DataFrame, *columns: str, digits: int = 4) -> list[list[str]]:
    """Columns that are in one unit, rounded to suit the first one's top rows, which matter most."""
    return [text.numbers(table[column], digits, table[columns[0]][:8]) for column in columns]


def _unit(unit: str) -> str:
    return f" in {unit}" if unit else ""


def _by_name(sheet: Sheet, name: str, caption: str, cells: list[Any], data: pd.DataFrame, **more: Any) -> Table:
    """A table with a row per forecaster. Columns with nothing in them are left out."""
    names, viewed = list(data["name"]), on_view(sheet)
    kinds = [
        "rule" if n in sheet.runs.forecasts else "oracle" if n in sheet.oracles.values() else "expert" for n in names
    ]
    layout: dict[str, Any] = {
        "strong": [row for row, name in enumerate(names) if name == sheet.rule],
        "breaks": {kinds.index(kind): _GROUPS[kind] for kind in dict.fromkeys(kinds)},
        "shown": [row for row, name in enumerate(names) if name in viewed],
    }
    return Table(name, caption, [("Forecaster", names), *(c for c in cells if any(c[1]))], data, **layout | more)


def regret(report: "Report") -> Table:
    sheet, table, setup = report.sheet, report.regret, report.sheet.setup
    rmse, mae, bias = _alike(table, "rmse", "mae", "bias")
    against = _alike(table, "regret", "regret_convex", "regret_switching", digits=3)
    errors = {"RMSE": rmse, "MAE": mae, "Loss": _alike(table, "loss")[0]}
    first = {"rmse": "RMSE", "mae": "MAE"}.get(setup.metric, "Loss")
    sleepers = (table["n"] < len(sheet.y)).any()
    cells = [
        (first, errors.pop(first)),
        *([("Rows", _counts(table["n"]))] if sleepers else []),
        ("Against best expert", _changes(table["change"])),
        ("Regret", against[0]),
        *((heading, column) for heading, column in errors.items() if heading != "Loss"),
        ("MAPE", _percents(table["mape"], 2)),
        ("Bias", bias),
        *([("Loss", errors["Loss"])] if first == "RMSE" else []),
        *zip(("Regret, convex", "Regret, switching"), against[1:], strict=True),
    ]
    caption = (
        f"{text.count(len(sheet.y), 'row')}{', errors' * bool(setup.unit)}{_unit(setup.unit)}. Bias is forecast minus "
        f"actual, and loss is the mean {setup.loss} loss. Regret{_unit(setup.loss_unit)} is the total loss minus the "
        "best expert's or, in the last two columns, that of the best convex mix and the best switching sequence; "
        "below zero, the oracle was beaten."
    )
    if any(cell.endswith(("M", "G")) for cell in against[0]):
        caption += " M is a million, and G a thousand million."
    if sleepers:
        caption += (
            " An expert with fewer rows has its errors from those alone, which may be easy ones; regret and the "
            "comparison with the best expert use only rows that both sides have."
        )
    if table["mape"].isna().all():
        caption += " MAPE is left out, since some actuals are zero or negative."
    if len(sheet.experts) > (shown := len(on_view(sheet) & {*sheet.experts})):
        caption += f" Of the {len(sheet.experts):,} experts, {shown} are on view; regret.csv has them all."
    return _by_name(sheet, "regret", caption, cells, table)


def significance(report: "Report") -> Table:
    sheet, table = report.sheet, report.significance
    difference, low, high = _alike(table, "difference", "low", "high", digits=3)
    sure, lower = table["p_holm"] < SIZE, table["difference"] < 0
    outcome = np.select(
        [table["p_holm"].isna(), table["difference"] == 0, ~sure & lower, ~sure, lower],
        ["", "the same", "not clearly better", "not clearly worse", "better"],
        "worse",
    )
    members = ["" if np.isnan(p) else "yes" if p >= SET_SIZE else "no" for p in table["p_set"]]
    rule = text.shortened(sheet.rule, 16)
    cells = [
        (f"{rule} is", list(outcome)),
        (f"{rule}'s {sheet.setup.metric_name}", _changes(table["change"])),
        ("p, corrected", [text.p_value(p) for p in table["p_holm"]]),
        ("May be the best", members),
        ("Loss gap", difference),
        ("95% interval", [f"{a} to {b}" if a else "" for a, b in zip(low, high, strict=True)]),
    ]
    caption = (
        f"{sheet.rule} against each rival, on losses summed per forecast origin ({len(sheet.starts):,} of them). The "
        f"loss gap is {sheet.rule}'s minus the rival's, per origin. p is that of a Diebold-Mariano test that allows "
        f"for autocorrelation, corrected by Holm's method among the verdict's benchmarks "
        f"({text.series(sheet.benchmarks)}) and among the other rivals; "
        'under 0.05, luck is an unlikely cause. "May be the best" marks the 90% model confidence set.'
    )
    if len(sheet.starts) < _ENOUGH_FOR_THE_SET:
        caption += " On so few origins that set is too quick to drop a forecaster."
    if untested := len({*sheet.experts} - {*table["name"]}):
        caption += f" Left out: {text.count(untested, 'expert')} awake too seldom."
    return _by_name(sheet, "significance", caption, cells, table)


def breakdowns(report: "Report") -> dict[str, Table]:
    """The page shows the verdict's rule and its benchmarks; the CSV files have every forecaster and score."""
    sheet, setup, tables = report.sheet, report.sheet.setup, {}
    for key, data in report.breakdowns.items():
        own = {name: data[data["name"] == name] for name in (sheet.rule, *sheet.benchmarks)}
        ours = own[sheet.rule]
        cells = [
            (f"Lead, {lead_unit(sheet)[0]}" if key == "lead" else _TITLES[key], list(ours[key])),
            *((name, text.numbers(rows[setup.metric], like=ours[setup.metric])) for name, rows in own.items()),
            (f"{text.shortened(sheet.rule, 16)} against best expert", _changes(ours["change"])),
            ("Rows", _counts(ours["n"])),
        ]
        about = f"{setup.metric_name}{_unit(setup.metric_unit)} by {'type of day' if key == 'day' else key}"
        caption = f"{about}. The best expert is that of the whole run, {sheet.best}."
        folded = f"Table: {about}" if key in ("lead", "hour") else ""
        tables[key] = Table(f"by_{key}", caption, cells, data, folded=folded)
    return tables


def daily(report: "Report") -> Table | None:
    sheet, table, unit = report.sheet, report.daily, report.sheet.setup.unit
    if table.empty:
        return None
    peak, bias = _alike(table, "peak_mae", "peak_bias")
    cells = [
        ("Peak MAE", peak),
        ("Peak MAPE", _percents(table["peak_mape"], 2)),
        ("Peak bias", bias),
        ("Peak time right", _percents(table["peak_hour_hits"], 0)),
        ("Hours off", text.numbers(table["peak_hour_mae"], like=[100.0], digits=5)),
        ("Energy MAE", text.numbers(table["energy_mae"])),
        ("Energy MAPE", _percents(table["energy_mape"], 2)),
        *([("Days", _counts(table["days"]))] if table["days"].nunique() > 1 else []),
    ]
    energy = f", in {unit}h" if unit.endswith("W") else ""
    caption = (
        f"The daily peak{_unit(unit)}, its time, and the day's energy (the sum of value × hours{energy}), over "
        f"{text.count(table['days'].max(), 'whole local day')}."
    )
    return _by_name(sheet, "daily", caption, cells, table)


def intervals(report: "Report") -> Table | None:
    sheet, table = report.sheet, report.intervals
    if table.empty:
        return None
    width, score = _alike(table, "width", "interval_score")
    cells = [
        ("Level", [f"{level:g}%" for level in table["level"]]),
        *((column.capitalize(), _percents(table[column])) for column in ("coverage", "below", "above")),
        ("Width", width),
        ("Pinball loss", text.numbers(table["pinball"])),
        ("Interval score", score),
        ("Rows", _counts(table["n"])),
    ]
    caption = (
        f"Coverage should be near the level, with the rest split evenly below and above. The width, the pinball loss "
        f"and the interval score are means{_unit(sheet.setup.unit)}; the last two weigh width against misses, and "
        "less is better."
    )
    return _by_name(sheet, "intervals", caption, cells, table, breaks=None)


def contributions(report: "Report") -> Table | None:
    sheet, table = report.sheet, report.contributions
    if table.empty:
        return None
    weights = report.regret.set_index("name").loc[table["name"], "weight"]
    cells = [
        (f"{sheet.setup.metric_name} without it", _changes(table["change"])),
        *zip(("Loss with it", "Loss without it"), _alike(table, "loss_with", "loss_without"), strict=True),
        (f"Mean weight in {text.shortened(sheet.rule, 16)}", text.numbers(weights, like=[1.0])),
    ]
    caption = f"The mean loss of {sheet.runs.probe} with and without each expert, on the rows that another one covers."
    return _by_name(sheet, "contributions", caption, cells, table, breaks=None, folded="Table: what each expert adds")


def certificates(report: "Report") -> Table | None:
    table = report.regret.query("bound == bound")[["name", *CERTIFICATE_COLUMNS]]
    if table.empty:
        return None
    cells = [
        ("Rule", list(table["name"])),
        ("Bound", [_STATUSES[status] for status in table["certificate"]]),
        ("Certified regret", [text.number(value, 3) for value in table["certified_regret"]]),
        ("At most", [text.number(value, 3) for value in table["bound"]]),
        ("Slack", [text.number(value, 3) for value in table["slack"]]),
    ]
    caption = (
        "Worst-case guarantees, checked on this run. Each has its own measure of regret, taken over all the rows that "
        "the rule learnt from and summed over its learners, so it is not the regret of the first table. A vacuous "
        "bound holds, but is above what any rule could lose."
    )
    return Table("certificates", caption, cells, table, words=2)


def regime(report: "Report", note: str) -> Table | None:
    if report.regime is None or (table := report.regime.tests.reset_index())["p_value"].isna().all():
        return None
    cells = [
        ("Test for", ["dependence between rounds", "a change in the gap", "a change of leader"]),
        ("Found", ["yes" if found else "no" for found in table["rejected"]]),
        ("p", [text.p_value(p) for p in table["p_value"]]),
    ]
    return Table("regime", note, cells, table)
