"""A store made from a study issues what the backtest shows."""

import numpy as np
import pandas as pd
import pytest

import fcombine as fc

STUDY = {"holidays": "FR", "covariates": ["temp"], "forecasts": ["a"], "level": [80], "rules": ["auto"]}


@pytest.fixture
def series(load):
    table = load("2025-02-10", 51)[["ds", "y", "a"]]
    temp = 10 + 5 * np.sin(np.arange(len(table)) / 50)
    return table.assign(temp=temp, y=table["y"] - temp, a=table["a"] - temp)


def test_built_in_experts_through_a_clock_change(series, path, days):
    study = STUDY | {
        "origin": "10:00",
        "delay": "2h",
        "experts": ["naive-day", "naive-week", "arx-recent", "arx-holiday"],
    }
    expected = fc.backtest(series, **study).forecasts.set_index("ds")
    # What is known at an origin: the actuals up to it, and the covariates up to the day that it forecasts.
    lag, coming = pd.Timedelta(hours=16), days(series[series["ds"] >= "2025-03-29"])
    start = coming[0]["ds"].iloc[0]
    history = series.assign(y=series["y"].where(series["ds"] < start - lag))[series["ds"] < start]
    store = fc.Store.create(path, study=history, **study)
    for day in coming:
        store.observe(series[series["ds"] < day["ds"].iloc[0] - lag][["ds", "y"]][-48:])
        issued = store.forecast(day[["ds", "temp", "a"]]).set_index("ds")
        assert issued.index.tolist() == day["ds"].tolist()
        for ours, theirs in {"arx-recent": "arx-recent", "combined": "auto", "combined-hi-80": "auto-hi-80"}.items():
            np.testing.assert_allclose(issued[ours], expected.loc[issued.index, theirs], rtol=1e-9)


@pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
def test_repeats_late_meters_and_new_covariates(series, path):
    store = fc.Store.create(
        path, "ml-poly", study=series[-400:-48], covariates=["temp"], experts=["naive-day", "arx-recent"]
    )
    today, tomorrow = series[-48:-24][["ds", "temp"]], series[-24:][["ds", "temp"]]
    first = store.forecast(today)
    store.observe(series[-72:-48].assign(y=90.0))
    pd.testing.assert_frame_equal(store.forecast(today), first)
    with pytest.raises(fc.InputError, match="--reissue"):
        store.forecast(today.assign(temp=0.0))
    assert store.forecast(today, reissue=True)["naive-day"].iloc[-1] == 90
    with pytest.raises(fc.InputError, match="--at"):
        store.forecast(tomorrow)
    for at in ("soon", ""):
        with pytest.raises(fc.InputError, match="is not a time"):
            store.forecast(tomorrow, at=at)
    assert store.forecast(tomorrow, at="2025-04-01")["ds"].tolist() == tomorrow["ds"].tolist()
    # A lone column of numbers is not taken for the actuals.
    with pytest.raises(fc.InputError, match="none of the study's covariates"):
        store.forecast(tomorrow.rename(columns={"temp": "tmep"}))
    assert store.observe(tomorrow.assign(temp=3.0)) == (0, 0, 0, 24)
    assert store.status().series[0]["last_actual"] == "2025-03-30 23:00:00+02:00"


def test_a_panel_study(load, path):
    parts = [load("2025-01-01", 40, "D", None, seed)[["ds", "y"]].assign(unique_id=f"s{seed}") for seed in (0, 1)]
    study = {"experts": ["naive", "naive-week"], "rules": ["ml-poly"], "jobs": 1}
    store = fc.Store.create(path, study=pd.concat([part[:-1] for part in parts]), **study)
    expected = [fc.backtest(part.drop(columns="unique_id"), **study).forecasts["ml-poly"].iloc[-1] for part in parts]
    assert store.forecast()["combined"].tolist() == pytest.approx(expected, rel=1e-9)
