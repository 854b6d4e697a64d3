"""Figures of cumulative regret."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fcombine.analysis import scores
from fcombine.engine.clock import ticks
from fcombine.report import text
from fcombine.report.figures import parts
from fcombine.report.selection import certified
from fcombine.report.style import GREY, INK, RULE_COLOURS, legend

if TYPE_CHECKING:
    from fcombine.report.result import Report


@np.errstate(invalid="ignore")
def regret(ax: Axes, report: "Report") -> None:
    sheet, styles = report.sheet, parts.styles(report.sheet)
    names = list(dict.fromkeys([*sheet.rules[: len(RULE_COLOURS)], sheet.runs.mean, sheet.oracles["convex"]]))
    paths = np.nancumsum(scores.regret(sheet.losses_of(names), sheet.loss(sheet.best), sheet.origin), axis=0)
    awake = parts.awake_span(sheet, [sheet.best])
    x, paths = parts.origin_times(sheet)[awake], paths[awake]
    ax.axhline(0, color=INK, linewidth=0.8)
    lines = [parts.line(ax, x, path, **styles[name]) for name, path in zip(names, paths.T, strict=True)]
    # One poor rule must not flatten the others into a single line.
    finite = np.where(np.isfinite(paths), paths, 0.0)
    low, peaks = finite.min(initial=0), finite.max(axis=0)
    top = max(peaks[0], 1.5 * -low, 2 * np.quantile(peaks, 0.5, method="lower"))
    cut = (peaks > top) & (0 < top < peaks.max() / 1.5)
    if cut.any():
        ax.set_ylim(low - 0.05 * (top - low), top * 1.05)
    parts.time_axis(ax, sheet)
    parts.value_axis(ax.yaxis, "Regret", sheet.setup.loss_unit)
    parts.title(ax, f"Cumulative regret against {text.shortened(sheet.best)}")
    legend(ax, {name + " ↑" * int(off): drawn for name, off, drawn in zip(names, cut, lines, strict=True)})


def bound(ax: Axes, report: "Report", rule: str | None = None) -> None:
    sheet = report.sheet
    name = rule or certified(report)[0]
    path = sheet.runs.certificates[name].path
    x = parts.times(sheet, sheet.clock.wall(ticks(path.index)))
    entries = {
        "bound": parts.line(ax, x, path["bound"].to_numpy(), color=INK, linestyle="-.", linewidth=1.2),
        f"regret of {name}": parts.line(ax, x, path["regret"].to_numpy(), **parts.styles(sheet)[name]),
    }
    ax.axhline(0, color=INK, linewidth=0.8)
    parts.time_axis(ax, sheet)
    parts.value_axis(ax.yaxis, "Certified regret")
    parts.title(ax, f"Regret of {text.shortened(name)} beside its bound")
    legend(ax, entries)


def regime(ax: Axes, report: "Report") -> None:
    sheet, found = report.sheet, report.regime
    assert found is not None and found.runner_up is not None
    x, colours = parts.origin_times(sheet), parts.colours(sheet)
    leader, rival = text.shortened(found.leader, 24), text.shortened(found.runner_up, 24)
    shared = ~np.isnan(sheet.per_origin([found.leader, found.runner_up])).any(axis=1)
    met = parts.awake_span(sheet, [found.leader, found.runner_up])
    entries: dict[str, Any] = {
        f"lead of {leader}": parts.line(ax, x[met], found.lead[met], color=colours[found.leader], linewidth=1.8),
        "a steady gap": parts.line(ax, x[met], found.gap * shared.cumsum()[met], color=GREY, linestyle=":"),
    }
    if found.upset:
        name, start, stop = found.upset
        span = ax.axvspan(x[start], x[min(stop, len(x) - 1)], color=colours[name], alpha=0.3, linewidth=0)
        entries[f"{text.shortened(name, 24)} ahead"] = span
    ax.axhline(0, color=INK, linewidth=0.8)
    parts.time_axis(ax, sheet)
    parts.value_axis(ax.yaxis, "Loss saved", sheet.setup.loss_unit)
    parts.title(ax, f"Lead of {leader} over {rival}")
    legend(ax, entries)
