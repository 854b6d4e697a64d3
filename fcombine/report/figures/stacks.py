"""Figures of the weights of the verdict's rule."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fcombine.analysis import scores
from fcombine.core.tape import DAY, HOUR, Ints
from fcombine.report import text
from fcombine.report.figures import parts
from fcombine.report.selection import mapped
from fcombine.report.sheet import Sheet
from fcombine.report.style import INK, PALE, legend

if TYPE_CHECKING:
    from fcombine.report.result import Report

_DIVERGING = LinearSegmentedColormap.from_list("weights", ["#8A3B00", "#E69F00", "white", "#56A4D9", "#08306B"])


def weights(ax: Axes, report: "Report") -> None:
    sheet = report.sheet
    parts.time_axis(ax, sheet)
    _draw(ax, sheet, *parts.stretches(sheet, 110))
    parts.title(ax, f"Weights of {text.shortened(sheet.rule)} over time")


def weights_by_hour(ax: Axes, report: "Report") -> None:
    sheet = report.sheet
    hours = sheet.wall % DAY // HOUR
    ax.set_xticks(range(0, 25, 3), [f"{hour:02}:00" for hour in range(0, 25, 3)])
    ax.set_xlabel("Local time")
    _draw(ax, sheet, hours, np.arange(hours.max() + 2))
    parts.title(ax, f"Weights of {text.shortened(sheet.rule)} by hour")


def _draw(ax: Axes, sheet: Sheet, groups: Ints, edges: np.ndarray) -> None:
    means = np.nan_to_num(scores.means(sheet.runs.weights[sheet.rows], groups))
    table = pd.DataFrame(means, columns=list(sheet.runs.table.experts))
    if names := mapped(sheet):
        _map(ax, table[names], edges)
    else:
        _stack(ax, sheet, table, edges)


def _map(ax: Axes, table: pd.DataFrame, edges: np.ndarray) -> None:
    """A row per expert, for a pool with more of them than there are colours."""
    values = table.to_numpy().T
    reach = float(np.quantile(np.abs(values[values != 0]), 0.99)) if values.any() else 1.0
    rows = np.arange(len(values) + 1) - 0.5
    mesh = ax.pcolormesh(edges, rows, values, cmap=_DIVERGING, vmin=-reach, vmax=reach, rasterized=True)
    parts.name_axis(ax, list(table))
    ax.tick_params(axis="y", labelsize=8.5)
    ax.grid(False)
    key = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.02, 0, 0.025, 1)), label="Mean weight")
    key.ax.set_ylim(max(min(values.min(), 0), -reach), reach)


def _stack(ax: Axes, sheet: Sheet, table: pd.DataFrame, edges: np.ndarray) -> None:
    """Positive weights are stacked upwards and negative ones downwards."""
    colours, leading = parts.colours(sheet), parts.leading_experts(sheet)
    layers = [(name, colours[name], table[name]) for name in leading]
    if others := len(sheet.experts) - len(leading):
        layers.append((text.count(others, "other"), PALE, table.drop(columns=leading).sum(axis=1)))
    entries: dict[str, Any] = {}
    above, below = np.zeros(len(edges)), np.zeros(len(edges))
    for name, colour, column in layers:
        layer = np.r_[column, column.iloc[-1]]
        base = np.where(layer >= 0, above, below)
        entries[name] = ax.fill_between(edges, base, base + layer, step="post", color=colour, linewidth=0)
        above, below = above + np.maximum(layer, 0), below + np.minimum(layer, 0)
    if below.min() < -1e-3:
        ax.axhline(0, color=INK, linewidth=0.8)
    ax.margins(0)
    parts.value_axis(ax.yaxis, "Mean weight")
    legend(ax, entries)
