import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from fcombine.analysis.significance import confidence_set, diebold_mariano, holm
from fcombine.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def rejections(losses, horizon=1):
    return np.mean([diebold_mariano(a, b, horizon).p_value < 0.05 for a, b in losses])


@pytest.mark.parametrize("n", [30, 100, 500])
@pytest.mark.parametrize(("rho", "horizon"), [(0, 1), (0.5, 1), (0.9, 1), (0, 6)])
def test_the_size_holds_on_autocorrelated_errors(n, rho, horizon):
    shocks = np.random.default_rng(n).normal(size=(1000, 2, n + 100))
    losses = lfilter(np.ones(horizon), [1, -rho], shocks)[..., 100:] ** 2
    assert 0.025 <= rejections(losses, horizon) <= 0.08
    if rho == 0.9:
        assert (stats.ttest_rel(losses[:, 0], losses[:, 1], axis=1).pvalue < 0.05).mean() > 0.3


def test_the_size_holds_where_a_slow_drift_hides_under_noise():
    rng = np.random.default_rng(0)
    drift = lfilter([0.44], [1, -0.9], rng.normal(size=(1000, 2, 800)))[..., 100:]
    assert rejections(drift + rng.normal(size=drift.shape)) <= 0.08


def test_a_real_difference_is_found_and_covered():
    losses = np.random.default_rng(0).normal(size=(500, 2, 400)) + np.array([[0], [0.25]])
    results = [diebold_mariano(a, b) for a, b in losses]
    assert np.mean([r.p_value < 0.05 and r.difference < 0 for r in results]) > 0.85
    assert 0.92 < np.mean([r.low < -0.25 < r.high for r in results]) < 0.98


def test_a_gap_that_is_wider_in_winter_is_found():
    season = 1 + 3 * np.cos(np.pi * np.arange(365) / 730) ** 8
    a, b = np.random.default_rng(0).chisquare(24, (2, 365)) * season
    assert diebold_mariano(a, 2 * b).p_value < 0.01


def test_the_statistic_is_the_cosine_one():
    n, terms = 125, 2
    t = np.arange(n) + 0.5
    d = np.random.default_rng(3).normal(size=n) + 0.2
    variance = np.mean([(np.sqrt(2 / n) * np.cos(np.pi * j * t / n) @ d) ** 2 for j in range(1, terms + 1)])
    result = diebold_mariano(d, np.zeros(n), horizon=25)
    assert result.statistic == pytest.approx(d.mean() / np.sqrt(variance / n))
    assert result.p_value == pytest.approx(2 * stats.t.sf(abs(result.statistic), terms))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40), st.integers(1, 60))
def test_any_sample_gives_a_coherent_answer(pairs, horizon):
    a, b = np.array(pairs, dtype=float).T
    result, mirrored = diebold_mariano(a, b, horizon), diebold_mariano(b * 2**20, a * 2**20, horizon)
    assert result.low <= result.difference <= result.high
    assert 0 <= result.p_value <= 1
    assert (result.p_value < 0.05) == (result.low > 0 or result.high < 0)
    assert mirrored.p_value == pytest.approx(result.p_value)


@pytest.mark.parametrize("n", [2, 3, 50, 51])
@pytest.mark.parametrize("horizon", [1, 24])
def test_identical_and_alternating_losses_are_no_finding(n, horizon):
    a = 5 + np.random.default_rng(0).random(n)
    assert diebold_mariano(a, a * (1 + 1e-15), horizon).p_value == 1
    assert diebold_mariano(a, a + (-1) ** np.arange(n), horizon).p_value > 0.3


def test_a_constant_difference_counts_only_when_it_lasts():
    assert diebold_mariano([1, 1], [2, 2]).p_value == 0.5
    assert diebold_mariano(np.arange(30), np.arange(30) + 1).p_value < 1e-6


def test_missing_losses_are_left_out_and_infinite_ones_are_not():
    assert diebold_mariano([1, np.nan, 4, 2], [0, 1, 1, np.nan]) == diebold_mariano([1, 4], [0, 1])
    assert np.isnan(diebold_mariano([np.nan], [1]).p_value)
    assert diebold_mariano([1, np.inf], [1, 1]).difference == np.inf
    with pytest.raises(InputError, match="one length"):
        diebold_mariano([1, 2], [1])


def test_holm():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.9]), [0.09, np.nan, 0.04, 0.09, 0.9])
    assert holm([]).size == 0


@pytest.mark.parametrize("crowd", [0, 80])
def test_the_confidence_set_keeps_the_best_and_treats_twins_alike(crowd):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 3 + crowd))
    losses = pd.DataFrame(noise - noise.mean(axis=0) + np.array([5, 5.02, *[6] * (1 + crowd)]))
    losses = losses.rename(columns={0: "best", 1: "close", 2: "poor"})
    losses = losses.assign(twin=losses["best"] * (1 + 1e-15), shifted=losses["best"] + 0.01, broken=np.inf)
    p = confidence_set(losses)
    assert set(p.index[p >= 0.1]) == {"best", "close", "twin"}
    assert p["twin"] == p["best"]
    pd.testing.assert_series_equal(p, confidence_set(losses * 2**-40))


def test_the_confidence_set_on_thin_data():
    losses = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "c"])
    assert confidence_set(losses[["a"]]).tolist() == [1]
    assert confidence_set(0 * losses).tolist() == [1, 1, 1]
    assert confidence_set(losses[:3]).isna().all()
    assert confidence_set(losses[:0]).isna().all()
    losses.loc[:1, "a"] = losses.loc[10:, "c"] = np.nan
    assert confidence_set(losses).isna().tolist() == [False, False, True]
