"""What `combine` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints, part
from fcombine.engine.plan import Plan, Run
from fcombine.errors import Message
from fcombine.losses import Loss
from fcombine.rules import Rule
from fcombine.theory.certificates import Certificate, Piece, certify


class Outputs(NamedTuple):
    """The pipeline's results, in the table's row order."""

    forecast: Floats
    weights: Floats
    bounds: Floats
    flagged: list[Ints]  # rows of (position, column, reason), the actual being column 0


@dataclass(frozen=True, eq=False, repr=False)
class Combination:
    """A rule's forecasts for a table. Every Series and frame is on the table's index, in its order.

    `set_aside` lists the values that the screen kept from the rule: `row` (a position), `column`, `value` and `reason`.
    """

    plan: Plan
    outputs: Outputs
    set_aside: pd.DataFrame
    messages: tuple[Message, ...]

    @property
    def rule(self) -> Rule:
        return self.plan.pipeline.rule

    @property
    def loss(self) -> Loss:
        return self.plan.pipeline.loss

    @property
    def skipped(self) -> dict[Any, str]:
        """The series of a panel that have no forecasts, and why."""
        return self.plan.skipped

    @property
    def _index(self) -> pd.Index:
        return self.plan.table.frame.index

    @cached_property
    def forecast(self) -> pd.Series:
        """The combined forecast; NaN where no expert is awake."""
        return pd.Series(self.outputs.forecast, self._index, name="combined", copy=False)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """A column per expert; 0 where it is asleep."""
        return pd.DataFrame(self.outputs.weights, self._index, list(self.plan.table.experts), copy=False)

    @cached_property
    def correction(self) -> pd.Series:
        """The forecast minus the weighted experts: 0, up to rounding, for a rule that only weighs."""
        rest = self.outputs.forecast.copy()
        for name, weight in zip(self.plan.table.experts, self.outputs.weights.T, strict=True):
            rest -= weight * np.where(weight != 0, self.plan.table.frame[name].to_numpy(dtype=float), 0.0)
        return pd.Series(rest, self._index, name="correction")

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """`combined-lo-80` and `combined-hi-80` for each level."""
        return pd.DataFrame(self.outputs.bounds, self._index, self.plan.pipeline.interval_columns, copy=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The input, with `combined` and the intervals added."""
        added = dict(zip(self.plan.pipeline.interval_columns, self.outputs.bounds.T, strict=True))
        return self.plan.table.frame.assign(combined=self.outputs.forecast, **added)

    @cached_property
    def explained(self) -> pd.DataFrame:
        """`table`, with `combined-weight-NAME` for each expert and `combined-correction` added."""
        parts = {f"combined-weight-{name}": column.to_numpy() for name, column in self.weights.items()}
        parts["combined-correction"] = self.correction.to_numpy()
        return pd.concat(
            [self.table.drop(columns=list(parts), errors="ignore"), pd.DataFrame(parts, self._index)], axis=1
        )

    @cached_property
    def _times(self) -> Ints:
        times = np.full((2, len(self._index)), pd.NaT.value)
        for rows, placed in map(self.plan.place, self.plan.blocks()):
            times[:, rows] = placed.cutoff, placed.lead
        return times

    @cached_property
    def cutoff(self) -> pd.Series:
        """Each row's cutoff, given or made from the horizon, before any delay."""
        return pd.Series(self.plan.clock.index(self._times[0]), self._index, name="cutoff")

    @cached_property
    def lead(self) -> pd.Series:
        """From the cutoff to the row, on the wall clock; 0 throughout where all rows are a fixed way ahead."""
        lead = self._times[1]
        return pd.Series(lead.view("m8[us]") if self.plan.clock.timed else lead, self._index, name="lead")

    def runs(self) -> Iterator[Run]:
        """Run the table again, a block at a time, for analyses that need more than the result keeps."""
        return map(self.plan.run, self.plan.blocks())

    @cached_property
    def certificate(self) -> Certificate:
        """The rule's regret bound on the rows that it learnt from, or the assumption that fails. It runs them again."""
        places = np.arange(len(self._index))
        pieces = (Piece(run.tape, part("rule", run.memo), places[run.rows]) for run in self.runs())
        return certify(self.rule, self.loss, self.plan.table.experts, pieces, self.plan.clock.index, self._first_rows)

    def _first_rows(self, places: Ints) -> pd.DataFrame:
        """What tells learners apart: the series, lead, time and `by` column of the first row that each learnt from."""
        frame = self.plan.table.frame
        named = frame[[name for name in dict.fromkeys(["unique_id", self.plan.by, "ds"]) if name in frame]]
        first = named.iloc[places].assign(lead=self.lead.to_numpy()[places])
        return first.rename(columns={"ds": "since"}).reset_index(drop=True)

    def summary(self) -> pd.DataFrame:
        """For the combination and each expert: its rows, its errors there beside the combination's, its mean weight."""
        frame = self.plan.table.frame
        values = frame[["y", *self.plan.table.experts]].to_numpy(dtype=float, copy=True)
        for flagged in self.outputs.flagged:
            values[flagged[:, 0], flagged[:, 1]] = np.nan
        y = values[:, :1] if self.plan.exclude is None else np.where(self.plan.exclude[:, None], np.nan, values[:, :1])
        errors = pd.DataFrame(np.column_stack([self.outputs.forecast, values[:, 1:]]) - y)
        ours = errors.notna().mul(errors[0] ** 2, axis=0).sum() / errors.count()
        columns = {"n": errors.count(), "rmse": (errors**2).mean() ** 0.5, "mae": errors.abs().mean()}
        summary = pd.DataFrame(columns | {"combined_rmse": ours**0.5, "weight": [np.nan, *self.weights.mean()]})
        return summary.set_axis(["combined", *self.plan.table.experts])

    def _title(self) -> str:
        rows, experts = self.outputs.weights.shape
        return f"{self.rule} under {self.loss} loss: {rows:,} rows, {experts:,} experts"

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.summary().to_string(max_rows=20, na_rep='', float_format='{:.5g}'.format)}"

    def _repr_html_(self) -> str:
        return self.summary().rename_axis(columns=self._title()).to_html(max_rows=20, na_rep="")
