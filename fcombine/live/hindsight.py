"""Telling forecasts from hindsight: a row counts as a forecast only if it was issued before its actual arrived."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fcombine.core.tape import Ints
from fcombine.live.database import INIT
from fcombine.live.ledger import Batch, Series


class Issues(NamedTuple):
    """Rows, with the commands that issued each, replaced it (0 if none did), and brought its actual."""

    rows: np.ndarray
    command: Ints
    replaced: Ints
    arrived: Ints

    @classmethod
    def of(cls, series: Series, batches: Sequence[Batch]) -> Self:
        rows, events = series.rows(batches), [(batch.command, batch.replaced or 0) for batch in batches]
        command, replaced = np.repeat(events, [len(batch.rows) for batch in batches], axis=0).T
        return cls(rows, command, replaced, series.arrivals(rows["ds"]))

    @classmethod
    def foreseen(cls, series: Series, batches: Sequence[Batch]) -> Self:
        """The standing batches' rows, each as it was last issued before its actual arrived, if it ever was."""
        issues = cls.of(series, batches)
        late = np.flatnonzero(issues.hindsight)
        if len(late) and (replaced := series.replaced(int(issues.rows["ds"][late].min()))):
            earlier = cls.of(series, sorted(replaced, key=lambda batch: batch.command))
            sound = np.flatnonzero((earlier.command != INIT) & ~earlier.hindsight)
            latest = dict(zip(_keys(earlier.rows[sound]), sound.tolist(), strict=True))
            source = np.array([latest.get(key, -1) for key in _keys(issues.rows[late])])
            for ours, theirs in zip(issues, earlier, strict=True):
                ours[late[source >= 0]] = theirs[source[source >= 0]]  # type: ignore[index]
        return issues

    @property
    def hindsight(self) -> np.ndarray:
        """The rows that were issued with their actual already in the store."""
        return (self.command != INIT) & (self.arrived <= self.command)


def _keys(rows: np.ndarray) -> list[tuple[int, int]]:
    # A row with no lead is a fixed number of steps ahead, and its cutoff may move between issues.
    return list(zip(rows["ds"].tolist(), np.where(rows["lead"], rows["cutoff"], 0).tolist(), strict=True))
