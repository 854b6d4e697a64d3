"""What a store was made with, and what it has learnt of its files' clock."""

import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, Ints
from fcombine.data.options import Reading
from fcombine.engine.clock import Clock
from fcombine.engine.pipeline import Levels, Pipeline
from fcombine.engine.timing import Timing
from fcombine.errors import InputError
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
    def checked(
        cls,
        rule: Any,
        loss: Any,
        level: Levels,
        reading: dict[str, Any],
        horizon: object = None,
        origin: object = None,
        delay: object = None,
        **plain: Any,
    ) -> Self:
        """A user's options as text, checked now so that no later command fails on them."""
        pipeline, timing = Pipeline.parse(rule or "auto", loss, level), Timing.parse(horizon, origin, delay)
        pipeline.rule.among([], complete=False)
        Reading.of(**reading)
        if plain["by"] in ("y", reading.get("y")):
            raise InputError(f"{plain['by']!r} is the actual, which no forecast knows, so --by cannot name it.")
        given = {key: value for key, value in reading.items() if value not in (None, (), [])}
        settings = cls(
            rule=str(pipeline.rule),
            loss=str(pipeline.loss),
            levels=list(pipeline.levels),
            horizon=str(timing.horizon) if timing.horizon else None,
            origin=None if origin is None else str(origin),
            delay=str(timing.delay) if timing.delay else None,
            columns=list(pipeline.rule.columns),
            reading=json.loads(json.dumps(given, default=str)),
            **plain,
        )
        if settings.pipeline.rule != pipeline.rule:
            raise InputError(f"a store keeps its rule as text, and {settings.rule!r} does not give this one back.")
        return settings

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

    def instant(self, moment: pd.Timestamp) -> int:
        """A moment as the ledger would hold it. Times with no zone can only be compared with this machine's clock."""
        local = moment if self.calendar.tz else pd.Timestamp(moment.to_pydatetime().astimezone()).tz_localize(None)
        return local.value // 1000

    def shown(self, cutoffs: Ints) -> Ints:
        """Cutoffs for people. A daily series' first row has none before it, so the ledger's is a microsecond early."""
        horizon = self.timing.horizon
        if not self.calendar.timed or not (first := cutoffs % 1_000_000 == 999_999).any():
            return cutoffs
        wall = self.calendar.wall(cutoffs + 1)
        daily = horizon is None or (horizon.steps == 1 and not (wall[first] % DAY).any())
        return np.where(first & daily, self.calendar.instant(wall - DAY), cutoffs)

    def when(self, instant: int) -> str:
        """One of the ledger's times, for people."""
        return str(self.calendar.index(np.array([instant]))[0])
