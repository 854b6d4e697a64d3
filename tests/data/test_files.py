"""Dialects, layouts, numbers and containers."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fcombine as fc
from fcombine.data import limits
from fcombine.data.series import as_series
from fcombine.data.table import as_forecast_table

CLEAN = "time,load|2024-01-30,1234.5|2024-01-31,-7|2024-02-01,"
BYTES = CLEAN.replace("|", "\n").encode()


def check(frame):
    assert list(frame["ds"]) == list(pd.date_range("2024-01-30", periods=3))
    np.testing.assert_array_equal(frame["y"], [1234.5, -7, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("|", "\r\n"),
        CLEAN.replace("|", "\r"),
        CLEAN.replace("|", ",|") + ",",
        CLEAN.replace("|", "|,|  ||"),
        BYTES.replace(b",", b"|"),
        "\ufeffTIME , Load |2024-01-30,1.2345e3|2024-01-31,−７|2024-02-01,#N/A",
        "time load|2024-01-30 1234.5|2024-01-31 -7|2024-02-01 NA",
        '"time", "load"|"2024-01-30", "1,234.5"|"2024-01-31", "(7)"|"2024-02-01", "n/e"',
        "sep=;|Datum;Last [MW]|30.01.2024;1.234,5|31.01.2024;7-|01.02.2024;-",
        "time;load|2024-01-30;1\u202f234,5 MW|2024-01-31;-7 MW|2024-02-01;ND",
        "time;load|2024-01-30;1'234.5|2024-01-31;-7|2024-02-01;null",
        f"Load of the north, by day||Exported,2024-02-02|Rows,3||{CLEAN}",
        f"```csv|{CLEAN}|```",
        f"{CLEAN}|Total,1227.5||Source: the operator",
        "load,time|1234.5,2024-01-30|-7,2024-01-31|,2024-02-01|1227.5,Total",
        CLEAN.replace("load|", "load|(local),MW|"),
        f"When,What|{CLEAN}",
        CLEAN.replace("-7|", "-7|time,load|"),
        ",load|2024-01-30,1234.5|2024-01-31,-7|2024-02-01,",
        'time,load,note|2024-01-30,1234.5,"two|lines"|2024-01-31,-7,5" of snow|2024-02-01,,',
        BYTES.decode().encode("utf-16"),
        gzip.compress(BYTES, mtime=0),
        bz2.compress(BYTES, 1),
        lzma.compress(BYTES),
        pa.compress(BYTES, "zstd", asbytes=True),
    ],
    ids=range(28),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    check(read(content))


def test_what_is_skipped_or_chosen_is_said(read, said):
    read("Title|time,load|date,MW|2024-01-30,1|Total,1")
    for words in ("line 1 of load.csv above", "line 3 of load.csv below", "line 5 of load.csv as a footer"):
        assert words in said()
    assert "time is in column 'time'" in said()
    assert "actual is in column 'load'" in said()


def test_a_series_called_total_is_not_a_footer(read):
    assert len(read("unique_id,ds,y|north,2024-01-30,1|Total,2024-01-30,2")) == 2
    assert len(read("unique_id,y,a|north,1,1|Total,2,2")) == 2


def test_columns_may_be_named_by_numbers(read):
    assert list(read("Source,the operator|time,4001,4002|2024-01-30,1,2|2024-01-31,1,2")) == ["ds", "4001", "4002"]
    assert list(read("y,1,2|5,4,6|7,8,9")) == ["y", "1", "2"]


@pytest.mark.parametrize("name", ["ΔT", "€", "CO₂", "負荷"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_a_code_page(read, name, encoding):
    for header in (["y", name], [name, "y"]):
        content = (",".join(header) + "\n1,2\n3,4").encode(encoding)
        assert set(read(content)) == set(read(content, encoding=encoding)) == set(header)


def test_encodings(read):
    assert "Prévision à J-1" in read("ds;y;Prévision à J-1\n1;2;3".encode("cp1252"))
    assert "Нагрузка" in read("ds;y;Нагрузка\n1;2;3".encode("cp1251"), encoding="windows-1251")
    with pytest.raises(fc.InputError, match="--encoding"):
        read("ds;y;Prévision\n1;2;3".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    ("rows", "options", "values"),
    [
        ("1;1.234;0|2;5.678;0", {"decimal": ","}, [1234, 5678]),
        ("1;1.234;0|2;5.678;0", {"decimal": "."}, [1.234, 5.678]),
        ("1;1.234;0,5|2;5.678;0", {}, [1234, 5678]),
        ("1;1.234;0|2;0.678;0", {}, [1.234, 0.678]),
        ("1;1,234;0|2;1,234,567;0", {}, [1234, 1234567]),
        ("1;12,34,567;0|2;inf;0", {}, [1234567, np.inf]),
        ("1;45%;0|2;2,5%;0", {}, [0.45, 0.025]),
    ],
)
def test_decimal_marks(read, rows, options, values):
    assert list(read(f"ds;y;other|{rows}", **options)["y"]) == values


def test_commas_between_cells_imply_a_decimal_point(read):
    assert list(read("ds,y|1,1.234|2,5.678")["y"]) == [1.234, 5.678]
    assert list(read("y|1,5|2,25")["y"]) == [1.5, 2.25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ds;y|1;999|2;1.234", r"line 3: '1\.234' in column 'y' could be thousands.*--decimal"),
        ('ds,y|1,"1,234"', r"line 2: '1,234'.*--decimal"),
        ("ds;y|1;1,5|2;2,5|3;3.5", r"line 4: '3\.5'.*decimal mark"),
        ("ds,y|1,5||3,n/a?", r"load\.csv, line 4: 'n/a\?' in column 'y' is not a number"),
        ("ds,y|1,about 5|2,6|3,7", "line 2: 'about 5'"),
        ("ds,y|1,5 MW|2,6 GW", "line 2"),
        ('ds,y,note|1,5,"a|b"|2,x,', "line 4: 'x'"),
        ("ds,y|1,5|2,1,234|3,6", "line 3: it has 3 cells but the header has 2"),
        ("ds,y,a|1,5,5|2,6,6|3,1", "line 4: it has 2 cells"),
        ('ds,y,note|1,5,"open|2,6,x|3,7,x', "line 2: a quotation mark"),
        ("ds,y|2024-01-30,1|2024-01-31,1|2024-02-,", "line 4"),
        ("2024-01-30,5|2024-01-31,6", "line 1: .*no header"),
        ("ds,y,y|1,2,3", "more than one column is named 'y'"),
        ("ds,y", "no rows"),
        (b"", "empty"),
        (gzip.compress(BYTES)[:-9], "cannot read"),
        (b"PAR1 cut short", "Parquet"),
        (b"\xd0\xcf\x11\xe0 cut short", "damaged"),
        (bytes(range(256)), "not text"),
    ],
    ids=range(19),
)
def test_refusals_name_the_line_and_the_cause(read, content, message):
    with pytest.raises(fc.InputError, match=message):
        read(content)


def test_a_fault_after_many_clean_rows_has_its_line(read):
    with pytest.raises(fc.InputError, match="line 502: 'oops'"):
        read("|".join(["ds,y", *(f"{step},1.5" for step in range(500)), "500,oops"]))


def test_a_dirty_column_stops_only_those_who_need_it(save):
    path = save("ds,y,Temp|1,5,3|2,6,4|3,7,warm")
    assert list(as_series(path)["y"]) == [5, 6, 7]
    with pytest.warns(fc.DataWarning, match="line 4: 'warm'"):
        fc.read_table(path)
    with pytest.raises(fc.InputError, match="line 4: 'warm'"):
        as_series(path, needs=["temp"])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


ROWS = [["time", "load"], [dt.date(2024, 1, 30), 1234.5], [dt.datetime(2024, 1, 31), "-7"], ["2024-02-01", "#N/A"]]


def test_workbooks(read):
    check(read(workbook(notes=[["Made on", dt.date(2024, 2, 2)]], data=[["Title"], [], *([None, *r] for r in ROWS)])))
    two = workbook(north=[ROWS[0], ROWS[1]], south=ROWS)
    check(read(two, sheet="South"))
    with pytest.raises(fc.InputError, match="'north', 'south'; choose one with --sheet"):
        read(two)
    with pytest.raises(fc.InputError, match="row 5: 'x'"):
        read(workbook(data=[*ROWS, [dt.date(2024, 2, 2), "x"]]))


def test_a_workbooks_numbers_and_drifting_times_are_taken_as_they_are(read):
    day = dt.date(2024, 1, 30)
    frame = read(workbook(data=[["date", "time", "y"], [day, dt.time(0, 59, 59, 997000), 1.234], [day, dt.time(2), 5]]))
    assert (list(frame["ds"].dt.hour), list(frame["y"])) == ([1, 2], [1.234, 5])


def test_dates_that_a_spreadsheet_half_converted_are_refused(read):
    rows = [["time", "y"], [dt.date(2024, 11, 1), 1], [dt.date(2024, 12, 1), 2], ["13/01/2024", 3]]
    with pytest.raises(fc.InputError, match=r"row 2: .*swapped"):
        read(workbook(data=rows))


def test_a_zip_of_one_file(read):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("export/load.csv", BYTES)
    check(read(content.getvalue()))


def test_parquet_files_and_partitioned_folders(tmp_path):
    frame = pd.DataFrame({"unique_id": ["a", "a", "b"], "ds": pd.date_range("2024", periods=3), "y": [1.0, 2, 3]})
    frame.set_index("ds").to_parquet(tmp_path / "one.parquet")
    frame.to_parquet(tmp_path / "many", partition_cols=["unique_id"])
    for name in ("one.parquet", "many"):
        assert as_series(tmp_path / name)[list(frame)].to_numpy().tolist() == frame.to_numpy().tolist()


def test_standard_input_needs_no_heavy_import():
    script = "import sys, fcombine; print(fcombine.read_table('-').y.sum(), *sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", script], input=gzip.compress(BYTES), capture_output=True
    ).stdout.split()
    assert words[0] == b"1227.5"
    assert not {b"numba", b"scipy", b"python_calamine", b"pyarrow.dataset", b"pyarrow.parquet"} & set(words)


def test_limits(read, monkeypatch):
    with pytest.raises(fc.InputError, match="5,001 experts"):
        as_forecast_table(pd.DataFrame(np.ones((1, 5001))))
    with pytest.raises(fc.InputError, match="mistyped year"):
        limits.check_grid(pd.Timestamp("2024"), pd.Timestamp("2204"), "15min")
    with pytest.raises(fc.InputError, match="stray cell"):
        read(workbook(data=[*ROWS, *[[]] * 4000, {"XFD": 1}]))
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(fc.InputError, match="the limit"):
        read(gzip.compress(b"0" * 5000))


CELLS = [
    "",
    "ds",
    "y",
    "a",
    "model",
    "cutoff",
    "hour",
    "1",
    "24",
    "1,5",
    "1.234",
    "2024-03-31",
    "02:00",
    '"',
    "x y",
    "NA",
]


@pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
@settings(max_examples=200)
@given(
    st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(st.sampled_from(CELLS), min_size=n, max_size=n), max_size=5)),
    st.sampled_from(",;"),
    st.sampled_from([fc.read_table, as_series, as_forecast_table]),
)
def test_any_text_gives_a_table_or_our_own_error(rows, separator, reader):
    try:
        table = reader(io.StringIO("\n".join(map(separator.join, rows))), tz="Europe/Paris")
    except fc.InputError as error:
        assert "\n" not in str(error)
    else:
        assert 0 < len(getattr(table, "frame", table)) < len(rows)
