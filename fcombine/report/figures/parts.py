"""What the figures have in common: a colour for each name, the time axis, and labels with units."""

from itertools import chain, repeat
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from fcombine.core.tape import Floats, Ints
from fcombine.report import text
from fcombine.report.selection import heaviest
from fcombine.report.sheet import Sheet
from fcombine.report.style import EXPERT_COLOURS, GREY, PALE, RULE_COLOURS, literal, thinned

# By the distance between ticks, from years to seconds; and for the first tick of each larger unit.
_DATES = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_FIRSTS = ["", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]


def leading_experts(sheet: Sheet) -> list[str]:
    """The experts that get a colour: the best, the outside forecasts, then those with the most weight."""
    named = [name for name in sheet.benchmarks if name in sheet.experts]
    return list(dict.fromkeys([*named, *heaviest(sheet)]))[: len(EXPERT_COLOURS)]


def colours(sheet: Sheet) -> dict[str, str]:
    """Each forecaster's colour, the same in every figure. Oracles are grey, and those beyond the palettes pale."""
    found = dict.fromkeys(sheet.experts, PALE) | dict.fromkeys(sheet.oracles.values(), GREY)
    found |= zip(sheet.rules, chain(RULE_COLOURS, repeat(PALE)), strict=False)
    return found | dict(zip(leading_experts(sheet), EXPERT_COLOURS, strict=False))


def styles(sheet: Sheet) -> dict[str, dict[str, Any]]:
    """Each forecaster's line. Experts are dashed and oracles dotted, so that no two kinds differ by colour alone."""
    dashes: dict[str, Any] = dict.fromkeys(sheet.experts, (0, (4, 1.5))) | dict.fromkeys(sheet.oracles.values(), ":")
    found = {
        name: {"color": c, "linestyle": dashes.get(name, "-"), "linewidth": 1.3} for name, c in colours(sheet).items()
    }
    return found | {sheet.rule: found[sheet.rule] | {"linewidth": 2.0, "zorder": 3}}


def times(sheet: Sheet, wall: Ints) -> np.ndarray:
    """Wall-clock integers as matplotlib takes them."""
    return wall.astype("M8[us]") if sheet.clock.timed else wall + int("ds" not in sheet.runs.table.frame)


def origin_times(sheet: Sheet) -> np.ndarray:
    """The time of each origin's first row, never going back."""
    return times(sheet, np.maximum.accumulate(sheet.wall[sheet.starts]))


def stretches(sheet: Sheet, most: int) -> tuple[Ints, np.ndarray]:
    """The origins in at most so many equal stretches: each row's stretch, and the times of the stretches' edges."""
    size = -(-len(sheet.starts) // most)
    # A short last stretch would be a noisy one, so it joins the one before.
    count = len(sheet.starts) // size
    edges = np.r_[
        origin_times(sheet)[: count * size : size], times(sheet, sheet.wall.max(keepdims=True) + (sheet.step or 1))
    ]
    return np.minimum(sheet.origin // size, count - 1), edges


def awake_span(sheet: Sheet, names: list[str]) -> slice:
    """The origins from the first to the last in which all these forecasters have a row together."""
    origins = sheet.origin[~np.isnan(sheet.losses_of(names)).any(axis=1)]
    return slice(origins[0], origins[-1] + 1)


def line(ax: Axes, x: np.ndarray, values: Floats, **style: Any) -> Line2D:
    """A line that is quick to draw however long it is."""
    values = np.where(np.isfinite(values), values, np.nan)
    kept = thinned(values)
    return ax.plot(x[kept], values[kept], marker="o" if len(kept) == 1 else "", **style)[0]


def time_axis(ax: Axes, sheet: Sheet) -> None:
    if sheet.clock.timed:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(locator, None, _DATES, zero_formats=_FIRSTS, show_offset=False)
        )
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        ax.set_xlabel("Step")


def value_axis(axis: Axis, label: str, unit: str = "") -> None:
    """An axis with its unit, and figures that need no separate power of ten."""
    axis.set_label_text(literal(f"{label} ({text.shortened(unit, 20)})" if unit else label))
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(_tick))


def _tick(value: float, _: object) -> str:
    large = 1e6 <= abs(value) < 1e18
    return ticker.EngFormatter(sep="")(float(f"{value:.9g}")) if large else f"{value:z,.9g}".replace("-", "−")


def title(ax: Axes, words: str) -> None:
    ax.set_title(literal(text.shortened(words, 64)), loc="left")


def name_axis(ax: Axes, names: list[str]) -> None:
    """A row for each name, the first on top."""
    ax.set_yticks(range(len(names)), [literal(text.shortened(name, 30)) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)
