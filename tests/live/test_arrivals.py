"""Repeats, delays, revisions and reissues."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

import fcombine as fc
from fcombine.core.tape import DAY, HOUR, Size, Tape, fresh
from fcombine.engine.pipeline import Pipeline
from fcombine.live import learning

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
NAMES, SLOTS, WARM = ["a", "b", "c"], 3, 9


class Model:
    """The definition: for each forecast, learn every earlier day afresh from its memo and last actual."""

    def __init__(self):
        self.pipeline, self.size = Pipeline.parse("auto", None, 80), Size(1, SLOTS, len(NAMES))
        self.x, self.y, self.memos = {}, {}, {}

    def issue(self, day, x):
        self.x[day] = x
        days = [*sorted(earlier for earlier in self.memos if earlier < day), day]
        self.memos[day] = fresh(self.pipeline.memo_shapes(self.size), SLOTS)
        memo = {name: np.concatenate([self.memos[d][name] for d in days]) for name in self.memos[day]}
        slot, midnight = np.tile(np.arange(SLOTS), len(days)), np.repeat(days, SLOTS) * DAY
        ds, known, first = midnight + slot * 8 * HOUR, midnight - 8 * HOUR, len(slot) - SLOTS
        x = np.concatenate([self.x[d] for d in days])
        y = np.concatenate([self.y.get(d, np.full(SLOTS, np.nan)) for d in days])
        reveals = np.arange(first), np.full(len(y) + 1, first)
        tape = Tape(x, x[:0], y, 0 * slot, slot, ds, ds, known, ds - known, *reveals, first, True, False)
        self.pipeline.bind(tape, self.pipeline.start(self.size), memo)[0]()
        self.memos[day] = {name: array[first:] for name, array in memo.items()}

    def issued(self, day):
        return np.column_stack([self.memos[day]["rule.forecast"], self.memos[day]["intervals.bounds"][:, 0]])


def frame(day, values, columns):
    return pd.DataFrame(values, columns=columns).assign(
        ds=pd.to_datetime(day * DAY + np.arange(SLOTS) * 8 * HOUR, unit="us")
    )


class Operator(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 99))
    def begin(self, seed):
        self.rng, self.model, self.folder = np.random.default_rng(seed), Model(), Path(tempfile.mkdtemp())
        for day in range(WARM):
            self.model.issue(day, self.experts(2))
            self.model.y[day] = self.rng.normal(100, 3, SLOTS)
        history = pd.concat([frame(day, self.model.x[day], NAMES).assign(y=self.model.y[day]) for day in range(WARM)])
        self.store = fc.Store.create(
            self.folder / "0", "auto", horizon="1D", level=80, history=history.drop(columns="c")
        )
        self.today, self.copies = WARM - 1, 0

    def experts(self, count):
        x = self.rng.normal([100, 97, 101], [2, 4, 1], (SLOTS, 3))
        x[:, count:] = np.nan
        return x

    def ask(self, day, **options):
        answer = self.store.forecast(frame(day, self.model.x[day], NAMES).dropna(axis=1, how="all"), **options)
        np.testing.assert_allclose(
            answer[["combined", "combined-lo-80", "combined-hi-80"]], self.model.issued(day), rtol=1e-9
        )

    @rule(skip=st.sampled_from([0, 0, 0, 1]), count=st.integers(1, 3), on_time=st.booleans())
    def next_day(self, skip, count, on_time):
        if on_time:
            self.observe(0, "whole")
        self.today += 1 + skip
        self.model.issue(self.today, self.experts(count))
        self.ask(self.today)

    @rule(age=st.integers(-1, 12), kind=st.sampled_from(["whole", "part", "again", "withdraw", "wild"]))
    def observe(self, age, kind):
        day = max(self.today - age, 0)
        before = self.model.y.get(day, np.full(SLOTS, np.nan))
        sent = before.copy() if kind == "again" else self.rng.normal(100, 3, SLOTS)
        sent[0] = {"part": np.nan, "withdraw": np.nan, "wild": 1e5}.get(kind, sent[0])
        counts = self.store.observe(frame(day, sent, ["y"]), withdraw=kind == "withdraw")
        assert counts.new == (np.isnan(before) & ~np.isnan(sent)).sum()
        self.model.y[day] = sent if kind == "withdraw" else np.where(np.isnan(sent), before, sent)

    @precondition(lambda self: self.today >= WARM)
    @rule(age=st.integers(0, 5), change=st.booleans())
    def earlier_day(self, age, change):
        """A repeat, a missed day filled in, or a reissue."""
        day = max(self.today - age, WARM)
        if change and day in self.model.x:
            with pytest.raises(fc.InputError, match="--reissue"):
                self.store.forecast(frame(day, self.experts(3), NAMES))
        if change or day not in self.model.x:
            self.model.issue(day, self.experts(3))
        self.ask(day, reissue=change)

    @rule(checkpoints=st.booleans())
    def reopen(self, checkpoints):
        self.copies += 1
        self.store.backup(copy := self.folder / str(self.copies))
        if not checkpoints:
            with closing(sqlite3.connect(copy)) as link, link:
                link.execute("DELETE FROM checkpoints")
        self.store = fc.Store(copy)

    def teardown(self):
        if hasattr(self, "store"):
            self.next_day(0, 3, False)
            self.store.verify()
            expected = np.concatenate([self.model.issued(day)[:, 0] for day in sorted(self.model.x)])
            np.testing.assert_allclose(self.store.record().forecast, expected, rtol=1e-9)
            shutil.rmtree(self.folder)


def test_any_sequence_of_commands_agrees_with_learning_afresh(monkeypatch):
    # A short ladder, so that a few days reach every rung and the warm-up's dropped memos.
    monkeypatch.setattr(learning, "LADDER", (1, 2, 8))
    run_state_machine_as_test(
        Operator, settings=settings(max_examples=4, stateful_step_count=20, phases=[Phase.generate])
    )


def test_tuesday_then_monday_then_monday_again_then_a_revised_monday(tmp_path, load, days):
    *history, monday, tuesday, wednesday = days(load("2025-03-03", 10))
    draft = monday.assign(y=monday["y"] + 9)
    answers = []
    for name, arrivals in {
        "tidy": [monday, tuesday],
        "messy": [tuesday, draft, draft, monday],
        "unrevised": [draft, tuesday],
    }.items():
        store = fc.Store.create(tmp_path / name, "auto", horizon="1D", level=80, history=pd.concat(history))
        issued = store.forecast(pd.concat([monday, tuesday]).drop(columns="y"))
        counts = [store.observe(actuals[["ds", "y"]])[:3] for actuals in arrivals]
        answers.append(store.forecast(wednesday.drop(columns="y")))
        np.testing.assert_array_equal(store.record().forecast[-72:-24], issued["combined"])
        if name == "messy":
            assert counts == [(24, 0, 0), (24, 0, 0), (0, 0, 24), (0, 24, 0)]
            versions = store.actuals().query("ds == @monday.ds.iloc[0]")
            assert versions["value"].tolist() == [draft["y"].iloc[0], monday["y"].iloc[0]]
            assert versions["arrived"].iloc[0] < versions["arrived"].iloc[1]
    pd.testing.assert_frame_equal(answers[0], answers[1], check_exact=True)
    assert not np.allclose(answers[0]["combined"], answers[2]["combined"])


def test_repeats_leave_the_file_as_it_was(path, load):
    table = load(days=4)
    store = fc.Store.create(path, "ml-poly", horizon="1D", history=table[:48])
    today = table[72:].drop(columns="y")
    first = store.forecast(today)
    store.observe(table[48:72][["ds", "y"]])  # late, so a new forecast would differ
    before = path.read_bytes()
    store.observe(table[48:72][["ds", "y"]])
    for reissue in (False, True):
        pd.testing.assert_frame_equal(store.forecast(today, reissue=reissue), first)
    pd.testing.assert_frame_equal(store.forecast(today[5:6]), first[5:6])
    with pytest.raises(fc.InputError, match=r"'b' gave [\d.]+ for 2025-03-23 00:00:00\+01:00, and now gives 90\."):
        store.forecast(today.assign(b=90.0))
    assert path.read_bytes() == before


def test_a_reissue_of_some_rows_keeps_both_and_the_other_rows(path, load):
    table = load(days=3)
    store = fc.Store.create(path, "mean", horizon="1D", history=table[:48])
    first = store.forecast(table[48:].drop(columns="y"))
    second = store.forecast(table[50:52].drop(columns="y").assign(a=90.0, b=100.0, c=110.0), reissue=True)
    assert second["combined"].tolist() == pytest.approx([100, 100])
    ledger = store.record(replaced=True).frame()[48:]
    replaced = ledger["combined-replaced"].notna()
    assert ledger["combined"][replaced].tolist() == first["combined"].tolist()
    assert ledger["combined"][~replaced].tolist() == second["combined"].combine_first(first["combined"]).tolist()


def test_a_history_that_runs_ahead_of_its_actuals_is_not_taken_as_issued(path, load, agree):
    table = load(days=5)
    store = fc.Store.create(path, "ml-poly", horizon="1D", history=table.assign(y=table["y"][:72]))
    store.observe(table[72:96][["ds", "y"]])
    agree(store.forecast(table[96:].drop(columns="y")), fc.combine(table, "ml-poly", horizon="1D").explained)
    assert store.record().warmup.sum() == 96


def test_a_missed_day_of_daily_data_can_be_filled_in(path, load):
    table = load(days=6, freq="D")
    store = fc.Store.create(path, "ml-poly", history=table[:4])
    later = store.forecast(table[5:])
    store.forecast(table[4:5])
    pd.testing.assert_frame_equal(store.forecast(table[5:]), later)
    assert len(store.record().forecast) == 6


def test_one_bad_series_does_not_stop_the_rest(path, load):
    table = pd.concat([load(days=3, seed=seed).assign(unique_id=seed) for seed in (7, 8)], ignore_index=True)
    store = fc.Store.create(path, "ml-poly", "percentage", horizon="1D")
    store.forecast(table[:24].drop(columns="y"))
    changed = table.drop(columns="y").assign(a=100.0)
    for _ in range(2):
        with pytest.warns(fc.DataWarning, match="series '7': given as issued before, because the cutoff"):
            issued = store.forecast(changed)
        assert issued.attrs["refused"] == ["7"] and len(issued) == 24 + 72
        np.testing.assert_array_equal(issued["a"][:24], table["a"][:24])
    with pytest.raises(fc.InputError, match="series '7': the cutoff"):
        store.forecast(changed[:72])
    with pytest.warns(fc.DataWarning, match="series '8': left out, because the percentage loss"):
        assert store.observe(table.assign(y=table["y"].mask(table.index == 100, 0))).new == 72


def test_work_does_not_grow_with_the_history(tmp_path, load, monkeypatch):
    """Counted in SQLite's steps and in the rows that the pipeline runs over."""
    work, connect, bind = {}, sqlite3.connect, Pipeline.bind

    def counting(*args, **kwargs):
        link = connect(*args, **kwargs)
        link.set_progress_handler(lambda: work.update(steps=work["steps"] + 1), 10)
        return link

    def binding(self, tape, *args):
        work["rows"] += len(tape.y)
        return bind(self, tape, *args)

    costs = []
    for length in (96, 96 + 1024):
        table = load("2020-01-01", length + 1, "6h", None)
        store = fc.Store.create(tmp_path / str(length), "ml-poly", horizon="1D", history=table[:-4])
        work.update(steps=0, rows=0)
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            patch.setattr(Pipeline, "bind", binding)
            store.observe(table[-80:-76].assign(y=99.0))
            store.forecast(table[-4:].drop(columns="y"))
            store.observe(table[-4:])
            store.status()
        costs.append(dict(work))
    assert costs[1]["rows"] == costs[0]["rows"] > 0
    assert costs[1]["steps"] < 1.05 * costs[0]["steps"]
