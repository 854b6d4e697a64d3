"""Users' own experts."""

import copy
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fcombine.core.tape import Floats
from fcombine.errors import InputError
from fcombine.experts.base import reason


@runtime_checkable
class Forecaster(Protocol):
    """Any object with `predict` can be an expert. It may also have a `name`, a `fit(history)` and a `refit`.

    `history` has the rows known at the origin: `ds`, `y` (NaN where missing or set aside), the covariates and, with a
    calendar, `holiday`. `future` has the rows to forecast, with what is known of them in advance. `fit` is called
    before the first forecast and then every `refit` (a duration, by default 28 days or steps).
    """

    def predict(self, history: pd.DataFrame, future: pd.DataFrame) -> ArrayLike | tuple[ArrayLike, ArrayLike]:
        """One forecast per row of `future`, NaN to sleep; or a pair of those and confidences in [0, 1]."""


def name_of(forecaster: Forecaster) -> str:
    """The expert's `name`, or that of its class."""
    return str(getattr(forecaster, "name", type(forecaster).__name__))


class Runner:
    """Takes a private copy of a user's expert from origin to origin."""

    def __init__(self, forecaster: Forecaster) -> None:
        try:
            self.forecaster: Any = copy.deepcopy(forecaster)
        except (TypeError, copy.Error) as error:
            raise InputError(
                f"each series needs its own copy of the expert {name_of(forecaster)!r}, but it cannot be copied "
                f"({error}); open connections and the like in its fit, or give it a __deepcopy__."
            ) from None
        self.fitted: int | None = None

    def forecast(self, stretch: int, history: pd.DataFrame, future: pd.DataFrame) -> tuple[Floats, Floats | None] | str:
        """Forecasts and confidences, or why there are none. A fit that fails is tried again at the next origin."""
        try:
            if stretch != self.fitted and hasattr(self.forecaster, "fit"):
                self.forecaster.fit(history.copy())
            self.fitted = stretch
            reply = self.forecaster.predict(history.copy(), future.copy())
            paired = isinstance(reply, tuple) and len(reply) == 2 and np.ndim(reply[0]) > 0
            values = np.asarray(reply[0] if paired else reply, dtype=float).ravel()
            if len(values) != len(future):
                return f"it gave {len(values)} forecasts for {len(future)} rows"
            if not paired:
                return values, None
            confidence = np.broadcast_to(np.asarray(reply[1], dtype=float), values.shape)
            if not ((confidence >= 0) & (confidence <= 1)).all():
                return "it gave a confidence outside [0, 1]"
            return values, confidence
        except Exception as error:
            return reason(error)
