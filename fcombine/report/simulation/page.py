"""A simulation as a document."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from fcombine.report import text
from fcombine.report.document import Document, Picture, Section
from fcombine.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fcombine.report.simulation import Simulation

# The title, the stream, and what regret is measured against.
_STREAMS = {
    "iid": ("i.i.d. losses", "one of which leads by {gap:g} a round", "the expert with the least expected loss"),
    "switching": (
        "a changing leader",
        "whose leader is {gap:g} a round ahead and changes {times}",
        "the best sequence of experts with as many switches",
    ),
    "adversarial": ("an adversary", "of which those ahead are about to lose", "the best expert in hindsight"),
}
_GROWTH = {"negative": "below 0", "flat": "flat", "sqrt": "√T", "linear": "linear"}


def document(simulation: "Simulation") -> Document:
    """The claims first, then the tables and figures behind them."""
    settings, claims = simulation.settings, simulation.claims
    title, stream, comparator = _STREAMS[settings.kind]
    stream = stream.format(gap=settings.gap, times=text.count(settings.switches, "time"))
    shown = sum(claim.shown for claim in claims)
    every = shown == len(claims)
    regret: list[Table | Picture] = [
        _final(simulation.summary().reset_index(), comparator),
        _picture("regret", simulation.plot_regret, "Mean regret, with two standard errors on each side. Each point is "
                 "the end of its own runs. Follow the leader (ftl) may leave the picture."),
        _picture("bounds", simulation.plot_bounds, "The same on log axes, where the slope is the power of T. "
                 "A dashed line bounds the rule of its colour, and says nothing where it is above T."),
        _by_horizon(simulation.table),
    ]  # fmt: skip
    sections = [Section("Regret against T", regret, brief=True)]
    if simulation.scaling is not None:
        caption = (
            "Each point is one pool size K and gap α. A regret in proportion to (ln K)/α has the grey line's slope."
        )
        blocks: list[Table | Picture] = [
            _picture("scaling", simulation.plot_scaling, caption),
            _scaling(simulation.scaling),
        ]
        sections.append(Section("Where regret levels off", blocks, brief=True))
    return Document(
        f"Simulation: {title}",
        f"{settings.experts:,} experts with losses of 0 or 1, {stream}. {settings.runs:,} runs, seed {settings.seed}.",
        f"This run shows {'all' if every else f'{shown} of the'} {len(claims)} claims of the theory.",
        "good" if every else "unsure",
        [str(claim) for claim in claims],
        []
        if every
        else ["The claims are about the mean over long streams: try more rounds, more runs or a wider gap."],
        sections,
    )


def _picture(name: str, plot: "Callable[[Axes], object]", caption: str) -> Picture:
    return Picture(name, caption, lambda figure: plot(figure.subplots()), height=4.2)


def _figures(values: pd.Series, decimals: int = 1) -> list[str]:
    return ["" if pd.isna(value) else f"{value:z,.{decimals}f}".replace("-", "−") for value in values]


def _final(last: pd.DataFrame, comparator: str) -> Table:
    cells = [
        ("Rule", list(last["rule"])),
        ("Growth", [_GROWTH[growth] for growth in last["growth"]]),
        ("Power of T", _figures(last["exponent"], 2)),
        ("Regret", _figures(last["regret"])),
        ("± s.e.", _figures(last["error"])),
        ("Bound", _figures(last["bound"])),
        ("95th pct.", _figures(last["q95"])),
    ]
    if last["bound_95"].notna().any():
        cells.append(("Its bound", _figures(last["bound_95"])))
    caption = f"Regret at T = {last['rounds'].iloc[0]:,} against {comparator}: the mean over the runs, and the 95th"
    return Table("final_regret", f"{caption} percentile.", cells, last, words=2)


def _by_horizon(table: pd.DataFrame) -> Table:
    columns = {}
    for name, part in table.set_index("rounds").groupby("rule", sort=False):
        columns[name] = part["regret"]
        if part["bound"].notna().any():
            columns[f"bound on {name}"] = part["bound"]
    wide = pd.DataFrame(columns)
    cells = [("T", [f"{rounds:,}" for rounds in wide.index]), *((name, _figures(wide[name])) for name in wide)]
    return Table("regret_by_horizon", "Mean regret at each horizon, beside the bounds.", cells, wide.reset_index())


def _scaling(scaling: pd.DataFrame) -> Table:
    rules = scaling.groupby("rule", sort=False)
    grid = rules.get_group(scaling["rule"].iloc[0])
    cells = [
        ("K", _figures(grid["experts"], 0)),
        ("α", _figures(grid["gap"])),
        ("(ln K)/α", _figures(grid["difficulty"])),
        *((name, _figures(part["regret"])) for name, part in rules),
    ]
    return Table("scaling", "Mean regret once it has levelled off.", cells, scaling)
