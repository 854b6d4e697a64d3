"""Kills, a full disk and rival writers. FCOMBINE_KILLS=200 asks for the long run."""

import multiprocessing
import os
import random
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import fcombine as fc
from fcombine.live import StoreError

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
KILLS = int(os.environ.get("FCOMBINE_KILLS", 6))
SETTINGS = {"rule": "ml-poly", "horizon": "1D", "level": 80}


def start(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def step(path, table, number):
    """Even steps forecast a day of four rows, and odd ones observe it."""
    day = table[number // 2 * 4 :][:4]
    return fc.Store(path).observe(day[["ds", "y"]]) if number % 2 else fc.Store(path).forecast(day.drop(columns="y"))


def steps_done(path):
    record = fc.Store(path).record()
    whole, part = divmod(len(record.forecast) + record.table.frame["y"].count(), 4)
    assert part == 0
    return whole


def test_kills_during_writes_lose_nothing_acknowledged(path, load):
    table = load("2020-01-01", 20 + 4 * KILLS, "6h")
    fc.Store.create(path, history=table[:8], **SETTINGS)
    step(path, table, 4)
    began = time.perf_counter()
    step(path, table, 5), step(path, table, 6)
    duration, journal, chance = (time.perf_counter() - began) / 2, Path(f"{path}-journal"), random.Random(0)
    acknowledged, midway, hot = multiprocessing.RawValue("i", 7), 0, 0

    def work(upto):
        # As cron would, begin with the first command that was not seen to finish.
        for number in range(acknowledged.value, upto):
            step(path, table, number)
            acknowledged.value = number + 1

    for _ in range(KILLS):
        before, committing = acknowledged.value, chance.random() < 0.5
        worker = start(work, before + 6)
        while worker.is_alive() and acknowledged.value < before + 1:
            time.sleep(0.001)
        # The commit itself is brief, so half of the kills wait until the file is being written.
        stamp = path.stat().st_mtime_ns
        while worker.is_alive() and (path.stat().st_mtime_ns == stamp if committing else not journal.exists()):
            time.sleep(0)
        time.sleep(chance.uniform(0, 0.0005 if committing else duration / 2))
        worker.kill()
        worker.join()
        assert worker.exitcode in (0, -9)
        midway += journal.exists()
        hot += journal.exists() and any(journal.read_bytes()[:8])
        assert steps_done(path) - acknowledged.value in (0, 1)
        journal.unlink(missing_ok=True)  # a hot one has been played back by now; an unfinished one means nothing
    print(f"{KILLS} kills: {midway} inside a transaction, {hot} of them while it changed the file")
    assert midway
    fc.Store(path).verify()
    issued = fc.Store(path).record().forecast
    np.testing.assert_allclose(issued, fc.combine(table, **SETTINGS).forecast[: len(issued)], rtol=1e-9)


def test_an_init_that_is_killed_can_be_run_again(path, load):
    table = load(days=3)

    def die():
        fc.live.settings.Settings.save = lambda self, database: (
            database.each("INSERT INTO settings VALUES (?, ?)", [(n, "x" * 10**6) for n in range(5)]),
            os._exit(9),
        )
        fc.Store.create(path, history=table, **SETTINGS)

    start(die).join()
    assert path.stat().st_size > 0
    assert len(fc.Store.create(path, history=table, **SETTINGS).record().forecast) == 72


def test_a_full_disk_changes_nothing(path, load):
    import resource

    table = load(days=12)
    store = fc.Store.create(path, history=table[:48], **SETTINGS)
    before, limits, failures = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE), 0

    def attempt(room):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            store.forecast(table[48:].drop(columns="y"))
        except StoreError:
            os._exit(7)

    # First the journal cannot be written, then the store cannot grow, and at last there is room.
    for room in [0, 5_000, *range(len(before) - 20_000, 10**6, 25_000)]:
        worker = start(attempt, room)
        worker.join()
        if worker.exitcode == 0:
            break
        failures += 1
        assert worker.exitcode == 7
        store.verify()
        assert path.read_bytes() == before
    assert failures > 3
    assert len(store.record().forecast) == len(table)


def test_two_writers_at_once_learn_and_issue_everything_once(path, load):
    table = load("2020-01-01", 9, "6h")
    fc.Store.create(path, history=table[:8], **SETTINGS)
    step(path, table, 4)
    workers = [start(lambda: [step(path, table, number) for number in range(5, 18)]) for _ in range(2)]
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
    store = fc.Store(path)
    store.verify()
    assert len(store.actuals()) == len(table)
    np.testing.assert_allclose(store.record(replaced=True).forecast, fc.combine(table, **SETTINGS).forecast, rtol=1e-9)


def test_a_command_that_waits_too_long_fails_cleanly(path, load):
    table = load(days=2)
    fc.Store.create(path, history=table[:24], **SETTINGS)
    store = fc.Store(path, wait=0.01)
    with closing(sqlite3.connect(path, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="held by another command"):
            store.observe(table[["ds", "y"]])
        assert store.status().series[0]["last_actual"] == "2025-03-20 23:00:00+01:00"
    assert store.observe(table[["ds", "y"]]).new == 24
