"""Regressions that learn mostly from one kind of day, and sleep on the others."""

import re

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints
from fcombine.experts.history import Covariate, History
from fcombine.experts.regression import Regression, core_terms, weather_terms
from fcombine.experts.terms import Design, Terms, scaled


class Specialist(Regression):
    """A past row counts by the expert's confidence in it. Its own days are few, so the others count a little."""

    specialist = True
    refit = 364
    others = 0.1

    def weights(self, design: Design) -> Floats:
        return super().weights(design) * (self.others + self.confidence(design.history, design.known, design.target))

    def terms(self, design: Design) -> Terms:
        terms = core_terms(design, 2) + weather_terms(design) + scaled(0.05, design.annual(2))
        return terms + scaled(0.3, design.holidays())


class Holiday(Specialist):
    name = "arx-holiday"
    summary = "Specialist for holidays, the days beside them and the turn of the year."

    def lacks(self, history: History) -> str | None:
        return None if history.holidays else "--holidays, and daily or finer data"

    def confidence(self, history: History, known: Ints, target: Ints) -> Floats:
        calendar = history.calendar
        off = calendar.holiday > 0
        beside = calendar.eve | calendar.bridge | np.append(False, off[:-1]) | calendar.year_end
        return np.maximum(off, 0.5 * beside)[target // history.slots]

    def terms(self, design: Design) -> Terms:
        return super().terms(design) + scaled(0.3, design.named_holidays())


def temperature(history: History) -> Covariate:
    """The first covariate that is named like a temperature, or else the first."""
    return max(history.covariates, key=lambda covariate: bool(re.search("temp|t2m|°", covariate.name.lower())))


class Hot(Specialist):
    name = "arx-hot"
    summary = "Specialist for the hottest quarter of days; needs a temperature covariate."
    ramp = (0.75, 0.9)  # the quantiles of earlier days at which the confidence is 0 and 1

    def lacks(self, history: History) -> str | None:
        return None if history.covariates and history.daily else "a temperature covariate, and daily or finer data"

    def confidence(self, history: History, known: Ints, target: Ints) -> Floats:
        covariate, day = temperature(history), history.slots
        days = pd.Series(covariate.values.reshape(-1, day).mean(axis=1)).rolling(728, min_periods=self.needs(history))
        whole = (known + 1) // day
        start, full = (np.append(np.nan, days.quantile(level))[whole] for level in self.ramp)
        cells = [np.maximum(target - quarter * day // 4, 0) for quarter in range(4)]
        heat = sum(covariate.seen(cell, known, day) for cell in cells) / len(cells)
        return np.clip(np.nan_to_num((heat - start) / np.where(full == start, np.inf, full - start)), 0, 1)


class Cold(Hot):
    name = "arx-cold"
    summary = "Specialist for the coldest quarter of days; needs a temperature covariate."
    ramp = (0.25, 0.1)
