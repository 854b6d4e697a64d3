"""The one loop that runs a rule's two kernels over a tape."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fcombine.core.jit import compiled, kernel
from fcombine.core.lanes import inside, lanes, summed, where, whole
from fcombine.core.tape import Floats, Tape
from fcombine.losses.kernels import LossCode


class Learner(NamedTuple):
    """One learner as its kernels see it. Only `update` may write to `scalars`, `experts` and `pairs`.

    K is the number of experts rounded up to whole steps of `core.lanes`; the extra ones are always asleep.
    """

    settings: Floats  # what the rule's `settings` returned
    prior: Floats  # (K,) prior weights, scaled so that the usual one is 1
    log_prior: Floats  # (K,)
    seen: Floats  # (K,) 1 for an expert that existed in a round learnt before this one, else 0
    scalars: Floats  # (S,) state
    experts: Floats  # (R, K) state
    pairs: Floats  # (P, K, K) state
    work: Floats  # (W, K) scratch, with no memory from one call to the next
    loss: LossCode


class Round(NamedTuple):
    """A row with at least one expert awake. `forecast` fills `weights` and `notes`; `update` gets them back."""

    x: Floats  # (K,) forecasts; 0 where asleep
    confidence: Floats  # (K,) 0 where asleep
    pool: float  # how many experts exist: those seen and those awake now
    weights: Floats  # (K,)
    notes: Floats  # (M,) whatever else the rule must remember of what it issued, after the columns that it asked for


@kernel
def _wake(tape: Tape, row: np.uint64, seen: Floats, x: Floats, confidence: Floats) -> float:
    """Unpack a row so that kernels meet no NaN. Returns how many experts exist, or 0 if none is awake."""
    pool = awake = 0.0
    values, given = tape.x[row], len(tape.confidence) > 0
    for k in lanes(len(values)):
        trust = tape.confidence[row][k] if given else where(inside(k), 1.0, 0.0)
        trust = where(abs(values[k]) < math.inf, trust, 0.0)
        x[whole(k)], confidence[whole(k)] = where(trust > 0.0, values[k], 0.0), trust
        awake += trust
        pool += where(trust > 0.0, 1.0, seen[whole(k)])
    return summed(pool) if summed(awake) > 0.0 else 0.0


@cache
def loop_for(forecast: Callable[..., float], update: Callable[..., None]) -> Callable[..., None]:
    """The compiled loop over one rule's kernels. Closing over them lets LLVM inline them and numba cache the result."""

    def run(tape: Tape, every: Any, sizes: Floats, issued: Floats, shares: Floats, notes: Floats, room: Floats) -> None:
        # `every` is a Learner whose state has one more axis, for the learners.
        x, confidence, weights = room[0], room[1], room[2]
        # Unsigned indexes spare the check for a negative one.
        done, upcoming, end = np.uint64(0), np.uint64(tape.first), np.uint64(len(tape.y))
        unpacked, pool, f = end, 0.0, 0.0
        while True:
            learning = done < np.uint64(tape.ready[upcoming])
            if learning:
                row = np.uint64(tape.order[done])
                done += np.uint64(1)
            elif upcoming < end:
                row = upcoming
                upcoming += np.uint64(1)
            else:
                return
            who = np.uint64(tape.learner[row])
            seen, kept = every.seen[who], shares[row]
            if row != unpacked:
                pool, unpacked = _wake(tape, row, seen, x, confidence), row
                if learning:
                    f = issued[row]
                    for k in lanes(len(kept)):
                        weights[whole(k)] = kept[k]
            learner = Learner(
                every.settings, every.prior, every.log_prior, seen,
                every.scalars[who], every.experts[who], every.pairs[who], every.work, every.loss,
            )  # fmt: skip
            this = Round(x, confidence, pool, weights, notes[row])
            if not learning:
                issued[row] = f = forecast(learner, this) if pool > 0.0 else math.nan
                for k in lanes(len(kept)):
                    kept[k] = weights[whole(k)] if pool > 0.0 else 0.0
            elif pool > 0.0 and abs(tape.y[row]) < math.inf:
                update(learner, this, tape.y[row], f)
                if pool > sizes[who]:
                    sizes[who] = pool
                    for k in lanes(len(x)):
                        seen[k] = where(confidence[k] > 0.0, 1.0, seen[k])

    return compiled(run)
