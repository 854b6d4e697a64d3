"""A rule exactly as published: arrays in, one step ahead, no screen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fcombine.core.tape import Arrays, Floats, Size, Tape, fresh, one_step_ahead
from fcombine.errors import InputError, unknown
from fcombine.losses import Loss
from fcombine.rules import Rule, resolve

if TYPE_CHECKING:
    from fcombine.theory.certificates import Certificate


@dataclass(frozen=True, eq=False)
class Replay:
    """What a rule issued in each of T rounds, and the tape that it ran on.

    `forecast` (T,) is NaN, and `weights` (T, K) are 0, in a round where every expert is asleep.
    """

    rule: Rule
    loss: Loss
    forecast: Floats
    weights: Floats
    tape: Tape = field(repr=False)
    memo: Arrays = field(repr=False)
    experts: tuple[str, ...] = field(repr=False)

    @cached_property
    def certificate(self) -> "Certificate":
        """The rule's regret bound on this run, or the assumption that fails. It reads the input arrays again."""
        # It brings in pandas, which a replay can do without.
        from fcombine.theory.certificates import Piece, certify

        return certify(self.rule, self.loss, self.experts, [Piece(self.tape, self.memo, self.tape.ds)])

    def __repr__(self) -> str:
        rounds, experts = self.weights.shape
        return f"<Replay of {self.rule} under {self.loss} loss: {rounds:,} rounds, {experts:,} experts>"


def replay(
    y: ArrayLike,
    forecasts: ArrayLike,
    rule: Rule | str = "ml-poly",
    loss: Loss | str | None = None,
    confidence: ArrayLike | None = None,
    columns: Mapping[str, ArrayLike] | None = None,
) -> Replay:
    """Run a rule over actuals (T,) and forecasts (T, K), revealing each actual before the next forecast.

    A forecast that is not finite is asleep, and an actual that is not finite is not learnt from. `confidence` is
    (T, K), in [0, 1]. `columns` holds, by name, any per-round values that the rule asks for. The loss is the square
    loss unless the rule is made for another.

    >>> replay([1.0, 1.0], [[1.0, 3.0], [1.0, 3.0]]).forecast
    array([2., 1.])
    """
    rule, loss = resolve(rule, loss)
    y, x = _numbers("y", y), _numbers("forecasts", forecasts)
    if y.ndim != 1 or x.ndim != 2 or len(x) != len(y) or not x.shape[1]:
        raise InputError(f"y must have shape (T,) and forecasts (T, K), but they have {y.shape} and {x.shape}.")
    loss.check(y, x)
    tape = one_step_ahead(y, x)
    if confidence is not None:
        trust = _numbers("confidence", confidence)
        if trust.shape != x.shape:
            raise InputError(f"confidence must have the forecasts' shape {x.shape}, but has {trust.shape}.")
        if (wrong := ~((trust >= 0) & (trust <= 1)) & np.isfinite(x)).any():
            raise InputError(f"a confidence must be from 0 to 1, but one is {trust[wrong][0]:g}.")
        tape = tape._replace(confidence=np.nan_to_num(trust))
    size = Size(1, 1, x.shape[1])
    experts = tuple(str(name) for name in getattr(forecasts, "columns", range(size.experts)))
    ordered = rule.among(experts)
    memo = fresh(ordered.result_shapes(size), len(y))
    columns = {} if columns is None else columns
    for place, name in enumerate(rule.columns):
        if name not in columns:
            raise unknown("entry of columns", name, columns)
        values = _numbers(name, columns[name])
        if values.shape != y.shape:
            raise InputError(f"{name!r} must have the shape of y, {y.shape}, but has {values.shape}.")
        memo["notes"][:, place] = values
    ordered.bind(tape, loss, fresh(ordered.state_shapes(size)), memo)()
    return Replay(ordered, loss, memo["forecast"], memo["weights"], tape, memo, experts)


def _numbers(what: str, values: ArrayLike) -> Floats:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        # One array type means one compiled variant of each rule.
        return np.require(values, float, ["C", "W", "A", "E"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from None
