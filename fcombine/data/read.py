"""Read any supported file as a tidy frame."""

from pathlib import Path
from typing import Any

import pandas as pd


def read_table(
    path: Any, time: str | None = None, y: str | None = None, tz: str | None = None, **more: Any
) -> pd.DataFrame:
    """Read a file or frame, with its roles under their canonical names."""
    if isinstance(path, pd.DataFrame):
        frame = path
    else:
        frame = pd.read_parquet(path) if Path(path).suffix == ".parquet" else pd.read_csv(path)
    frame = frame.rename(columns={time or "time": "ds", y or ("y" if "y" in frame else "load"): "y"})
    for name in ("ds", "cutoff"):
        if name in frame and pd.api.types.is_string_dtype(frame[name]):
            aware = bool(frame[name].str.contains(r"(?:[+-]\d\d:\d\d|Z)$").any())
            frame[name] = pd.to_datetime(frame[name], utc=aware)
        if name in frame and tz:
            times = frame[name].dt
            frame[name] = times.tz_convert(tz) if times.tz else times.tz_localize(tz, ambiguous="infer")
    return frame
