"""What the built-in experts see: one series on a regular wall-clock grid, as plain arrays.

A *cell* is a place on that grid. Sub-daily data has `slots` cells on every local day, also where the clock changes, so
a lag of `slots` cells is always the same time a day earlier. A *row* of the grid is a day of sub-daily data, and a
single cell otherwise. Experts answer queries `(known, target)`: forecast cell `target` from the cells up to `known`.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fcombine.core.tape import Floats, Ints


def latest_like(target: Ints, known: Ints, period: int) -> Ints:
    """The latest cell up to `known` that lies a whole number of periods before `target`."""
    return target + (known - target) // period * period


class Archive(NamedTuple):
    """Forecasts of a covariate, sorted by the key `cell * cells + first`, where `cells` is the grid's length.

    `first` is the earliest known cell at which the forecast had been issued.
    """

    keys: Ints
    values: Floats

    def latest(self, target: Ints, known: Ints, cells: int) -> Floats:
        """The newest forecast of each target that had been issued, or NaN."""
        found = np.searchsorted(self.keys, target * cells + known, side="right") - 1
        return np.where((found >= 0) & (self.keys[found] // cells == target), self.values[found], np.nan)


class Covariate(NamedTuple):
    """A regressor. `values` has its gaps filled from the past, and is NaN before its first value."""

    name: str
    values: Floats
    in_advance: bool
    archive: Archive | None = None

    def seen(self, cell: Ints, known: Ints, slots: int) -> Floats:
        """The best value of `cell` to be had at `known`: itself, a forecast of it, or the same time on the last day."""
        if self.in_advance:
            return self.values[cell]
        latest = np.where(cell <= known, cell, latest_like(cell, known, slots))
        stale = np.where(latest >= 0, self.values[latest], np.nan)
        if self.archive is None:
            return stale
        forecast = self.archive.latest(cell, known, len(self.values))
        return np.where((cell <= known) | np.isnan(forecast), stale, forecast)


class Calendar(NamedTuple):
    """Per row of the grid, all known in advance."""

    weekday: Ints  # Monday is 0
    year: Floats  # the share of the year that has passed
    date: Ints  # 100 * month + day
    holiday: Ints  # 0 on other days; days of the same name share a number
    eve: NDArray[np.bool_]  # the next day is a holiday
    bridge: NDArray[np.bool_]  # a lone working day between a holiday and another day off
    summer: NDArray[np.bool_]  # the clock is on summer time

    @property
    def year_end(self) -> NDArray[np.bool_]:
        """From 24 December to 2 January, when many people are off work, holiday or not."""
        return (self.date >= 1224) | (self.date <= 102)


@dataclass(frozen=True)
class History:
    """A series of N cells. Nothing at a cell depends on the actual of a later one."""

    y: Floats  # (N,) NaN where missing, excluded or wild
    filled: Floats  # (N,) the same with its gaps filled from the past; NaN before the first actual
    slots: int  # cells in a row
    season: int  # rows in a season: 7 for daily and finer data, else those of a year
    daily: bool  # a row is a day
    calendar: Calendar
    holidays: bool  # the calendar has them
    covariates: tuple[Covariate, ...] = ()
    window: int | None = None  # the most rows that a fit may use
    refit: int | None = None  # the most rows between two fits

    @property
    def start(self) -> int:
        """The first row that is whole."""
        present = ~np.isnan(self.filled[:: self.slots])
        return int(present.argmax()) if present.any() else len(present)

    @property
    def cycle(self) -> int:
        """Cells in a season."""
        return self.slots * self.season


class Scale(NamedTuple):
    """Takes a series to mean 0 and deviation 1, through its logarithm if it has a `floor`.

    Below the floor the logarithm goes on as a straight line, so that a later zero or negative value does no harm.
    """

    floor: float
    centre: float
    spread: float

    @classmethod
    def of(cls, values: Floats, log: bool) -> Self:
        """The scale of a fitting window; the logarithm is taken only of values that keep well above zero."""
        low, middle = np.quantile(values, [0.005, 0.5])
        floor = float(low / 2) if log and low > max(middle / 10, 0) else 0.0
        bent = cls(floor, 0.0, 1.0).forward(values)
        centre, spread = float(bent.mean()), float(bent.std())
        return cls(floor, centre, spread if spread > 1e-9 * abs(centre) else abs(centre) or 1.0)

    def forward(self, values: Floats) -> Floats:
        if self.floor:
            ratio = values / self.floor
            values = np.log(np.maximum(ratio, 1)) + np.minimum(ratio - 1, 0)
        return (values - self.centre) / self.spread

    def back(self, scaled: Floats) -> Floats:
        bent = scaled * self.spread + self.centre
        return self.floor * (np.exp(np.maximum(bent, 0)) + np.minimum(bent, 0)) if self.floor else bent
