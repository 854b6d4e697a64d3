"""Find the table among a file's titles, units, blank rows and footers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from fcombine.data.cells import Place, kind, spelt, unguarded
from fcombine.data.names import names_a_role
from fcombine.errors import note

HEAD_ROWS = 200
_FOOTER_ROWS = 100
_UNIT = re.compile(r"[\[(].*[\])]|[kMGT]?W(h|att)?|°?[CF]|%|units?|\w{1,4}/\w{1,4}|EUR|USD|UTC|[ymdhs:/. -]+", re.I)
_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|somme|suma|gesamt|average|avg|mean|moyenne|min|max|count)\b.*", re.I
)


def find_header(rows: Sequence[Sequence[str]], lines: Sequence[int], place: Place) -> tuple[int, int]:
    """Among a file's first rows, the position of the header and that of the first row after any row of units."""
    kinds = [[kind(cell) for cell in row] for row in rows]
    valued = [i for i, row in enumerate(kinds) if "date" in row or "number" in row]
    usual = _usual_kinds([kinds[i] for i in valued[len(valued) // 2 :]])

    def clashes(i: int) -> bool:
        return any(have == "text" and want != "text" for have, want in zip(kinds[i], usual, strict=False))

    def dated(i: int) -> bool:
        return any(have == want == "date" for have, want in zip(kinds[i], usual, strict=False))

    def merit(i: int) -> tuple[int, ...]:
        cells = {cell for cell in rows[i] if cell}
        roles = {cell for cell in cells if names_a_role(cell)}
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells - roles)
        return not dated(i), len(cells) * (units < len(cells)), bool(roles), kinds[i].count("text") - units, i

    # A row of data has text only where the others do; a stray date or number among the titles is not yet data.
    wide = min(2, sum(want in ("date", "number") for want in usual))
    data = (i for i in valued if not clashes(i) and (dated(i) or "date" not in usual))
    first = next((i for i in data if sum(map(bool, rows[i])) >= wide or i + 1 in valued), len(rows))
    above = [i for i in range(first) if "text" in kinds[i]]
    if not above and first == len(rows):
        raise place.fault("it holds no table.")
    if not above:
        raise place.fault("this is data, with no header above it; add a line that names the columns.", lines[first])
    header = max(above, key=merit)
    header = next(i for i in above if rows[i] == rows[header])
    start = next((i for i in range(header + 1, first) if i in valued), first) if valued else header + 1
    for span, what in ((range(header), "above the header"), (range(header + 1, start), "below the header")):
        if skipped := [lines[i] for i in span if any(rows[i])]:
            note(f"skipped {place.lines(skipped)} {what}.")
    return header, start


def _usual_kinds(rows: list[list[str]]) -> list[str]:
    usual = []
    for column in range(max(map(len, rows), default=0)):
        votes = Counter(row[column] for row in rows if column < len(row))
        usual.append(
            max(("date", "number", "text"), key=lambda have: (votes[have], have == "text" and not votes[have]))
        )
    return usual


def tidy(body: pd.DataFrame, header: Sequence[str], place: Place, widths: pd.Series | None = None) -> pd.DataFrame:
    """Name the columns of the rows below a header, and leave out what is not data. Blank cells are empty text.

    `widths` is how many cells each line of a text file has.
    """
    header = [*header, *[""] * (body.shape[1] - len(header) if widths is None else 0)]
    named = max((at + 1 for at, name in enumerate(header) if name), default=0)
    if named > 1:
        body = _without(body, _equal(body, [""] * body.shape[1]))
    repeats = _equal(body, header[: body.shape[1]])
    if repeats.any():
        note(f"skipped {place.lines(body.index[repeats])} as a repeat of the header.")
    body = _without_footer(_without(body, repeats), place)
    if not len(body):
        raise place.fault("it has a header but no rows of data.")
    if widths is not None:
        widths = widths if len(widths) == len(body) else widths.loc[body.index]
        _check_widths(body, widths.to_numpy(), len(header), named, place)
    names = unguarded(pa.array([" ".join(name.split()) for name in header])).to_pylist()
    kept = [at for at in range(min(len(names), body.shape[1])) if names[at] or not _holds(body[at], "").all()]
    body = body.copy(deep=False) if len(kept) == body.shape[1] else body[kept]
    body.columns = [names[at] or f"Unnamed: {at}" for at in kept]
    return body


def _without(body: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    return body[~rows] if rows.any() else body


def _equal(body: pd.DataFrame, cells: Sequence[str]) -> np.ndarray:
    same = np.ones(len(body), dtype=bool)
    for at, cell in enumerate(cells):
        same &= _holds(body[at], cell)
        if not same.any():
            break
    return same


def _holds(column: pd.Series, cell: str) -> np.ndarray:
    if column.dtype.kind in "fM":
        return column.isna().to_numpy() & (not cell)
    return (column == cell).to_numpy(dtype=bool)


def _without_footer(body: pd.DataFrame, place: Place) -> pd.DataFrame:
    """A footer is prose with no value, or a summary whose label stands where the data have times or numbers."""
    if len(body) < 2:
        return body
    usual = [kind(spelt(cell)) for cell in body.iloc[0]]
    end = len(body)
    while end > max(1, len(body) - _FOOTER_ROWS):
        cells = [spelt(cell) for cell in body.iloc[end - 1]]
        kinds = [kind(cell) for cell in cells]
        pairs = list(zip(cells, kinds, usual, strict=True))
        misplaced = [cell for cell, have, want in pairs if have == "text" and want in ("date", "number")]
        worded = [cell for cell, have, _ in pairs if have == "text"] if "date" in usual else misplaced
        prose = worded and "number" not in kinds and (len(cells) > 1 or " " in cells[0])
        mistyped = any(re.match(r"\d+[-/.]", cell) for cell in misplaced)
        dated = any(have == want == "date" for _, have, want in pairs)
        if dated or mistyped or not (prose or any(map(_SUMMARY.fullmatch, worded))):
            break
        end -= 1
    if end < len(body):
        note(f"skipped {place.lines(body.index[end:])} as a footer.")
    return body.iloc[:end]


def _check_widths(body: pd.DataFrame, widths: np.ndarray, most: int, least: int, place: Place) -> None:
    """Cells that are too many or too few would land in the wrong columns."""
    long = np.zeros(len(body), dtype=bool)
    for at in range(most, body.shape[1]):
        long |= ~_holds(body[at], "")
    for wrong, fix in (
        (long, "put quotes around any value that holds the separator, such as a number with a comma"),
        ((widths < least) & (least > 1), "if it is not cut short, add a separator for each empty cell"),
    ):
        if wrong.any():
            at = int(wrong.argmax())
            raise place.fault(f"it has {widths[at]} cells but the header has {least}; {fix}.", body.index[at])
