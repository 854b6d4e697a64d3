import csv
import io
import os
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fcombine as fc
from fcombine.data.write import atomic, write_table

NAMES = ["=1+1", "+a", "-b", "@c", "'=d", "'e", 'say "x", or; not', "Île", "two\nlines"]


def written(frame):
    with redirect_stdout(io.StringIO()) as out:
        write_table(frame, None)
    return out.getvalue()


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "new/out.parquet"])
def test_output_reads_back_unchanged(tmp_path, name):
    ds = pd.date_range("2024-10-27", periods=len(NAMES), freq="h", tz="Europe/Paris", unit="us")
    values = np.random.default_rng(0).normal(size=len(ds))
    frame = pd.DataFrame({"unique_id": NAMES, "ds": ds, "y": values} | dict.fromkeys(NAMES[:-1], -values))
    write_table(frame, tmp_path / name)
    pd.testing.assert_frame_equal(fc.read_table(tmp_path / name), frame, check_exact=True)


def test_no_name_can_run_in_a_spreadsheet_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "\t=2", "\r@x", " -3", None], "n": [-1, 2, 3, 4, 5], "x": -0.5})
    rows = list(csv.reader(io.StringIO(written(frame), newline="")))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'\t=2", "'\r@x", "' -3", ""]
    assert rows[1][1:] == ["-1", "-0.5"]


@given(
    st.lists(st.floats(), min_size=1, max_size=8),
    st.sampled_from([None, "UTC", "Asia/Kolkata", "America/St_Johns"]),
    st.sampled_from(["1D", "90min", "250ms"]),
)
def test_floats_and_instants_are_exact(values, tz, step):
    frame = pd.DataFrame({"ds": pd.date_range("2024-11-03", periods=len(values), freq=step, tz=tz), "y": values})
    back = fc.read_table(io.StringIO(written(frame)))
    np.testing.assert_array_equal(back["y"], values)
    assert list(map(str, back["ds"])) == list(map(str, frame["ds"]))


def test_other_types_are_written_as_pandas_writes_them():
    columns = {"a": pd.array([1, None], "Int64"), "b": [True, False], "c": pd.Categorical(["x", None]), "d": None}
    frame = pd.DataFrame(columns | {"e": pd.to_datetime(["2024-01-01", None]), "f": pd.array([None, 0.5], "Float64")})
    assert written(frame) == frame.to_csv(index=False, lineterminator="\n")
    assert written(frame[:0]) == "a,b,c,d,e,f\n"


def test_many_blocks_come_out_in_order(monkeypatch):
    monkeypatch.setattr("fcombine.data.write._BLOCK_CELLS", 6)
    frame = pd.DataFrame({"n": range(100), "name": [f"s{n % 7}" for n in range(100)]})
    assert written(frame) == frame.to_csv(index=False, lineterminator="\n")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (target := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(fc.InputError, match=r"\.csv"):
        write_table(pd.DataFrame({"y": [1]}), tmp_path / "out.xlsx")
    assert (target.read_text(), list(tmp_path.iterdir())) == ("old", [target])


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_links_and_permissions_survive(tmp_path):
    (target := tmp_path / "out.csv").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(target)
    write_table(pd.DataFrame({"y": [1]}), link)
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "y\n1\n", 0o600)
