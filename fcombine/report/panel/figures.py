"""A panel's figures. Each is a function of an `ax` and a report, and takes no longer for many series than for few."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fcombine.core.tape import Floats
from fcombine.report import text
from fcombine.report.figures.parts import name_axis, title, value_axis
from fcombine.report.panel.page import MOST_NAMED, ranked
from fcombine.report.style import EXPERT_COLOURS, GREY, INK, RULE_COLOURS, legend

if TYPE_CHECKING:
    from fcombine.report.panel.result import PanelReport

_BETTER, _WORSE, _EXPERT = RULE_COLOURS[0], RULE_COLOURS[4], EXPERT_COLOURS[0]


def ranking(ax: Axes, report: "PanelReport") -> None:
    table, entries = ranked(report), dict[str, Any]()
    changes = report.scores.groupby("name")["change"]
    edge = max(_edge(table["change"].to_numpy()), 1.0)
    for row, (name, kind, change) in enumerate(table[["name", "kind", "change"]].itertuples(index=False)):
        colour = _BETTER if kind == "rule" else _EXPERT
        spread = changes.get_group(name).clip(upper=edge).quantile([0.1, 0.9])
        entries["middle 80% of the series"] = ax.plot(spread, [row] * 2, color=GREY, alpha=0.35, linewidth=5)[0]
        marker = ">" if change > edge else "o" if kind == "rule" else "s"
        dot = ax.plot(min(change, edge), row, marker, color=colour, markersize=6, clip_on=False)[0]
        entries.setdefault(kind, dot)
        ax.annotate(
            text.change(change), (1, row), (8, 0), ("axes fraction", "data"), "offset points", va="center", fontsize=9
        )
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.margins(x=0.03)
    name_axis(ax, list(table["name"]))
    ax.get_yticklabels()[list(table["name"]).index(report.rule)].set_fontweight("bold")
    value_axis(ax.xaxis, f"{report.setup.metric_name} against each series' best expert", "%")
    title(ax, "Across the series: less is better")
    legend(ax, dict(sorted(entries.items(), key=lambda entry: len(entry[0]))))


def series(ax: Axes, report: "PanelReport") -> None:
    change = report.by_series["change"].to_numpy()
    label = f"{report.setup.metric_name} against the best expert"
    drawn = np.nan_to_num(np.minimum(change, max(_edge(change), 10.0)))
    if len(change) <= MOST_NAMED:
        bars = ax.barh(range(len(change)), drawn, 0.68, color=np.where(change > 0, _WORSE, _BETTER))
        ax.bar_label(bars, [text.change(value) for value in change], padding=3, fontsize=8.5)
        for bar in (bar for bar, value, end in zip(bars, change, drawn, strict=True) if value > end):
            bar.set(hatch="///", edgecolor="white", linewidth=0)
        ax.axvline(0, color=INK, linewidth=0.8)
        ax.margins(x=0.14)
        name_axis(ax, list(report.by_series["unique_id"]))
        value_axis(ax.xaxis, label, "%")
    else:
        share, values = _sorted(drawn)
        for side, colour in ((np.minimum, _BETTER), (np.maximum, _WORSE)):
            ax.fill_between(share, side(values, 0), color=colour, linewidth=0)
        ax.axhline(0, color=INK, linewidth=0.8)
        value_axis(ax.xaxis, "Series, from best to worst", "%")
        value_axis(ax.yaxis, label, "%")
    title(ax, f"{text.shortened(report.rule)} in each series: less is better")


def coverage(ax: Axes, report: "PanelReport") -> None:
    entries = {}
    for place, level in enumerate(reversed(list(report.intervals["level"]))):
        share, values = _sorted(report.by_series[f"coverage_{level:g}"].dropna().to_numpy())
        style: dict[str, Any] = {"color": _BETTER, "linestyle": ("-", (0, (3, 1)), ":", "-.")[place % 4]}
        entries[f"{level:g}% interval"] = ax.plot(share, values, marker="o" * (len(share) <= MOST_NAMED), **style)[0]
        target = ax.axhline(level, color=GREY, linewidth=0.8)
    value_axis(ax.xaxis, "Series, from least to most covered", "%")
    value_axis(ax.yaxis, "Actuals inside", "%")
    title(ax, "Coverage of the intervals in each series")
    legend(ax, entries | {"as promised": target})


def _edge(changes: Floats) -> float:
    """Where an axis stops, so that one dreadful value does not flatten the rest."""
    sizes = np.abs(changes[np.isfinite(changes)])
    return 5 * float(np.quantile(sizes, 0.7)) if len(sizes) else 0.0


def _sorted(values: Floats, most: int = 1000) -> tuple[Floats, Floats]:
    """At most so many of the values, in order and with both ends, and the percentage of all that come before each."""
    kept = np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)
    return 100 * kept / max(len(values) - 1, 1), np.sort(values)[kept]
