"""Processes and a real Dask cluster give the numbers that one process does."""

import io
import os
import socket

import dask
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster, WorkerPlugin

import fcombine as fc
from fcombine.cli import main
from fcombine.report.panel import driver

RULE = "ml-poly"


@pytest.fixture(scope="module")
def client():
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_processes(panel, small_batches, same):
    expected = fc.evaluate(panel, RULE, jobs=1)
    same(fc.evaluate(panel, RULE, jobs=2), expected)


def test_a_small_panel_starts_no_process(panel, small_batches, monkeypatch):
    seen, perform = [], driver.perform
    monkeypatch.setattr(driver, "perform", lambda *arguments: seen.append(os.getpid()) or perform(*arguments))
    fc.evaluate(panel, RULE)
    assert seen == [os.getpid()] * 6


def test_dask_workers_read_and_write_the_folders(client, panel, hive, tmp_path, small_batches, monkeypatch, same):
    monkeypatch.setattr(driver.Share, "load", lambda self: pytest.fail("the driver read rows"))
    monkeypatch.setattr(driver.Piece, "kept", lambda *_: pytest.fail("the driver wrote rows"))
    command = ["combine", str(hive), "--rule", RULE, "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(main, [*command, "--scheduler", client.scheduler.address]).exit_code == 0
    same(pd.read_parquet(tmp_path / "out"), fc.combine(panel, RULE).table)
    same(fc.evaluate(hive, RULE, scheduler=client), fc.evaluate(panel, RULE))


def test_dask_combines_a_file_in_its_own_order_with_a_bad_series(client, panel, tmp_path):
    panel["cutoff"] = panel["ds"] - pd.Timedelta("1D") * (panel["unique_id"] != "007").astype(int)
    panel.to_csv(tmp_path / "in.csv", index=False)
    command = ["combine", str(tmp_path / "in.csv"), "--rule", RULE, "--level", "80"]
    here, there = (CliRunner().invoke(main, command + more) for more in ([], ["--scheduler", client.scheduler.address]))
    assert there.stdout == here.stdout and "'007': left out" in there.stderr
    assert pd.read_csv(io.StringIO(there.stdout))["combined"].isna().sum() == 90


def test_dask_backtests_alike_though_a_worker_is_killed(client, loads, tmp_path, small_batches, same):
    flag = tmp_path / "killed"

    class DiesAtItsSecondTask(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 2 and not flag.exists():
                flag.touch()
                os._exit(1)

    settings = {"series": "all", "experts": ["naive-week", "arx"], "rules": RULE}
    expected = fc.backtest(loads, **settings)
    client.register_plugin(DiesAtItsSecondTask())
    same(fc.backtest(loads, scheduler=client, **settings), expected)
    assert flag.exists() and client.status == "running"


def test_a_worker_refuses_what_it_cannot_do_right(tmp_path):
    with pytest.raises(fc.InputError, match="install the same"):
        driver.perform(None, None, None, "0.0.0")
    with pytest.raises(fc.InputError, match="a worker cannot see"):
        driver.perform(None, None, tmp_path / "absent", fc.__version__)


def test_a_scheduler_that_is_not_there(panel):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(fc.InputError, match="cannot reach a Dask scheduler"):
            fc.evaluate(panel, RULE, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(fc.InputError, match="must be an address"):
        fc.evaluate(panel, RULE, scheduler="")
