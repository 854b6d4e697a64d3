"""The look that all figures share. Files are drawn without pyplot, so they need no display."""

import io
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from fcombine.core.tape import Floats, Ints
from fcombine.report.text import one_line, shortened

# Okabe and Ito's colours for rules, and Paul Tol's muted ones for experts: each set is safe for colour-blind readers.
RULE_COLOURS = ("#0072B2", "#E69F00", "#56B4E9", "#009E73", "#D55E00", "#CC79A7", "#8C6D1F")
EXPERT_COLOURS = ("#882255", "#44AA99", "#DDCC77", "#332288", "#CC6677", "#88CCEE", "#117733", "#AA4499", "#999933")
INK, GREY, PALE = "#1B1F24", "#6B7280", "#C9CDD3"
WIDTH, HEIGHT, DPI = 6.6, 3.3, 160

RC: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=RULE_COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    # With a place of its own, the title is not laid out again at every draw.
    "axes.titley": 1.0,
    "axes.xmargin": 0.01,
    "font.size": 10,
    "grid.color": "#E8EAED",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "svg.hashsalt": "fcombine",
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render(
    draw: Callable[[Figure], object], formats: Iterable[str] = ("png",), height: float = HEIGHT
) -> dict[str, bytes]:
    """Let `draw` fill a new figure in the house style, and give its file in each format."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((WIDTH, height), DPI, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        draw(figure)
        # One draw lays the figure out and paints it, where `savefig` would take two.
        canvas.draw()
        figure.set_layout_engine("none")
        files = {}
        for kind in formats:
            file = io.BytesIO()
            if kind == "png":
                _save_png(canvas, file)
            else:
                figure.savefig(file, format=kind, metadata=_UNDATED.get(kind))
            files[kind] = file.getvalue()
        return files


def new_axes() -> Axes:
    """Axes in the house style on a pyplot figure, which a notebook or `pyplot.show` displays."""
    from matplotlib import pyplot

    with mpl.rc_context(RC):
        return pyplot.subplots(figsize=(WIDTH, 4.0), layout="constrained")[1]


def _save_png(canvas: FigureCanvasAgg, file: io.BytesIO) -> None:
    from PIL import Image

    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(file, "png", dpi=(DPI, DPI), compress_level=3)


def literal(text: object) -> str:
    """Text that matplotlib does not read as a formula."""
    return one_line(text).replace("$", r"\$")


def legend(ax: Axes, entries: Mapping[str, Artist]) -> None:
    """A legend under the axes, in as many columns as fit."""
    labels = [shortened(name, 36) for name in entries]
    columns = max(1, min(len(labels), 80 // (max(map(len, labels), default=0) + 5)))
    # The offset is in inches, so that the legend clears the axis label whatever the height of the axes.
    below = ax.transAxes + ScaledTranslation(0, -0.45 if ax.get_xlabel() else -0.28, ax.figure.dpi_scale_trans)
    box = ax.legend(
        entries.values(), ["."] * len(labels), ncols=columns, loc="upper center", bbox_to_anchor=(0.47, 0),
        bbox_transform=below, frameon=False, fontsize=9, columnspacing=1.2, handlelength=1.6, handletextpad=0.5,
    )  # fmt: skip
    # Set afterwards, since some versions drop a label that starts with an underscore.
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(literal(label))


def thinned(values: Floats, most: int = 600) -> Ints:
    """The positions that draw a long line as it would look in full: its ends, and each stretch's low and high."""
    size = -(-len(values) // most)
    if size <= 2:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    known, starts = ~np.isnan(stretches), np.arange(len(stretches)) * size
    lows, highs = np.where(known, stretches, np.inf).argmin(axis=1), np.where(known, stretches, -np.inf).argmax(axis=1)
    return np.unique(np.minimum(np.r_[0, starts + lows, starts + highs, len(values)], len(values) - 1))
