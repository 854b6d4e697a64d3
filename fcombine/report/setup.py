"""What a report runs, and how it scores and names things."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from fcombine.engine.pipeline import Levels, Pipeline
from fcombine.errors import InputError, note
from fcombine.losses import Loss
from fcombine.rules import Rule, get_rule, resolve

DEFAULT_RULES = ("auto", "mean", "median", "ml-poly", "adapt-ml-prod", "boa", "aggregating")
DEFAULT_LEVELS = (80.0, 95.0)
MOST_SWITCHES = 1000


class Marks(NamedTuple):
    """Masks over a table's rows: those neither learnt from nor scored, those learnt from but not scored, holidays."""

    exclude: np.ndarray | None = None
    warmup: np.ndarray | None = None
    holiday: np.ndarray | None = None


@dataclass(frozen=True)
class Setup:
    """Checked settings; `evaluate` explains each. The first rule is the one that the verdict is about."""

    rules: tuple[Rule, ...]
    loss: Loss
    levels: tuple[float, ...]
    by: str = "lead"
    horizon: object = None
    origin: object = None
    delay: object = None
    interleave: bool = False
    score_from: Any = None
    switches: int = 10
    outside: tuple[str, ...] = ()
    known_covariates: tuple[str, ...] = ()
    title: str = "Forecast combination"
    unit: str = ""

    @classmethod
    def parse(
        cls,
        rules: Any = None,
        loss: Loss | str | None = None,
        level: Levels = None,
        first: Rule | str = "auto",
        **others: Any,
    ) -> Self:
        """Read the settings as users give them; None stands for the default. `first` leads the default rules."""
        named = [get_rule(rule) for rule in as_list(rules)]
        lead = Pipeline.parse(named[0] if named else first, loss, level)
        chosen = [resolve(rule, lead.loss)[0] for rule in named] or [lead.rule, *_defaults(lead.loss)]
        # The plain mean is a benchmark of every verdict.
        distinct = {str(rule): rule for rule in (*chosen, get_rule("mean"))}
        # An interval around a quantile or a probability is not what anyone expects unasked.
        levels = lead.levels or (() if lead.loss.name in ("pinball", "log") else DEFAULT_LEVELS)
        given = {key: value for key, value in others.items() if value is not None}
        given["outside"] = tuple(dict.fromkeys(as_list(given.get("outside"))))
        setup = cls(tuple(distinct.values()), lead.loss, levels, **given)
        if not isinstance(setup.switches, Integral) or not 0 <= setup.switches <= MOST_SWITCHES:
            raise InputError(f"switches must be a whole number from 0 to {MOST_SWITCHES:,}, not {setup.switches!r}.")
        return setup

    @property
    def metric(self) -> str:
        """The column of the regret table that ranks forecasters as the loss does."""
        return {"square": "rmse", "absolute": "mae"}.get(self.loss.name, "loss")

    @property
    def metric_name(self) -> str:
        return f"{self.loss} loss" if self.metric == "loss" else self.metric.upper()

    @property
    def metric_unit(self) -> str:
        return self.unit if self.loss.name in ("square", "absolute", "pinball") else ""

    @property
    def loss_unit(self) -> str:
        if self.metric != "rmse" or not self.unit:
            return self.metric_unit
        return f"{self.unit}²" if self.unit.isalpha() or not self.unit[1:] else f"({self.unit})²"

    def change(self, ratio: Any) -> Any:
        """The relative change in the metric, for a ratio of losses."""
        return ratio ** (0.5 if self.metric == "rmse" else 1.0) - 1

    def described(self) -> dict[str, Any]:
        """The settings as plain values, for `run.json`."""
        given = {key: value for key, value in vars(self).items() if value is not None}
        return given | {"rules": [str(rule) for rule in self.rules], "loss": str(self.loss)}


def as_list(value: Any) -> list[Any]:
    """None, one thing or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | os.PathLike) else [value]


def _defaults(loss: Loss) -> list[Rule]:
    rules = []
    for name in DEFAULT_RULES:
        try:
            rules.append(resolve(name, loss)[0])
        except InputError:
            note(f"the rule {name!r} is left out, as it does not work with the {loss} loss.")
    return rules
