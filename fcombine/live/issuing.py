"""Forecasting one series' batches: the new ones are issued, and those that the ledger has are given back."""

from typing import NamedTuple

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.errors import InputError, Message
from fcombine.live.database import INIT
from fcombine.live.learning import Learning, Stages
from fcombine.live.ledger import Batch, Series
from fcombine.live.packing import joined
from fcombine.live.placing import Arrival


class Issue(NamedTuple):
    """What a series answers for its rows of a table."""

    rows: np.ndarray
    positions: Ints
    new: list[int]  # the cutoffs that were issued now
    messages: list[Message]


def same(one: Floats, other: Floats) -> np.ndarray:
    """Whether numbers are equal, but for what a trip through text can change."""
    return np.isclose(one, other, rtol=1e-13, atol=0.0, equal_nan=True)


def warm_up(series: Series, stages: Stages, arrival: Arrival) -> None:
    """Enter a history, whose actuals are in the ledger already."""
    spans = enumerate(arrival.batches, 1)
    batches = [Batch(number, step, INIT, None, arrival.rows[span]) for number, (span, step) in spans]
    Learning(series, stages).warm_up(batches, arrival.rows)


def issue(series: Series, stages: Stages, arrival: Arrival, reissue: bool, rerun: bool = False) -> Issue:
    """Issue what is new. `rerun` says that the rows were computed again from inputs that count as the same."""
    rows, messages = arrival.rows, []
    due: list[tuple[slice, int, Batch | None]] = []
    # A fixed number of steps ahead, a row's cutoff moves if a missed row before it is filled in, so its time names it.
    key = "cutoff" if rows["lead"].any() else "ds"
    ledger = {batch.rows[key][0]: batch for batch in arrival.neighbours}
    last_actual = series.last_actual()
    for span, step in arrival.batches:
        new, old = rows[span], ledger.get(rows[key][span.start])
        if old is None:
            due.append((span, step, None))
        elif old.command == INIT and (last_actual is None or new["ds"][-1] > last_actual):
            due.append((span, step, old))  # the history ran ahead of its actuals; nobody has been given these rows
        elif not (change := _change(series, series.rows([old]), new, rerun)):
            new[:] = series.rows([old])[np.isin(old.rows["ds"], new["ds"])]
        elif reissue:
            due.append((span, step, old))
        else:
            raise InputError(
                f"the cutoff {series.settings.when(old.rows['cutoff'][0])} was forecast from other input: {change}. "
                "Give --reissue (reissue=True) to issue it again; the store keeps both."
            )
    if len(due) < len(arrival.batches):
        messages.append(Message(False, "rows that were forecast before are given back as they were issued."))
    if due:
        seen = [batch.rows["learner"] for batch in arrival.neighbours]
        if seen and series.settings.by == "lead" and rows["learner"].min() > np.concatenate(seen).max():
            text = "these rows have new leads, so their learners start afresh; is the cutoff right?"
            messages.append(Message(True, text))
        learning = Learning(series, stages)
        messages += learning.upgrade()
        for span, step, old in due:
            batch = _with_rest(series, rows[span], old)
            learning.issue(batch, step, old)
            rows[span] = batch[np.isin(batch["ds"], rows["ds"][span])]
    return Issue(rows, arrival.positions, [int(rows["cutoff"][span.start]) for span, _, _ in due], messages)


def standing(series: Series, ds: Ints, cutoff: Ints | None, positions: Ints) -> Issue:
    """What was issued before for a table's rows, whatever their input is now. Rows that never were are left out."""
    rows = series.rows([batch for batch in series.covering(int(ds.min()) - 1, int(ds.max())) if batch.command != INIT])
    ours, theirs = ([ds], [rows["ds"]]) if cutoff is None else ([ds, cutoff], [rows["ds"], rows["cutoff"]])
    places = {key: place for place, key in enumerate(zip(*theirs, strict=True))}
    found = np.array([places.pop(key, -1) for key in zip(*ours, strict=True)])
    return Issue(rows[found[found >= 0]], positions[found >= 0], [], [])


def _change(series: Series, old: np.ndarray, new: np.ndarray, rerun: bool) -> str | None:
    """The first way in which rows differ from those of a batch in the ledger, in words."""
    when = series.settings.when
    if not (had := np.isin(new["ds"], old["ds"])).all():
        return f"it had no row for {when(new['ds'][~had][0])}"
    if rerun:
        return None
    old = old[np.isin(old["ds"], new["ds"])]
    if len(differing := np.argwhere(~same(old["x"], new["x"]))):
        row, expert = differing[0]
        before, now = (
            "nothing" if np.isnan(value) else f"{value:.15g}"
            for value in (old["x"][row, expert], new["x"][row, expert])
        )
        return f"{series.experts[expert]!r} gave {before} for {when(new['ds'][row])}, and now gives {now}"
    trusted = same(old["confidence"], new["confidence"]) | np.isnan(new["x"])
    if not (trusted.all() and all(same(old[name], new[name]).all() for name in ("quantiles", "notes", "learner"))):
        return "its confidences, bounds or other columns differ"
    return None


def _with_rest(series: Series, new: np.ndarray, old: Batch | None) -> np.ndarray:
    """A correction of some rows leaves the inputs of the batch's other rows standing."""
    if old is None:
        return new
    rows = joined([new, old.rows[~np.isin(old.rows["ds"], new["ds"])]], series.blank())
    return rows[np.argsort(rows["ds"])]
