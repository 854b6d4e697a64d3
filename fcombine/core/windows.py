"""Running a stage over a long tape a window at a time, so that only the rows that await their actual hold a memo."""

from collections.abc import Callable

import numpy as np

from fcombine.core.tape import Arrays, Job, Shapes, Tape, fresh

ROWS = 8192
_PER_ROW = ("x", "y", "series", "learner", "ds", "wall", "known", "lead")


def in_windows(bind: Callable[[Tape, Arrays], Job], tape: Tape, shapes: Shapes, kept: Arrays) -> Job:
    """The job of `bind(tape, memo)` for a tape that is all new; of the memo, only `kept` lasts."""

    def run() -> None:
        batches = np.flatnonzero((np.diff(tape.series) != 0) | (np.diff(tape.known) != 0)) + 1
        ends = np.append(batches, len(tape.y))
        start, done, waiting, notes = 0, 0, batches[:0], fresh(shapes, 0)
        while start < len(tape.y):
            end = ends[np.searchsorted(ends[:-1], start + max(ROWS, len(waiting)))]
            rows, first = np.append(waiting, np.arange(start, end)), len(waiting)
            order = np.searchsorted(rows, tape.order[done : tape.ready[end]])
            window = tape._replace(
                **{name: getattr(tape, name)[rows] for name in _PER_ROW},
                confidence=tape.confidence[rows] if len(tape.confidence) else tape.confidence,
                order=order,
                ready=np.append(np.zeros_like(waiting), tape.ready[start : end + 1] - done),
                first=first,
            )
            memo = fresh(shapes, len(rows))
            for name, array in memo.items():
                array[:first] = notes[name]
            for name, array in kept.items():
                memo[name][first:] = array[start:end]
            bind(window, memo)()
            for name, array in kept.items():
                array[start:end] = memo[name][first:]
            left = np.delete(np.arange(len(rows)), order)
            start, done, waiting = end, tape.ready[end], rows[left]
            notes = {name: array[left] for name, array in memo.items()}

    return run
