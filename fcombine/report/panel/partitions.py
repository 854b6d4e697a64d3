"""A folder of Parquet files as a panel. The driver learns where each series is, and only the workers read its rows."""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fcombine.core.tape import Floats, Ints
from fcombine.data import names
from fcombine.data.cells import Place
from fcombine.data.options import Reading
from fcombine.data.reshape import chosen_series
from fcombine.data.roles import find_roles
from fcombine.errors import InputError
from fcombine.harness.workers import Workers
from fcombine.report.folder import MANIFEST, check_folder
from fcombine.report.panel.batches import Batch, Cost, cuts

# Where series are spread over files, a task reads rows of other series too. Tasks grow until no row is read more than
# so often, but not beyond what a worker can be expected to hold.
MOST_READS, MOST_ROWS = 16, 5_000_000
_FILES_PER_SURVEY, _FILES_WORTH_PROCESSES = 200, 4000
_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


class File(NamedTuple):
    """A file, and the columns that the `key=value` folders above it stand for."""

    path: Path
    keys: dict[str, str]

    def tables(self, groups: list[int], columns: list[str] | None = None) -> Iterator[pa.Table]:
        """These row groups, a little at a time."""
        with pq.ParquetFile(self.path) as file:
            own = file.schema_arrow.names
            for batch in file.iter_batches(row_groups=groups, columns=columns and [c for c in columns if c in own]):
                table = pa.Table.from_batches([batch])
                for key in (key for key in self.keys if key not in own):
                    table = table.append_column(key, pa.repeat(self.keys[key], len(batch)))
                yield table


@dataclass(frozen=True, eq=False)
class Share:
    """A worker's task: some series, and the row groups that hold them."""

    column: str
    names: list[str]
    places: list[tuple[File, list[int], list[str]]]  # a file, its row groups, and which of the series are in them
    weather: pd.DataFrame | None = None

    def load(self) -> Batch:
        """The series' rows. One with rows in a damaged file is left out whole."""
        parts, faults = [], dict[str, str]()
        for file, groups, held in self.places:
            try:
                parts += [self._only(_plain(table), held) for table in file.tables(groups)]
            except FileNotFoundError:
                raise _unseen(file) from None
            except (pa.ArrowException, OSError) as error:
                faults |= dict.fromkeys(held, _unsound(file, error))
        try:
            table = (
                pa.concat_tables(parts, promote_options="permissive") if parts else pa.table({self.column: [""]})[:0]
            )
        except pa.ArrowException as error:
            table = parts[0][:0]
            faults |= dict.fromkeys(self.names, f"its files disagree on the type of a column ({error}).")
        if faults:
            table = self._only(table, [name for name in self.names if name not in faults])
        if not pa.types.is_integer((ids := table[self.column]).type) or ids.null_count:
            table = table.set_column(table.schema.get_field_index(self.column), self.column, _names(ids))
        batch = Batch.of(table.to_pandas(date_as_object=False), self.column)
        return replace(batch, tidy=False, weather=self.weather, faults=faults)

    def _only(self, table: pa.Table, wanted: list[str]) -> pa.Table:
        return table.filter(pc.is_in(_names(table[self.column]), pa.array(wanted, pa.string())))


@dataclass(frozen=True, eq=False)
class Partitions:
    """A surveyed folder. `held` has a row for each series in each row group: `series`, `file`, `group` and `rows`."""

    root: Path
    column: str
    files: list[File]
    names: list[str]
    held: pd.DataFrame  # sorted by series
    layouts: Ints  # series with the same number have the same columns
    width: int
    unreadable: dict[str, str]  # series with a damaged file, and why
    reading: dict[str, Any]  # how to read what a share loads

    @classmethod
    def or_source(cls, source: Any, reading: dict[str, Any], workers: Workers) -> tuple[Any, dict[str, Any]]:
        """A folder of several series, surveyed; the rows of a folder's only series; or else the source as it is. With
        it come the options to read it by.
        """
        if (found := cls.find(source, reading, workers)) is None:
            return source, reading
        if len(found.names) + len(found.unreadable) > 1:
            return found, found.reading
        batch = found.only(found.names[0]).load()
        for why in batch.faults.values():
            raise InputError(why)
        return batch.frame, found.reading

    @classmethod
    def find(cls, source: Any, reading: dict[str, Any], workers: Workers) -> Self | None:
        """Survey the source, if it is a folder of Parquet files with a column or folders that name series."""
        if not isinstance(source, str | os.PathLike) or not (root := Path(source).expanduser()).is_dir():
            return None
        options, place, files = Reading.of(**reading), Place(os.fspath(source), "row"), _listed(root.resolve())
        if (head := _head(files)) is None or (column := find_roles(head, options, place).id) is None:
            return None
        jobs = workers.jobs if len(files) > _FILES_WORTH_PROCESSES else 1
        starts = range(0, len(files), _FILES_PER_SURVEY)
        calls = ((start, (files[start : start + _FILES_PER_SURVEY], start, column)) for start in starts)
        surveys = dict(Workers(jobs, workers.scheduler).run(_survey, calls, len(starts)))
        unreadable = {name: why for start in starts for name, why in surveys[start][1].items()}
        held = pd.concat([surveys[start][0] for start in starts], ignore_index=True)
        if options.series:
            every = pd.DataFrame({"name": [*held["name"].unique(), *unreadable]})
            chosen = set(chosen_series(every, "name", options, place)["name"])
            held = held[held["name"].isin(chosen)]
            unreadable = {name: why for name, why in unreadable.items() if name in chosen}
        held = held[~held["name"].isin(list(unreadable))]
        if held.empty:
            raise place.fault(next(iter(unreadable.values()), "it has no rows."))
        kinds = held.drop_duplicates(["name", "layout"]).groupby("name", sort=False)["layout"].agg(frozenset)
        layouts = pd.Series(pd.factorize(kinds)[0], kinds.index).sort_values(kind="stable")
        held = held.assign(series=layouts.index.get_indexer(held["name"])).sort_values("series", kind="stable")
        # A folder's year or region is not a forecast, though it may look like a number.
        named = {column, *(value for value in reading.values() if isinstance(value, str))}
        keys = {key for file in files for key in file.keys if not (key in named or _has_role(key))}
        reading = {key: value for key, value in reading.items() if key != "series"} | {"id": column}
        reading |= {"ignore": [*options.ignore, *sorted(keys)]} if keys else {}
        held = held[["series", "file", "group", "rows", "group_rows"]]
        return cls(
            root, column, files, list(layouts.index), held, layouts.to_numpy(), head.shape[1], unreadable, reading
        )

    @property
    def _rows(self) -> Ints:
        return self.held.groupby("series")["rows"].sum().to_numpy()

    def seconds(self, cost: Cost) -> Floats:
        return cost.of(self._rows, self.width)

    def tasks(self, cost: Cost) -> tuple[int, Iterator[Share]]:
        """Shares of series that have the same columns, so that no series gains a column from its neighbour."""
        held, rows, scale = self.held, self._rows, 1.0
        once = held.drop_duplicates(["file", "group"])["group_rows"].sum()
        changes = np.flatnonzero(np.diff(self.layouts)) + 1
        while len(edges := np.union1d(cuts(cost.of(rows, self.width), scale), changes)) > len(changes) + 2:
            share = np.searchsorted(edges, held["series"], side="right")
            read = held.assign(share=share).drop_duplicates(["share", "file", "group"])["group_rows"].sum()
            if read <= MOST_READS * once:
                break
            scale *= 1.5
        if scale > 1 and np.add.reduceat(rows, edges[:-1]).max() > max(MOST_ROWS, 2 * rows.max()):
            raise InputError(
                f"{self.root}: its {rows.sum():,} rows mix their series over so many files or row groups that each "
                f"worker would have to read them all. Write it again, partitioned or sorted by {self.column!r}."
            )
        return len(edges) - 1, (self._share(start, end) for start, end in pairwise(edges))

    def only(self, name: str) -> Share:
        return self._share(series := self.names.index(name), series + 1)

    def _share(self, start: int, end: int) -> Share:
        first, last = np.searchsorted(self.held["series"], [start, end])
        places: dict[int, tuple[set[int], set[str]]] = {}
        for series, file, group in self.held.iloc[first:last][["series", "file", "group"]].to_numpy().tolist():
            groups, held = places.setdefault(file, (set(), set()))
            groups.add(group)
            held.add(self.names[series])
        found = [(self.files[file], sorted(places[file][0]), sorted(places[file][1])) for file in sorted(places)]
        return Share(self.column, self.names[start:end], found)


def _has_role(key: str) -> bool:
    return names.names_a_role(key) or names.says(key, names.MODEL)


def _listed(root: Path) -> list[File]:
    """Every file but the hidden ones, those such as `_SUCCESS`, and the results of an earlier run."""
    files, results = [], set[Path]()
    for folder, inner, found in os.walk(root, onerror=_refuse, followlinks=True):
        inner[:] = sorted(name for name in inner if name[0] not in "._")
        if MANIFEST in found and Path(folder) != root:
            results |= {Path(folder, name) for name in check_folder(folder, [])}
        pairs = (part.partition("=") for part in Path(folder).relative_to(root).parts)
        keys = {unquote(key): unquote(value) for key, sign, value in pairs if sign}
        files += [File(Path(folder, name), keys) for name in sorted(found) if name[0] not in "._"]
    return [file for file in files if file.path not in results]


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}.")


def _head(files: list[File]) -> pd.DataFrame | None:
    """The first rows that can be read, from which to tell the columns' roles."""
    for file in files:
        try:
            for table in file.tables([0]):
                return _plain(table[:100]).to_pandas(date_as_object=False)
        except (pa.ArrowException, OSError, IndexError):
            continue
    return None


def _survey(files: list[File], first: int, column: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Which series are in which row groups, and the series whose own file is damaged."""
    records, unreadable = [], {}
    for number, file in enumerate(files, first):
        try:
            facts = pq.read_metadata(file.path)
            schema = facts.schema.to_arrow_schema()
            if column not in (*schema.names, *file.keys):
                raise InputError(f"{file.path} has no column {column!r} to name its series, as the other files do.")
            layout = zlib.crc32(repr([[(field.name, str(field.type)) for field in schema], *file.keys]).encode())
            for group in range(facts.num_row_groups):
                size = facts.row_group(group).num_rows
                counts = _counts(file, group, column) if column in schema.names else {file.keys[column]: size}
                records += [(name, number, group, rows, size, layout) for name, rows in counts.items() if rows]
        except FileNotFoundError:
            raise _unseen(file) from None
        except (pa.ArrowException, OSError) as error:
            # Any series could have rows in a file that does not say whose it is.
            if column not in file.keys:
                raise InputError(_unsound(file, error)) from None
            unreadable[file.keys[column]] = _unsound(file, error)
    columns = ["name", "file", "group", "rows", "group_rows", "layout"]
    return pd.DataFrame(records, columns=columns).astype(dict.fromkeys(columns[1:], np.int64)), unreadable


def _counts(file: File, group: int, column: str) -> dict[str, int]:
    chunks = [chunk for table in file.tables([group], [column]) for chunk in _names(table[column]).chunks]
    found = pc.value_counts(pa.chunked_array(chunks, pa.string()))
    return dict(zip(found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True))


def _names(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.string()).fill_null("")


def _plain(table: pa.Table) -> pa.Table:
    """Without dictionaries, which differ from file to file, or a stored index with no name, unless it is the time."""
    timed = [field.name for field in table.schema if _INDEX.fullmatch(field.name) and pa.types.is_temporal(field.type)]
    if timed and "ds" not in table.column_names:
        table = table.rename_columns(["ds" if name == timed[0] else name for name in table.column_names])
    fields = [field for field in table.schema if not _INDEX.fullmatch(field.name)]
    plain = [f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in fields]
    return table.select([field.name for field in fields]).cast(pa.schema(plain))


def _unsound(file: File, error: Exception) -> str:
    return f"{file.path} is not a sound Parquet file ({str(error).splitlines()[0]})."


def _unseen(file: File) -> FileNotFoundError:
    return FileNotFoundError(f"a worker cannot find {file.path}; every worker needs the folder at that same path.")
