"""What the theory says of each simulated stream, and whether a run shows it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcombine.analysis.simulate import ADAPTIVE, LEADER, SECOND_ORDER, TRACKING, WORST_CASE, Settings
from fcombine.report import text

_FIXED = [*SECOND_ORDER, WORST_CASE]
_GROWTH = {
    "iid": [
        ("the regret of the second-order rules levels off", list(SECOND_ORDER), "flat"),
        ("the regret of exponential weights tuned for the worst case grows like √T", [WORST_CASE], "sqrt"),
    ],
    "switching": [
        ("fixed share tracks the leader, with regret that grows about like √T", [TRACKING], "sqrt"),
        ("rules that compete with one fixed expert fall behind linearly", _FIXED, "linear"),
    ],
    "adversarial": [
        ("the second-order rules and exponential weights keep their regret to √T", _FIXED, "sqrt"),
        ("following the leader has linear regret", [LEADER], "linear"),
    ],
}
# (ln K)/α varies 24-fold over the grid, so a regret that ignored it, or grew like its square, would be far outside.
_WIDEST_RATIO = 3


class Claim(NamedTuple):
    """A statement of the theory, whether the run shows it, and the figures that decide."""

    statement: str
    shown: bool
    evidence: str

    def __str__(self) -> str:
        return f"{'Shown' if self.shown else 'Not shown'}: {self.statement}. {self.evidence}"


def claims(settings: Settings, table: pd.DataFrame, scaling: pd.DataFrame | None) -> list[Claim]:
    """Each claim about this kind of stream, judged from the tables."""
    last = table[table["rounds"] == settings.rounds].set_index("rule")
    found = [
        Claim(statement, bool((last["growth"][names] == growth).all()), _powers(last, names))
        for statement, names, growth in _GROWTH[settings.kind]
    ]
    return [*found, *([] if scaling is None else [_scales(scaling)]), _bounded(table)]


def _powers(last: pd.DataFrame, names: Iterable[str]) -> str:
    powers = {name: "undefined" if np.isnan(p) else f"{p:.2f}" for name, p in last["exponent"][names].items()}
    return f"The power of T is {text.series(f'{power} for {name}' for name, power in powers.items())}."


def _scales(scaling: pd.DataFrame) -> Claim:
    ratios = scaling.groupby("rule", sort=False)["ratio"].agg(["min", "max"])
    spans = [f"{low:.2f} to {high:.2f} for {name}" for name, low, high in ratios.itertuples()]
    low, high = ratios.loc[ADAPTIVE]
    fold = scaling["difficulty"].max() / scaling["difficulty"].min()
    return Claim(
        f"the level that {ADAPTIVE} reaches scales like (ln K)/α",
        bool(0 < high <= _WIDEST_RATIO * low),
        f"While (ln K)/α varies {fold:.0f}-fold, the level divided by it is {text.series(spans)}.",
    )


def _bounded(table: pd.DataFrame) -> Claim:
    shares = np.fmax(table["regret"] / table["bound"], table["q95"] / table["bound_95"])
    closest = table.loc[shares.idxmax()]
    return Claim(
        "every bound holds at every horizon",
        bool(shares.max() <= 1),
        f"The closest is {closest['rule']} at T = {closest['rounds']:,}, with {shares.max():.0%} of its bound.",
    )
