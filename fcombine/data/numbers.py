"""Numbers as people write them: either decimal mark, grouped thousands, a unit, and words for a missing value."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcombine.data.cells import Place, as_text, flags, is_blank, is_missing, kind, nulled, opening
from fcombine.errors import InputError

_ROWS_TO_JUDGE = 100_000
_GAP = r"[ '’]"
_UNIT = r"[kMGT]?Wh?|°[CF]?|%|€|\$|£"
_WITH_UNIT = re.compile(rf"(.*\d) ?({_UNIT})|([€$£]) ?(.*\d)")


def _form(decimal: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d\d\d?)*[{group}]\d{{3}}|(?:{_GAP}\d{{3}})+)"
    if group == ".":  # only commas also group by lakhs
        whole = whole.replace(r"\d\d\d?", r"\d{3}")
    return rf"(?i)^[+-]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf|infinity)$"


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}
_OTHER = {".": ",", ",": "."}


def is_numeric(column: pd.Series) -> bool:
    """Whether a column has a type for numbers."""
    return column.dtype.kind in "fiu"


def looks_numeric(column: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, though some of its cells may not. An empty one is."""
    if column.dtype.kind in "fiumMbc" or isinstance(column.dtype, pd.PeriodDtype):
        return is_numeric(column)
    cells = opening(column)
    if not cells and len(text := as_text(column)):
        cells = text.filter(pa.array(~is_missing(text)))[:20].to_pylist()
    elif len({*cells}) == 1 and kind(cells[0]) == "text" and not isinstance(column.dtype, pd.CategoricalDtype):
        cells = opening(pd.Series(column.iloc[:_ROWS_TO_JUDGE].astype(str).unique()))  # past a placeholder such as TBD
    return 2 * sum(kind(cell) == "number" or bool(_WITH_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)


class Numbers:
    """Reads a table's columns as numbers. A column that shows no decimal mark of its own follows the others."""

    def __init__(self, columns: Iterable[pd.Series], given: str | None, implied: str | None, place: Place) -> None:
        self._columns, self._given, self._implied, self._place = list(columns), given, implied, place
        self._shown: set[str] | None = None

    def __call__(self, column: pd.Series) -> np.ndarray:
        """The column as floats, or an error that names the first cell that is not a number."""
        if is_numeric(column):
            return column.to_numpy(dtype=float, na_value=np.nan)
        values, written = _split(column)
        if written.any():
            values[written] = self._parse(column if written.all() else column[written])
        return values

    def _parse(self, column: pd.Series) -> np.ndarray:
        cells = as_text(column)
        plain = None if self._given == "," else _plain(cells)
        if plain is not None and (self._given or self._mark(column, cells)) == ".":
            return plain
        cells, scale = _cleaned(cells)
        mark = self._given or self._mark(column, cells)
        if (wrong := ~flags(pc.match_substring_regex(cells, _FORMS[mark]).fill_null(True))).any():
            if re.match(_FORMS[_OTHER[mark]], cells[int(wrong.argmax())].as_py()):
                raise self._place.cell(column, wrong, f"does not have the decimal mark {mark!r}; use one throughout.")
            raise self._place.cell(column, wrong, "is not a number; leave the cell empty if it is unknown.")
        cells = pc.replace_substring_regex(cells, f"{_GAP}|[{_OTHER[mark]}]", "")
        return _floats(pc.replace_substring(cells, ",", ".")) / scale

    def _mark(self, column: pd.Series, cells: pa.Array) -> str:
        if own := _marks(cells[:100]):
            return own[0]
        marked = {mark: flags(pc.match_substring(cells, mark).fill_null(False)) for mark in _FORMS}
        if not (either := marked["."] | marked[","]).any():
            return "."
        if own := _marks(cells.filter(pa.array(either))):
            return own[0]
        if self._shown is None:
            texts = (as_text(other[_split(other)[1]]) for other in self._columns if not is_numeric(other))
            self._shown = {mark for text in texts for mark in _marks(_cleaned(text)[0])[:1]}
        if len(self._shown) == 1:
            return next(iter(self._shown))
        doubtful = flags(pc.match_substring_regex(cells, _FORMS["."]).fill_null(False)) & either
        if not doubtful.any() or (self._implied and not marked[","].any()):
            return "."
        raise self._ambiguous(column, doubtful)

    def _ambiguous(self, column: pd.Series, doubtful: np.ndarray) -> InputError:
        fix = "name the decimal mark with --decimal . or --decimal ,"
        return self._place.cell(column, doubtful, f"could be thousands or have three decimals; {fix}")


def _split(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells that are numbers already, as in a workbook, and a mask of the others."""
    values = np.full(len(column), np.nan)
    if column.dtype != object:
        return values, np.ones(len(column), dtype=bool)
    cells = column.to_numpy()
    ready = np.fromiter((isinstance(cell, float) for cell in cells), bool, len(cells))
    values[ready] = cells[ready]
    return values, ~ready


def _plain(cells: pa.Array) -> np.ndarray | None:
    """The numbers, if all are written as a program writes them."""
    try:
        return _floats(nulled(cells, is_blank(cells)))
    except pa.ArrowInvalid:
        return None


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _cleaned(cells: pa.Array) -> tuple[pa.Array, int]:
    """Null for the missing, plain characters, no unit if all have the same one, and what to divide by."""
    cells = nulled(cells, is_missing(cells))
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
        cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), "∞", "inf")
    if pc.any(pc.or_(pc.ends_with(cells, ")"), pc.ends_with(cells, "-"))).as_py():  # accountants' negatives
        cells = pc.replace_substring_regex(cells, r"^(?:\((\d.*)\)|(\d.*)-)$", r"-\1\2")
    filled = cells.drop_null()
    if len(filled) and (found := _WITH_UNIT.fullmatch(filled[0].as_py())):
        unit = f" ?{re.escape(found[2])}$" if found[2] else f"^{re.escape(found[3])} ?"
        unit = unit.replace("\\ ", " ")
        if pc.all(pc.match_substring_regex(filled, unit)).as_py():
            return pc.replace_substring_regex(cells, unit, ""), 100 if found[2] == "%" else 1
    return cells, 1


def _marks(cells: pa.Array) -> list[str]:
    """The decimal marks that some cell can only have, the commoner first."""
    fits = {mark: flags(pc.match_substring_regex(cells, form).fill_null(False)) for mark, form in _FORMS.items()}
    votes = {mark: int((fits[mark] & ~fits[other]).sum()) for mark, other in _OTHER.items()}
    return sorted((mark for mark in votes if votes[mark]), key=votes.__getitem__, reverse=True)
