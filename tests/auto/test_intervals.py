import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fcombine as fc
from fcombine.engine.contract import EXPERTS, sample

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")


def bounds(table, level=(80, 95), rule="ml-poly", **options):
    return fc.combine(table, rule, level=level, **options).intervals


def covered(table, found, level):
    return 100.0 * table["y"].between(found[f"combined-lo-{level}"], found[f"combined-hi-{level}"])


def score(y, low, high, level):
    return (high - low + ((low - y).clip(lower=0) + (y - high).clip(lower=0)) * 200 / (100 - level)).mean()


NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(2, n),
    "skewed": lambda rng, n: rng.exponential(size=n) - 1,
    "all on one side": lambda rng, n: rng.normal(8, 1, n),
    "growing": lambda rng, n: rng.normal(size=n) * np.geomspace(1, 30, n),
    "calm and stormy": lambda rng, n: rng.normal(size=n) * np.where(np.arange(n) // 300 % 2, 5, 1),
}


@pytest.mark.parametrize("noise", NOISES)
def test_coverage_holds_whatever_the_errors(noise):
    table = pd.DataFrame({"y": 500 + NOISES[noise](np.random.default_rng(0), 4000), "a": 500.0})
    found = bounds(table)
    for level in (80, 95):
        assert covered(table, found, level)[200:].mean() == pytest.approx(level, abs=1)


def test_normal_errors_get_nearly_the_ideal_intervals():
    table = pd.DataFrame({"y": 500 + np.random.default_rng(0).normal(size=4000), "a": 500.0})
    found, y = bounds(table, 80)[200:], table["y"][200:]
    assert score(y, found["combined-lo-80"], found["combined-hi-80"], 80) < 1.06 * score(y, 498.718, 501.282, 80)


@pytest.mark.parametrize("delay", [None, "3D"])
def test_each_lead_gets_its_own_width(day_ahead, delay):
    table = day_ahead(400)
    hour = table["ds"].dt.hour
    table["y"] += np.random.default_rng(1).normal(size=len(table)) * 4 * hour
    found = bounds(table, 80, delay=delay)
    assert covered(table, found, 80)[24 * 60 :].groupby(hour).mean().between(75, 85).all()
    width = (found["combined-hi-80"] - found["combined-lo-80"]).groupby(hour).mean()
    assert width[23] > 5 * width[0]


def with_own_bounds(table, seed=0):
    """Expert `a` has an 80% interval that is sometimes upside down or absent, and `c` a 50% one that is too wide."""
    rng = np.random.default_rng(seed)
    reach = np.where(rng.random(len(table)) < 0.2, np.nan, rng.normal(3, 3, len(table)))
    own = {"a-lo-80": table["a"] - reach, "a-hi-80": table["a"] + reach}
    return table.assign(**own, **{"c-lo-50": table["c"] - 30, "c-hi-50": table["c"] + 30})


@given(st.integers(0, 1000), st.sampled_from(["mean", "ml-poly", "auto"]), st.booleans())
def test_bounds_never_cross_each_other_or_the_forecast(seed, rule, own):
    result = fc.combine(with_own_bounds(sample(seed), seed) if own else sample(seed), rule, level=[50, 79, 80, 99])
    found = result.intervals.to_numpy()[4:]
    ladder = np.column_stack([found[:, -2::-2], result.forecast[4:], found[:, 1::2]])
    assert (np.diff(ladder) >= 0).all()


@pytest.mark.parametrize("own", [False, True])
def test_the_future_the_unit_and_other_series_change_nothing(own):
    table = with_own_bounds(sample()) if own else sample()
    whole, numbers = bounds(table, delay="1D"), [name for name in table if name[0] in "yabcde" and name[1:] != "s"]
    numbers = [name for name in numbers if name not in ("cutoff", "b-confidence")]
    changed = table.copy()
    changed.loc[72:, "y"] += 50
    changed.loc[80:, EXPERTS] *= 2
    assert_allclose(bounds(changed, delay="1D")[:80], whole[:80], rtol=1e-12)
    assert_allclose(bounds(table.assign(**table[numbers] * 1e3), delay="1D"), whole * 1e3, rtol=1e-9)
    panel = pd.concat([changed.assign(unique_id=1), table.assign(unique_id=2)])
    assert_allclose(bounds(panel, delay="1D")[len(table) :], whole, rtol=1e-12)


def test_experts_who_know_the_risk_are_followed_and_overconfident_ones_are_not():
    rng = np.random.default_rng(0)
    spread = rng.choice([1.0, 8.0], 3000)
    table = pd.DataFrame({"y": 500 + spread * rng.normal(size=3000), "a": 500.0, "b": 500.0})
    rash = table.assign(**{"b-lo-80": 499.9, "b-hi-80": 500.1})
    wise = rash.assign(**{"a-lo-80": 500 - 1.2816 * spread, "a-hi-80": 500 + 1.2816 * spread})
    alone, misled, helped = (score(table["y"], *bounds(t, 80).T.to_numpy(), 80) for t in (table, rash, wise))
    assert helped < 1.03 * score(table["y"], wise["a-lo-80"], wise["a-hi-80"], 80) < 0.85 * alone
    assert misled < 1.02 * alone
    assert covered(table, bounds(rash, 80), 80).mean() == pytest.approx(80, abs=2)


def test_bounds_that_are_still_empty_change_nothing():
    table = with_own_bounds(sample())
    table.loc[:99, table.filter(regex="-(lo|hi)-").columns] = np.nan
    assert_allclose(bounds(table)[:100], bounds(sample())[:100], rtol=1e-12)


def test_there_are_no_bounds_without_evidence_or_without_a_forecast():
    found = bounds(pd.DataFrame({"y": [1.0, 3.0, 2.0, 2.0], "a": [2.0, 2.0, np.nan, 2.0]}))
    assert found.notna().all(axis=1).tolist() == [False, True, False, True]


def test_a_perfect_forecast_has_no_width():
    table = pd.DataFrame({"y": np.arange(1.0, 30), "a": np.arange(1.0, 30)})
    assert (bounds(table)[1:].sub(table["y"][1:], axis=0) == 0).all(axis=None)


@pytest.mark.parametrize("name", ["france", "new_york", "texas", "price_de", "price_fr"])
def test_real_pools_are_covered_in_every_season(real_data, name):
    table = pd.read_parquet(real_data / "pools" / f"{name}.parquet")
    found, block = bounds(table, rule="auto"), table.index // (90 * 24)
    for level in (80, 95):
        hits = covered(table, found, level)
        assert hits[block > 0].mean() == pytest.approx(level, abs=1)
        assert (hits.groupby(block).mean()[1:-1] - level).abs().max() < 6
