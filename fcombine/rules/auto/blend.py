"""ML-Poly as a part of `auto`: over the experts, and over forecasts that `auto` has made itself."""

from collections.abc import Callable, Sequence

import numpy as np

from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape
from fcombine.losses import Loss
from fcombine.rules.ml_poly import MLPoly


def state_shapes(learners: int, forecasts: int) -> Shapes:
    return MLPoly().state_shapes(Size(learners, learners, forecasts))


def of_experts(tape: Tape, loss: Loss, state: Arrays, out: Floats) -> tuple[Job, Floats]:
    """The job that combines the tape's experts into `out` (N,), and the weights that it gives them in new rows."""
    # With the gradient trick an update needs only the forecast, so the weights need not be in a memo.
    weights = np.zeros_like(tape.x)
    memo = {"forecast": out, "weights": weights, "notes": np.zeros((len(out), 0))}
    return MLPoly().bind(tape, loss, state, memo), weights


def of_forecasts(
    tape: Tape, loss: Loss, state: Arrays, forecasts: Callable[[], Sequence[Floats]], out: Floats
) -> tuple[Job, Floats]:
    """The same for the columns that `forecasts()` returns when the job runs."""
    x = np.zeros((len(out), len(forecasts())))
    combine, weights = of_experts(tape._replace(x=x, confidence=x[:0]), loss, state, out)

    def run() -> None:
        for place, column in enumerate(forecasts()):
            x[:, place] = column
        combine()

    return run, weights


def toward(weights: Floats, other: Floats, shares: Floats, first: int) -> Job:
    """The job that moves the new rows of `weights` (N, K) toward `other`, by the first column of `shares`."""
    own, target, share = weights[first:], other[first:], shares[first:, :1]

    def run() -> None:
        own[:] += share * (target - own)

    return run
