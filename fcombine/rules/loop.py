"""The one loop that runs a rule's two kernels over a tape."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from fcombine.core.jit import compiled, kernel
from fcombine.core.tape import Floats, Tape
from fcombine.losses.kernels import LossCode


class Learner(NamedTuple):
    """One learner as its kernels see it. Only `update` may write to `scalars`, `experts` and `pairs`."""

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
def _wake(tape: Tape, row: int, seen: Floats, x: Floats, confidence: Floats) -> float:
    """Unpack a row so that kernels meet no NaN. Returns how many experts exist, or 0 if none is awake."""
    pool = awake = 0.0
    given = len(tape.confidence) > 0
    for k in range(len(x)):
        value = tape.x[row, k]
        trust = (tape.confidence[row, k] if given else 1.0) if abs(value) < math.inf else 0.0
        present = 1.0 if trust > 0.0 else 0.0
        x[k] = value if trust > 0.0 else 0.0
        confidence[k] = trust
        awake += present
        pool += 1.0 if trust > 0.0 else seen[k]
    return pool if awake > 0.0 else 0.0


@cache
def loop_for(forecast: Callable[..., float], update: Callable[..., None]) -> Callable[..., None]:
    """The compiled loop over one rule's kernels. Closing over them lets LLVM inline them and numba cache the result."""

    def run(tape: Tape, every: Any, rows: Any, issued: Floats, sizes: Floats) -> None:
        # `every` is a Learner whose state has one more axis, for the learners; `rows` is such a Round, for the rows.
        x, confidence = rows.x, rows.confidence
        done, unpacked, pool = 0, -1, 0.0
        upcoming, end = tape.first, len(tape.y)
        while True:
            learning = done < tape.ready[upcoming]
            if learning:
                row = tape.order[done]
                done += 1
            elif upcoming < end:
                row = upcoming
                upcoming += 1
            else:
                return
            who = tape.learner[row]
            seen = every.seen[who]
            if row != unpacked:
                pool, unpacked = _wake(tape, row, seen, x, confidence), row
            learner = Learner(
                every.settings, every.prior, every.log_prior, seen,
                every.scalars[who], every.experts[who], every.pairs[who], every.work, every.loss,
            )  # fmt: skip
            this = Round(x, confidence, pool, rows.weights[row], rows.notes[row])
            if learning:
                if pool > 0.0 and abs(tape.y[row]) < math.inf:
                    update(learner, this, tape.y[row], issued[row])
                    if pool > sizes[who]:
                        sizes[who] = pool
                        for k in range(len(x)):
                            seen[k] = 1.0 if confidence[k] > 0.0 else seen[k]
            elif pool > 0.0:
                issued[row] = forecast(learner, this)
            else:
                issued[row] = math.nan
                for k in range(len(x)):
                    this.weights[k] = 0.0

    return compiled(run)
