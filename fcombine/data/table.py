"""The forecast table: rows to forecast, their actuals, and a column per expert."""

import difflib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fcombine.data import names
from fcombine.data.limits import check_experts
from fcombine.data.names import BOUND, CONFIDENCE, ROLES, lookup
from fcombine.data.numbers import is_numeric
from fcombine.data.options import Reading
from fcombine.data.read import Tidy, read_tidy
from fcombine.data.roles import holds_dates
from fcombine.errors import InputError, listing, note, unknown, warn

_ROWS_TO_JUDGE, _FEWEST_TO_JUDGE = 2000, 8


@dataclass(frozen=True)
class ForecastTable:
    """A validated forecast table."""

    frame: pd.DataFrame
    experts: tuple[str, ...]
    confidences: dict[str, str]  # an expert's column of confidences
    bounds: dict[float, dict[str, tuple[str, str]]]  # at each level, an expert's lower and upper columns


def as_forecast_table(source: Any, *, needs_y: bool = False, **reading: Any) -> ForecastTable:
    """Read a path, a frame, or several to join, as a forecast table. A clean frame's data are shared, not copied.

    Only names and types decide which columns are experts, so that later rows cannot change earlier forecasts.
    """
    if isinstance(source, ForecastTable):
        return source
    options = Reading.of(**reading)
    tidy = read_tidy(source, options, "forecasts")
    frame = tidy.frame
    experts = _named_experts(tidy, options) or _experts(tidy, options)
    if "y" not in frame:
        if needs_y:
            raise InputError(f"{tidy.name} has no column y; name the actual with --y, among {listing(experts)}.")
        if not options.y:
            note(f"{tidy.name} has no column y, so it has no actuals to learn from; --y names another column.")
        frame = pd.concat([frame, pd.Series(np.nan, frame.index, name="y")], axis=1)
    if not experts:
        raise InputError(f"{tidy.name} has no column of forecasts; its columns are {listing(frame.columns)}.")
    check_experts(len(experts))
    table = ForecastTable(frame, tuple(experts), _confidences(tidy, experts), _bounds(tidy, experts))
    if not options.experts:
        _warn_of_strangers(table)
    return table


def _check_numbers(tidy: Tidy, name: str) -> str:
    if name in tidy.faults:
        raise tidy.faults[name]
    if not is_numeric(tidy.frame[name]):
        raise InputError(f"{tidy.name}: column {name!r} does not hold numbers, so it cannot be part of a forecast.")
    return name


def _named_experts(tidy: Tidy, reading: Reading) -> list[str]:
    free = [name for name in tidy.frame if name not in ROLES]
    found = {name: lookup(name, free) for name in reading.experts}
    absent = [name for name in found if not found[name]]
    if absent and ("experts" not in reading.usual or len(absent) == len(found)):
        raise unknown(f"expert column of {tidy.name}", absent[0], free)
    return [_check_numbers(tidy, name) for name in dict.fromkeys(found.values()) if name]


def _experts(tidy: Tidy, reading: Reading) -> list[str]:
    for name in () if "ignore" in reading.usual else reading.ignore:
        # Ignoring a column that is not there is harmless, unless a slip of the pen leaves it among the experts.
        rest = [column for column in tidy.frame if not lookup(column, reading.ignore)]
        if not lookup(name, [*tidy.frame, *tidy.aside]) and difflib.get_close_matches(name, rest, 1, 0.8):
            raise unknown(f"column of {tidy.name}", name, rest)
    if tidy.models:
        owned = (*ROLES, *tidy.models, *tidy.aside)
        if others := [name for name in tidy.frame if name not in owned and not _accompanies(name)]:
            note(f"in a long table only the models are experts, and not {listing(others)}.")
        return [name for name in tidy.models if not lookup(name, reading.ignore) and not names.is_output(name)]
    experts, others = [], []
    for name, dtype in tidy.frame.dtypes.items():
        if name in (*ROLES, *tidy.aside) or _accompanies(name):
            continue
        if dtype.kind not in "fiu" and name not in tidy.faults:
            others.append(name)
        elif what := names.not_a_forecast(name):
            (note if what in ("a row number", "a fold", "a lead") else warn)(
                f"column {name!r} is named like {what}, so it is not an expert; "
                "if it is one, rename it or list the experts with --expert-column."
            )
        else:
            experts.append(_check_numbers(tidy, name))
    for name in () if "cutoff" in tidy.frame else others:
        if names.says(name, names.ISSUE) and holds_dates(tidy.frame[name]):
            warn(f"column {name!r} is not used to tell what each forecast knew; give --cutoff, or else --horizon.")
    if others:
        note(f"these columns do not hold numbers, so they are not experts: {listing(others)}.")
    return experts


def _accompanies(name: str) -> bool:
    return bool(names.is_output(name) or BOUND.fullmatch(name) or CONFIDENCE.fullmatch(name))


def _confidences(tidy: Tidy, experts: list[str]) -> dict[str, str]:
    confidences = {}
    for name in tidy.frame:
        if (
            (found := CONFIDENCE.fullmatch(name))
            and name not in tidy.aside
            and (expert := _owner(tidy, found, experts))
        ):
            values = tidy.frame[_check_numbers(tidy, name)].to_numpy()
            if (wrong := (values < 0) | (values > 1)).any():
                at = int(wrong.argmax())
                where = f"at {tidy.frame['ds'].iloc[at]}" if "ds" in tidy.frame else f"in row {at + 1}"
                raise InputError(f"{tidy.name}: {name!r} is {values[at]:g} {where}; a confidence is from 0 to 1.")
            confidences[expert] = name
    return confidences


def _bounds(tidy: Tidy, experts: list[str]) -> dict[float, dict[str, tuple[str, str]]]:
    sides: dict[tuple[float, str], dict[str, str]] = {}
    for name in tidy.frame:
        if (found := BOUND.fullmatch(name)) and name not in tidy.aside and (expert := _owner(tidy, found, experts)):
            sides.setdefault((float(found[3]), expert), {})[found[2].lower()] = _check_numbers(tidy, name)
    bounds: dict[float, dict[str, tuple[str, str]]] = {}
    for (level, expert), pair in sides.items():
        if len(pair) == 2:
            bounds.setdefault(level, {})[expert] = (pair["lo"], pair["hi"])
        else:
            warn(f"column {listing(pair.values())} is one bound of an interval without the other, so it is not used.")
    return bounds


def _owner(tidy: Tidy, found: re.Match[str], experts: list[str]) -> str | None:
    """The expert that a column of bounds or confidences belongs to."""
    expert = lookup(found[1], experts)
    if not expert and not lookup(found[1], tidy.frame.columns) and not names.is_output(found[0]):
        warn(f"column {found[0]!r} belongs to an expert {found[1]!r} that the table lacks, so it is not used.")
    return expert


def _warn_of_strangers(table: ForecastTable) -> None:
    """Only the data can tell these from a perfect or a dreadful expert, so they stay, and the user hears of it."""
    head = table.frame.iloc[:_ROWS_TO_JUDGE]
    y, strangers = head["y"].to_numpy(), dict[str, list[str]]()
    for name, x in zip(table.experts, head[list(table.experts)].to_numpy(dtype=float).T, strict=True):
        both = np.isfinite(x) & np.isfinite(y)
        if both.sum() >= _FEWEST_TO_JUDGE and (what := _oddity(x[both], y[both])):
            strangers.setdefault(what, []).append(name)
    for what, found in strangers.items():
        warn(f"{listing(found)} {what}, yet is used as an expert; if it is not a forecast, leave it out with --ignore.")


def _oddity(x: np.ndarray, y: np.ndarray) -> str | None:
    if y.min() == y.max() or max(np.abs(x).max(), np.abs(y).max()) > 1e150:
        return None
    spread, miss = np.abs(y - y.mean()).mean(), np.abs(x - y)
    if miss.mean() <= 1e-3 * spread:
        return "equals the actual"
    if miss.mean() <= spread or np.median(miss) <= spread:
        return None
    if not (x % 1).any() and np.isin(np.diff(x), (0, 1)).mean() > 0.9 and x.min() < x.max():
        return "counts like a row number or a fold"
    size, usual = np.abs(x).mean(), np.abs(y).mean()
    if np.median(miss) > 2 * spread and not usual / 3 < size < 3 * usual:
        return "is not on the scale of the actual"
    return None
