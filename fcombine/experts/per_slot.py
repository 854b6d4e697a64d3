"""statsmodels' state-space models, run as one daily series per time of day.

A season of 168 hours is then one of 7 days. The parameters are estimated on the daily mean; each time of day is
filtered once through the stretch with them, and every origin's forecast is read from the states.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.experts.base import Expert, library
from fcombine.experts.history import History, Scale


def is_periodic(series: Floats, season: int) -> bool:
    """Whether a scaled series repeats exactly, which leaves a likelihood with no maximum."""
    return bool(np.abs(series[season:] - series[:-season]).max() < 1e-9)


class PerSlot(Expert):
    """A model of one series with a row per day, or per step of coarser data."""

    @abstractmethod
    def estimate(self, series: Floats, history: History, rows: range) -> Any:
        """The parameters, from a series on `rows`."""

    @abstractmethod
    def read(self, series: Floats, history: History, rows: range, params: Any, last: Ints, steps: Ints) -> Floats:
        """Filter a series that starts with `rows`, and forecast `steps` ahead from each of its positions `last`."""

    def stretch(self, history: History, rows: range, known: Ints, target: Ints) -> Floats:
        grid = history.filled.reshape(-1, history.slots)[rows.start : known.max() // history.slots + 1]
        scale = Scale.of(grid[: len(rows)], log=True)
        grid = scale.forward(grid)
        params = self.estimate(grid[: len(rows)].mean(axis=1), history, rows)
        row, slot = np.divmod(target, history.slots)
        last = (known - slot) // history.slots
        values = np.empty(len(target))
        for column in np.unique(slot):
            asked = slot == column
            ends = last[asked] - rows.start
            series = grid[: ends.max() + 1, column].copy()
            values[asked] = self.read(series, history, rows, params, ends, row[asked] - last[asked])
        return scale.back(values)


class Ets(PerSlot):
    name = "ets"
    summary = "Exponential smoothing with a damped trend and a season (statsmodels' ETSModel)."

    def model(self, series: Floats, season: int) -> Any:
        cycles = series[: 2 * season].reshape(2, season)
        shape = (cycles - cycles.mean(axis=1, keepdims=True)).mean(axis=0)
        return library("statsmodels.tsa.exponential_smoothing.ets").ETSModel(
            series,
            trend="add",
            damped_trend=True,
            initialization_method="known",
            initial_level=cycles[0].mean(),
            initial_trend=0.0,
            **({"seasonal": "add", "seasonal_periods": season, "initial_seasonal": shape} if season > 1 else {}),
        )

    def estimate(self, series: Floats, history: History, rows: range) -> Floats:
        model = self.model(series, history.season)
        start = np.array([0.5, 0.02, 0.05, 0.9] if history.season > 1 else [0.5, 0.02, 0.9])
        return start if is_periodic(series, history.season) else model.fit(start, disp=False, return_params=True)

    def read(self, series: Floats, history: History, rows: range, params: Any, last: Ints, steps: Ints) -> Floats:
        season, damping = history.season, params[-1]
        _, states = self.model(series, season).smooth(params, return_raw=True)
        trend = states[last, 1] * damping * (1 - damping**steps) / (1 - damping)
        return states[last, 0] + trend + (states[last - (-steps) % season, 2] if season > 1 else 0)


class Theta(PerSlot):
    name = "theta"
    summary = "The Theta method on the seasonally adjusted series (statsmodels' ThetaModel)."
    memory = 364

    def estimate(self, series: Floats, history: History, rows: range) -> tuple[float, float]:
        if is_periodic(series, history.season):
            return 0.0, 0.5
        model = library("statsmodels.tsa.forecasting.theta").ThetaModel(
            series, period=history.season, deseasonalize=history.season > 1, use_test=False, method="additive"
        )
        return tuple(model.fit().params)

    def read(self, series: Floats, history: History, rows: range, params: Any, last: Ints, steps: Ints) -> Floats:
        (slope, alpha), season = params, history.season
        shape = (
            library("statsmodels.tsa.seasonal").seasonal_decompose(series[: len(rows)], period=season).seasonal[:season]
            if season > 1
            else np.zeros(1)
        )
        adjusted = series - np.resize(shape, len(series))
        level, _ = library("scipy.signal").lfilter([alpha], [1, alpha - 1], adjusted, zi=(1 - alpha) * adjusted[:1])
        drift = slope * (steps - 1 + (1 - (1 - alpha) ** (last + 1)) / alpha)
        return level[last] + drift / 2 + shape[(last + steps) % season]


class Sarimax(PerSlot):
    name = "sarimax"
    summary = "Seasonal ARIMA with a holiday effect (statsmodels' SARIMAX)."

    def regressors(self, history: History, rows: range) -> Floats:
        """The known terms, from the fit's first row to the end of the grid."""
        calendar = history.calendar
        if history.season > 13:
            # Harmonics stand in for a long season, whose states would make every fit take seconds.
            angle = 2 * np.pi * np.outer(calendar.year[rows.start :], [1, 2, 3])
            return np.hstack([np.sin(angle), np.cos(angle)])
        off = ((calendar.holiday > 0) & (calendar.weekday < 5))[rows.start :, None].astype(float)
        return off if history.daily and off[: len(rows)].sum() >= 3 else off[:, :0]

    def model(self, series: Floats, history: History, rows: range, **options: Any) -> Any:
        exog = self.regressors(history, rows)[: len(series)]
        if history.season == 1 or history.season > 13:
            options |= {"order": (2, 1, 1) if history.season == 1 else (1, 1, 1)}
        else:
            # A few months cannot tell apart the nearly cancelling roots of the larger model.
            order = (1, 1, 1) if not history.daily else (2, 0, 1) if len(rows) > 150 else (1, 0, 0)
            options |= {"order": order, "seasonal_order": (0, 1, 1, history.season)}
        return library("statsmodels.tsa.statespace.sarimax").SARIMAX(
            series, exog if exog.size else None, concentrate_scale=True, **options
        )

    def estimate(self, series: Floats, history: History, rows: range) -> Floats:
        model = self.model(series, history, rows, simple_differencing=True)
        start = np.array([{"ar.L1": 0.5, "ma.S.": -0.7}.get(name[:5], 0.0) for name in model.param_names])
        if is_periodic(series, history.season):
            return start
        return model.fit(start, disp=False, return_params=True, maxiter=25, factr=1e11)

    def read(self, series: Floats, history: History, rows: range, params: Any, last: Ints, steps: Ints) -> Floats:
        model = self.model(series, history, rows)
        model.update(params)
        # The filter's covariances are most of its cost, and the forecasts need only the means.
        model.ssm.memory_conserve = True
        model.ssm.memory_no_predicted_mean = False
        states = model.ssm.filter().predicted_state
        loadings = [model["design"][0]]
        for _ in range(1, steps.max()):
            loadings.append(loadings[-1] @ model["transition"])
        exog = self.regressors(history, rows)[last + steps]
        return (np.array(loadings)[steps - 1] * states.T[last + 1]).sum(axis=1) + exog @ params[: exog.shape[1]]
