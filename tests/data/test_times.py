"""Stamps in every form give the instants that they were written from."""

import datetime as dt
import io
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fcombine as fc
from fcombine.data.series import as_series

PARIS = "Europe/Paris"


def table(header, stamps, /, **options):
    text = "\n".join([f"{header};y", *(f"{stamp};{at}" for at, stamp in enumerate(stamps))])
    return fc.read_table(io.StringIO(text), **options)


def shown(header, stamps, /, **options):
    return [str(time) for time in table(header, stamps, **options)["ds"]]


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024-01-31T17:00", "2024/1/31 17:00:00.000", "31/01/2024 17:00", "1/31/2024 5:00 PM", "31.01.2024 17.00"),
        *("31-Jan-24 17:00", "Wed, 31 Jan 2024 17:00:00", "January 31st, 2024 5pm", "31 janv. 2024 17h00"),
        *("31JAN2024:17:00:00", "20240131T170000", "202401311700", "2024013117", "2024-01-31T17", "45322.7083333"),
        *("2024年1月31日 17:00", "31.01.2024 17:00 - 31.01.2024 18:00", "2024-01-31T17:00/2024-01-31T18:00"),
        *("31/01/2024 17:00–18:00", "2024-01-31 17:00 to 18:00", "31.01.2024 17:00-31.01.2024 18:00"),
    ],
)
def test_ways_to_write_a_time(stamp):
    assert shown("time", [stamp]) == ["2024-01-31 17:00:00"]


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024-01-31T16:00:00Z", "2024-01-31 11:00:00-05", "2024-01-31 17:00+0100", "31/01/2024 17:00 CET"),
        *("2024-01-31 16:00 UTC", "2024-01-31 18:00 UTC+2", "2024-01-31T17:00+01:00[Europe/Paris]", "1706716800"),
        *("1706716800000", "2024-01-31 11:00-05:00", "2024-01-31T16:00Z/2024-01-31T17:00Z", "1/31/2024 11:00 AM EST"),
    ],
)
def test_ways_to_write_an_instant(stamp):
    assert shown("time", [stamp], tz="europe/paris") == ["2024-01-31 17:00:00+01:00"]


@pytest.mark.parametrize(
    "stamp", ["2024-04", "2024Q2", "Q2 2024", "2024M04", "Apr 2024", "04/2024", "2024-W14", "202404"]
)
def test_a_period_stands_for_its_first_day(stamp):
    assert shown("time", [stamp]) == ["2024-04-01 00:00:00"]


@pytest.mark.parametrize(
    ("header", "stamps", "options", "first"),
    [
        ("time", ["01/02/2024", "13/02/2024"], {}, "2024-02-01 00:00"),
        ("time", ["01/02/2024", "01/13/2024"], {}, "2024-01-02 00:00"),
        ("time", ["01/02/2024"], {"dates": "mdy"}, "2024-01-02 00:00"),
        ("time", ["01.02.2024"], {}, "2024-02-01 00:00"),
        ("time", ["13/02/24", "14/02/24"], {}, "2024-02-13 00:00"),
        ("time", ["24-02-13", "24-02-14"], {"dates": "ymd"}, "2024-02-13 00:00"),
        ("time", ["2024-01-02"], {"dates": "%Y-%d-%m"}, "2024-02-01 00:00"),
        ("time", ["2024044"], {"dates": "%Y%j"}, "2024-02-13 00:00"),
        ("time", ["45335"], {"dates": "excel"}, "2024-02-13 00:00"),
        ("time", ["2024-02-13 04:00-05:00", "2024-02-13 05:00-06:00"], {}, "2024-02-13 04:00"),
        ("time", ["2024-02-13 23:00", "2024-02-13 24:00"], {}, "2024-02-13 22:00"),
        ("time", ["2024-02-13 23:00", "2024-02-13 24:00"], {"stamps": "start"}, "2024-02-13 23:00"),
        ("time", ["2024-02-13 00:15", "2024-02-13 00:30"], {"stamps": "end"}, "2024-02-13 00:00"),
        ("time", ["2024-02-13 00:30"], {"stamps": "end", "freq": "30min"}, "2024-02-13 00:00"),
        ("Hour Ending", ["2024-02-13 01:00"], {}, "2024-02-13 00:00"),
        ("week ending", ["2024-02-11", "2024-02-18"], {}, "2024-02-11 00:00"),
        ("to;from", ["2024-02-13 01:00;2024-02-13 00:00"], {}, "2024-02-13 00:00"),
        ("Date;Time", ["13/02/2024;05:30"], {}, "2024-02-13 05:30"),
        ("Date;Time", ["13/02/2024;05:00-06:00"], {}, "2024-02-13 05:00"),
        ("date;time", ["20240213;30", "20240213;2330"], {}, "2024-02-13 00:30"),
        ("date;HE", ["2024-02-13;HE05"], {}, "2024-02-13 04:00"),
        ("date;hour", ["2024-02-13;5", "2024-02-13;0"], {}, "2024-02-13 05:00"),
        ("date;hour", ["2024-02-13;5", "2024-02-13;24"], {}, "2024-02-13 04:00"),
        ("date;SettlementPeriod", ["2024-02-13;5"], {}, "2024-02-13 02:00"),
        ("date;period", ["2024-02-13;5", "2024-02-13;96", "2024-02-14;1"], {}, "2024-02-13 01:00"),
        ("a;b", ["2024-02-13;5"], {"time": "A+b", "freq": "15min"}, "2024-02-13 01:00"),
        ("date;peak hour", ["2024-02-13;18", "2024-02-14;19"], {}, "2024-02-13 00:00"),
        ("Year;Month;Day;Hour;Minute", ["2024;2;13;5;0"], {}, "2024-02-13 05:00"),
        ("Time (UTC)", ["2024-02-13 04:00"], {"tz": PARIS}, "2024-02-13 05:00+01:00"),
        ("time", ["2024-03-31 02:00"], {"tz": PARIS, "clock": "UTC"}, "2024-03-31 04:00+02:00"),
        ("time", ["2024-07-01 02:00"], {"tz": "UTC+1"}, "2024-07-01 02:00+01:00"),
        ("time", ["2024-02-13 08:00 CST"], {"tz": "Asia/Shanghai"}, "2024-02-13 08:00+08:00"),
        ("time", ["2018-11-04"], {"tz": "America/Sao_Paulo"}, "2018-11-04 01:00-02:00"),
    ],
)
def test_the_first_time(header, stamps, options, first):
    assert shown(header, stamps, **options)[0] == str(pd.Timestamp(first))


@pytest.mark.parametrize(
    ("header", "stamps", "options", "message"),
    [
        ("time", ["01/01/2024", "02/01/2024"], {}, "line 3: '02/01/2024'.*--dates dmy or --dates mdy"),
        ("time", ["24-02-13", "24-02-14"], {}, "--dates dmy or --dates ymd"),
        ("time", ["13/01/2024", "14/01/2024", "01/15/2024"], {}, "line 4"),
        ("time", ["2024-02-28", "2024-02-30"], {}, "line 3: '2024-02-30'"),
        ("time", ["2024-02-28 25:00"], {}, "line 2"),
        ("time", ["2024-02-28", "", "2024-03-01"], {}, "line 3: the time in column 'time' is missing"),
        ("time", ["2024-02-28", "0224-02-29"], {}, "line 3.*year"),
        ("time", ["45335"], {}, "--dates excel or --dates steps"),
        ("when", ["05:00", "06:00"], {}, "line 2: '05:00'"),
        ("date;hour", ["2024-02-13;5", "2024-02-13;6"], {}, "--stamps start or --stamps end"),
        ("date;SETTLEMENT_PERIOD", ["2023-10-29;50"], {}, "line 2.*--tz"),
        ("date;SETTLEMENT_PERIOD", ["2023-03-26;46", "2023-03-27;1"], {}, "line 2.*--tz"),
        ("date;SETTLEMENT_PERIOD", ["2023-10-28;49"], {"tz": "Europe/London"}, "line 2: '49'"),
        ("time", ["2024-03-31 01:00", "2024-03-31 02:00"], {"tz": PARIS}, "line 3.*skip.*--clock"),
        ("time", ["2024-10-27 02:00", "2024-10-27 02:00"], {}, "line 3.*also in line 2.*--tz"),
        ("time", ["2024-01-01T00:00+01:00", "2024-01-01T09:00"], {}, "line 3.*no UTC offset"),
        ("time", ["2024-01-01T00:00+01:00", "2024-01-01T09:00+07:00"], {}, "line 3.*--tz"),
        ("issued;valid", ["2024-01-01;2024-01-02"], {}, "'issued', 'valid'.*--time"),
        ("time", ["2024-01-01"], {"tz": "Paris"}, "'Europe/Paris'"),
        ("time", ["2024-01-01"], {"time": "tmie"}, "did you mean 'time'"),
        ("time", ["2024-01-01"], {"stamp": "end"}, "did you mean 'stamps'"),
    ],
)
def test_doubt_is_refused_with_the_way_out(header, stamps, options, message):
    with pytest.raises(fc.InputError, match=message):
        table(header, stamps, **options)


@pytest.mark.parametrize("year", ["2204", "2042", "2023", "1024"])
def test_a_mistyped_year_is_refused_with_its_line(save, year):
    rows = [f"2024-01-{day} {hour:02}:00,1" for day in (10, 11) for hour in range(24)]
    rows[30] = year + rows[30][4:]
    with pytest.raises(fc.InputError, match=r"line 32: .*year"):
        as_series(save("|".join(["time,y", *rows])))


def test_a_long_outage_is_not_a_mistyped_year():
    times = pd.date_range("2020", periods=50, freq="h").append(pd.date_range("2024", periods=900, freq="h"))
    assert len(as_series(pd.Series(1.0, times))) == 950


def test_the_skipped_hour_goes_if_it_is_empty_or_the_user_says_so(read, said):
    assert len(read("time,y|2024-03-31 01:00,1|2024-03-31 02:00,|2024-03-31 03:00,2", tz=PARIS)) == 2
    assert "left out line 3" in said()
    assert list(read("time,y|2024-03-31 02:00,9|2024-03-31 03:00,2", tz=PARIS, duplicates="first")["y"]) == [2]


def test_a_repeated_hour_in_shuffled_rows_is_not_placed_silently():
    with pytest.warns(fc.DataWarning, match="twice that day"):
        table("time", [f"2024-10-27 0{hour}:00" for hour in (3, 2, 0, 2, 4, 1)], tz=PARIS)


@pytest.mark.parametrize("ahead", ["hour", "day"])
def test_each_series_and_cutoff_has_its_own_repeated_hour(ahead):
    ds = pd.date_range("2024-10-27", periods=25, freq="h", tz=PARIS, unit="us")
    cutoff = (ds if ahead == "hour" else ds.normalize()) - pd.Timedelta("1h")
    panel = pd.concat([pd.DataFrame({"unique_id": name, "ds": ds, "cutoff": cutoff, "y": 1.0}) for name in "ab"])
    found = fc.read_table(panel.assign(**{k: panel[k].dt.tz_localize(None) for k in ("ds", "cutoff")}), tz=PARIS)
    assert list(found["ds"]) == list(panel["ds"])
    # A cutoff that could be either 02:00 is the earlier, which claims less knowledge.
    early = (panel["cutoff"] - found["cutoff"]) / pd.Timedelta("1h")
    assert list(early) == [ahead == "hour" and time.hour == 3 for time in panel["ds"]]


def test_cutoffs_have_the_date_order_of_their_rows(read):
    assert read("ds,cutoff,y|13/01/2024,12/01/2024,1")["cutoff"].item() == pd.Timestamp("2024-01-12")


def test_hour_ending_cutoffs_move_with_their_rows(read):
    frame = read("ds,cutoff,y|2024-01-02 01:00,2024-01-02 00:00,1|2024-01-02 02:00,2024-01-02 00:00,1", stamps="end")
    assert (list(frame["ds"].dt.hour), list(frame["cutoff"].dt.hour)) == ([0, 1], [23, 23])


def ending(time, step):
    end = time.replace(tzinfo=None) + step
    return f"{time:%m/%d/%Y} " + ("24:00" if end.date() > time.date() else f"{end:%H:%M}") + " DST" * time.fold


def later(time, step):
    return (time.astimezone(dt.UTC) + step).astimezone(time.tzinfo)


def period(time, step):
    midnight = time.replace(hour=0, minute=0, fold=0)
    return f"{time:%d-%b-%y};{round((time.timestamp() - midnight.timestamp()) / step.total_seconds()) + 1}"


FORMS = {
    "time": lambda t, step: f"{t:%Y-%m-%d %H:%M}",
    "stamp": lambda t, step: t.isoformat(),
    "local": lambda t, step: f"{t:%m/%d/%Y %I:%M:%S %p %z}",
    "utc_time": lambda t, step: f"{t.astimezone(dt.UTC):%Y%m%d%H%M}",
    "MTU": lambda t, step: f"{t:%d.%m.%Y %H:%M} - {later(t, step):%d.%m.%Y %H:%M}",
    "Date;Heures": lambda t, step: f"{t:%m/%d/%Y;%H:%M}",
    "Interval Ending": ending,
    "period_end": lambda t, step: f"{later(t, step):%Y-%m-%d %H:%M}",
    "date;period": period,
    "timestamp": lambda t, step: f"{t.timestamp():.0f}",
}
CHANGES = {
    PARIS: ("2024-03-31", "2024-10-27"),
    "Europe/London": ("2023-03-26", "2023-10-29"),
    "America/Chicago": ("2020-03-08", "2020-11-01"),
    "Australia/Adelaide": ("2021-10-03", "2022-04-03"),
    "Asia/Kolkata": ("2019-12-31", "2020-02-29"),
}


@settings(max_examples=150)
@given(
    st.sampled_from(list(FORMS)),
    st.sampled_from(list(CHANGES)),
    st.integers(0, 1),
    st.sampled_from([15, 30, 60]),
    st.integers(0, 20),
    st.booleans(),
)
def test_any_form_across_a_clock_change_gives_the_right_instants(header, tz, season, minutes, start, backwards):
    step = dt.timedelta(minutes=minutes)
    first = (dt.datetime.fromisoformat(CHANGES[tz][season]) - dt.timedelta(days=1)).replace(tzinfo=ZoneInfo(tz))
    times = [later(first, count * step) for count in range(start, 75 * 60 // minutes)][:: -1 if backwards else 1]
    options = {"dates": "mdy"} if "/" in FORMS[header](first, step) else {}
    offsets = header in ("stamp", "local")
    ds = table(header, [FORMS[header](time, step) for time in times], tz=None if offsets else tz, **options)["ds"]
    assert [time.timestamp() for time in ds] == [time.timestamp() for time in times]
    assert list(ds.dt.hour) == [time.hour for time in times]


@pytest.mark.parametrize("hours", [[1, 2, 2, *range(3, 25)], range(1, 26), [1, 2, 25, *range(3, 25)]])
def test_ways_to_number_the_hours_of_a_long_day(hours):
    ds = table("date;hour", [f"2020-11-01;{hour}" for hour in hours], tz="America/Chicago")["ds"]
    assert list(ds) == list(pd.date_range("2020-11-01", periods=25, freq="h", tz="America/Chicago"))


@pytest.mark.parametrize("hours", [[1, 2, *range(4, 25)], range(1, 24), [1, *range(3, 25)]])
def test_ways_to_number_the_hours_of_a_short_day(hours):
    ds = table("date;HE", [f"2020-03-08;{hour}" for hour in hours], tz="America/Chicago")["ds"]
    assert list(ds) == list(pd.date_range("2020-03-08", periods=23, freq="h", tz="America/Chicago"))


PIECES = [*"0129:-/. TZ+٣²é", "2024-10-27", "2024-03-31 02:00", "31/12/99", "24:00", "9999", "Mar", "PM", "e9", "DST"]


@pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
@settings(max_examples=200)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), min_size=1, max_size=3),
    st.sampled_from([("time", ""), ("hour ending", ""), ("date;hour", "2024-10-27;"), ("date;period", "2024-03-31;")]),
    st.sampled_from([None, PARIS]),
    st.sampled_from([None, "dmy", "excel", "unix", "%Y%j"]),
)
def test_any_stamps_give_times_or_our_own_error(stamps, form, tz, dates):
    header, day = form
    try:
        ds = table(header, [day + stamp for stamp in stamps], time=header.replace(";", "+"), tz=tz, dates=dates)["ds"]
    except fc.InputError as error:
        assert "\n" not in str(error)
    else:
        assert ds.dtype == np.int64 or ds.dt.year.between(1677, 2262).all()


@pytest.mark.parametrize(
    ("name", "y", "tz", "count", "total"),
    [
        ("entsoe_total_load_ch_2020.csv", "Actual Total Load [MW] - BZN|CH", "Europe/Zurich", 5520, 36_859_924),
        ("ercot_native_load_2020.csv", "ERCOT", "America/Chicago", 2209, 88_874_208.37),
        ("neso_demanddata_2023.csv", "ND", "Europe/London", 2642, 71_336_344),
        ("rte_eco2mix_realtime_2026.xls", "Consommation", PARIS, 1216, 62_821_092),
        ("smard_forecast_load_2024.csv", "Gesamt (Netzlast) [MWh] Berechnete Auflösungen", "CET", 4559, 243_163_526.5),
    ],
)
def test_publishers_files(real_data, name, y, tz, count, total):
    frame = fc.read_table(real_data / "raw" / name, y=y, tz=tz)
    assert (frame["y"].count(), round(frame["y"].sum(), 2)) == (count, total)
    assert frame["ds"].diff().nunique() == 1
