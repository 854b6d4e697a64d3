"""A series to backtest: actuals in time order."""

from typing import Any

import pandas as pd

from fcombine.data.read import read_table


def as_series(source: Any, **reading: Any) -> pd.DataFrame:
    """Read a path or a frame as `ds`, `y`, maybe `unique_id`, and the other columns, sorted in time."""
    frame = read_table(source, **reading)
    return frame.sort_values([key for key in ("unique_id", "ds") if key in frame], ignore_index=True)
