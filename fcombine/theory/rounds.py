"""A run as its theorems see it: each learner's rounds in order, and what a theorem claims of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fcombine.core.tape import Arrays, Floats, Ints, Tape
from fcombine.losses import Loss
from fcombine.rules.mixing import ROUNDING

# Learners are taken several at a time, up to about this many values, so that a large panel is not a long Python loop.
_BATCH_VALUES = 2**17
Fails = np.ndarray | np.bool_ | bool


@dataclass(frozen=True, eq=False)
class Rounds:
    """The rounds that L learners learnt from. Arrays are (L, T, K), or (L, T, 1) for a value that experts share.

    A learner with fewer than T rounds repeats its last one with every expert asleep, which adds nothing to any sum.
    """

    loss: Loss
    prior: Floats  # (K,)
    fixed_pool: bool
    rows: Ints  # (L, T) places on the tape
    y: Floats
    forecast: Floats
    x: Floats  # the combined forecast where asleep
    confidence: Floats
    weights: Floats
    notes: Floats  # (L, T, M)

    @cached_property
    def awake(self) -> np.ndarray:
        return self.confidence > 0

    @cached_property
    def real(self) -> np.ndarray:
        """False in the rounds that are padding."""
        return np.asarray(self.awake.any(axis=2, keepdims=True))

    @cached_property
    def met(self) -> np.ndarray:
        """Whether each expert has been awake yet."""
        return np.logical_or.accumulate(self.awake, axis=1)

    @cached_property
    def exists(self) -> np.ndarray:
        """Whether each expert counts towards K."""
        return np.ones_like(self.met) if self.fixed_pool else self.met

    @cached_property
    def pool(self) -> Ints:
        """K."""
        return self.exists.sum(axis=2, keepdims=True)

    @cached_property
    def prior_mass(self) -> Floats:
        return (self.exists @ self.prior)[..., None]

    @property
    def joined(self) -> np.ndarray:
        """(L,) whether the pool grew after the first round."""
        return self.pool[:, -1, 0] > self.pool[:, 0, 0]

    @property
    def cost(self) -> Floats:
        """ln(1 / an expert's share of the prior), which is ln K for equal shares."""
        return np.log(self.prior_mass) - np.log(self.prior)

    def note(self, place: int) -> Floats:
        return self.notes[..., place, None]

    def excess(self, linearised: bool) -> Floats:
        """The excess losses before confidences, and 0 where asleep. Like the rules, it takes rounding for nothing."""
        if linearised:
            at = np.where(_gap(self.forecast, self.y) != 0, self.forecast, self.y)
            return self.loss.gradient(self.y, at) * _gap(self.forecast, self.x)
        losses = np.where(self.awake, self.loss.value(self.y, self.x), 0.0)
        return self.awake * _gap((self.weights * losses).sum(axis=2, keepdims=True), losses)

    def highest(self, values: Floats) -> Floats:
        """The largest value among the experts awake in each round."""
        return np.where(self.real, values.max(axis=2, keepdims=True, where=self.awake, initial=-np.inf), 0.0)


class SecondOrder(NamedTuple):
    """The a and b, (L, K), with which R ≤ a √V + b at the end of the run; and (L,), whether they are the paper's."""

    a: Floats
    b: Floats
    as_published: np.ndarray


@dataclass(frozen=True, eq=False)
class Claim:
    """A theorem's claim that, for each expert and round, the running sum of confidence · `excess` is within `bound`.

    `unless` maps each way in which its assumptions can fail to the learners, (L,) or all alike, for which they do.
    """

    theorem: str
    quantity: str
    excess: Floats
    bound: Floats
    unless: Mapping[str, Fails] = field(default_factory=dict)
    outside: int | None = None
    second_order: SecondOrder | None = None


def _gap(a: Floats, b: Floats) -> Floats:
    difference = a - b
    return np.where(np.abs(difference) > ROUNDING * np.abs(b), difference, 0.0)


def ratio(above: Floats | float, below: Floats, otherwise: float = 0.0) -> Floats:
    """above / below, or `otherwise` where below is 0."""
    shape = np.broadcast_shapes(np.shape(above), below.shape)
    return np.divide(above, below, out=np.full(shape, otherwise), where=below != 0)


def before(values: np.ndarray, first: float = 0.0) -> np.ndarray:
    """Each round's values as they stood a round earlier."""
    return np.concatenate([np.full_like(values[:, :1], first), values[:, :-1]], axis=1)


def learners_of(tape: Tape, memo: Arrays, loss: Loss, prior: Floats) -> Iterator[Rounds]:
    """Every learner that learnt from a round, in batches of about the same length."""
    present = np.isfinite(tape.x)
    trust = np.where(present, tape.confidence, 0.0) if len(tape.confidence) else present
    learnt = np.flatnonzero(np.isfinite(tape.y) & trust.any(axis=1))
    learnt = learnt[np.argsort(tape.learner[learnt], kind="stable")]
    _, starts, counts = np.unique(tape.learner[learnt], return_index=True, return_counts=True)
    waiting = np.argsort(-counts, kind="stable")
    while len(waiting):
        longest = counts[waiting[0]]
        chosen = waiting[: max(1, _BATCH_VALUES // (longest * tape.x.shape[1]))]
        waiting = waiting[len(chosen) :]
        steps, lengths = np.arange(longest), counts[chosen, None]
        rows = learnt[starts[chosen, None] + np.minimum(steps, lengths - 1)]
        confidence = trust[rows] * (steps < lengths)[..., None].astype(float)
        y, forecast = tape.y[rows][..., None], memo["forecast"][rows][..., None]
        x = np.where(confidence > 0, tape.x[rows], forecast)
        weights, notes = memo["weights"][rows], memo["notes"][rows]
        yield Rounds(loss, prior, tape.fixed_pool, rows, y, forecast, x, confidence, weights, notes)


def revealed_at(tape: Tape) -> Ints:
    """For each row, the first row that is forecast after its actual is revealed."""
    at = np.empty(len(tape.y), dtype=np.int64)
    at[tape.order] = np.searchsorted(tape.ready, np.arange(len(tape.order)), side="right")
    return at
