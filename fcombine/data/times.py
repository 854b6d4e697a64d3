"""From a table's time columns to `ds` and `cutoff`: the starts of intervals, on the local clock."""

import datetime as dt
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, HOUR, Ints
from fcombine.data import limits, names, zones
from fcombine.data.cells import Place, as_text
from fcombine.data.durations import Duration, on_clock
from fcombine.data.numbered import read_numbered, within_day
from fcombine.data.numbers import looks_numeric
from fcombine.data.options import Reading
from fcombine.data.roles import Roles
from fcombine.data.stamps import Stamps, check_present, read_stamps
from fcombine.data.zones import NEVER
from fcombine.errors import note, warn

_ROWS_TO_INFER = 60


@dataclass(frozen=True)
class Times:
    """Reads the times of one table, whose other columns have their types already."""

    frame: pd.DataFrame
    roles: Roles
    reading: Reading
    place: Place

    def read(self) -> tuple[dict[str, object], np.ndarray | None]:
        """The columns `ds` and `cutoff`, unless they are right as they are, and a mask of any rows to leave out."""
        column = self.frame[self.roles.time[0]]
        if self._ready():
            return {}, None
        stamps = self._stamps()
        order = stamps.order if isinstance(stamps, Stamps) else None
        cutoff = self._one(self.frame[self.roles.cutoff], order) if self.roles.cutoff else None
        if cutoff is not None and isinstance(cutoff, Stamps) != isinstance(stamps, Stamps):
            raise self.place.fault(
                f"only one of {column.name!r} and {self.roles.cutoff!r} has dates; write both alike."
            )
        if not isinstance(stamps, Stamps):
            if self.reading.tz and "tz" not in self.reading.usual:
                note(f"column {column.name!r} counts steps, so the time zone is not used.")
            return {"ds": stamps} | ({} if cutoff is None else {"cutoff": cutoff}), None
        known = cutoff if isinstance(cutoff, Stamps) else None
        tz, step = self._zone(stamps, known), self._step(stamps)
        ds = self._instants(stamps, column, tz, step, known)
        times = {"ds": zones.as_index(ds, tz)}
        if known:
            instants = self._instants(known, self.frame[self.roles.cutoff], tz, step, stamps)
            times["cutoff"] = zones.as_index(instants, tz)
        return dict(times), ds == NEVER

    def _ready(self) -> bool:
        """Whether the times are a frame's own and need no change, which spares a large table any copy."""
        columns = [self.frame[name] for name in (*self.roles.time, self.roles.cutoff) if name]
        dtype, name, reading = columns[0].dtype, self.roles.time[0], self.reading
        if self.roles.time[1:] or dtype.kind != "M" or reading.stamps == "end" or names.says(name, names.ENDING):
            return False
        if any(isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind != "M" for column in columns):
            return False
        if len({str(column.dt.tz) for column in columns}) > 1 or (
            reading.tz and str(reading.tz) != str(columns[0].dt.tz)
        ):
            return False
        if columns[0].dt.tz is None and self._clock(name):
            return False
        for column in columns:
            ticks = column.array.asi8
            ends = np.array([ticks.min(), ticks.max()]).view(f"M8[{column.dt.unit}]")
            if np.isnat(ends[0]):
                check_present(column, ticks == NEVER, self.place)
            if limits.outside_years(ends).any():
                self._check_years(column, ticks.view(ends.dtype))
        return True

    def _check_years(self, column: pd.Series, times: np.ndarray) -> None:
        if (wrong := limits.outside_years(times)).any():
            first, last = limits.YEARS
            raise self.place.cell(column, wrong, f"is not in the years {first} to {last}; correct its year.")

    def _one(self, column: pd.Series, order: str | None = None) -> Stamps | Ints:
        read = read_numbered if looks_numeric(column) else read_stamps
        stamps = read(column, replace(self.reading, dates=self.reading.dates or order), self.place)
        if isinstance(stamps, Stamps):
            self._check_years(column, stamps.wall.view("M8[us]"))
        return stamps

    def _stamps(self) -> Stamps | Ints:
        date, *rest = (self.frame[name] for name in self.roles.time)
        if rest[1:] and looks_numeric(date):
            year, month, day = (as_text(part).to_pandas().set_axis(date.index) for part in (date, *rest[:2]))
            date, rest = (year + "-" + month + "-" + day).rename("+".join(self.roles.time[:3])), rest[2:]
        stamps = self._one(date)
        if not rest:
            return stamps
        if not isinstance(stamps, Stamps):
            raise self.place.cell(date, np.ones(1, dtype=bool), "is not a date; give its format with --dates.")
        days = stamps.wall + (zones.offsets_in(stamps.zone, stamps.wall) if stamps.zone else 0)
        if (days % DAY).any():
            raise self.place.cell(date, days % DAY > 0, f"has a time of day already; give just --time {date.name!r}.")
        clock = rest[0]
        if rest[1:]:
            hour, minute = (as_text(part).to_pandas().set_axis(date.index) for part in rest[:2])
            clock = (hour + ":" + minute.str.zfill(2)).rename("+".join(self.roles.time[-2:]))
        reading = replace(self.reading, clock=stamps.zone or self._clock(str(clock.name)))
        return replace(within_day(days, clock, reading, self.place), zone=stamps.zone, order=stamps.order)

    def _clock(self, name: str) -> dt.tzinfo | None:
        """The zone that a column's stamps are written in, where an option or its header says so."""
        said = re.search(r"(?<![a-z])(?:utc|gmt)(?![a-z])( ?[+-]\d\d?(?::?\d\d)?)?", name, re.IGNORECASE)
        if self.reading.clock or not said:
            return self.reading.clock
        zone = zones.zone_named(said[1] or "UTC")
        note(f"read column {name!r} as {zone}, as its name says.")
        return zone

    def _zone(self, stamps: Stamps, cutoff: Stamps | None) -> dt.tzinfo | None:
        """The local zone: the one given, or one whose clock shows the times as they are written."""
        name = "+".join(self.roles.time)
        if tz := self.reading.tz or stamps.zone or self._clock(name):
            return tz
        if stamps.offset is None:
            if cutoff and cutoff.offset is not None:
                raise self.place.fault(f"{self.roles.cutoff!r} has a time zone but {name!r} has none; give --tz.")
            return None
        column = self.frame[self.roles.time[0]]
        if (bare := np.isnan(stamps.offset)).any():
            raise self.place.cell(column, bare, "has no UTC offset, though others do; name its zone with --tz.")
        wall, offset = stamps.wall, stamps.offset.astype(np.int64)
        if cutoff and cutoff.offset is not None and not cutoff.zone and not np.isnan(cutoff.offset).any():
            offsets = np.concatenate([offset, cutoff.offset.astype(np.int64)])
            tz = zones.zone_for(np.concatenate([wall, cutoff.wall]) - offsets, offsets)
        if not (tz := tz or zones.zone_for(wall - offset, offset)):
            text = "changes the UTC offset as no time zone does; name the zone for local hours with --tz."
            raise self.place.cell(column, offset != offset[0], text)
        if not isinstance(tz, dt.timezone):
            note(f"the UTC offsets in column {name!r} are those of {tz}, so its clock is used; --tz names another.")
        return tz

    def _step(self, stamps: Stamps) -> int:
        """How far each stamp is past the start of its interval."""
        name, given = self.roles.time[-1], self.reading.stamps
        said = stamps.ending or (names.says(name, names.ENDING) and not names.says(name, names.STARTING))
        if stamps.starting or given == "start" or not (given or said):
            return 0
        gaps = np.diff(np.unique(stamps.wall)[:_ROWS_TO_INFER])
        lengths, counts = np.unique(gaps, return_counts=True)
        step = self.reading.freq.nominal if self.reading.freq else int(lengths[counts.argmax()]) if len(gaps) else 0
        if names.says(name, names.HOUR) and not self.reading.freq and not (stamps.wall % HOUR).any():
            step = HOUR
        if not given and not (stamps.wall % DAY).any() and (step >= DAY or not (step or stamps.ending)):
            return DAY if stamps.ending else 0  # a date, as in "week ending", names its period well enough
        if not step or step > 7 * DAY:
            raise self.place.fault(
                f"the times in {name!r} mark the ends of intervals, whose length "
                f"{'is not fixed' if step else 'one time does not show'}; write their starts, and give --stamps start."
            )
        if not given:
            length = Duration.parse(np.timedelta64(step, "us"))
            note(f"read column {name!r} as the ends of intervals of {length}; give --stamps start if they are starts.")
        return step

    def _instants(
        self, stamps: Stamps, column: pd.Series, tz: dt.tzinfo | None, step: int, other: Stamps | None
    ) -> Ints:
        """The intervals' starts. `other` is the cutoff for the times, and the times for the cutoff."""
        if tz is None:
            return stamps.wall - step
        offset = np.full(len(column), np.nan) if stamps.offset is None else stamps.offset
        bare = np.isnan(offset)
        instants = stamps.wall - np.nan_to_num(offset).astype(np.int64) - step
        if step and not step % DAY:
            instants = Duration(days=step // DAY).shift(zones.as_index(instants + step, tz), -1).as_unit("us").asi8
        if not bare.any():
            return instants
        cutoff = column.name == self.roles.cutoff
        clock = self._clock(str(column.name) if cutoff else "+".join(self.roles.time)) or tz
        if not (stamps.wall % DAY).any() and not step % DAY:  # some zones have skipped midnight
            return np.where(bare, on_clock(zones.as_index(stamps.wall - step), clock).asi8, instants)
        groups = self.frame[[name for name in (self.roles.id, self.roles.model) if name]]
        groups = groups.assign(**{"": other.wall if other else 0, " ": bare})
        # Some publishers label an interval by its start plus its length, others by what the clock shows at its end.
        ahead = step if step and self._true_ends(stamps.wall, step, clock, groups) else 0
        wall = stamps.wall - step + ahead
        first, last = zones.both_instants(wall, clock)
        self._check_skipped(column, (first == NEVER) & bare, clock, cutoff)
        second, doubtful = zones.second_pass(wall, (first != last) & bare, groups)
        if other and not cutoff:
            second |= (first != last) & (stamps.wall <= other.wall)
        elif doubtful.any() and not cutoff:
            warn(
                f"the clock shows the time in {self.place.lines(column.index[doubtful])} twice that day, and the order "
                "of the rows does not say which is meant; the first such row is taken as the earlier."
            )
        return np.where(bare, np.where(first == NEVER, NEVER, np.where(second, last, first) - ahead), instants)

    def _true_ends(self, wall: Ints, step: int, clock: dt.tzinfo, groups: pd.DataFrame) -> bool:
        (start, start_again), (end, end_again) = (zones.both_instants(wall - back, clock) for back in (step, 0))
        filled = self._filled()
        if ((end == NEVER) & (start != NEVER) & filled).any():
            return False
        repeated = zones.second_pass(wall, (end != end_again) & (start == start_again), groups)[0]
        return bool(repeated.any() or ((start == NEVER) & (end != NEVER) & filled).any())

    def _filled(self) -> np.ndarray:
        values = self.frame.drop(columns=self.roles.keys).select_dtypes("floating")
        return values.notna().any(axis=1).to_numpy()

    def _check_skipped(self, column: pd.Series, skipped: np.ndarray, clock: dt.tzinfo, cutoff: bool) -> None:
        if not skipped.any():
            return
        filled = skipped if cutoff else skipped & self._filled()
        if filled.any() and (cutoff or self.reading.duplicates not in ("first", "last", "mean")):
            raise self.place.cell(
                column,
                filled,
                f"is a time that clocks in {clock} skip; if the stamps are on another clock, name it, as in "
                "--clock UTC, and if the row only pads the day, leave it out with --duplicates first.",
            )
        (warn if filled.any() else note)(
            f"left out {self.place.lines(column.index[skipped])}, at a time that clocks in {clock} skip."
        )
