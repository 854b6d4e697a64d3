"""With actuals on time, a store issues what `combine` gives on the whole table."""

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.rules import RULES


@pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
@pytest.mark.parametrize("name", list(RULES))
def test_every_rule_through_both_clock_changes_with_an_expert_joining(name, path, load, days, feed, agree):
    table = pd.concat([load("2025-03-25", 7), load("2025-10-26", 2, seed=1)], ignore_index=True)
    table.loc[table["ds"] < "2025-03-31", "c"] = np.nan
    if RULES[name].default_loss == "log":
        table[["y", "a", "b", "c"]] /= 200
    settings = {"rule": name, "horizon": "1D", "level": [80, 95]}
    store = fc.Store.create(path, history=table[:120].drop(columns="c"), **settings)
    batches = days(table[120:])
    assert {23, 25} < {len(batch) for batch in batches}
    agree(feed(store, batches, force=True), fc.combine(table, **settings).explained)


@pytest.mark.filterwarnings("ignore:the last batch is short")
@pytest.mark.parametrize(
    ("start", "freq", "rows", "settings"),
    [
        ("2025-03-28", "h", 120, {"horizon": "1D", "origin": "10:00", "delay": "2h"}),
        ("2025-10-24", "30min", 250, {"horizon": "2D", "delay": "1D", "by": "time-of-day"}),
        ("2025-10-25 12:00", "h", 37, {"horizon": "6h", "by": "none", "loss": "absolute"}),
        ("2025-03-29", "h", 71, {"horizon": "1D", "delay": 3}),
        ("2025-10-25 23:00", "h", 7, {"horizon": "1h"}),
        ("2025-03-29 22:00", "h", 10, {"horizon": 3, "delay": 2}),
        ("2025-03-28", "D", 6, {}),
        ("2024-01-01", "MS", 7, {"delay": "1Q"}),
    ],
)
def test_timings_from_an_empty_store(start, freq, rows, settings, path, load, feed, agree):
    table = load(start, 300, freq)[:rows]
    whole = fc.combine(table, "auto", level=80, **settings)
    store = fc.Store.create(path, "auto", level=80, **settings)
    issued = feed(store, [batch for _, batch in table.groupby(whole.cutoff)])
    agree(issued, whole.explained)
    # The first row of daily data has no time before it, and the store shows the day before.
    assert (issued["cutoff"] == whole.cutoff)[0 if "horizon" in settings else 1 :].all()


@pytest.mark.filterwarnings("ignore:the last batch is short")
def test_the_smallest_step_is_remembered_when_recent_rows_are_sparse(path, load, days, feed):
    table = load("2025-01-01", 6)
    table = table[(table.index < 24) | (table.index % 6 == 0)]
    issued = feed(fc.Store.create(path, "ml-poly", horizon="1D"), days(table))
    assert (issued["cutoff"].dt.hour == 23).all()


def test_overlapping_horizons_with_confidences_and_the_experts_own_bounds(path, load, feed, agree):
    base, rng = load("2025-10-22", 8, "3h"), np.random.default_rng(0)
    table = pd.concat([base[start + 1 : start + 17].assign(cutoff=base["ds"][start]) for start in range(0, 48, 4)])
    table = table.reset_index(drop=True)
    table["a"] += rng.normal(size=len(table))
    table = table.assign(
        **{"b-confidence": rng.random(len(table)), "a-lo-80": table["a"] - 4, "a-hi-80": table["a"] + 4}
    )
    store = fc.Store.create(path, "ml-poly", level=80, history=table[:32], delay=1)
    issued = feed(store, [batch for _, batch in table[32:].groupby("cutoff")])
    whole = fc.combine(table, "ml-poly", level=80, delay=1)
    agree(issued, whole.explained)
    record = store.record()
    assert record.warmup.sum() == 32
    pd.testing.assert_frame_equal(record.table.frame, table, check_like=True, check_dtype=False)
    np.testing.assert_allclose(record.forecast, whole.forecast, rtol=1e-9)


def test_step_numbers_a_column_of_learners_and_a_prior_by_name(path, load, feed, agree):
    table = load(days=1).assign(ds=np.arange(24), kind=np.arange(24) % 3)
    settings = {"rule": "boa:prior=c:5/a:1", "by": "kind"}
    store = fc.Store.create(path, history=table[:6], **settings)
    shuffled = table[["c", "kind", "b", "ds", "a", "y"]].astype({"kind": float})
    agree(feed(store, [shuffled[row : row + 1] for row in range(6, 12)]), fc.combine(table, **settings).explained)


def test_missed_days_are_caught_up_from_one_file(path, load, agree):
    table = load()
    store = fc.Store.create(path, "auto", horizon="1D", level=80, history=table[:48])
    store.observe(table[["ds", "y"]])
    # The store knows every actual by now, and must not use those after each cutoff.
    backwards = table[::-1].drop(columns="y")
    agree(store.forecast(backwards), fc.combine(table, "auto", horizon="1D", level=80).explained)


def test_a_panel_whose_series_start_apart(path, load, days, feed, agree):
    parts = [load(days=8, seed=seed).assign(unique_id=name) for seed, name in enumerate(["north", "south", "east"])]
    table = pd.concat([parts[0], parts[1].assign(b=np.nan), parts[2][120:]], ignore_index=True)
    early = table["ds"] < "2025-03-23"
    store = fc.Store.create(path, "auto", horizon="1D", level=80, history=table[early])
    with pytest.warns(fc.DataWarning, match="new to the store.*'east'"):
        issued = feed(store, days(table[~early]))
    agree(issued, fc.combine(table, "auto", horizon="1D", level=80).explained)
    assert [entry["name"] for entry in store.status().series] == ["north", "south", "east"]
    assert len(store.record("east").forecast) == 72


@pytest.mark.parametrize(("start", "zone"), [("2025-03-28", "Europe/London"), ("2025-10-24", "Europe/Paris")])
def test_stamps_with_offsets_only_give_the_local_hour(start, zone, path, tmp_path, load, days):
    table, file = load(start, 6, tz=zone), tmp_path / "day.csv"
    settings = {"rule": "ml-poly", "horizon": "1D", "origin": "10:00", "delay": "1D"}
    store, issued = fc.Store.create(path, **settings), []
    for day in days(table):
        day.drop(columns="y").to_csv(file, index=False)
        issued.append(store.forecast(file))
        assert issued[-1]["ds"].astype(str).tolist() == day["ds"].astype(str).tolist()
        day.assign(ds=day["ds"].dt.tz_convert("UTC"))[["ds", "y"]].to_csv(file, index=False)
        store.observe(file)
    np.testing.assert_allclose(pd.concat(issued)["combined"], fc.combine(table, **settings).forecast, rtol=1e-9)
