"""CSV and its kin, as a frame of text."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fcombine.data import limits
from fcombine.data.cells import Place
from fcombine.data.layout import HEAD_ROWS, find_header, tidy

# A few letters in a header cannot tell the other code pages apart, so those are named by the user.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_delimited(data: bytes, encoding: str | None, place: Place) -> tuple[pd.DataFrame, str]:
    """The table in a text file, and its separator."""
    candidates = [encoding] if encoding else _ENCODINGS
    text = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=9, preemptive_behaviour=False).best()
    if text is None or b"\0" in (data := text.output()):
        raise place.fault(
            f"it is not text in {encoding or 'Unicode or cp1252'}, Parquet or a workbook; "
            "if it is text, name its encoding with --encoding, such as cp1250 or shift_jis."
        )
    del text
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = list(islice(io.BytesIO(data), HEAD_ROWS))
    separator = _separator([line.decode() for line in head], place)
    records = list(islice(_records(data, separator, 1, place), HEAD_ROWS))
    lines, rows = [line for line, _ in records], [row for _, row in records]
    header, start = find_header(rows, lines, place)
    limits.check_columns(len(rows[header]), place.name)
    first = lines[start] if start < len(lines) else data.count(b"\n") + 2
    body = data[sum(map(len, islice(io.BytesIO(data), first - 1))) :]
    columns = _regular(body, separator, len(rows[start])) if body else None
    if columns is not None:
        index = pd.RangeIndex(first, first + len(columns[0]))
        widths = np.full(len(index), len(columns))
    else:
        records = list(_records(body, separator, first, place))
        index, widths = pd.Index([line for line, _ in records]), np.array([len(row) for _, row in records])
        limits.check_columns(widths.max(initial=0), place.name)
        columns = [pa.array(cells) for cells in zip_longest(*(row for _, row in records), fillvalue="")]
    frame = pd.DataFrame({at: pd.arrays.ArrowExtensionArray(cells) for at, cells in enumerate(columns)}, index)
    return tidy(frame, rows[header], place, pd.Series(widths, index)), separator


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


def _records(data: bytes, separator: str, first: int, place: Place) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells, however many it has."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from map(bytes.decode, io.BytesIO(data))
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


def _regular(body: bytes, separator: str, width: int) -> list[Any] | None:
    """The columns, at Arrow's speed, if every line is one row of `width` cells."""
    if separator == " " or not width or (b'"' in body and f'{separator} "'.encode() in body):
        return None
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24, use_threads=len(body) > 2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != body.count(b"\n") + (not body.endswith(b"\n")):
        return None
    return [pc.utf8_trim_whitespace(column) for column in table.columns]
