"""CSV and its kin, as a frame of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat, zip_longest
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fcombine.data import limits, names
from fcombine.data.cells import Place
from fcombine.data.layout import HEAD_ROWS, find_header, tidy
from fcombine.data.options import Reading

# A few letters in a header cannot tell the other code pages apart, so those are named by the user.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Only whether the bytes decode may count. Judged as prose, a header such as "ΔT" looks better garbled as cp1252.
_NOT_PROSE: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": 9, "preemptive_behaviour": False}
_HEAD_BYTES = 2**17
_TEXT = pa.large_string()
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_PLAIN = re.compile(r"-?((0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?|inf)", re.IGNORECASE)
_NULLS = ["", "NA", "NaN", "nan"]


def read_delimited(data: bytes, reading: Reading, place: Place) -> tuple[pd.DataFrame, str]:
    """The table in a text file, and its separator."""
    candidates = [reading.encoding] if reading.encoding else _ENCODINGS
    text = charset_normalizer.from_bytes(data, cp_isolation=candidates, **_NOT_PROSE).best()
    if text is None:
        raise place.fault(
            f"it is not text in {reading.encoding or 'Unicode or cp1252'}, Parquet or a workbook; "
            "if it is text, name its encoding with --encoding, such as cp1250 or shift_jis."
        )
    data = text.output()
    del text
    if (zero := data.find(b"\0")) >= 0:
        fault = "a zero byte is not text; the file is damaged, or needs --encoding, such as utf-16-le."
        raise place.fault(fault, data.count(b"\n", 0, zero) + 1)
    head = min(max(data.count(b"\n", 0, _HEAD_BYTES), 30), HEAD_ROWS)
    separator = _separator(list(islice(_lines(data), head)), place)
    records = list(islice(_records(_lines(data), separator, 1, place), head))
    limits.check_columns(max((len(row) for _, row in records), default=0), place.name)
    lines, rows = [line for line, _ in records], [row for _, row in records]
    header, start = find_header(rows, lines, place)
    if start == len(rows):
        raise place.fault("it has a header but no rows of data.")
    first = lines[start]
    offset = sum(len(line.encode()) for line in islice(_lines(data), first - 1))
    types = _types(rows[header], rows[start:], separator, reading)
    plain = [_TEXT] * len(types)
    columns = _regular(data, offset, separator, types) or (types != plain and _regular(data, offset, separator, plain))
    if columns:
        index = pd.RangeIndex(first, first + len(columns[0]))
        widths = np.broadcast_to(len(columns), len(index))
    else:
        records = list(_records(islice(_lines(data), first - 1, None), separator, first, place))
        index, widths = pd.Index([line for line, _ in records]), np.array([len(row) for _, row in records])
        limits.check_cells(len(records) * int(widths.max()), place.name)
        columns = [pa.array(cells, _TEXT) for cells in zip_longest(*(row for _, row in records), fillvalue="")]
    arrays = (pd.arrays.ArrowExtensionArray(cells) if cells.type == _TEXT else cells.to_numpy() for cells in columns)
    frame = pd.DataFrame(dict(enumerate(arrays)), index, copy=False)
    return tidy(frame, rows[header], place, pd.Series(widths, index, copy=False)), separator


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _separator(lines: list[str], place: Place) -> str:
    """The separator that cuts the most lines into the same number of cells. A comma may be a decimal mark."""

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        return max((count for width, count in widths.items() if width > 1), default=0)

    try:
        best = max("\t;|,", key=agreement)
        if not agreement(best):
            return " " if agreement(" ") == sum(bool(line.strip()) for line in lines) > 1 else ","
    except csv.Error as error:
        raise place.fault(f"it cannot be read as CSV ({error}).") from None
    # One column of numbers with decimal commas, under a header that has none.
    titled = any("," in line and any(map(str.isalpha, line)) for line in lines)
    return ";" if best == "," and not titled and any(map(str.isalpha, lines[0])) else best


def _records(text: Iterator[str], separator: str, first: int, place: Place) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells, however many it has."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from text
        ended = True

    reader, line = csv.reader(lines(), delimiter=separator, skipinitialspace=True), first
    unclosed = "a quotation mark opens here and is not closed; remove it, or close it."
    try:
        for row in reader:
            if ended:
                raise place.fault(unclosed, line)
            yield line, [cell.strip() for cell in row]
            line = first + reader.line_num
    except csv.Error:
        raise place.fault(unclosed, line) from None


def _types(header: list[str], rows: list[list[str]], separator: str, reading: Reading) -> list[pa.DataType]:
    """The types that Arrow may try, where the first rows are as a program writes them and leave nothing to decide."""
    labels = [name for name in (reading.id, reading.model) if name]
    rows = rows[:20]
    clean = separator == "," and reading.decimal != "," and not any("," in cell for row in rows for cell in row)
    types = []
    for name, cells in zip(chain(header, repeat("")), zip_longest(*rows, fillvalue=""), strict=False):
        filled = [cell for cell in cells if cell not in _NULLS]
        if not name or names.lookup(name, labels) or names.says(name, f"{names.SERIES}|{names.MODEL}"):
            types.append(_TEXT)
        elif filled and not reading.dates and all(map(_ISO.fullmatch, filled)):
            types.append(pa.timestamp("us"))
        else:
            types.append(pa.float64() if clean and all(map(_PLAIN.fullmatch, filled)) else _TEXT)
    return types


def _regular(data: bytes, offset: int, separator: str, types: list[pa.DataType]) -> list[Any] | None:
    """The columns from `offset` on, at Arrow's speed, if every line is one row with a cell of each of the types."""
    quoted = data.find(b'"', offset) >= 0
    if separator == " " or (quoted and f'{separator} "'.encode() in data):
        return None
    schema = {str(at): kind for at, kind in enumerate(types)}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data).slice(offset)),
            pyarrow.csv.ReadOptions(column_names=list(schema), block_size=max(2**20, 2**12 * len(types))),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=_NULLS, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and table.num_rows != data.count(b"\n", offset) + (not data.endswith(b"\n")):
        return None
    # Only as text can a blank line be told from a row whose time, or whose every value, is missing.
    gappy = [column.type for column in table.columns if column.null_count]
    if len(gappy) == len(types) or pa.timestamp("us") in gappy:
        return None
    return [pc.utf8_trim_whitespace(column) if column.type == _TEXT else column for column in table.columns]
