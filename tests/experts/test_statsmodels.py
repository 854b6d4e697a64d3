"""The fast paths give what statsmodels' own `forecast` gives from the data up to each origin."""

import numpy as np
import pytest
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.forecasting.stl import STLForecast
from statsmodels.tsa.forecasting.theta import ThetaModel, ThetaModelResults
from statsmodels.tsa.holtwinters import SimpleExpSmoothing
from statsmodels.tsa.seasonal import STL, seasonal_decompose

from fcombine.data.datasets import DATASETS
from fcombine.experts import EXPERTS
from fcombine.experts.history import Scale

pytestmark = pytest.mark.filterwarnings("ignore")
STEPS = 9


@pytest.fixture(scope="module", params=["load", "co2", "elec_equip", "sunspots"])
def history(request, load, history_of):
    if request.param == "load":
        return history_of(load, holidays="FR")
    return history_of(DATASETS[request.param].load()[:300])


def origins(expert, history):
    """A late fit, and three rows from which it forecasts, the first of them its own last."""
    rows, following = expert.fits(history, len(history.y) // history.slots - STEPS)[-2:]
    return rows, np.linspace(rows.stop - 1, following.stop - 2, 3).astype(int)


def ets(expert, series, history, rows, params):
    return expert.model(series, history.season).smooth(params).forecast(STEPS)


def sarimax(expert, series, history, rows, params):
    ahead = expert.regressors(history, rows)[len(series) :][:STEPS]
    return expert.model(series, history, rows).filter(params).forecast(STEPS, exog=ahead if ahead.size else None)


def theta(expert, series, history, rows, params):
    (slope, alpha), season = params, history.season
    shape = seasonal_decompose(series[: len(rows)], period=season).seasonal[:season] if season > 1 else np.zeros(1)
    adjusted = series - np.resize(shape, len(series))
    smoother = SimpleExpSmoothing(adjusted, initialization_method="known", initial_level=adjusted[0])
    level = smoother.fit(alpha, optimized=False).forecast(1)
    model = ThetaModel(series, period=season, deseasonalize=season > 1, use_test=False, method="additive")
    return ThetaModelResults(slope, alpha, None, level, shape, False, model).forecast(STEPS)


@pytest.mark.parametrize("reference", [ets, sarimax, theta])
def test_a_model_per_time_of_day(history, reference):
    expert, slots = EXPERTS[reference.__name__], history.slots
    rows, ends = origins(expert, history)
    grid = history.filled.reshape(-1, slots)
    scale = Scale.of(grid[rows], log=True)
    params = expert.estimate(scale.forward(grid[rows]).mean(axis=1), history, rows)
    known = np.repeat((ends + 1) * slots - 1, STEPS * slots)
    target = known + np.tile(np.arange(1, STEPS * slots + 1), len(ends))
    fast = expert.answer(history, known, target).values.reshape(len(ends), STEPS, slots)
    for forecasts, end in zip(fast, ends, strict=True):
        for slot in {0, slots - 1}:
            slow = reference(expert, scale.forward(grid[rows.start : end + 1, slot]), history, rows, params)
            np.testing.assert_allclose(forecasts[:, slot], scale.back(np.asarray(slow)), rtol=1e-7)


def ask(expert, history, known):
    return expert.answer(history, np.full(STEPS, known), known + 1 + np.arange(STEPS)).values


def window(history, rows, known):
    fit = history.filled[rows.start * history.slots : rows.stop * history.slots]
    scale = Scale.of(fit, log=True)
    return scale, scale.forward(fit), scale.forward(history.filled[rows.start * history.slots : known + 1])


def test_theta_at_a_fit_is_theta_model_itself(history_of):
    history, expert = history_of(DATASETS["elec_equip"].load()), EXPERTS["theta"]
    rows, _ = origins(expert, history)
    scale, fit, _ = window(history, rows, rows.stop - 1)
    slow = ThetaModel(fit, period=12, use_test=False, method="additive").fit().forecast(STEPS)
    np.testing.assert_allclose(ask(expert, history, rows.stop - 1), scale.back(slow.to_numpy()), rtol=1e-7)


def test_autoreg(history):
    expert = EXPERTS["autoreg"]
    rows, ends = origins(expert, history)
    for known in (ends + 1) * history.slots - 1:
        scale, fit, seen = window(history, rows, known)
        slow = AutoReg(fit, expert.lags(history, len(fit)).tolist()).fit().apply(seen).forecast(STEPS)
        np.testing.assert_allclose(ask(expert, history, known), scale.back(slow), rtol=1e-7)


def test_stl(history):
    expert = EXPERTS["stl"]
    if history.season == 1:
        assert expert.lacks(history)
        return
    rows, ends = origins(expert, history)
    first, *later = (ends + 1) * history.slots - 1
    scale, fit, _ = window(history, rows, first)
    lags = {"lags": expert.lags(history, len(fit)).tolist()}
    fitted = STLForecast(fit, AutoReg, model_kwargs=lags, **expert.settings(history)).fit()
    np.testing.assert_allclose(ask(expert, history, first), scale.back(fitted.forecast(STEPS)), rtol=1e-7)
    season = STL(fit, **expert.settings(history)).fit().seasonal
    season = np.concatenate([season, np.resize(season[-history.cycle :], len(history.y))])
    for known in later:
        seen = window(history, rows, known)[2]
        slow = fitted.model_result.apply(seen - season[: len(seen)]).forecast(STEPS) + season[len(seen) :][:STEPS]
        np.testing.assert_allclose(ask(expert, history, known), scale.back(slow), rtol=1e-7)
