"""A panel's numbers are those of its series, each run alone; and the ranking across them is honest."""

import json

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.report.panel import batches, driver, figures, result
from fcombine.report.panel.ranking import margin
from fcombine.report.panel.scoring import _relative, swings
from fcombine.report.setup import Setup

RULE = "ml-poly"
ERRORS = ["n", "rmse", "mae", "mape", "bias", "loss", "regret", "change", "weight"]


def test_each_series_scores_as_it_does_alone(panel):
    panel.loc[panel["unique_id"] == "north", ["y", "a", "b", "c"]] -= 100  # so that it alone has no MAPE
    report = fc.evaluate(panel, RULE, score_from="2021-01-10")
    for name in (panel["unique_id"].iloc[0], panel["unique_id"].iloc[-1]):
        alone = fc.evaluate(panel[panel["unique_id"] == name], RULE, score_from="2021-01-10")
        got = report.scores[report.scores["unique_id"] == name].set_index("name")[ERRORS]
        pd.testing.assert_frame_equal(got, alone.regret.set_index("name").loc[got.index, ERRORS], rtol=1e-9, atol=1e-9)
        pd.testing.assert_frame_equal(report.forecasts.loc[alone.forecasts.index], alone.forecasts, check_dtype=False)
        pd.testing.assert_frame_equal(report.weights.loc[alone.weights.index], alone.weights, check_dtype=False)
        row = report.by_series.set_index("unique_id").loc[name]
        assert row["best_expert"] == alone.sheet.best
        assert row["coverage_80"] == pytest.approx(alone.intervals["coverage"][0])
    pd.testing.assert_frame_equal(report.series(name).regret, alone.regret)
    assert report.forecasts.index.equals(panel.index)


def test_the_ranking_is_the_geometric_mean_and_ignores_size(panel):
    full = panel.dropna()
    report = fc.evaluate(full, RULE)
    errors = report.forecasts[[RULE, "a", "b", "c"]].sub(full["y"], axis=0) ** 2
    rmse = errors.groupby(full["unique_id"]).mean() ** 0.5
    ratios = rmse[RULE] / rmse[["a", "b", "c"]].min(axis=1)
    row = report.regret.set_index("name").loc[RULE]
    assert row["change"] == pytest.approx(100 * (ratios.prod() ** (1 / 6) - 1))
    assert (row["wins"], row["n"]) == ((ratios < 1).sum(), len(full))
    assert row["rmse"] == pytest.approx(errors[RULE].mean() ** 0.5)
    assert list(report.by_series["unique_id"]) == list(ratios.sort_values(ascending=False).index)
    against = report.comparisons.set_index("name")["change"]
    assert against["b"] == pytest.approx(100 * ((rmse[RULE] / rmse["b"]).prod() ** (1 / 6) - 1))
    unit = np.where(full["unique_id"] == "north", 1e9, 1.0)
    rescaled = fc.evaluate(full.assign(**{name: full[name] * unit for name in "yabc"}), RULE)
    assert list(rescaled.regret["change"]) == pytest.approx(list(report.regret["change"]))


def test_batches_change_no_number(panel, monkeypatch, same):
    together = fc.evaluate(panel, RULE)
    monkeypatch.setattr(batches, "BATCH_SECONDS", 1e-6)
    apart = fc.evaluate(panel, RULE)
    assert (len(together.results.pieces), len(apart.results.pieces)) == (1, 6)
    same(apart, together)
    assert apart.results.digest == together.results.digest != fc.evaluate(panel[1:], RULE).results.digest


def test_the_interval_allows_for_series_that_move_together():
    """Two equally good forecasters whose errors are shared by 20 series."""
    rng, setup, series, rows = np.random.default_rng(2), Setup.parse("mean"), 20, 100
    group, stretch = np.arange(series).repeat(rows), np.tile(np.arange(rows) // 10, series)
    covered = []
    for _ in range(200):
        losses = ((rng.normal(size=(rows, 2)) + 0.5 * rng.normal(size=(series, rows, 2))) ** 2).reshape(-1, 2)
        found = _relative("best", losses[:, :1], losses[:, 1], setup, group, stretch)
        logs, swing = found["log_best"][:, 0], np.hstack([found[name] for name in swings("best")])
        covered.append([abs(logs.mean()) < margin(logs, each) for each in (swing, None)])
    over_time, as_independent = np.mean(covered, axis=0)
    assert 0.9 < over_time < 0.99
    assert as_independent < 0.5


def test_the_verdict_follows_the_evidence(panel):
    assert fc.evaluate(panel, RULE, score_from="2021-02-01").verdict.headline.startswith("Combining helped: across 6")
    biased = fc.evaluate(panel.assign(b=panel["b"] * 1.2), ["mean", RULE], score_from="2021-02-01").verdict
    assert biased.headline.startswith("Combining did not help") and biased.tone == "bad"
    assert any(sentence.startswith(f"The best rule in hindsight was {RULE}") for sentence in biased.sentences)


def test_a_store_is_ranked_on_what_it_issued(panel, tmp_path):
    store = fc.Store.create(tmp_path / "store", rule=RULE, history=panel[panel["ds"] < "2021-03-01"])
    issued = []
    for day in pd.date_range("2021-03-01", periods=2):
        issued.append(store.forecast(panel[panel["ds"] == day].drop(columns="y")))
        store.observe(panel[panel["ds"] == day][["unique_id", "ds", "y"]])
    report = fc.evaluate(store, "mean")
    errors = pd.concat(issued).merge(panel[["unique_id", "ds", "y"]].rename(columns={"y": "actual"}))
    mae = (errors["combined"] - errors["actual"]).abs().groupby(errors["unique_id"]).mean()
    assert report.scores.query("name == 'combined'").set_index("unique_id")["mae"].to_dict() == pytest.approx(dict(mae))
    assert report.rule == "combined" and "really issued" in " ".join(report.verdict.cautions)


def test_few_origins_fall_back_on_the_spread_of_the_series(panel):
    report = fc.evaluate(panel[panel["ds"] < "2021-01-06"], RULE)
    logs = np.log1p(report.by_series["change"] / 100)
    high = 100 * np.expm1(logs.mean() + 2.5706 * logs.sem())
    assert report.regret.set_index("name").loc[RULE, "change_high"] == pytest.approx(high, rel=1e-4)
    assert "take the series as independent" in " ".join(report.verdict.cautions)


def test_a_perfect_expert_in_one_series_does_not_decide_the_panel(panel, quiet):
    panel.loc[panel["unique_id"] == "north", ["y", "a"]] = 0.0
    report = fc.evaluate(panel, "mean")
    assert report.by_series.loc[0, ["unique_id", "change"]].tolist() == ["north", np.inf]
    assert np.isfinite(report.regret["change"]).all()
    assert "count that as 10 times" in " ".join(report.verdict.cautions)


def test_an_infinite_loss_is_not_capped():
    losses, places = np.array([[np.inf, 1e9], [1.0, 1.0]]), np.array([0, 0])
    found = _relative("best", losses, np.ones(2), Setup.parse("mean"), places, places)
    assert found["log_best"][0].tolist() == [np.inf, np.log(10)]


def test_an_expert_of_one_series_is_not_the_best_for_all(panel):
    panel["local"] = (panel["y"] + 0.5).where(panel["unique_id"] == "north")
    report = fc.evaluate(panel, RULE)
    assert report.expert != "local"
    assert report.regret.set_index("name").loc["local", ["series", "best_in"]].tolist() == [1, 1]


def test_bad_series_are_left_out_and_the_rest_unchanged(panel, same):
    panel["cutoff"] = panel["ds"] - pd.Timedelta("1D")
    inside = panel[panel["unique_id"] == "007"].assign(unique_id="in-sample", cutoff=lambda rows: rows["ds"])
    blank = panel[panel["unique_id"] == "007"].assign(unique_id="blank", y=np.nan)
    with pytest.warns(fc.DataWarning, match="left out"):
        report = fc.evaluate(pd.concat([inside, panel, blank], ignore_index=True), RULE)
    assert "in-sample" in report.skipped["in-sample"] and "90 with no actual" in report.skipped["blank"]
    same(report.scores, fc.evaluate(panel, RULE).scores)
    assert report.forecasts.index.equals(pd.RangeIndex(90, 180 + len(panel)))
    assert "Left out: 2 of 8 series" in report.verdict.cautions[0]
    with pytest.raises(fc.InputError, match="was left out, because"):
        report.series("blank")


def test_a_fault_of_the_settings_is_one_refusal(panel):
    hourly = panel.assign(ds=pd.Timestamp("2021-01-01") + (panel["ds"] - panel["ds"].min()) / 24)
    with pytest.raises(fc.InputError, match=r"^the table has several rows a day"):
        fc.evaluate(hourly, RULE)
    with pytest.raises(fc.InputError, match="unknown outside forecast"):
        fc.evaluate(panel, RULE, outside="d")
    with pytest.raises(fc.InputError, match="both as a number and as text"):
        fc.evaluate(panel.assign(unique_id=panel["unique_id"].astype(object).replace({"north": 7, "007": "7"})), RULE)
    with pytest.raises(fc.InputError, match="jobs must be"):
        fc.evaluate(panel, RULE, jobs=0)


def test_a_fault_of_every_series_is_found_without_trying_them_all(panel, small_batches, monkeypatch):
    tried, perform = [], driver.perform
    monkeypatch.setattr(driver, "_FAULTS_TO_GIVE_UP", 2)
    monkeypatch.setattr(driver, "perform", lambda *arguments: tried.append(1) or perform(*arguments))
    with pytest.raises(fc.InputError, match="start of scoring must be a date"):
        fc.evaluate(panel, RULE, score_from="March")
    assert len(tried) == 2


def test_each_series_gets_its_own_weather(loads, same):
    long = loads.melt("ds", var_name="unique_id", value_name="y")
    noise = np.random.default_rng(3).normal(size=len(long))
    weather = long.assign(cutoff=long["ds"] - pd.Timedelta("2D"), heat=long["y"] + noise).drop(columns="y")
    report = fc.backtest(long, weather=weather, experts="arx", rules=RULE)
    own = {"weather": weather.query("unique_id == 'w'"), "experts": "arx", "rules": RULE}
    same(report.forecasts.query("unique_id == 'w'"), fc.backtest(long, series="w", **own).forecasts)


def test_the_folder(panel, tmp_path, monkeypatch, same):
    report, out = fc.evaluate(panel, RULE, outside="b"), tmp_path / "deep" / "er" / "report"
    report.write(out)
    assert {"name", "kind", "n", "rmse", "mae", "mape", "loss", "regret"} < set(pd.read_csv(out / "regret.csv"))
    same(fc.read_table(out / "forecasts.csv").drop(columns="scored"), report.forecasts.drop(columns="scored"))
    assert sorted(path.stem for path in (out / "figures").iterdir()) == ["coverage", "ranking", "series"]
    assert json.loads((out / "run.json").read_text())["verdict"]["headline"] == report.verdict.headline
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b>süd" not in page and "&lt;b&gt;süd" in page
    assert "\n'=SUM(A1)," in (out / "tables" / "series.csv").read_text(encoding="utf-8")
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())

    monkeypatch.setattr(result, "MOST_CSV_ROWS", 100)
    monkeypatch.setattr(figures, "MOST_NAMED", 3)
    report.write(out)
    assert not (out / "forecasts.csv").exists()
    same(pd.read_parquet(out / "weights"), report.weights)


def test_a_backtest_of_each_series_is_as_if_alone(loads, same):
    settings = {"experts": ["naive", "autoreg"], "rules": RULE}
    with pytest.warns(fc.DataWarning, match="series 'dead': left out"):
        report = fc.backtest(loads.assign(dead=[1.0] * 2 + [np.nan] * 88), series="all", **settings)
    alone = fc.backtest(loads[["ds", "v"]], **settings)
    same(report.forecasts.query("unique_id == 'v'"), alone.forecasts)
    pd.testing.assert_frame_equal(report.series("v").regret, alone.regret)
    assert list(report.skipped) == ["dead"] and len(report.by_series) == 3
