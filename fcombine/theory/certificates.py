"""A rule's regret bound, checked on one run."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcombine.core.tape import Arrays, Ints, Tape
from fcombine.losses import Loss
from fcombine.rules import KernelRule, Rule
from fcombine.theory import consequences
from fcombine.theory.ledger import Ledger, audit
from fcombine.theory.rounds import learners_of, revealed_at
from fcombine.theory.theorems import claim, unproven


class Piece(NamedTuple):
    """A tape that the rule has run over, its memo, and each row's place in the table."""

    tape: Tape
    memo: Arrays
    places: Ints


class _Evidence(NamedTuple):
    ledger: Ledger
    names: Sequence[str]
    labels: pd.DataFrame  # what tells the learners apart
    path: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """Which theorem covers a run, the regret and its bound; or the assumption that fails, and no bound.

    `regret` is the value of `quantity`: each learner's total against the expert that did best against it, summed over
    the learners. `reason` is empty if there is a bound. `outside` counts the actuals beyond a rule's range.
    """

    rule: Rule
    theorem: str = ""
    quantity: str = ""
    reason: str = ""
    outside: int | None = None
    _evidence: _Evidence | None = None

    @cached_property
    def learners(self) -> pd.DataFrame:
        """A row per learner, against its best `expert`. A learner can have a bound where the whole run has none."""
        columns = ["rounds", "expert", "regret", "bound", "slack", "trivial", "loss_regret", "status", "reason"]
        if self._evidence is None:
            return pd.DataFrame(columns=columns)
        ledger, names, labels, _ = self._evidence
        totals = ledger.regret, ledger.bound, ledger.trivial, ledger.loss_regret
        regret, bound, trivial, loss_regret = map(ledger.against_rival, totals)
        status = _status(bound, trivial, ledger.broken)
        expert = np.array(names, dtype=object)[ledger.rival]
        values = ledger.rounds, expert, regret, bound, bound - regret, trivial, loss_regret, status, ledger.reason
        return labels.assign(**dict(zip(columns, values, strict=True)))

    @cached_property
    def experts(self) -> pd.DataFrame:
        """A row per expert, summed over the learners. `loss_regret` is Σ confidence · (L(y, f) − L(y, x)) as it is."""
        columns = ["regret", "bound", "slack", "loss_regret"]
        if self._evidence is None:
            return pd.DataFrame(columns=columns)
        ledger = self._evidence.ledger
        totals = ledger.regret, ledger.bound, ledger.bound - ledger.regret, ledger.loss_regret
        return pd.DataFrame(np.sum(totals, axis=1).T, list(self._evidence.names), columns)

    @property
    def path(self) -> pd.DataFrame:
        """`regret`, `bound` and `slack` up to each time, against each learner's best expert up to that time."""
        return pd.DataFrame(columns=["regret", "bound", "slack"]) if self._evidence is None else self._evidence.path

    def _total(self, column: str) -> float:
        return float(self.learners[column].to_numpy().sum()) if len(self.learners) else math.nan

    @property
    def rounds(self) -> int:
        """How many rows were certified: those that were learnt from."""
        return int(self.learners["rounds"].sum())

    @property
    def regret(self) -> float:
        return self._total("regret")

    @property
    def bound(self) -> float:
        """NaN where an assumption fails."""
        return self._total("bound")

    @property
    def slack(self) -> float:
        return self._total("slack")

    @property
    def status(self) -> str:
        """`holds`; `vacuous`, if following the worst expert in every round would be within it too; `broken`; `none`."""
        return str(_status(self.bound, self._total("trivial"), (self.learners["status"] == "broken").any()))

    def consequences(self, gap: float | None = None, delta: float = 0.05, scale: float | None = None) -> pd.DataFrame:
        """The bounds that follow from a second-order one: a row each, with its `bound` or the `reason` for none.

        Args:
            gap: For the i.i.d. bounds: by how much you assume one expert to lead all others per round, in expectation.
            delta: The probability with which the probable bounds may fail.
            scale: For the cumulative risk: a size, known beforehand, that no excess loss can pass; else the rule's.
        """
        consequences.check_options(gap, delta, scale)
        found: Iterable[float | str] = [self.reason] * len(consequences.NAMES)
        if self._evidence is not None:
            found = consequences.derive(self.rule, self._evidence.ledger, self.reason, gap, delta, scale)
        rows = [(math.nan, item) if isinstance(item, str) else (item, "") for item in found]
        return pd.DataFrame(rows, list(consequences.NAMES), ["bound", "reason"])

    def __repr__(self) -> str:
        said = []
        if count := len(self.learners):
            rivals = (
                f"expert {self.learners['expert'].iloc[0]!r}" if count == 1 else f"each of {count:,} learners' best"
            )
            said.append(f"After {self.rounds:,} rounds the {self.quantity} is {self.regret:.5g}, against {rivals}.")
        verdict = {
            "holds": f"leaves a slack of {self.slack:.5g}",
            "vacuous": "is vacuous: following the worst expert in every round would meet it too",
            "broken": "was broken on the way, so the rule is not the one that the theorem covers",
        }.get(self.status)
        said.append(
            f"The bound, {self.bound:.5g} ({self.theorem}), {verdict}." if verdict else f"No bound: {self.reason}."
        )
        if self.outside is not None:
            said.append(f"Actuals outside the range, and clipped to it: {self.outside:,}.")
        return f"{self.rule}: {' '.join(said)}"


def _status(bound: np.ndarray | float, trivial: np.ndarray | float, broken: np.ndarray) -> np.ndarray:
    return np.select([np.isnan(bound), broken, np.greater(bound, trivial)], ["none", "broken", "vacuous"], "holds")


def certify(
    rule: Rule,
    loss: Loss,
    experts: Sequence[str],
    pieces: Iterable[Piece],
    times: Callable[[Ints], pd.Index] = pd.Index,
    describe: Callable[[Ints], pd.DataFrame] = lambda places: pd.DataFrame(index=range(len(places))),
) -> Certificate:
    """Check a rule's theorem on tapes that it has run over from a fresh state. With no theorem, no piece is read.

    `times` turns a tape's `ds` into an index, and `describe` turns learners' first rows into columns that name them.
    """
    if reason := unproven(rule):
        return Certificate(rule, reason=reason)
    ordered = rule.among(experts)
    prior = np.array(ordered.prior_weights(len(experts)) if isinstance(ordered, KernelRule) else [1.0] * len(experts))
    head, ledgers, growth = Certificate(rule, reason="no row has both a forecast and an actual"), [], []
    for tape, memo, places in pieces:
        revealed, added = revealed_at(tape), np.zeros((len(tape.y), 2))
        for rounds in learners_of(tape, memo, loss, prior):
            claimed = claim(ordered, rounds)
            ledger, steps = audit(claimed, rounds, places, revealed, getattr(rule, "forgetting", 1) < 1)
            ledgers.append(ledger)
            real = rounds.real[..., 0]
            added[rounds.rows[real]] = np.stack(steps, axis=2)[real]
            outside = None if claimed.outside is None else claimed.outside + (head.outside or 0)
            head = Certificate(rule, claimed.theorem, claimed.quantity, outside=outside)
        growth.append(pd.DataFrame(added, columns=["regret", "bound"]).groupby(tape.ds).sum())
    if not ledgers:
        return head
    ledger = Ledger.joined(ledgers)
    path = pd.concat(growth).groupby(level=0).sum().cumsum()
    if len(failing := ledger.reason[ledger.reason != ""]):
        path["bound"], total = math.nan, len(ledger.row)
        reason = failing[0] + (f" ({len(failing):,} of {total:,} learners have no bound)" if total > 1 else "")
    path = path.assign(slack=path["bound"] - path["regret"]).set_axis(times(path.index.to_numpy()))
    quantity = head.quantity.replace("regret", "confidence regret") if ledger.sleepy.any() else head.quantity
    evidence = _Evidence(ledger, experts, describe(ledger.row), path)
    return replace(head, quantity=quantity, reason=reason, _evidence=evidence)
