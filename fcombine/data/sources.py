"""From a path, a stream or a frame to columns with names."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from fcombine.data import limits
from fcombine.data.cells import Place
from fcombine.data.names import TIME, lookup, names_a_role, says
from fcombine.data.numbers import is_numeric
from fcombine.data.options import Reading
from fcombine.data.roles import holds_dates
from fcombine.errors import InputError, listing

_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Source(NamedTuple):
    """A table as it came, on an index of its lines or row numbers."""

    frame: pd.DataFrame
    place: Place
    typed: bool  # whether its columns have types of their own, or are as someone typed them
    decimal: str | None  # the decimal mark that goes with its form, if any does
    own_index: pd.Index | None = None  # a frame's


def load(source: Any, reading: Reading) -> Source:
    """Open a source. Its content decides how, since publishers call text files `.xls`."""
    if not isinstance(source, str | os.PathLike) and not isinstance(source, io.IOBase):
        return _from_frame(_as_pandas(source), Place("the table", "row"), reading, own=True)
    if isinstance(source, io.IOBase):
        name = str(getattr(source, "name", "the file"))
    else:
        name = "standard input" if source == "-" else os.fspath(source)
    try:
        if not isinstance(source, io.IOBase) and source != "-":
            source = Path(source).expanduser()
            if source.is_dir():
                return _from_parquet(source, name, reading)
        data = _unpacked(_content(source, name), name)
    except FileNotFoundError:
        hint = "; download it first" if "://" in name else ""
        raise InputError(f"there is no file {name!r}{hint}.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None
    if not data or data.isspace():
        raise InputError(f"{name} is empty.")
    if data.startswith(b"SQLite format 3\0"):
        raise InputError(f"{name} is a database, not a table; a store goes to 'fcombine live' or 'fcombine report'.")
    if data.startswith(b"PAR1"):
        return _from_parquet(pa.BufferReader(data), name, reading)
    if data.startswith((_ZIP, _OLD_EXCEL)):
        from fcombine.data.workbook import read_workbook

        frame, place = read_workbook(data, name, reading)
        return _checked(Source(frame, place, False, None))
    from fcombine.data.delimited import read_delimited

    if isinstance(source, io.TextIOBase):
        reading = replace(reading, encoding="utf-8")
    frame, separator = read_delimited(data, reading, Place(name))
    return _checked(Source(frame, Place(name), False, "." if separator == "," else None))


def _content(source: Any, name: str) -> bytes:
    if isinstance(source, Path):
        limits.check_bytes(source.stat().st_size, name)
        if source.is_file():
            return source.read_bytes()
        with source.open("rb") as file:
            return _drained(file, name)
    return _drained(getattr(sys.stdin, "buffer", sys.stdin) if source == "-" else source, name)


def _drained(file: Any, name: str) -> bytes:
    content = io.BytesIO()
    while block := file.read(2**24):
        content.write(block.encode() if isinstance(block, str) else block)
        limits.check_bytes(content.tell(), name)
    return content.getvalue()


def _unpacked(data: bytes, name: str) -> bytes:
    # The fourth byte of a bzip2 file is its level.
    start = data[:3] + b"9" + data[4:7] if data.startswith(b"BZh") else data[:7]
    for magic, unpack in _COMPRESSED.items():
        if start.startswith(magic):
            return _drained(unpack(io.BytesIO(data)), name)
    if not data.startswith(_ZIP):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), name)
        members = [member for member in archive.namelist() if not member.startswith("__MACOSX") and member[-1] != "/"]
        if {"[Content_Types].xml", "mimetype"} & set(members):
            return data
        if len(members) != 1:
            raise InputError(f"{name} holds {listing(members) or 'nothing'}; unpack it, and name the files to read.")
        return archive.read(members[0])


def _from_parquet(source: Any, name: str, reading: Reading) -> Source:
    import pyarrow.parquet as pq

    try:
        # Only a folder needs pyarrow.dataset, which is slow to import.
        table = pq.read_table(source) if isinstance(source, Path) else pq.ParquetFile(source).read()
    except (pa.ArrowException, OSError) as error:
        what = "a folder of Parquet files alone" if isinstance(source, Path) else "a sound Parquet file"
        raise InputError(f"{name} is not {what} ({str(error).splitlines()[0]}).") from None
    return _from_frame(table.to_pandas(date_as_object=False), Place(name, "row"), reading, own=False)


def _as_pandas(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series):
        return source.to_frame("y")
    if type(source).__name__ == "LazyFrame":
        source = source.collect()
    try:
        if hasattr(source, "to_pandas"):
            return _as_pandas(source.to_pandas())
        if isinstance(source, Mapping):
            return pd.DataFrame(source)
    except ValueError as error:
        raise InputError(f"these columns do not make a table: {error}.") from None
    raise InputError(f"expected a path, or a pandas or polars frame, but got {type(source).__name__}.")


def _from_frame(given: pd.DataFrame, place: Place, reading: Reading, own: bool) -> Source:
    """A frame that shares the given one's data, with any times or names of series in its index as columns."""
    if isinstance(given.columns, pd.MultiIndex):
        raise place.fault("its columns have several levels; flatten them to one name each.")
    frame, index = given.copy(deep=False), given.index
    frame.index, frame.columns = pd.RangeIndex(1, len(frame) + 1), [str(name) for name in given.columns]
    _checked(Source(frame, place, True, "."))
    asked = [name for name in (reading.time, reading.id, reading.cutoff, reading.model) if name]
    for level, label in reversed(list(enumerate(index.names))):
        if label is None and isinstance(index, pd.RangeIndex):
            continue
        values, name = pd.Series(index.get_level_values(level), frame.index), "ds" if label is None else str(label)
        part = index.nlevels > 1 and not is_numeric(values)
        role = label is not None and (part or names_a_role(name) or lookup(name, asked))
        if name not in frame and (
            role or (holds_dates(values) and (label is not None or not _has_times(frame, asked)))
        ):
            frame.insert(0, name, values)
    return Source(frame, place, True, ".", index if own else None)


def _has_times(frame: pd.DataFrame, asked: list[str]) -> bool:
    return any(says(name, TIME) and (lookup(name, asked) or holds_dates(frame[name])) for name in frame)


def _checked(source: Source) -> Source:
    if source.frame.empty and not (source.typed and source.frame.shape[1] == 0 < len(source.frame)):
        raise source.place.fault("it has no rows.")
    if twice := [name for name, count in Counter(source.frame.columns).items() if count > 1]:
        raise source.place.fault(f"more than one column is named {listing(twice)}; give each its own name.")
    return source
