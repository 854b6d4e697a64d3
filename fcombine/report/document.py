"""A document of paragraphs, tables and figures, and the files that it becomes. It knows nothing of forecasts."""

import base64
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from fcombine import __version__
from fcombine.errors import unknown
from fcombine.report import text
from fcombine.report.folder import Content
from fcombine.report.tables import Table

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")


@dataclass(frozen=True)
class Picture:
    """A figure that `draw` fills, `height` inches tall. `name` is its file's, and the caption says how to read it."""

    name: str
    caption: str
    draw: "Callable[[Figure], object]"
    height: float = 3.5

    @classmethod
    def plotted(cls, result: object, name: str, caption: str, bars: float = 0) -> Self:
        """What the result's method `plot_NAME` draws; if that has `bars`, it is as tall as they need."""
        plot = getattr(result, f"plot_{name}")
        picture = cls(name, caption, lambda figure: plot(figure.subplots()))
        return replace(picture, height=1.1 + 0.21 * bars) if bars else picture


@dataclass(frozen=True)
class Section:
    """Blocks under a heading: a string is a paragraph and a list holds bullets. If `brief`, it is in `summary.md`."""

    title: str
    blocks: Sequence[str | list[str] | Table | Picture]
    brief: bool = False


@dataclass(frozen=True)
class Document:
    """A title, a verdict and sections. All text is plain, and is escaped for each format. `tone` colours the verdict:
    `good`, `unsure` or `bad`.
    """

    title: str
    subtitle: str
    headline: str
    tone: str = "unsure"
    sentences: Sequence[str] = ()
    cautions: Sequence[str] = ()
    sections: Sequence[Section] = ()

    def blocks(self, kind: type) -> Iterator[Any]:
        """Every table, or every picture."""
        return (block for section in self.sections for block in section.blocks if isinstance(block, kind))

    def files(self, formats: Sequence[str] = ()) -> dict[str, Content]:
        """`report.html`, `summary.md`, `tables/` and `figures/`, for `write_folder`. Figures are PNG, and `formats`."""
        from fcombine.report.style import render

        for kind in formats:
            if kind not in FORMATS:
                raise unknown("figure format", kind, FORMATS)
        files: dict[str, Content] = {}
        images = {}
        for picture in self.blocks(Picture):
            drawn = render(picture.draw, dict.fromkeys(["png", *formats]), picture.height)
            files |= {f"figures/{picture.name}.{kind}": content for kind, content in drawn.items()}
            images[picture.name] = base64.b64encode(drawn["png"]).decode()
        for table in self.blocks(Table):
            files |= table.files()
        page = _templates().get_template("page.html").render(document=self, images=images, version=__version__)
        return files | {"report.html": page, "summary.md": self.markdown()}

    def markdown(self) -> str:
        """The verdict and the brief sections."""
        parts = [f"# {text.markdown(self.title)}", text.markdown(self.subtitle), f"**{text.markdown(self.headline)}**"]
        parts += [_bullets(self.sentences), *map(text.markdown, self.cautions)]
        for section in (section for section in self.sections if section.brief):
            parts.append(f"## {text.markdown(section.title)}")
            for block in section.blocks:
                if isinstance(block, Table):
                    parts += [block.markdown(block.shown), text.markdown(block.caption)]
                elif isinstance(block, Picture):
                    parts += [f"![{block.name}](figures/{block.name}.png)", text.markdown(block.caption)]
                else:
                    parts.append(text.markdown(block) if isinstance(block, str) else _bullets(block))
        return "\n\n".join(filter(None, parts)) + "\n"

    def notebook(self) -> str:
        """The verdict and the first table, as a piece of HTML that leaves a notebook's own style alone."""
        return _templates().get_template("notebook.html").render(document=self, table=next(self.blocks(Table)))


class Displayed:
    """How a result that has a `document` and a `summary()` shows itself at a prompt and in a notebook."""

    def __repr__(self: Any) -> str:
        page = self.document
        table = self.summary().to_string(max_rows=30, na_rep="", float_format="{:.5g}".format, index_names=False)
        return "\n".join([page.headline, *page.sentences, *page.cautions, "", table])

    def _repr_html_(self: Any) -> str:
        return self.document.notebook()


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {text.markdown(item)}" for item in items)


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("fcombine.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.tests |= {"table": lambda b: isinstance(b, Table), "picture": lambda b: isinstance(b, Picture)}
    return templates
