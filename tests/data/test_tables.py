"""Roles, experts, repeats, long tables, panels and joins."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fcombine as fc
from fcombine.data.repeats import repeated
from fcombine.data.series import as_series
from fcombine.data.table import as_forecast_table

HOURS = pd.date_range("2024-03-31", periods=24, freq="h", tz="Europe/Paris", unit="us")


@pytest.fixture
def pool():
    rng = np.random.default_rng(0)
    y = 5000 + 500 * rng.normal(size=24)
    columns = {"unique_id": "north", "ds": HOURS, "cutoff": HOURS[0] - pd.Timedelta("1h"), "y": y}
    return pd.DataFrame(columns | {name: y + 100 * rng.normal(size=24) for name in "ab"})


def same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_dtype=False, check_column_type=False)


@pytest.mark.filterwarnings("error")
def test_a_clean_frame_is_shared_in_its_own_order(pool):
    frame = pool.assign(b=np.inf, later=np.nan).sample(frac=1, random_state=0).rename(index=lambda row: row % 5)
    table = as_forecast_table(frame)
    assert table.experts == ("a", "b", "later")
    pd.testing.assert_frame_equal(table.frame, frame)
    for name in ("y", "a"):
        assert np.shares_memory(table.frame[name].to_numpy(), frame[name].to_numpy())
    assert np.shares_memory(table.frame["ds"].array.asi8, frame["ds"].array.asi8)


def test_the_input_is_never_changed(pool):
    frame = pool.astype({"ds": str, "a": str, "b": "Float64"}).rename(columns={"y": "Actual", "ds": "Time"})
    before = frame.copy()
    same(as_forecast_table(frame, tz="Europe/Paris").frame, pool)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.set_index("ds"),
        lambda frame: frame.set_index("ds").rename_axis(None),
        lambda frame: frame.set_index(["unique_id", "ds"]),
        lambda frame: frame.astype({"ds": str}).set_index("ds").rename_axis(None),
        lambda frame: frame.rename(columns={"ds": "time"}).set_axis(HOURS),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.rename(columns={"unique_id": "UNIQUE_ID", "ds": "DS", "cutoff": "Cutoff", "y": "Y"}),
        lambda frame: frame.to_dict("list"),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
    ],
)
def test_kinds_of_frame(pool, form):
    table = as_forecast_table(form(pool))
    assert table.experts == ("a", "b")
    assert table.frame[list(pool)].to_numpy().tolist() == pool.to_numpy().tolist()
    assert list(table.frame.sort_values("ds")["ds"].dt.hour) == list(HOURS.hour)


def test_periods_and_steps_are_times():
    months = pd.Series([1, 2], pd.period_range("2024-01", periods=2, freq="M"))
    assert list(as_series(months)["ds"]) == list(pd.to_datetime(["2024-01-01", "2024-02-01"]))
    assert list(as_forecast_table({"ds": [7, 8], "cutoff": [6.0, 6.0], "a": [1, 2]}).frame["cutoff"]) == [6, 6]
    assert list(as_series({"load": [5, 4]})["ds"]) == [0, 1]


def test_a_missing_time_is_refused_with_its_row(pool):
    pool.loc[4, "cutoff"] = pd.NaT
    with pytest.raises(fc.InputError, match="row 5: the time in column 'cutoff' is missing"):
        as_forecast_table(pool)


def test_bounds_confidences_and_our_outputs_are_not_experts(pool):
    extra = {"a-lo-80": 1.0, "a-hi-80": 2.0, "b-lo-99.5": 1, "b-hi-99.5": 2, "b-confidence": 0.5}
    table = as_forecast_table(pool.assign(**extra, combined=1.0, **{"combined-lo-80": 1.0, "combined-weight-a": 1.0}))
    assert (table.experts, table.confidences) == (("a", "b"), {"b": "b-confidence"})
    assert table.bounds == {80: {"a": ("a-lo-80", "a-hi-80")}, 99.5: {"b": ("b-lo-99.5", "b-hi-99.5")}}
    with pytest.raises(fc.InputError, match="from 0 to 1"):
        as_forecast_table(pool.assign(**{"a-confidence": 80}))


@pytest.mark.parametrize("name", ["Unnamed: 0", "index", "fold", "horizon", "Temperature (°C)", "is_holiday", "y_true"])
def test_a_column_named_like_something_else_is_left_out_and_said(pool, said, name):
    frame = pool.assign(**{name: pool["a"]})
    assert as_forecast_table(frame).experts == ("a", "b")
    assert repr(name) in said()
    assert as_forecast_table(frame, experts=["a", name]).experts == ("a", name)


@pytest.mark.parametrize(
    ("values", "words"),
    [(lambda f: f["y"], "equals"), (lambda f: f.index, "counts"), (lambda f: f["a"] / 400, "scale")],
)
def test_what_only_the_data_gives_away_stays_with_a_warning(pool, values, words):
    with pytest.warns(fc.DataWarning, match=f"'c' .*{words}.*--ignore"):
        assert as_forecast_table(pool.assign(c=values)).experts == ("a", "b", "c")
    assert as_forecast_table(pool.assign(c=values), ignore="C").experts == ("a", "b")


@pytest.mark.filterwarnings("error")
def test_real_experts_with_suggestive_names_are_kept(pool):
    names = ["calendar", "temperature_model", "last_week", "mean", "h", "load_forecast", "holiday_arx", "id7"]
    assert as_forecast_table(pool.assign(**dict.fromkeys(names, 4000.0))).experts == ("a", "b", *names)


def test_an_experts_dirty_cell_is_refused_unless_ignored(save):
    path = save("ds,y,a,b,note|1,5,5,5,ok|2,6,6,six,ok")
    with pytest.raises(fc.InputError, match="line 3: 'six' in column 'b'"):
        as_forecast_table(path)
    assert as_forecast_table(path, ignore=["b"]).experts == ("a",)


def test_an_expert_that_starts_with_a_placeholder_is_not_dropped(save):
    with pytest.raises(fc.InputError, match="line 2: 'TBD'"):
        as_forecast_table(save("|".join(["y,a,b", *["1,2,TBD"] * 30, "1,2,3"])))


def test_an_expert_called_load_is_not_the_actual_of_a_file_that_has_none(pool):
    vendor = pool[["unique_id", "ds", "cutoff", "b"]].rename(columns={"b": "load"})
    assert as_forecast_table([pool, vendor]).experts == ("a", "b", "load")
    assert as_forecast_table(vendor, usual={"y": "y"}).experts == ("load",)


def test_a_time_of_issue_is_not_passed_over_silently(pool):
    with pytest.warns(fc.DataWarning, match="'issued_at'.*--cutoff"):
        as_forecast_table(pool.rename(columns={"cutoff": "issued_at"}))


def test_a_misspelt_column_to_ignore_does_not_leave_it_an_expert(pool):
    with pytest.raises(fc.InputError, match="did you mean 'vendor'"):
        as_forecast_table(pool.assign(vendor=1.0), ignore="vendr")


def test_a_batch_needs_no_actual_and_passes_over_usual_options(save):
    path = save("stamp,load_forecast|2024-01-01 05:00,7")
    table = as_forecast_table(path, usual={"y": "load", "time": "stamp", "id": "zone", "sheet": "x", "ignore": "x"})
    assert table.experts == ("load_forecast",)
    assert table.frame["y"].isna().all()
    for options in ({"y": "load"}, {"needs_y": True}):
        with pytest.raises(fc.InputError, match="--y"):
            as_forecast_table(path, **options)


@pytest.mark.parametrize(
    ("header", "actual"),
    [("temperature,MW", 2), ("Day-ahead Load Forecast,Actual Load", 2), ("load,actual temperature", 1), ("y,load", 1)],
)
def test_the_actual_is_found_where_only_one_column_can_be_it(save, header, actual):
    assert as_series(save(f"time,{header}|2024-01-01,1,2"))["y"].item() == actual


@pytest.mark.parametrize("header", ["north,south", "load,price", "residual load,total"])
def test_otherwise_it_is_asked_for(save, header):
    with pytest.raises(fc.InputError, match="--y"):
        as_series(save(f"time,{header}|2024-01-01,1,2"))


def test_a_column_that_loses_its_role_is_kept_but_is_no_expert(pool):
    table = as_forecast_table(pool, y="a")
    assert table.experts == ("b",)
    assert table.frame["y"].equals(pool["a"])
    assert table.frame["y_original"].equals(pool["y"])


def test_names_of_series_stay_text(read):
    assert list(read("unique_id,ds,y|007,1,1|7,1,1|NA,1,1")["unique_id"]) == ["007", "7", "NA"]
    assert read("unique_id,ds,y|a b,1,1|a\u00a0b,2,1")["unique_id"].nunique() == 1
    with pytest.raises(fc.InputError, match=r"line 3: .*without a name"):
        read("unique_id,ds,y|a,1,1|,2,1")


def test_repeats(read, said):
    assert list(read("ds,y|2024-01-01,1|2024-01-02,|2024-01-01,1|2024-01-02,2")["y"]) == [1, 2]
    assert "merged 2 lines of load.csv (the first is line 4)" in said()
    revised = "ds,y|2024-01-01,1|2024-01-02,5|2024-01-01,2"
    with pytest.raises(fc.InputError, match=r"line 4: .*also in line 2.*has 2 here but 1 there.*--duplicates"):
        read(revised)
    for how, y in {"first": [1, 5], "last": [2, 5], "mean": [1.5, 5], "keep": [1, 5, 2]}.items():
        assert list(read(revised, duplicates=how)["y"]) == y


def test_events_may_share_a_date_in_a_table_but_not_in_a_series(save):
    path = save("ds,y,a|2024-01-01,1,.6|2024-01-01,0,.5|2024-01-01,1,.7|2024-01-08,1,.6")
    assert len(as_forecast_table(path).frame) == 4
    with pytest.raises(fc.InputError, match="--duplicates"):
        as_series(path)


def test_a_panel_whose_id_is_not_recognised_is_refused(pool):
    panel = pd.concat([pool, pool.assign(unique_id="south", y=1.0)]).rename(columns={"unique_id": "zone"})
    with pytest.raises(fc.InputError, match="--id 'zone'"):
        as_forecast_table(panel)
    assert set(as_series(panel, id="zone", series="South")["y"]) == {1}


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 2), st.integers(0, 4)), min_size=1),
    st.booleans(),
)
def test_repeats_are_those_that_pandas_finds(rows, tidy):
    frame = pd.DataFrame(rows, columns=["unique_id", "cutoff", "ds"])
    frame = frame.sort_values(list(frame)) if tidy else frame
    found = repeated(frame, list(frame))
    assert list(frame.duplicated(keep=False)) == ([False] * len(rows) if found is None else list(found))


@pytest.mark.parametrize("order", [["unique_id", "ds"], ["ds", "unique_id"]])
@pytest.mark.parametrize("column", ["unique_id", "ds"])
def test_one_repeat_anywhere_in_a_full_panel_is_found(order, column):
    panel = pd.MultiIndex.from_product([range(3), range(3)], names=order).to_frame(index=False)
    assert repeated(panel, ["unique_id", "ds"]) is None
    for row in range(9):
        for shift in (1, 2):
            frame = panel.copy()
            frame.loc[row, column] = (frame.loc[row, column] + shift) % 3
            assert list(repeated(frame, ["unique_id", "ds"])) == list(frame.duplicated(keep=False))


def test_a_long_table_equals_the_wide_one(pool, save):
    long = pool.melt(["unique_id", "ds", "cutoff", "y"], var_name="Model", value_name="yhat").drop(index=30)
    long = long.assign(**{"lo-80": long["yhat"] - 1, "hi-80": long["yhat"] + 1, "fit_seconds": long.index * 0.1})
    pool.loc[6, "b"] = np.nan
    table = as_forecast_table(save(long.to_csv()))
    same(table.frame[list(pool)], pool)
    assert table.experts == ("a", "b")
    same(table.frame[list(table.bounds[80]["b"])], pd.DataFrame({"b-lo-80": pool["b"] - 1, "b-hi-80": pool["b"] + 1}))
    long.loc[25, "y"] += 1
    with pytest.raises(fc.InputError, match="row 26: column 'y' differs from row 2"):
        as_forecast_table(long)


def test_the_actual_may_be_one_of_a_long_tables_models(pool):
    long = pool.rename(columns={"y": "actual"}).melt(["unique_id", "ds", "cutoff"], var_name="who", value_name="mw")
    same(as_forecast_table(long.iloc[::-1], model="who").frame.iloc[::-1].reset_index(drop=True), pool)


def test_a_wide_panel(save):
    path = save("time,north,south,temperature|2024-01-02,2,4,9|2024-01-01,1,3,8")
    frame = as_series(path, series="all")
    assert frame.drop(columns="ds").to_numpy().tolist() == [
        ["north", 8, 1],
        ["north", 9, 2],
        ["south", 8, 3],
        ["south", 9, 4],
    ]
    assert list(as_series(path, series=["SOUTH"])["y"]) == [3, 4]
    with pytest.raises(fc.InputError, match="did you mean 'north'"):
        as_series(path, series=["nort"])


@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_a_row_for_each_day_and_a_column_for_each_hour(save, day):
    hours = pd.Series(pd.date_range(day, periods=72, freq="h", tz="Europe/Paris"))
    cells = pd.DataFrame({"date": hours.dt.date, "hour": hours.groupby(hours.dt.date).cumcount() + 1})
    wide = cells.reset_index().pivot(index="date", columns="hour", values="index").reindex(columns=range(1, 26))
    frame = as_series(save(wide.add_prefix("H").to_csv()), tz="Europe/Paris")
    assert (list(frame["ds"]), list(frame["y"])) == (list(hours), list(range(72)))


def test_files_join_by_rows_and_by_columns(pool, save):
    parts = [pool[:2].drop(columns="b"), pool[2:].drop(columns="b"), pool.drop(columns=["y", "a"])[::-1]]
    files = [save(part.to_csv(index=False), f"{at}.csv") for at, part in enumerate(parts)]
    frame = as_forecast_table(files).frame
    same(frame, pool)
    assert list(frame["ds"].dt.hour) == list(HOURS.hour)


def test_a_file_with_no_name_for_its_series_joins_a_lone_series(pool):
    bare = pool.drop(columns="unique_id")
    same(as_forecast_table([pool[:5], bare]).frame, pool)
    with pytest.raises(fc.InputError, match="table 3 does not say which series"):
        as_forecast_table([pool, pool.assign(unique_id="south"), bare])


def test_actuals_join_every_cutoff_but_forecasts_do_not(pool):
    forecasts = pd.concat([pool.assign(cutoff=pool["cutoff"] - pd.Timedelta("1D")), pool], ignore_index=True)
    actuals = pool[["ds", "y"]].rename(columns={"y": "metered"}).assign(ds=HOURS.tz_convert("UTC"))
    same(as_forecast_table([actuals, forecasts.drop(columns="y")], y="metered").frame, forecasts)
    with pytest.raises(fc.InputError, match="has no cutoff"):
        as_forecast_table([forecasts.drop(columns="b"), pool[["ds", "b"]]])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda frame: frame.assign(a=1.0), "column 'a' has .* in table 1 but 1.0 in table 2"),
        (lambda frame: frame[["a"]], "no time to join"),
        (lambda frame: frame[["y"]].assign(ds=HOURS.tz_localize(None)), "--tz"),
    ],
)
def test_joins_that_are_refused(pool, other, message):
    with pytest.raises(fc.InputError, match=message):
        as_forecast_table([pool, other(pool)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "rows", "experts"), [("statsforecast_cv", 1920, 3), ("nfl_538", 2680, 2), ("spf_unemployment", 215, 339)]
)
def test_real_tables(real_data, name, rows, experts):
    table = as_forecast_table(real_data / "forecasts" / f"{name}.csv")
    assert (len(table.frame), len(table.experts)) == (rows, experts)
