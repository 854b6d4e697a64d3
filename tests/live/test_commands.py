import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fcombine as fc
from fcombine.cli import main


def live(line, status=0):
    result = CliRunner().invoke(main, ["live", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def table(load, tmp_path, monkeypatch):
    """A store, and today's two files, written as a German spreadsheet would, with stamps at the hours' ends."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    table = load("2025-03-03", 6)
    stamps = (table["ds"] + pd.Timedelta(hours=1)).dt.strftime("%d.%m.%Y %H:%M")
    sheet = table.assign(ds=stamps, spare=5.0).rename(columns={"ds": "Bis", "y": "Zähler"})
    files = {"past": sheet[:-24], "today": sheet[-24:].drop(columns="Zähler"), "meter": sheet[-24:][["Bis", "Zähler"]]}
    for name, rows in (files | {"hour": files["meter"][:1]}).items():
        rows.to_csv(f"{name}.csv", sep=";", decimal=",", index=False)
    reading = "--time Bis --y Zähler --stamps end --dates dmy --tz Europe/Paris --ignore spare"
    live(f"init s --history past.csv --rule ml-poly --horizon 1D --level 80 {reading}")
    return table


def test_a_morning_with_the_options_that_init_remembered(table):
    first = live("forecast s today.csv")
    assert not first.stderr
    issued, expected = pd.read_csv(io.StringIO(first.stdout)), fc.combine(table, "ml-poly", horizon="1D", level=80)
    columns = [name for name in expected.explained if name != "y"]
    assert set(issued) == {*columns, "cutoff"}
    np.testing.assert_allclose(issued[columns[1:]], expected.explained[columns[1:]][-24:], rtol=1e-9, atol=1e-9)
    assert live("observe s hour.csv").stdout == "1 new, 0 revised, 0 unchanged\n"
    assert live("observe s meter.csv").stdout == "23 new, 0 revised, 1 unchanged\n"
    assert "as they were issued" in live("forecast s today.csv --out again.csv").stderr
    assert Path("again.csv").read_text() == first.stdout

    assert "No alerts." in live("status s --check").stdout
    assert json.loads(live("status s --json --check --max-age 2D", 1).stdout)["alerts"][0]["code"] == "actuals-old"
    live("backup s copy")
    live("verify copy")
    live("rebuild copy")
    assert live("export copy").stdout == live("export s").stdout
    assert live("export s --actuals").stdout.splitlines()[-1].endswith("meter.csv")


def test_the_report_scores_what_was_issued(table):
    issued = fc.Store("s").forecast("today.csv")
    live("observe s meter.csv")
    scores = fc.evaluate("s", rules=["mean"]).regret.set_index("name").loc["combined"]
    assert scores["n"] == 24
    assert scores["mae"] == pytest.approx(np.abs(issued["combined"].to_numpy() - table["y"][-24:]).mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init s", "never overwritten"),
        ("init t --rule boa:prior=1/2", "by name"),
        ("init t --history past.csv --study portugal", "one of them"),
        ("backup s past.csv", "never overwritten"),
        ("status missing", "no store"),
        ("status s --series x", "unknown series"),
        ("forecast today.csv s", "not a store"),
        ("forecast s", "give the file"),
        ("forecast s today.csv --at today --out out.csv", "check that the file is new"),
        ("init t --by y", "is the actual"),
        ("init t --study portugal --expert-column a --ignore b", "leave out --expert-column, --ignore."),
        ("forecast s today.csv --out s", "would replace"),
        ("forecast s today.csv --out today.csv", "would replace"),
        ("export s --out s", "would replace"),
        ("export ~/s --out ~/s", "would replace"),
        ("forecast s today.csv --out ~/today.csv", "would replace"),
        ("backup s ~/past.csv", "never overwritten"),
        ("init ~/s", "never overwritten"),
        ("observe s today.csv", "no column y"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(line, message, table):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    (said,) = live(line, 2).stderr.splitlines()
    assert message in said
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda day: day.assign(ds=day["ds"].dt.tz_localize(None)), "have no zone; say which"),
        (lambda day: day.assign(ds=range(len(day))), "step numbers"),
        (lambda day: day.drop(columns="ds"), "needs a column ds"),
        (lambda day: day.assign(unique_id="north"), "one series with no name"),
        (lambda day: day.assign(cutoff=day["ds"] - pd.Timedelta(days=1)), "unlike the store's earlier ones"),
        (lambda day: pd.concat([day, day.assign(a=1.0)]), "two rows forecast"),
    ],
)
@pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
def test_a_table_that_does_not_fit_the_store_is_refused(spoil, message, path, load):
    table = load(days=6, freq="D")
    store = fc.Store.create(path, "ml-poly", history=table[:5])
    with pytest.raises(fc.InputError, match=message):
        store.forecast(spoil(table[5:].drop(columns="y")))


def test_an_actual_found_by_its_name_never_joins_as_an_expert(tmp_path, load):
    table = load(days=3)
    found = table.rename(columns={"y": "Load"})
    store = fc.Store.create(tmp_path / "found", "mean", horizon="1D", history=found[:48])
    assert store.forecast(found[48:])["combined"].tolist() == pytest.approx(table[48:][["a", "b", "c"]].mean(axis=1))
    assert store.observe(found[48:]).new == 24
    expert = table.rename(columns={"a": "Load"})
    store = fc.Store.create(tmp_path / "expert", "mean", horizon="1D", history=expert[:48])
    assert "combined-weight-Load" in store.forecast(expert[48:].drop(columns="y"))


def test_a_forecast_from_a_file_imports_nothing_heavy(table):
    script = (
        "import sys; from fcombine.cli import main\n"
        "main('live forecast s today.csv --out out.csv'.split(), standalone_mode=False)\n"
        "print(*{'fcombine.harness', 'pydantic', 'statsmodels', 'matplotlib', 'joblib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []
    assert Path("out.csv").exists()


def test_init_says_what_it_read(table):
    said = live("init t --history past.csv --rule mean --horizon 1D --time Bis --y Zähler --dates dmy").stderr
    assert "120 rows, 120 with an actual, from 2025-03-03 00:00:00 to 2025-03-07 23:00:00" in said
    assert "experts are 'a', 'b', 'c', 'spare'" in said


def test_observe_joins_several_files(table):
    assert live("observe s hour.csv meter.csv").stdout == "24 new, 0 revised, 0 unchanged\n"


def test_a_backup_replaces_only_an_earlier_copy_of_the_same_store(table):
    live("backup s copy")
    live("observe s hour.csv")
    live("backup s copy")
    assert live("export copy --actuals").stdout == live("export s --actuals").stdout
    live("observe copy meter.csv")
    live("init other")
    for name in ("copy", "other", "s"):
        assert "never overwritten" in live(f"backup s {name}", 2).stderr


def test_a_refused_series_keeps_its_rows_in_the_output_and_fails_the_command(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    day = pd.concat([load(days=1, seed=seed).assign(unique_id=f"s{seed}") for seed in (0, 1)]).drop(columns="y")
    day.to_csv("day.csv", index=False)
    day.assign(a=day["a"] + (day["unique_id"] == "s0")).to_csv("changed.csv", index=False)
    live("init s --rule ml-poly --horizon 1D")
    first = live("forecast s day.csv").stdout
    assert "'s0' got no new forecast" in live("forecast s changed.csv --out out.csv", 2).stderr
    assert Path("out.csv").read_text() == first


def test_the_first_cutoff_of_a_cold_daily_store_is_the_day_before(path, load):
    store = fc.Store.create(path, "ml-poly")
    issued = store.forecast(load(days=1, freq="D").drop(columns="y"))
    assert str(issued["cutoff"].iloc[0]) == store.status().series[0]["last_cutoff"] == "2025-03-19 00:00:00+01:00"
