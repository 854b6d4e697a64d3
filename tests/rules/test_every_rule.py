"""What the contract suite leaves open: options, refusals, newcomers, long runs and real files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fcombine as fc
from fcombine.engine import contract
from fcombine.rules import RULES, get_rule

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
CLASSICS = [name for name in RULES if name != "auto"]
LEARNERS = [name for name in CLASSICS if name not in ("mean", "median", "trimmed-mean")]


@pytest.mark.parametrize(
    "rule",
    [
        "aggregating:range=envelope",
        "vee:budget=10,forgetting=0.9",
        "fixed-share:gradient=false",
        "ftrl:regulariser=quadratic",
        "ridge:forgetting=0.9",
        "ewa:forgetting=0.9,gradient=false",
        "prod:eta=0.2",
    ],
)
def test_options_that_are_free_of_units_keep_the_contract(rule):
    contract.check_rule(rule)
    assert get_rule(str(get_rule(rule))) == get_rule(rule)


def test_rates_by_name_follow_the_experts_as_they_join():
    rule, table = get_rule("ml-prod:eta=e:0.5/a:0.1,prior=a:2/b:1"), contract.sample()
    contract.stepping_equals_replaying(rule, table)
    contract.permuting_permutes(rule, table)


def test_range_columns_are_not_experts():
    table = contract.sample()[["y", "a", "c"]].assign(cap=200.0)
    by_column, fixed = fc.combine(table, "vee:low=0,high=cap"), fc.combine(table[["y", "a", "c"]], "vee:low=0,high=200")
    assert list(by_column.weights) == ["a", "c"]
    assert_allclose(by_column.forecast, fixed.forecast)


@pytest.mark.parametrize(
    ("rule", "loss", "message"),
    [
        ("ewa:eta=0", None, "eta must be positive"),
        ("ewa:forgetting=1.5", None, "forgetting must be above 0 and at most 1"),
        ("fixed-share:alpha=1", None, "alpha must be from 0 to under 1"),
        ("prod:eta=0.6", None, "at most 0.5"),
        ("prod:scale=-1", None, "scale must be positive"),
        ("ml-prod:eta=0.1/0.9", None, "at most 0.5"),
        ("ml-prod:eta=0.1/0.2/0.3", None, "one for each expert"),
        ("ml-prod:eta=z:0.1", None, "eta names 'z'"),
        ("vee:low=1,high=1", None, "high must be above low"),
        ("vee:eta=1,budget=5", None, "left out where eta is given"),
        ("vee:range=wide", None, "dynamic or envelope"),
        ("vee:high=cap", None, "'cap'"),
        ("vee", "pinball:0.9", "cannot aim at a quantile"),
        ("aggregating", "percentage", "square, log or absolute"),
        ("aggregating:budget=3", None, "unless the loss is absolute"),
        ("aggregating:range=envelope", "log", "the range 0 to 1"),
        ("ridge", "log", "outside 0 to 1"),
        ("ridge:penalty=0", None, "penalty must be positive"),
        ("ftrl:regulariser=l1", None, "entropic or quadratic"),
        ("ogd:decay=2", None, "from 0 to 1"),
        ("trimmed-mean:trim=0.7", None, "from 0 to 0.5"),
    ],
)
def test_refusals(rule, loss, message):
    with pytest.raises(fc.InputError, match=message):
        fc.replay([0.5], [[0.2, 0.7]], rule, loss)


@pytest.mark.parametrize("rule", LEARNERS)
def test_a_newcomer_earns_weight(rule):
    rng = np.random.default_rng(0)
    y = 5e4 + rng.normal(0, 5e3, 900)
    table = pd.DataFrame(y[:, None] + rng.normal(0, [900, 1000, 100], (900, 3)), columns=["a", "b", "new"]).assign(y=y)
    table.loc[:300, "new"] = np.nan
    assert fc.combine(table, rule).weights["new"].iloc[-50:].mean() > 0.7


@pytest.mark.parametrize(
    "rule",
    [*LEARNERS, "ewa:eta=1e6", "vee:eta=100", "fixed-share:eta=1e6,alpha=0", "ftrl:eta=1e9,regulariser=quadratic"]
    + [f"{name}:forgetting=0.5" for name in ("ewa", "ml-ewa", "ftrl", "ogd", "ridge", "vee", "ftl")],
)
def test_a_long_perfect_spell_and_then_the_leader_asleep(rule):
    y, x = np.full(6000, 10.0), np.tile([10.0, 13.0, 19.0], (6000, 1))
    x[2000:4000], x[5000:, 0] = 10.0, np.nan
    result = fc.replay(y, x, rule)
    assert np.isfinite(result.weights).all()
    assert np.abs(result.forecast - 10).max() < 20


@pytest.fixture(scope="module")
def survey(real_data):
    return fc.read_table(real_data / "forecasts" / "spf_unemployment.csv")


@pytest.mark.parametrize("rule", CLASSICS)
def test_survey_of_forecasters(survey, rule):
    result = fc.combine(survey, rule, delay="1Q", interleave=True)
    errors = result.table[["combined", *result.weights]].sub(result.table["y"], axis=0).abs()
    assert result.forecast.notna().all()
    assert errors["combined"].mean() < 1.5 * errors.iloc[:, 1:].mean(axis=1).mean()
    assert result.certificate.status != "broken"


@pytest.mark.parametrize("rule", [name for name in CLASSICS if name != "ridge"])
def test_probabilities(real_data, rule):
    result = fc.combine(real_data / "forecasts" / "nfl_538.csv", rule, "log", interleave=True)
    losses = result.loss.value(result.table[["y"]], result.table[["combined", "elo", "qb_elo"]]).mean(axis=0)
    assert losses[0] < 1.02 * losses[1:].min()
    assert result.certificate.status != "broken"
