import pickle

import cloudpickle
import numpy as np
import pytest
from scipy.special import rel_entr
from sklearn.metrics import mean_absolute_percentage_error, mean_pinball_loss

import fcombine as fc
from fcombine.losses import LOSSES, get_loss

Y, F = np.random.default_rng(0).uniform(0.05, 0.95, (2, 200))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("square", np.mean((Y - F) ** 2)),
        ("absolute", np.mean(abs(Y - F))),
        ("percentage", mean_absolute_percentage_error(Y, F)),
        ("pinball:0.9", mean_pinball_loss(Y, F, alpha=0.9)),
        ("log", np.mean(rel_entr(Y, F) + rel_entr(1 - Y, 1 - F))),
    ],
)
def test_values_and_gradients(spec, expected):
    loss = get_loss(spec)
    assert str(loss) == spec
    assert loss.value(Y, F).mean() == pytest.approx(expected, rel=1e-12)
    numeric = (loss.value(Y, F + 1e-7) - loss.value(Y, F - 1e-7)) / 2e-7
    np.testing.assert_allclose(loss.gradient(Y, F), numeric, atol=1e-6)
    assert np.isnan(loss.value([np.nan, 0.5], [0.5, np.nan])).all()


def test_log_loss_is_finite_at_certainty():
    np.testing.assert_allclose(get_loss("log").value([0, 1, 1], [0, 1, 0]), [0, 0, np.log(1e15)])


def test_percentage_loss_uses_the_size_of_the_actual_and_refuses_zero():
    assert get_loss("percentage").value(-10, -8) == pytest.approx(0.2)
    with pytest.raises(fc.InputError, match="1 of the actuals are 0"):
        fc.replay([1, 0], [[1], [1]], loss="percentage")


@pytest.mark.parametrize(
    ("spec", "message"),
    [("sqare", "did you mean 'square'"), ("pinball:90", "between 0 and 1"), ("square:2", "takes no option")],
)
def test_bad_names(spec, message):
    with pytest.raises(fc.InputError, match=message):
        get_loss(spec)


def test_a_users_loss_runs_in_the_same_loop(monkeypatch):
    monkeypatch.setitem(LOSSES, "mine", fc.Loss.custom("mine", lambda y, f: (y - f) ** 2, lambda y, f: 2 * (f - y)))
    x = np.column_stack([F, F[::-1], Y + 0.1])
    for rule in ("ml-poly", "ml-poly:gradient=false"):
        np.testing.assert_allclose(fc.replay(Y, x, rule, "mine").forecast, fc.replay(Y, x, rule).forecast)
    with pytest.raises(fc.InputError, match="built-in"):
        fc.Loss.custom("square", abs, abs)


def test_a_users_loss_travels_as_its_functions():
    loss = fc.Loss.custom("travelling", lambda y, f: (f - y) ** 4, lambda y, f: 4 * (f - y) ** 3, c=2.0)
    copy = pickle.loads(cloudpickle.dumps(loss))
    assert copy.code != loss.code and (copy.name, copy.c, copy.value(1.0, 3.0)) == ("travelling", 2.0, 16.0)
