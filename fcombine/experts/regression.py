"""Regressions with their own coefficients for each time of issue and lead, brought up to date at every origin."""

from abc import abstractmethod

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.experts.base import Expert
from fcombine.experts.history import History
from fcombine.experts.ridge import online_ridge
from fcombine.experts.terms import Design, Terms, crossed, hinges, scaled, stacked

_KNOTS = np.array([-1.2, -0.4, 0.4, 1.2])


class Regression(Expert):
    """A ridge regression of the actual, less a baseline, on terms known at the origin."""

    log = True
    memory = 1820
    refit = 182
    half_life = 900.0  # rows
    leads_at_once = 24  # bounds the memory that the terms take

    @abstractmethod
    def terms(self, design: Design) -> Terms:
        """The regressors, each scaled so that its coefficient is expected to be of size 1."""

    def baseline(self, design: Design) -> Floats:
        return design.baseline

    def weights(self, design: Design) -> Floats:
        """How much each row counts, which broadcasts to (H, D)."""
        age = np.maximum(design.rows.stop - design.known / design.day, 0)
        return 0.5 ** (age / self.half_life)

    def solve(self, design: Design, y: Floats, weights: Floats, fitted: int, lag: int) -> Floats:
        """Forecast `y` (H, D), whose gaps are filled, in the columns after `fitted`; see `online_ridge`."""
        x = stacked(self.terms(design), y.shape)
        return online_ridge(x, y, weights * ~np.isnan(design.history.y[design.target]), fitted, lag)

    def stretch(self, history: History, rows: range, known: Ints, target: Ints) -> Floats:
        day, values = history.slots, np.empty(len(target))
        phase, lead = known % day, target - known
        # Leads are fitted together if they end on the same day and their actuals take equally many days to arrive.
        groups = np.stack([phase, (phase + lead) // day, (lead - 1) // day, (lead - 1) // self.leads_at_once])
        keys = np.ravel_multi_index(tuple(groups), groups.max(axis=1) + 1)
        for key in np.unique(keys):
            asked = keys == key
            values[asked] = self._group(history, rows, known[asked], lead[asked])
        return values

    def _group(self, history: History, rows: range, known: Ints, lead: Ints) -> Floats:
        day = history.slots
        leads, which = np.unique(lead, return_inverse=True)
        first = (rows.start + history.season) * day - 1
        origins = np.arange(first + (known[0] - first) % day, known.max() + 1, day)
        lag = -(-leads[0] // day)
        fitted = max(np.searchsorted(origins, rows.stop * day - 1) - lag + 1, 0)
        design = Design(history, rows, origins, leads, self.log)

        baseline = np.broadcast_to(self.baseline(design), design.target.shape)
        y = design.scale.forward(history.filled[design.target]) - baseline
        # A row teaches nothing if the whole day before it had to be filled in.
        weights = self.weights(design) * (design.gaps(origins, day) < max(day, 2))
        forecast = self.solve(design, y, weights, fitted, lag)
        position = (known - origins[0]) // day
        return design.scale.back(forecast[which, position - fitted] + baseline[which, position])


def weather_terms(design: Design, lagged: bool = True) -> Terms:
    """Each covariate with bends, for heating and cooling; with `lagged`, also where the series' own lags are."""
    terms: Terms = []
    for covariate in design.history.covariates:
        ahead, behind = design.weather(covariate)
        for value in (*ahead, *(behind if lagged else behind[2:4])):
            terms += [0.2 * value, *scaled(0.08, hinges(value, _KNOTS))]
    return terms


def core_terms(design: Design, days: int) -> Terms:
    """The lags and the week."""
    terms = [np.ones(1), 0.1 * design.level, *scaled(0.5, design.weekdays())]
    terms += scaled(1.0, design.latest())
    terms += scaled(0.3, design.same_time(days) + design.levels())
    if design.day > 1:
        terms += scaled(0.3, design.hours(3, 4, 6, 8, 10, 12, 15, 18, 21, 24))
        terms += scaled(0.3, design.hours(0, 1, 3, 8, 16, back=design.day) + design.hours(0, 2, back=design.cycle))
    return terms


def state(design: Design) -> Terms:
    """The few numbers whose effect most depends on the circumstances."""
    known, level = design.known, design.level
    terms = [level - design.mean(known, design.cycle), level - design.mean(known - design.day, design.day)]
    if design.day > 1:
        latest = design.at(known)
        terms += [design.at(design.last_day) - level, latest - level, latest - design.at(known - design.day)]
        terms += [3 * (latest - design.at(known - design.cells(2)))]
    return terms


class Arx(Regression):
    name = "arx"
    summary = "Autoregression with calendar, holiday and weather terms that vary with the season; long memory."

    def terms(self, design: Design) -> Terms:
        terms = core_terms(design, 6) + weather_terms(design)
        terms += scaled(0.3, design.holidays()) + scaled(0.15, design.named_holidays())
        terms += scaled(0.05, design.annual(4))
        week = design.weekdays()
        kinds = [week[0], week[5], week[6]] if week else []
        terms += scaled(0.08, crossed(design.annual(2), [*state(design), design.level]))
        terms += scaled(0.03, crossed(design.annual(1), kinds)) + scaled(0.08, crossed(kinds, state(design)[:5]))
        return terms


class ArxRecent(Regression):
    name = "arx-recent"
    summary = "A smaller autoregression with the same kinds of terms, on the last months only."
    log = False
    memory = 364
    refit = 28
    half_life = 60.0

    def terms(self, design: Design) -> Terms:
        return core_terms(design, 2) + weather_terms(design) + scaled(0.3, design.holidays())


class CalendarModel(Regression):
    name = "calendar"
    summary = "Regression on the calendar and the weather, around the last four weeks' level; no recent lags."

    def lacks(self, history: History) -> str | None:
        return None if history.season > 1 else "a season"

    def span(self, design: Design) -> int:
        """The cells that make the level."""
        return (4 if design.history.daily else 1) * design.cycle

    def baseline(self, design: Design) -> Floats:
        return design.usual(self.span(design))

    def terms(self, design: Design) -> Terms:
        level = design.mean(design.known, self.span(design))
        terms = [2 * np.ones(1), 0.2 * level, *design.weekdays(), *scaled(0.2, design.annual(6))]
        terms += [self.baseline(design) - level]  # so that the harmonics can take over where 52 weeks drift
        terms += scaled(0.5, design.holidays()) + scaled(0.2, design.named_holidays())
        terms += scaled(0.05, crossed(design.annual(1), design.weekdays()[5:]))
        return terms + scaled(2, weather_terms(design, lagged=False))
