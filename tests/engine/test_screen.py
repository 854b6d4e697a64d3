import warnings

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.rules import RULES

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
every_rule = pytest.mark.parametrize("rule", list(RULES))


def load(days=60, experts=4, seed=0):
    rng = np.random.default_rng(seed)
    ds = pd.date_range("2021-01-04", periods=24 * days, freq="h")
    y = 5e4 + 8e3 * np.sin(np.arange(len(ds)) * np.pi / 12) + rng.normal(0, 500, len(ds))
    x = {name: y + rng.normal(150 * k, 400 * (k + 1), len(ds)) for k, name in enumerate("abcd"[:experts])}
    return pd.DataFrame({"ds": ds, "cutoff": ds.normalize() - pd.Timedelta("1h"), "y": y, **x})


def spoilt(table, rows, column, value):
    table = table.copy()
    table.loc[rows, column] = value
    return table


def rmse(result, table, rows=slice(None)):
    return np.sqrt(np.mean((result.forecast - table["y"]).to_numpy()[rows] ** 2))


@every_rule
@pytest.mark.parametrize("row", [0, 700])
@pytest.mark.parametrize(("column", "factor"), [("a", -1e9), ("b", 1000), ("a", np.inf), ("y", 1000), ("y", -np.inf)])
def test_one_wild_value_is_reported_and_harmless(rule, row, column, factor):
    table = load()
    with pytest.warns(fc.DataWarning, match=f"set aside 1 of the values in column '{column}'"):
        result = fc.combine(spoilt(table, row, column, table.loc[row, column] * factor), rule)
    assert result.set_aside[["row", "column"]].to_numpy().tolist() == [[row, column]]
    assert result.forecast.equals(fc.combine(spoilt(table, row, column, np.nan), rule).forecast)
    assert rmse(result, table) == pytest.approx(
        rmse(fc.combine(table, rule), table), rel=0.02 if column == "y" else 0.01
    )


@pytest.mark.parametrize("experts", [1, 2, 3])
@pytest.mark.parametrize("column", ["y", "a"])
@pytest.mark.parametrize("factor", [0, 1e-3, 30, 1e3, 1e300])
def test_a_days_feed_in_another_unit(experts, column, factor):
    table, day = load(experts=experts), list(range(720, 744))
    result = fc.combine(spoilt(table, day, column, table.loc[day, column] * factor), "ml-poly")
    assert result.set_aside["row"].tolist() == day
    assert set(result.set_aside["column"]) == {column}


@every_rule
def test_the_leader_or_everyone_missing(rule):
    table = spoilt(spoilt(load(), slice(1200, None), "a", np.nan), 900, list("abcd"), np.nan)
    with pytest.warns(fc.DataWarning, match="no expert is awake in 1 of"):
        result = fc.combine(table, rule)
    assert result.forecast.isna().tolist() == (table.index == 900).tolist()
    assert rmse(result, table, slice(1200, None)) < 2500


@pytest.mark.parametrize("factor", [1.5, 20, 1000, 1e-3])
def test_a_level_shift_that_one_expert_follows_is_learnt(factor):
    table = load()
    table.loc[720:, ["y", "d"]] *= factor
    result = fc.combine(table, "ml-poly")
    assert (result.set_aside["row"] < 800).all()
    assert result.weights["d"].iloc[-240:].mean() > 0.9


def test_a_level_shift_that_no_expert_follows_is_not_screened_for_good():
    table = load()
    table.loc[720:, "y"] *= 1000
    assert fc.combine(table, "ml-poly").set_aside["row"].between(720, 720 + 48).all()


@pytest.mark.parametrize("column", ["y", "a"])
@pytest.mark.parametrize("code", [0, -9999])
def test_a_placeholder_is_set_aside_however_long_it_lasts(column, code):
    days = list(range(720, 960))
    result = fc.combine(spoilt(load(), days, column, code), "ml-poly")
    assert result.set_aside["row"].tolist() == days
    assert result.forecast.equals(fc.combine(spoilt(load(), days, column, np.nan), "ml-poly").forecast)


@pytest.mark.parametrize("rule", ["auto", "mean"])
def test_a_new_column_on_another_scale_never_joins(rule):
    table = load()
    result = fc.combine(
        table.assign(solar=np.linspace(3000, 9000, len(table))).pipe(spoilt, slice(719), "solar", np.nan), rule
    )
    assert result.set_aside["row"].tolist() == list(range(720, len(table)))
    np.testing.assert_allclose(result.forecast, fc.combine(table, rule).forecast, rtol=1e-9)


def test_a_newcomer_that_was_right_to_differ_joins_the_next_day():
    table = load().eval("shutdown = 0.3 * a").pipe(spoilt, slice(719), "shutdown", np.nan)
    table.loc[720:, "y"] *= 0.3
    assert fc.combine(table, "mean").set_aside["row"].between(720, 743).all()


def test_ordinary_data_are_untouched():
    rng = np.random.default_rng(1)
    rows = 2000
    spiky = 40 + rng.normal(0, 8, rows) + rng.choice([0, 0, -60, 800], rows, p=[0.5, 0.49, 0.005, 0.005])
    sun = np.maximum(0, np.sin((np.arange(rows) - 6) * np.pi / 12)) * rng.uniform(100, 900, rows)
    for y, x in [
        (spiky, 40 + rng.normal(0, 6, (rows, 3))),
        (sun, sun[:, None] * rng.uniform(0.5, 1.5, (rows, 3))),
        (rng.normal(size=rows), rng.normal(size=(rows, 2))),
        (rng.poisson(0.05, rows) * 40.0, rng.uniform(0, 4, (rows, 3))),
        (1.01 ** np.arange(rows), 1.01 ** np.arange(rows)[:, None] * rng.uniform(0.8, 1.2, (rows, 3))),
    ]:
        with warnings.catch_warnings(action="error"):
            assert fc.combine(pd.DataFrame(x).add_prefix("e").assign(y=y), "mean").set_aside.empty


@pytest.mark.parametrize("pool", ["france", "france_lockdown_65", "new_york", "texas", "price_de", "price_fr"])
def test_real_pools_are_untouched(real_data, pool):
    assert fc.combine(pd.read_parquet(real_data / "pools" / f"{pool}.parquet"), "mean").set_aside.empty


def test_the_combiner_is_screened_and_replay_is_not():
    combiner = fc.Combiner("mean")
    with pytest.warns(fc.DataWarning, match="from expert 'c'"):
        assert combiner.predict({"a": 100.0, "b": 102.0, "c": -5e13}) == 101.0
    with pytest.warns(fc.DataWarning, match="set aside the actual"):
        combiner.update(101e3)
    assert fc.replay([101], [[100, 102, -5e13]], "mean").forecast[0] < -1e13
