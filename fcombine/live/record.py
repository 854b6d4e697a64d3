"""The ledger as tables: what was really issued, and the actuals as they arrived."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints
from fcombine.data.table import ForecastTable
from fcombine.engine.clock import ticks
from fcombine.engine.pipeline import Pipeline
from fcombine.engine.plan import GROUPINGS, Plan
from fcombine.engine.result import Combination, Outputs
from fcombine.engine.timing import Timing
from fcombine.errors import InputError
from fcombine.live.database import INIT, Database
from fcombine.live.hindsight import Issues
from fcombine.live.ledger import EXCLUDED, UNNAMED, Series
from fcombine.live.settings import Settings


class Part(NamedTuple):
    """Some rows of a series."""

    series: Series
    rows: np.ndarray


def tabulated(settings: Settings, parts: Sequence[Part], experts: Sequence[str]) -> tuple[ForecastTable, Outputs]:
    """Rows of the ledger as the table that they came from, with no actuals, and what was issued for it."""

    def gathered(field: str) -> np.ndarray:
        return np.concatenate([rows[field] for _, rows in parts])

    def by_expert(field: str, absent: float) -> Floats:
        pieces = []
        for series, rows in parts:
            places = {name: place for place, name in enumerate(series.experts)}
            padded = np.concatenate([rows[field], np.full((*rows[field].shape[:-1], 1), absent)], axis=-1)
            pieces.append(padded[..., [places.get(name, -1) for name in experts]])
        return np.concatenate(pieces)

    columns = _identity(parts) | {name: settings.calendar.index(gathered(name)) for name in ("ds", "cutoff")}
    columns["y"] = np.full(len(columns["ds"]), np.nan)
    columns |= zip(experts, by_expert("x", np.nan).T, strict=True)
    confidences: dict[str, str] = {}
    bounds: dict[float, dict[str, tuple[str, str]]] = {}
    for name, trust, own in zip(
        experts, by_expert("confidence", 1.0).T, np.moveaxis(by_expert("quantiles", np.nan), -1, 0), strict=True
    ):
        if (trust != 1).any():
            columns[confidences.setdefault(name, f"{name}-confidence")] = trust
        for place, level in enumerate(settings.levels):
            if not np.isnan(own[:, place]).all():
                pair = bounds.setdefault(level, {})[name] = f"{name}-lo-{level:g}", f"{name}-hi-{level:g}"
                columns |= zip(pair, own[:, place].T, strict=True)
    columns |= zip(settings.columns, gathered("notes").T, strict=True)
    if settings.by not in (*GROUPINGS, *columns):
        columns[settings.by] = np.concatenate([np.array(series.learners)[rows["learner"]] for series, rows in parts])
    forecast = gathered("forecast")
    outputs = Outputs(forecast, by_expert("weights", 0.0), gathered("bounds").reshape(len(forecast), -1), [])
    return ForecastTable(pd.DataFrame(columns), tuple(experts), confidences, bounds), outputs


def explained(settings: Settings, table: ForecastTable, outputs: Outputs) -> pd.DataFrame:
    """The columns that `fcombine combine --weights` writes."""
    frame = Combination(Plan(table, settings.pipeline, settings.timing), outputs, pd.DataFrame(), ()).explained
    return frame.assign(cutoff=settings.calendar.index(settings.shown(ticks(frame["cutoff"]))))


def _identity(parts: Sequence[Part]) -> dict[str, np.ndarray | pd.Index]:
    names = np.array([series.name for series, _ in parts], dtype=object)
    return {} if UNNAMED in names else {"unique_id": names.repeat([len(rows) for _, rows in parts])}


def _arrivals(database: Database, commands: Ints | Floats) -> pd.DatetimeIndex:
    times = pd.Series(dict(database.run("SELECT id, at FROM commands")))
    return pd.DatetimeIndex(pd.to_datetime(times, unit="us", utc=True).reindex(commands))


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """What a store issued, by series, cutoff and time. Every array has a place per row of `table`."""

    settings: Settings
    table: ForecastTable  # with the latest revision of each actual
    outputs: Outputs
    warmup: np.ndarray  # rows of the history, which were never given to anyone
    exclude: np.ndarray  # rows of a study's excluded periods
    set_aside: np.ndarray  # actuals that the screen kept from the rule
    issued: pd.DatetimeIndex
    replaced: pd.DatetimeIndex  # when a reissue took the row's place
    hindsight: np.ndarray  # rows that were issued after their actual had arrived

    @classmethod
    def read(
        cls, database: Database, settings: Settings, every: Sequence[Series], replaced: bool, foreseen: bool = False
    ) -> Self:
        parts, found = [], []
        for series in every:
            if batches := series.batches(replaced):
                found.append((Issues.foreseen if foreseen and not replaced else Issues.of)(series, batches))
                parts.append(Part(series, found[-1].rows))
        if not parts:
            raise InputError("the store has no forecasts yet; issue some with 'fcombine live forecast'.")
        experts = list(dict.fromkeys(name for series, _ in parts for name in series.experts))
        table, outputs = tabulated(settings, parts, experts)
        table.frame["y"] = np.concatenate([series.values(rows["ds"]) for series, rows in parts])
        issued, ended = np.hstack([(issues.command, issues.replaced) for issues in found])
        hindsight = np.concatenate([issues.hindsight for issues in found])
        exclude = np.concatenate([rows["unlearnt"] == EXCLUDED for _, rows in parts])
        aside = np.concatenate([series.set_aside(rows["ds"]) for series, rows in parts])
        times = _arrivals(database, issued), _arrivals(database, ended)
        return cls(settings, table, outputs, issued == INIT, exclude, aside, *times, hindsight)

    @property
    def forecast(self) -> Floats:
        return self.outputs.forecast

    @property
    def weights(self) -> Floats:
        return self.outputs.weights

    @property
    def bounds(self) -> Floats:
        return self.outputs.bounds

    @property
    def pipeline(self) -> Pipeline:
        return self.settings.pipeline

    @property
    def timing(self) -> Timing:
        return self.settings.timing

    @property
    def by(self) -> str:
        return self.settings.by

    @property
    def title(self) -> str:
        return self.settings.title

    @property
    def unit(self) -> str:
        return self.settings.unit

    def frame(self) -> pd.DataFrame:
        """The table, what was issued for it, and `combined-` with `warmup`, `issued`, `replaced` and `hindsight`."""
        facts = {"warmup": self.warmup, "issued": self.issued, "replaced": self.replaced, "hindsight": self.hindsight}
        added = pd.DataFrame({f"combined-{name}": values for name, values in facts.items()})
        return pd.concat([explained(self.settings, self.table, self.outputs), added], axis=1)

    def __repr__(self) -> str:
        return f"<Record: {(~self.warmup).sum():,} rows issued, {self.warmup.sum():,} of warm-up>"


def revisions(database: Database, settings: Settings, every: Sequence[Series]) -> pd.DataFrame:
    """Every reading that changed the ledger, with when it arrived and from where."""
    kind = np.dtype([("ds", "i8"), ("variable", "i8"), ("command", "i8"), ("value", "f8")])
    query = "SELECT ds, variable, command, value FROM readings WHERE series = ? ORDER BY 1, 2, 3"
    parts = [Part(series, np.array(database.run(query, series.id), kind)) for series in every]
    rows = np.concatenate([np.empty(0, kind), *(rows for _, rows in parts)])
    sources = pd.Series(dict(database.run("SELECT id, source FROM commands")))
    columns = {
        "ds": settings.calendar.index(np.array(rows["ds"])),
        "variable": np.array(settings.variables)[rows["variable"]],
        "value": rows["value"],
        "arrived": _arrivals(database, rows["command"]),
        "source": sources.reindex(rows["command"]).to_numpy(),
    }
    return pd.DataFrame(_identity(parts) | columns)
