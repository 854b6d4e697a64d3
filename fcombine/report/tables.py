"""A table for people to read, with its figures in full beside it, as CSV, Markdown and LaTeX."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from fcombine.data.write import write_table
from fcombine.report import text
from fcombine.report.folder import Content


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` are the columns as shown, under their headings, and `data` is what the CSV file holds.

    The first `words` columns are text and the others figures. Rows are named by position: `strong` ones are bold, each
    of `breaks` starts a group, and `shown`, if given, are those on view until the reader asks for all. A `folded` table
    is not on view at all until then.
    """

    name: str
    caption: str
    cells: Sequence[tuple[str, Sequence[str]]]
    data: pd.DataFrame
    words: int = 1
    strong: Collection[int] = ()
    breaks: Mapping[int, str] | None = None
    shown: Sequence[int] | None = None
    folded: str = ""

    @property
    def headings(self) -> list[str]:
        return [heading for heading, _ in self.cells]

    def __len__(self) -> int:
        return len(self.cells[0][1])

    def rows(self, only: Sequence[int] | None = None) -> list[tuple[int, list[str]]]:
        """Each row's position and cells."""
        return [(i, [column[i] for _, column in self.cells]) for i in (range(len(self)) if only is None else only)]

    def markdown(self, only: Sequence[int] | None = None) -> str:
        """A pipe table, with its columns lined up for those who read it raw."""
        lines = [[text.markdown(heading) for heading in self.headings]]
        for position, cells in self.rows(only):
            if group := (self.breaks or {}).get(position):
                lines.append([f"*{text.markdown(group)}*", *[""] * len(cells[1:])])
            first, *rest = (text.markdown(cell).removeprefix("\\" * cell.startswith("+")) for cell in cells)
            lines.append([f"**{first}**" if position in self.strong else first, *rest])
        widths = [max(4, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, [":".ljust(w, "-") if i < self.words else ":".rjust(w, "-") for i, w in enumerate(widths)])
        return "\n".join(
            "| "
            + " | ".join(c.ljust(widths[i]) if i < self.words else c.rjust(widths[i]) for i, c in enumerate(line))
            + " |"
            for line in lines
        )

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        columns = len(self.cells)
        lines = [rf"\begin{{tabular}}{{{'l' * self.words}{'r' * (columns - self.words)}}}", r"\toprule"]
        lines += [" & ".join(map(text.latex, self.headings)) + r" \\", r"\midrule"]
        for position, cells in self.rows():
            if group := (self.breaks or {}).get(position):
                lines.append(rf"\multicolumn{{{columns}}}{{l}}{{\emph{{{text.latex(group)}}}}} \\")
            first, *rest = map(text.latex, cells)
            # The braces keep a name that starts with a parenthesis from being read as an argument of a rule.
            lines.append(" & ".join([(r"\textbf" * (position in self.strong)) + f"{{{first}}}", *rest]) + r" \\")
        return "\n".join([f"% {text.one_line(self.caption)}", *lines, r"\bottomrule", r"\end{tabular}"])

    def files(self) -> dict[str, Content]:
        """The table in `tables/`, in all three formats."""
        return {
            f"tables/{self.name}.csv": partial(write_table, self.data),
            f"tables/{self.name}.md": f"{self.markdown()}\n\n{text.markdown(self.caption)}\n",
            f"tables/{self.name}.tex": self.latex() + "\n",
        }
