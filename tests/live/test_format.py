"""What users have stored must open in every later release, and anything else must be refused clearly."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.live import is_store, learning
from fcombine.rules.ml_poly import MLPoly

FROZEN = Path(__file__).parent / "frozen"


def thawed(name, path):
    """A frozen store, checked against what it exported when it was made."""
    path.write_bytes(gzip.decompress((FROZEN / f"{name}.store.gz").read_bytes()))
    store, exported = fc.Store(path), pd.read_csv(FROZEN / f"{name}.csv")
    store.verify()
    return store, exported


def assert_exports(store, exported):
    frame = store.record(replaced=True).frame()
    frame = frame[frame["combined-issued"] <= pd.to_datetime(exported["combined-issued"]).max()]
    assert frame["ds"].astype(str).tolist() == exported["ds"].tolist()
    numbers = list(exported.select_dtypes("float").dropna(axis=1, how="all"))
    np.testing.assert_allclose(frame[numbers], exported[numbers], rtol=1e-12, atol=1e-12)


def test_a_frozen_panel_goes_on_where_it_stopped(path):
    store, exported = thawed("format-1-panel", path)
    past = store.record().table.frame
    today = past[past["cutoff"] == past["cutoff"].max()]
    today = today.assign(
        y=np.nan, a=today["a"] + 1, **{name: today[name] + pd.Timedelta(days=1) for name in ("ds", "cutoff")}
    )
    issued = store.forecast(today)
    whole = fc.combine(pd.concat([past, today]), "ml-poly", level=80).table[len(past) :]
    columns = ["combined", "combined-lo-80", "combined-hi-80"]
    np.testing.assert_allclose(issued[columns], whole[columns], rtol=1e-9)
    assert_exports(store, exported)


def test_a_frozen_study_with_the_default_rule_goes_on(path):
    store, exported = thawed("format-1-study", path)
    issued = store.forecast()
    assert issued["ds"].tolist() == [pd.Timestamp(exported["ds"].max()) + pd.Timedelta(days=1)]
    assert 80 < issued["combined-lo-80"].item() < issued["combined"].item() < issued["combined-hi-80"].item() < 120
    assert_exports(store, exported)
    store.verify()


@pytest.mark.parametrize("change", ["version", "shapes", "stages", "by hand"])
def test_a_rebuild_learns_afresh_and_rewrites_nothing(change, path, load, days, agree, monkeypatch):
    table, settings = load(days=8), {"rule": "ml-poly", "horizon": "1D", "level": 80}
    store = fc.Store.create(path, history=table[:48], **settings)
    with pytest.warns(fc.DataWarning, match="are due"):
        late = store.forecast(table[48:-48].drop(columns="y"))
    store.observe(table[:-48])
    if change == "version":
        monkeypatch.setattr(MLPoly, "version", MLPoly.version + 1)
    elif change == "shapes":
        layout = MLPoly().layout()
        monkeypatch.setattr(MLPoly, "layout", lambda self: layout._replace(notes=3))
    elif change == "stages":
        monkeypatch.setattr(learning, "STAGES_VERSION", 0)
    else:
        with closing(sqlite3.connect(path)) as link, link:
            link.execute("UPDATE memos SET arrays = x'00'")
        with pytest.raises(fc.InputError, match="damaged"):
            store.verify()
        store.rebuild()
    for day in days(table[-48:]):
        agree(store.forecast(day.drop(columns="y")), fc.combine(table, **settings).explained)
        store.observe(day)
    store.verify()
    np.testing.assert_array_equal(store.record().forecast[48:-48], late["combined"])


def executing(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as link, link:
            link.execute(statement)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (executing("PRAGMA user_version = 2"), "format 2.*upgrade"),
        (executing("PRAGMA application_id = 0"), "another program's"),
        (executing("DROP TABLE series"), "damaged"),
        (executing("UPDATE settings SET value = '{' WHERE name = 'levels'"), "damaged"),
        (executing("UPDATE series SET experts = '[\"a'"), "damaged"),
        (executing("UPDATE batches SET rows = substr(rows, 1, 99)"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:30_000]), "damaged"),
        (lambda path: path.write_text("ds,y\n" * 99), "not a store"),
        (lambda path: path.write_bytes(b""), "empty"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_alone(spoil, message, path, load):
    table = load(days=3)
    fc.Store.create(path, "ml-poly", horizon="1D", history=table[:48])
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(fc.InputError, match=message):
        fc.Store(path).forecast(table[48:])
    assert path.read_bytes() == before


def test_verify_notices_a_checkpoint_that_the_ledger_does_not_give(path, load):
    store = fc.Store.create(path, "ml-poly", horizon="1D", history=load(days=5))
    executing("UPDATE readings SET value = value + 1")(path)
    with pytest.raises(fc.InputError, match=r"checkpoint at .* differs from the ledger"):
        store.verify()


def test_init_never_overwrites_and_leaves_nothing_if_it_fails(path, load):
    with pytest.raises(fc.InputError, match="horizon"):
        fc.Store.create(path, "ml-poly", history=load(days=2))
    assert not list(path.parent.iterdir())
    path.write_text("notes")
    assert not is_store(path)
    with pytest.raises(fc.InputError, match="never overwritten"):
        fc.Store.create(path)
    assert path.read_text() == "notes"
