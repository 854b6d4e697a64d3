"""Running a job over a panel: sharing out its tasks, resuming those that are done, and gathering what they say."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcombine import __version__
from fcombine.errors import InputError, Message, logger, tell
from fcombine.harness.progress import progress_bar
from fcombine.harness.workers import Call, Workers
from fcombine.report.panel import pieces
from fcombine.report.panel.batches import Batch, series_codes
from fcombine.report.panel.jobs import Job, left_out
from fcombine.report.panel.partitions import Partitions, Share
from fcombine.report.panel.pieces import Part, Piece, Scratch

Source = Batch | Partitions
WORK = ".fcombine-work"
# Below this much work, starting processes takes longer than they save.
_WORTH_PROCESSES = 8.0
_FAULTS_TO_GIVE_UP = 200


@dataclass(frozen=True)
class Spread(Workers):
    """How a panel is run. None of it changes a number. Finished batches are kept in the folder `work`, if given."""

    work: str | os.PathLike[str] | None = None
    progress: bool = False


@contextmanager
def working_in(out: str | os.PathLike[str]) -> Iterator[Path]:
    """A work folder inside the results' own, so on the same file system. It stays only if the block fails."""
    work = Path(out).expanduser() / WORK
    made = [folder for folder in (work, *work.parents) if not folder.exists()]
    try:
        yield work
        pieces.clear(work)
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


@dataclass(frozen=True, eq=False)
class Results:
    """The pieces of a finished run, in the order of the source."""

    source: Source
    pieces: list[Piece]
    scratch: Scratch | None = None

    def parts(self, name: str) -> list[Part]:
        return [piece.parts[name] for piece in self.pieces if name in piece.parts]

    def table(self, name: str) -> pd.DataFrame:
        return pieces.joined(self.parts(name))

    @cached_property
    def series(self) -> pd.DataFrame:
        """A row for each series: its `rows` in the results, and `why` it is left out, if it is."""
        return self.table("series")

    @cached_property
    def skipped(self) -> dict[str, str]:
        faulty = self.series[self.series["why"] != ""]
        return dict(zip(faulty["unique_id"], faulty["why"], strict=True))

    @property
    def digest(self) -> str:
        """A hash of the series' names and of the data that the rules were given, whatever the batches were."""
        hashes = self.series.dropna(subset="hash").sort_values("unique_id")[["unique_id", "hash"]]
        return hashlib.sha256(json.dumps(hashes.to_numpy().tolist()).encode()).hexdigest()

    def rows(self, name: str) -> pd.DataFrame:
        """One of the large tables. For a forecast table in memory it has that table's order and index."""
        frame, source = self.table(name), self.source
        if not (isinstance(source, Batch) and source.roles):
            return frame
        places = self.places()
        order = np.argsort(places, kind="stable")
        return frame.iloc[order].set_axis(source.frame.index[places[order]])

    def places(self) -> np.ndarray:
        """Where each row of the large tables is in a source in memory."""
        assert isinstance(self.source, Batch)
        present = set(self.series["unique_id"][self.series["rows"] > 0])
        return self.source.rows([place for place, name in enumerate(self.source.names) if name in present])


def run_panel(job: Job, source: Source, spread: Spread, weather: pd.DataFrame | None = None) -> Results:
    """Run the job on every series. One that fails is left out with a warning; if all do, the run is refused."""
    if not job.portable and spread.scheduler is not None:
        raise InputError("workers can run a rule of your own only from a module that they can import; move it to one.")
    small = spread.jobs is None and source.seconds(job.cost).sum() < _WORTH_PROCESSES
    workers = Workers(1 if small or not job.portable else spread.jobs, spread.scheduler)
    stored = isinstance(source, Partitions)
    scratch = Scratch() if stored and spread.work is None else None
    work = scratch.path if scratch else spread.work
    folder = None if work is None else Path(work).expanduser().resolve()
    count, tasks = source.tasks(job.cost)
    found: dict[int, Piece] = {}
    sizes: dict[int, int] = {}

    def calls(mark: Path | None) -> Iterator[Call]:
        """What is in memory is looked up and kept here, so that its workers need no folder in common."""
        for number, task in enumerate(with_weather(tasks, weather)):
            sizes[number] = len(task.names)
            key = pieces.key_of(job, task) if folder and isinstance(task, Batch) and job.repeatable else None
            if folder and key and (piece := Piece.found(folder, key)):
                found[number] = piece
            else:
                yield (number, key), (job, task, mark, __version__)

    with ExitStack() as stack:
        mark = stack.enter_context(pieces.marked(folder)) if folder and stored else None
        tick = stack.enter_context(progress_bar("Series", spread.progress))
        tick(0, len(source.names))
        finished: Any = workers.run(perform, calls(mark), count)
        # A backtest refuses a series before any expert runs, and hundreds of dead meters are no reason to stop.
        faults: list[str] | None = [] if job.together else None
        for (number, key), piece in stack.enter_context(closing(finished)):
            found[number] = piece.kept(folder, key) if folder and key else piece
            tick(sum(sizes[number] for number in list(found)), len(source.names))
            faults = None if faults is None else _hopeless(faults, piece)
        tick(len(source.names), len(source.names))
    if resumed := sum(sizes[number] for number, piece in found.items() if piece.resumed):
        # Not a note, which the report would keep: a run that was resumed gives the same files as one that was not.
        logger.info(f"resumed: {resumed:,} of the {len(source.names):,} series were already done.")
    ordered = [found[number] for number in range(count)]
    if isinstance(source, Partitions) and source.unreadable:
        ordered.append(Piece.of({"series": left_out(source.unreadable)}, True))
    return _told(Results(source, ordered, scratch))


def with_weather(tasks: Any, weather: pd.DataFrame | None) -> Iterator[Batch | Share]:
    """Give each task the weather forecasts of its own series, or all of them if they name none."""
    if weather is None or "unique_id" not in weather:
        yield from (replace(task, weather=weather) for task in tasks)
        return
    codes, names = series_codes(weather)
    weather = weather.assign(unique_id=np.array(names, dtype=object)[codes])
    held = weather.groupby("unique_id").indices
    for task in tasks:
        yield replace(task, weather=weather.iloc[[row for name in task.names for row in held.get(name, ())]])


def perform(job: Job, task: Batch | Share, mark: Path | None, version: str) -> Piece:
    """One task, on a worker. With a `mark` in the work folder, the worker keeps the piece there itself."""
    if version != __version__:
        raise InputError(f"a worker has fcombine {__version__}, and this is {version}; install the same on both.")
    if mark and not mark.exists():
        raise InputError(
            f"a worker cannot see {mark.parent}, where it must write. Put --out (in Python, work=) on a file system "
            "that every worker has at the same path."
        )
    batch = task.load()
    if not mark:
        return job.piece(batch)
    key = pieces.key_of(job, batch) if job.repeatable else os.urandom(20).hex()
    return Piece.found(mark.parent, key) or job.piece(batch).kept(mark.parent, key)


def _hopeless(faults: list[str], piece: Piece) -> list[str] | None:
    """The faults so far, or None once a series has run. If many are alike, trying the rest only delays the refusal."""
    series = pieces.joined([piece.parts["series"]])
    faults = faults + series["why"].tolist()
    if series["rows"].any() or "crashed" in piece.parts or len(set(faults)) > 1:
        return None
    if len(faults) >= _FAULTS_TO_GIVE_UP:
        raise InputError(faults[0])
    return faults


def _told(results: Results) -> Results:
    skipped = results.skipped
    if len(skipped) == len(results.series):
        name, why = next(iter(skipped.items()))
        if len(crashed := results.table("crashed")) == len(skipped):
            raise RuntimeError(f"every series failed; {name!r} with {crashed['why'].iloc[0]}")
        alike = len(set(skipped.values())) == 1
        raise InputError(why if alike else f"none of the {len(skipped):,} series can be used; in {name!r}, {why}")
    said = [(name, Message(True, f"left out, because {why}")) for name, why in skipped.items()]
    said += [(row.unique_id, Message(row.warning, row.text)) for row in results.table("messages").itertuples()]
    tell(dict.fromkeys(said))
    return results
