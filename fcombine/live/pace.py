"""A series' pace: how far apart its cutoffs are, and which of them is the current one."""

import numpy as np

from fcombine.core.tape import DAY
from fcombine.live.ledger import EVER, Batch, Series

WEEK, MONTH = 7 * DAY, 28 * DAY
_GAPS = 3  # how many usual gaps a slow series may skip where a daily one may skip a week or a month


def usual_gap(series: Series, upto: int = EVER) -> int:
    """The usual distance between the last cutoffs up to a time; 0 until there are two."""
    gaps = np.diff(series.cutoffs_upto(upto, 9))
    return int(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0


def allowance(least: int, gap: int) -> int:
    """A length of time, stretched for a series whose cutoffs are far apart."""
    return max(least, _GAPS * gap)


def current_cutoff(series: Series) -> int | None:
    """The latest cutoff, but for stray batches far ahead of both the actuals and what was issued after them."""
    if not series.count():
        return None
    if not series.settings.calendar.timed:
        return series.last_cutoff()
    last = series.last_actual()
    current = max([series.cutoff(series.count()), *([] if last is None else series.cutoffs_upto(last, 1))])
    if later := series.cutoffs_after(current):
        reach = allowance(WEEK, usual_gap(series, current))
        for cutoff in later:
            if cutoff - current > reach:
                break
            current = cutoff
    return current


def without_strays(batches: list[Batch]) -> list[Batch]:
    """One step ahead, a stray batch shares its cutoff with the true one that is issued after it."""
    while batches[1:]:
        before, last = batches[-2:]
        (start, cutoff), (later, same) = (batch.rows[["ds", "cutoff"]][0].tolist() for batch in (before, last))
        if same != cutoff or last.number > before.number or later - start <= allowance(WEEK, start - cutoff):
            break
        batches = batches[:-1]
    return batches


def span(micros: float) -> str:
    """A length of time, for people."""
    return f"{24 * micros / DAY:.1f} hours" if abs(micros) < 3 * DAY else f"{micros / DAY:,.0f} days"
