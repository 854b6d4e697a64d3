"""From a forecast table to tapes, a block of whole series at a time, so that memory stays near the table's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, Arrays, Floats, Ints, Size, Tape, fresh
from fcombine.data.table import ForecastTable
from fcombine.engine import schedule
from fcombine.engine.clock import Clock, numbered, ticks
from fcombine.engine.pipeline import Pipeline
from fcombine.engine.timing import Placement, Timing
from fcombine.errors import InputError, unknown

GROUPINGS = ("lead", "time-of-day", "none")
Rows = Ints | slice
# Blocks of this size stay in the processor's cache, and leave the interpreter little to do.
BLOCK_VALUES, BLOCK_STATE_BYTES = 2**19, 2**26


class Run(NamedTuple):
    """One block after the pipeline has run over it. Everything is in the order of issue."""

    rows: Rows  # positions in the table
    placement: Placement
    tape: Tape  # as the rule saw it, after the screen
    memo: Arrays  # under the pipeline's names


@dataclass(frozen=True, eq=False)
class Plan:
    """A table, and all that decides how it is run."""

    table: ForecastTable
    pipeline: Pipeline
    timing: Timing
    by: str = "lead"
    exclude: np.ndarray | None = None
    interleave: bool = False
    skipped: dict[Any, str] = field(default_factory=dict)  # the series that cannot be run, and why

    def __post_init__(self) -> None:
        frame, rule = self.table.frame, self.pipeline.rule
        if self.by == "y":
            raise InputError("'by' cannot be y: the choice of a row's learner would give its actual away.")
        known = [name for name in frame if name != "y"]
        if self.by not in (*GROUPINGS, *known):
            raise unknown("'by'", self.by, (*GROUPINGS, *known))
        for name in rule.columns:
            if name not in known:
                raise unknown("column", name, known)
            if not _holds_numbers(frame[name]):
                raise InputError(
                    f"rule {rule.name!r} reads the column {name!r}, so each cell must be a number or empty."
                )

    @cached_property
    def clock(self) -> Clock:
        return Clock.of(self.table.frame.get("ds"))

    @cached_property
    def _series(self) -> Ints:
        frame = self.table.frame
        if "unique_id" not in frame:
            return np.zeros(len(frame), dtype=np.int64)
        return pd.factorize(frame["unique_id"], use_na_sentinel=False)[0].astype(np.int64, copy=False)

    @property
    def series_count(self) -> int:
        return int(self._series.max(initial=-1)) + 1

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """Every column that a block needs, as an array; views where the types allow."""
        table, frame = self.table, self.table.frame
        bounds = [
            name for level in self.pipeline.levels for pair in table.bounds.get(level, {}).values() for name in pair
        ]
        numbers = ["y", *table.experts, *table.confidences.values(), *bounds, *self.pipeline.rule.columns]
        columns = {name: frame[name].to_numpy(dtype=float) for name in numbers}
        return columns | {name: ticks(frame[name]) for name in ("ds", "cutoff") if name in frame}

    @cached_property
    def _keys(self) -> Ints:
        return pd.factorize(self.table.frame[self.by], use_na_sentinel=False)[0]

    def blocks(self) -> list[Rows]:
        """The rows of the series that are not skipped, split between series."""
        counts = np.bincount(self._series)
        if self.skipped:
            counts[self._series[self.table.frame["unique_id"].isin(list(self.skipped))]] = 0
        experts = len(self.table.experts)
        state = self.pipeline.state_bytes(Size(1, min(48, int(counts.max(initial=1))), experts))
        load = np.cumsum(np.maximum(counts * max(experts, 8) / BLOCK_VALUES, state / BLOCK_STATE_BYTES)).astype(int)
        ends = np.cumsum(counts)[np.flatnonzero(np.diff(load, append=-1))]
        spans = [slice(int(start), int(end)) for start, end in pairwise([0, *ends])]
        if not self.skipped and (self._series[1:] >= self._series[:-1]).all():
            return list(spans)
        grouped = np.argsort(self._series.astype(np.min_scalar_type(len(counts))), kind="stable")
        if self.skipped:
            grouped = grouped[counts[self._series[grouped]] > 0]
        return [grouped[span] for span in spans if span.stop > span.start]

    def each_series(self, block: Rows) -> list[Ints]:
        """A block's rows, series by series."""
        rows = np.arange(block.start, block.stop) if isinstance(block, slice) else block
        return np.split(rows, np.flatnonzero(np.diff(self._series[rows])) + 1)

    def place(self, block: Rows) -> tuple[Rows, Placement]:
        """A block's rows in the order of issue, and their times."""
        series = self._series[block] - self._series[block][0]
        if "ds" in self._columns:
            ds = self._columns["ds"][block]
        else:
            ds = np.arange(len(series)) - np.searchsorted(series, series)
        cutoff = self._columns["cutoff"][block] if "cutoff" in self._columns else None
        placement = self.timing.place(self.clock, series, ds, cutoff)
        if isinstance(placement.rows, slice):
            return block, placement
        return placement.rows + block.start if isinstance(block, slice) else block[placement.rows], placement

    def run(self, block: Rows) -> Run:
        """Run the pipeline over one block, from a fresh state."""
        rows, placed = self.place(block)
        table, count = self.table, len(placed.ds)
        x, y = self.values(table.experts, rows), self._columns["y"][rows].copy()
        if self.exclude is not None:
            y[self.exclude[rows]] = np.nan
        self.pipeline.loss.check(y, x)
        y[unlearnt(self.by, placed)] = np.nan
        keys, distinct = numbered(learner_keys(self.by, placed) if self.by in GROUPINGS else self._keys[rows])
        learner = numbered(placed.series * len(distinct) + keys)[0] if placed.series[-1] else keys
        if self.interleave:
            learner = schedule.interleaved(learner, placed.ds, placed.known, unlearnt(self.by, placed))
        tape = Tape(
            x, self.confidence(rows, x), y, placed.series, learner, placed.ds, placed.wall, placed.known, placed.lead,
            *schedule.reveals(placed.series, placed.ds, placed.known), 0, self.clock.timed, False,
        )  # fmt: skip
        size = Size(int(placed.series[-1]) + 1, int(learner.max()) + 1, len(table.experts))
        pipeline = replace(self.pipeline, rule=self.pipeline.rule.among(table.experts))
        state, memo = pipeline.start(size), fresh(pipeline.memo_shapes(size, continued=False), count)
        if columns := pipeline.rule.columns:
            memo["rule.notes"][:, : len(columns)] = self.values(columns, rows)
        job, clean = pipeline.bind(tape, state, memo, self.quantiles(rows))
        job()
        return Run(rows, placed, clean, memo)

    def values(self, names: Sequence[str | None], rows: Rows, absent: float = np.nan) -> Floats:
        """Columns side by side, with `absent` in place of each that is None."""
        block = np.empty((len(self._series[rows]), len(names)))
        for place, name in enumerate(names):
            block[:, place] = absent if name is None else self._columns[name][rows]
        return block

    def confidence(self, rows: Rows, x: Floats) -> Floats:
        """The tape's confidences. An empty cell beside a forecast is full confidence."""
        if not self.table.confidences:
            return x[:0]
        return np.nan_to_num(self.values([self.table.confidences.get(k) for k in self.table.experts], rows), nan=1.0)

    def quantiles(self, rows: Rows) -> Floats | None:
        """The experts' own bounds at the pipeline's levels, (N, L, 2, K), if the table has any."""
        levels, experts = self.pipeline.levels, self.table.experts
        given = [self.table.bounds.get(level, {}) for level in levels]
        if not any(given):
            return None
        names = [pairs[k][side] if k in pairs else None for pairs in given for side in (0, 1) for k in experts]
        return self.values(names, rows).reshape(-1, len(levels), 2, len(experts))


def _holds_numbers(column: pd.Series) -> bool:
    try:
        column.to_numpy(dtype=float)
    except (TypeError, ValueError):
        return False
    return column.dtype.kind not in "Mm"


def learner_keys(by: str, placed: Placement) -> Ints:
    """Within a series, rows with the same key share a learner. `by` is one of `GROUPINGS`."""
    return placed.lead if by == "lead" else placed.wall % DAY if by == "time-of-day" else np.zeros_like(placed.lead)


def unlearnt(by: str, placed: Placement) -> np.ndarray:
    """Rows that are forecast but not learnt from: with a learner per hour, the repeated hour of a 25-hour day.

    Its learner has not seen the first of the two, and the guarantees assume that a learner sees each actual in turn.
    """
    return placed.repeated & (by in ("lead", "time-of-day"))
