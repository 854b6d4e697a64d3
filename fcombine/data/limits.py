"""The stated limits on input, and the checks that refuse what is past them before any memory is spent."""

import pandas as pd

from fcombine.data.durations import Duration
from fcombine.errors import InputError

MAX_EXPERTS = 5_000
MAX_GRID_ROWS = 5_000_000  # of one series: 47 years of five-minute data


def check_experts(count: int) -> None:
    """Refuse a pool of more than `MAX_EXPERTS`."""
    if count > MAX_EXPERTS:
        raise InputError(
            f"there are {count:,} experts, and the limit is {MAX_EXPERTS:,}; if the columns are times or series, "
            "turn them into rows, or else name the experts to use with --expert-column."
        )


def check_grid(first: pd.Timestamp | int, last: pd.Timestamp | int, step: Duration | pd.Timedelta | int) -> int:
    """Count the rows of a regular grid from `first` to `last`, and refuse more than `MAX_GRID_ROWS`.

    The count is nominal for calendar steps. Call this before building the grid.

    >>> check_grid(pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-02"), Duration.parse("1h"))
    25
    """
    length = Duration.parse(step, "step")
    if isinstance(first, pd.Timestamp) and isinstance(last, pd.Timestamp):
        rows = int((last.timestamp() - first.timestamp()) * 1e6 // max(length.nominal, 1)) + 1
    else:
        rows = (int(last) - int(first)) // max(length.steps, 1) + 1  # type: ignore[arg-type]
    if rows > MAX_GRID_ROWS:
        raise InputError(
            f"from {first} to {last} in steps of {length} there are {rows:,} rows, and the limit is "
            f"{MAX_GRID_ROWS:,}; check those two times for a mistyped year, or use a coarser step."
        )
    return rows
