"""A report in the terminal: its first table and its verdict."""

from textwrap import wrap
from typing import Protocol

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table as Grid
from rich.text import Text

from fcombine.report import text
from fcombine.report.document import Document
from fcombine.report.tables import Table


class HasDocument(Protocol):
    @property
    def document(self) -> Document: ...


def show(report: HasDocument, console: Console | None = None) -> None:
    """Print to standard output. Columns are dropped from the right until the table fits."""
    console, document = console or Console(), report.document
    table = next(document.blocks(Table))

    def plain(words: str, style: str = "") -> Text:
        """Never markup, and nothing that the terminal would obey or could not encode."""
        line = text.one_line(words).replace("−", "-").replace("·", "|")
        return Text(line.encode(console.encoding, "replace").decode(console.encoding), style)

    for columns in range(len(table.cells), 1, -1):
        grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for place, heading in enumerate(table.headings[:columns]):
            left = place < table.words
            grid.add_column(
                Text("\n").join(map(plain, wrap(heading, 7, break_long_words=False))),
                justify="left" if left else "right",
            )
        for position, cells in table.rows(table.shown):
            if position in (table.breaks or {}) and position:
                grid.add_row()
            cells = [text.shortened(cell, 32) for cell in cells[:columns]]
            grid.add_row(*map(plain, cells), style="bold" if position in table.strong else None)
        if Measurement.get(console, console.options.update_width(10**4), grid).maximum <= console.width:
            break
    console.print(plain(document.title, "bold"), plain(document.subtitle, "dim"), sep="\n", end="\n\n", soft_wrap=True)
    console.print(grid, "")
    console.print(plain(document.headline, "bold"), soft_wrap=True)
    for sentence in (*document.sentences, *document.cautions):
        console.print(plain(f"- {sentence}"), soft_wrap=True)
