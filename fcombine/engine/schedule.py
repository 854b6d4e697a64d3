"""Passes over rows that are sorted by series, cutoff and time: their spacing, leads, and the order of reveals."""

import numpy as np

from fcombine.core.jit import compiled
from fcombine.core.tape import DAY, HOUR, MONTH, Ints

UNKNOWN = 2**62


def taken(values: np.ndarray, rows: Ints | slice) -> np.ndarray:
    """`values[rows]` as the one kind of array that compiled code gets, so that each function is compiled once."""
    return np.require(values[rows], requirements=["C", "W"])


def sorting(first: Ints, second: Ints, third: Ints) -> Ints | slice:
    """The stable order by three keys; a whole slice if they are in order already."""
    whole = slice(None)
    if _in_order(taken(first, whole), taken(second, whole), taken(third, whole)):
        return whole
    return np.lexsort((third, second, first))


@compiled
def _in_order(first: Ints, second: Ints, third: Ints) -> bool:
    for i in range(1, len(first)):
        if first[i] != first[i - 1]:
            if first[i] < first[i - 1]:
                return False
        elif second[i] < second[i - 1] or (second[i] == second[i - 1] and third[i] < third[i - 1]):
            return False
    return True


@compiled
def spacing(series: Ints, ds: Ints, batch: Ints, step: Ints) -> None:
    """For each row, the smallest gap between its series' times up to the end of its batch; UNKNOWN if there is none."""
    smallest, start = UNKNOWN, 0
    for i in range(1, len(ds) + 1):
        same_series = i < len(ds) and series[i] == series[i - 1]
        if not (same_series and batch[i] == batch[i - 1]):
            for j in range(start, i):
                step[j] = smallest
            start = i
        if not same_series:
            smallest = UNKNOWN
        elif ds[i] != ds[i - 1]:
            smallest = min(smallest, abs(ds[i] - ds[i - 1]))


@compiled
def steps_back(series: Ints, times: Ints, start: Ints, steps: int, distinct: Ints, found: Ints) -> None:
    """For each `start`, go to the latest of its series' sorted `times` not after it, then `steps` distinct times back.

    Before a series' first time there is nothing to know, and the result only keeps the order.
    """
    count = upcoming = first = 0
    for i in range(len(start)):
        if i == 0 or series[i] != series[i - 1]:
            count, upcoming, first = 0, i, times[i]
        while upcoming < len(times) and series[upcoming] == series[i] and times[upcoming] <= start[i]:
            if count == 0 or times[upcoming] != distinct[count - 1]:
                distinct[count] = times[upcoming]
                count += 1
            upcoming += 1
        place = count - 1 - steps
        found[i] = distinct[place] if place >= 0 else min(first, start[i]) + place


@compiled
def separate(series: Ints, cutoff: Ints, known: Ints) -> None:
    """Make `known` rise with `cutoff`. A calendar delay can fold two cutoffs into one, and merge their batches."""
    for i in range(1, len(known)):
        if series[i] == series[i - 1]:
            known[i] = known[i - 1] if cutoff[i] == cutoff[i - 1] else max(known[i], known[i - 1] + 1)


@compiled
def leads(
    series: Ints, ds: Ints, wall: Ints, cutoff: Ints, cutoff_wall: Ints, step: Ints, lead: Ints, repeated: np.ndarray
) -> None:
    """How far ahead each row is, counted so that a forecast's place in its batch keeps one lead all year."""
    hourly, latest = False, 0
    for i in range(len(ds)):
        same_series = i > 0 and series[i] == series[i - 1]
        if not (same_series and cutoff[i] == cutoff[i - 1]):
            hourly, latest = same_series and cutoff[i] - cutoff[i - 1] <= HOUR, -UNKNOWN
        elapsed, ahead = ds[i] - cutoff[i], wall[i] - cutoff_wall[i]
        if hourly or ahead <= 0 or (elapsed <= HOUR and latest == -UNKNOWN):
            ahead = elapsed  # forecasts issued round the clock take no notice of its changes
        elif wall[i] <= latest:
            repeated[i] = ds[i] != ds[i - 1] or repeated[i - 1]
        latest = max(latest, wall[i])
        if step[i] >= 28 * DAY - HOUR and ahead >= 28 * DAY:
            months = (ahead + MONTH // 2) // MONTH * MONTH
            ahead = months if abs(ahead - months) <= 3 * DAY else ahead
        elif step[i] < UNKNOWN and ahead % step[i] != 0:
            # A cutoff such as 09:58:13 must not give each day's rows learners of their own.
            grid = min(step[i], HOUR)
            ahead = -(-ahead // grid) * grid
        lead[i] = ahead


def reveals(series: Ints, ds: Ints, known: Ints) -> tuple[Ints, Ints]:
    """A tape's `order` and `ready`: each row is revealed as soon as the timing law allows, and all by the end."""
    order = np.arange(len(ds))[sorting(series, ds, ds)]
    ready = np.empty(len(ds) + 1, dtype=np.int64)
    _count_ready(series, ds, known, order, ready)
    return order, ready


@compiled
def _count_ready(series: Ints, ds: Ints, known: Ints, order: Ints, ready: Ints) -> None:
    done = 0
    for i in range(len(ds)):
        while done < len(order) and (
            series[order[done]] < series[i] or (series[order[done]] == series[i] and ds[order[done]] <= known[i])
        ):
            done += 1
        ready[i] = done
    ready[len(ds)] = len(order)


def interleaved(learner: Ints, ds: Ints, known: Ints, unlearnt: np.ndarray) -> Ints:
    """Split each learner into as few copies as let each see its last actual before its next forecast."""
    copy = np.empty_like(learner)
    room = len(learner) + int(learner.max()) + 1
    _take_turns(learner, ds, known, unlearnt, np.full(room, -UNKNOWN), np.zeros(room, dtype=np.int64), copy)
    return copy


@compiled
def _take_turns(
    learner: Ints, ds: Ints, known: Ints, unlearnt: np.ndarray, awaited: Ints, following: Ints, copy: Ints
) -> None:
    # A learner is the first of a chain of copies; a row goes to the first that awaits no actual.
    count = len(awaited) - len(learner)
    for i in range(len(learner)):
        free = learner[i]
        while awaited[free] > known[i] and not unlearnt[i]:
            if following[free] == 0:
                following[free], count = count, count + 1
            free = following[free]
        copy[i] = free
        if not unlearnt[i]:
            awaited[free] = ds[i]
