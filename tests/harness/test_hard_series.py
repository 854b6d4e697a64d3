"""Series and models that break other tools."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from fcombine.errors import DataWarning, InputError
from fcombine.experts import EXPERTS
from fcombine.harness.pool import forecast_next

pytestmark = pytest.mark.filterwarnings("error")


def forecasts(result):
    """The general experts' columns once all of them have begun."""
    table = result.table
    names = [name for name in table.experts if name not in table.confidences]
    return table.frame[~result.warmup].set_index("ds")[names]


def raises(values):
    raise np.linalg.LinAlgError("singular")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(raises, "singular"), (lambda values: values * np.nan, "not a finite"), (lambda values: values * 1e9, "diverged")],
)
def test_a_model_that_fails_at_one_origin_sleeps_there(fault, cause, series, pool, monkeypatch):
    kind, settings = type(EXPERTS["autoreg"]), {"experts": ["autoreg", "naive-day"], "refit": "1D"}
    sound, stretch = pool(series(26), **settings).table.frame, kind.stretch

    def faulty(self, history, rows, known, target):
        values = stretch(self, history, rows, known, target)
        return fault(values) if rows.stop == 23 else values

    monkeypatch.setattr(kind, "stretch", faulty)
    with pytest.warns(DataWarning, match=f"'autoreg' failed at 1 of the origins.*{cause}"):
        result = pool(series(26), **settings)
    sound.loc[sound["ds"].dt.day == 24, "autoreg"] = np.nan
    pd.testing.assert_frame_equal(result.table.frame, sound)
    assert result.failures[["expert", "origins"]].to_numpy().tolist() == [["autoreg", 1]]


def test_blank_hours_and_absent_rows_leave_the_peak_at_its_hour(series, pool):
    frame = series(35, "2021-01-04")
    frame.loc[24 * 25 + 17 : 24 * 25 + 19, "y"] = np.nan
    result = pool(frame.drop(range(24 * 29 + 19, 24 * 30)))
    values = forecasts(result)
    assert np.isfinite(values).all(axis=None)
    assert (values.to_numpy().reshape(14, 24, -1).argmax(axis=1) == 18).all()
    assert result.table.frame["y"].isna().sum() == 8


@pytest.mark.parametrize(("start", "hours"), [("2021-03-01", 23), ("2021-10-04", 25)])
def test_a_function_of_the_local_hour_does_not_slip_when_the_clock_changes(start, hours, series, pool):
    frame = series(36, start)
    values = forecasts(pool(frame.assign(y=101.0 + frame["ds"].dt.hour)))
    assert sorted(set(values.groupby(values.index.date).size())) == sorted({24, hours})
    assert values.sub(101.0 + values.index.hour, axis=0).abs().max(axis=None) < 1e-4


@pytest.mark.parametrize("timing", [{}, {"origin": "10:00", "delay": "2h"}, {"horizon": "30h", "stride": "12h"}])
def test_an_exact_pattern_keeps_its_phase_and_level(timing, pool):
    ds = pd.date_range("2021-01-04 05:00", periods=24 * 30, freq="h")
    values = forecasts(pool(pd.DataFrame({"ds": ds, "y": np.resize(np.arange(1.0, 25), len(ds))}), **timing))
    assert len(values.columns) == 11
    assert values.sub((values.index.hour - 5) % 24 + 1, axis=0).abs().max(axis=None) < 1e-4


def test_an_exact_monthly_pattern_keeps_its_phase_and_level(pool):
    ds = pd.date_range("2010-03-31", periods=60, freq="ME")
    values = forecasts(pool(pd.DataFrame({"ds": ds, "y": 10.0 + ds.month}), horizon=3)).drop(columns="naive")
    assert values.sub(10.0 + values.index.month, axis=0).abs().max(axis=None) < 1e-4


def test_experts_sleep_until_they_have_enough_history(series, pool):
    short = pool(series(23)[:200])
    assert short.table.experts == ("naive-day", "naive-week")
    assert short.table.frame[["naive-day", "naive-week"]].count().tolist() == [200 - 24, 200 - 168]
    assert any("made no forecast" in message.text and "'arx'" in message.text for message in short.messages)
    longer = pool(series(23)).table.frame
    pd.testing.assert_frame_equal(longer[short.table.frame.columns][:176], short.table.frame)
    assert longer["arx"].count() == 48
    with pytest.raises(InputError, match="too short"):
        pool(series()[:20])


def test_a_weekly_season_of_hours_takes_megabytes(series, pool):
    pool(series(22))  # imports are not counted
    tracemalloc.start()
    try:
        pool(series(100))
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_between_monthly_fits_each_forecast_reacts_to_yesterday(series, pool):
    frame = series(36)
    frame["y"] += np.random.default_rng(0).normal(0, 4, 37).cumsum().repeat(24)[: len(frame)]
    raised = frame.assign(y=frame["y"] + 20 * (frame["ds"].dt.strftime("%m-%d") == "04-01"))
    change = forecasts(pool(raised, refit="1mo")) - forecasts(pool(frame, refit="1mo"))
    assert (change.loc["2021-04-02"].mean().drop("naive-week") > 0.1).all()


def test_regressors_that_were_constant_so_far_give_no_wild_forecast(series, pool):
    frame = series(45, "2021-06-06").assign(constant=3.0, nearly=lambda f: 1e-9 * np.sin(np.arange(len(f))))
    frame["flag"] = 1.0 * (frame["ds"].dt.strftime("%m-%d") == "07-14")
    frame.loc[frame["flag"] > 0, "nearly"] = 1.0
    table = pool(frame, holidays="FR", covariates=["flag", "constant", "nearly"]).table
    assert table.frame["arx-holiday"].count() == 72
    assert table.frame[list(table.experts)].sub(table.frame["y"], axis=0).abs().max(axis=None) < 20


def test_the_frequency_is_remembered_when_updates_are_a_row_or_two(series, pool):
    frame = series(3)
    study = pool(frame[:48], experts="naive-day").study
    for kept in (frame.iloc[[*range(48), 59, 71]], frame[1::2]):
        ahead = forecast_next(study, kept).table.frame
        assert list(ahead["ds"]) == list(pd.date_range("2021-03-04", periods=24, freq="h", tz="Europe/Paris"))


@pytest.mark.parametrize("factor", [1000, 0, -50])
def test_a_wild_actual_is_kept_from_the_experts(factor, series, pool):
    frame = series(32)
    clean = forecasts(pool(frame))
    frame.loc[24 * 24 - 1, "y"] *= factor
    with pytest.warns(DataWarning, match="set aside 1 of the actuals"):
        result = pool(frame)
    assert (forecasts(result) - clean).abs().max(axis=None) < 2
    assert frame["y"][24 * 24 - 1] in result.table.frame["y"].to_numpy()


def test_a_new_level_is_accepted(series, pool):
    frame = series(40)
    frame.loc[24 * 30 :, "y"] *= 10
    with pytest.warns(DataWarning, match="set aside"):
        last = pool(frame, experts=["naive-day", "ets"]).table.frame[-48:]
    assert last[["naive-day", "ets"]].div(last["y"], axis=0).sub(1).abs().median().max() < 0.05


@pytest.mark.parametrize("value", [0.0, -7.5])
def test_a_constant_series_is_forecast_as_such(value, series, pool):
    np.testing.assert_allclose(forecasts(pool(series(24).assign(y=value))), value, atol=1e-6)


def test_an_excluded_period_is_not_learnt_from(series, pool):
    frame = series(32)
    outage = frame["ds"].dt.strftime("%m-%d").isin(["03-23", "03-24"])
    first, second = (
        pool(frame.assign(y=frame["y"].mask(outage, value)), exclude="2021-03-23/2021-03-24") for value in (60, 90)
    )
    pd.testing.assert_frame_equal(forecasts(first), forecasts(second))
    assert list(first.table.frame["ds"][first.exclude]) == list(frame["ds"][outage])
