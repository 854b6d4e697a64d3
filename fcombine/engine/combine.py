"""Combining a forecast table."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fcombine.core.tape import Ints
from fcombine.data.options import check_keywords
from fcombine.data.table import ForecastTable, as_forecast_table
from fcombine.engine import screen
from fcombine.engine.pipeline import Levels, Pipeline
from fcombine.engine.plan import GROUPINGS, Plan, Rows
from fcombine.engine.result import Combination, Outputs
from fcombine.engine.timing import Timing
from fcombine.errors import InputError, Message, check_count, collect, note, tell, warn
from fcombine.losses import Loss
from fcombine.rules import Rule
from fcombine.rules.ranges import RangedRule, outside

# If a block starts with this many faulty series, trying the other thousands would only delay the refusal.
_FAULTS_IN_A_ROW = 200


def combine(
    table: Any,
    rule: Rule | str = "auto",
    loss: Loss | str | None = None,
    by: str | None = None,
    horizon: object = None,
    origin: object = None,
    delay: object = None,
    level: Levels = None,
    *,
    exclude: ArrayLike | None = None,
    interleave: bool = False,
    jobs: int | None = None,
    **reading: Any,
) -> Combination:
    """Combine the experts of a forecast table online: each row uses only actuals with `ds <= cutoff - delay`.

    Args:
        table: A pandas or polars frame, a file, or several of them to join.
        rule: A rule, or its name with any options, as in `"ewa:eta=0.01"`.
        loss: What the rule minimises. By default the square loss, unless the rule is made for another.
        by: Which rows of a series share a learner: `"lead"` (the default), `"time-of-day"`, `"none"` or a column.
        horizon: For a table with no `cutoff`: `"1D"` is day-ahead, `"1h"` hour-ahead. Sub-daily rows need it.
        origin: With `horizon`, the local time at which the forecasts were issued; midnight by default.
        delay: How late actuals arrive, such as `"2h"`, `"1Q"` or a number of steps.
        level: Percentages for intervals, such as `[80, 95]`.
        exclude: A mask of rows that are forecast but not learnt from.
        interleave: Where a learner would forecast again before its last actual is in, let copies of it take turns.
            Each copy learns from fewer rows, but the rule's guarantee holds.
        jobs: How many threads share the series of a panel; by default one for each core.
        reading: How to read the table, as for `read_table`: `time`, `y`, `tz` and the other column options.

    >>> table = pd.DataFrame({"y": [10.0, 10.0, None], "a": [10.0, 10.0, 11.0], "b": [14.0, 14.0, 15.0]})
    >>> combine(table, rule="ml-poly").forecast.tolist()
    [12.0, 10.0, 11.0]
    """
    check_keywords(reading, combine)
    pipeline, timing = Pipeline.parse(rule, loss, level), Timing.parse(horizon, origin, delay)
    if jobs is not None:
        check_count("jobs", jobs, 1)
    by = "lead" if by is None else by
    with collect() as messages:
        table = read_for(table, [pipeline.rule], by, reading | {"needs_y": True})
        plan = Plan(table, pipeline, timing, by, checked_mask(exclude, len(table.frame)), interleave)
        outputs, faults = _run(plan, jobs)
        _say_timing(plan)
        silent = np.isnan(outputs.forecast)
        if faults:
            plan = _skipping(plan, outputs, faults, silent)
        set_aside = _set_aside(plan, outputs)
        if silent.any():
            first = describe_row(table.frame, int(silent.argmax()))
            warn(
                f"no expert is awake in {silent.sum():,} of {len(silent):,} rows, first {first}; they have no forecast."
            )
    return Combination(plan, outputs, set_aside, tuple(messages))


def read_for(source: Any, rules: list[Rule], by: str, reading: dict[str, Any]) -> ForecastTable:
    """Read a forecast table in which the columns that `by` and the rules name are not experts."""
    others = [*([] if by in GROUPINGS else [by]), *(name for rule in rules for name in rule.columns)]
    if others and not isinstance(source, ForecastTable):
        ignore = reading.get("ignore") or ()
        reading = reading | {"ignore": [*([ignore] if isinstance(ignore, str) else ignore), *others]}
    return as_forecast_table(source, **reading)


def checked_mask(exclude: ArrayLike | None, rows: int) -> np.ndarray | None:
    """The `exclude` of a table with so many rows, as an array."""
    mask = None if exclude is None else np.asarray(exclude)
    if mask is not None and (mask.dtype != bool or mask.shape != (rows,)):
        raise InputError(f"exclude must be one true or false for each of the table's {rows:,} rows.")
    return mask


class _Fault(NamedTuple):
    rows: Ints
    error: InputError


def _run(plan: Plan, jobs: int | None) -> tuple[Outputs, list[_Fault]]:
    """The outputs, and the series of a panel that are at fault. Where most are, the fault is the whole table's."""
    rows, experts = len(plan.table.frame), len(plan.table.experts)
    bounds = np.empty((rows, 2 * len(plan.pipeline.levels)))
    out = Outputs(np.empty(rows), np.empty((rows, experts)), bounds, [])
    rule, clipped = plan.pipeline.rule, list[int]()

    def fill(block: Rows) -> None:
        rows, _, tape, memo = plan.run(block)
        if isinstance(rule, RangedRule) and (rule.low, rule.high) != (None, None):
            clipped.append(int((outside(tape.y, memo["rule.notes"]) & ~np.isnan(memo["rule.forecast"])).sum()))
        out.forecast[rows], out.weights[rows] = memo["rule.forecast"], memo["rule.weights"]
        if plan.pipeline.levels:
            out.bounds[rows] = memo["intervals.bounds"].reshape(len(memo["rule.forecast"]), -1)
        for first_column, flags in ((0, memo["screen.actual"][:, None]), (1, memo["screen.experts"])):
            if flags.any():
                row, column = np.nonzero(flags)
                position = row + rows.start if isinstance(rows, slice) else rows[row]
                out.flagged.append(np.column_stack([position, column + first_column, flags[row, column].astype(int)]))

    def attempt(block: Rows) -> list[_Fault]:
        try:
            fill(block)
        except InputError:
            faults = []
            for tried, rows in enumerate(plan.each_series(block), 1):
                try:
                    fill(rows)
                except InputError as error:
                    faults.append(_Fault(rows, error))
                    if len(faults) == tried == _FAULTS_IN_A_ROW:
                        raise faults[0].error from None
            return faults
        return []

    blocks = plan.blocks()
    # glibc keeps as much freed memory as twice the largest array freed, up to 32 MiB. Without this one, it would hand
    # each block's arrays back to the system, and fetching them again takes as long as the work.
    np.empty(4_000_000 * (len(blocks) > 1))
    # The first block runs alone, so that no two threads compile or fill the plan's caches.
    faults = attempt(blocks[0]) if blocks else []
    if blocks[1:]:
        from joblib import cpu_count

        with ThreadPoolExecutor(jobs or cpu_count()) as pool:
            faults += chain.from_iterable(pool.map(attempt, blocks[1:]))
    if faults and 2 * len(faults) > plan.series_count:
        raise faults[0].error
    if any(clipped):
        warn(f"{sum(clipped):,} of the actuals fall outside the range given to {rule}, and are clipped to it.")
    return out, faults


def _skipping(plan: Plan, outputs: Outputs, faults: list[_Fault], silent: np.ndarray) -> Plan:
    """Leave the faulty series with no forecast, and say why."""
    for rows, _ in faults:
        outputs.forecast[rows], outputs.weights[rows], outputs.bounds[rows], silent[rows] = np.nan, 0.0, np.nan, False
    names = plan.table.frame["unique_id"].iloc[[fault.rows[0] for fault in faults]].tolist()
    skipped = {name: str(fault.error) for name, fault in zip(names, faults, strict=True)}
    tell((name, Message(True, f"no forecasts, because {why}")) for name, why in skipped.items())
    return replace(plan, skipped=skipped)


def _say_timing(plan: Plan) -> None:
    if "cutoff" in plan.table.frame:
        if plan.timing.horizon or plan.timing.origin:
            note("the table's cutoff column says when each row was forecast, so the horizon and origin are not used.")
    elif plan.timing.horizon is None:
        note("the table has no cutoff column and no horizon was given, so each row is taken as one step ahead.")


def _set_aside(plan: Plan, outputs: Outputs) -> pd.DataFrame:
    """List what the screen set aside, and warn of it."""
    frame, names = plan.table.frame, np.array(["y", *plan.table.experts], dtype=object)
    flagged = np.concatenate([np.empty((0, 3), dtype=int), *outputs.flagged])
    position, column, reason = flagged[np.lexsort(flagged.T[::-1])].T
    value = np.empty(len(position))
    for count, code in enumerate(pd.unique(column)):
        here = np.flatnonzero(column == code)
        value[here] = frame[names[code]].to_numpy()[position[here]]
        if count < 5:
            first, fate = here[0], "the expert sleeps there" if code else "it is not learnt from"
            warn(
                f"set aside {len(here):,} of the values in column {names[code]!r}, first {value[first]:g} "
                f"{describe_row(frame, position[first])}: it is {screen.REASONS[reason[first]]}, so {fate}."
            )
        elif count == 5:
            warn(f"set aside {len(position):,} values in all, in {len(set(column))} columns.")
    reasons = [screen.REASONS[code] for code in reason]
    return pd.DataFrame({"row": position, "column": names[column], "value": value, "reason": reasons})


def describe_row(frame: pd.DataFrame, position: int) -> str:
    """Where a row is, for a message."""
    place = f"at {frame['ds'].iloc[position]}" if "ds" in frame else f"in row {position + 1:,}"
    return place + (f" of series {str(frame['unique_id'].iloc[position])!r}" if "unique_id" in frame else "")
