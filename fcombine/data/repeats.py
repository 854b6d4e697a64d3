"""Rows that have the same series, time and cutoff."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from fcombine.data.cells import Place, spelt
from fcombine.errors import InputError, note, warn

# A table of forecasts may have several events on a date, and a frame's results are on its own index.
Stay = Literal["never", "as events", "in a frame"]


def keys_of(frame: pd.DataFrame) -> list[str]:
    """The columns that tell a table's rows apart."""
    return [key for key in ("unique_id", "cutoff", "ds") if key in frame]


def ticks(column: pd.Series) -> np.ndarray:
    """Times or steps as integers, without a copy."""
    return column.array.asi8 if column.dtype.kind == "M" else column.to_numpy()


def repeated(frame: pd.DataFrame, keys: Sequence[str]) -> np.ndarray | None:
    """A mask of the rows that share their keys with another, or None if no two do."""
    if _in_order(frame, keys):
        return None
    code, size = np.zeros(len(frame), dtype=np.int64), 1
    # Times first: a panel has few pairs of them, so that the codes stay dense and cheap to count.
    for key in sorted(keys, key=lambda key: key == "unique_id"):
        column = frame[key]
        codes, distinct = pd.factorize(ticks(column) if key in ("ds", "cutoff") else column, size_hint=1024)
        code *= len(distinct) + 1
        code += codes
        code += 1  # a missing name has the code -1
        size *= len(distinct) + 1
        if size > 4 * len(frame) or (key == "ds" and "cutoff" in keys):
            code, distinct = pd.factorize(code, size_hint=1024)
            size = len(distinct)
    counts = np.bincount(code)
    return counts[code] > 1 if counts.max() > 1 else None


def _in_order(frame: pd.DataFrame, keys: Sequence[str]) -> bool:
    """Whether the rows run series by series, or time by time over the same series, which rules out repeats cheaply."""
    if not {*keys} <= {"unique_id", "cutoff", "ds"}:
        return False
    ds = ticks(frame["ds"])
    later = ds[1:] > ds[:-1]
    if "cutoff" in keys:
        cutoff = ticks(frame["cutoff"])
        later = (cutoff[1:] > cutoff[:-1]) | (later & (cutoff[1:] == cutoff[:-1]))
    if later.all() or "unique_id" not in keys:
        return bool(later.all())
    ids = frame["unique_id"]
    values = ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array
    count = int(later.argmax()) + 1  # of series, if the rows run time by time
    try:
        if count > 1 and later[count - 1 :: count].all() and later.sum() == (len(frame) - 1) // count:
            # Times that never fall back, and change only where the series start again.
            steady = all((ticks(frame[key])[1:] == ticks(frame[key])[:-1])[~later].all() for key in keys[1:])
            if steady and ids.iloc[:count].is_unique:
                return bool(np.asarray(values[count:] == values[:-count], dtype=bool).all())
        if 2 * later.sum() < len(frame) or not ids.iloc[np.flatnonzero(np.append(True, ~later))].is_unique:
            return False
        return not (np.asarray(values[1:] != values[:-1], dtype=bool) & later).any()
    except (TypeError, ValueError):  # some names are missing
        return False


def merged(
    frame: pd.DataFrame,
    keys: Sequence[str],
    rows: np.ndarray,
    how: str | None,
    compared: Sequence[str],
    refusal: Callable[[int, int, str], InputError],
) -> pd.DataFrame:
    """The frame with one row, at the place of the first, for each group of repeated `rows`.

    A value fills an empty cell. Where `compared` columns disagree and `how` is None, `refusal` gets their positions.
    """
    lines, frame = frame.index, frame.reset_index(drop=True)
    twins = frame[rows]
    group = twins.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    groups = twins.groupby(group, sort=False)
    if how not in ("first", "last", "mean"):
        for name in compared:
            first = groups[name].transform("first")
            if (differs := (twins[name].notna() & (twins[name] != first)).to_numpy(dtype=bool)).any():
                at = differs.argmax()
                before = ((group == group[at]) & twins[name].notna().to_numpy()).argmax()
                raise refusal(twins.index[before], twins.index[at], name)
    kept = groups.last() if how == "last" else groups.first()
    if how == "mean":
        numbers = [name for name in twins.select_dtypes("floating") if name not in keys]
        kept[numbers] = groups[numbers].mean()
    kept.index = twins.index[~pd.Series(group).duplicated().to_numpy()]
    single = pd.concat([frame[~rows], kept.astype(frame.dtypes)]).sort_index()
    return single.set_axis(lines[single.index])


def without_repeats(
    frame: pd.DataFrame, keys: Sequence[str], how: str | None, compared: Sequence[str], place: Place, *, may_stay: Stay
) -> pd.DataFrame:
    """Merge repeated rows, or leave them, or refuse them."""
    if (how == "keep" and may_stay != "never") or (rows := repeated(frame, keys)) is None:
        return frame
    labels = [name for name in frame if name not in keys and frame[name].dtype.kind in "OiU" and name != "y"]
    splitting = [name for name in labels if 2 * frame[name].nunique() <= len(frame)]
    splitting = [name for name in splitting if not frame[rows].duplicated([*keys, name]).any()]
    if how is None and may_stay != "never" and not splitting and _by_date(frame):
        events = _separate_events(frame, keys, rows)
        if events or may_stay == "in a frame":
            (note if events else warn)(
                f"{place.lines(frame.index[rows])} share their dates, and each is taken as an event of its own; "
                "--id tells series apart, and --duplicates merges repeats."
            )
            return frame

    def refusal(first: int, second: int, name: str) -> InputError:
        time, values = frame["ds"].iloc[second], [spelt(frame[name].iloc[at]) for at in (second, first)]
        fix = "keep one with --duplicates first, last or mean"
        if splitting:
            fix = f"if column {splitting[0]!r} names the series, give --id {splitting[0]!r}, or else {fix}"
        elif isinstance(time, pd.Timestamp) and not time.tz and time.hour < 4 and time.month in (3, 4, 9, 10, 11):
            fix = f"if the clocks went back then, name the zone with --tz, or else {fix}"
        return place.fault(
            f"the time {time} is also in {place.unit} {frame.index[first]}, and column {name!r} has {values[0]} "
            f"here but {values[1]} there; {fix}{', or all with keep' if may_stay != 'never' else ''}.",
            frame.index[second],
        )

    single = merged(frame, keys, rows, how, compared, refusal)
    extra = frame.index[rows][frame[rows].duplicated(list(keys)).to_numpy()]
    if how is None and may_stay == "in a frame":
        warn(f"earlier rows are repeated in {place.lines(extra)}, and count again; duplicates='first' merges them.")
        return frame
    how_so = f"--duplicates {how}" if how in ("first", "last", "mean") else "they agree"
    note(f"merged {place.lines(extra)} into earlier ones of the same time ({how_so}).")
    return single


def _by_date(frame: pd.DataFrame) -> bool:
    ds = frame["ds"]
    return "cutoff" not in frame and (ds.dtype.kind != "M" or bool((ds == ds.dt.normalize()).all()))


def _separate_events(frame: pd.DataFrame, keys: Sequence[str], rows: np.ndarray) -> bool:
    """Whether several different rows a day are the table's nature, as with matches, and not a slip or two copies."""
    sizes = frame.drop_duplicates().groupby(list(keys), dropna=False, observed=True).size()
    hours = sizes.isin([24, 48, 96, 288]).mean() > 0.5  # whose column was not recognised
    return bool(sizes.max() > 2 and not hours and 2 * rows.sum() > len(frame))
