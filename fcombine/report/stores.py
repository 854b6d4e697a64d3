"""Reading a live store for a report."""

from dataclasses import replace
from typing import Any

import numpy as np

from fcombine.data.table import ForecastTable
from fcombine.engine.clock import ticks
from fcombine.engine.plan import Plan
from fcombine.errors import InputError, listing, note, warn
from fcombine.live import Record, Store
from fcombine.report.setup import as_list


def read_record(source: Any, reading: dict[str, Any], fixed: dict[str, Any]) -> Record:
    """What a store issued, of one series if `reading` names one. It takes that setting out of `reading`.

    Any other way of reading is refused, as is any of the `fixed` settings that is not None.
    """
    chosen = as_list(reading.pop("series", None))
    unusable = [*reading, *(name for name, value in fixed.items() if value is not None)]
    if unusable:
        raise InputError(f"a store is scored as it was issued, so leave out {listing(unusable)}.")
    if chosen[1:]:
        raise InputError("name one series of the store, or none to have them all.")
    record = (source if isinstance(source, Store) else Store(source)).record(next(iter(chosen), None), foreseen=True)
    known = np.isfinite(record.table.frame["y"].to_numpy()) & ~record.warmup
    if not known.any():
        raise InputError("no forecast that the store issued has its actual yet, so there is nothing to score.")
    if not (known & ~record.hindsight).any():
        raise InputError(
            "each row with an actual was issued after that had arrived, so there is no live forecast to score; "
            "report on the experts' own files instead."
        )
    if reissued := int(record.replaced.notna().sum()):
        note(f"{reissued:,} rows were reissued after their actuals had arrived, and are scored as they stood before.")
    if late := int(record.hindsight.sum()):
        warn(
            f"{late:,} rows were first issued after their actuals had arrived, so they are not live forecasts; "
            "like the warm-up, they are learnt from and not scored."
        )
    return replace(record, warmup=record.warmup | record.hindsight)


def replayable(record: Record) -> tuple[ForecastTable, dict[str, Any]]:
    """The table and the settings under which a replay gives each row the learner that the store gave it.

    Cutoffs that the store made itself are made again, not passed on: one step ahead is a single lead however far apart
    the rows are, while stated cutoffs would give Mondays, say, a learner of their own.
    """
    own = record.settings
    settings = {"first": own.rule, "loss": own.loss, "by": own.by, "delay": own.delay, "unit": own.unit}
    settings |= {"title": own.title} if own.title else {}
    bare = replace(record.table, frame=record.table.frame.drop(columns="cutoff"))
    plan, cutoffs = Plan(bare, record.pipeline, record.timing), ticks(record.table.frame["cutoff"])
    try:
        made = all(np.array_equal(placed.cutoff, cutoffs[rows]) for rows, placed in map(plan.place, plan.blocks()))
    except InputError:  # sub-daily rows with no horizon, which came with their cutoffs
        made = False
    return (bare, settings | {"horizon": own.horizon, "origin": own.origin}) if made else (record.table, settings)
