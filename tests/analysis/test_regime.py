import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox

import fcombine as fc
from fcombine.analysis.regime import analyse_regime
from fcombine.analysis.regime_evidence import dependence

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")


def stream(rng, rounds, experts, gap, rho=0.0, switches=0, noise="normal"):
    """Square losses, or 0-1 losses, of a pool in which one expert at a time is better by `gap`."""
    behind = np.arange(experts) != (np.arange(rounds) * (switches + 1) // rounds % experts)[:, None]
    if noise == "coin":
        return 1.0 * (rng.random((rounds, experts)) < 0.3 + gap * behind)
    size = (rounds + 100, experts)
    shocks = rng.standard_t(3, size) if noise == "heavy" else rng.normal(size=size)
    return (lfilter([1], [1, -rho], shocks, axis=0)[100:] * (1 + gap * behind)) ** 2


SETTINGS = {
    "iid": [
        (60, 3, 0.5, {}),
        (300, 2, 0.0, {}),
        (500, 10, 0.1, {"noise": "coin"}),
        (1000, 5, 0.2, {"noise": "heavy"}),
        (4000, 3, 0.05, {}),
    ],
    "autocorrelated": [
        (150, 3, 0.5, {"rho": 0.8}),
        (300, 2, 0.0, {"rho": 0.9}),
        (500, 10, 0.1, {"rho": 0.5}),
        (1000, 5, 0.2, {"rho": 0.7, "noise": "heavy"}),
        (4000, 3, 0.05, {"rho": 0.95}),
    ],
    "switching": [
        (120, 3, 2.0, {"switches": 1}),
        (400, 2, 0.5, {"switches": 1}),
        (600, 3, 3.0, {"switches": 8}),
        (1000, 10, 0.35, {"switches": 4, "noise": "coin"}),
        (1500, 5, 1.0, {"switches": 2, "rho": 0.6}),
        (4000, 3, 0.5, {"switches": 9}),
    ],
}


@pytest.mark.parametrize(("kind", "setting"), [(kind, setting) for kind in SETTINGS for setting in SETTINGS[kind]])
def test_the_verdict_is_right_nine_times_in_ten(kind, setting):
    *sizes, options = setting
    rng = np.random.default_rng(0)
    assert np.mean([analyse_regime(stream(rng, *sizes, **options)).kind == kind for _ in range(20)]) >= 0.9


def test_dependence_is_the_strongest_ljung_box_test():
    series = np.random.default_rng(0).normal(size=(2, 200))
    series[1, 7:] += 0.3 * series[1, :-7]
    expected = acorr_ljungbox(series[1], lags=[10]).iloc[0]
    assert dependence(list(series)) == pytest.approx((expected["lb_stat"], 4 * expected["lb_pvalue"]))


def test_a_gap_that_narrows_is_no_change_of_leader():
    rng = np.random.default_rng(0)
    kinds = [analyse_regime(np.vstack([stream(rng, 500, 3, 1.5), stream(rng, 500, 3, 0.3)])).kind for _ in range(20)]
    assert kinds.count("drifting") >= 18


def test_the_upset_is_placed_and_named_across_a_gap_in_the_data():
    losses = pd.DataFrame(np.random.default_rng(0).random((1000, 2)) + np.array([0, 0.4]), columns=["a", "b"])
    losses.loc[600:849, "b"] -= 0.8
    losses.loc[:199, "b"] = np.nan
    regime = analyse_regime(losses)
    assert (regime.kind, regime.leader, regime.upset.rival) == ("switching", "a", "b")
    assert regime.upset[1:] == pytest.approx((600, 850), abs=60)
    assert "b was ahead of a" in regime.summary()


def test_the_gap_and_the_plateau_on_a_stream_that_meets_the_theory():
    losses = stream(np.random.default_rng(1), 20_000, 4, 0.3, noise="coin")
    rule_loss = fc.replay(np.zeros(len(losses)), losses, "adapt-ml-prod:gradient=false", "absolute").forecast
    regime = analyse_regime(losses, list("abcd"), rule_loss)
    assert (regime.leader, regime.growth, regime.vacuous) == ("a", "flat", False)
    assert regime.gap == pytest.approx(np.diff(np.sort(losses.mean(axis=0)))[0])
    assert regime.gap_interval[0] < 0.3 < regime.gap_interval[1]
    assert regime.lead[-1] == pytest.approx(regime.gap * len(losses))
    assert regime.regret[-1] == pytest.approx((rule_loss - losses[:, 0]).sum())
    assert regime.regret[-1] < regime.plateau < regime.plateau_probable
    assert analyse_regime(1000 * losses + 7).plateau == pytest.approx(1000 * regime.plateau)
    short = analyse_regime(losses[:100])
    assert short.vacuous
    assert "vacuous" in short.summary()


@pytest.mark.parametrize(("power", "growth"), [(0.05, "flat"), (0.5, "sqrt"), (1, "linear")])
def test_growth_is_named(power, growth):
    losses = np.random.default_rng(0).random((2000, 2)) + np.array([0, 1])
    excess = np.diff(np.arange(2001) ** power)
    regime = analyse_regime(losses, rule_loss=losses[:, 0] + excess)
    assert (regime.growth, regime.exponent) == (growth, pytest.approx(power))
    assert analyse_regime(losses, rule_loss=losses[:, 0] - excess).growth == "negative"


def test_copies_and_passers_by_neither_lead_nor_challenge():
    losses = stream(np.random.default_rng(2), 400, 2, 1.0)
    lucky = np.where(np.arange(400) < 3, 0.0, np.nan)
    regime = analyse_regime(np.column_stack([lucky, losses[:, 0], losses]), ["lucky", "a", "copy", "b"])
    assert (regime.leader, regime.runner_up) == ("a", "b")


@given(st.integers(0, 999), st.integers(1, 70), st.integers(1, 4), st.sampled_from([0, 0.5]), st.integers(1, 3))
def test_any_small_table_gets_a_verdict(seed, rounds, experts, asleep, values):
    rng = np.random.default_rng(seed)
    losses = 1.0 * rng.integers(values, size=(rounds, experts)) + np.arange(experts) * (seed % 2)
    losses[1:][rng.random((rounds - 1, experts)) < asleep] = np.nan
    regime = analyse_regime(losses, rule_loss=losses[:, 0])
    assert "nan" not in regime.summary()
    assert regime.kind == "undetermined" or regime.tests["p_value"].between(0, 1).all()
    assert regime.kind == "undetermined" or (rounds >= 30 and experts > 1)


def test_bad_input_is_named():
    with pytest.raises(fc.InputError, match="shape"):
        analyse_regime([1.0, 2.0])
    with pytest.raises(fc.InputError, match="2 columns of losses but 1 names"):
        analyse_regime(np.ones((5, 2)), ["a"])
    with pytest.raises(fc.InputError, match="each of the 5 rounds"):
        analyse_regime(np.ones((5, 2)), rule_loss=[1.0])
