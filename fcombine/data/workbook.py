"""A sheet of an Excel or OpenDocument workbook, as a frame of numbers and text."""

import datetime as dt
import io
import re
import zipfile
import zlib
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from fcombine.data import limits
from fcombine.data.cells import Place, kind, spelt
from fcombine.data.layout import HEAD_ROWS, find_header, tidy
from fcombine.data.options import Reading
from fcombine.errors import InputError, listing, note, unknown


def read_workbook(data: bytes, name: str, reading: Reading) -> tuple[pd.DataFrame, Place]:
    """The sheet that is named, or else the only one that holds a table."""
    try:
        _check_extents(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = next((title for title in book.sheet_names if title.lower() == str(reading.sheet).lower()), None)
        if reading.sheet and not sheet and "sheet" not in reading.usual:
            raise unknown(f"sheet of {name}", reading.sheet, book.sheet_names)
        sheet = sheet or _only_table(book, name)
        rows = _rows(book, sheet, name)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} is a damaged or protected workbook ({error}); save it again, or as CSV.") from None
    place = Place(f"{name}, sheet {sheet!r}" if book.sheet_names[1:] else name, "row")
    head = [[spelt(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header, start = find_header(head, range(1, len(head) + 1), place)
    body = pd.DataFrame(rows[start:], pd.RangeIndex(start + 1, len(rows) + 1), range(len(head[0])), dtype=object)
    return tidy(body, head[header], place), place


def _check_extents(data: bytes, name: str) -> None:
    """calamine allocates a sheet's whole rectangle, so one cell typed far away must be seen before it opens that."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return

    def span(cells: list[tuple[bytes, bytes]]) -> int:
        letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
        width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
        return width * max((int(row) for _, row in cells), default=0)

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in (member for member in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member)):
            with archive.open(member) as sheet:
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            # The stated extent also counts cells that have a format and no value.
            if not stated or span(stated) > limits.MAX_CELLS:
                limits.check_cells(span(re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vif]', archive.read(member))), name)


def _only_table(book: CalamineWorkbook, name: str) -> str:
    shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if len(shown) < 2:
        return (shown or book.sheet_names)[0]

    def merit(sheet: str) -> int:
        """2 for rows of dates beside numbers, 1 for rows of numbers."""
        kinds = [[kind(spelt(cell)) for cell in row] for row in _rows(book, sheet, name, HEAD_ROWS)]
        return max(("number" in row) * (1 + ("date" in row)) for row in [[], *kinds])

    merits = {sheet: merit(sheet) for sheet in shown}
    tables = [sheet for sheet in shown if merits[sheet] == max(merits.values())]
    if tables[1:]:
        raise InputError(f"{name} has the sheets {listing(tables)}; choose one with --sheet.")
    note(f"read the sheet {tables[0]!r} of {name}.")
    return tables[0]


def _rows(book: CalamineWorkbook, title: str, name: str, most: int | None = None) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    limits.check_cells((sheet.total_height + 1) * (sheet.total_width + 1), name)
    rows = sheet.to_python(skip_empty_area=False, nrows=most)
    return [[cell if type(cell) is float else _plain(cell) for cell in row] for row in rows]


def _plain(cell: Any) -> Any:
    """Times become text, to the second: a workbook holds them as fractions of a day, which drift when filled down."""
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, dt.datetime):
        return str((cell + dt.timedelta(seconds=0.5)).replace(microsecond=0))
    return float(cell) if type(cell) is int else str(cell).strip()
