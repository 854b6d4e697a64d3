"""From one series' rows of a table to batches, with the cutoffs and learners that `combine` would give them."""

from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np

from fcombine.core.tape import Ints
from fcombine.data import limits
from fcombine.engine import schedule
from fcombine.engine.clock import ticks
from fcombine.engine.plan import GROUPINGS, Plan, learner_keys, unlearnt
from fcombine.engine.timing import Placement
from fcombine.errors import InputError
from fcombine.live.ledger import EXCLUDED, REPEATED_HOUR, Batch, Series


class Arrival(NamedTuple):
    """A series' rows of a table, in the order of issue, not yet forecast."""

    rows: np.ndarray
    positions: Ints  # in the table
    batches: list[tuple[slice, int]]  # each one's rows, and its `Batch.step`
    neighbours: list[Batch]  # those of the ledger that it may repeat, and some before them


class Placer:
    """Places the series of one table."""

    def __init__(self, plan: Plan) -> None:
        self.plan, frame = plan, plan.table.frame
        self.ds, self.cutoff = ticks(frame["ds"]), ticks(frame["cutoff"]) if "cutoff" in frame else None
        self.keys = None if plan.by in GROUPINGS else frame[plan.by].to_numpy()
        self._last: tuple[bytes, Placement] | None = None

    def arrive(self, series: Series, positions: Ints) -> Arrival:
        """Adds any new experts and learners to `series`, without saving it."""
        ds, cutoff = self.ds[positions], None if self.cutoff is None else self.cutoff[positions]
        timing, anchor = self.plan.timing, ds if cutoff is None else cutoff
        depth = 2 + timing.delay.steps + (timing.horizon.steps if timing.horizon else 0)
        neighbours = series.around(int(anchor.min()), int(anchor.max()), depth)
        past = _past(neighbours, ds, cutoff, cut_short=len(neighbours) >= depth)
        count = past.shape[1]
        placed = self._place(np.append(past[0], ds), None if cutoff is None else np.append(past[1], cutoff))
        step = np.empty(len(placed.ds), np.int64)
        schedule.spacing(placed.series, placed.ds, placed.cutoff, step)
        source = np.arange(len(step))[placed.rows] - count
        new = source >= 0
        positions, step = positions[source[new]], step[new]
        placed = Placement._make([positions, *(np.asarray(values)[new] for values in placed[1:])])
        if ((np.diff(placed.ds) == 0) & (np.diff(placed.cutoff) == 0)).any():
            twice = series.settings.when(placed.ds[1:][np.diff(placed.ds) == 0][0])
            raise InputError(f"two rows forecast {twice} from one cutoff; drop one, or tell them apart by a unique_id.")
        if neighbours and self.plan.by == "lead" and placed.lead.any() != neighbours[-1].rows["lead"].any():
            raise InputError(
                f"this table has {'no' if cutoff is None else 'a'} cutoff column, unlike the store's earlier ones, so "
                "nothing learnt from those would apply; give it the same columns."
            )
        edges = [0, *(np.flatnonzero(np.diff(placed.cutoff)) + 1).tolist(), len(step)]
        batches = [(slice(start, end), int(step[start])) for start, end in pairwise(edges)]
        return Arrival(self._rows(series, placed, positions), positions, batches, neighbours)

    def _place(self, ds: Ints, cutoff: Ints | None) -> Placement:
        # A panel's series nearly always share their times, and calendar arithmetic is slow.
        key, last = ds.tobytes() + (b"" if cutoff is None else cutoff.tobytes()), self._last
        if last is None or last[0] != key:
            last = self._last = key, self.plan.timing.place(self.plan.clock, np.zeros_like(ds), ds, cutoff)
        return last[1]

    def _rows(self, series: Series, placed: Placement, positions: Ints) -> np.ndarray:
        plan, experts = self.plan, self.plan.table.experts
        x = plan.values(experts, positions)
        plan.pipeline.loss.check(np.empty(0), x)
        columns = _numbered(series.experts, list(experts))
        limits.check_experts(len(series.experts))
        rows = series.blank().repeat(len(positions))
        for name in ("ds", "wall", "cutoff", "known", "lead"):
            rows[name] = getattr(placed, name)
        if self.keys is None:
            keys = learner_keys(plan.by, placed).tolist()
        else:
            # 1 in one day's file is 1.0 in another's.
            keys = [f"{key:.15g}" if isinstance(key, Real) else str(key) for key in self.keys[positions]]
        rows["learner"] = _numbered(series.learners, keys)
        rows["unlearnt"] = REPEATED_HOUR * unlearnt(plan.by, placed)
        if plan.exclude is not None:
            rows["unlearnt"][plan.exclude[positions]] = EXCLUDED
        rows["x"][:, columns], rows["notes"] = x, plan.values(series.settings.columns, positions)
        if len(confidence := plan.confidence(positions, x)):
            rows["confidence"][:, columns] = confidence
        if (quantiles := plan.quantiles(positions)) is not None:
            rows["quantiles"][..., columns] = quantiles
        return rows


def _past(neighbours: list[Batch], ds: Ints, cutoff: Ints | None, cut_short: bool) -> Ints:
    """The times and cutoffs (2, N) of the ledger's rows that the timing law must see beside the new ones."""
    past = np.hstack([np.empty((2, 0), np.int64), *([batch.rows["ds"], batch.rows["cutoff"]] for batch in neighbours)])
    if cut_short and (step := neighbours[0].step) < schedule.UNKNOWN and past[1, 0] < past[0, 0] < ds.min():
        # Of all older rows, only their smallest gap counts, and one made-up row stands for them.
        past = np.column_stack([[past[0, 0] - step, min(past[0, 0] - step, past[1, 0]) - 1], past])
    if cutoff is None:
        return past[:, ~np.isin(past[0], ds)]
    new = set(zip(ds.tolist(), cutoff.tolist(), strict=True)) if neighbours else set()
    return past[:, [pair not in new for pair in zip(*past.tolist(), strict=True)]]


def _numbered(known: list, keys: list) -> list[int]:
    """Each key's place in `known`, which grows by those that are new."""
    places = {key: place for place, key in enumerate(dict.fromkeys([*known, *keys]))}
    known[:] = places
    return [places[key] for key in keys]
