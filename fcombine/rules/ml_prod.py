"""ML-Prod."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from fcombine.core.tape import Arrays, Job, Tape
from fcombine.errors import InputError, listing
from fcombine.losses import Loss
from fcombine.rules.adapt_ml_prod import AdaptMLProd
from fcombine.rules.base import Layout
from fcombine.rules.prod import ProductRule


@dataclass(frozen=True, kw_only=True)
class MLProd(ProductRule):
    """Prod with a given rate per expert (Gaillard, Stoltz and van Erven).

    p_k ∝ I_k η_k w_k, then w_k ← w_k (1 + η_k r_k). With `scale=1`, R_k ≤ (ln K)/η_k + η_k Σ r_k². `eta` is one rate,
    or one for each expert by position or by name, where an unnamed expert gets their mean. If it is left out, the rates
    are tuned as the paper tunes them, which is `adapt-ml-prod`.
    """

    eta: Mapping[str, float] | Sequence[float] | float | None = None

    name = "ml-prod"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eta is not None:
            given: Any = [self.eta] if isinstance(self.eta, Real) else self.eta
            plain = {k: float(v) for k, v in given.items()} if isinstance(given, Mapping) else tuple(map(float, given))
            object.__setattr__(self, "eta", plain)
            self.require(bool(plain) and all(0 < rate <= 0.5 for rate in self.rates), "eta", "above 0 and at most 0.5")

    @property
    def rates(self) -> tuple[float, ...]:
        given: Any = self.eta or ()
        return tuple(given.values() if isinstance(given, Mapping) else given)

    @property
    def tuned(self) -> AdaptMLProd:
        """The rule that runs if no rates are given."""
        return AdaptMLProd(prior=self.prior, gradient=self.gradient, scale=self.scale)

    def among(self, experts: Sequence[str], complete: bool = True) -> Self:
        rule = super().among(experts, complete)
        if isinstance(self.eta, Mapping):
            if complete and (strangers := [name for name in self.eta if name not in experts]):
                raise InputError(f"eta names {listing(strangers)}, but the experts are {listing(experts)}.")
            mean = sum(self.rates) / len(self.rates)
            return replace(rule, eta=[self.eta.get(name, mean) for name in experts] or mean)
        if len(self.rates) > 1:
            self.require(complete, "eta", "given by name where experts may join, as in eta=a:0.5/b:0.1")
            self.require(len(self.rates) == len(experts), "eta", f"one number, or {len(experts)}: one for each expert")
        return rule

    def layout(self) -> Layout:
        return super().layout() if self.rates else self.tuned.layout()

    def bind(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> Job:
        return super().bind(tape, loss, state, memo) if self.rates else self.tuned.bind(tape, loss, state, memo)
