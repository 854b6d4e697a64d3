"""A simulation's figures. Each draws on the `ax` that it is given, or on a new pyplot figure, and returns the axes."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fcombine.analysis.simulate import ADAPTIVE, LEADER
from fcombine.report.style import GREY, RULE_COLOURS, legend, new_axes


def regret(table: pd.DataFrame, kind: str, ax: Axes | None) -> Axes:
    ax = ax or new_axes()
    entries: dict[str, Artist] = {}
    for name, part, look in _rules(table):
        rounds, mean, reach = part["rounds"], part["regret"], 2 * part["error"]
        ax.fill_between(rounds, mean - reach, mean + reach, color=look["color"], alpha=0.15, linewidth=0)
        entries[name] = ax.plot(rounds, mean, **look)[0]
    # Following the leader can do so badly that it would flatten every other curve.
    if (top := table.loc[table["rule"] != LEADER, "regret"].max()) < table["regret"].max() / 2:
        ax.set_ylim(1.1 * min(table["regret"].min(), 0), 1.25 * top)
    elif table["regret"].min() >= 0:
        ax.set_ylim(bottom=0)
    ax.set_xlim(0, 1.02 * table["rounds"].max())
    ax.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    return _finished(ax, f"Regret on the {kind} stream", "Rounds, T", entries)


def bounds(table: pd.DataFrame, kind: str, ax: Axes | None) -> Axes:
    ax = ax or new_axes()
    entries: dict[str, Artist] = {}
    for name, part, look in _rules(table):
        entries[name] = ax.plot(part["rounds"], part["regret"].where(part["regret"] > 0), **look)[0]
        if part["bound"].notna().any():
            ax.plot(part["rounds"], part["bound"], **look, linestyle="--", markerfacecolor="white")
    entries["bound"] = Line2D([], [], color=GREY, linestyle="--")
    _log_axes(ax)
    return _finished(ax, f"Regret beside its bounds on the {kind} stream", "Rounds, T", entries)


def scaling(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = ax or new_axes()
    entries: dict[str, Artist] = {
        name: ax.plot(part["difficulty"], part["regret"], **look, linestyle="")[0]
        for name, part, look in _rules(table, size=5)
    }
    ratio, ends = table.loc[table["rule"] == ADAPTIVE, "ratio"].median(), table["difficulty"].agg(["min", "max"])
    entries[f"{ratio:.2f} (ln K)/α"] = ax.plot(ends, ratio * ends, color=GREY, zorder=1)[0]
    _log_axes(ax)
    return _finished(ax, "Where regret levels off", "(ln K)/α", entries)


def _rules(table: pd.DataFrame, size: float = 3.5) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each rule's rows and look. Every table lists the rules in one order, so a rule looks the same throughout."""
    parts = table.groupby("rule", sort=False)
    for (name, part), colour, marker in zip(parts, cycle(RULE_COLOURS), cycle("os^DvPX*"), strict=False):
        yield str(name), part, {"color": colour, "marker": marker, "markersize": size}


def _log_axes(ax: Axes) -> None:
    ax.set(xscale="log", yscale="log", xmargin=0.03)
    for axis in (ax.xaxis, ax.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)))
        axis.set_minor_formatter(ticker.NullFormatter())


def _finished(ax: Axes, title: str, across: str, entries: dict[str, Artist]) -> Axes:
    ax.set_title(title, loc="left")
    ax.set(xlabel=across, ylabel="Mean regret")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:,.10g}")
    legend(ax, entries)
    return ax
