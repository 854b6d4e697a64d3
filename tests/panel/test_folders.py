"""Parquet folders in and out, and runs that are interrupted."""

import logging

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fcombine as fc
from fcombine.cli import main
from fcombine.report.panel import jobs, partitions, pieces

RULE = "ml-poly"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def by_series(panel, folder):
    panel.to_parquet(folder, partition_cols=["unique_id"], index=False)


def by_series_and_month(panel, folder):
    panel.assign(part=panel["ds"].dt.month).to_parquet(folder, partition_cols=["unique_id", "part"], index=False)


def by_month(panel, folder):
    panel.assign(part=panel["ds"].dt.month).to_parquet(folder, partition_cols=["part"], index=False)


def with_the_time_as_index(panel, folder):
    panel.set_index("ds").rename_axis(None).to_parquet(folder, partition_cols=["unique_id"])


def in_files(panel, folder):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, (_, rows) in enumerate(panel.astype({"unique_id": "category"}).groupby(panel["unique_id"] < "a")):
        rows.sort_values(["unique_id", "ds"]).to_parquet(folder / f"{number}.parquet", row_group_size=50)


@pytest.mark.parametrize("layout", [by_series, by_series_and_month, by_month, with_the_time_as_index, in_files])
def test_every_layout_gives_what_the_frame_does(layout, panel, tmp_path, small_batches, same):
    layout(panel, tmp_path / "in")
    done = fc.combine_to_folder(tmp_path / "in", tmp_path / "out", RULE, level=80, weights=True)
    same(pd.read_parquet(done.folder), fc.combine(panel, RULE, level=80).explained)
    assert (done.series, done.rows, done.skipped) == (6, len(panel), {})
    assert not (done.folder / ".fcombine-work").exists()


def test_a_report_on_a_folder(panel, hive, tmp_path, same, blank_figures):
    report = fc.evaluate(hive, RULE)
    same(report, fc.evaluate(panel, RULE))
    assert all(not isinstance(part, bytes) for part in report.results.parts("forecasts"))
    same(pd.read_parquet(report.write(tmp_path / "out") / "forecasts"), report.forecasts)
    one = fc.evaluate(hive, RULE, series="007")
    assert isinstance(one, fc.Report)
    pd.testing.assert_frame_equal(one.regret, report.series("007").regret)


def test_a_backtest_on_a_folder(loads, tmp_path, same):
    long = loads.melt("ds", var_name="meter", value_name="load")
    long.to_parquet(tmp_path / "in", partition_cols=["meter"], index=False)
    settings = {"id": "meter", "y": "load", "experts": ["naive", "autoreg"], "rules": RULE}
    same(fc.backtest(tmp_path / "in", **settings), fc.backtest(long, **settings))


def test_series_keep_their_own_columns(panel, tmp_path, same):
    (tmp_path / "in").mkdir()
    few, rest = panel[panel["unique_id"] == "007"].drop(columns="c"), panel[panel["unique_id"] != "007"]
    few.to_parquet(tmp_path / "in" / "a.parquet")
    rest.to_parquet(tmp_path / "in" / "b.parquet")
    expected = pd.concat([fc.combine(part, RULE).table for part in (few, rest)])
    same(pd.read_parquet(fc.combine_to_folder(tmp_path / "in", tmp_path / "out", RULE).folder), expected)


def test_series_mixed_over_too_many_files_are_refused(panel, tmp_path, small_batches, monkeypatch):
    by_month(panel, tmp_path / "in")
    monkeypatch.setattr(partitions, "MOST_READS", 1)
    assert fc.combine_to_folder(tmp_path / "in", tmp_path / "served", RULE).rows == len(panel)
    monkeypatch.setattr(partitions, "MOST_ROWS", 300)
    with pytest.raises(fc.InputError, match="partitioned or sorted by 'unique_id'"):
        fc.combine_to_folder(tmp_path / "in", tmp_path / "out", RULE)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:4] + b"\xff" * 60 + data[64:]])
def test_a_damaged_file_costs_only_its_series(damage, hive, tmp_path):
    (file,) = (hive / "unique_id=north").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with pytest.warns(fc.DataWarning, match="'north': left out.*not a sound Parquet file"):
        done = fc.combine_to_folder(hive, tmp_path / "out", RULE)
    assert (done.series, list(done.skipped)) == (5, ["north"])


def test_a_damaged_file_of_unknown_series_is_refused(panel, tmp_path):
    in_files(panel, tmp_path / "in")
    (tmp_path / "in" / "notes.txt").write_text("hello")
    with pytest.raises(fc.InputError, match=r"notes\.txt is not a sound Parquet file"):
        fc.evaluate(tmp_path / "in", RULE)


def test_nothing_of_the_users_is_replaced(hive, tmp_path):
    out = fc.combine_to_folder(hive, tmp_path / "out", RULE).folder
    with pytest.raises(fc.InputError, match="would replace the input"):
        fc.combine_to_folder(out / "part-00000.parquet", out, RULE)
    (out / "notes.txt").write_text("mine")
    (out / "part-00000.parquet").write_text("mine too")
    before = contents(tmp_path)
    for place, message in ((out, "did not write or which changed"), (hive, "would replace the input")):
        with pytest.raises(fc.InputError, match=message):
            fc.combine_to_folder(hive, place, RULE)
    assert contents(tmp_path) == before


def test_results_inside_the_source_are_not_read_as_data(panel, hive):
    assert [fc.combine_to_folder(hive, hive / "out", RULE).rows for _ in range(2)] == [len(panel)] * 2


class Runs:
    """Counts the series that are really run, and interrupts or fails at one."""

    def __init__(self, monkeypatch):
        self.names, self.stop_at, self.error = [], None, KeyboardInterrupt
        score = jobs.score

        def counted(*arguments):
            if len(self.names) == self.stop_at:
                self.stop_at = None
                raise self.error
            self.names += arguments[-1]
            return score(*arguments)

        monkeypatch.setattr(jobs, "score", counted)

    def taken(self):
        names, self.names = self.names, []
        return names


def test_an_interrupted_command_keeps_the_last_report_and_resumes(
    panel, tmp_path, small_batches, monkeypatch, blank_figures
):
    panel.to_parquet(tmp_path / "in.parquet")
    runs, out = Runs(monkeypatch), tmp_path / "out"
    command = ["report", str(tmp_path / "in.parquet"), "--rule", RULE, "--out", str(out)]
    assert CliRunner().invoke(main, command).exit_code == 0
    whole, runs.stop_at = contents(out), 10
    assert CliRunner().invoke(main, command).exit_code == 1
    assert whole.items() < contents(out).items() and len(runs.taken()) == 10
    again = CliRunner().invoke(main, command)
    assert "resumed: 4 of the 6 series" in again.stderr and len(runs.taken()) == 2
    assert contents(out) == whole


@pytest.mark.parametrize("stored", [False, True])
def test_what_is_resumed_is_never_stale(stored, panel, tmp_path, small_batches, monkeypatch, same, caplog):
    runs, work = Runs(monkeypatch), tmp_path / "work"
    three = panel[panel["unique_id"].isin(["north", "007", "../../up"])].copy()

    def run(**settings):
        if stored:
            (tmp_path / "in").mkdir(exist_ok=True)
            three.to_parquet(tmp_path / "in" / "all.parquet")
        report = fc.evaluate(tmp_path / "in" if stored else three, RULE, work=work, **settings)
        return report, runs.taken()

    first, names = run()
    with caplog.at_level(logging.INFO, "fcombine"):
        again, none = run()
    assert (len(names), none) == (3, []) and "resumed: 3 of" in caplog.text
    same(again, first)
    next(work.glob("*.weights.parquet")).write_bytes(b"")
    assert len(run()[1]) == 1
    three.loc[three.index[three["unique_id"] == "007"][40], "a"] += 1e-9
    assert run()[1] == ["007"]
    assert run(title="Another", outside="a")[1] == []
    assert len(run(score_from="2021-02-01")[1]) == 3
    monkeypatch.setattr(pieces, "_code", lambda: "another version")
    assert len(run()[1]) == 3


def test_a_crash_is_reported_and_tried_again(panel, tmp_path, small_batches, monkeypatch):
    runs = Runs(monkeypatch)
    runs.stop_at, runs.error = 0, MemoryError("no room")
    with pytest.warns(fc.DataWarning, match="MemoryError: no room"):
        assert list(fc.evaluate(panel, RULE, work=tmp_path).skipped) == ["north"]
    runs.taken()
    assert fc.evaluate(panel, RULE, work=tmp_path).skipped == {} and runs.taken() == ["north"]


def test_the_command_writes_a_folder_when_asked_for_one(panel, hive, tmp_path, same):
    panel.assign(unique_id=pd.factorize(panel["unique_id"])[0]).to_parquet(tmp_path / "in.parquet", index=False)
    for source, out in ((hive, "a"), (tmp_path / "in.parquet", "b/")):
        done = CliRunner().invoke(main, ["combine", str(source), "--rule", RULE, "--out", f"{tmp_path}/{out}"])
        assert done.exit_code == 0 and "630 rows of 6 series" in done.stderr
        same(pd.read_parquet(tmp_path / out), fc.combine(panel if source == hive else source, RULE).table)
    assert pd.read_parquet(tmp_path / "b")["unique_id"].dtype == np.int64


def test_a_column_that_parquet_has_no_type_for_is_kept_as_text(panel, tmp_path):
    panel["band"] = pd.cut(panel["ds"].dt.day, [0, 15, 31])
    done = fc.combine_to_folder(panel, tmp_path, RULE, by="band")
    assert set(pd.read_parquet(done.folder)["band"]) == {"(0, 15]", "(15, 31]"}
