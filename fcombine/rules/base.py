"""What a rule is."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fcombine.core.jit import job
from fcombine.core.lanes import padded
from fcombine.core.tape import Arrays, Job, Shapes, Size, Tape, zeros
from fcombine.errors import InputError, listing
from fcombine.losses import Loss
from fcombine.rules import options
from fcombine.rules.loop import Learner, Round, loop_for

Prior = Mapping[str, float] | Sequence[float] | None


@dataclass(frozen=True, kw_only=True)
class Rule(ABC):
    """A way to combine forecasts: a frozen dataclass of its options, and a stage in the sense of `core.tape`.

    Its memo has `forecast` (), `weights` (K,) and, if it asks for `columns`, `notes` that begin with their values.
    The first line of its docstring is its summary.
    """

    name: ClassVar[str]
    default_loss: ClassVar[str] = "square"
    # Raise it whenever the layout or meaning of the state or memo changes, so that stores rebuild theirs.
    version: ClassVar[int] = 1

    @abstractmethod
    def state_shapes(self, size: Size) -> Shapes:
        """The arrays that hold what the rule has learnt."""

    @abstractmethod
    def memo_shapes(self, size: Size) -> Shapes:
        """The arrays that hold what the rule issued, for one row."""

    def result_shapes(self, size: Size) -> Shapes:
        """As much of the memo as `bind` must be given for a run that starts afresh and will not be continued."""
        return self.memo_shapes(size)

    @abstractmethod
    def bind(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> Job:
        """A job that runs the tape. The arrays' values may change between its calls, so it reads them only then."""

    def check(self, loss: Loss) -> None:  # noqa: B027
        """Refuse a loss that the rule cannot work with."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Columns of the table, other than experts, that the rule reads."""
        return ()

    def among(self, experts: Sequence[str], complete: bool = True) -> Self:
        """The rule with whatever it says about experts by name put in this order. If not `complete`, more may join."""
        return self

    def require(self, holds: bool, option: str, expected: str) -> None:
        """Refuse an option's value."""
        if not holds:
            raise InputError(f"rule {self.name!r}: {option} must be {expected}, but got {getattr(self, option)!r}.")

    @classmethod
    def summary(cls) -> str:
        """What the rule is, in one line."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    def __str__(self) -> str:
        return options.spelled(self.name, self)


class Layout(NamedTuple):
    """The lengths of the first axis of a learner's arrays, and of a round's notes."""

    scalars: int = 0
    experts: int = 0
    pairs: int = 0
    work: int = 0
    notes: int = 0


@dataclass(frozen=True, kw_only=True)
class KernelRule(Rule):
    """A rule made of two kernels, which the one loop runs for each learner.

    `forecast(learner, round) -> f` fills `round.weights` and changes no state.
    `update(learner, round, y, f)` learns from the actual and from what was issued for that round.
    """

    forecast: ClassVar[Callable[[Learner, Round], float]]
    update: ClassVar[Callable[[Learner, Round, float, float], None]]

    def layout(self) -> Layout:
        """How much room the kernels need."""
        return Layout()

    def settings(self, loss: Loss) -> Sequence[float | None]:
        """The numbers that the kernels find in `learner.settings`; None arrives as NaN."""
        return ()

    def prior_weights(self, experts: int) -> Sequence[float]:
        """What the kernels find in `learner.prior`."""
        return [1.0] * experts

    def state_shapes(self, size: Size) -> Shapes:
        layout, learners, experts = self.layout(), size.learners, padded(size.experts)
        return {
            "pool": (learners,),
            "seen": (learners, experts),
            "scalars": (learners, layout.scalars),
            "experts": (learners, layout.experts, experts),
            "pairs": (learners, layout.pairs, experts, experts),
        }

    def memo_shapes(self, size: Size) -> Shapes:
        return {"forecast": (), "weights": (size.experts,), "notes": (self.layout().notes,)}

    def bind(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> Job:
        real, experts = tape.x.shape[1], state["seen"].shape[1]
        prior = np.array([*self.prior_weights(real), *[1.0] * (experts - real)])
        every = Learner(
            np.array(self.settings(loss), dtype=float),
            prior,
            np.log(prior),
            np.zeros_like(state["seen"]) + (np.arange(experts) < real) if tape.fixed_pool else state["seen"],
            state["scalars"],
            state["experts"],
            state["pairs"],
            zeros(self.layout().work, experts),
            loss.code,
        )
        loop = loop_for(type(self).forecast, type(self).update)
        return job(
            loop, tape, every, state["pool"], memo["forecast"], memo["weights"], memo["notes"], zeros(3, experts)
        )


@dataclass(frozen=True, kw_only=True)
class PriorRule(KernelRule):
    """A kernel rule that takes prior weights: by position, or by name, where an unnamed expert gets their mean."""

    prior: Prior = None

    def __post_init__(self) -> None:
        if self.prior is not None:
            named = isinstance(self.prior, Mapping)
            values: Any = list(self.prior.values() if isinstance(self.prior, Mapping) else self.prior)
            self.require(bool(values) and all(0 < v < math.inf for v in values), "prior", "positive numbers")
            plain = [float(v) for v in values]
            object.__setattr__(self, "prior", dict(zip(self.prior, plain, strict=True)) if named else tuple(plain))

    def among(self, experts: Sequence[str], complete: bool = True) -> Self:
        if self.prior is None:
            return self
        if not isinstance(self.prior, Mapping):
            self.require(complete, "prior", "given by name where experts may join, as in prior=a:3/b:1")
            self.require(len(self.prior) == len(experts), "prior", f"{len(experts)} numbers, one for each expert")
            return dataclasses.replace(self, prior=np.divide(self.prior, np.mean(self.prior)).tolist())
        if complete and (strangers := [name for name in self.prior if name not in experts]):
            raise InputError(f"the prior names {listing(strangers)}, but the experts are {listing(experts)}.")
        mean = sum(self.prior.values()) / len(self.prior)
        return dataclasses.replace(self, prior=[self.prior.get(name, mean) / mean for name in experts] or None)

    def prior_weights(self, experts: int) -> Sequence[float]:
        return self.prior if isinstance(self.prior, tuple) else super().prior_weights(experts)
