"""Figures of the weights of the verdict's rule."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fcombine.analysis import scores
from fcombine.core.tape import DAY, HOUR, Ints
from fcombine.report import text
from fcombine.report.figures import parts
from fcombine.report.sheet import Sheet
from fcombine.report.style import INK, PALE, legend

if TYPE_CHECKING:
    from fcombine.report.result import Report


def weights(ax: Axes, report: "Report") -> None:
    sheet = report.sheet
    groups, edges = parts.stretches(sheet, 110)
    _stack(ax, sheet, groups, edges, parts.time_axis)
    parts.title(ax, f"Weights of {text.shortened(sheet.rule)} over time")


def weights_by_hour(ax: Axes, report: "Report") -> None:
    def hours(ax: Axes, _: Sheet) -> None:
        ax.set_xticks(range(0, 25, 3), [f"{hour:02}:00" for hour in range(0, 25, 3)])
        ax.set_xlabel("Local time")

    sheet = report.sheet
    groups = sheet.wall % DAY // HOUR
    _stack(ax, sheet, groups, np.arange(groups.max() + 2), hours)
    parts.title(ax, f"Weights of {text.shortened(sheet.rule)} by hour")


def _stack(ax: Axes, sheet: Sheet, groups: Ints, edges: np.ndarray, axis: Callable[[Axes, Sheet], None]) -> None:
    """Each group's mean weights, the positive ones stacked upwards and the negative ones downwards."""
    experts, colours, leading = sheet.runs.table.experts, parts.colours(sheet), parts.leading_experts(sheet)
    means = np.nan_to_num(scores.means(sheet.runs.weights[sheet.rows], groups))
    layers = [(name, colours[name], means[:, experts.index(name)]) for name in leading]
    if others := len(sheet.experts) - len(leading):
        layers.append((text.count(others, "other"), PALE, means[:, ~np.isin(experts, leading)].sum(axis=1)))
    entries: dict[str, Any] = {}
    above, below = np.zeros(len(edges)), np.zeros(len(edges))
    for name, colour, layer in layers:
        layer = np.r_[layer, layer[-1]]
        base = np.where(layer >= 0, above, below)
        entries[name] = ax.fill_between(edges, base, base + layer, step="post", color=colour, linewidth=0)
        above, below = above + np.maximum(layer, 0), below + np.minimum(layer, 0)
    if below.min() < -1e-3:
        ax.axhline(0, color=INK, linewidth=0.8)
    ax.margins(0)
    axis(ax, sheet)
    parts.value_axis(ax.yaxis, "Mean weight")
    legend(ax, entries)
