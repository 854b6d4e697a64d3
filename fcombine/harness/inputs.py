"""One series made ready for the experts: on its timeline, screened, and on the wall-clock grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats, Ints
from fcombine.errors import InputError, Message
from fcombine.experts.history import Archive, Covariate, History
from fcombine.harness.calendar import calendar_of, period
from fcombine.harness.cleaning import OPENING, Band, fill_gaps, usual_band
from fcombine.harness.study import Study
from fcombine.harness.timeline import Timeline, micros, wall
from fcombine.harness.weather import archived


@dataclass(frozen=True)
class Inputs:
    """Arrays have a place per interval of `line`, except in `history`, which has one per cell."""

    line: Timeline
    frame: pd.DataFrame  # the series' columns, with its absent rows empty
    excluded: np.ndarray
    sound: Floats  # the actuals that experts may use
    band: Band
    ready: int  # the first interval after which anything may be forecast
    cell: Ints
    history: History
    messages: list[Message]

    @classmethod
    def of(cls, study: Study, series: pd.DataFrame, line: Timeline, weather: pd.DataFrame | None) -> Self:
        frame = series.set_axis(line.place).reindex(range(len(line)))
        frame["ds"] = line.stamps(np.arange(len(line)))
        excluded = _excluded(study, line)
        y = np.where(excluded, np.nan, _numbers(frame["y"]))
        present = np.flatnonzero(~np.isnan(y))
        if len(present) < OPENING:
            raise InputError(f"the series has {len(present)} actuals, which is too few to forecast from.")
        band = usual_band(y, max(28 * line.slots, 2 * line.season), line.slots - 1)
        wild = Band(*(side[:-1] for side in band)).wild(y)
        sound = np.where(wild, np.nan, y)
        messages = []
        if wild.any():
            first = frame.iloc[wild.argmax()]
            text = f"the experts set aside {wild.sum():,} of the actuals as far outside those before them"
            messages.append(Message(True, f"{text}; the first is {first['y']:g} at {first['ds']}."))

        cell, dates = line.cells()
        slots, cycle = line.slots, line.slots * line.season

        def gridded(values: Floats) -> Floats:
            grid = np.full(len(dates) * slots, np.nan)
            cells, first = np.unique(cell, return_index=True)  # of a repeated hour, the one that is known first
            grid[cells] = values[first]
            return grid

        archives = archived(weather, line, cell, len(dates) * slots, study.delay) if weather is not None else {}
        covariates = []
        for name in dict.fromkeys([*study.covariates, *study.past_covariates, *archives]):
            archive = archives.get(name)
            values = gridded(_numbers(frame[name]) if name in frame else np.full(len(line), np.nan))
            if archive:
                values = _with_forecasts(values, archive)
            in_advance = name in study.covariates and not archive
            covariates.append(Covariate(name, fill_gaps(values, (slots,), slots / 2), in_advance, archive))
        if study.holidays and not line.daily:
            messages.append(Message(False, "holidays are used only with daily or finer data."))
        holidays = study.holidays if line.daily else None
        history = History(
            y=(grid := gridded(sound)),
            filled=fill_gaps(grid, (cycle, slots), slots if line.daily else 10 * cycle),
            slots=slots,
            season=line.season,
            daily=line.daily,
            calendar=calendar_of(dates, line.edges.tz, holidays),
            holidays=bool(holidays),
            covariates=tuple(covariates),
            window=line.rows(study.window, "window"),
            refit=line.rows(study.refit, "refit"),
        )
        return cls(line, frame, excluded, sound, band, int(present[OPENING - 1]), cell, history, messages)

    def holiday(self, intervals: Ints) -> np.ndarray:
        """Whether each interval is on a holiday."""
        return self.history.calendar.holiday[self.cell[intervals] // self.line.slots] > 0


def _numbers(column: pd.Series) -> Floats:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _with_forecasts(values: Floats, archive: Archive) -> Floats:
    """Where a covariate was not observed, its last forecast stands in."""
    cells = np.arange(len(values))
    return np.where(np.isnan(values), archive.latest(cells, cells, len(cells)), values)


def _excluded(study: Study, line: Timeline) -> np.ndarray:
    if study.exclude and not line.timed:
        raise InputError("the series has no times, so no period can be excluded; leave those actuals empty instead.")
    starts, mask = micros(wall(line.edges[:-1])), np.zeros(len(line), dtype=bool)
    for text in study.exclude:
        first, last = micros(pd.DatetimeIndex(period(text)))
        mask |= (starts >= first) & (starts <= last)
    return mask
