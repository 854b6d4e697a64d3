"""The forecast table: rows to forecast, their actuals, and a column per expert."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fcombine.data.read import read_table


@dataclass(frozen=True)
class ForecastTable:
    """A validated forecast table."""

    frame: pd.DataFrame
    experts: tuple[str, ...]
    confidences: dict[str, str]
    bounds: dict[float, dict[str, tuple[str, str]]]


def as_forecast_table(source: Any, **reading: Any) -> ForecastTable:
    """Read a path or a frame as a forecast table."""
    if isinstance(source, ForecastTable):
        return source
    if isinstance(source, list | tuple):
        (source,) = source
    frame = read_table(source, **reading)
    if "y" not in frame:
        frame["y"] = np.nan
    others = {"unique_id", "ds", "cutoff", "y", *(reading.get("ignore") or ())}
    experts = tuple(
        name
        for name in frame.select_dtypes("number")
        if name not in others and not re.search(r"-(confidence|(lo|hi)-[\d.]+)$", name)
    )
    confidences = {name: f"{name}-confidence" for name in experts if f"{name}-confidence" in frame}
    bounds: dict[float, dict[str, tuple[str, str]]] = {}
    for name in frame:
        if found := re.fullmatch(r"(.+)-lo-([\d.]+)", name):
            bounds.setdefault(float(found[2]), {})[found[1]] = (name, f"{found[1]}-hi-{found[2]}")
    return ForecastTable(frame, experts, confidences, bounds)
