from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fcombine as fc
from fcombine.core import windows
from fcombine.core.tape import Size
from fcombine.engine.contract import check_rule, sample
from fcombine.losses import get_loss
from fcombine.rules import get_rule

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
EXPERTS = ["a", "b", "c"]


def rmse(table, rule="auto", rows=slice(None), **options):
    return ((fc.combine(table, rule, **options).forecast - table["y"]).iloc[rows] ** 2).mean() ** 0.5


def ratio(table, rows=slice(None), **options):
    return rmse(table, "auto", rows, **options) / rmse(table, "ml-poly", rows, **options)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_contract_holds_on_other_samples(seed):
    check_rule("auto", seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("days", [10, 120])
def test_with_nothing_to_correct_it_is_no_worse_than_ml_poly(day_ahead, days, seed):
    assert ratio(day_ahead(days, seed)) < 1.02


@pytest.mark.parametrize(
    "missed",
    [
        pytest.param(lambda ds: 40.0, id="a bias"),
        pytest.param(lambda ds: 60.0 * (ds.dt.hour == 18), id="one hour"),
        pytest.param(lambda ds: 60.0 * (ds.dt.day_of_week == 2), id="one weekday"),
        pytest.param(lambda ds: -150.0 * (ds >= ds.iloc[24 * 50]), id="a level shift"),
    ],
)
def test_it_learns_what_every_expert_misses(day_ahead, missed):
    table = day_ahead(tz="Europe/Paris")  # the clocks change on day 84
    clean, late = rmse(table, rows=slice(24 * 80, None)), slice(24 * 80, None)
    table["y"] += missed(table["ds"])
    plain = rmse(table, "ml-poly", late)
    assert plain > 1.6 * clean
    assert rmse(table, "auto", late) - clean < 0.2 * (plain - clean)


def test_it_cannot_foresee_noise(day_ahead):
    table = day_ahead()
    table["y"] += np.repeat(np.random.default_rng(1).normal(0, 100, 120), 24)
    assert 0.97 < ratio(table) < 1.03


@pytest.mark.parametrize("freq", [None, "D", "W", "MS", "YS"])
def test_it_finds_persistent_errors_at_any_frequency(freq):
    rng, error = np.random.default_rng(0), np.zeros(200)
    for t in range(1, 200):
        error[t] = 0.9 * error[t - 1] + rng.normal()
    truth = 100 + rng.normal(0, 10, 200)
    table = pd.DataFrame({"y": truth + error, "a": truth + rng.normal(0, 0.2, 200), "b": truth + rng.normal(0, 1, 200)})
    if freq:
        table["ds"] = pd.date_range("1900-01-01", periods=200, freq=freq)
    assert ratio(table, slice(50, None)) < 0.7


@pytest.mark.parametrize("loss", ["square", "pinball:0.8"])
def test_weights_are_convex_and_the_correction_is_the_rest(day_ahead, loss):
    table = day_ahead(40).eval("y = y + 40")
    table.loc[::5, "b"] = np.nan
    result = fc.combine(table, loss=loss)
    assert (result.weights >= 0).all(axis=None)
    assert_allclose(result.weights.sum(axis=1), 1.0)
    assert_allclose((result.weights * table[EXPERTS]).sum(axis=1) + result.correction, result.forecast)
    assert result.weights["a"].mean() > result.weights["c"].mean()
    assert 30 < result.correction[-240:].mean() < 55


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_pinball_loss_gives_its_quantile(day_ahead, quantile):
    table = day_ahead()
    below = table["y"] < fc.combine(table, loss=f"pinball:{quantile}").forecast
    assert below[24 * 30 :].mean() == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize("loss", ["absolute", "percentage"])
def test_other_losses_gain_too(day_ahead, loss):
    table = day_ahead(60).eval("y = y + 30")
    auto, plain = (
        get_loss(loss).value(table["y"], fc.combine(table, r, loss).forecast).mean() for r in ("auto", "ml-poly")
    )
    assert auto < 0.5 * plain


@pytest.mark.parametrize("loss", ["log", "square"])
def test_probabilities_stay_probabilities(loss):
    rng = np.random.default_rng(0)
    chance = rng.choice([0.001, 0.5, 0.999], 1500)
    timid = {"a": 0.5 + 0.8 * (chance - 0.5), "b": 0.5 + 0.6 * (chance - 0.5)}
    table = pd.DataFrame({"y": 1.0 * (rng.random(1500) < chance), **timid})
    forecast = fc.combine(table, loss=loss).forecast
    assert forecast.between(0, 1).all()
    assert forecast[500:][chance[500:] > 0.9].mean() > 0.93


def test_solar_power_is_never_negative_but_a_price_may_be(day_ahead):
    table = day_ahead(60)
    table[["y", *EXPERTS]] -= 1000
    solar = table.assign(**table[["y", *EXPERTS]].clip(lower=0))
    assert fc.combine(solar).forecast.min() == 0
    assert fc.combine(solar.assign(y=solar["y"] - 50)).forecast.min() < -30


def test_a_named_column_is_a_feature_and_no_expert(day_ahead):
    table, rng = day_ahead(), np.random.default_rng(1)
    table["holiday"], table["heat"] = np.repeat(rng.random(120) < 0.15, 24) * 1.0, np.repeat(rng.normal(15, 5, 120), 24)
    table["y"] += 6 * table["heat"] - 80 * table["holiday"]
    table.loc[100:130, "heat"] = np.nan
    rule, late = "auto:features=heat/holiday", slice(24 * 60, None)
    result = fc.combine(table, rule)
    assert list(result.weights) == EXPERTS
    assert rmse(table, rule, late) < 0.4 * rmse(table, rows=late, experts=EXPERTS)
    assert_allclose(fc.combine(table.eval("heat = 1.8 * heat + 32"), rule).forecast, result.forecast, rtol=1e-7)
    assert_allclose(fc.combine(table[:1200], rule).forecast, result.forecast[:1200], rtol=1e-9)


@pytest.mark.parametrize("features", ["a//b", "a/a", "/".join("abcdefghijklm")])
def test_bad_features_are_refused(features):
    with pytest.raises(fc.InputError, match="features must be"):
        get_rule(f"auto:features={features}")


@pytest.mark.parametrize("count", [50, 300])
def test_the_order_of_a_large_pool_does_not_matter(count):
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(0, 5, 150)
    table = pd.DataFrame(y[:, None] + 3 + rng.normal(0, 1, (150, count))).add_prefix("e").assign(y=y)
    assert_allclose(fc.combine(table[table.columns[::-1]]).forecast, fc.combine(table).forecast, rtol=1e-9)
    assert ratio(table) < 0.5


def test_the_state_grows_in_step_with_a_large_pool():
    def floats(experts):
        return sum(map(np.prod, get_rule("auto").state_shapes(Size(1, 24, experts)).values()))

    assert floats(4000) - floats(2400) == 2 * (floats(2400) - floats(1600))


def test_the_leader_may_vanish_and_a_newcomer_take_over(day_ahead):
    table = day_ahead()
    table["new"] = (table["y"] + np.random.default_rng(1).normal(0, 1, len(table))).where(table.index >= 24 * 70)
    table.loc[24 * 60 :, "a"] = np.nan
    result = fc.combine(table)
    assert np.isfinite(result.forecast).all()
    assert rmse(table, rows=slice(24 * 60, 24 * 70)) < 1.1 * rmse(table, "ml-poly", slice(24 * 60, 24 * 70))
    assert result.weights["new"][24 * 100 :].mean() > 0.6


@pytest.mark.parametrize(("column", "factor", "tolerance"), [("a", -5e10, 0.01), ("y", 1000, 0.02)])
def test_one_faulty_value_does_no_harm(day_ahead, column, factor, tolerance):
    table = day_ahead()
    faulty = table.copy()
    faulty.loc[1000, column] *= factor
    others = table.index != 1000
    assert rmse(faulty, rows=others) == pytest.approx(rmse(table, rows=others), rel=tolerance)


def test_it_does_not_chase_a_spike(day_ahead):
    table = day_ahead()
    table.loc[24 * 60 + 17 : 24 * 60 + 23, "y"] += 2000  # 280 times the usual error
    assert ratio(table, slice(24 * 61, 24 * 75)) < 1.25


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_a_saved_combiner_goes_on_as_the_table_does(tmp_path, loss):
    table = sample().drop(columns=["ds", "cutoff", "b-confidence"])
    combiner, forecasts, bounds = fc.Combiner(loss=loss, level=80), [], []
    for number, row in enumerate(table.to_dict("records")):
        actual = row.pop("y")
        forecasts.append(combiner.predict({name: value for name, value in row.items() if value == value}))
        bounds.append(combiner.intervals[80])
        if number == 70:
            combiner.save(tmp_path / "saved.npz")
            combiner = fc.Combiner.load(tmp_path / "saved.npz")
        combiner.update(actual)
    whole = fc.combine(table, loss=loss, level=80)
    assert_allclose(forecasts, whole.forecast, rtol=1e-9)
    assert_allclose(bounds, whole.intervals, rtol=1e-9)


@pytest.mark.parametrize("window", [1, 100])
def test_running_in_windows_changes_nothing(day_ahead, monkeypatch, window):
    table = day_ahead(20).eval("heat = y % 7").assign(**{"b-confidence": 0.5})
    overlapping = pd.concat([table, table.assign(cutoff=table["cutoff"] - pd.Timedelta("1D"))])
    panel = pd.concat([overlapping.assign(unique_id=name) for name in "pq"], ignore_index=True)
    run = partial(fc.combine, panel, "auto:features=heat", delay="30h", level=80)
    whole = run().explained
    monkeypatch.setattr(windows, "ROWS", window)
    pd.testing.assert_frame_equal(run().explained, whole, check_exact=True)


def test_real_load_and_prices(real_data):
    ratios = {path.stem: ratio(pd.read_parquet(path)) for path in (real_data / "pools").glob("*.parquet")}
    load = [value for name, value in ratios.items() if not name.startswith("price")]
    assert np.exp(np.log(load).mean()) < 0.86
    assert max(ratios.values()) < 1.01


@pytest.mark.parametrize(("name", "delay"), [("spf_unemployment", "1Q"), ("statsforecast_cv", None)])
def test_real_short_histories(real_data, name, delay):
    table = pd.read_csv(real_data / "forecasts" / f"{name}.csv")
    assert ratio(table, delay=delay) < 1.03
