"""Figures of who erred by how much."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fcombine.analysis import scores
from fcombine.report import text
from fcombine.report.breakdowns import lead_unit
from fcombine.report.figures import parts
from fcombine.report.selection import ranked, telling
from fcombine.report.style import GREY, INK, legend

if TYPE_CHECKING:
    from fcombine.report.result import Report

_ROWS_PER_STRETCH = 40


def accuracy(ax: Axes, report: "Report") -> None:
    sheet, table = report.sheet, ranked(report)
    _bars(ax, report, table)
    ax.get_yticklabels()[list(table["name"]).index(sheet.rule)].set_fontweight("bold")
    parts.value_axis(ax.xaxis, f"{sheet.setup.metric_name} against {text.shortened(sheet.best)}", "%")
    parts.title(ax, "Against the best expert: less is better")


def contributions(ax: Axes, report: "Report") -> None:
    table = telling(report)
    _bars(ax, report, table)
    metric, rule = report.sheet.setup.metric_name, text.shortened(report.sheet.runs.probe, 18)
    parts.value_axis(ax.xaxis, f"Change in {metric} of {rule} without it", "%")
    parts.title(ax, "What each expert adds")


def _bars(ax: Axes, report: "Report", table: pd.DataFrame) -> None:
    """Changes in percent. A bar that would dwarf the others is cut short and hatched, and keeps its figure."""
    colours, change = parts.colours(report.sheet), table["change"].to_numpy()
    sizes = np.abs(change[np.isfinite(change)])
    limit = max(6 * np.quantile(sizes, 0.6), sizes[:1].sum(), 1.0) if len(sizes) else 1.0
    drawn = np.nan_to_num(np.clip(change, -max(limit, 100), limit))
    bars = ax.barh(range(len(table)), drawn, 0.68, color=[colours[name] for name in table["name"]])
    for row, (bar, value, end) in enumerate(zip(bars, change, drawn, strict=True)):
        if value > end:
            bar.set(hatch="///", edgecolor="white", linewidth=0)
        label = text.change(value)
        place: dict[str, Any] = {"xytext": (4, 0), "textcoords": "offset points", "va": "center", "in_layout": False}
        ax.annotate(label, (max(end, 0), row), fontsize=9, **place)
    low, high = drawn.min(initial=0), drawn.max(initial=0)
    span = max(high - low, 0.1)
    ax.set_xlim(low - 0.02 * span, high + 0.2 * span)
    ax.axvline(0, color=INK, linewidth=0.8)
    parts.name_axis(ax, list(table["name"]))


def leads(ax: Axes, report: "Report") -> None:
    sheet, setup, styles = report.sheet, report.sheet.setup, parts.styles(report.sheet)
    table, entries = report.breakdowns["lead"], {}
    for name in dict.fromkeys([sheet.rule, *sheet.benchmarks, *sheet.regular[:3]]):
        own = table[table["name"] == name]
        entries[name] = parts.line(ax, own["lead"].to_numpy(dtype=float), own[setup.metric].to_numpy(), **styles[name])
    ax.set_ylim(bottom=0)
    parts.value_axis(ax.xaxis, "Lead from the cutoff", lead_unit(sheet)[0])
    ax.xaxis.get_major_locator().set_params(integer=True, steps=[1, 2, 3, 6, 10], nbins=9)  # type: ignore[call-arg]
    parts.value_axis(ax.yaxis, setup.metric_name, setup.metric_unit)
    parts.title(ax, "Error by lead")
    legend(ax, entries)


def coverage(ax: Axes, report: "Report") -> None:
    sheet, entries = report.sheet, {}
    groups, edges = parts.stretches(
        sheet, int(np.clip(min(len(sheet.y) // _ROWS_PER_STRETCH, len(sheet.starts) // 20), 2, 24))
    )
    colour = parts.colours(sheet)[sheet.rule]
    for rank, (level, (low, high)) in enumerate(reversed(sheet.runs.bounds.items())):
        low, high = low[sheet.rows], high[sheet.rows]
        inside = np.where(np.isnan(low + high), np.nan, 100.0 * ((low <= sheet.y) & (sheet.y <= high)))
        shares = scores.means(inside[:, None], groups)[:, 0]
        style: dict[str, Any] = {
            "color": colour,
            "linewidth": 1.8,
            "linestyle": ("-", (0, (3, 1)), ":", "-.")[rank % 4],
        }
        entries[f"{level:g}% interval"] = ax.step(edges, np.r_[shares, shares[-1]], where="post", **style)[0]
        target = ax.axhline(level, color=GREY, linewidth=0.8)
    ax.set_ylim(max(min(ax.get_ylim()[0], min(sheet.runs.bounds) - 15), -1), 101)
    parts.time_axis(ax, sheet)
    parts.value_axis(ax.yaxis, "Actuals inside", "%")
    parts.title(ax, f"Coverage of {text.shortened(sheet.rule)}'s intervals")
    legend(ax, entries | {"target": target})
