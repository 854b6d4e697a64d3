"""What is done with a batch of series. It is the same code in this process, under joblib and under Dask."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from fcombine.data.table import ForecastTable
from fcombine.engine.combine import combine, read_for
from fcombine.engine.pipeline import Pipeline
from fcombine.engine.result import Combination, Outputs
from fcombine.errors import InputError, Message, collect, note
from fcombine.experts.base import reason
from fcombine.losses import Loss, kernels
from fcombine.report.panel.batches import Batch, Cost, series_codes
from fcombine.report.panel.pieces import Piece
from fcombine.report.panel.scoring import score
from fcombine.report.runs import run_rules
from fcombine.report.setup import Marks, Setup
from fcombine.report.sheet import screened
from fcombine.rules import Rule, get_rule

if TYPE_CHECKING:
    from fcombine.harness.study import Study

Tables = dict[str, pd.DataFrame]
_AUTO = Cost(3e-3, 1e-5, 1e-6)


class Job(ABC):
    """Settings, and the work that they describe. Its tables have at least `series`: `unique_id`, `rows` and `why`."""

    base_cost: ClassVar[Cost]  # with light rules
    together: ClassVar[bool] = True  # whether the series of a batch are run in one go

    @abstractmethod
    def run(self, batch: Batch) -> Tables:
        """The work. It may raise for the whole batch, and what it says is kept for the driver."""

    @abstractmethod
    def check(self, batch: Batch) -> None:
        """Raise what `run` would for faulty input, at less cost."""

    @abstractmethod
    def learning(self) -> tuple[Iterable[Rule], Loss]:
        """The rules and the loss that it uses."""

    @property
    def cost(self) -> Cost:
        heavy = sum(rule.name == "auto" for rule in self.learning()[0])
        return Cost(*(base + heavy * more for base, more in zip(self.base_cost, _AUTO, strict=True)))

    @property
    def portable(self) -> bool:
        """Whether another process can run it: the kernels of a script's or a notebook's rule live only here."""
        homes = [type(rule).__module__ for rule in self.learning()[0]]
        return all(home != "__main__" and getattr(sys.modules.get(home), "__spec__", None) for home in homes)

    @property
    def repeatable(self) -> bool:
        """Whether all its code is ours, so that a hash of that and of the settings stands for what it does."""
        rules, loss = self.learning()
        return loss.code.kind != kernels.CUSTOM and all(type(rule).__module__.startswith("fcombine.") for rule in rules)

    def piece(self, whole: Batch) -> Piece:
        """Run the series that can be run, and say why not of the others."""
        outcomes = [tables for batch in whole.tasks(self.cost)[1] for tables in self._salvaged(batch)]
        if whole.faults:
            outcomes.append({"series": left_out(whole.faults)})
        names = dict.fromkeys(name for tables in outcomes for name in tables)
        merged = {name: [tables[name] for tables in outcomes if name in tables] for name in names}
        tables = {name: pd.concat(parts, ignore_index=True) for name, parts in merged.items()}
        return Piece.of(tables, lasting="crashed" not in tables)

    def _salvaged(self, batch: Batch) -> Iterator[Tables]:
        sound = list(range(len(batch.names)))
        if self.together and sound[1:]:
            with suppress(Exception):
                yield self._heard(batch)
                return
            faults = {series: self._guarded(self.check, batch.take([series])) for series in sound}
            yield from filter(None, faults.values())
            if sound := [series for series in sound if not faults[series]]:
                with suppress(Exception):
                    yield self._heard(batch.take(sound))
                    return
        for series in sound:
            yield self._guarded(self._heard, batch.take([series]))

    def _heard(self, batch: Batch) -> Tables:
        with collect(quiet=True) as messages:
            tables = self.run(batch)
        said = pd.DataFrame(messages, columns=Message._fields).assign(unique_id="" if self.together else batch.names[0])
        return tables | ({"messages": said} if messages else {})

    @staticmethod
    def _guarded(step: Any, batch: Batch) -> Tables:
        try:
            with collect(quiet=True):
                return step(batch) or {}
        except InputError as error:
            return {"series": left_out({batch.names[0]: str(error)})}
        except Exception as error:
            table = left_out({batch.names[0]: reason(error)})
            return {"series": table, "crashed": table}


def left_out(faults: dict[str, str]) -> pd.DataFrame:
    """Rows of the table `series`, for series that gave nothing."""
    return pd.DataFrame({"unique_id": list(faults), "rows": 0, "why": list(faults.values())})


def _table(batch: Batch, rules: Iterable[Rule], by: str, reading: dict[str, Any]) -> ForecastTable:
    return replace(batch.roles, frame=batch.frame) if batch.roles else read_for(batch.frame, list(rules), by, reading)


def read_part(study: "Study", frame: pd.DataFrame, reading: dict[str, Any]) -> pd.DataFrame:
    """Rows of a Parquet folder, read as the study's series."""
    return study.model_copy(update={"source": None, "data": frame, "id": reading["id"], "series": ()}).read()


def _hashes(table: ForecastTable, series: np.ndarray) -> list[str]:
    """A fingerprint of each series' rows, for `run.json`."""
    columns = table.frame.filter(["ds", "cutoff", "y", *table.experts, *table.confidences.values()])
    sums = np.zeros(series.max() + 1, dtype=np.uint64)
    np.add.at(sums, series, pd.util.hash_pandas_object(columns, index=False).to_numpy())
    return [f"{value:016x}" for value in sums]


@dataclass(frozen=True)
class CombineJob(Job):
    """One rule's forecasts. `settings` are the rest of `combine`'s."""

    pipeline: Pipeline
    by: str
    settings: dict[str, Any]
    reading: dict[str, Any]
    weights: bool
    base_cost = Cost(1e-4, 1e-6, 1.5e-7)

    def learning(self) -> tuple[Iterable[Rule], Loss]:
        return [self.pipeline.rule], self.pipeline.loss

    def _combined(self, batch: Batch, rule: Rule | str) -> Combination:
        table, pipeline = _table(batch, [self.pipeline.rule], self.by, self.reading), self.pipeline
        return combine(table, rule, pipeline.loss, self.by, level=pipeline.levels, jobs=1, **self.settings)

    def check(self, batch: Batch) -> None:
        self._combined(batch, "mean")

    def run(self, batch: Batch) -> Tables:
        result = self._combined(batch, self.pipeline.rule)
        for why in result.skipped.values():
            raise InputError(why)
        frame = result.explained if self.weights else result.table
        codes, names = series_codes(frame)
        return {"series": pd.DataFrame({"unique_id": names, "rows": np.bincount(codes), "why": ""}), "forecasts": frame}


class Case(NamedTuple):
    """All that a report is made from."""

    table: ForecastTable
    setup: Setup
    marks: Marks
    issued: Outputs | None = None
    failures: pd.DataFrame | None = None


@dataclass(frozen=True)
class ReportJob(Job):
    """Rules, then scores."""

    setup: Setup
    reading: dict[str, Any]
    base_cost = Cost(3e-4, 4e-6, 5e-7)

    def learning(self) -> tuple[Iterable[Rule], Loss]:
        return self.setup.rules, self.setup.loss

    def case(self, batch: Batch) -> Case:
        arrays = batch.arrays
        issued = Outputs(arrays["forecast"], arrays["weights"], arrays["bounds"], []) if "forecast" in arrays else None
        table = _table(batch, self.setup.rules, self.setup.by, self.reading)
        return Case(table, self.setup, Marks(*map(arrays.get, Marks._fields)), issued)

    def check(self, batch: Batch) -> None:
        table, setup, marks, *_ = self.case(batch)
        setup = replace(setup, rules=(get_rule("mean"),), levels=())
        screened(run_rules(table, setup, marks.exclude, thorough=False), setup, marks)

    def run(self, batch: Batch) -> Tables:
        table, setup, marks, issued, failures = self.case(batch)
        # The rules warn of a batch as a whole, and the tables say the same of each series.
        with collect(quiet=True) as said:
            runs = run_rules(table, setup, marks.exclude, issued, thorough=False)
        for message in said:
            if not message.warning:
                note(message.text)
        codes, names = series_codes(table.frame)
        tables, scored = score(runs, setup, marks, codes, names)
        tables["series"]["hash"] = _hashes(table, codes)
        tables |= {"forecasts": runs.forecast_frame(scored), "weights": runs.weight_frame()}
        if len(aside := runs.set_aside):
            keys = table.frame.filter(["ds", "cutoff"]).iloc[aside["row"]].reset_index(drop=True)
            keys.insert(0, "unique_id", np.array(names, dtype=object)[codes[aside["row"]]])
            tables["set_aside"] = keys.join(aside.drop(columns="row"))
        if failures is not None and len(failures):
            tables["failures"] = failures.assign(unique_id=names[0])
        return tables


@dataclass(frozen=True)
class BacktestJob(ReportJob):
    """Experts, rules, then scores, a series at a time. `cache` is the experts' folder, if not each worker's own."""

    study: "Study"
    cache: Path | None
    base_cost = Cost(0.05, 2e-5, 0.0)
    together = False

    @property
    def cost(self) -> Cost:
        named, own, usual = self.study.experts, len(self.study.own_experts), super().cost
        experts = 20 * own + (10 if not named or "default" in named else len(named) - own)
        return Cost(usual.per_series + 0.04 * experts, usual.per_row + 2e-5 * experts, usual.per_value)

    @property
    def repeatable(self) -> bool:
        return super().repeatable and not self.study.own_experts

    def case(self, batch: Batch) -> Case:
        from fcombine.harness import cache
        from fcombine.harness.pool import pool_of

        series, weather = batch.frame, batch.weather
        if not batch.tidy:
            series = read_part(self.study, series, self.reading)
        if weather is not None and "unique_id" in weather:
            weather = weather[weather["unique_id"] == batch.names[0]]
        folder = (self.cache or cache.folder()) if self.study.cache else None
        pool = pool_of(self.study, series.drop(columns="unique_id"), weather, folder)
        pool.table.frame.insert(0, "unique_id", series["unique_id"].iloc[0])
        setup = replace(self.setup, score_from=pool.study.score_from, outside=pool.outside)
        return Case(pool.table, setup, Marks(pool.exclude, pool.warmup, pool.holiday), None, pool.failures)
