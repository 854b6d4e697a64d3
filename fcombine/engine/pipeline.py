"""The screen, the rule and the intervals as one stage: what `combine`, `Combiner` and the live store all run."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from fcombine.core.tape import Arrays, Floats, Job, Shapes, Size, Tape, fresh, in_turn, part, prefixed
from fcombine.engine import intervals, screen
from fcombine.errors import InputError
from fcombine.losses import Loss
from fcombine.rules import Rule, resolve

Levels = Iterable[float] | float | None
MOST_STATE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Pipeline:
    """A rule, its loss and the interval levels. Array names start with `screen.`, `rule.` or `intervals.`."""

    rule: Rule
    loss: Loss
    levels: tuple[float, ...] = ()

    @classmethod
    def parse(cls, rule: Rule | str, loss: Loss | str | None, level: Levels) -> Self:
        """Read the three options as users give them."""
        levels = [] if level is None else list(level) if isinstance(level, Iterable) else [level]
        if not all(isinstance(value, Real) and 1 <= float(value) < 100 for value in levels):
            raise InputError(f"a level is a percentage from 1 to under 100, such as 80 or 95, but got {level!r}.")
        return cls(*resolve(rule, loss), tuple(sorted({float(value) for value in levels})))

    @property
    def interval_columns(self) -> list[str]:
        """Names for the memo's `intervals.bounds`, flattened."""
        return [f"combined-{side}-{level:g}" for level in self.levels for side in ("lo", "hi")]

    def state_shapes(self, size: Size) -> Shapes:
        shapes = prefixed("screen", screen.state_shapes(size)) | prefixed("rule", self.rule.state_shapes(size))
        return shapes | (prefixed("intervals", intervals.state_shapes(size, self.levels)) if self.levels else {})

    def memo_shapes(self, size: Size, continued: bool = True) -> Shapes:
        own = self.rule.memo_shapes(size) if continued else self.rule.result_shapes(size)
        shapes = prefixed("screen", screen.memo_shapes(size)) | prefixed("rule", own)
        return shapes | (prefixed("intervals", intervals.memo_shapes(size, self.levels)) if self.levels else {})

    def state_bytes(self, size: Size) -> int:
        """The memory that a state of this size takes."""
        return 8 * sum(map(math.prod, self.state_shapes(size).values()))

    def start(self, size: Size) -> Arrays:
        """A fresh state."""
        if (needed := self.state_bytes(size)) > MOST_STATE_BYTES:
            raise InputError(
                f"{self.rule} would need {needed / 2**30:.0f} GiB for {size.learners:,} learners and {size.experts:,} "
                f"experts, and the limit is {MOST_STATE_BYTES // 2**30} GiB; use fewer experts, or another 'by'."
            )
        return fresh(self.state_shapes(size))

    def bind(self, tape: Tape, state: Arrays, memo: Arrays, quantiles: Floats | None = None) -> tuple[Job, Tape]:
        """The job that runs a tape, and the tape as the rule will have seen it, after the screen.

        `quantiles` (N, L, 2, K) are the experts' own bounds. The caller puts the values of the rule's `columns` at the
        start of the memo's `rule.notes`.
        """
        screening, clean = screen.bind(tape, self.loss, part("screen", state), part("screen", memo))
        jobs = [screening, self.rule.bind(clean, self.loss, part("rule", state), part("rule", memo))]
        if self.levels:
            if quantiles is None:
                quantiles = np.empty((0, len(self.levels), 2, tape.x.shape[1]))
            own = part("intervals", state), part("intervals", memo)
            jobs.append(intervals.bind(clean, self.levels, memo["rule.forecast"], quantiles, *own))
        return in_turn(*jobs), clean
