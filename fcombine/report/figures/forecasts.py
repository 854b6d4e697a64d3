"""Figures of forecasts beside the actuals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fcombine.analysis import scores
from fcombine.core.tape import DAY, Floats, Ints
from fcombine.report.breakdowns import one_per_time
from fcombine.report.figures import parts
from fcombine.report.selection import close_up
from fcombine.report.sheet import Sheet
from fcombine.report.style import GREY, INK, legend

if TYPE_CHECKING:
    from fcombine.report.result import Report

_MOST_POINTS = 400
_SPANS = {DAY: "daily", 7 * DAY: "weekly", 28 * DAY: "four-week"}


def forecast(ax: Axes, report: "Report") -> None:
    sheet, style = report.sheet, parts.styles(report.sheet)[report.sheet.rule]
    rows, label = one_per_time(sheet), "Value"
    wall, values = sheet.wall[rows], np.column_stack([sheet.y, sheet.forecast(sheet.rule)])
    if spans := [span for span in _SPANS if sheet.clock.timed and sheet.step < span and len(rows) > _MOST_POINTS]:
        span = next((span for span in spans if np.ptp(wall) <= 2 * _MOST_POINTS * span), spans[-1])
        first = wall.min() // DAY * DAY
        values = scores.means(values[rows], (wall - first) // span)
        x, label = parts.times(sheet, first + span * np.arange(len(values))), f"{_SPANS[span].capitalize()} mean"
    else:
        x, values = _with_gaps(sheet, rows, values)
    entries = {"actual": parts.line(ax, x, values[:, 0], color=INK, linewidth=2.2, alpha=0.4)}
    entries[sheet.rule] = parts.line(ax, x, values[:, 1], **style | {"linewidth": 0.9})
    _finish(ax, sheet, "Forecast and actual", label, entries)


def worst_week(ax: Axes, report: "Report") -> None:
    sheet, styles = report.sheet, parts.styles(report.sheet)
    rows, widest = _worst(sheet), max(sheet.runs.bounds, default=None)
    sides = [side[sheet.rows] for side in sheet.runs.bounds[widest]] if widest else []
    columns = np.column_stack([sheet.y, sheet.forecast(sheet.rule), sheet.forecast(sheet.best), *sides])
    x, values = _with_gaps(sheet, rows, columns)
    entries: dict[str, Any] = {"actual": parts.line(ax, x, values[:, 0], color=INK, linewidth=1.2, zorder=4)}
    for column, name in enumerate((sheet.rule, sheet.best), 1):
        if np.isfinite(values[:, column]).any():
            entries[name] = parts.line(ax, x, values[:, column], **styles[name])
    if widest:
        band: dict[str, Any] = {"color": styles[sheet.rule]["color"], "alpha": 0.15, "linewidth": 0}
        entries[f"{widest:g}% interval"] = ax.fill_between(x, values[:, 3], values[:, 4], **band)
    stretch, unit, _ = close_up(sheet)
    start = sheet.clock.index(sheet.ds[rows[:1]])[0]
    since = f"{start:{'%a ' * (unit > 0)}%d %b %Y}" if sheet.clock.timed else f"step {x[0]}"
    _finish(ax, sheet, f"The worst {stretch}, from {since}", "Value", entries)


def ranges(ax: Axes, report: "Report") -> None:
    sheet, rows = report.sheet, one_per_time(report.sheet)
    ((name, sides),) = sheet.runs.ranges.items()
    centre = np.nanmean(sheet.forecasts[:, [sheet.place[expert] for expert in sheet.experts]], axis=1)
    low, high, y = (values[rows] for values in (*(side[sheet.rows] for side in sides), sheet.y))
    x, missed = parts.times(sheet, sheet.wall[rows]), (y < low) | (y > high)
    low, high, y = low - centre[rows], high - centre[rows], y - centre[rows]
    groups = np.arange(len(rows)) // -(-len(rows) // _MOST_POINTS)
    band, starts = scores.means(np.column_stack([low, high]), groups), x[np.flatnonzero(np.diff(groups, prepend=-1))]
    look: dict[str, Any] = {"color": parts.colours(sheet)[name], "alpha": 0.25, "linewidth": 0}
    entries: dict[str, Any] = {
        "actual": parts.line(ax, x, y, color=GREY, linewidth=0.7),
        f"range of {name}": ax.fill_between(starts, band[:, 0], band[:, 1], **look),
        "outside it": ax.plot(x[missed], y[missed], ".", color=INK, markersize=4, rasterized=missed.sum() > 2000)[0],
    }
    _finish(ax, sheet, "The range and its misses", "From the experts' mean", entries)


def _with_gaps(sheet: Sheet, rows: Ints, values: Floats) -> tuple[np.ndarray, Floats]:
    """The times and values of these rows, with a break in the line wherever more than a weekend's steps are missing."""
    gaps = np.flatnonzero(np.diff(sheet.ds[rows]) > 3.5 * sheet.step) + 1
    # Times with no regular step have gaps everywhere, and would leave no line at all.
    gaps = gaps if len(gaps) < len(rows) / 8 else gaps[:0]
    wall = sheet.wall[rows]
    return parts.times(sheet, np.insert(wall, gaps, wall[gaps])), np.insert(values[rows], gaps, np.nan, axis=0)


def _worst(sheet: Sheet) -> Ints:
    """The rows of the stretch with the greatest loss; it starts at midnight if it is a week."""
    rows, loss = one_per_time(sheet), sheet.loss(sheet.rule)
    _, unit, length = close_up(sheet)
    slots = sheet.wall[rows] // unit if unit else np.arange(len(rows))
    slots -= slots.min()
    start = np.convolve(np.bincount(slots, np.minimum(loss[rows], 1e300), length), np.ones(length), "valid").argmax()
    return rows[(start <= slots) & (slots < start + length)]


def _finish(ax: Axes, sheet: Sheet, title: str, label: str, entries: dict[str, Any]) -> None:
    parts.time_axis(ax, sheet)
    parts.value_axis(ax.yaxis, label, sheet.setup.unit)
    parts.title(ax, title)
    legend(ax, entries)
