"""Read any supported file or frame as a tidy frame. docs/data.md describes the forms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fcombine.data import limits, reshape
from fcombine.data.cells import Place, as_text, is_blank, nulled, plainly_spaced, unguarded
from fcombine.data.join import joined
from fcombine.data.names import ROLES, lookup
from fcombine.data.numbers import Numbers, is_numeric, looks_numeric
from fcombine.data.options import Reading
from fcombine.data.repeats import Stay, keys_of, without_repeats
from fcombine.data.roles import Roles, find_actual, find_roles
from fcombine.data.sources import Source, load
from fcombine.data.times import Times
from fcombine.errors import InputError, collect, listing, note, warn

Purpose = Literal["table", "series", "forecasts"]


class Tidy(NamedTuple):
    """A table with its roles under their canonical names."""

    frame: pd.DataFrame
    name: str
    faults: dict[str, InputError]  # columns of numbers that stay text because a cell is not one
    aside: tuple[str, ...]  # columns that cannot be experts, whatever they hold
    models: tuple[str, ...] = ()  # of a long table


def read_table(
    path: Any, time: str | None = None, y: str | None = None, tz: str | None = None, **more: Any
) -> pd.DataFrame:
    """Read a table as `unique_id`, `ds`, `cutoff` and `y`, as far as it has them, and its other columns.

    Rows keep their order, and a frame its index. `ds` is the start of each interval.

    Args:
        path: A CSV, Excel or Parquet file, `"-"` for standard input, a pandas or polars frame, or a list to join.
        time: The time column, or `"DATE+HOUR"` where it takes two.
        y: The column of actuals.
        tz: The local time zone, such as `"Europe/Paris"`.
        more: `id`, `series`, `cutoff`, `model`, `value`, `experts`, `ignore`, `clock`, `stamps`, `dates`, `freq`,
            `decimal`, `duplicates`, `sheet` and `encoding`, as docs/data.md describes them; and `usual`, a dict of
            options that apply only to the files that have a use for them.

    >>> import io
    >>> read_table(io.StringIO("Date;Hour ending;Load\\n31.01.2024;24;1.234,5"), tz="Europe/Berlin")
                             ds       y
    0 2024-01-31 23:00:00+01:00  1234.5
    """
    tidy = read_tidy(path, Reading.of(time=time, y=y, tz=tz, **more), "table")
    for fault in tidy.faults.values():
        warn(f"{fault} That column stays text.")
    return tidy.frame


def read_tidy(source: Any, reading: Reading, purpose: Purpose) -> Tidy:
    """Read one source, or join several."""
    with collect():
        sources = list(source) if isinstance(source, list | tuple) else [source]
        if not sources:
            raise InputError("there is no table to read: the list is empty.")
        if not sources[1:]:
            return _tidied(load(sources[0], reading), reading, purpose)
        # Each file may lack a column that an option names, so long as one has it.
        columns = {"time", "y", "id", "cutoff", "model", "value", "sheet"}
        each = replace(reading, usual=reading.usual | columns)
        loaded = [load(one, each) for one in sources]
        for option in sorted(columns - reading.usual - {"sheet"}):
            name, present = getattr(reading, option), {name for one in loaded for name in one.frame}
            if name and not any(lookup(part.strip(), present) for part in (name, name.split("+")[0])):
                raise InputError(f"none of the files has the column {name!r} that --{option} names.")
        if not each.y and any(lookup("y", one.frame.columns) for one in loaded):
            each = replace(each, y="y")
        parts = []
        for count, one in enumerate(loaded, 1):
            place = one.place if one.own_index is None else Place(f"table {count}", "row")
            parts.append(_tidied(one._replace(place=place), each, "series" if purpose == "series" else "forecasts"))
        return Tidy(
            joined([(part.name, part.frame) for part in parts], reading.duplicates),
            ", ".join(part.name for part in parts),
            {name: fault for part in parts for name, fault in part.faults.items()},
            tuple(name for part in parts for name in part.aside),
        )


def _tidied(source: Source, reading: Reading, purpose: Purpose) -> Tidy:
    frame, place = source.frame, source.place
    if purpose != "forecasts" and (frame := reshape.hours_as_rows(frame, reading, place)) is not source.frame:
        source = source._replace(frame=frame, own_index=None)
    roles = find_roles(frame, reading, place)
    ignored = [name for name in frame if lookup(name, reading.ignore)]
    free = [name for name in frame if name not in (*roles.keys, roles.y, *ignored)]
    panel = reshape.series_columns(frame, free, reading, place) if reading.series and not roles.id else []
    if panel and roles.y:
        raise place.fault(f"it has no column that names series; give --id, or leave out --series to use {roles.y!r}.")
    value = reshape.value_column(frame, free, reading, place) if roles.model else None
    lone = purpose == "series" or (purpose == "table" and not roles.cutoff)
    free = [name for name in free if name != value and not lookup(name, reading.experts)]
    # Forecasts that lack the column of actuals that was named have none, whatever their experts are called.
    if not (roles.y or panel or (reading.y and purpose == "forecasts")):
        roles = replace(roles, y=find_actual(frame, free, lone and not value, place))

    frame, faults = _typed(source, roles, [name for name in (roles.y, value, *panel) if name], reading)
    if reading.series and roles.id:
        frame = reshape.chosen_series(frame, roles.id, reading, place)
    frame, aside = _canonical(frame, roles, reading, place)
    models: list[str] = []
    if roles.model and value:
        frame, models = reshape.widened(frame, roles.model, value, reading, place)
        if "y" not in frame and (actual := lookup("y", models) or find_actual(frame, models, False, place)):
            frame, models = frame.rename(columns={actual: "y"}), [name for name in models if name != actual]
    if "ds" in frame:
        keys = [key for key in keys_of(frame) if key != "cutoff" or purpose != "series"]
        compared = [name for name in frame if name not in (*keys, *ignored) and not name.startswith("Unnamed: ")]
        compared = [name for name in compared if name == "y" or "cutoff" in keys or "cutoff" not in frame]
        own = purpose == "forecasts" and source.own_index is not None
        stay: Stay = "never" if purpose == "series" or panel else "in a frame" if own else "as events"
        frame = without_repeats(frame, keys, reading.duplicates, compared, place, may_stay=stay)
        if purpose == "series" or source.own_index is None:
            limits.check_strays(frame["ds"], place, years=0.8 if purpose == "series" else 5)
    if panel:
        frame = reshape.lengthened(frame, panel)
    frame.index = _index(frame, None if panel or models else source.own_index)
    return Tidy(frame, place.name, faults, (*aside, *ignored), tuple(models))


def _typed(
    source: Source, roles: Roles, needed: Sequence[str], reading: Reading
) -> tuple[pd.DataFrame, dict[str, InputError]]:
    """Numbers for the columns that hold them, and plain text for the rest. Times are left for later."""
    frame, place, faults = source.frame, source.place, {}
    labels, times = [name for name in (roles.id, roles.model) if name], (*roles.time, roles.cutoff)
    values = [name for name in frame if name in needed or (name not in roles.keys and looks_numeric(frame[name]))]
    numbers = Numbers((frame[name] for name in values), reading.decimal, source.decimal, place)
    changed: dict[str, Any] = {}
    for name in values:
        column = frame[name]
        if isinstance(column.dtype, np.dtype) and is_numeric(column) and (name not in needed or column.dtype == float):
            continue
        if isinstance(column.dtype, pd.CategoricalDtype) and name not in needed:
            continue
        try:
            changed[name] = column.astype(float) if column.dtype.kind == "b" else numbers(column)
        except InputError as fault:
            if name in needed:
                raise
            faults[name] = fault
    for name in labels:
        if (name == roles.model or not source.typed) and (blank := is_blank(as_text(frame[name]))).any():
            raise place.cell(frame[name], blank, "leaves the row without a name; fill it in.")
    if source.typed:
        for name, column in changed.items():
            frame[name] = column
        return frame, faults
    for name, dtype in frame.dtypes.items():
        if name not in changed and name not in times and dtype.kind not in "fM":
            cells = unguarded(as_text(frame[name]))
            changed[name] = (
                (plainly_spaced(cells) if name in labels else nulled(cells, is_blank(cells))).to_pandas().array
            )
    columns = {name: changed[name] if name in changed else frame[name].array for name in frame}
    # pandas is slow with many columns unless they are in one block, which takes a copy.
    return pd.DataFrame(columns, frame.index, copy=len(columns) > 50), faults


def _canonical(frame: pd.DataFrame, roles: Roles, reading: Reading, place: Place) -> tuple[pd.DataFrame, list[str]]:
    """The frame with its times read and its roles renamed, and the columns that had to give up a role's name."""
    times, skipped = Times(frame, roles, reading, place).read() if roles.time else ({}, None)
    if roles.time[1:]:
        frame = frame.drop(columns=list(roles.time[1:]))
    held = dict(zip((roles.id, *(roles.time[:1] or [None]), roles.cutoff, roles.y), ROLES, strict=True))
    displaced = {name: f"{name}_original" for name in ROLES if name in frame and name not in held}
    if clash := [name for name in displaced.values() if name in frame]:
        raise place.fault(f"rename the columns {listing([*displaced, *clash])}, whose names are needed.")
    for name, new in displaced.items():
        note(f"column {name!r} does not have that role here, so it is renamed {new!r}.")
    frame = frame.copy(deep=False)
    frame.columns = [held.get(name) or displaced.get(name, name) for name in frame]
    for name, column in times.items():
        frame[name] = column
    if skipped is not None and skipped.any():
        if skipped.all():
            raise place.fault("it has no row at a time that exists.")
        frame = frame[~skipped]
    return frame, list(displaced.values())


def _index(frame: pd.DataFrame, own: pd.Index | None) -> pd.Index:
    """A frame's own index, for the rows that are left. pandas cannot group by a name that an index shares."""
    if own is None:
        return pd.RangeIndex(len(frame))
    index = own if len(own) == len(frame) else own[frame.index.to_numpy() - 1]
    shared = [name in frame.columns for name in index.names]
    if any(shared):
        return index.set_names([None if same else name for name, same in zip(index.names, shared, strict=True)])
    return index
