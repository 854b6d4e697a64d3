import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.report.findings import Findings
from fcombine.report.runs import run_rules
from fcombine.report.setup import Marks, Setup
from fcombine.report.sheet import Sheet


def evaluate(table, rules="ml-poly", **settings):
    return fc.evaluate(table, rules, **settings)


def test_a_clear_gain_is_stated_against_each_benchmark(daily):
    table = daily(400, high=(2, 2), low=(-3, 2), operator=(0, 5))
    table.loc[[100, 200], "low"] = np.inf
    with pytest.warns(fc.DataWarning):
        report = evaluate(table, outside="operator")
    headline, tone, sentences, cautions = report.verdict
    change = -report.summary().loc["ml-poly", "change"]
    assert (headline, tone) == (
        f"Combining helped: ml-poly's RMSE is {change:.1f}% lower than the best expert's.",
        "good",
    )
    for sentence, rival in zip(
        sentences[1:], ("hindsight, high", "plain mean", "outside forecast operator"), strict=False
    ):
        assert rival in sentence and "95% interval" in sentence and "luck" in sentence
    assert any("2 values set aside" in caution for caution in cautions)


def test_it_says_when_combining_did_not_help_and_labels_the_rule_picked_afterwards(daily):
    verdict = evaluate(daily(good=(0, 1), bad=(10, 3)), ["mean", "ml-poly"]).verdict
    assert verdict.headline.startswith("Combining did not help") and verdict.tone == "bad"
    assert verdict.sentences[-1].startswith("The best rule in hindsight was ml-poly")


def test_a_gain_on_few_rows_could_be_luck(daily):
    verdict = evaluate(daily(12, a=(0, 2), b=(0, 2), c=(0, 2)), "mean").verdict
    assert "could be luck" in verdict.headline and "only 12 forecast origins" in verdict.cautions[0]


def test_an_expert_awake_only_on_easy_days_is_not_the_best(daily):
    table = daily(steady=(0, 1), choosy=(0, 2))
    hard = table.index % 4 == 0
    table.loc[hard, "steady"] += 12
    table.loc[hard, "choosy"] = np.nan
    summary = evaluate(table).regret.set_index("name")
    assert summary.loc["choosy", "rmse"] < summary.loc["steady", "rmse"]
    assert summary.loc["steady", "note"] == "best expert in hindsight" and summary.loc["choosy", "regret"] > 0


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_rule_that_diverges_is_last_not_first(daily, fault):
    report = evaluate(daily(a=(1, 1), b=(-1, 3)))
    runs, y = report.sheet.runs, report.forecasts["y"]
    runs = replace(runs, forecasts=runs.forecasts | {"ml-poly": np.where(y.index == 50, fault, y)})
    with pytest.warns(fc.DataWarning, match="no finite forecast in 1 "):
        sheet = Sheet.of(runs, report.sheet.setup, Marks())
    broken = fc.Report(**vars(Findings.of(sheet)), sheet=sheet)
    assert broken.summary().loc["ml-poly", ["n", "rmse", "regret"]].tolist() == [200, np.inf, np.inf]
    assert "failed" in broken.verdict.headline and "hindsight was mean" in broken.verdict.sentences[0]
    assert "∞" in broken._repr_html_()


def test_mape_is_left_out_with_the_reason(daily):
    table = daily(a=(1, 1), b=(-1, 3))
    report = evaluate(table.assign(**{name: table[name] - 100 for name in ("y", "a", "b")}))
    assert report.regret["mape"].isna().all() and "zero or negative" in report.document.markdown()


def test_a_users_column_may_be_named_like_a_rule(daily):
    table = daily(mean=(3, 1), scored=(-1, 3))
    forecasts = evaluate(table).forecasts
    assert forecasts.columns.is_unique and forecasts["mean"].equals(table["mean"])
    np.testing.assert_allclose(forecasts["mean (rule)"], (table["mean"] + table["scored"]) / 2)


def test_the_order_of_rows_and_columns_changes_nothing(daily):
    table = daily(a=(1, 1), b=(-1, 3), c=(0, 2))
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    pd.testing.assert_frame_equal(evaluate(shuffled).summary(), evaluate(table).summary(), atol=1e-6)


def test_excluded_rows_are_neither_learnt_from_nor_scored(daily):
    table = daily(a=(1, 1), b=(-1, 3))
    exclude = table.index.isin(range(50, 80))
    spoilt = table.assign(y=table["y"] + 20 * exclude)
    pd.testing.assert_frame_equal(*(evaluate(t, exclude=exclude).summary() for t in (table, spoilt)))


def test_late_actuals_widen_the_test_and_void_the_bound_unless_interleaved(daily):
    table = daily(a=(1, 1), b=(-1, 3))
    late, turns = evaluate(table, delay="2D"), evaluate(table, delay="2D", interleave=True)
    assert late.sheet.overlap == 3 and "3 days ahead" in late.document.subtitle
    assert np.isnan(late.regret["bound"][0]) and turns.regret["slack"][0] > 0


def test_with_overlapping_horizons_the_peak_is_that_of_the_day_ahead_forecast():
    cutoffs = pd.date_range("2024-01-01 11:00", periods=20, freq="12h")
    table = pd.DataFrame(
        [(c, c + pd.Timedelta(hours=h), h) for c in cutoffs for h in range(1, 37)], columns=["cutoff", "ds", "h"]
    )
    y = 100.0 - abs(table["ds"].dt.hour - 18)
    table = table.assign(y=y, a=y + table.pop("h") / 100, b=y + 1)
    daily = evaluate(table).daily.set_index("name")
    assert daily.loc["a", "peak_bias"] == pytest.approx(0.19)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[:1],
        lambda table: table.drop(columns=["b", "ds"]),
        lambda table: table.assign(y=0.0, a=0.0, b=0.0),
        lambda table: table.assign(a=table["y"], b=table["y"]),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::fcombine.DataWarning")
def test_degenerate_tables_claim_no_gain(daily, change):
    report = evaluate(change(daily(30, a=(1, 1), b=(-1, 3))))
    assert report.verdict.tone == "unsure" and "nan" not in report.document.markdown()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"score_from": "2030-01-01"}, "no row is left to score: 30 before scoring starts"),
        ({"score_from": "03/04/2024"}, "a date like"),
        ({"score_from": "2024-13-01"}, "not a date"),
        ({"outside": "aa"}, "did you mean 'a'"),
        ({"switches": -1}, "switches must be"),
        ({"rules": "aggregating", "loss": "pinball:0.9"}, "aggregating"),
    ],
)
def test_wrong_settings_are_named(daily, settings, message):
    with pytest.raises(fc.InputError, match=message):
        evaluate(daily(30, a=(1, 1), b=(-1, 3)), **settings)


def test_default_rules_start_with_auto_and_suit_the_loss():
    assert [str(rule) for rule in Setup.parse().rules][:2] == ["auto", "mean"]
    assert "aggregating" in Setup.parse().described()["rules"]
    assert "aggregating" not in Setup.parse(loss="pinball:0.9").described()["rules"]


def test_a_light_run_gives_the_same_scores_and_findings_can_be_pickled(report):
    sheet = report.sheet
    with pytest.warns(fc.DataWarning):
        runs = run_rules(sheet.runs.table, sheet.setup, thorough=False)
    findings = pickle.loads(pickle.dumps(Findings.of(Sheet.of(runs, sheet.setup, Marks()))))
    pd.testing.assert_series_equal(findings.regret["regret"], report.regret["regret"])


def test_scoring_loads_no_plotting_library():
    code = "import sys, fcombine.report.evaluation; sys.exit('matplotlib' in sys.modules or 'arch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
