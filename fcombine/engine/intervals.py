"""Intervals around a rule's forecast."""

from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape


def state_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    return {}


def memo_shapes(size: Size, levels: tuple[float, ...]) -> Shapes:
    """`bounds` holds the lower and the upper bound for each level."""
    return {"bounds": (len(levels), 2)}


def bind(
    tape: Tape, levels: tuple[float, ...], forecast: Floats, quantiles: Floats, state: Arrays, memo: Arrays
) -> Job:
    """`levels` rise, in percent. `forecast` (N,) is filled by the rule's job, which runs before this one.

    `quantiles` (N, L, 2, K) are the experts' own bounds, NaN where absent; its first axis is 0 if there are none.
    """
    raise NotImplementedError
