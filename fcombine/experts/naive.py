"""The baselines: the latest known value, or the latest at the same point of a day, week or year."""

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.experts.base import Expert
from fcombine.experts.history import History, latest_like


class Naive(Expert):
    name = "naive"
    summary = "The latest known value; for daily and coarser data."

    def period(self, history: History) -> int:
        return history.slots

    def lacks(self, history: History) -> str | None:
        return "daily or coarser data" if history.slots > 1 else None

    def needs(self, history: History) -> int:
        return self.period(history) // history.slots

    def stretch(self, history: History, rows: range, known: Ints, target: Ints) -> Floats:
        return np.take(history.filled, latest_like(target, known, self.period(history)))


class NaiveDay(Naive):
    name = "naive-day"
    summary = "The latest known value at the same time of day."

    def lacks(self, history: History) -> str | None:
        return None if history.slots > 1 else "sub-daily data"


class NaiveWeek(Naive):
    name = "naive-week"
    summary = "The latest known value at the same time of the week."

    def period(self, history: History) -> int:
        return history.cycle

    def lacks(self, history: History) -> str | None:
        return None if history.daily else "daily or finer data"


class NaiveYear(NaiveWeek):
    name = "naive-year"
    summary = "The latest known value at the same time of the year; for weekly to quarterly data."

    def lacks(self, history: History) -> str | None:
        return "weekly to quarterly data" if history.daily or history.season == 1 else None
