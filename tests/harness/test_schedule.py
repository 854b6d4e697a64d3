import numpy as np
import pandas as pd
import pytest

from fcombine.errors import InputError
from fcombine.harness.pool import forecast_next
from fcombine.harness.study import Study


@pytest.mark.parametrize(
    ("freq", "timing", "cutoff", "first", "last", "rows", "following"),
    [
        ("h", {}, "03-27 23:00", "03-28 00:00", "03-28 23:00", 23, "03-28 23:00"),
        ("30min", {}, "03-26 23:30", "03-27 00:00", "03-27 23:30", 48, "03-27 23:30"),
        ("h", {"origin": "10:00", "delay": "2h"}, "03-27 07:00", "03-28 00:00", "03-28 23:00", 23, "03-28 07:00"),
        ("h", {"origin": "10:30"}, "03-25 09:00", "03-26 00:00", "03-26 23:00", 24, "03-26 09:00"),
        ("h", {"origin": "10:00", "horizon": "24h"}, "03-27 09:00", "03-27 10:00", "03-28 10:00", 24, "03-28 09:00"),
        ("h", {"horizon": "48h", "stride": "1h"}, "03-28 01:00", "03-28 03:00", "03-30 02:00", 48, "03-28 03:00"),
        ("15min", {"horizon": "1h"}, "03-26 04:45", "03-26 05:00", "03-26 05:45", 4, "03-26 05:45"),
        ("h", {"horizon": "2D", "delay": "1D"}, "03-26 23:00", "03-28 00:00", "03-29 23:00", 47, "03-27 23:00"),
        ("h", {"horizon": "7D", "stride": "1W"}, "03-21 23:00", "03-22 00:00", "03-28 23:00", 167, "03-28 23:00"),
        ("D", {}, "03-27", "03-28", "03-28", 1, "03-28"),
        ("D", {"origin": "10:00"}, "03-26", "03-28", "03-28", 1, "03-27"),
        ("D", {"horizon": 3, "delay": 2}, "03-24", "03-27", "03-29", 3, "03-25"),
    ],
)
def test_what_an_origin_knows_and_covers(freq, timing, cutoff, first, last, rows, following, series, pool):
    table = pool(series(36, freq=freq), experts="naive-week", **timing).table.frame
    cutoff, first, last, following = (
        pd.Timestamp(f"2021-{time}", tz="Europe/Paris") for time in (cutoff, first, last, following)
    )
    ds = table["ds"][table["cutoff"] == cutoff]
    assert (ds.min(), ds.max(), len(ds)) == (first, last, rows)
    assert table["cutoff"][table["cutoff"] > cutoff].min() == following


def test_hourly_origins_pass_twice_through_a_repeated_hour(series, pool):
    table = pool(series(4, "2021-10-29"), horizon="1h", experts="naive-day").table.frame
    assert len(table) == 73
    assert (table["ds"] - table["cutoff"] == pd.Timedelta(hours=1)).all()


@pytest.mark.parametrize("freq", ["W", "MS", "ME", "QS", "QE", "YS", None])
def test_coarse_and_untimed_series_go_by_steps(freq, pool):
    frame = pd.DataFrame({"y": 100.0 + np.arange(30)})
    if freq:
        frame["ds"] = pd.date_range("1990-01-01", periods=30, freq=freq)
    table = pool(frame, experts="naive", horizon=2, delay=1).table.frame
    assert (table["y"] - table["naive"])[:6].tolist() == [2, 3] * 3


@pytest.mark.parametrize(
    ("freq", "timing", "message"),
    [
        ("h", {"horizon": "10min"}, "shorter than the series' step"),
        ("h", {"stride": "5h"}, "whole days or divide a day"),
        ("h", {"experts": "naive-year"}, "needs weekly to quarterly data"),
        ("h", {"experts": "arx-hot"}, "needs a temperature covariate"),
        ("h", {"covariates": "temperatur"}, "temperature"),
        ("h", {"freq": "2h"}, "not a whole number of steps"),
        ("W", {"origin": "10:00"}, "time of day"),
        ("7h", {}, "does not divide a day"),
        ("min", {"horizon": "30D", "stride": "1min"}, "the limit is 20,000,000"),
    ],
)
def test_settings_that_do_not_suit_the_series_are_refused(freq, timing, message, series, pool):
    with pytest.raises(InputError, match=message):
        pool(series(60, freq=freq, tz=None), **timing)


def test_scoring_starts_when_the_general_experts_have_begun_and_changes_no_forecast(series, pool):
    usual, chosen = (pool(series(24), experts=["naive-day", "arx"], score_from=date) for date in (None, "2021-03-10"))
    assert usual.study.score_from == "2021-03-22"
    assert (usual.warmup == usual.table.frame["arx"].isna()).all()
    assert not chosen.warmup.any()
    pd.testing.assert_frame_equal(usual.table.frame, chosen.table.frame)


def test_a_column_that_groups_the_learners_is_carried_along(series, pool):
    frame = series(4).assign(shift=lambda f: np.where(f["ds"].dt.hour < 12, "early", "late"))
    table = pool(frame, experts="naive-day", by="shift").table
    assert table.experts == ("naive-day",)
    assert table.frame["shift"].tolist() == frame["shift"][24:].tolist()


@pytest.mark.parametrize(
    ("origin", "message"), [("", "not a time"), ("soon", "not a time"), ("3021-03-04", "mistyped|not a time")]
)
def test_an_origin_that_is_no_time_or_centuries_away_is_refused(origin, message, series):
    frame = series(3)
    with pytest.raises(InputError, match=message):
        forecast_next(Study.load(frame, experts="naive-day"), frame, origin)


def test_rows_that_name_no_series_are_not_dropped_in_silence(series, pool):
    frame = pd.concat([series(3).assign(unique_id=name) for name in ("north", None)])
    with pytest.raises(InputError, match="72 of the rows do not name their series"):
        pool(frame, experts="naive-day")
