import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fcombine as fc
from fcombine.cli import main
from fcombine.report import quality


def test_the_command_writes_a_folder_and_will_not_replace_a_file_of_the_users(daily, tmp_path):
    daily(30, a=(1, 1), b=(-1, 3)).to_csv(tmp_path / "sales.csv", index=False)
    arguments = ["report", str(tmp_path / "sales.csv"), "--rule", "ml-poly", "--forecast", "b", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0 and "outside forecast b" in result.stdout and "report.html" in result.stderr
    assert json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))["settings"]["title"] == "sales"

    (tmp_path / "summary.md").write_text("my notes")
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2 and "summary.md" in result.stderr and not result.stdout
    assert (tmp_path / "summary.md").read_text() == "my notes"


def test_the_hash_follows_the_data_not_the_file(daily, tmp_path):
    def digest(source):
        return json.loads(quality.record(fc.evaluate(source, "mean")))["data"]["sha256"]

    table = daily(20, a=(1, 1), b=(-1, 3)).round({"y": 2, "a": 2, "b": 2})
    table.to_csv(tmp_path / "table.csv", index=False)
    assert digest(tmp_path / "table.csv") == digest(table) != digest(table.assign(a=table["a"] + 0.01))


@pytest.mark.filterwarnings("ignore::fcombine.DataWarning")
def test_a_backtest_states_its_exclusions_failures_and_assumptions(daily):
    class Flaky:
        def predict(self, history, future):
            if len(history) % 10 == 0:
                raise RuntimeError("no licence")
            return np.full(len(future), history["y"].mean())

    series = daily(120, heat=(0, 9), vendor=(0, 3))
    report = fc.backtest(
        series, experts=["naive", Flaky()], rules="ml-poly", covariates="heat", forecasts="vendor", jobs=1,
        exclude="2024-03-01/2024-03-10", score_from="2024-02-01", cache=False,
    )  # fmt: skip
    scored = report.forecasts.query("scored")["ds"]
    assert scored.min() == pd.Timestamp("2024-02-01") and not scored.between("2024-03-01", "2024-03-10").any()
    facts = " ".join(report.document.sections[-1].blocks[0])
    assert all(words in facts for words in ("10 in an excluded period", "no licence", "known in advance: heat"))
    assert "outside forecast vendor" in report.verdict.sentences[1] and "heat" in " ".join(report.verdict.cautions)
    assert json.loads(quality.record(report))["settings"]["study"]["covariates"] == ["heat"]


@pytest.mark.filterwarnings("ignore::fcombine.DataWarning")
def test_a_store_is_scored_on_what_it_issued(daily, tmp_path):
    table = daily(30, a=(1, 1), b=(-4, 3))
    store = fc.Store.create(tmp_path / "load.db", rule="ml-poly", history=table[:2])
    with pytest.raises(fc.InputError, match="nothing to score"):
        fc.evaluate(store)
    # No actual arrives until the end, so the store cannot learn as a replay does.
    issued = pd.concat([store.forecast(table[day : day + 1].drop(columns="y")) for day in range(2, 12)])["combined"]
    store.observe(table[["ds", "y"]][2:12])
    report = fc.evaluate(tmp_path / "load.db", "ml-poly")
    summary = report.summary()
    assert summary.loc["combined", "n"] == 10 and "combined" in report.verdict.headline
    assert summary.loc["combined", "mae"] == pytest.approx(np.abs(issued.to_numpy() - table["y"][2:12]).mean())
    assert "really issued" in " ".join(report.verdict.cautions) and np.isnan(report.regret["bound"][0])
    with pytest.raises(fc.InputError, match="leave out 'level'"):
        fc.evaluate(store, level=50)


@pytest.mark.parametrize("stated", [False, True], ids=["made cutoffs", "stated cutoffs"])
def test_with_actuals_on_time_the_replay_of_a_stores_rule_is_what_it_issued(daily, tmp_path, stated):
    table = daily(16, a=(1, 1), b=(-4, 3)).assign(ds=pd.bdate_range("2024-01-01", periods=16))
    if stated:
        table["cutoff"] = table["ds"] - pd.offsets.BDay()
    store = fc.Store.create(tmp_path / "load.db", rule="ml-poly", history=table[:10])
    for day in range(10, 16):
        store.forecast(table[day : day + 1].drop(columns="y"))
        store.observe(table[["ds", "y"]][day : day + 1])
    forecasts = fc.evaluate(store, "ml-poly").forecasts
    np.testing.assert_allclose(forecasts["ml-poly"], forecasts["combined"])
