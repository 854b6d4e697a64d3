"""The terms that the regressions are made of."""

from functools import cached_property

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.experts.history import Covariate, History, Scale, latest_like

Terms = list[Floats]
_SEASONS_BACK = 5


def scaled(size: float, terms: Terms) -> Terms:
    """Give terms a prior: `size` is the deviation expected of their coefficients."""
    return [size * term for term in terms]


def crossed(left: Terms, right: Terms) -> Terms:
    """Every product of a term on the left and one on the right."""
    return [a * b for a in left for b in right]


def hinges(value: Floats, knots: Floats) -> Terms:
    """A bend at each knot, which opens away from the middle."""
    return [np.maximum(value - knot, 0) if knot > 0 else np.minimum(value - knot, 0) for knot in knots]


def stacked(terms: Terms, shape: tuple[int, ...]) -> Floats:
    """F terms that broadcast to (H, D), as one array (H, F, D)."""
    x = np.empty((shape[0], len(terms), shape[1]))
    for column, term in enumerate(terms):
        x[:, column] = term
    return x


class Design:
    """Terms for D origins, a row of the grid apart, and H leads. Each term broadcasts to (H, D).

    The series is on the unit scale of the fit's rows. A term reads it only up to its own origin.
    """

    def __init__(self, history: History, rows: range, known: Ints, leads: Ints, log: bool) -> None:
        self.history, self.rows, self.known = history, rows, known
        self.day, self.cycle = history.slots, history.cycle
        self.target = np.minimum(known + leads[:, None], len(history.y) - 1)
        self.row = self.target[:1] // self.day  # the leads share their row
        self.fit = slice(rows.start * self.day, rows.stop * self.day)
        self.scale = Scale.of(history.filled[self.fit], log)
        # The first season stands in for those before it, so that long lags exist from the start.
        series = self.scale.forward(history.filled[self.fit.start : known[-1] + 1])
        padding = _SEASONS_BACK * max(self.cycle, 3)
        self._series = np.concatenate([np.resize(series[: self.cycle], padding), series])
        self._sums = np.cumsum(self._series)
        self._shift = padding - self.fit.start
        self.last_day = latest_like(self.target, known, self.day)
        self.last_season = latest_like(self.target, known, self.cycle)
        self.level = self.mean(known, self.day)

    def at(self, cell: Ints) -> Floats:
        """The series at these cells, or at the origin for those after it."""
        return self._series[np.minimum(cell, self.known) + self._shift]

    def mean(self, end: Ints, length: int) -> Floats:
        """The mean of the `length` cells up to `end`."""
        return (self._sums[end + self._shift] - self._sums[end + self._shift - length]) / length

    def gaps(self, end: Ints, length: int) -> Ints:
        """How many of the `length` cells up to `end` have no actual."""
        missing = np.cumsum(np.isnan(self.history.y))
        return missing.take(end, mode="clip") - missing.take(end - length, mode="clip")

    def cells(self, hours: float) -> int:
        """The cells in some hours, and at least one."""
        return max(round(hours * self.day / 24), 1)

    def hours(self, *edges: int, back: int = 0) -> Terms:
        """Means between these hours before the origin, or `back` cells earlier still, less the level."""
        cells = np.unique([0 if edge == 0 else self.cells(edge) for edge in edges])
        ends = zip(cells[:-1], np.diff(cells), strict=True)
        return [self.mean(self.known - back - end, length) - self.level for end, length in ends]

    @cached_property
    def baseline(self) -> Floats:
        """What is forecast before anything is learnt: the last season, moved most of the way to today's level.

        Over the next hours it also moves by what that would have missed at the origin.
        """
        if self.cycle == 1:
            return self.level[None]
        change = 0.7 * (self.level - self.mean(self.known - self.cycle, self.day))
        missed = self.at(self.known) - self.at(self.known - self.cycle) - change
        return self.at(self.last_season) + change + missed * 0.5 ** (4 * (self.target - self.known) / self.day)

    def usual(self, length: int) -> Floats:
        """The mean of the last `length` cells, moved by how far the target usually lies above them in the fit."""
        start, stop = self.fit.start + self._shift, self.fit.stop + self._shift
        seasons = self._series[start : stop - (stop - start) % self.cycle].reshape(-1, self.cycle)
        trend = (seasons[-1] - seasons[0]).mean() / max(len(seasons) - 1, 1)
        profile = seasons.mean(axis=0) - trend * np.arange(self.cycle) / self.cycle
        # The origins are a row apart, so their places in the season repeat.
        places = self.known[: self.history.season, None] - np.arange(length) - self.fit.start
        before = np.resize(profile[places % self.cycle].mean(axis=1), len(self.known))
        return self.mean(self.known, length) + profile[(self.target - self.fit.start) % self.cycle] - before

    def latest(self) -> Terms:
        """The last few values and, for sub-daily data, the shape of the last day."""
        count = 3 if self.day > 1 else 4 if self.cycle > 1 else 10
        return [self.at(self.known - lag) - self.level for lag in range(count)]

    def same_time(self, days: int) -> Terms:
        """The target's time of day on the last days, and its time of the season in the last seasons."""
        seasons = [self.at(self.last_season - k * self.cycle) for k in range(4)]
        terms = [self.at(self.last_day - k * self.day) for k in range(days)] if self.day > 1 else []
        return [term - self.level for term in (*terms, seasons[0], sum(seasons[1:]) / 3)]

    def levels(self) -> Terms:
        """Earlier levels, against which the last day's is unusual or not."""
        known, day, cycle = self.known, self.day, self.cycle
        terms = [self.mean(known - day, day), self.mean(known - 2 * day, day), self.mean(known - cycle, day)]
        terms += [self.mean(known, cycle), self.mean(known, 4 * cycle)]
        terms += [np.mean([self.mean(known - k * cycle, day) for k in (2, 3, 4)], axis=0)]
        return [term - self.level for term in terms]

    def weekdays(self) -> Terms:
        weekday = self.history.calendar.weekday[self.row]
        return [1.0 * (weekday == day) for day in range(7)] if self.history.daily else []

    def annual(self, harmonics: int) -> Terms:
        if self.history.season == 1:
            return []
        angle = 2 * np.pi * self.history.calendar.year[self.row]
        return [wave(k * angle) for k in range(1, harmonics + 1) for wave in (np.sin, np.cos)]

    def off(self, cell: Ints) -> Floats:
        """Whether a cell is on a holiday that falls from Monday to Friday."""
        calendar, row = self.history.calendar, np.maximum(cell, 0) // self.day
        return 1.0 * ((calendar.holiday[row] > 0) & (calendar.weekday[row] < 5))

    def holidays(self) -> Terms:
        """Holidays at the target and at the lags that it leans on, the days beside them, and the turn of the year."""
        if not self.history.daily:
            return []
        calendar, target = self.history.calendar, self.target[:1]
        date, working = calendar.date[self.row], calendar.weekday[self.row] < 5
        terms = [working * calendar.year_end[self.row], date == 1224, date == 1225, date == 1231, date == 101]
        terms += [date == 1226, date == 102, calendar.summer[self.row]]
        if self.history.holidays:
            terms += [self.off(cell) for cell in (target, target - self.day, target - 2 * self.day)]
            terms += [self.off(self.last_season[:1]), self.off(self.known - self.cycle)]
            terms += [~working & (calendar.holiday[self.row] > 0), calendar.bridge[self.row], calendar.eve[self.row]]
        return [1.0 * term for term in terms]

    def named_holidays(self) -> Terms:
        """For each holiday in the fit, whether it is the target's day, and whether it is the day before."""
        calendar = self.history.calendar
        names = np.unique(calendar.holiday[self.rows.start : self.rows.stop])
        return [
            (calendar.holiday[row] == name) * np.where(calendar.weekday[row] < 5, 1, 0.3)
            for name in names[names > 0]
            for row in (self.row, self.row - 1)
        ]

    def weather(self, covariate: Covariate) -> tuple[Terms, Terms]:
        """A covariate on its unit scale: at the target, over the hours and the day before it; and at the lags."""
        seen = covariate.values[self.fit]
        seen = seen[~np.isnan(seen)]
        low, centre, high = np.quantile(seen, [0.005, 0.5, 0.995]) if len(seen) else (0.0, 0.0, 0.0)
        if low == high and len(seen):
            low, high = seen.min(), seen.max()  # a flag that is seldom raised
        spread = (high - low) / 5 or np.inf

        def mean(end: Ints, *hours: float) -> Floats:
            cells = [np.maximum(end - (self.cells(hour) if hour else 0), 0) for hour in hours]
            values = [np.clip((covariate.seen(cell, self.known, self.day) - centre) / spread, -5, 5) for cell in cells]
            return np.nan_to_num(sum(values) / len(values))

        day = (0, 4, 8, 12, 16, 20) if self.day > 1 else (0,)
        ahead = [mean(self.target, 0), mean(self.target, 2, 4, 6), mean(self.target, *day)]
        behind = [mean(self.last_day, 0), mean(self.known, 0, 2), mean(self.known, *day)]
        behind += [mean(self.known - self.day, *day), mean(self.last_season, *day)]
        return ahead, behind
