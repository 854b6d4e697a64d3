"""From the series to the combined forecast, nothing depends on what was unknown at the origin."""

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.experts import EXPERTS
from fcombine.harness.pool import forecast_next
from fcombine.rules import RULES

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
ROLES = {"holidays": "FR", "covariates": "temperature", "past_covariates": "price", "forecasts": "operator"}
HOUR = pd.Timedelta(hours=1)


def at(text):
    return pd.Timestamp(text, tz="Europe/Paris")


class Peeker:
    """Would show any later value that reached it."""

    def fit(self, history):
        self.mean = history["y"].mean()

    def predict(self, history, future):
        return self.mean + history["price"].iloc[-1] + future.select_dtypes("number").sum(axis=1)


def full(frame):
    rng = np.random.default_rng(1)
    swings = 6 * np.sin(2 * np.pi * np.arange(len(frame)) / len(frame) * 7)  # wakes the hot and the cold specialist
    frame = frame.assign(price=rng.normal(size=len(frame)), operator=frame["y"] + rng.normal(size=len(frame)))
    frame.loc[rng.choice(len(frame), len(frame) // 40), "y"] = np.nan
    return frame.assign(temperature=frame["temperature"] + swings)


def altered(frame, cutoff, last):
    """Other actuals after the cutoff, and other values of what is known in advance after the last time forecast."""
    rng, frame = np.random.default_rng(2), frame.copy()
    for names, limit in ((["y", "price"], cutoff), (["temperature", "operator"], last)):
        later = frame["ds"] > limit
        frame.loc[later, names] *= rng.choice([0.5, 1.7, 1000, np.nan], (later.sum(), 2), p=[0.45, 0.45, 0.05, 0.05])
    return frame[:-3]


def check(pool, frame, cutoff, last, rules, **timing):
    settings = ROLES | timing | {"experts": ["default", Peeker()]}
    before, after = (pool(each, **settings).table for each in (frame, altered(frame, cutoff, last)))
    rows = (before.frame["cutoff"] <= cutoff).sum()
    assert before.frame.loc[rows - 1, ["cutoff", "ds"]].tolist() == [cutoff, last]
    early, late = (table.frame.drop(columns="y")[:rows] for table in (before, after))
    pd.testing.assert_frame_equal(early, late, rtol=1e-9)
    assert early[list(before.experts)].count().all()
    assert not np.allclose(before.frame["ets"][rows : len(after.frame)], after.frame["ets"][rows:])
    for rule in rules:
        early, late = (fc.combine(table, rule=rule).forecast[:rows] for table in (before, after))
        np.testing.assert_allclose(early, late, rtol=1e-7, err_msg=rule)
    return set(before.experts)


@pytest.mark.parametrize(
    ("timing", "cutoff", "last"),
    [
        ({}, "2021-04-04 23:00", "2021-04-05 23:00"),
        ({"origin": "10:00", "delay": "2h"}, "2021-04-04 07:00", "2021-04-05 23:00"),
        ({"horizon": "30h", "stride": "12h", "delay": "1D", "window": "4W"}, "2021-04-03 11:00", "2021-04-05 17:00"),
    ],
)
def test_hourly(timing, cutoff, last, series, pool):
    names = check(pool, full(series(42)), at(cutoff), at(last), RULES, **timing)
    assert names == {*EXPERTS, "Peeker", "operator"} - {"naive", "naive-year"}


def test_at_the_origin_of_a_fit(series, pool):
    check(pool, full(series(46)), at("2021-04-11 23:00"), at("2021-04-12 23:00"), ["ml-poly"])


def test_monthly(series, pool):
    frame = full(series(365 * 4, freq="MS"))
    names = check(pool, frame, at("2024-03-01"), at("2024-07-01"), RULES, horizon=3, delay="1mo")
    assert {"naive", "naive-year"} < names


@pytest.mark.parametrize(
    ("timing", "origin"), [({}, "2021-03-28"), ({"origin": "10:00", "delay": "2h"}, "2021-04-04 10:00")]
)
def test_one_origin_on_the_data_of_its_day_equals_the_backtest(timing, origin, series, pool):
    frame = full(series(42))
    backtest = pool(frame, **ROLES, **timing)
    cutoff = at(origin) - HOUR - pd.Timedelta(timing.get("delay", "0h"))
    rows = backtest.table.frame.query("cutoff == @cutoff").drop(columns="y").reset_index(drop=True)
    frame.loc[frame["ds"] > cutoff, ["y", "price"]] = np.nan
    for named in (origin, None):
        ahead = forecast_next(backtest.study, frame[frame["ds"] <= rows["ds"].max()], named).table.frame
        pd.testing.assert_frame_equal(ahead[rows.columns], rows, rtol=1e-8)


def test_an_unnamed_column_is_not_used_and_a_copy_of_the_actual_is_refused(series, pool):
    frame = series(24)
    with_copy = frame.assign(total=frame["y"])
    pd.testing.assert_frame_equal(pool(with_copy).table.frame, pool(frame[["ds", "y"]]).table.frame)
    with pytest.raises(fc.InputError, match="copy of the actual"):
        pool(with_copy, covariates="total")


class Thermometer:
    def predict(self, history, future):
        return future["temperature"]


def test_archived_weather_is_the_newest_issued_by_the_origin(series, pool):
    frame = series(6)
    issues = pd.date_range("2021-03-01 06:00", periods=10, freq="12h", tz="Europe/Paris")
    archive = pd.DataFrame(
        [
            (issue, issue + lead * HOUR, 100.0 + number + lead / 100)
            for number, issue in enumerate(issues)
            for lead in range(0, 49, 3)
        ],
        columns=["cutoff", "ds", "temperature"],
    )
    result = pool(frame, weather=archive, covariates="temperature", origin="10:00", delay="5h", experts=Thermometer())
    day = result.table.frame.set_index("ds").loc["2021-03-04", "Thermometer"]
    # The issue of 06:00 on the 3rd: later than the last actual, earlier than the origin, and interpolated to hours.
    np.testing.assert_allclose(day, 104 + np.arange(18, 42) / 100)
    assert result.known_covariates == ()
    assert pool(frame, covariates="temperature", experts=Thermometer()).known_covariates == ("temperature",)


def test_an_outside_forecast_serves_only_origins_that_could_have_had_it(series, pool):
    frame = series(6).assign(operator=100.0)
    settings = {"forecasts": "operator", "experts": "naive-day"}
    table = pool(frame, horizon="2D", **settings).table.frame
    assert (table["operator"].notna() == (table["ds"] - table["cutoff"] <= 24 * HOUR)).all()
    late = pool(frame, origin="10:00", published="12:00", **settings)
    assert "operator" not in late.table.experts
    assert any("--published after the origin: 'operator'" in message.text for message in late.messages)
    assert pool(frame, origin="10:00", published="09:00", **settings).table.frame["operator"].notna().all()


@pytest.mark.parametrize("archived", [False, True])
def test_a_rule_reads_a_covariate_as_it_was_known_at_the_origin(archived, series, pool):
    frame = series(6)
    archive = pd.DataFrame({"cutoff": at("2021-02-28"), "ds": frame["ds"], "temperature": 20.0})
    role = {"covariates": "temperature", "weather": archive} if archived else {"past_covariates": "temperature"}
    table = pool(frame, experts="naive-day", rules="auto:features=temperature", **role).table.frame
    np.testing.assert_array_equal(table["temperature"], 20.0 if archived else frame["temperature"][:-24])


def test_a_rule_may_not_read_a_copy_of_the_actual(series, pool):
    with pytest.raises(fc.InputError, match="copy of the actual"):
        pool(series(3).eval("total = y"), experts="naive-day", rules="auto:features=total")


def test_on_the_first_day_no_later_weather_stands_in_for_a_missing_forecast(series, pool):
    frame = series(4)
    archive = pd.DataFrame({"cutoff": at("2021-03-02"), "ds": frame["ds"][24:], "temperature": 20.0})
    result = pool(frame, weather=archive, covariates="temperature", origin="10:00", experts=Thermometer())
    first = result.table.frame["Thermometer"][:24]
    np.testing.assert_array_equal(first, frame["temperature"][:24].where(np.arange(24) < 10))
