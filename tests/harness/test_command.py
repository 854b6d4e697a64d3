import pandas as pd
from click.testing import CliRunner

from fcombine.cli import main


def test_the_options_reach_the_study_and_the_table_needs_no_timing(series, pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = series(26).assign(operator=lambda f: f["y"] + 1)
    frame.rename(columns={"y": "MW"}).to_csv("load.csv", index=False)
    options = "--y MW --tz Europe/Paris --holidays FR --covariate temperature --forecast operator --origin 10:00 "
    options += "--delay 2h --window 3W --exclude 2021-03-10 --expert arx --expert naive-day --rule ml-poly --out out"
    run = CliRunner().invoke(main, ["backtest", "load.csv", *options.split()], catch_exceptions=False)
    assert run.exit_code == 0, run.output
    assert "known in advance: 'temperature'" in run.stderr
    settings = {"origin": "10:00", "delay": "2h", "window": "3W", "exclude": "2021-03-10", "holidays": "FR"}
    direct = pool(frame, experts=["arx", "naive-day"], covariates="temperature", forecasts="operator", **settings)
    written, names = pd.read_csv("out/forecasts.csv"), list(direct.table.experts)
    pd.testing.assert_frame_equal(written[names], direct.table.frame[names])
    assert (pd.to_datetime(written["cutoff"], utc=True) == direct.table.frame["cutoff"]).all()


def test_a_wrong_name_gets_one_line_and_status_2(tmp_path):
    run = CliRunner().invoke(main, ["backtest", "sunspots", "--expert", "thetta", "--out", str(tmp_path / "out")])
    assert run.exit_code == 2
    assert run.stderr.count("\n") == 1
    assert "did you mean 'theta'" in run.stderr
