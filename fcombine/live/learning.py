"""A series' state, as a function of its ledger.

The state at a time is what the pipeline learns from every row up to that time, in order, given each row's memo and
latest actual. Nothing else defines it, so the order in which things arrived cannot matter. Checkpoints only spare the
work: a change to the ledger drops those after it.

A batch's memo is kept from when it was issued. The batches up to the series' *basis*, which is `init` or the last
rebuild, instead take theirs from one run over the ledger as it stood then. That run can be repeated, so only their
recent memos are kept.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from fcombine.core.tape import Arrays, Floats, Ints, Size, Tape, fresh, grown
from fcombine.engine import schedule
from fcombine.engine.pipeline import Pipeline
from fcombine.errors import Message
from fcombine.live.database import DamageError
from fcombine.live.ledger import EVER, Batch, Series
from fcombine.live.packing import as_arrays, as_records, joined, pack, record_type, unpack
from fcombine.live.settings import STEPS, Settings

# For each of these, there is a checkpoint at the last two batches whose number it divides.
LADDER = (4, 32, 512, 8192, 131072)
# Raise it when the screen's or the intervals' arrays change their meaning and keep their shapes.
STAGES_VERSION = 1


def layout(pipeline: Pipeline) -> str:
    """A fingerprint of what the saved arrays mean. Shapes may grow unevenly with the size, so it takes several."""
    sizes = [Size(1, 2, experts) for experts in (1, 7, 5000)]
    shapes = [sorted(kind(size).items()) for size in sizes for kind in (pipeline.state_shapes, pipeline.memo_shapes)]
    return hashlib.sha256(repr((pipeline.rule.version, STAGES_VERSION, shapes)).encode()).hexdigest()[:16]


class Stages:
    """A store's pipeline, with what all its series need to know of it worked out once."""

    def __init__(self, settings: Settings) -> None:
        self.pipeline = pipeline = settings.pipeline
        self.layout = layout(pipeline)
        self.state_type = cache(lambda size: record_type(pipeline.state_shapes(size)))
        self.memo_type = cache(lambda experts: record_type(pipeline.memo_shapes(Size(1, 1, experts))))


class Learning:
    """Runs the pipeline over one series' ledger. Make it once the series has all of this command's experts."""

    def __init__(self, series: Series, stages: Stages) -> None:
        self.series, self.stages, self.database = series, stages, series.database
        self.pipeline = replace(stages.pipeline, rule=stages.pipeline.rule.among(series.experts, complete=False))
        self.size = Size(1, len(series.learners), len(series.experts))

    def upgrade(self) -> list[Message]:
        """Rebuild, if the saved arrays come from a release in which they meant something else."""
        if self.series.layout in (None, self.stages.layout):
            return []
        self.rebuild()
        return [Message(False, "this release keeps another state for the rule, so it was rebuilt from the ledger.")]

    def warm_up(self, batches: Sequence[Batch], rows: np.ndarray) -> None:
        """Forecast a history as `combine` would, and enter it. The batches are slices of `rows`."""
        self.series.layout, self.series.basis = self.stages.layout, self.database.command
        self._basis_memos = self._replayed(batches, rows, issuing=True)
        self.series.append(batches)
        self._settle()

    def rebuild(self) -> None:
        """Make the memos and checkpoints anew from the ledger's inputs. What was issued stays as it is."""
        # What this command goes on to add is no part of the run.
        self.series.layout, self.series.basis = self.stages.layout, self.database.command - 1
        self.database.run("DELETE FROM memos WHERE series = ?", self.series.id)
        self.series.forget(-EVER)
        self._settle()

    def _settle(self) -> None:
        stops = self._stops(LADDER[:2])
        horizon = min(stops) if self.series.count() >= 2 * LADDER[1] else -EVER
        for batch in self.series.covering(horizon, EVER):
            self._keep_memo(batch, self._basis_memos[batch.number])
        self.state(EVER, keep=stops)
        self.series.save()

    def issue(self, rows: np.ndarray, step: int, replacing: Batch | None) -> None:
        """Forecast one batch from all that it may know, write the result into `rows`, and enter it."""
        if replacing:
            self.series.replace(replacing)
        self.series.forget(rows["ds"][0])
        state = self.state(int(rows["known"][0]))
        nothing = np.zeros(0, np.int64), np.zeros(len(rows) + 1, np.int64)
        memo = self._forecast(rows, np.full(len(rows), np.nan), state, nothing, issuing=True)
        batch = Batch(self.series.count() + 1, step, self.database.command, None, rows)
        self.series.append([batch])
        self._keep_memo(batch, memo)
        self.series.layout = self.stages.layout
        self.series.save()

    def state(self, upto: int, keep: set[int] | None = None) -> Arrays:
        """The state after the actuals up to a time, with checkpoints left on the way there."""
        keep = self._stops(LADDER) if keep is None else keep
        start, state = self.checkpoint(upto)
        rows, y, memos = self._lessons(start, upto)
        for stop in sorted({upto, *(stop for stop in keep if start < stop < upto)}):
            self.series.mark_set_aside(start, stop, self._learn(state, rows, y, memos, start, stop))
            if stop in keep and stop > start:
                self._keep_checkpoint(stop, state, keep)
            start = stop
        return state

    def verify(self) -> None:
        """Check each checkpoint against the state that the ledger alone gives."""
        start, state = -EVER, self.pipeline.start(self.size)
        rows, y, memos = self._lessons(start, EVER)
        for (stop,) in self.database.run("SELECT upto FROM checkpoints WHERE series = ? ORDER BY 1", self.series.id):
            self._learn(state, rows, y, memos, start, stop)
            start, saved = self.checkpoint(stop)
            for name, array in state.items():
                slack = 1e-7 * np.abs(array).max(initial=0.0, where=np.isfinite(array))
                if not np.allclose(saved[name], array, rtol=1e-7, atol=slack, equal_nan=True):
                    raise DamageError(f"the checkpoint at {self.series.settings.when(stop)} differs from the ledger")

    def checkpoint(self, upto: int) -> tuple[int, Arrays]:
        """The latest saved state that has seen nothing after a time, and how far it has seen."""
        query = "SELECT upto, learners, experts, arrays FROM checkpoints WHERE series = ? AND upto <= ?"
        for seen, *room, blob in self.database.run(f"{query} ORDER BY upto DESC LIMIT 1", self.series.id, upto):
            saved = unpack(blob, self.stages.state_type(Size(1, *room)))
            return seen, grown(
                {name: saved[name][0] for name in saved.dtype.names or ()}, self.pipeline.state_shapes(self.size)
            )
        return -EVER, self.pipeline.start(self.size)

    def _stops(self, ladder: Sequence[int]) -> set[int]:
        count = self.series.count()
        numbers = {(count // rung - back) * rung for rung in ladder for back in (0, 1)}
        return {self.series.known(number) for number in numbers if number > 0}

    def _keep_checkpoint(self, upto: int, state: Arrays, keep: set[int]) -> None:
        others = ", ".join("?" * len(keep))
        self.database.run(f"DELETE FROM checkpoints WHERE series = ? AND upto NOT IN ({others})", self.series.id, *keep)
        blob = pack(as_records(state, self.stages.state_type(self.size), 1))
        self.database.run("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?)", self.series.id, upto, *self.size[1:], blob)

    def _keep_memo(self, batch: Batch, memo: np.ndarray) -> None:
        self.database.run(
            "INSERT INTO memos VALUES (?, ?, ?, ?)", self.series.id, batch.number, self.size.experts, pack(memo)
        )

    def _memo(self, batch: Batch) -> np.ndarray:
        query = "SELECT experts, arrays FROM memos WHERE series = ? AND number = ?"
        for experts, blob in self.database.run(query, self.series.id, batch.number):
            return unpack(blob, self.stages.memo_type(experts))
        if batch.command > self.series.basis:
            raise DamageError("a batch has no memo")
        return self._basis_memos[batch.number]

    @cached_property
    def _basis_memos(self) -> dict[int, np.ndarray]:
        batches = self.series.standing_after(self.series.basis)
        return self._replayed(batches, self.series.rows(batches), issuing=False)

    def _replayed(self, batches: Sequence[Batch], rows: np.ndarray, issuing: bool) -> dict[int, np.ndarray]:
        ds, known = (np.array(rows[name]) for name in ("ds", "known"))
        reveals = schedule.reveals(np.zeros_like(ds), ds, known)
        y = self.series.values(ds, command=self.series.basis)
        memos = self._forecast(rows, y, self.pipeline.start(self.size), reveals, issuing)
        ends = np.cumsum([len(batch.rows) for batch in batches])
        return {batch.number: memos[end - len(batch.rows) : end] for batch, end in zip(batches, ends, strict=True)}

    def _lessons(self, after: int, upto: int) -> tuple[np.ndarray, Floats, np.ndarray]:
        """The batches that have rows between two times: their rows, actuals and memos."""
        batches = self.series.covering(after, upto)
        rows = self.series.rows(batches)
        memos = joined([self._memo(batch) for batch in batches], np.zeros(1, self.stages.memo_type(self.size.experts)))
        if len(memos) != len(rows):
            raise DamageError("a memo has the wrong length")
        return rows, self.series.values(rows["ds"]), memos

    def _learn(self, state: Arrays, rows: np.ndarray, y: Floats, memos: np.ndarray, after: int, upto: int) -> Ints:
        """Learn from the rows between two times, and return the times of the actuals that the screen set aside."""
        due = np.flatnonzero((rows["ds"] > after) & (rows["ds"] <= upto))
        if not len(due):
            return due
        rows, memo = rows[due], as_arrays(memos[due])
        reveals = np.argsort(rows["ds"], kind="stable"), np.full(len(due) + 1, len(due))
        self._run(rows, y[due], state, memo, reveals, first=len(due))
        return rows["ds"][memo["screen.actual"] > 0]

    def _forecast(
        self, rows: np.ndarray, y: Floats, state: Arrays, reveals: tuple[Ints, Ints], issuing: bool
    ) -> np.ndarray:
        memo = fresh(self.pipeline.memo_shapes(self.size), len(rows))
        if columns := rows["notes"].shape[1]:
            memo["rule.notes"][:, :columns] = rows["notes"]
        self._run(rows, y, state, memo, reveals, first=0)
        if issuing:
            rows["forecast"], rows["weights"] = memo["rule.forecast"], memo["rule.weights"]
            rows["screened"], rows["bounds"] = memo["screen.experts"], memo.get("intervals.bounds", 0.0)
        return as_records(memo, self.stages.memo_type(self.size.experts), len(rows))

    def _run(
        self, rows: np.ndarray, y: Floats, state: Arrays, memo: Arrays, reveals: tuple[Ints, Ints], first: int
    ) -> None:
        row = as_arrays(rows)
        confidence = row["confidence"] if (row["confidence"] != 1).any() else row["x"][:0]
        times: list[Ints] = [row[name] for name in ("learner", "ds", "wall", "known", "lead")]  # type: ignore[misc]
        tape = Tape._make([
            row["x"], confidence, np.where(row["unlearnt"], np.nan, y), np.zeros(len(y), np.int64), *times, *reveals,
            first, self.series.settings.clock != STEPS, False,
        ])  # fmt: skip
        self.pipeline.bind(tape, state, memo, None if np.isnan(row["quantiles"]).all() else row["quantiles"])[0]()
