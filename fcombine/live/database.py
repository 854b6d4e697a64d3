"""The SQLite file: its schema, its version, and the one transaction in which each command runs. See docs/store.md."""

import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fcombine import __version__
from fcombine.errors import InputError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"fcmb")

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE commands (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, name TEXT NOT NULL, source TEXT, release TEXT);
CREATE TABLE series (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, experts TEXT NOT NULL DEFAULT '[]',
    learners TEXT NOT NULL DEFAULT '[]', layout TEXT, basis INTEGER NOT NULL DEFAULT 0, observed INTEGER
);
CREATE TABLE readings (
    series INTEGER, variable INTEGER, ds INTEGER, command INTEGER, value REAL,
    PRIMARY KEY (series, variable, ds, command)
) WITHOUT ROWID;
CREATE TABLE batches (
    series INTEGER, number INTEGER, cutoff INTEGER NOT NULL, known INTEGER NOT NULL, first INTEGER NOT NULL,
    last INTEGER NOT NULL, step INTEGER NOT NULL, command INTEGER NOT NULL, replaced INTEGER,
    experts INTEGER NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (series, number)
);
CREATE INDEX batches_by_cutoff ON batches (series, cutoff);
CREATE INDEX batches_by_last ON batches (series, last);
CREATE TABLE memos (
    series INTEGER, number INTEGER, experts INTEGER NOT NULL, arrays BLOB NOT NULL, PRIMARY KEY (series, number)
);
CREATE TABLE checkpoints (
    series INTEGER, upto INTEGER, learners INTEGER NOT NULL, experts INTEGER NOT NULL, arrays BLOB NOT NULL,
    PRIMARY KEY (series, upto)
);
CREATE TABLE set_aside (series INTEGER, ds INTEGER, PRIMARY KEY (series, ds)) WITHOUT ROWID
"""
INIT = 1  # the first command, whose batches are the warm-up


class StoreError(OSError):
    """The store is busy, or its disk is full or cannot be written. The command changed nothing; run it again."""


class DamageError(Exception):
    """Something in the file is not what fcombine wrote."""


class Database:
    """A connection inside a transaction. Threads may share it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        self.command = 0  # the number of the command that is writing

    def run(self, statement: str, *values: Any) -> list[Any]:
        """Run one statement, and return its rows."""
        with self._lock:
            return self._open().execute(statement, values).fetchall()

    def each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run one statement for each row of values."""
        with self._lock:
            self._open().executemany(statement, rows)

    def value(self, statement: str, *values: Any) -> Any:
        """The first value that a query gives, or None."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def _open(self) -> sqlite3.Connection:
        # SQLite ends a transaction by itself when the disk fills, and another thread's next write would then be kept.
        if not self._connection.in_transaction:
            raise sqlite3.OperationalError("a write failed, as on a full disk")
        return self._connection

    def check(self) -> None:
        """Read every page of the file."""
        if (verdict := self.value("PRAGMA integrity_check(1)")) != "ok":
            raise DamageError(" ".join(verdict.split()))

    def history(self) -> list[Any]:
        """Each command's number and time, which tell one store's past from another's."""
        return self.run("SELECT id, at FROM commands ORDER BY id")

    def copy(self, path: Path) -> None:
        """Write the store as this transaction sees it to another file."""
        with closing(sqlite3.connect(path)) as target:
            self._connection.backup(target)


@contextmanager
def transaction(path: Path, wait: float, command: str | None = None, source: str | None = None) -> Iterator[Database]:
    """Read the store or, given a command's name, change it: wholly, or not at all. `init` makes the file."""
    creating = command == "init"
    if not creating and not path.is_file():
        raise InputError(f"there is no store at {path}; make one with 'fcombine live init'.")
    address = f"{path.resolve().as_uri()}?mode={'rwc' if creating else 'rw'}"
    try:
        with closing(sqlite3.connect(address, wait, isolation_level=None, check_same_thread=False, uri=True)) as link:
            # EXTRA also syncs the folder once the journal is gone, so that a power cut cannot undo a commit.
            link.execute("PRAGMA synchronous = EXTRA")
            link.execute("BEGIN IMMEDIATE" if command else "BEGIN")
            database = Database(link)
            (_lay_out if creating else _recognise)(database, path)
            if command:
                entry = time.time_ns() // 1000, command, source, __version__
                database.run("INSERT INTO commands VALUES (NULL, ?, ?, ?, ?)", *entry)
                database.command = database.value("SELECT last_insert_rowid()")
            before = link.total_changes
            yield database
            # A repeat leaves no trace.
            link.execute("COMMIT" if link.total_changes > before else "ROLLBACK")
    except (DamageError, zlib.error, json.JSONDecodeError, sqlite3.DatabaseError) as error:
        raise _explained(error, path, wait) from error


def taken(path: Path) -> InputError:
    """The refusal to write over a file."""
    return InputError(f"{path} exists already, and is never overwritten; choose another name.")


def _lay_out(database: Database, path: Path) -> None:
    if database.value("SELECT count(*) FROM sqlite_master"):
        raise taken(path)
    for statement in _SCHEMA.split(";"):
        database.run(statement)


def _recognise(database: Database, path: Path) -> None:
    if not database.value("PRAGMA page_count") or not database.value("SELECT count(*) FROM sqlite_master"):
        raise InputError(f"{path} is empty, as after an init that was cut short; run 'fcombine live init' again.")
    if database.value("PRAGMA application_id") != APPLICATION_ID:
        raise InputError(f"{path} is another program's database, not a store.")
    if (found := database.value("PRAGMA user_version")) > FORMAT:
        raise InputError(f"{path} has store format {found}, and this fcombine reads up to {FORMAT}; upgrade fcombine.")


def _explained(error: Exception, path: Path, wait: float) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_NOTADB:
        return InputError(f"{path} is not a store, or its start is damaged; check the name, or restore a backup.")
    if code == sqlite3.SQLITE_BUSY:
        return StoreError(f"{path} was held by another command for {wait:g} s; nothing was changed, so try again.")
    if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
        return StoreError(f"cannot use {path} ({error}); nothing was changed. Check the disk's space and permissions.")
    return InputError(f"{path} is damaged ({error}); restore a backup, or try 'fcombine live rebuild'.")
