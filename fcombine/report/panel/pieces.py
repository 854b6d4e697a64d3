"""A task's results as Parquet, and the work folder in which they outlast an interruption.

Nothing that is read back from the work folder is code: it holds Parquet, and JSON with the files' hashes.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Self

import joblib
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import fcombine
from fcombine.data.write import atomic, for_parquet
from fcombine.report.folder import Content
from fcombine.report.panel.batches import Batch

Part = bytes | Path
# The tables with a row for each of the input's. They stay on disk where there is a work folder.
LARGE = ("forecasts", "weights")
_OURS = re.compile(r"\.?[0-9a-f]{40}\.?(\w+\.)*(parquet|json)|\.?run-[0-9a-f]{16}")
_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "statsmodels", "holidays", "tzdata")


@cache
def _code() -> str:
    digest = hashlib.sha256(repr([version(name) for name in _LIBRARIES]).encode())
    for path in sorted(Path(fcombine.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def key_of(job: object, batch: Batch) -> str:
    """A hash of the settings, the data and the code that works on them."""
    # Column by column, since a frame's pickle also shows how pandas happens to have laid it out.
    columns = [(name, column.array) for name, column in batch.frame.items()]
    return str(joblib.hash((_code(), job, columns, vars(batch) | {"frame": None}), "sha1"))


@dataclass(frozen=True)
class Piece:
    """The tables that one task made, by name."""

    parts: dict[str, Part]
    resumed: bool = False
    lasting: bool = True  # false if a series crashed, which it might not do another time

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame], lasting: bool) -> Self:
        return cls({name: _encoded(frame) for name, frame in tables.items()}, lasting=lasting)

    @classmethod
    def found(cls, folder: Path, key: str) -> Self | None:
        """What `kept` wrote under this key, if all of it is there and unchanged."""
        parts: dict[str, Part] = {}
        try:
            for name, digest in json.loads((folder / f"{key}.json").read_bytes()).items():
                content = (path := folder / f"{key}.{name}.parquet").read_bytes()
                if hashlib.sha256(content).hexdigest() != digest:
                    return None
                parts[name] = path if name in LARGE else content
        except (OSError, ValueError, AttributeError):
            return None
        return cls(parts, resumed=True)

    def kept(self, folder: Path, key: str) -> Self:
        """Write the tables, and last the record that they are whole."""
        parts, digests = dict(self.parts), {}
        for name, content in self.parts.items():
            assert isinstance(content, bytes)
            with atomic(path := folder / f"{key}.{name}.parquet") as draft:
                draft.write_bytes(content)
            parts[name], digests[name] = path if name in LARGE else content, hashlib.sha256(content).hexdigest()
        if self.lasting:
            with atomic(folder / f"{key}.json") as draft:
                draft.write_text(json.dumps(digests), encoding="utf-8")
        return type(self)(parts, lasting=self.lasting)


def _encoded(frame: pd.DataFrame) -> bytes:
    table, sink = pa.Table.from_pandas(for_parquet(frame), preserve_index=False, nthreads=1), pa.BufferOutputStream()
    repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    pq.write_table(table.replace_schema_metadata(), sink, use_dictionary=repeating)
    return bytes(sink.getvalue())


def _opened(part: Part) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(part) if isinstance(part, bytes) else part)


def _read(part: Part) -> pa.Table:
    with _opened(part) as file:
        return file.read()


def _schemas(parts: Sequence[Part]) -> Iterator[pa.Schema]:
    for part in parts:
        with _opened(part) as file:
            yield file.schema_arrow


def joined(parts: Sequence[Part]) -> pd.DataFrame:
    """The parts as one frame, with every column that any has."""
    if not parts:
        return pd.DataFrame()
    tables = [_read(part) for part in parts]
    columns = list(dict.fromkeys(name for t in sorted(tables, key=lambda t: -t.num_columns) for name in t.column_names))
    try:
        return pa.concat_tables(tables, promote_options="permissive").select(columns).to_pandas()
    except pa.ArrowException:  # the files of a folder may differ in a column's type
        return pd.concat([table.to_pandas() for table in tables], ignore_index=True)[columns]


def folder_of(parts: Sequence[Part], out: Path, prefix: str = "") -> dict[str, Content]:
    """The parts as files for `write_folder`. Each gets every column, as readers take the columns from the first."""
    schemas = list(_schemas(parts))
    try:
        common = pa.unify_schemas(sorted(schemas, key=len, reverse=True), promote_options="permissive")
    except pa.ArrowException:
        common = None

    def write(part: Part, schema: pa.Schema, path: Path) -> None:
        if common is not None and schema != common:
            pq.write_table(pa.concat_tables([common.empty_table(), _read(part)], promote_options="permissive"), path)
        elif isinstance(part, bytes):
            path.write_bytes(part)
        elif not (part.is_relative_to(out.expanduser().resolve()) and _linked(part, path)):
            shutil.copyfile(part, path)

    return {
        f"{prefix}part-{number:05}.parquet": partial(write, part, schema)
        for number, (part, schema) in enumerate(zip(parts, schemas, strict=True))
    }


def _linked(source: Path, target: Path) -> bool:
    """A work folder inside the results' own is about to go, so its files need no copy."""
    try:
        os.link(source, target)
    except OSError:
        return False
    return True


class Scratch:
    """A temporary work folder that lasts as long as anything refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="fcombine-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@contextlib.contextmanager
def marked(folder: Path) -> Iterator[Path]:
    """A file in the work folder, by which a worker can tell that it sees the same folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (mark := folder / f"run-{os.urandom(8).hex()}").touch()
    try:
        yield mark
    finally:
        mark.unlink(missing_ok=True)


def clear(folder: Path) -> None:
    """Remove our files from a work folder, and then the folder if that leaves it empty."""
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if _OURS.fullmatch(path.name):
                path.unlink()
        folder.rmdir()
