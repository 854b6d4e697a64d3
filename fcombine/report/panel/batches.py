"""A few whole series in memory, and how a panel is cut into such batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints
from fcombine.data.table import ForecastTable
from fcombine.errors import InputError

# Long enough to dwarf the cost of a task, and short enough to share out evenly and to lose little to an interruption.
BATCH_SECONDS = 1.0


class Cost(NamedTuple):
    """Roughly how many seconds a job takes. It decides the size of batches, and never a result."""

    per_series: float
    per_row: float
    per_value: float

    def of(self, rows: Ints, columns: int) -> Floats:
        return self.per_series + rows * (self.per_row + columns * self.per_value)


def cuts(seconds: Floats, scale: float = 1.0) -> Ints:
    """Where batches start, and where the last ends, for series that take so long."""
    batch = ((np.cumsum(seconds) - seconds) // (scale * BATCH_SECONDS)).astype(np.int64)
    return np.append(np.flatnonzero(np.diff(batch, prepend=-1)), len(seconds))


def series_codes(frame: pd.DataFrame, column: str = "unique_id") -> tuple[Ints, list[str]]:
    """Each row's series, numbered as they appear, and their names as text: 7 in a frame is "7" on the command line."""
    if column not in frame:
        return np.zeros(len(frame), dtype=np.int64), [""]
    codes, distinct = pd.factorize(frame[column], use_na_sentinel=False)
    names = pd.Index([str(name) for name in distinct])
    if names.has_duplicates:
        raise InputError(f"the series {names[names.duplicated()][0]!r} is named both as a number and as text; use one.")
    return codes, list(names)


def is_panel(frame: pd.DataFrame) -> bool:
    """Whether a tidy frame holds more than one series."""
    return "unique_id" in frame and frame["unique_id"].nunique(dropna=False) > 1


@dataclass(frozen=True, eq=False)
class Batch:
    """Whole series. The rows of `names[i]` are those of the frame at `order[edges[i] : edges[i + 1]]`."""

    frame: pd.DataFrame
    names: list[str]
    edges: Ints
    order: Ints
    tidy: bool = True  # whether the frame has been through the reader
    roles: ForecastTable | None = None  # of a tidy forecast table: its experts, with no rows
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # masks and the like, with a place per row
    weather: pd.DataFrame | None = None
    faults: dict[str, str] = field(default_factory=dict)  # series that could not be loaded, and why

    @classmethod
    def of(cls, frame: pd.DataFrame, column: str = "unique_id") -> Self:
        codes, names = series_codes(frame, column)
        return cls(frame, names, np.append(0, np.cumsum(np.bincount(codes))), np.argsort(codes, kind="stable"))

    @classmethod
    def of_table(cls, table: ForecastTable, **arrays: np.ndarray | None) -> Self:
        given = {name: values for name, values in arrays.items() if values is not None}
        return replace(cls.of(table.frame), roles=replace(table, frame=pd.DataFrame()), arrays=given)

    def seconds(self, cost: Cost) -> Floats:
        return cost.of(np.diff(self.edges), self.frame.shape[1])

    def rows(self, series: Sequence[int]) -> Ints:
        """Where the rows of these series are in the frame."""
        return np.concatenate([self.order[self.edges[i] : self.edges[i + 1]] for i in series])

    def take(self, series: Sequence[int]) -> Self:
        """A batch of these series alone, one after another, which holds nothing of the others."""
        rows, names = self.rows(series), [self.names[i] for i in series]
        frame = self.frame.iloc[rows].reset_index(drop=True)
        if "unique_id" in frame and isinstance(frame["unique_id"].dtype, pd.CategoricalDtype):
            frame["unique_id"] = np.asarray(frame["unique_id"])
        edges = np.append(0, np.cumsum([self.edges[i + 1] - self.edges[i] for i in series]))
        arrays = {name: values[rows] for name, values in self.arrays.items()}
        return replace(self, frame=frame, names=names, edges=edges, order=np.arange(len(rows)), arrays=arrays)

    def only(self, name: str) -> Self:
        return self.take([self.names.index(name)])

    def tasks(self, cost: Cost) -> tuple[int, Iterator[Self]]:
        """How many batches these series make, and the batches, each copied out only when it is wanted."""
        edges = cuts(self.seconds(cost))
        return len(edges) - 1, (self.take(range(start, end)) for start, end in pairwise(edges))

    def load(self) -> Self:
        return self
