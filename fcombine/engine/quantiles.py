"""The experts' own interval bounds, combined with the tracked one: ML-Poly under each bound's pinball loss."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape, in_turn, part, prefixed
from fcombine.losses import get_loss
from fcombine.rules.auto import blend

SIDES = ("lo", "hi")


def _bounds(levels: tuple[float, ...]) -> Iterator[tuple[int, int, str, float]]:
    """Each bound's level and side, its name in the state, and its quantile."""
    for place, level in enumerate(levels):
        for side, name in enumerate(SIDES):
            yield place, side, f"{name}{place}", 0.5 + (side - 0.5) * level / 100.0


def state_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    one = blend.state_shapes(size.learners, 1 + size.experts)
    return {key: shape for _, _, name, _ in _bounds(levels) for key, shape in prefixed(name, one).items()}


def bind(tape: Tape, levels: tuple[float, ...], given: Floats, tracked: Floats, out: Floats, state: Arrays) -> Job:
    """The job that combines `given` (N, L, 2, K) and `tracked` (N, L, 2) into `out` (N, L, 2), which is in the memo.

    Where no awake expert gives a bound, the tracked one stands alone.
    """
    new = slice(tape.first, None)
    if not len(given):
        return partial(np.copyto, out[new], tracked[new])
    x, issued = np.zeros((len(tape.y), 1 + tape.x.shape[1])), np.zeros(len(tape.y))
    confidence = np.ones_like(x[: len(tape.confidence)])
    pool = tape._replace(x=x, confidence=confidence)

    def one(place: int, side: int, name: str, quantile: float) -> Job:
        mix, _ = blend.of_experts(pool, get_loss(f"pinball:{quantile!r}"), part(name, state), issued)

        def run() -> None:
            # A bound sleeps with its expert, whom the screen may have set aside.
            x[:, 0], x[:, 1:] = tracked[:, place, side], np.where(np.isnan(tape.x), np.nan, given[:, place, side])
            confidence[:, 1:], issued[:] = tape.confidence, out[:, place, side]
            mix()
            out[new, place, side] = issued[new]

        return run

    return in_turn(*(one(*bound) for bound in _bounds(levels)))
