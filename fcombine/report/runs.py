"""Running a report's rules over a table."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints, Size, fresh
from fcombine.data.table import ForecastTable
from fcombine.engine.combine import combine
from fcombine.engine.result import Combination, Outputs
from fcombine.errors import InputError
from fcombine.report.setup import Setup
from fcombine.rules import get_rule
from fcombine.rules.ranges import LOW, WIDTH, RangedRule

if TYPE_CHECKING:
    from fcombine.theory.certificates import Certificate

# The work allowed for leaving each expert out in turn, in rows times the numbers that a learner keeps.
_MOST_WORK = 2 * 10**8
_STAND_IN, _FEWEST_LEFT_OUT = "ml-poly", 5


@dataclass(frozen=True, eq=False)
class Runs:
    """What the rules issued, in the table's order. Times are the integers of `engine.clock`.

    The first of `forecasts` is the one that the verdict is about, and the `weights` and `bounds` are its own. `mean`
    is the plain mean's name among them, and `issued` says that the first was recorded, not replayed.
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
    issued: bool = False
    certificates: "dict[str, Certificate]" = field(default_factory=dict)
    ranges: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)  # of the first rule that works within one
    probe: str = ""  # the rule whose forecasts `without` each expert are kept; under "", with them all
    without: dict[str, Floats] = field(default_factory=dict)

    def forecast_frame(self, scored: np.ndarray) -> pd.DataFrame:
        """The table with the forecasts, the bounds and the mask `scored` added."""
        frame, first = self.table.frame, next(iter(self.forecasts))
        added = dict(self.forecasts)
        for level, (low, high) in self.bounds.items():
            added |= {f"{first}-lo-{level:g}": low, f"{first}-hi-{level:g}": high}
        added[free_name("scored", frame.columns, "report")] = scored
        return pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)

    def weight_frame(self) -> pd.DataFrame:
        """Each row's keys, the weights, and what the forecast has beyond the weighted experts."""
        frame, experts = self.table.frame, list(self.table.experts)
        weighted = self.weights * np.where(self.weights != 0, frame[experts].to_numpy(dtype=float), 0.0)
        correction = next(iter(self.forecasts.values())) - weighted.sum(axis=1)
        correction[np.abs(correction) <= 1e-12 * np.abs(weighted).sum(axis=1)] = 0.0
        columns = [*experts, free_name("correction", frame.columns, "rule")]
        weights = pd.DataFrame(np.column_stack([self.weights, correction]), frame.index, columns)
        return pd.concat([frame.filter(["unique_id", "ds", "cutoff"]), weights], axis=1)


def run_rules(
    table: ForecastTable,
    setup: Setup,
    exclude: np.ndarray | None = None,
    issued: Outputs | None = None,
    thorough: bool = True,
) -> Runs:
    """Run every rule of the setup under the same timing. What a store `issued` goes before them, as `combined`.

    Unless `thorough`, no rule is run a second time: there are no certificates, ranges or runs without an expert.
    That is for one job among many, so it keeps to one thread, and a series that cannot be run is an error.
    """
    run = partial(
        combine, table, loss=setup.loss, by=setup.by, horizon=setup.horizon, origin=setup.origin, delay=setup.delay,
        exclude=exclude, interleave=setup.interleave, jobs=None if thorough else 1,
    )  # fmt: skip
    name_of = partial(free_name, taken=table.frame.columns, kind="rule")
    first = run(rule=setup.rules[0], level=() if issued else setup.levels)
    outputs, times = issued or first.outputs, np.empty((3, len(table.frame)), dtype=np.int64)
    for rows, placed in map(first.plan.place, first.plan.blocks()):
        times[:, rows] = placed.cutoff, placed.known, placed.lead
    bounds = {level: (outputs.bounds[:, 2 * i], outputs.bounds[:, 2 * i + 1]) for i, level in enumerate(setup.levels)}
    forecasts = {name_of("combined"): issued.forecast} if issued else {}
    cutoff, known, lead = times
    runs = Runs(table, forecasts, outputs.weights, bounds, cutoff, known, lead, first.set_aside, name_of("mean"))
    for rule in setup.rules:
        result, name = first if rule is setup.rules[0] else run(rule=rule), name_of(str(rule))
        for why in () if thorough else result.skipped.values():
            raise InputError(why)
        forecasts[name] = result.outputs.forecast
        if thorough:
            runs.certificates[name] = result.certificate
        if thorough and isinstance(rule, RangedRule) and not runs.ranges and setup.loss.name != "log":
            runs.ranges[name] = _range(result)
    probe, without = _leave_one_out(first) if thorough and len(table.experts) > 1 else ("", {})
    return replace(runs, issued=issued is not None, probe=probe, without=without)


def free_name(name: str, taken: Collection[str], kind: str) -> str:
    """A name that none of the user's columns has: they may well have one called `mean`."""
    while name in taken:
        name += f" ({kind})"
    return name


def _range(result: Combination) -> tuple[Floats, Floats]:
    low, width = np.empty((2, len(result.outputs.forecast)))
    for rows, _, _, memo in result.runs():
        low[rows], width[rows] = memo["rule.notes"][:, [LOW, WIDTH]].T
    return low, low + width


def _leave_one_out(first: Combination) -> tuple[str, dict[str, Floats]]:
    """A rule's name and its forecasts without each expert. The screen and the schedule are run once, not each time.

    The rule is the verdict's if that takes little work, and otherwise a light one. If even that is too much, only the
    experts with the most weight are left out.
    """
    experts, rows = first.plan.table.experts, len(first.outputs.forecast)
    for rule in (first.rule, get_rule(_STAND_IN)):
        plan = replace(first.plan, pipeline=replace(first.plan.pipeline, rule=rule, levels=()))
        kept = plan.pipeline.state_bytes(Size(1, 1, len(experts))) // 8
        if (affordable := _MOST_WORK // (rows * kept)) >= len(experts):
            break
    heaviest = np.argsort(-np.abs(first.outputs.weights).sum(axis=0), kind="stable")
    left_out = heaviest[: max(affordable, _FEWEST_LEFT_OUT)]
    found = {name: np.empty(rows) for name in ("", *(experts[k] for k in left_out))}
    for places, _, tape, whole in map(plan.run, plan.blocks()):
        found[""][places] = whole["rule.forecast"]
        size = Size(int(tape.series[-1]) + 1, int(tape.learner.max()) + 1, len(experts))
        for k in left_out:
            memo = fresh(rule.result_shapes(size), len(tape.y))
            if rule.columns:
                memo["notes"][:, : len(rule.columns)] = plan.values(rule.columns, places)
            forecasts, tape.x[:, k] = tape.x[:, k].copy(), np.nan
            rule.among(experts).bind(tape, plan.pipeline.loss, fresh(rule.state_shapes(size)), memo)()
            found[experts[k]][places], tape.x[:, k] = memo["forecast"], forecasts
    return str(rule), found
