"""What a cell holds, and where it is.

While a table is being read its index holds each row's line in the file, so that any step can name the line at fault.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcombine.errors import InputError

MISSING = (
    *("", "-", "--", "---", "–", "—", ".", "..", "?", "\\n", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat"),
    *("nd", "n.d.", "n/d", "n/e", "null", "(null)", "nil", "none", "missing"),
    *("#n/a", "#na", "#n/a n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
# Text that a spreadsheet would run is written after an apostrophe, and so is text that already looks written so.
FORMULA = r"['\s]*[=+\-@]"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:[^\W\d]{2,9}\.?,? )?"
    r"(?:\d{4}\s?[-/.年]\s?\d\d?\s?[-/.月]\s?\d\d?|\d\d?([-/.]) ?\d\d?\1 ?(?:\d{4}|\d\d)|\d{8}[T ]\d\d(?:\d\d){0,2}"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- /]?[^\W\d]{{3,9}}\.?[- /,]*(?:\d{{4}}|\d\d)|{_MONTH}[- /]?(?:\d\d?\w*,? )?\d{{2,4}}"
    rf"|\d{{4}}[- /]{_MONTH}|\d{{4}}(?:[-/]|[- ]?[MQW])\d\d?|(?:Q[1-4][- /]?|\d\d?[-/])\d{{4}})(?:$|[\sT,_:/Z+])",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"[-+−(]?(?:[$€£]\s?)?[.,]?\d[\d.,'’\s]*(?:e[-+]?\d+)?\s?[%€)-]?|[-+]?inf(?:inity)?", re.IGNORECASE
)


def kind(cell: str) -> str:
    """What a cell looks like: `empty`, `date`, `number` or `text`.

    >>> [kind(cell) for cell in ("N/A", "01-Oct-23", "39.523,75", "Total")]
    ['empty', 'date', 'number', 'text']
    """
    if cell.lower() in MISSING:
        return "empty"
    if len(cell) > 120:
        return "text"
    return "date" if _DATE.match(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def spelt(value: Any) -> str:
    """A value as a person would type it."""
    if pd.isna(value) is True:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def as_text(column: pd.Series) -> pa.Array:
    """A column's cells as trimmed text, empty where they are missing."""
    if isinstance(column.dtype, pd.ArrowDtype | pd.StringDtype) and pd.api.types.is_string_dtype(column.dtype):
        cells = pa.array(column).cast(pa.large_string()).fill_null("")
        return pc.utf8_trim_whitespace(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
    return pa.array([spelt(value) for value in column], pa.large_string())


def is_missing(cells: pa.Array) -> np.ndarray:
    """Which cells spell a missing value."""
    return flags(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING, cells.type)))


def is_blank(cells: pa.Array) -> np.ndarray:
    """Which cells are empty."""
    return flags(pc.equal(cells, ""))


def nulled(cells: pa.Array, mask: np.ndarray) -> pa.Array:
    """The cells, with null where the mask is true."""
    return pc.if_else(pa.array(mask), None, cells) if mask.any() else cells


def flags(mask: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's."""
    return mask.to_numpy(zero_copy_only=False)


def unguarded(cells: pa.Array) -> pa.Array:
    """Text without the apostrophe that kept a spreadsheet from running it."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")


def plainly_spaced(cells: pa.Array) -> pa.Array:
    """Names in which no-break spaces are plain ones, so that two that look the same are the same."""
    return cells if pc.all(pc.string_is_ascii(cells)).as_py() else pc.replace_substring_regex(cells, r"\p{Zs}", " ")


def opening(column: pd.Series, count: int = 20) -> list[str]:
    """The first cells of a column that hold something."""
    cells = map(spelt, column.iloc[: 10 * count])
    return [cell for cell in cells if cell.lower() not in MISSING][:count]


class Place(NamedTuple):
    """A file, sheet or frame, for messages."""

    name: str
    unit: str = "line"

    def fault(self, text: str, line: Any = None) -> InputError:
        """The error for something wrong here, or at one line of it."""
        return InputError(f"{self.name}{'' if line is None else f', {self.unit} {line}'}: {text}")

    def cell(self, column: pd.Series, wrong: np.ndarray, text: str) -> InputError:
        """The error for the first of a column's cells that are wrong."""
        first = int(wrong.argmax())
        shown = spelt(column.iloc[first])
        what = repr(shown if len(shown) < 60 else shown[:57] + "...") if shown else "the empty cell"
        return self.fault(f"{what} in column {column.name!r} {text}", column.index[first])

    def lines(self, lines: Any) -> str:
        """Some lines of this place, in words."""
        if len(lines) == 1:
            return f"{self.unit} {lines[0]} of {self.name}"
        return f"{len(lines):,} {self.unit}s of {self.name} (the first is {self.unit} {lines[0]})"
