import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fcombine as fc
from fcombine.cli import main
from fcombine.engine.contract import sample
from fcombine.report.folder import write_folder
from fcombine.rules import RULES


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    sample().to_csv("pool.csv", index=False)
    sample().to_parquet("pool.parquet")
    sample().drop(columns="cutoff").to_csv("hourly.csv", index=False)
    return lambda line, **more: CliRunner().invoke(main, line.split(), **more)


@pytest.mark.parametrize("source", ["pool.csv", "pool.parquet", "hourly.csv --horizon 1D", "-"])
def test_combine_writes_the_table_to_standard_output(run, source):
    result = run(f"combine {source} --rule boa --level 80", input=sample().to_csv(index=False))
    assert result.exit_code == 0, result.stderr
    written = pd.read_csv(io.StringIO(result.stdout))
    expected = fc.combine(sample(), "boa", level=80).table
    for column in ("combined", "combined-lo-80", "combined-hi-80"):
        np.testing.assert_allclose(written[column], expected[column])


def test_combine_writes_weights_to_a_file(run):
    assert run("combine pool.csv --rule mean --weights --out out.parquet").stdout == ""
    np.testing.assert_allclose(pd.read_parquet("out.parquet").filter(like="-weight-").sum(axis=1), 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("combine nowhere.csv", "nowhere.csv"),
        ("combine pool.csv --y load", "'load'"),
        ("combine pool.csv --rule mlpoly", "did you mean 'ml-poly'"),
        ("combine pool.csv --rule boa:eta=2", "unknown boa option 'eta'"),
        ("combine pool.csv --out pool.csv", "replace the input"),
        ("combine pool.csv --out ~/pool.csv", "replace the input"),
        ("combine . --out all.csv", "part of the input"),
        ("combine hourly.csv", "--horizon 1D"),
    ],
)
def test_a_users_fault_is_one_line_and_status_2(run, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    [complaint] = [line for line in result.stderr.splitlines() if not line.startswith("note:")]
    assert message in complaint


def test_combine_never_writes_over_a_store(run):
    store = fc.Store.create("load.store", "mean")
    assert "would replace a store" in run("combine pool.csv --out load.store").stderr
    assert store.status().ok


@pytest.mark.parametrize("command", ["report", "backtest"])
def test_a_report_never_replaces_its_own_input(run, command):
    folder = write_folder("fcombine-report", {"forecasts.csv": sample().to_csv(index=False)})
    result = run(f"{command} {folder}/forecasts.csv")
    assert result.exit_code == 2 and "would replace the input" in result.stderr


@pytest.mark.parametrize(
    ("kind", "names"), [("rules", RULES), ("losses", ["pinball"]), ("experts", ["theta"]), ("datasets", ["portugal"])]
)
def test_list(run, kind, names):
    assert set(names) <= {line.split()[0] for line in run(f"list {kind}").stdout.splitlines() if line}


def test_help_imports_nothing_heavy():
    script = "import sys; from fcombine.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert {"backtest", "combine", "live"} <= words
    assert not words & {"numpy", "pandas", "numba", "rich", "pydantic"}
