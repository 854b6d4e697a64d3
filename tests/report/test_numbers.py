"""The tables equal a computation from forecasts.csv that shares no code with the report."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.metrics import mean_pinball_loss
from statsmodels.stats.multitest import multipletests

import fcombine as fc
from fcombine.analysis.significance import diebold_mariano
from fcombine.report.comparisons import ratio_interval

EXPERTS, RULES = ["high", "low", "operator", "late"], ["ml-poly", "aggregating", "mean"]


@pytest.fixture(scope="module")
def rows(folder):
    table = pd.read_csv(folder / "forecasts.csv")
    for fault in pd.read_csv(folder / "tables/set_aside.csv").itertuples():
        table.loc[fault.row - 1, fault.column] = np.nan
    table["ds"] = pd.to_datetime(table["ds"], utc=True).dt.tz_convert("Europe/Paris")
    return table[table["scored"]]


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv").set_index("name")


def test_the_scored_rows(rows, load, folder):
    expected = load.index[load["ds"] >= "2024-03-11"].difference([*range(700, 706), 900])
    assert list(rows.index) == list(expected)
    left_out = json.loads((folder / "run.json").read_text(encoding="utf-8"))["scoring"]["left_out"]
    assert sorted(left_out.values()) == [1, 6, 7 * 24]


@pytest.mark.filterwarnings("ignore::fcombine.DataWarning")
def test_forecasts_and_weights_are_those_of_combine(folder, load):
    result = fc.combine(load, "ml-poly", horizon="1D", level=80)
    written, weights = pd.read_csv(folder / "forecasts.csv"), pd.read_csv(folder / "weights.csv")
    np.testing.assert_allclose(written[["ml-poly", "ml-poly-lo-80", "ml-poly-hi-80"]], result.table.iloc[:, -3:])
    np.testing.assert_allclose(weights[EXPERTS], result.weights[EXPERTS], atol=1e-12)
    assert not weights["correction"].any()


@pytest.mark.parametrize("name", EXPERTS + RULES)
def test_the_regret_table(rows, folder, name):
    found, error = table(folder, "regret").loc[name], (rows[name] - rows["y"]).dropna()
    best = ((rows["high"] - rows["y"]) ** 2)[error.index]
    expected = {
        "n": len(error),
        "rmse": np.sqrt((error**2).mean()),
        "mae": error.abs().mean(),
        "mape": 100 * (error.abs() / rows["y"]).mean(),
        "bias": error.mean(),
        "loss": (error**2).mean(),
        "regret": (error**2).sum() - best.sum(),
        "change": 100 * (np.sqrt((error**2).sum() / best.sum()) - 1),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
    assert found["kind"] == ("rule" if name in RULES else "expert")


def test_regret_against_the_mix_and_the_sequence(rows, folder):
    x, y, regret = rows[EXPERTS].to_numpy(), rows["y"].to_numpy(), table(folder, "regret")

    def mixed(powers):
        weights = np.exp(powers) * ~np.isnan(x)
        return ((np.nansum(weights * x, axis=1) / weights.sum(axis=1) - y) ** 2).mean()

    losses = (x - y[:, None]) ** 2
    cost = np.zeros((11, 4))
    for row in np.where(np.isnan(losses), losses[:, :1], losses):
        cost[1:] = np.minimum(cost[1:], cost[:-1].min(axis=1, keepdims=True))
        cost += row
    total = ((rows["ml-poly"] - y) ** 2).sum()
    convex = len(y) * minimize(mixed, np.zeros(4)).fun
    assert regret.loc["ml-poly", "regret_convex"] == pytest.approx(total - convex, rel=1e-5)
    assert regret.loc["ml-poly", "regret_switching"] == pytest.approx(total - cost.min())


@pytest.mark.parametrize("key", ["lead", "hour", "day", "period"])
def test_breakdowns(rows, folder, key):
    ds = rows["ds"].dt
    holiday = ds.strftime("%m-%d").isin(["04-01", "05-01", "05-08", "05-09"])
    groups = {
        "lead": ds.hour + 1,
        "hour": ds.strftime("%H:00"),
        "day": ds.day_name().mask(holiday, "Holiday"),
        "period": ds.tz_localize(None).dt.to_period("W").astype(str),
    }[key]
    found = pd.read_csv(folder / f"tables/by_{key}.csv").query("name == 'low'").set_index(key)
    own, best = ((rows[name] - rows["y"]) ** 2 for name in ("low", "high"))
    assert found["rmse"].to_dict() == pytest.approx((own.groupby(groups).mean() ** 0.5).to_dict())
    assert found["regret"].to_dict() == pytest.approx((own - best).groupby(groups).sum().to_dict())


@pytest.mark.parametrize("name", ["ml-poly", "late"])
def test_peak_and_energy_on_whole_days(rows, folder, name):
    days = [
        day for date, day in rows.groupby(rows["ds"].dt.date) if day[name].count() == 24 - (str(date) == "2024-03-31")
    ]
    peak, energy = (np.array([how(day[name]) - how(day["y"]) for day in days]) for how in (max, sum))
    off = np.array([day[name].idxmax() - day["y"].idxmax() for day in days])
    expected = {
        "days": len(days),
        "peak_mae": np.abs(peak).mean(),
        "peak_bias": peak.mean(),
        "peak_hour_mae": np.abs(off).mean(),
        "peak_hour_hits": 100 * (off == 0).mean(),
        "energy_mae": np.abs(energy).mean(),
    }
    assert table(folder, "tables/daily").loc[name, list(expected)].to_dict() == pytest.approx(expected)


def test_interval_scores(rows, folder):
    y, low, high = rows["y"], rows["ml-poly-lo-80"], rows["ml-poly-hi-80"]
    expected = {
        "coverage": 100 * y.between(low, high).mean(),
        "width": (high - low).mean(),
        "pinball": (mean_pinball_loss(y, low, alpha=0.1) + mean_pinball_loss(y, high, alpha=0.9)) / 2,
        "interval_score": (high - low + 10 * (y - y.clip(low, high)).abs()).mean(),
    }
    found = table(folder, "tables/intervals").query("level == 80").iloc[0]
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_significance_is_tested_on_sums_per_origin(rows, folder):
    found = table(folder, "tables/significance")
    shared = rows.dropna(subset="late")
    ours, theirs = (((shared[n] - shared["y"]) ** 2).groupby(shared["ds"].dt.date).sum() for n in ("ml-poly", "late"))
    assert found.loc["late", "origins"] == len(ours)
    assert found.loc["late", "difference"] == pytest.approx((ours - theirs).mean())
    assert found.loc["late", "statistic"] == pytest.approx(diebold_mariano(ours, theirs).statistic)
    family = found.query("family == 'verdict'")
    assert set(family.index) == {"high", "mean", "operator"}
    np.testing.assert_allclose(family["p_holm"], multipletests(family["p_value"], method="holm")[1])
    assert found.loc["ml-poly", "p_set"] > 0.1 > found.loc["operator", "p_set"]


def test_the_test_keeps_its_size_and_its_interval_covers_the_true_ratio():
    rng, runs, days = np.random.default_rng(1), 400, 365
    errors = rng.normal(size=(days + 50, 2, runs))
    for day in range(1, len(errors)):
        errors[day] += 0.7 * errors[day - 1]
    a, b = errors[50:, 0] ** 2, errors[50:, 1] ** 2
    assert np.mean([diebold_mariano(a[:, i], b[:, i]).p_value < 0.05 for i in range(runs)]) < 0.075
    ends = np.array([ratio_interval(diebold_mariano(a[:, i] / 2, b[:, i]), b[:, i].mean()) for i in range(runs)])
    assert 0.92 < np.mean((ends[:, 0] < 0.5) & (ends[:, 1] > 0.5)) < 0.99


@pytest.mark.filterwarnings("ignore::fcombine.DataWarning")
def test_the_loss_without_an_expert_is_that_of_a_run_without_its_column(rows, folder, load):
    forecast = fc.combine(load.drop(columns="high"), "ml-poly", horizon="1D").forecast[rows.index]
    found = table(folder, "tables/contributions")
    assert found.loc["high", "loss_without"] == pytest.approx(((forecast - rows["y"]) ** 2).mean())


@pytest.mark.filterwarnings("ignore::fcombine.DataWarning")
def test_certificates_are_in_the_regret_table(folder, load, report):
    regret, certificate = table(folder, "regret"), fc.combine(load, "aggregating", horizon="1D").certificate
    found = regret.loc["aggregating", ["certified_regret", "bound", "slack", "outside_range"]]
    assert list(found) == pytest.approx([certificate.regret, certificate.bound, certificate.slack, certificate.outside])
    assert regret.loc["mean", "certificate"] == "none" and np.isnan(regret.loc["mean", "bound"])
    low, high = report.sheet.runs.ranges["aggregating"]
    assert ((load["y"] < low) | (load["y"] > high)).drop(900).sum() == certificate.outside
