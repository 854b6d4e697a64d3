"""The store, as Python sees it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fcombine.data.durations import Duration
from fcombine.data.write import atomic
from fcombine.engine.combine import read_for
from fcombine.engine.pipeline import Levels
from fcombine.errors import InputError, collect, unknown
from fcombine.live import commands
from fcombine.live.database import Database, taken, transaction
from fcombine.live.files import Reader, name_of, on_store_clock
from fcombine.live.learning import Learning, Stages
from fcombine.live.ledger import Series
from fcombine.live.observing import Observed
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
        self.path, self.wait = Path(path).expanduser().absolute(), wait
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
        path = Path(path).expanduser().absolute()
        # A file with a journal beside it may be an init that was cut short, which SQLite will now undo.
        if path.exists() and (path.is_dir() or path.stat().st_size) and not Path(f"{path}-journal").exists():
            raise taken(path)
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent} to make the store in.")
        if history is not None and study is not None:
            raise InputError("a store starts from a history of forecasts or from a study; give one of them.")
        if str(name_of(history)).lower().endswith(".toml"):
            history, study = None, history
        timing = {"horizon": horizon, "origin": origin, "delay": delay}
        series = table = exclude = None
        with collect():
            if study is None:
                settings = Settings.checked(
                    rule, loss, level, by=by or "lead", reading=options, title=path.stem, **timing
                )
                if history is not None:
                    table = read_for(history, [settings.pipeline.rule], settings.by, options | {"needs_y": True})
            else:
                from fcombine.live import studies

                stated, series, pool = studies.begin(
                    study, progress, rule=rule, loss=loss, by=by, level=level, **timing, **options
                )
                settings, table, exclude = Settings.checked(**stated), pool.table, pool.exclude
            with (
                _new_file(path),
                transaction(path, WAIT, "init", name_of(history if study is None else study)) as database,
            ):
                if series is not None:
                    commands.enter_series(database, settings, series)
                if table is not None:
                    commands.warm_up(database, settings, table, exclude)
                settings.save(database)
        return cls(path)

    def observe(self, actuals: Any, *, withdraw: bool = False, force: bool = False, **reading: Any) -> Observed:
        """Enter actuals from files or frames with `ds` and `y`: in any order, however late, again, or revised.

        An empty cell changes nothing, unless `withdraw` is set: then it takes back the actual at its time. Actuals at a
        finer step than the forecasts' are refused, unless `force` is set.
        """
        frame = self._reader().actuals(actuals, reading, withdraw)
        with self._open("observe", actuals) as (database, settings):
            return Observed.total(list(commands.observe(database, settings, frame, withdraw, force).values()))

    def forecast(
        self, table: Any = None, *, reissue: bool = False, at: Any = None, force: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Combine a table of the experts' forecasts, and return its rows with the forecast, intervals and weights.

        Rows that were issued before come back as they were. If their input differs they are refused, or with `reissue`
        issued again. `at`, such as "today", is an origin that the table must have. A cutoff implausibly far ahead is
        refused, unless `force` is set. If only some series of a panel are refused, `attrs["refused"]` names them.

        For a store made from a study, `table` holds the covariates of the times to come, if there are any, and `at`
        chooses the origin; by default the one that follows the last actual.
        """
        reader = self._reader()
        if reader.settings.study is not None:
            frame = None if table is None else reader.variables(table, reading, actuals=False)
            return self._run_experts(frame, table, reissue, at, force)
        if table is None:
            raise InputError("this store has no built-in experts, so give the file with the experts' forecasts.")
        given = reader.forecasts(table, reading)
        with self._open("forecast", table) as (database, settings):
            return commands.forecast(database, settings, given, reissue, at=at, force=force)

    def _reader(self) -> Reader:
        with self._open() as (database, settings):
            return Reader.of(database, settings)

    def _run_experts(
        self, frame: pd.DataFrame | None, source: Any, reissue: bool, at: Any, force: bool
    ) -> pd.DataFrame:
        from fcombine.live import studies

        with self._open("forecast", source) as (database, settings):
            changed: set[str] = set()
            if frame is not None:
                frame = on_store_clock(settings, frame, local=True)
                counts = commands.observe(database, settings, frame)
                changed = {name for name, count in counts.items() if count.covariates}
            pool = studies.next_pool(settings, list(Series.every(database, settings).values()), at, frame)
            return commands.forecast(database, settings, pool.table, reissue, pool.exclude, changed, force=force)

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

    def record(self, series: str | None = None, replaced: bool = False, foreseen: bool = False) -> Record:
        """What was really issued, and the warm-up; with `replaced`, also the rows that were later reissued.

        With `foreseen` instead, a row that was reissued after its actual arrived is given as it stood before.
        """
        with self._open() as (database, settings):
            return Record.read(database, settings, _chosen(database, settings, series), replaced, foreseen)

    def actuals(self, series: str | None = None) -> pd.DataFrame:
        """Every actual and each of its revisions: `ds`, `variable`, `value`, when it `arrived`, and its `source`."""
        with self._open() as (database, settings):
            return revisions(database, settings, _chosen(database, settings, series))

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy the store, safely even while other commands run. Only an earlier copy of it is ever replaced."""
        path = Path(path).expanduser()
        with self._open() as (database, _):
            if path.exists() and (path.samefile(self.path) or not _is_earlier_copy(path, database)):
                raise taken(path)
            database.check()
            with atomic(path) as draft:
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
    if not (path := Path(source).expanduser()).is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def _is_earlier_copy(path: Path, database: Database) -> bool:
    """Whether a file is a store that holds nothing but a part of this one's past."""
    with suppress(InputError), transaction(path, 0) as other:
        theirs = other.history()
        return bool(theirs) and theirs == database.history()[: len(theirs)]
    return False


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


def _chosen(database: Database, settings: Settings, name: str | None) -> list[Series]:
    every = Series.every(database, settings)
    if name is not None and str(name) not in every:
        raise unknown("series", name, filter(None, every))
    return list(every.values()) if name is None else [every[str(name)]]
