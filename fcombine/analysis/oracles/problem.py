"""What every oracle is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fcombine.core.tape import Floats, Ints
from fcombine.errors import InputError
from fcombine.losses import Loss, get_loss


@dataclass(frozen=True, eq=False)
class Oracle:
    """A forecaster chosen in hindsight, with its mean `loss` over the `rows` that have its forecast and an actual.

    `weights` (K,) are those of a mix, or each expert's share of the rows. The best expert's column is `expert`. A
    sequence has `path` (T,), the column used in each row or −1, and `loss_by_switches`, the least mean loss with at
    most 0, 1, ..., m switches.
    """

    name: str
    loss: float
    rows: int
    forecast: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    expert: int | None = field(default=None, repr=False)
    path: Ints | None = field(default=None, repr=False)
    loss_by_switches: Floats | None = field(default=None, repr=False)


class Problem(NamedTuple):
    """Checked input: `x` is NaN exactly where `presence` is 0, and `scored` marks rows with an actual and an expert."""

    y: Floats
    x: Floats
    presence: Floats
    scored: NDArray[np.bool_]
    loss: Loss

    @classmethod
    def checked(cls, y: ArrayLike, x: ArrayLike, loss: Loss | str, confidence: ArrayLike | None) -> Self:
        try:
            y, x = np.asarray(y, dtype=np.float64), np.asarray(x, dtype=np.float64)
            given = None if confidence is None else np.asarray(confidence, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"an oracle needs arrays of numbers, with NaN for what is missing: {error}.") from error
        if y.ndim != 1 or x.ndim != 2 or len(x) != len(y):
            raise InputError(
                f"actuals must have shape (T,) and forecasts (T, K), but they have {y.shape} and {x.shape}."
            )
        presence = np.isfinite(x).astype(np.float64)
        if given is not None:
            if given.shape != x.shape or ((given < 0) | (given > 1)).any():
                raise InputError(
                    f"confidences must lie between 0 and 1, in an array of the forecasts' shape {x.shape}."
                )
            presence *= np.nan_to_num(given, nan=1.0)
        scored = np.isfinite(y) & presence.any(axis=1)
        if not scored.any():
            raise InputError("no row has both an actual and a forecast, so there is nothing to look back on.")
        x, loss = np.where(presence > 0, x, np.nan), get_loss(loss)
        loss.check(y[scored], x)
        return cls(y, x, presence, scored, loss)

    @property
    def seen(self) -> Ints:
        """The experts that are awake in some scored row."""
        return np.flatnonzero(self.presence[self.scored].any(axis=0))

    def oracle(self, name: str, forecast: Floats, weights: Floats, **more: Any) -> Oracle:
        rows = self.scored & ~np.isnan(forecast)
        mean = float(self.loss.value(self.y[rows], forecast[rows]).mean())
        return Oracle(name, mean, int(rows.sum()), forecast, weights, **more)
