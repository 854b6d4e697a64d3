"""Running a report's rules over a table."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints, Size, fresh
from fcombine.data.table import ForecastTable
from fcombine.engine.combine import combine
from fcombine.engine.result import Combination
from fcombine.report.setup import Setup
from fcombine.rules import Rule, get_rule

# Leaving each expert out in turn may take this many steps, one being an expert in a row under ml-poly.
_MOST_STEPS = 10**8


@dataclass(frozen=True, eq=False)
class Runs:
    """What the rules issued, in the table's order. The first of `forecasts` is the verdict's rule, and the `weights`
    and `bounds` are its own. Times are the integers of `engine.clock`.

    `without` holds the forecasts of the rule named `probe` with each expert left out.
    """

    table: ForecastTable
    forecasts: dict[str, Floats]
    weights: Floats
    bounds: dict[float, tuple[Floats, Floats]]
    cutoff: Ints
    known: Ints
    lead: Ints
    set_aside: pd.DataFrame
    mean: str
    probe: str = ""
    without: dict[str, Floats] = field(default_factory=dict)
    certificates: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)


def run_rules(table: ForecastTable, setup: Setup, exclude: np.ndarray | None = None) -> Runs:
    """Run every rule of the setup under the same timing."""
    run = partial(
        combine, table, loss=setup.loss, by=setup.by, horizon=setup.horizon, origin=setup.origin, delay=setup.delay,
        exclude=exclude, interleave=setup.interleave,
    )  # fmt: skip
    names = {str(rule): free_name(str(rule), table.frame.columns, "rule") for rule in setup.rules}
    first = run(rule=setup.rules[0], level=setup.levels)
    forecasts = {names[str(first.rule)]: first.outputs.forecast}
    for rule in setup.rules[1:]:
        forecasts[names[str(rule)]] = run(rule=rule).outputs.forecast

    times = np.empty((3, len(table.frame)), dtype=np.int64)
    for rows, placed in map(first.plan.place, first.plan.blocks()):
        times[:, rows] = placed.cutoff, placed.known, placed.lead
    sides = first.outputs.bounds.T
    bounds = dict(zip(setup.levels, zip(sides[::2], sides[1::2], strict=True), strict=True))
    probe, without = _leave_one_out(first)
    cutoff, known, lead = times
    runs = Runs(table, forecasts, first.outputs.weights, bounds, cutoff, known, lead, first.set_aside, names["mean"])
    return replace(runs, probe=probe, without=without)


def free_name(name: str, taken: Collection[str], kind: str) -> str:
    """A name that none of the user's columns has: they may well have one called `mean`."""
    while name in taken:
        name += f" ({kind})"
    return name


def _leave_one_out(first: Combination) -> tuple[str, dict[str, Floats]]:
    """The rule that probes the pool and its forecasts without each expert, the whole pool's being under ''.

    The screen and the schedule are run once, and only the rule again. Where there is no time for every expert, those
    with the most weight are taken.
    """
    plan, experts = first.plan, first.plan.table.experts
    rows = len(plan.table.frame)
    if len(experts) < 2:
        return "", {}
    rule: Rule = get_rule("ml-poly")
    heaviest = np.argsort(-np.abs(first.outputs.weights).sum(axis=0), kind="stable")
    left_out = [None, *np.sort(heaviest[: max(5, _MOST_STEPS // (rows * len(experts)))])]
    found = {"" if k is None else experts[k]: np.empty(rows) for k in left_out}
    plan = replace(plan, pipeline=replace(plan.pipeline, rule=rule, levels=()))
    for places, _, tape, _ in map(plan.run, plan.blocks()):
        size = Size(int(tape.series[-1]) + 1, int(tape.learner.max()) + 1, len(experts))
        memo = fresh(rule.memo_shapes(size), len(tape.y))
        for k, forecast in zip(left_out, found.values(), strict=True):
            column = slice(0) if k is None else k
            kept, tape.x[:, column] = tape.x[:, column].copy(), np.nan
            rule.among(experts).bind(tape, plan.pipeline.loss, fresh(rule.state_shapes(size)), memo)()
            forecast[places], tape.x[:, column] = memo["forecast"], kept
    return str(rule), found
