"""Losses: the five built in, and a user's own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, SupportsIndex

import numba
import numpy as np
from numpy.typing import ArrayLike

from fcombine.core.tape import Floats
from fcombine.errors import InputError, unknown
from fcombine.losses import kernels
from fcombine.losses.kernels import LossCode

Formula = Callable[[float, float], float]


@dataclass(frozen=True)
class Loss:
    """A loss L(y, f) of forecast f for actual y. Get a built-in one with `get_loss`, or make one with `Loss.custom`.

    `c` and `eta` are Vovk's constants, for which the loss is (c, η)-realisable on [0, 1], where it has them.

    >>> get_loss("pinball:0.9").value(10.0, [8.0, 12.0]).round(2)
    array([1.8, 0.2])
    """

    name: str
    code: LossCode = field(repr=False)
    summary: str = field(default="", repr=False)
    c: float | None = field(default=None, repr=False)
    eta: float | None = field(default=None, repr=False)
    # The machine code lives only as long as these objects do.
    _functions: tuple[Any, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def custom(
        cls, name: str, value: Formula, gradient: Formula, *, c: float | None = None, eta: float | None = None
    ) -> Self:
        """A loss from two functions of floats `(y, f)` that numba can compile: its value, and its derivative in f.

        The rules' guarantees assume that it is convex in f. From then on its name stands for it in this process.
        """
        if not name.isidentifier() or (name in LOSSES and LOSSES[name].code.kind != kernels.CUSTOM):
            raise InputError(f"{name!r} cannot name a loss of your own; use one word that no built-in loss has.")
        try:
            pair = [numba.cfunc("f8(f8, f8)", error_model="numpy")(formula) for formula in (value, gradient)]
        except (numba.NumbaError, TypeError) as error:
            raise InputError(f"loss {name!r} needs two functions of floats (y, f) that numba can compile.") from error
        code = LossCode(kernels.CUSTOM, 0.5, pair[0].address, pair[1].address)
        loss = LOSSES[name] = cls(name, code, "your own", c, eta, tuple(pair))
        return loss

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Addresses mean nothing in another process, so a loss of the user's travels as its two functions."""
        if not self._functions:
            return super().__reduce_ex__(protocol)
        formulas = tuple(function.__wrapped__ for function in self._functions)
        return _compiled_again, (self.name, *formulas, self.c, self.eta)

    @property
    def quantile(self) -> float | None:
        """The pinball loss's quantile."""
        return self.code.quantile if self.code.kind == kernels.PINBALL else None

    def __str__(self) -> str:
        return self.name if self.quantile is None else f"{self.name}:{self.quantile!r}"

    def value(self, y: ArrayLike, f: ArrayLike) -> Floats:
        """L(y, f), broadcast; NaN where either is NaN."""
        return self._evaluate(False, y, f)

    def gradient(self, y: ArrayLike, f: ArrayLike) -> Floats:
        """The derivative of L(y, f) in f, broadcast; NaN where either is NaN."""
        return self._evaluate(True, y, f)

    def _evaluate(self, slope: bool, y: ArrayLike, f: ArrayLike) -> Floats:
        y, out = (np.array(a, dtype=float, order="C") for a in np.broadcast_arrays(y, f))
        kernels.evaluate(self.code, slope, y.reshape(-1), out.reshape(-1))
        return out

    @property
    def restricted(self) -> bool:
        """Whether `check` can refuse anything."""
        return self.code.kind in (kernels.PERCENTAGE, kernels.LOG)

    def check(self, y: Floats, x: Floats) -> None:
        """Refuse actuals and forecasts for which this loss is not defined."""
        if self.code.kind == kernels.PERCENTAGE and (zeros := np.count_nonzero(y == 0)):
            raise InputError(
                f"the percentage loss divides by the actual, and {zeros} of the actuals are 0; "
                "use the absolute loss, or leave those cells empty."
            )
        if self.code.kind == kernels.LOG:
            for what, values in (("actual", y), ("forecast", x)):
                if len(outside := values[np.isfinite(values) & ((values < 0) | (values > 1))]):
                    raise InputError(f"the log loss needs probabilities from 0 to 1, but one {what} is {outside[0]:g}.")


def _compiled_again(name: str, value: Formula, gradient: Formula, c: float | None, eta: float | None) -> Loss:
    return Loss.custom(name, value, gradient, c=c, eta=eta)


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("square", LossCode(kernels.SQUARE), "(y − f)²; forecasts the mean", c=0.5, eta=2.0),
        Loss("absolute", LossCode(kernels.ABSOLUTE), "|y − f|; forecasts the median"),
        Loss("percentage", LossCode(kernels.PERCENTAGE), "|y − f| / |y|; no actual may be 0"),
        Loss("pinball", LossCode(kernels.PINBALL), "forecasts a quantile, given as in pinball:0.9"),
        Loss("log", LossCode(kernels.LOG), "relative entropy; actuals and forecasts from 0 to 1", c=1.0, eta=1.0),
    )
}


def get_loss(spec: Loss | str) -> Loss:
    """The loss that a string such as `square` or `pinball:0.9` names."""
    if isinstance(spec, Loss):
        return spec
    name, _, option = (piece.strip() for piece in str(spec).partition(":"))
    loss = LOSSES.get(name) or LOSSES.get(name.lower())
    if loss is None:
        raise unknown("loss", name, LOSSES)
    if not option:
        return loss
    if loss.quantile is None:
        raise InputError(f"the {loss.name} loss takes no option, but got {option!r}.")
    try:
        quantile = float(option.removeprefix("quantile="))
    except ValueError:
        quantile = np.nan
    if not 0 < quantile < 1:
        raise InputError(f"the pinball loss needs a quantile between 0 and 1, as in pinball:0.9, but got {option!r}.")
    return Loss(loss.name, LossCode(kernels.PINBALL, quantile), loss.summary)
