"""The store, as Python sees it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.data.durations import Duration, time_of_day
from fcombine.data.read import read_table
from fcombine.data.write import atomic
from fcombine.engine.clock import ticks
from fcombine.engine.combine import read_for
from fcombine.engine.pipeline import Levels, Pipeline
from fcombine.errors import InputError, collect, listing, note, unknown
from fcombine.live import commands
from fcombine.live.database import Database, taken, transaction
from fcombine.live.files import FORECASTS_ONLY, name_of, on_store_clock, usual_reading
from fcombine.live.learning import Learning, Stages
from fcombine.live.ledger import Series
from fcombine.live.observing import Observed
from fcombine.live.panel import Panel
from fcombine.live.record import Record, revisions
from fcombine.live.settings import Settings
from fcombine.live.status import Status
from fcombine.losses import Loss
from fcombine.rules import Rule

WAIT = 60.0
_SQLITE = b"SQLite format 3\0"


class Store:
    """A file that holds every forecast and actual, and combines each new batch from all that it may know.

    Each method is one transaction, and nothing stays open between them, so processes and threads can share a store.
    `wait` is how many seconds to wait for another's command.
    """

    def __init__(self, path: str | os.PathLike[str], wait: float = WAIT) -> None:
        self.path, self.wait = Path(path).absolute(), wait
        with self._open():
            pass

    @contextmanager
    def _open(self, command: str | None = None, source: Any = None) -> Iterator[tuple[Database, Settings]]:
        with collect(), transaction(self.path, self.wait, command, name_of(source)) as database:
            settings = Settings.load(database)
            yield database, settings
            if command:
                settings.save(database)

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        rule: Rule | str | None = None,
        loss: Loss | str | None = None,
        by: str | None = None,
        horizon: object = None,
        origin: object = None,
        delay: object = None,
        level: Levels = None,
        *,
        history: Any = None,
        study: Any = None,
        progress: bool = False,
        **options: Any,
    ) -> Self:
        """Make a store, and never over an existing file. The settings are those of `combine`, and last for good.

        Args:
            history: A forecast table to warm up on.
            study: Instead, anything that `backtest` takes. The store then runs the built-in experts itself.
            progress: Whether to show a bar while a study's experts run.
            options: How to read this and later tables, as for `read_table`; with `study`, any of its settings.
        """
        path = Path(path).absolute()
        # A file with a journal beside it may be an init that was cut short, which SQLite will now undo.
        if path.exists() and (path.is_dir() or path.stat().st_size) and not Path(f"{path}-journal").exists():
            raise taken(path)
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent} to make the store in.")
        if history is not None and study is not None:
            raise InputError("a store starts from a history of forecasts or from a study; give one of them.")
        timing = {"horizon": horizon, "origin": origin, "delay": delay}
        series = table = exclude = None
        with collect():
            if study is None:
                settings = _settings(rule, loss, level, by=by or "lead", reading=options, title=path.stem, **timing)
                if history is not None:
                    table = read_for(history, [settings.pipeline.rule], settings.by, options)
            else:
                from fcombine.live import studies

                stated, series, pool = studies.begin(
                    study, progress, rule=rule, loss=loss, by=by, level=level, **timing, **options
                )
                settings, table, exclude = _settings(**stated), pool.table, pool.exclude
            with (
                _new_file(path),
                transaction(path, WAIT, "init", name_of(history if study is None else study)) as database,
            ):
                if series is not None:
                    _enter_series(database, settings, series)
                if table is not None:
                    commands.warm_up(database, settings, table, exclude)
                settings.save(database)
        return cls(path)

    def observe(self, actuals: Any, *, withdraw: bool = False, **reading: Any) -> Observed:
        """Enter actuals from a file or frame with `ds` and `y`: in any order, however late, again, or revised.

        An empty cell changes nothing, unless `withdraw` is set: then it takes back the actual at its time.
        """
        with self._open() as (database, settings):
            frame = _read_variables(database, settings, actuals, reading)
        with self._open("observe", actuals) as (database, settings):
            return Observed.total(list(commands.observe(database, settings, frame, withdraw).values()))

    def forecast(self, table: Any = None, *, reissue: bool = False, at: Any = None, **reading: Any) -> pd.DataFrame:
        """Combine a table of the experts' forecasts, and return its rows with the forecast, intervals and weights.

        Rows that were issued before come back as they were. If their input differs they are refused, or with `reissue`
        issued again. For a store made from a study, `table` holds the covariates of the times to come, if there are
        any, and `at` is the origin; by default the one that follows the last actual.
        """
        with self._open() as (database, settings):
            usual = usual_reading(database, settings)
            if settings.study is not None and table is not None:
                frame = _read_variables(database, settings, table, reading)
        if settings.study is not None:
            return self._run_experts(None if table is None else frame, table, reissue, at)
        if table is None or at is not None:
            raise InputError("this store has no built-in experts, so give a table of forecasts, and no origin.")
        with collect():
            ignored = [*usual.get("ignore", ()), *reading.get("ignore", ())]
            given = read_for(
                table,
                [settings.pipeline.rule],
                settings.by,
                reading
                | {"usual": usual, "actuals": "optional"}
                | ({"tz": usual["tz"]} if "tz" in usual and "tz" not in reading else {}),
            )
            if given.frame["y"].notna().any():
                note("the actuals in a table of forecasts are not entered; give them to 'observe'.")
            with self._open("forecast", table) as (database, settings):
                return commands.forecast(database, settings, given, reissue)

    def _run_experts(self, frame: pd.DataFrame | None, source: Any, reissue: bool, at: Any) -> pd.DataFrame:
        from fcombine.live import studies

        with self._open("forecast", source) as (database, settings):
            changed: set[str] = set()
            if frame is not None:
                frame = on_store_clock(settings, frame, local=True)
                counts = commands.observe(database, settings, frame)
                changed = {name for name, count in counts.items() if count.new or count.revised}
            pool = studies.next_pool(settings, list(Series.every(database, settings).values()), at, frame)
            return commands.forecast(database, settings, pool.table, reissue, pool.exclude, changed)

    def status(self, series: str | None = None, max_age: object = None, now: Any = None) -> Status:
        """Weights, recent errors, coverage and alerts. With `max_age`, an older last actual is an alert too."""
        limit = None if max_age is None else Duration.parse(max_age, "the age")
        if limit is not None and not limit.nominal:
            raise InputError(f"the age must be a length of time, such as 36h, but got {max_age!r}.")
        moment = (
            pd.Timestamp.now("UTC") if now is None else pd.Timestamp(pd.Timestamp(now).to_pydatetime().astimezone())
        )
        with self._open() as (database, settings):
            return Status.of(settings, _chosen(database, settings, series), moment, limit)

    def record(self, series: str | None = None, replaced: bool = False) -> Record:
        """What was really issued, and the warm-up; with `replaced`, also the rows that were later reissued."""
        with self._open() as (database, settings):
            return Record.read(database, settings, _chosen(database, settings, series), replaced)

    def actuals(self, series: str | None = None) -> pd.DataFrame:
        """Every actual and each of its revisions: `ds`, `variable`, `value`, when it `arrived`, and its `source`."""
        with self._open() as (database, settings):
            return revisions(database, settings, _chosen(database, settings, series))

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy the store to a new file, safely even while other commands run."""
        if Path(path).exists():
            raise taken(Path(path))
        with self._open() as (database, _), atomic(path) as draft:
            database.check()
            database.copy(draft)

    def verify(self) -> None:
        """Read the whole file, and check each checkpoint against the ledger. Raises `InputError` if it is damaged."""
        with self._open() as (database, settings):
            database.check()
            stages = Stages(settings)
            for series in _chosen(database, settings, None):
                if series.batches(replaced=True) and series.layout == stages.layout:
                    Learning(series, stages).verify()

    def rebuild(self) -> None:
        """Learn everything again from the ledger's inputs, as if each actual had been final and on time."""
        with self._open("rebuild") as (database, settings):
            stages = Stages(settings)
            for series in _chosen(database, settings, None):
                if series.count():
                    Learning(series, stages).rebuild()

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"


def is_store(source: Any) -> bool:
    """Whether this is a store, or the path of a file that can only be meant as one."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Store)
    if not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def _settings(
    rule: Rule | str | None, loss: Loss | str | None, level: Levels, horizon: object = None, origin: object = None,
    delay: object = None, **plain: Any,
) -> Settings:  # fmt: skip
    """The settings as text, checked now so that no later command fails on them."""
    pipeline = Pipeline.parse(rule or "auto", loss, level)
    pipeline.rule.among([], complete=False)
    if origin is not None:
        time_of_day(origin)
    spelled = [
        None if value is None else str(Duration.parse(value, what))
        for what, value in (("horizon", horizon), ("delay", delay))
    ]
    reading = {
        key: [value] if key == "ignore" and isinstance(value, str) else value
        for key, value in plain.pop("reading").items()
        if value is not None
    }
    settings = Settings(
        str(pipeline.rule), str(pipeline.loss), list(pipeline.levels), horizon=spelled[0], delay=spelled[1],
        origin=None if origin is None else str(origin), columns=list(pipeline.rule.columns),
        reading=json.loads(json.dumps(reading, default=str)), **plain,
    )  # fmt: skip
    settings.timing, settings.pipeline  # noqa: B018
    return settings


@contextmanager
def _new_file(path: Path) -> Iterator[None]:
    """An init that fails leaves nothing behind."""
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
        raise


def _enter_series(database: Database, settings: Settings, frame: pd.DataFrame) -> None:
    frame = on_store_clock(settings, frame, local=True)
    commands.observe(database, settings, frame)
    # The experts count their refits from a series' first row, even if that is empty.
    panel, ds = Panel(database, settings, frame), ticks(frame["ds"])
    for series in panel.series:
        first = ds[panel.positions[series.name][:1]]
        if np.isnan(value := series.values(first)).all():
            series.write(first, value)


def _read_variables(database: Database, settings: Settings, source: Any, reading: dict[str, Any]) -> pd.DataFrame:
    usual = {key: value for key, value in usual_reading(database, settings).items() if key not in FORECASTS_ONLY}
    frame = read_table(source, usual=usual, **({"tz": usual["tz"]} if "tz" in usual else {}) | reading)
    if not any(name in frame for name in settings.variables):
        raise InputError(
            f"the table has {listing(frame.columns)}, and no column {listing(settings.variables)}; name the actual's with --y."
        )
    return frame


def _chosen(database: Database, settings: Settings, name: str | None) -> list[Series]:
    every = Series.every(database, settings)
    if name is not None and str(name) not in every:
        raise unknown("series", name, filter(None, every))
    return list(every.values()) if name is None else [every[str(name)]]
