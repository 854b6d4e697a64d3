"""The compiled parts against the same mathematics written with whole matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fcombine.core.tape import Size, fresh, one_step_ahead
from fcombine.rules.auto import kalman, scale
from fcombine.rules.auto.ridge import Ridge
from fcombine.rules.auto.skill import Skill
from fcombine.rules.auto.stage import Sheet

ONE = Size(1, 1, 1)


def regression(features, y):
    """A tape and a sheet on which the centre is 0 and the unit 1."""
    rows, ones = len(y), np.ones(len(y))
    return one_step_ahead(y, np.zeros((rows, 1))), Sheet(0 * ones, ones, ones, ones, ones * features.shape[1], features)


def test_the_filter_is_the_textbook_one():
    rng, prior, keep, drift = np.random.default_rng(0), 0.5, 0.97, 0.02
    features = rng.normal(size=(80, 11))
    y = features @ rng.normal(0, 0.5, 11) + rng.standard_t(2, 80)
    tape, sheet = regression(features, y)
    model, out = kalman.Kalman(prior, keep, drift), np.zeros(80)
    model.bind(tape, sheet, sheet.centre, out, fresh(model.state_shapes(ONE, 11)))()

    mean, covariance, expected = np.zeros(11), prior**2 * np.eye(11), []
    for row, actual in zip(features, y, strict=True):
        expected.append(row @ mean)
        mean, covariance = keep * mean, keep**2 * covariance + (1 - keep**2 + drift) * prior**2 * np.eye(11)
        surprise = actual - row @ mean
        gain = covariance @ row / (row @ covariance @ row + 1.5 * max(1, abs(surprise) / kalman.HUBER))
        mean, covariance = mean + gain * surprise, covariance - np.outer(gain, row @ covariance)
    assert_allclose(out, expected, atol=1e-10)


def fitted(features, y, penalty):
    model, out = Ridge(penalty=penalty, keep=1.0), np.zeros(len(y))
    state = fresh(model.state_shapes(ONE, features.shape[1]))
    model.bind(*regression(features, y), out, state)()
    return out, state["vectors"][0, 0]


def test_with_no_penalty_the_regression_is_least_squares():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 13))
    y = 0.05 * (features @ rng.normal(size=13) + rng.normal(size=60))
    # Too small a miss for Huber's weights to act, once there are more rows than features.
    out, _ = fitted(features, y, 1e-6)
    fits = [features[-1] @ np.linalg.lstsq(features[:end], y[:end])[0] for end in range(55, 60)]
    assert np.abs(y - out).max() < 3
    assert np.abs(np.array(fits) - out[-1]).min() < 1e-5


def test_the_regression_shrinks_useless_features_more_than_ridge_and_a_useful_one_less():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 40))
    y = 0.8 * features[:, 0] + rng.normal(size=400)
    coefficients = fitted(features, y, 100)[1]
    plain = np.linalg.solve(features.T @ features + 100 * np.eye(40), features.T @ y)
    assert abs(coefficients[0] - 0.8) < 0.5 * abs(plain[0] - 0.8)
    assert np.linalg.norm(coefficients[1:]) < 0.85 * np.linalg.norm(plain[1:])


def test_the_skilled_mean_follows_its_formula():
    rng, keep = np.random.default_rng(0), 0.9
    y = rng.normal(size=50)
    x = y[:, None] + rng.normal(size=(50, 3)) * [0.3, 1, 2]
    x[::3, 0] = np.nan
    model, out, weights = Skill(keep, 4), np.zeros(50), np.zeros((50, 3))
    model.bind(one_step_ahead(y, x), fresh(model.state_shapes(Size(1, 1, 3))), out, weights)()

    loss, par = np.zeros((2, 3))
    for t, awake in enumerate(np.isfinite(x)):
        usual = np.average((y - out)[:t] ** 2, weights=keep ** np.arange(t)[::-1]) if t else 1.0
        expected = awake * ((par + usual) / (loss + usual)) ** 4
        assert_allclose(weights[t], expected / expected.sum())
        loss[awake] = keep * loss[awake] + (y[t] - x[t, awake]) ** 2
        par[awake] = keep * par[awake] + (y[t] - out[t]) ** 2
    assert_allclose(out, np.nansum(weights * x, axis=1))


def test_the_unit_is_the_expected_absolute_error():
    spread = np.repeat([1.0, 10.0], 1000)
    y, memo = spread * np.random.default_rng(0).normal(size=2000), fresh(scale.memo_shapes(), 2000)
    scale.bind(one_step_ahead(y, np.zeros((2000, 1))), np.zeros(2000), fresh(scale.state_shapes(ONE)), memo)()
    share = memo["unit"] / spread / np.sqrt(2 / np.pi)
    assert share[200:1000].mean() == pytest.approx(1, abs=0.1)
    assert share[1020:1200].mean() == pytest.approx(1, abs=0.25)
