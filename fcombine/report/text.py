"""Numbers as people read them, and users' text made safe for each place that it is written to."""

import math
import re
from collections.abc import Iterable

import numpy as np

_SUFFIXES = ("", "k", "M", "G", "T", "P")
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    # A bracket or a star at the start of a row would be read as an argument of the line break before it.
    **{sign: "{" + sign + "}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "∞": r"$\infty$",
    "²": r"$^2$",
    "†": r"\dag{}",
}


def one_line(text: object) -> str:
    """Text with a space for each line break, control character and change of writing direction."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", " ", str(text))


def shortened(text: object, most: int = 28) -> str:
    """Text cut in the middle, as long names tend to differ at their ends."""
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"


def markdown(text: object) -> str:
    r"""Text that Markdown shows as it is.

    >>> print(markdown("a|*b* last_week"))
    a\|\*b\* last_week
    """
    marks = r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]"
    line = re.sub(marks, r"\\\g<0>", one_line(text).strip())
    return re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", line)


def latex(text: object) -> str:
    """Text that LaTeX sets as it is."""
    return one_line(text).translate(str.maketrans(_LATEX))


def number(value: float, digits: int = 4) -> str:
    """A figure to so many significant digits; nothing for NaN.

    >>> number(1234.56), number(-0.012345), number(2.5e9)
    ('1,235', '−0.01235', '2.500G')
    """
    return numbers([value], digits)[0]


def numbers(values: Iterable[float], digits: int = 4, like: Iterable[float] | None = None) -> list[str]:
    """A column of figures with the same decimals and the same SI prefix, both chosen for its typical figure or for
    that of the column `like`.
    """
    column = np.fromiter(values, dtype=float)
    sizes = np.abs(column if like is None else np.fromiter(like, dtype=float))
    sizes = sizes[np.isfinite(sizes) & (sizes != 0)]
    power = math.floor(math.log10(np.quantile(sizes, 0.5, method="lower"))) if len(sizes) else digits - 1
    thousands = power // 3 if 6 <= power < 3 * len(_SUFFIXES) else 0
    decimals = max(digits - 1 - power + 3 * thousands, 0)

    def written(value: float) -> str:
        scaled = value / 1000**thousands
        if not math.isfinite(value) or value == 0:
            return "" if math.isnan(value) else "0" if value == 0 else "∞" if value > 0 else "-∞"
        if decimals > 8 or abs(scaled) >= 1e9:
            return f"{value:.{digits - 1}e}"
        return f"{scaled:z,.{decimals}f}{_SUFFIXES[thousands]}"

    return [written(value).replace("-", "−") for value in column]


def percent(share: float, sign: str = "") -> str:
    """A share as a percentage; with `sign="+"`, as a change."""
    if not math.isfinite(share) or abs(share) >= 100:
        return "" if math.isnan(share) else f"{sign}{number(100 * share, 3)}%".replace("+−", "−")
    return f"{share:{sign}z,.{0 if abs(share) >= 1 else 1}%}".replace("-", "−")


def change(percentage: float) -> str:
    """A change that is in percent already, with its sign unless it rounds to nothing."""
    return percent(percentage / 100, "+" if abs(percentage) >= 0.05 else "")


def p_value(value: float) -> str:
    """A p-value to three places."""
    return "" if math.isnan(value) else "< 0.001" if value < 0.001 else f"{value:.3f}"


def count(n: int, noun: str) -> str:
    """So many of a thing."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def series(names: Iterable[object], most: int = 6) -> str:
    """Names in a sentence: a, b and c."""
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
