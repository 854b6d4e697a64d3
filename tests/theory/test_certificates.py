from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fcombine as fc
from fcombine.losses import LOSSES
from fcombine.theory import bounds

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
PAPER = "adapt-ml-prod:scale=1,gradient=false"


def coins(rounds=400, means=(0.2, 0.5, 0.6), seed=0):
    """Losses as forecasts of 0, under absolute loss."""
    return np.zeros(rounds), (np.random.default_rng(seed).random((rounds, len(means))) < means) * 1.0


def excess(result, losses):
    return result.forecast[:, None] - losses


def day_ahead(days=30, seed=0):
    rng = np.random.default_rng(seed)
    ds = pd.date_range("2021-10-15", periods=24 * days, freq="h", tz="Europe/Paris")
    y = 100 + rng.normal(0, 5, len(ds))
    return pd.DataFrame({"ds": ds, "y": y, "a": y + rng.normal(0, 2, len(ds)), "b": y + rng.normal(3, 5, len(ds))})


def test_a_fixed_range_gives_vovks_bound_in_the_datas_units():
    table = day_ahead()
    result = fc.replay(table["y"], table[["a", "b"]], "aggregating:low=50,high=150")
    regret = (
        ((result.forecast - table["y"]) ** 2).to_numpy()[:, None] - table[["a", "b"]].sub(table["y"], axis=0) ** 2
    ).cumsum()
    certificate = result.certificate
    assert (certificate.status, certificate.quantity, certificate.outside) == ("holds", "regret in square loss", 0)
    assert_allclose(certificate.path["regret"], regret.max(axis=1))
    assert_allclose(certificate.path["bound"], 100**2 * np.log(2) / 2)
    assert_allclose(certificate.experts[["regret", "loss_regret"]].T, [regret.iloc[-1]] * 2)
    assert certificate.slack == pytest.approx(certificate.bound - certificate.regret)
    assert "Theorem 2" in str(certificate)
    assert "expert 'a'" in str(certificate)


def test_vee_has_the_papers_bound():
    y, x = coins()
    certificate = fc.replay(y, x, "vee:eta=0.5,low=0,high=1,prior=2/1/1").certificate
    total = (np.log([2, 4, 4]) + 0.5 * x.sum(axis=0)) / (2 * np.log(2 / (1 + np.exp(-0.5))))
    assert_allclose(certificate.experts["bound"], total - x.sum(axis=0))


def test_ml_prod_has_the_papers_bound_on_confidence_regret():
    y, x = coins()
    confidence, rates = np.random.default_rng(1).uniform(0.1, 1, x.shape), np.array([0.5, 0.1, 0.2])
    result = fc.replay(y, x, "ml-prod:eta=0.5/0.1/0.2,scale=1,gradient=false", "absolute", confidence)
    r = confidence * excess(result, x)
    assert result.certificate.quantity.startswith("confidence regret")
    assert_allclose(result.certificate.experts["regret"], r.sum(axis=0))
    assert_allclose(result.certificate.experts["bound"], np.log(3) / rates + rates * (r**2).sum(axis=0))


def test_adapt_ml_prod_has_the_papers_bound_and_its_consequences():
    y, x = coins()
    result = fc.replay(y, x, PAPER, "absolute")
    r = excess(result, x)
    rates = np.minimum(0.5, np.sqrt(np.log(3) / (1 + (r**2).cumsum(axis=0) - r**2)))
    tuning = np.log1p((rates[:-1] / rates[1:] - 1).sum() / np.e) / rates[-1]
    assert_allclose(result.certificate.experts["bound"], np.log(3) / 0.5 + (rates * r**2).sum(axis=0) + tuning)
    best, largest, (a, b) = r[:, 0], np.abs(r).max(), bounds.second_order_constants(3, 400)
    expected = [
        a * np.sqrt(best @ best) + b,
        largest * bounds.small_excess_bound(-best[best < 0].sum() / largest, a, b / largest),
        bounds.cumulative_risk_bound(best.sum(), best @ best, 3, 0.1),
        bounds.iid_expected_bound(0.3, a, b),
        bounds.iid_probable_bound(0.3, a, b, 0.1),
    ]
    assert_allclose(result.certificate.consequences(gap=0.3, delta=0.1)["bound"], expected)
    scaled = fc.replay(y, 50 * x, PAPER.replace("=1", "=50"), "absolute").certificate
    assert_allclose(scaled.consequences(gap=15, delta=0.1)["bound"], np.multiply(50, expected))


def test_consequences_that_do_not_follow_say_why():
    y, x = coins()
    certificate = fc.replay(y, x * np.arange(1, 401)[:, None], "adapt-ml-prod", "absolute").certificate
    found = certificate.consequences(gap=0.3)
    assert certificate.regret < certificate.bound < found["bound"].iloc[0] < found["bound"].iloc[1]
    assert found["bound"].isna().tolist() == (found["reason"] != "").tolist() == [False, False, True, True, True]
    assert "beyond the scale" in certificate.consequences(scale=1).loc["cumulative risk", "reason"]
    assert fc.replay(y, x, "ewa", "absolute").certificate.consequences(scale=1)["bound"].count() == 1
    assert fc.replay(y, x, PAPER, "absolute").certificate.consequences()["bound"].count() == 3
    with pytest.raises(fc.InputError, match="delta is a probability"):
        certificate.consequences(delta=5)


@pytest.mark.parametrize(
    ("rule", "loss", "reason"),
    [
        ("mean", "square", "learns nothing"),
        ("auto", "square", "no theorem"),
        ("fixed-share", "square", "both eta and alpha"),
        ("ewa:forgetting=0.9", "square", "forgets"),
        ("prod:scale=0.01", "square", "beyond scale=0.01"),
        ("aggregating:eta=5", "square", "eta is above 2"),
        ("aggregating:low=-1,high=2", "absolute", "vee takes any actual"),
    ],
)
def test_a_failed_assumption_gives_no_bound(rule, loss, reason):
    certificate = fc.replay(*coins(), rule, loss).certificate
    assert certificate.status == "none"
    assert reason in certificate.reason
    assert reason in str(certificate)
    assert np.isnan([certificate.bound, certificate.slack]).all()
    assert certificate.path["bound"].isna().all()
    assert certificate.experts["bound"].isna().all()
    assert certificate.consequences(gap=0.001)["bound"].drop("cumulative risk").isna().all()


def test_certain_and_wrong_under_log_loss():
    assert fc.replay([0, 0], [[0, 1]] * 2, "aggregating", "log").certificate.status == "holds"
    assert "certain and wrong" in fc.replay([0, 1] * 2, [[0, 1]] * 4, "aggregating", "log").certificate.reason


def test_a_users_constants_are_checked_in_every_round():
    y, x = np.array([1.0, 0.0] * 20), np.tile([0.2, 0.7], (40, 1))
    honest = fc.Loss.custom("brier", lambda y, f: 2 * (y - f) ** 2, lambda y, f: 4 * (f - y), c=1.0, eta=1.0)
    del LOSSES["brier"]
    certificate = fc.replay(y, x, "aggregating:low=0,high=1", honest).certificate
    assert (certificate.status, certificate.bound) == ("holds", pytest.approx(np.log(2)))
    hopeful = replace(honest, c=0.1, eta=10.0)
    assert "not realisable" in fc.replay(y, x, "aggregating:low=0,high=1", hopeful).certificate.reason


def test_a_bound_above_the_trivial_one_is_vacuous():
    short, long = (fc.replay(*coins(rounds), "prod:eta=0.05,scale=1", "absolute").certificate for rounds in (10, 400))
    assert (short.status, long.status) == ("vacuous", "holds")
    assert "vacuous" in str(short)


@pytest.mark.parametrize("rule", ["aggregating", "vee", "adapt-ml-prod", "ewa", "ogd", "ml-poly"])
def test_day_ahead_is_the_sum_of_the_hours_without_the_repeated_one(rule):
    table = day_ahead()
    table.loc[100:130, "y"] = np.nan
    certificate = fc.combine(table.sample(frac=1, random_state=0), rule, horizon="1D").certificate
    learnt = table[~table["ds"].dt.tz_localize(None).duplicated()].dropna()
    hours = [
        fc.replay(rows["y"], rows[["a", "b"]], rule).certificate for _, rows in learnt.groupby(learnt["ds"].dt.hour)
    ]
    assert certificate.rounds == len(learnt) == len(table) - 32
    learners = certificate.learners.sort_values("lead")
    assert_allclose(learners[["regret", "bound"]], [(hour.regret, hour.bound) for hour in hours])
    assert_allclose(certificate.path.iloc[-1], [certificate.regret, certificate.bound, certificate.slack])
    assert certificate.path.index.tolist() == table["ds"].tolist()


@pytest.mark.parametrize(
    ("options", "failing"), [({"delay": "1D"}, 24), ({"origin": "10:00"}, 14), ({"by": "none"}, 1)]
)
def test_late_actuals_need_interleaved_learners(options, failing):
    table = day_ahead(days=12)
    certificate = fc.combine(table, "aggregating", horizon="1D", **options).certificate
    assert certificate.status == "none"
    assert "interleave" in certificate.reason
    assert certificate.learners["bound"].isna().sum() == failing
    interleaved = fc.combine(table, "aggregating", horizon="1D", interleave=True, **options).certificate
    assert interleaved.bound == pytest.approx(len(interleaved.learners) * np.log(2) / 2)
    assert interleaved.regret <= interleaved.bound


def test_a_panel_adds_up_its_series():
    parts = [day_ahead(days, seed=days).assign(unique_id=f"zone {days}") for days in (5, 9)]
    whole, *alone = (fc.combine(table, "prod", horizon="1D").certificate for table in (pd.concat(parts), *parts))
    assert_allclose(whole.experts, alone[0].experts + alone[1].experts)
    assert whole.learners["unique_id"].value_counts().to_dict() == {"zone 5": 24, "zone 9": 24}


def test_nothing_to_certify():
    certificate = fc.replay([np.nan], [[1.0, 2.0]], "vee").certificate
    assert (certificate.status, certificate.rounds) == ("none", 0)


@pytest.mark.parametrize(
    "rule", ["aggregating", "vee", "wmc", "prod", "adapt-ml-prod", "ewa", "ftrl", "ogd", "ml-poly"]
)
def test_rounding_breaks_no_bound_in_degenerate_pools(rule):
    table = day_ahead().assign(twin=lambda t: t["a"], perfect=lambda t: t["y"])
    for experts in (["a"], ["a", "twin"], ["perfect"], ["perfect", "a"]):
        for level in (-100, 0, 1e9):
            certificate = fc.replay(table["y"] + level, table[experts] + level, rule).certificate
            assert certificate.status in ("holds", "vacuous")
