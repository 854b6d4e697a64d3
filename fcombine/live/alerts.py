"""What an operator should hear about a series, judged from its recent batches. Alerts never change a forecast."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fcombine.core.tape import DAY, HOUR, Floats
from fcombine.engine.schedule import UNKNOWN
from fcombine.engine.timing import DAILY
from fcombine.live.database import INIT
from fcombine.live.hindsight import Issues
from fcombine.live.ledger import EXCLUDED, Series
from fcombine.live.pace import WEEK, allowance, current_cutoff, span, without_strays

WINDOW = 28  # days or batches, whichever reach further back
GLANCE = 9  # the same for a command's own warnings: enough to have seen a weekly specialist sleep
LATELY = 7  # batches for which a fault in the past is still shown
JUMP = 30
FROZEN = 4  # values in a row, which must also span a day
EVIDENCE = 14  # batches that must have actuals before accuracy is judged
WORSE, COVERAGE_SLACK = 1.5, 20


class Alert(NamedTuple):
    """`code` is one of those in the runbook; `expert` is None where no one expert is concerned."""

    code: str
    expert: str | None
    message: str


def _awake(rows: np.ndarray) -> Floats:
    return np.where((rows["screened"] > 0) | (rows["confidence"] == 0), np.nan, rows["x"])


def joining(name: str) -> Alert:
    """The alert for a column that has just become an expert."""
    text = "if it is not a forecast of this series, or is another expert's, mend the file and --reissue"
    return Alert("expert-new", name, f"expert {name!r} is new to the store: {text}.")


class Recent:
    """A series' batches up to the cutoff `last`, by default the current one, with their actuals."""

    def __init__(self, series: Series, window: int = WINDOW, last: int | None = None) -> None:
        self.series, self.timed = series, series.settings.calendar.timed
        last = (current_cutoff(series) or 0) if last is None else last
        self.batches = series.around(last - (window * DAY if self.timed else 0), last, 0)
        if len(self.batches) < window:
            self.batches = series.around(last, last, window)[-window:]
        if self.timed:
            self.batches = without_strays(self.batches)
        self.rows = series.rows(self.batches)
        self.batch = np.repeat(np.arange(len(self.batches)), [len(batch.rows) for batch in self.batches])
        self.latest = self.batch == len(self.batches) - 1
        self.given, self.aside = series.values(self.rows["ds"]), series.set_aside(self.rows["ds"])
        # The values as the rule saw them.
        self.y = np.where(self.aside | (self.rows["unlearnt"] == EXCLUDED), np.nan, self.given)
        self.x = _awake(self.rows)

    @cached_property
    def scored(self) -> tuple[np.ndarray, Floats]:
        """The rows as last issued before their actuals arrived, and those actuals; NaN for a row issued only after."""
        issues = Issues.foreseen(self.series, self.batches)
        return issues.rows, np.where(issues.hindsight, np.nan, self.y)

    @cached_property
    def cadence(self) -> int | None:
        """The usual distance between cutoffs."""
        gaps = np.diff(np.unique(self.rows["cutoff"]))
        return int(np.median(gaps)) if len(gaps) else None

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        """Each expert's errors (N, K), and the combination's (N,)."""
        rows, y = self.scored
        return _awake(rows) - y[:, None], rows["forecast"] - y

    def coverage(self) -> dict[float, float]:
        """For each level, the percentage of the actuals that lay in its interval."""
        rows, y = self.scored
        low, high = rows["bounds"].T
        judged = np.isfinite(y) & np.isfinite(low + high)
        inside = judged & (low <= y) & (y <= high)
        counts = zip(self.series.settings.levels, inside.sum(axis=1).tolist(), judged.sum(axis=1).tolist(), strict=True)
        return {level: 100 * hits / total for level, hits, total in counts if total}

    def _at(self, row: int) -> str:
        return self.series.settings.when(self.rows["ds"][row])

    def _lasting(self, ds: np.ndarray) -> bool:
        """Whether values at these times are too many, over too long, to be equal by chance or by night."""
        step = self.batches[-1].step
        return len(ds) >= FROZEN and (not self.timed or np.ptp(ds) + step % UNKNOWN >= DAY - HOUR)

    def of_experts(self) -> Iterator[Alert]:
        """Faults in the last batch."""
        new, x, size = np.flatnonzero(self.latest), self.rows["x"], np.abs(self.y[np.isfinite(self.y)])
        if len(silent := new[np.isnan(self.rows["forecast"][new])]):
            yield Alert(
                "no-expert",
                None,
                f"{len(silent):,} of the rows had no expert, and so no forecast, first {self._at(silent[0])}.",
            )
        present = np.zeros((len(self.batches), x.shape[1]), bool)
        np.logical_or.at(present, self.batch, ~np.isnan(x))
        repeats = self._repeats(x)
        for k, name in enumerate(self.series.experts):
            awake, peak = np.flatnonzero(present[:, k]), np.fmax.reduce(np.abs(self.x[new, k]), initial=np.nan)
            if len(wild := new[self.rows["screened"][new, k] > 0]):
                text = f"{len(wild):,} of its values were set aside, first {x[wild[0], k]:g} for {self._at(wild[0])}"
                yield Alert("expert-wild", name, f"expert {name!r} has jumped: {text}.")
            elif len(size) >= FROZEN and size.max() > 0 and (peak > JUMP * size.max() or peak < size.min() / JUMP):
                text = f"it reaches {peak:g} where actuals were {size.min():g} to {size.max():g}, and was still used"
                yield Alert("expert-jump", name, f"expert {name!r} has jumped: {text}.")
            elif repeats[k] and self._lasting(self.rows["ds"][-repeats[k] :]) and self._moving:
                text = f"from {self._at(-repeats[k])} on, it repeats the values that it gave before"
                yield Alert("expert-frozen", name, f"expert {name!r} is frozen: {text}.")
            # One that comes and goes is a specialist.
            elif len(awake) and not present[-1, k] and present[-LATELY - 1 :, k].any() and len(awake) == awake[-1] + 1:
                since = self._at(int(np.searchsorted(self.batch, awake[-1] + 1)))
                yield Alert("expert-missing", name, f"expert {name!r} has given nothing from {since} on.")

    def of_newcomers(self) -> Iterator[Alert]:
        """Experts of the last batch that joined lately. A batch has a place for each expert known at its issue."""
        known = min(batch.rows["x"].shape[1] for batch in self.batches[-LATELY - 1 :])
        for k, name in enumerate(self.series.experts[known:], known):
            if not np.isnan(self.rows["x"][self.latest, k]).all():
                yield joining(name)

    def of_length(self) -> Iterator[Alert]:
        """Whether the last batch has clearly fewer rows than usual, as from a file that was cut short."""
        *earlier, last = self.batches
        if not earlier or last.command == INIT:
            return
        count, usual = len(last.rows), int(np.quantile([len(batch.rows) for batch in earlier], 0.5, method="lower"))
        # Neither the day on which clocks go forward nor February is short.
        if self.timed and last.step < DAILY:
            short = count < 0.95 * usual and (usual - count) * last.step > HOUR
        else:
            short = count < 0.9 * usual
        if short:
            text = f"it has {count:,} rows, {self._at(-count)} to {self._at(-1)}, where {usual:,} are usual"
            yield Alert("batch-short", None, f"the last batch is short: {text}.")

    @cached_property
    def _moving(self) -> bool:
        return len(np.unique(self.y[np.isfinite(self.y)])) != 1

    def _repeats(self, x: Floats) -> list[int]:
        """For each expert, how many of the last rows repeat the batch before theirs, or just the last value of it."""
        starts = np.searchsorted(self.batch, np.arange(len(self.batches)))
        later = np.flatnonzero(self.batch > 0)[::-1]
        own, longest = self.batch[later], np.zeros(x.shape[1], int)
        for earlier in (np.minimum(starts[own - 1] + later - starts[own], starts[own] - 1), starts[own] - 1):
            equal, blank = x[later] == x[earlier], np.isnan(x[later]) & np.isnan(x[earlier])
            run = np.logical_and.accumulate(equal | blank, axis=0)
            longest = np.maximum(longest, run.sum(axis=0) * ((run & equal).sum(axis=0) >= FROZEN))
        return np.where(np.isnan(x[self.latest]).all(axis=0), 0, longest).tolist()

    def of_actuals(self) -> Iterator[Alert]:
        """Faults in the actuals that have arrived."""
        _, once = np.unique(self.rows["ds"], return_index=True)
        once = once[~np.isnan(self.given[once])]
        if not len(once):
            return
        ds, y = self.rows["ds"][once], self.given[once]
        if len(wild := once[self.aside[once] & (self.batch[once] > self.batch[once[-1]] - LATELY)]):
            text = f"{len(wild):,} of them were set aside, first {self.given[wild[0]]:g} at {self._at(wild[0])}"
            yield Alert("actual-wild", None, f"the actuals have jumped: {text}.")
        day = int((ds > ds[-1] - DAY).sum()) if self.timed else 1
        for period in sorted({1, day} if day >= FROZEN else {1}):
            run = int(np.logical_and.accumulate((y[period:] == y[:-period])[::-1]).sum())
            if run and self._lasting(ds[-run - (period == 1) :]):
                what = f"all are {y[-1]:g}" if period == 1 else "they repeat the day before"
                yield Alert("actual-frozen", None, f"the actuals are frozen: from {self._at(once[-run])} on, {what}.")
                break

    def of_lag(self) -> Iterator[Alert]:
        """Whether the last forecast had to do without a whole batch of actuals that were due, and still would."""
        last = None if self.series.settings.study is None else self.series.last_actual()
        if last is not None and (age := self.rows["known"][-1] - last) > allowance(WEEK, self.cadence or 0):
            text = f"the actuals end {span(age)} before the last forecast needed them"
            yield Alert("history-old", None, f"{text}, so trust neither it nor its intervals.")
            return
        due = self.rows["ds"] <= self.rows["known"][-1]
        arrived = self.rows["ds"][~np.isnan(self.given)].max(initial=-UNKNOWN)
        if len(lacking := np.flatnonzero(due & (self.rows["ds"] > arrived))):
            first = lacking[self.rows["ds"][lacking].argmin()]
            if np.ptp(self.rows["ds"][lacking]) + self.batches[-1].step % UNKNOWN >= 0.9 * (self.cadence or 0):
                yield Alert("actuals-late", None, f"the actuals from {self._at(first)} on are due, and have not come.")

    def of_accuracy(self) -> Iterator[Alert]:
        """Signs that the combination itself has gone wrong."""
        scored = np.isfinite(self.errors[1])
        if len(np.unique(self.batch[scored])) < EVIDENCE:
            return
        loss, y = self.series.settings.pipeline.loss, self.y[scored]
        rows = self.scored[0][scored]
        ours, theirs = (
            loss.value(y, rows["forecast"]).mean(),
            loss.value(y[:, None], _awake(rows)).mean(axis=0),
        )
        best = int(np.argmin(np.nan_to_num(theirs, nan=np.inf)))
        if ours > WORSE * theirs[best] > 0:
            name = self.series.experts[best]
            text = f"the combination's recent loss is {ours / theirs[best]:.1f} times that of expert {name!r}."
            yield Alert("worse-than-expert", name, text)
        for level, share in self.coverage().items():
            if share < level - COVERAGE_SLACK:
                yield Alert(
                    "low-coverage", None, f"the {level:g}% interval has held only {share:.0f}% of recent actuals."
                )
