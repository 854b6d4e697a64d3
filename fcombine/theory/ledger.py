"""A claim checked in every round, and boiled down to what a certificate keeps."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.theory.rounds import Claim, Rounds, before

LATE = (
    "a learner forecast again before its last actual was in, and the theorem assumes that it sees each in turn; "
    "interleave=True (--interleave) lets copies of it take turns"
)
FORGETS = "the rule forgets, and the theorem is for one that weighs every round alike"


@dataclass(frozen=True, eq=False)
class Ledger:
    """Where L learners stand after their last rounds."""

    # (L,)
    row: Ints  # the place in the table of the learner's first round
    rounds: Ints
    rival: Ints  # the expert against whom its regret is greatest
    reason: np.ndarray  # the first assumption that fails, or ""
    broken: np.ndarray  # whether regret passed the bound, against any expert in any round
    sleepy: np.ndarray  # whether any confidence was under 1
    as_published: np.ndarray
    largest: Floats  # the largest excess loss in size
    # (L, K)
    regret: Floats
    bound: Floats
    trivial: Floats  # the regret of following the worst expert in every round
    loss_regret: Floats
    variation: Floats
    shortfall: Floats
    a: Floats
    b: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """One ledger, with the learners in the order of their first rows."""
        order = np.argsort(np.concatenate([part.row for part in parts]))
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts])[order] for field in fields(cls)))

    def against_rival(self, values: Floats) -> Floats:
        """From (L, K) to (L,)."""
        return values[np.arange(len(values)), self.rival]


def audit(
    claim: Claim, rounds: Rounds, places: Ints, revealed: Ints, forgets: bool
) -> tuple[Ledger, tuple[Floats, Floats]]:
    """The ledger, and how much each round, (L, T), added to the greatest regret and to the bound on it."""
    r, bound = rounds.confidence * claim.excess, np.broadcast_to(claim.bound, claim.excess.shape)
    count = rounds.real.sum(axis=(1, 2))
    bound = np.where(rounds.real, bound, bound[np.arange(len(r)), count - 1][:, None])
    regret, size = np.cumsum(r, axis=1), np.abs(r)
    # Rounding grows with what was summed. Asked this way round, a NaN counts as a breach.
    within = regret <= bound + 1e-6 * np.abs(bound) + 1e-9 * np.cumsum(size, axis=1)
    rival = np.where(rounds.met, regret, -np.inf).argmax(axis=2)[..., None]
    greatest, allowed = (np.take_along_axis(values, rival, axis=2)[..., 0] for values in (regret, bound))

    late = ((revealed[rounds.rows[:, :-1]] > rounds.rows[:, 1:]) & rounds.real[:, 1:, 0]).any(axis=1)
    reason = np.full(len(r), "", dtype=object)
    for text, fails in {FORGETS: forgets, **claim.unless, LATE: late}.items():
        reason[(reason == "") & fails] = text
    own = np.where(rounds.awake, rounds.loss.value(rounds.y, rounds.x), 0.0)
    unknown = np.full(regret[:, -1].shape, np.nan)
    a, b, as_published = claim.second_order or (unknown, unknown, np.zeros(len(r), dtype=bool))
    ledger = Ledger(
        row=places[rounds.rows[:, 0]],
        rounds=count,
        rival=rival[:, -1, 0].copy(),
        reason=reason,
        broken=(rounds.met & ~within).any(axis=(1, 2)),
        sleepy=(rounds.real & rounds.met[:, -1:] & (rounds.confidence < 1)).any(axis=(1, 2)),
        as_published=as_published,
        largest=size.max(axis=(1, 2)),
        regret=regret[:, -1].copy(),
        bound=np.where((reason == "")[:, None], np.where(rounds.met[:, -1], bound[:, -1], 0.0), np.nan),
        trivial=(rounds.confidence * (claim.excess + rounds.highest(-claim.excess))).sum(axis=1),
        loss_regret=(rounds.confidence * (rounds.loss.value(rounds.y, rounds.forecast) - own)).sum(axis=1),
        variation=(r * r).sum(axis=1),
        shortfall=np.maximum(-r, 0.0).sum(axis=1),
        a=a,
        b=b,
    )
    return ledger, (greatest - before(greatest), allowed - before(allowed))
