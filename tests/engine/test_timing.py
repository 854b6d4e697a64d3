"""The timing law, watched through a rule that forecasts the sum of the actuals that its learner has seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fcombine as fc
from fcombine.data.durations import Duration
from fcombine.rules import KernelRule, Layout, kernel


@kernel
def tell(learner, this):
    return learner.scalars[0]


@kernel
def add(learner, this, y, f):
    learner.scalars[0] += y


@dataclass(frozen=True, kw_only=True)
class Tally(KernelRule):
    name = "tally"
    forecast = tell
    update = add

    def layout(self):
        return Layout(scalars=1)


def table(ds, **columns):
    return pd.DataFrame({"ds": ds, "y": 1.0, "a": 1.5, **columns})


def seen(frame, **settings):
    return fc.combine(frame, Tally(), **settings).forecast.astype(int).tolist()


def hours(start, days, tz="Europe/Paris", freq="h"):
    return pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz=tz, inclusive="left")


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20), st.integers(1, 6)), min_size=1, max_size=60),
    st.integers(0, 4),
    st.sampled_from(["none", "lead"]),
)
def test_a_row_sees_exactly_what_the_law_allows(rows, delay, by):
    series, cutoff, lead = np.array(rows).T
    ds, y = cutoff + lead, np.random.default_rng(0).integers(10, 20, len(rows))
    visible = (series == series[:, None]) & (ds <= cutoff[:, None] - delay) & ((lead == lead[:, None]) | (by == "none"))
    start = pd.Timestamp("2020-01-01")
    frame = table(start + pd.to_timedelta(ds, "h"), cutoff=start + pd.to_timedelta(cutoff, "h"), unique_id=series, y=y)
    assert seen(frame.assign(a=15.0), delay=f"{delay}h", by=by, duplicates="keep") == list(visible @ y)
    assert seen(frame.assign(a=15.0, ds=ds, cutoff=cutoff), delay=delay, by=by, duplicates="keep") == list(visible @ y)


@pytest.mark.parametrize("tz", ["Europe/Paris", "Europe/Lisbon", "America/New_York", "Australia/Lord_Howe", None])
@pytest.mark.parametrize("freq", ["h", "30min"])
def test_day_ahead_is_the_same_as_a_cutoff_before_midnight(tz, freq):
    ds = hours("2021-03-01", 260, tz, freq)
    midnight = ds.tz_localize(None).normalize().tz_localize(tz)
    if tz == "Australia/Lord_Howe" and freq == "h":
        pytest.skip("hours do not stay on the hour across a half-hour change")
    explicit = fc.combine(table(ds, cutoff=midnight - ds.freq), Tally())
    made = fc.combine(table(ds), Tally(), horizon="1D")
    assert made.cutoff.equals(explicit.cutoff)
    assert made.forecast.equals(explicit.forecast)


@pytest.mark.parametrize(("start", "length"), [("2021-03-26", 23), ("2021-10-29", 25)])
def test_each_local_hour_keeps_its_learner_across_a_clock_change(start, length):
    ds = hours(start, 5)
    counts = pd.Series(seen(table(ds), horizon="1D"), ds)
    day = counts.groupby(ds.date)
    assert day.size().tolist() == [24, 24, length, 24, 24]
    assert counts[ds.hour != 2].tolist() == np.repeat(range(5), 23).tolist()
    assert counts[ds.hour == 2].tolist() == ([0, 1, 2, 3] if length == 23 else [0, 1, 2, 2, 3, 4])


@pytest.mark.parametrize("start", ["2021-03-27", "2021-10-30"])
def test_hour_ahead_has_one_learner_across_a_clock_change(start):
    ds = hours(start, 3)
    assert seen(table(ds), horizon="1h") == list(range(len(ds)))
    assert seen(table(ds, cutoff=ds - pd.Timedelta("1h"))) == list(range(len(ds)))


@pytest.mark.parametrize(
    ("settings", "row", "last_known"),
    [
        ({"horizon": "1D"}, "05 00:00", "04 23:00"),
        ({"horizon": "1D", "delay": "30min"}, "05 23:00", "04 22:00"),
        ({"horizon": "1D", "origin": "10:00", "delay": "2h"}, "05 00:00", "04 07:00"),
        ({"horizon": "1D", "origin": "10:30"}, "05 23:00", "04 09:00"),
        ({"horizon": "24h", "origin": "10:00"}, "05 10:00", "05 09:00"),
        ({"horizon": "24h", "origin": "10:00"}, "05 09:00", "04 09:00"),
        ({"horizon": "2D"}, "05 00:00", "03 23:00"),
        ({"horizon": "6h"}, "05 17:00", "05 11:00"),
        ({"horizon": "5h"}, "05 17:00", "05 12:00"),
        ({"horizon": 3}, "05 17:00", "05 14:00"),
    ],
)
def test_horizon_origin_and_delay(settings, row, last_known):
    ds = hours("2021-01-01", 6, None)
    counts = pd.Series(seen(table(ds), by="none", **settings), ds)
    assert counts[f"2021-01-{row}"] == (ds <= f"2021-01-{last_known}").sum()


@pytest.mark.parametrize("freq", ["D", "B", "W", "MS", "ME", "QS", "YE"])
def test_coarser_tables_are_one_step_ahead_and_say_so(freq):
    ds = pd.date_range("1990-01-01", periods=41, freq=freq)
    assert seen(table(ds[1:])) == list(range(40))
    assert seen(table(ds[1:]), delay=2) == [0, 0, *range(38)]
    assert "one step ahead" in fc.combine(table(ds), Tally()).messages[-1].text
    if freq != "B":
        assert seen(table(ds[1:], cutoff=ds[:-1])) == list(range(40))


@pytest.mark.parametrize("freq", ["QS", "QE"])
def test_a_delay_of_one_quarter(freq):
    assert seen(table(pd.date_range("2000-01-01", periods=12, freq=freq)), delay="1Q") == [0, *range(11)]


@pytest.mark.parametrize("start", ["2021-03-20", "2021-03-20 20:00"])
def test_daily_rows_a_day_ahead(start):
    ds = pd.date_range(start, periods=20, tz="Europe/Paris")
    assert seen(table(ds), horizon="1D") == seen(table(ds)) == list(range(20))
    assert seen(table(ds), horizon="1D", origin="10:00") == [0, *range(19)]


def test_rows_that_share_a_time_do_not_see_each_other():
    assert seen(table(pd.to_datetime(["2020-01-01"] * 2 + ["2020-01-05"] * 3 + ["2020-01-06"]))) == [0, 0, 2, 2, 2, 5]


def test_cutoffs_a_few_minutes_apart_share_learners():
    ds = hours("2021-01-01", 10, None)
    jitter = pd.to_timedelta(np.repeat(np.random.default_rng(0).integers(1, 900, 10), 24), "s")
    assert seen(table(ds, cutoff=ds.normalize() - pd.Timedelta("1h") + jitter)) == np.repeat(range(10), 24).tolist()


def test_learners_by_time_of_day_and_by_column():
    ds = hours("2021-01-01", 3, None)
    assert seen(table(ds), horizon="1h", by="time-of-day") == np.repeat(range(3), 24).tolist()
    assert seen(table(ds, shift=np.tile([7, 8], 36)), horizon="1h", by="shift") == np.repeat(range(36), 2).tolist()


def test_interleaved_learners_take_turns():
    ds = pd.date_range("2021-01-01", periods=12)
    assert seen(table(ds), delay="2D", interleave=True) == np.repeat(range(4), 3).tolist()


def test_excluded_and_missing_actuals_are_not_learnt():
    frame = pd.DataFrame({"y": [1, np.nan, 1, 1, 1], "a": 1.5})
    assert seen(frame, exclude=np.array([0, 0, 1, 0, 0], dtype=bool)) == [0, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t, {}, "--horizon 1D.*--horizon 1h"),
        (lambda t: t, {"origin": "10:00"}, "--horizon 1D"),
        (lambda t: t.assign(cutoff=t["ds"]), {}, "in-sample"),
        (lambda t: t.drop(columns="ds"), {"delay": "2h"}, "in steps"),
        (lambda t: t, {"horizon": "0h"}, "more than 0"),
        (lambda t: t, {"horizon": "1 fortnight"}, "not a length of time"),
        (lambda t: t, {"horizon": "1D", "delay": "-2h"}, "not a length of time"),
        (lambda t: t, {"horizon": "1D", "origin": "25:00"}, "not a time of day"),
        (lambda t: t, {"horizon": "1D", "by": "hour"}, "'hour'"),
        (lambda t: t, {"horizon": "1D", "level": 0.8}, "percentage"),
    ],
)
def test_refusals(change, settings, message):
    with pytest.raises(fc.InputError, match=message):
        fc.combine(change(table(hours("2021-01-01", 2))), "mean", **settings)


@pytest.mark.parametrize("text", ["15min", "36h", "2D", "3mo", "4", "90s"])
def test_durations_read_back(text):
    assert str(Duration.parse(text)) == text
