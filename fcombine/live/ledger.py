"""One series' part of the ledger: its batches of forecasts, and its readings with their revisions."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.live.database import Database
from fcombine.live.packing import joined, pack, unpack
from fcombine.live.settings import Settings

EVER = 2**62
UNNAMED = ""
ACTUAL = 0  # the variable of the actuals; a study's covariates follow
REPEATED_HOUR, EXCLUDED = 1, 2  # why a row is not learnt from


@cache
def blank_row(experts: int, levels: int, columns: int) -> np.ndarray:
    """One row of a batch, with every expert asleep. Its fields and their order are part of the file format."""
    times = [(name, "<i8") for name in ("ds", "wall", "cutoff", "known", "lead", "learner", "unlearnt")]
    inputs = {"notes": (columns,), "x": (experts,), "confidence": (experts,), "quantiles": (levels, 2, experts)}
    issued = {"forecast": (), "bounds": (levels, 2), "weights": (experts,), "screened": (experts,)}
    row = np.zeros(1, [*times, *((name, "<f8", shape) for name, shape in (inputs | issued).items())])
    row["x"], row["confidence"], row["quantiles"] = np.nan, 1.0, np.nan
    row.flags.writeable = False
    return row


class Batch(NamedTuple):
    """The rows of a series that were forecast together, from one cutoff."""

    number: int  # from 1, in the order of arrival
    step: int  # the smallest gap between the series' times, up to this batch's end
    command: int
    replaced: int | None  # the command that reissued it
    rows: np.ndarray


class Series:
    """Reads and appends to one series. `experts` and `learners` only ever grow, so their places are stable."""

    def __init__(self, database: Database, settings: Settings, row: Sequence[Any]) -> None:
        self.database, self.settings = database, settings
        self.id, self.name, experts, learners, self.layout, self.basis, self.observed = row
        self.experts: list[str] = json.loads(experts)
        self.learners: list[int | str] = json.loads(learners)

    @classmethod
    def every(cls, database: Database, settings: Settings) -> dict[str, Self]:
        return {row[1]: cls(database, settings, row) for row in database.run("SELECT * FROM series ORDER BY id")}

    @classmethod
    def add(cls, database: Database, settings: Settings, name: str) -> Self:
        database.run("INSERT INTO series (name) VALUES (?)", name)
        return cls(database, settings, *database.run("SELECT * FROM series WHERE name = ?", name))

    def save(self) -> None:
        self.database.run(
            "UPDATE series SET experts = ?, learners = ?, layout = ?, basis = ?, observed = ? WHERE id = ?",
            json.dumps(self.experts), json.dumps(self.learners), self.layout, self.basis, self.observed, self.id,
        )  # fmt: skip

    def blank(self, experts: int | None = None) -> np.ndarray:
        return blank_row(experts or len(self.experts), len(self.settings.levels), len(self.settings.columns))

    def rows(self, batches: Sequence[Batch]) -> np.ndarray:
        """The batches' rows in one array, with a place for each of today's experts."""
        return joined([batch.rows for batch in batches], self.blank())

    def _batches(self, condition: str, *values: int) -> list[Batch]:
        # Sorting here leaves SQLite free to use the index that suits the condition.
        found = self.database.run(
            "SELECT cutoff, first, number, step, command, replaced, experts, rows FROM batches "
            f"WHERE series = ? AND {condition}",
            self.id, *values,
        )  # fmt: skip
        return [Batch._make([*row[2:6], unpack(row[7], self.blank(row[6]).dtype)]) for row in sorted(found)]

    def batches(self, replaced: bool = False) -> list[Batch]:
        """Every batch that stands, or every batch at all. Like all lists of batches, in the order of cutoffs."""
        return self._batches("(? OR replaced IS NULL)", replaced)

    def standing_after(self, command: int) -> list[Batch]:
        return self._batches("command <= ? AND ifnull(replaced > ?, 1)", command, command)

    def replaced(self, since: int) -> list[Batch]:
        """The batches that were reissued, and reach a time."""
        return self._batches("replaced IS NOT NULL AND last >= ?", since)

    def covering(self, after: int, upto: int) -> list[Batch]:
        """The standing batches that may have a row with `after < ds <= upto`."""
        return self._batches("replaced IS NULL AND last > ? AND first <= ?", after, upto)

    def around(self, start: int, end: int, earlier: int) -> list[Batch]:
        """The standing batches with cutoffs up to `end` that reach `start`, and a number of earlier ones."""
        # The plus keeps SQLite from walking the index of cutoffs from its beginning.
        reaching = self.database.value(
            "SELECT min(+cutoff) FROM batches WHERE series = ? AND last >= ?", self.id, start
        )
        start = start if reaching is None else min(start, reaching)
        oldest = self.database.value(
            "SELECT min(cutoff) FROM (SELECT cutoff FROM batches "
            "WHERE series = ? AND replaced IS NULL AND cutoff < ? ORDER BY cutoff DESC LIMIT ?)",
            self.id, start, earlier,
        )  # fmt: skip
        return self._batches("replaced IS NULL AND cutoff BETWEEN ? AND ?", start if oldest is None else oldest, end)

    def last_cutoff(self) -> int | None:
        return self.database.value("SELECT max(cutoff) FROM batches WHERE series = ?", self.id)

    def cutoffs_upto(self, upto: int, most: int) -> list[int]:
        """The last cutoffs up to a time, in order."""
        query = "SELECT DISTINCT cutoff FROM batches WHERE series = ? AND cutoff <= ? ORDER BY cutoff DESC LIMIT ?"
        return [cutoff for (cutoff,) in self.database.run(query, self.id, upto, most)][::-1]

    def cutoffs_after(self, after: int) -> list[int]:
        query = "SELECT DISTINCT cutoff FROM batches WHERE series = ? AND cutoff > ? ORDER BY cutoff"
        return [cutoff for (cutoff,) in self.database.run(query, self.id, after)]

    def cutoff(self, number: int) -> int:
        return self.database.value("SELECT cutoff FROM batches WHERE series = ? AND number = ?", self.id, number)

    def step(self) -> int:
        """The step of the batch that arrived last."""
        return self.database.value("SELECT step FROM batches WHERE series = ? ORDER BY number DESC LIMIT 1", self.id)

    def count(self) -> int:
        """How many batches have arrived."""
        return self.database.value("SELECT max(number) FROM batches WHERE series = ?", self.id) or 0

    def known(self, number: int) -> int:
        """The latest time whose actual a batch could use."""
        return self.database.value("SELECT known FROM batches WHERE series = ? AND number = ?", self.id, number)

    def append(self, batches: Sequence[Batch]) -> None:
        self.database.each(
            "INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
            [
                (self.id, number, int(rows["cutoff"][0]), int(rows["known"][0]), int(rows["ds"][0]),
                 int(rows["ds"][-1]), step, command, rows["x"].shape[1], pack(rows))
                for number, step, command, _, rows in batches
            ],
        )  # fmt: skip

    def replace(self, batch: Batch) -> None:
        """Mark a batch as no longer the one to learn from. It stays in the ledger."""
        where = self.database.command, self.id, batch.number
        self.database.run("UPDATE batches SET replaced = ? WHERE series = ? AND number = ?", *where)

    def forget(self, since: int) -> None:
        """Drop the checkpoints that have seen the time `since`."""
        self.database.run("DELETE FROM checkpoints WHERE series = ? AND upto >= ?", self.id, int(since))

    def readings(
        self, first: int = -EVER, last: int = EVER, variable: int = ACTUAL, command: int = EVER
    ) -> tuple[Ints, Floats]:
        """The times from `first` to `last` that have a reading, and the latest value of each after `command`."""
        found = self.database.run(
            "SELECT ds, value, max(command) FROM readings "
            "WHERE series = ? AND variable = ? AND ds BETWEEN ? AND ? AND command <= ? GROUP BY ds ORDER BY ds",
            self.id, variable, int(first), int(last), command,
        )  # fmt: skip
        return np.array([row[0] for row in found], np.int64), np.array([row[1] for row in found], float)

    def values(self, ds: Ints, variable: int = ACTUAL, command: int = EVER) -> Floats:
        """The latest reading at each time; NaN where there is none."""
        times, values = self.readings(ds.min(initial=EVER), ds.max(initial=-EVER), variable, command)
        place = np.searchsorted(times, ds)
        return np.where(np.append(times, EVER)[place] == ds, np.append(values, np.nan)[place], np.nan)

    def arrivals(self, ds: Ints) -> Ints:
        """The command that first brought the actual at each time, since any withdrawal; `EVER` where there is none."""
        found = self.database.run(
            "SELECT ds, command, value IS NULL FROM readings "
            "WHERE series = ? AND variable = ? AND ds BETWEEN ? AND ? ORDER BY ds, command",
            self.id, ACTUAL, int(ds.min(initial=EVER)), int(ds.max(initial=-EVER)),
        )  # fmt: skip
        first: dict[int, int] = {}
        for time, command, withdrawn in found:
            first[time] = EVER if withdrawn else min(command, first.get(time, EVER))
        return np.array([first.get(time, EVER) for time in ds.tolist()], np.int64)

    def last_actual(self) -> int | None:
        return self.database.value(
            "SELECT ds FROM readings AS this WHERE series = ? AND variable = ? AND value IS NOT NULL AND NOT EXISTS "
            "(SELECT 1 FROM readings WHERE (series, variable, ds) = (this.series, this.variable, this.ds) "
            "AND command > this.command) ORDER BY ds DESC LIMIT 1",
            self.id, ACTUAL,
        )  # fmt: skip

    def write(self, ds: Ints, values: Floats, variable: int = ACTUAL) -> None:
        """Append readings. SQLite keeps NaN as NULL, which withdraws a value."""
        command = self.database.command
        rows = (
            (self.id, variable, time, command, value) for time, value in zip(ds.tolist(), values.tolist(), strict=True)
        )
        self.database.each("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?, ?)", rows)

    def set_aside(self, ds: Ints) -> np.ndarray:
        """Whether the screen set aside the actual at each time, when it last saw it."""
        span = int(ds.min(initial=EVER)), int(ds.max(initial=-EVER))
        found = self.database.run("SELECT ds FROM set_aside WHERE series = ? AND ds BETWEEN ? AND ?", self.id, *span)
        return np.isin(ds, [row[0] for row in found])

    def mark_set_aside(self, after: int, upto: int, ds: Ints) -> None:
        """Say which of the actuals with `after < ds <= upto` the screen set aside."""
        self.database.run("DELETE FROM set_aside WHERE series = ? AND ds > ? AND ds <= ?", self.id, after, upto)
        self.database.each("INSERT INTO set_aside VALUES (?, ?)", [(self.id, time) for time in set(ds.tolist())])
