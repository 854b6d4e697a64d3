import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.linear_model import Ridge

from fcombine.experts import EXPERTS, analog
from fcombine.experts.ridge import online_ridge, robust_fit

shapes = given(seed=st.integers(0, 99), fitted=st.integers(1, 30), lag=st.integers(1, 3))


def problem(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2, 4, 34))
    y = rng.normal(size=4) @ x + 0.1 * rng.standard_t(1.5, size=(2, 34))
    return x, y, rng.uniform(0.2, 1, y.shape)


@shapes
def test_online_ridge_equals_refitting_before_every_row(seed, fitted, lag):
    x, y, weights = problem(seed)
    fast = online_ridge(x, y, weights, fitted, lag)
    _, noise, robust = robust_fit(x, y, weights, fitted)
    for lead, row in [(0, fitted), (1, fitted + 2), (0, 33)]:
        seen = max(row - lag + 1, fitted)
        model = Ridge(noise[lead, 0] ** 2, fit_intercept=False)
        model.fit(x[lead, :, :seen].T, y[lead, :seen], robust[lead, :seen])
        assert fast[lead, row - fitted] == pytest.approx(model.predict(x[lead, None, :, row])[0], abs=1e-7)


@shapes
def test_online_kernel_equals_a_gaussian_process_refitted_before_every_row(seed, fitted, lag):
    x, y, weights = problem(seed)
    fast = analog.online_kernel(x[0], y, weights[0], fitted, lag)
    kernel = Matern(analog.REACH * np.sqrt(3), nu=1.5) + 0.1 * DotProduct(0, "fixed")
    for row in (fitted + 2, 33):
        seen = row - lag + 1
        model = GaussianProcessRegressor(kernel, alpha=analog.NOISE / weights[0, :seen], optimizer=None)
        slow = model.fit(x[0, :, :seen].T, y[:, :seen].T).predict(x[0, None, :, row])[0]
        np.testing.assert_allclose(fast[:, row - fitted], slow, atol=1e-6)


def day_ahead(name, history, first=200):
    target = np.arange(first * history.slots, len(history.y))
    answers = EXPERTS[name].answer(history, target // history.slots * history.slots - 1, target)
    assert not answers.failed
    return answers.values - history.y[target], answers.confidence


@pytest.mark.parametrize("name", ["arx", "arx-recent", "calendar"])
def test_a_covariate_known_in_advance_is_used_and_a_past_one_cannot_match_it(name, load, history_of):
    ahead, past = (
        day_ahead(name, history_of(load, holidays="FR", **{role: "temperature"}))[0].std()
        for role in ("covariates", "past_covariates")
    )
    assert ahead < 0.8 * past


def test_the_holiday_specialist_wakes_around_holidays_and_expects_less_load(load, history_of):
    errors, confidence = day_ahead("arx-holiday", history_of(load, holidays="FR"))
    unaware, _ = day_ahead("arx", history_of(load))
    day = load["ds"][-len(errors) :].dt.strftime("%m-%d").to_numpy()
    assert [confidence[day == date][0] for date in ("11-09", "11-10", "11-11", "11-12")] == [0, 0.5, 1, 0.5]
    assert (np.isnan(errors) == (confidence == 0)).all()
    assert abs(errors[day == "11-11"].mean()) < 0.6 * unaware[day == "11-11"].mean()


@pytest.mark.parametrize(("name", "sign"), [("arx-hot", 1), ("arx-cold", -1)])
def test_the_weather_specialists_wake_at_their_end_of_the_temperatures(name, sign, load, history_of):
    load = load.assign(wind=np.random.default_rng(1).normal(size=len(load)))
    errors, confidence = day_ahead(name, history_of(load, covariates=["wind", "temperature"]))
    heat = sign * load["temperature"][-len(errors) :]
    assert 0.05 < (confidence > 0).mean() < 0.6
    assert heat[confidence == 1].mean() > heat[confidence == 0].mean() + 8
    assert (np.isfinite(errors) == (confidence > 0)).all()
