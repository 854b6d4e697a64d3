"""Write tables and other files, whole or not at all."""

import bz2
import gzip
import lzma
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcombine.data.cells import FORMULA
from fcombine.errors import InputError

_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNWRITTEN = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".zip", ".zst", ".json", ".feather")
_BLOCK_CELLS = 2**19


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if the block ends well.

    A link is followed, a file that is replaced keeps its permissions, and a device or a pipe is written to directly.
    """
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{path} is a folder; name a file to write.")
    if target.exists() and not target.is_file():
        yield target
        return
    suffix, target = target.suffix, target.resolve()
    draft = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """Write CSV, TSV (both compressed too) or Parquet by the path's suffix, without the index.

    None or `"-"` is standard output. Text that a spreadsheet would run as a formula gets an apostrophe in front, which
    `read_table` takes off again.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        binary = getattr(sys.stdout, "buffer", None)  # a notebook's takes only text
        for block in _delimited(frame, ","):
            binary.write(block) if binary else sys.stdout.write(block.decode())
        sys.stdout.flush()
        return
    suffixes = ["", *(suffix.lower() for suffix in Path(path).suffixes)]
    if suffixes[-1] in _UNWRITTEN:
        raise InputError(f"cannot write {suffixes[-1]} files; end the name with .csv, .csv.gz, .tsv or .parquet.")
    with atomic(path) as draft:
        if suffixes[-1] in (".parquet", ".pq"):
            for_parquet(frame).to_parquet(draft, index=False)
        else:
            with _COMPRESSORS.get(suffixes[-1], open)(draft, "wb") as file:
                file.writelines(_delimited(frame, "\t" if ".tsv" in suffixes[-2:] else ","))


def for_parquet(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, with text in place of columns that Parquet has no type for, such as the bands of `pandas.cut`."""

    def foreign(column: pd.Series) -> bool:
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        return pd.api.types.infer_dtype(values).startswith(("mixed", "interval", "complex"))

    names = [name for name, column in frame.items() if foreign(column)]
    return frame.astype(dict.fromkeys(names, "string")) if names else frame


def _delimited(frame: pd.DataFrame, separator: str) -> Iterator[bytes]:
    yield (separator.join(_text(pd.Series(frame.columns)).to_pylist()) + "\n").encode()
    columns = [_writer(column) for _, column in frame.items()]
    size = max(_BLOCK_CELLS // max(len(columns), 1), 1)

    def block(start: int) -> bytes:
        cells = [write(slice(start, start + size)).fill_null("") for write in columns]
        lines = pc.binary_join_element_wise(*cells, separator)
        return (
            pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer().to_pybytes() + b"\n"
        )

    starts = range(0, len(frame) if columns else 0, size)
    if len(starts) < 2:
        yield from map(block, starts)
        return
    from joblib import cpu_count

    # Arrow releases the interpreter's lock. A few blocks at a time keep memory flat behind a slow disk or pipe.
    with ThreadPoolExecutor(cpu_count()) as pool:
        for at in range(0, len(starts), 2 * cpu_count()):
            yield from pool.map(block, starts[at : at + 2 * cpu_count()])


def _writer(column: pd.Series) -> Callable[[slice], pa.Array]:
    """Writes some of a column's rows. Floats get the fewest digits that read back the same."""
    if column.dtype.kind in "fiu":
        values = column.to_numpy(dtype=float, na_value=np.nan) if column.dtype.kind == "f" else column
        numbers = pa.array(values, from_pandas=True)
        numbers = numbers.combine_chunks() if isinstance(numbers, pa.ChunkedArray) else numbers
        return lambda rows: numbers[rows].cast(pa.string())
    codes, distinct = pd.factorize(column)
    texts = _times(pd.DatetimeIndex(distinct)) if column.dtype.kind == "M" else _text(pd.Series(distinct))
    return lambda rows: texts.take(pa.array(codes[rows], mask=codes[rows] < 0))


def _times(times: pd.DatetimeIndex) -> pa.Array:
    wall = times.tz_localize(None)
    text = pa.array(wall.astype(str), pa.string())
    if times.tz is None:
        return text
    if (wall == wall.normalize()).all():
        text = pc.binary_join_element_wise(text, "00:00:00", " ")
    codes, offsets = pd.factorize(wall - times.tz_convert(None))
    if any(offset.seconds % 60 for offset in offsets):  # local mean times, before there were zones
        return _times(times.tz_convert("UTC"))
    minutes = [round(offset.total_seconds() / 60) for offset in offsets]
    tails = pa.array([f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes], pa.string())
    return pc.binary_join_element_wise(text, tails.take(codes), "")


def _text(values: pd.Series) -> pa.Array:
    cells = pa.array([str(value) for value in values], pa.string())
    numbers = pa.array([isinstance(value, int | float) for value in values], pa.bool_())
    cells = pc.if_else(numbers, cells, pc.replace_substring_regex(cells, f"^({FORMULA})", r"'\1"))
    # Spreadsheets in many countries split at semicolons, so those are quoted too.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, r'[",;|\t\r\n]'), quoted, cells)
