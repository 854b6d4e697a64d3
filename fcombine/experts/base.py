"""What every built-in expert is: a model fitted on a schedule that answers all the queries up to its next fit."""

from abc import ABC, abstractmethod
from importlib import import_module
from math import ceil
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.experts.history import History

_IMPORTING = Lock()


class Answers(NamedTuple):
    """An expert's reply to its queries. `failed` maps a reason to the queries that it left without a forecast."""

    values: Floats  # NaN is asleep
    confidence: Floats | None
    failed: dict[str, Ints]


def reason(error: Exception) -> str:
    """An exception in one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def library(module: str) -> Any:
    """Import a module on first use. Two threads that import statsmodels at once can each find it half made."""
    with _IMPORTING:
        return import_module(module)


class Expert(ABC):
    """A forecaster of the default pool. Its answer to a query does not depend on which other queries it is asked."""

    name: str
    summary: str
    specialist = False  # it has a confidence, and sleeps where that is 0
    memory = 728  # the most rows in a fit
    refit = 364  # the most rows between fits

    def lacks(self, history: History) -> str | None:
        """What the expert needs that this kind of series does not have."""
        return None

    def needs(self, history: History) -> int:
        """Rows of history before the first fit."""
        return 21 if history.daily else max(2 * history.season, 10)

    def confidence(self, history: History, known: Ints, target: Ints) -> Floats:
        """How far each forecast is within the expert's field, from 0 to 1."""
        return np.ones(len(target))

    @abstractmethod
    def stretch(self, history: History, rows: range, known: Ints, target: Ints) -> Floats:
        """Fit on `rows` of the grid, and answer queries whose `known` is the end of those rows or later."""

    def fits(self, history: History, last: int) -> list[range]:
        """The rows of each fit up to row `last`."""
        return self.schedule(history, last, self.memory, self.refit)

    def schedule(self, history: History, last: int, memory: int, refit: int) -> list[range]:
        """Fits are counted from the first row, so that later rows cannot move them, and are frequent at first."""
        memory = max(min(memory, history.window or memory), self.needs(history))
        gap = history.refit or min(refit, max(memory // 2, 1))
        growth = 1 if history.daily else 0.25
        start, length, fits = history.start, self.needs(history), []
        while start + length <= last:
            fits.append(range(start + max(length - memory, 0), start + length))
            length += min(gap, ceil(growth * length))
        return fits

    def answer(self, history: History, known: Ints, target: Ints) -> Answers:
        """Forecast each `target` from the cells up to its `known`. A fit that fails sleeps until the next one."""
        values, failed = np.full(len(target), np.nan), dict[str, Ints]()
        confidence = self.confidence(history, known, target)
        whole = (known + 1) // history.slots
        fits = self.fits(history, whole.max(initial=0))
        which = np.searchsorted([rows.stop for rows in fits], whole, side="right") - 1
        which[confidence == 0] = -1
        order = np.argsort(which, kind="stable")
        for rows, asked in zip(fits, np.split(order, np.searchsorted(which[order], range(len(fits))))[1:], strict=True):
            if not len(asked):
                continue
            try:
                values[asked] = self.stretch(history, rows, known[asked], target[asked])
                cause, asked = "its forecast was not a finite number", asked[~np.isfinite(values[asked])]
            except Exception as error:
                cause = reason(error)
            if len(asked):
                values[asked] = np.nan
                failed[cause] = np.concatenate([failed.get(cause, asked[:0]), asked])
        return Answers(values, confidence if self.specialist else None, failed)
