"""Morning files that read well and are wrong, and odd ones that are right."""

import numpy as np
import pandas as pd
import pytest

import fcombine as fc

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")


@pytest.fixture
def table(load):
    return load("2025-03-03", 13)


@pytest.fixture
def store(path, table):
    return fc.Store.create(path, "ml-poly", horizon="1D", level=80, history=table[:-72])


@pytest.fixture
def today(table):
    return table[-72:-48].drop(columns="y")


def codes(store):
    return [alert["code"] for alert in store.status().alerts]


def moved(day, **offset):
    return day.assign(ds=day["ds"] + pd.DateOffset(**offset))


def test_a_joining_expert_is_announced_until_it_is_dropped(store, today):
    with pytest.warns(fc.DataWarning, match="expert 'solar' is new"):
        store.forecast(today.assign(solar=today["a"] + 1))
    assert "ALERT expert-new: expert 'solar'" in str(store.status())
    store.forecast(today, reissue=True)
    assert codes(store) == []


def test_case_and_spaces_do_not_make_a_new_expert(store, table, today, agree):
    table = table.assign(**{"a-confidence": np.where(table.index.isin(today.index), 0.5, 1.0)})
    issued = store.forecast(today.rename(columns={"a": "A", "b": " b "}).assign(**{"A-confidence": 0.5}))
    agree(issued, fc.combine(table, "ml-poly", horizon="1D", level=80).explained)
    assert codes(store) == []
    both = store.forecast(moved(today, days=1).assign(A=today["a"] + 1))
    assert {"a", "A"} < set(both)


@pytest.mark.parametrize(("offset", "why"), [({"years": 100}, "in the future"), ({"months": 2}, "neither recent")])
def test_a_mistyped_date_is_refused_and_if_forced_silences_nothing(offset, why, store, path, table, today):
    before = path.read_bytes()
    for wrong in (moved(today, **offset), pd.concat([today, moved(today, **offset)], ignore_index=True)):
        with pytest.raises(fc.InputError, match=f"{why}.*--force"):
            store.forecast(wrong)
    assert path.read_bytes() == before
    store.forecast(moved(today, **offset), force=True)
    with pytest.warns(fc.DataWarning) as heard:
        store.forecast(today.assign(**{name: today[name] * 1000 for name in "abc"}))
    assert all("has jumped" in str(warning.message) for warning in heard)
    assert set(codes(store)) <= {"expert-jump", "expert-wild", "no-expert"} and codes(store)
    assert store.status().series[0]["last_cutoff"] == "2025-03-12 23:00:00+01:00"


def test_a_mistyped_year_in_daily_data(path, load):
    table = load(days=9, freq="D")
    store, today = fc.Store.create(path, "ml-poly", history=table[:8]), table[8:].drop(columns="y")
    with pytest.raises(fc.InputError, match="in the future"):
        store.forecast(moved(today, years=100))
    store.forecast(moved(today, years=100), force=True)
    store.forecast(today.assign(b=today["b"] * 1000))
    assert codes(store) == ["expert-wild"]


def test_outages_and_holidays_are_no_mistyped_dates(store, table, today, load):
    store.forecast(moved(today, days=16))
    store.observe(moved(table[-72:-48], days=99))
    store.forecast(moved(today, days=100))
    store.forecast(today)  # filled in, which must not take status back
    assert store.status().series[0]["last_cutoff"].startswith("2025-06-20")
    assert len(store.forecast(load(pd.Timestamp.now().normalize(), 1).drop(columns="y")))


@pytest.mark.parametrize("freq", ["15min", "30min"])
def test_a_finer_meter_is_refused(freq, store, table, today, load):
    store.forecast(today)
    fine = load("2025-03-13", 1, freq)[["ds", "y"]]
    with pytest.raises(fc.InputError, match=f"{freq} apart and the store's forecasts 1h"):
        store.observe(fine)
    assert store.observe(table[-72::3]).new == 24
    assert store.observe(fine, force=True).new


def test_a_short_batch_is_issued_with_an_alert(store, today):
    with pytest.warns(fc.DataWarning, match="short: it has 10 rows.*24 are usual"):
        assert len(store.forecast(today[:10])) == 10
    assert codes(store) == ["batch-short"]
    store.forecast(today, reissue=True)
    assert codes(store) == []


def test_a_day_of_23_hours_is_not_short(path, load):
    table = load("2025-03-25", 6)
    store = fc.Store.create(path, "ml-poly", horizon="1D", history=table[:-23])
    store.forecast(table[-23:].drop(columns="y"), at="2025-03-30")
    assert codes(store) == []


def test_at_refuses_another_days_file_even_as_a_repeat(store, today):
    first = store.forecast(today, at="2025-03-13")
    pd.testing.assert_frame_equal(store.forecast(today, at="2025-03-13 00:00"), first)
    for at in ("2025-03-14", "2025-03-12", "today"):
        with pytest.raises(fc.InputError, match="origin is 2025-03-13, and --at asks"):
            store.forecast(today, at=at)


def test_at_with_an_origin_and_with_working_days(tmp_path, table, today):
    store = fc.Store.create(tmp_path / "ten", "ml-poly", horizon="1D", origin="10:00", history=table[:-72])
    store.forecast(today, at="2025-03-12")
    daily = table[:6].assign(ds=pd.bdate_range("2025-03-03", periods=6))
    store = fc.Store.create(tmp_path / "daily", "ml-poly", history=daily[:5])
    store.forecast(daily[5:].drop(columns="y"), at="2025-03-10")
    with pytest.raises(fc.InputError, match="--at asks"):
        store.forecast(daily[5:].drop(columns="y"), at="2025-03-11")


def test_a_study_will_not_forecast_from_a_history_that_is_too_old(path, load):
    series = load("2025-01-01", 40, "D", None)[["ds", "y"]]
    store = fc.Store.create(path, "ml-poly", study=series, experts=["naive", "naive-week"])
    with pytest.raises(fc.InputError, match=r"too old for the experts.*--force"):
        store.forecast(at="2025-06-01")
    for options in ({"at": "2025-02-22"}, {"at": "2025-06-01", "force": True}):
        with pytest.warns(fc.DataWarning, match="trust neither it nor its intervals"):
            store.forecast(**options)
        assert "history-old" in codes(store)


def test_hindsight_is_not_scored(store, table, today):
    day, later = table[-72:-48], table[-48:-24]
    store.forecast(today.assign(a=today["a"] + 5))
    honest = store.forecast(today, reissue=True)
    store.observe(day)
    errors = store.status().series[0]["recent"]
    store.forecast(today.assign(**dict.fromkeys("abc", day["y"])), reissue=True)
    store.observe(later)
    store.forecast(later.drop(columns="y"))
    assert store.status().series[0]["recent"] == errors
    assert store.record().frame()["combined-hindsight"].sum() == 48
    report = fc.evaluate(store, rules=["mean"])
    scores = report.regret.set_index("name").loc["combined"]
    assert scores["n"] == 24
    assert scores["mae"] == pytest.approx((honest["combined"] - day["y"]).abs().mean(), rel=1e-5)
    said = " ".join(message.text for message in report.messages)
    assert "24 rows were reissued after" in said and "24 rows were first issued after" in said


def test_a_series_missing_from_the_file_is_named(path, table):
    panel = pd.concat([table.assign(unique_id=name) for name in ("north", "south")])
    store = fc.Store.create(path, "ml-poly", horizon="1D", history=panel[panel.index < 240].reset_index(drop=True))
    today = panel.loc[range(240, 264)].drop(columns="y").reset_index(drop=True)
    with pytest.warns(fc.DataWarning, match="no rows for the series 'south'"):
        store.forecast(today[today["unique_id"] == "north"])
    assert [(alert["series"], alert["code"]) for alert in store.status().alerts] == [("south", "series-missing")]
    store.forecast(today)
    assert codes(store) == []
