"""What a store was made with, and what it has learnt of its files' clock."""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.engine.clock import Clock
from fcombine.engine.pipeline import Pipeline
from fcombine.engine.timing import Timing
from fcombine.live.database import DamageError, Database

STEPS, NAIVE = "steps", "naive"


@dataclass
class Settings:
    """Plain values, each a row of the `settings` table. Only `clock` and `offsets` change after `init`."""

    rule: str
    loss: str
    levels: list[float]
    by: str
    horizon: str | None
    origin: str | None
    delay: str | None
    columns: list[str]  # that the rule reads, other than experts
    reading: dict[str, Any]
    title: str
    unit: str = ""
    study: str | None = None
    variables: list[str] = field(default_factory=lambda: ["y"])  # of the `readings` table, by number
    clock: str | None = None  # STEPS, NAIVE or a zone; None until the first file
    offsets: list[list[int]] = field(default_factory=list)  # (instant, UTC offset) pairs that the zone must fit

    @classmethod
    def load(cls, database: Database) -> Self:
        try:
            return cls(**{name: json.loads(value) for name, value in database.run("SELECT name, value FROM settings")})
        except (TypeError, ValueError) as error:
            raise DamageError(f"its settings cannot be read: {error}") from error

    def save(self, database: Database) -> None:
        database.each(
            "INSERT INTO settings VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE value != excluded.value",
            [(item.name, json.dumps(getattr(self, item.name))) for item in fields(self)],
        )

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline.parse(self.rule, self.loss, self.levels)

    @cached_property
    def timing(self) -> Timing:
        return Timing.parse(self.horizon, self.origin, self.delay)

    @property
    def calendar(self) -> Clock:
        """What the ledger's integers mean."""
        if self.clock in (None, STEPS, NAIVE):
            return Clock(self.clock != STEPS)
        return Clock(True, pd.DatetimeTZDtype(tz=self.clock).tz)

    def when(self, instant: int) -> str:
        """One of the ledger's times, for people."""
        return str(self.calendar.index(np.array([instant]))[0])
