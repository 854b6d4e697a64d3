"""Figures of forecasts beside the actuals. In a table of several series they show the first."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fcombine.analysis import scores
from fcombine.core.tape import DAY, Floats, Ints
from fcombine.report import text
from fcombine.report.breakdowns import one_per_time
from fcombine.report.figures import parts
from fcombine.report.selection import close_up, ranged
from fcombine.report.sheet import Sheet
from fcombine.report.style import GREY, INK, legend

if TYPE_CHECKING:
    from fcombine.report.result import Report

_MOST_POINTS = 400
_SPANS = {DAY: "daily", 7 * DAY: "weekly", 28 * DAY: "four-week"}


def forecast(ax: Axes, report: "Report") -> None:
    sheet, styles = report.sheet, parts.styles(report.sheet)
    rows = _shown(sheet)
    wall, values, label = sheet.wall[rows], np.column_stack([sheet.y, sheet.forecast(sheet.rule)])[rows], "Value"
    spans = [span for span in _SPANS if sheet.clock.timed and sheet.step < span and len(rows) > _MOST_POINTS]
    if spans:
        span = next((span for span in spans if np.ptp(wall) <= _MOST_POINTS * span), spans[-1])
        first = wall.min() // DAY * DAY
        values = scores.means(values, (wall - first) // span)
        wall, label = first + span * np.arange(len(values)), f"{_SPANS[span].capitalize()} mean"
    x = parts.times(sheet, wall)
    entries = {"actual": parts.line(ax, x, values[:, 0], color=INK, linewidth=1.8, alpha=0.45)}
    entries[sheet.rule] = parts.line(ax, x, values[:, 1], **styles[sheet.rule] | {"linewidth": 1.0})
    _finish(ax, sheet, "Forecast and actual", label, entries)


def worst_week(ax: Axes, report: "Report") -> None:
    sheet, styles = report.sheet, parts.styles(report.sheet)
    rows = _worst(sheet)
    gaps = np.flatnonzero(np.diff(sheet.ds[rows]) > 1.6 * sheet.step) + 1 if close_up(sheet)[1] else rows[:0]
    x, entries = parts.times(sheet, np.insert(sheet.wall[rows], gaps, sheet.wall[rows][gaps])), {}

    def places(values: Floats) -> Floats:
        """The stretch's values, with a break in the line at each gap."""
        return np.insert(values[rows], gaps, np.nan)

    for level, sides in list(sheet.runs.bounds.items())[-1:]:
        low, high = (places(side[sheet.rows]) for side in sides)
        band = ax.fill_between(x, low, high, color=styles[sheet.rule]["color"], alpha=0.15, linewidth=0)
        entries[f"{level:g}% interval"] = band
    lines = {name: parts.line(ax, x, places(sheet.forecast(name)), **styles[name]) for name in (sheet.rule, sheet.best)}
    actual = parts.line(ax, x, places(sheet.y), color=INK, linewidth=1.2, zorder=4)
    _finish(ax, sheet, f"The worst {close_up(sheet)[0]}", "Value", {"actual": actual} | lines | entries)


def ranges(ax: Axes, report: "Report") -> None:
    sheet = report.sheet
    name = ranged(report)[0]
    low, high = (side[sheet.rows] for side in sheet.runs.ranges[name])
    experts = sheet.forecasts[:, [sheet.place[expert] for expert in sheet.experts]]
    rows = _shown(sheet)
    centre = np.nanmean(experts, axis=1)
    columns = [low, high, np.nanmin(experts, axis=1), np.nanmax(experts, axis=1), sheet.y]
    values = (np.column_stack(columns) - centre[:, None])[rows]
    x, colour = parts.times(sheet, sheet.wall[rows]), parts.colours(sheet)[name]
    groups = np.arange(len(rows)) // -(-len(rows) // 200)
    bands, starts = scores.means(values, groups), x[np.flatnonzero(np.diff(groups, prepend=-1))]
    entries: dict[str, Any] = {
        f"range of {name}": ax.fill_between(starts, *bands[:, :2].T, color=colour, alpha=0.25, linewidth=0),
        "experts' envelope": ax.fill_between(starts, *bands[:, 2:4].T, color=GREY, alpha=0.5, linewidth=0),
    }
    missed = (values[:, 4] < values[:, 0]) | (values[:, 4] > values[:, 1])
    dots = ax.plot(x[missed], values[missed, 4], ".", color=INK, markersize=3, rasterized=missed.sum() > 2000)[0]
    entries[f"{missed.sum():,} outside the range"] = dots
    _finish(ax, sheet, "The range and its misses", "From the experts' mean", entries)


def _shown(sheet: Sheet) -> Ints:
    rows = one_per_time(sheet)
    return rows[sheet.series[rows] == 0]


def _worst(sheet: Sheet) -> Ints:
    """The rows of the stretch with the greatest loss; it starts at midnight if it is a week."""
    rows, loss = _shown(sheet), sheet.loss(sheet.rule)
    _, unit, length = close_up(sheet)
    slots = sheet.wall[rows] // unit if unit else np.arange(len(rows))
    slots -= slots.min()
    start = np.convolve(np.bincount(slots, np.minimum(loss[rows], 1e300), length), np.ones(length), "valid").argmax()
    return rows[(start <= slots) & (slots < start + length)]


def _finish(ax: Axes, sheet: Sheet, title: str, label: str, entries: dict[str, Any]) -> None:
    if sheet.series.any():
        title += f", in series {text.shortened(sheet.runs.table.frame['unique_id'].iloc[sheet.rows[0]], 24)}"
    parts.time_axis(ax, sheet)
    parts.value_axis(ax.yaxis, label, sheet.setup.unit)
    parts.title(ax, title)
    legend(ax, entries)
