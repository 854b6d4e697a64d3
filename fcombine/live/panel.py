"""Doing one job for each series of a table, so that a bad series does not stop the rest."""

from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pandas as pd

from fcombine.core.tape import Ints
from fcombine.errors import InputError, Message, listing, tell, warn
from fcombine.live.alerts import LATELY
from fcombine.live.database import Database
from fcombine.live.ledger import UNNAMED, Series
from fcombine.live.pace import usual_gap
from fcombine.live.settings import Settings

T = TypeVar("T")


class Panel:
    """A frame's rows by series. A series that the store lacks is added."""

    def __init__(self, database: Database, settings: Settings, frame: pd.DataFrame) -> None:
        known = Series.every(database, settings)
        if "unique_id" in frame:
            if UNNAMED in known:
                raise InputError("the store holds one series with no name, and this table has a unique_id; drop it.")
            groups = frame.groupby(_names(frame["unique_id"]), sort=False).indices
        elif len(known) > 1:
            raise InputError(f"the store holds the series {listing(known, 5)}; say which in a column unique_id.")
        else:
            groups = {next(iter(known), UNNAMED): np.arange(len(frame))}
        self.positions: dict[str, Ints] = dict(sorted(groups.items(), key=lambda group: group[1][0]))
        if known and (strangers := [name for name in self.positions if name not in known]):
            warn(f"new to the store, with nothing learnt yet: the series {listing(strangers, 5)}.")
        self.series = [known.get(name) or Series.add(database, settings, name) for name in self.positions]
        self.absent = [series for name, series in known.items() if name not in self.positions]
        self.refused: dict[str, InputError] = {}

    def run(self, job: Callable[[Series, Ints], T], threads: bool = False) -> dict[str, T]:
        """Each series' result. A job may refuse its series, but only before it writes to the ledger."""

        def guarded(series: Series) -> T | InputError:
            try:
                return job(series, self.positions[series.name])
            except InputError as error:
                return error

        # The first runs alone, so that no two threads compile.
        outcomes = [guarded(self.series[0])]
        if threads and self.series[1:]:
            from joblib import cpu_count

            with ThreadPoolExecutor(cpu_count()) as pool:
                outcomes += pool.map(guarded, self.series[1:])
        else:
            outcomes += map(guarded, self.series[1:])
        named = dict(zip(self.positions, outcomes, strict=True))
        self.refused = {name: outcome for name, outcome in named.items() if isinstance(outcome, InputError)}
        return {name: outcome for name, outcome in named.items() if not isinstance(outcome, InputError)}

    def missed(self, cutoff: int, commands: set[int]) -> list[str]:
        """The series that the table lacks, and that came lately in one of the `commands` that brought its own."""
        return [
            series.name
            for series in self.absent
            for last in series.cutoffs_upto(cutoff, 1)
            if cutoff - last <= (LATELY + 0.5) * (usual_gap(series, last) or cutoff - last)
            and any(batch.command in commands for batch in series.around(last, last, 0))
        ]

    def report(self, messages: Iterable[tuple[str, list[Message]]], achieved: bool, kept: Container[str] = ()) -> None:
        """Tell of each series and of those refused. With nothing `achieved`, a refusal ends the command."""
        if self.refused and not achieved:
            name, error = next(iter(self.refused.items()))
            raise InputError(about(name, str(error)))
        refusals = [
            (name, [Message(True, f"{'given as issued before' if name in kept else 'left out'}, because {error}")])
            for name, error in self.refused.items()
        ]
        tell((name, message) for name, said in (*refusals, *messages) for message in said)


def about(name: str | None, text: str) -> str:
    """A message, with the series that it concerns."""
    return f"series {name!r}: {text}" if name else text


def _names(ids: pd.Series) -> np.ndarray:
    """Series are known by their names as text, so that 7 in a frame is "7" in a CSV file."""
    codes, distinct = pd.factorize(ids)
    names = [str(int(name) if isinstance(name, float) and name.is_integer() else name) for name in distinct]
    if (codes < 0).any() or UNNAMED in names:
        raise InputError("a row has an empty unique_id; name its series.")
    return np.array(names, dtype=object)[codes]
