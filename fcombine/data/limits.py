"""The stated limits on input, and the checks that refuse what is past them before any memory is spent."""

import numpy as np
import pandas as pd

from fcombine.data.cells import Place
from fcombine.data.durations import Duration
from fcombine.errors import InputError

MAX_EXPERTS = 5_000
MAX_GRID_ROWS = 5_000_000  # of one series: 47 years of five-minute data
MAX_COLUMNS = 100_000
MAX_BYTES = 2**32  # of one file, unpacked
MAX_CELLS = 50_000_000  # of a workbook's sheet, or of a text file whose lines differ in length
YEARS = (1678, 2261)  # what nanoseconds in 64 bits can hold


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


def check_columns(count: int, name: str) -> None:
    """Refuse a file with more than `MAX_COLUMNS`."""
    if count > MAX_COLUMNS:
        raise InputError(f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}; put each time on a row.")


def check_bytes(count: int, name: str) -> None:
    """Refuse a file of more than `MAX_BYTES`."""
    if count > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES // 2**30} GiB, the limit; use a folder of Parquet files.")


def check_cells(count: int, name: str) -> None:
    """Refuse a sheet or a ragged file that spans more than `MAX_CELLS`."""
    if count > MAX_CELLS:
        raise InputError(
            f"{name} spans {count:,} cells, and the limit is {MAX_CELLS:,}; "
            "delete any stray cell far from the table, or save it as CSV with nothing below the rows."
        )


def outside_years(times: np.ndarray) -> np.ndarray:
    """Which of NumPy's times are not within `YEARS`."""
    first, last = (np.datetime64(f"{year}-01-01").astype(times.dtype) for year in (YEARS[0], YEARS[1] + 1))
    return (times < first) | (times >= last)


def check_strays(ds: pd.Series, place: Place, years: float) -> None:
    """Refuse a few times, or one day's, that lie `years` and very many steps away from all the others."""
    if ds.dtype.kind != "M":
        return
    ticks, day = ds.array.asi8, np.timedelta64(1, "D") // np.timedelta64(1, ds.dt.unit)
    far = int(365 * years * day)
    # No gap is longer than the whole span, or than the longest step from one row to the next.
    if (
        len(ds) < 4
        or int(ticks.max()) - int(ticks.min()) < far
        or -far < (moves := np.diff(ticks)).min() <= moves.max() < far
    ):
        return
    days = ticks / day
    gaps = np.diff(distinct := np.sort(pd.unique(days)))
    for at in np.flatnonzero(gaps > max(365 * years, 100 * np.median(gaps))):
        few, many = sorted((distinct[: at + 1], distinct[at + 1 :]), key=len)
        if 2 * len(few) < len(many) and (len(few) <= 3 or few[-1] - few[0] < 1):
            row = np.isin(days, few).argmax()
            raise place.fault(
                f"{ds.iloc[row]} is {gaps[at] / 365.25:.1f} years away from the other times; "
                "correct its year, or remove the row.",
                ds.index[row],
            )
