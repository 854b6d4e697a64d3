import json

import numpy as np
import pandas as pd
import pytest

import fcombine as fc

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")


@pytest.fixture
def table(load):
    return load("2025-03-01", 22)


@pytest.fixture
def store(path, table):
    return fc.Store.create(path, "ml-poly", horizon="1D", level=80, history=table[:-48])


def raised(store, **options):
    return [(alert["code"], alert["expert"]) for alert in store.status(**options).alerts]


def test_status_of_a_healthy_store(store, table, days, feed):
    issued = feed(store, days(table[-48:]))
    status = json.loads(store.status().to_json())
    (entry,), whole = status["series"], fc.combine(table, "ml-poly", horizon="1D", level=80).table
    assert status["ok"]
    assert entry["weights"]["c"] == pytest.approx(issued["combined-weight-c"][-24:].mean())
    assert entry["recent"]["rmse"] == pytest.approx(np.sqrt(((whole["combined"] - whole["y"]) ** 2).mean()))
    assert entry["experts"]["b"]["mae"] == pytest.approx((table["b"] - table["y"]).abs().mean())
    inside = whole["y"].between(whole["combined-lo-80"], whole["combined-hi-80"])
    assert entry["coverage"]["80"] == pytest.approx(100 * inside[whole["combined-lo-80"].notna()].mean())
    assert store.status(now="2025-03-23 09:00+01:00").series[0]["last_actual_age_hours"] == 10


@pytest.mark.parametrize(
    ("spoil", "alerts"),
    [
        (lambda day, before: day.assign(b=day["b"] * 1000), [("expert-wild", "b")]),
        (lambda day, before: day.assign(b=day["b"] / 1000), [("expert-wild", "b")]),
        (lambda day, before: day.assign(b=before["b"].to_numpy()), [("expert-frozen", "b")]),
        (lambda day, before: day.assign(b=before["b"].iloc[-1]), [("expert-frozen", "b")]),
        (lambda day, before: day.drop(columns="b"), [("expert-missing", "b")]),
        (lambda day, before: day.assign(**{k: day[k] * 1000 for k in "abc"}), [("expert-jump", k) for k in "abc"]),
        (lambda day, before: day.assign(**{k: day[k][1:] for k in "abc"}), [("no-expert", None)]),
    ],
)
def test_a_faulty_expert_is_named_when_it_arrives(spoil, alerts, store, table):
    with pytest.warns(fc.DataWarning) as heard:
        issued = store.forecast(spoil(table[-48:-24], table[-72:-48]).drop(columns="y"))
    assert raised(store) == alerts
    said = [str(warning.message).partition(":")[0] for warning in heard]
    assert said == [alert["message"].partition(":")[0] for alert in store.status().alerts]
    if len(alerts) == 1:
        assert issued["combined"][1:].between(50, 150).all()


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda day, before: day["y"] * 1000, "actual-wild"),
        (lambda day, before: before["y"].iloc[-1], "actual-frozen"),
        (lambda day, before: before["y"].to_numpy(), "actual-frozen"),
    ],
)
def test_faulty_actuals_are_named_until_they_are_revised(spoil, code, store, table):
    day = table[-48:-24]
    store.forecast(day.drop(columns="y"))
    with pytest.warns(fc.DataWarning, match="the actuals (have jumped|are frozen)"):
        store.observe(day.assign(y=spoil(day, table[-72:-48])))
    assert raised(store) == [(code, None)]
    store.observe(day)
    assert raised(store) == []


def test_late_actuals_and_silence(store, table):
    with pytest.warns(fc.DataWarning, match="actuals from 2025-03-21 00:00.* are due"):
        store.forecast(table[-48:].drop(columns="y"))
    assert raised(store) == [("actuals-late", None)]
    store.observe(table[-48:-26])
    now = pd.Timestamp.now("UTC")
    assert raised(store, now=now + pd.Timedelta(hours=30)) == []
    assert raised(store, now=now + pd.Timedelta(hours=40)) == [("no-forecast", None), ("no-actuals", None)]
    assert raised(store, max_age="36h") == [("actuals-old", None)]


def test_nights_specialists_and_flat_forecasts_raise_nothing(path, table):
    sun = np.maximum(np.sin((table["ds"].dt.hour - 6) / 12 * np.pi), 0).round(6)
    solar = table.assign(**{name: table[name] * sun for name in "yabc"})
    solar["weekend"] = solar["a"].where(solar["ds"].dt.day_of_week >= 5)
    solar["flat"] = solar.groupby(solar["ds"].dt.date)["b"].transform("mean")
    for horizon, end in (("1D", 24 * 18), ("1h", 24 * 18 + 5)):
        store = fc.Store.create(path.with_name(horizon), "ml-poly", horizon=horizon, history=solar[:end])
        assert {code for code, _ in raised(store)} <= {"worse-than-expert"}


def test_poor_accuracy_and_coverage(path, table):
    drifting = table.assign(a=table["a"] + 30 * 1.4 ** (table.index // 24) / 100, b=table["b"] + 30)
    store = fc.Store.create(path, "mean", horizon="1D", level=95, history=drifting)
    assert ("worse-than-expert", "c") in raised(store)
    store.observe(table.assign(y=table["y"] - 60))
    assert ("low-coverage", None) in raised(store)


def test_a_series_that_left_the_panel_long_ago_raises_nothing(path, load):
    table = load("2025-01-01", 50, "D")
    gone = table[:10].assign(unique_id="gone", b=table["b"][:9])
    store = fc.Store.create(path, "ml-poly", history=pd.concat([gone, table.assign(unique_id="here")]))
    assert "gone" not in [alert["series"] for alert in store.status().alerts]
    assert raised(store, series="gone") == [("expert-missing", "b")]
