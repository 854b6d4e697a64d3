"""Combining one round at a time."""

import json
import math
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fcombine.core.tape import Arrays, Size, grown, one_step_ahead, part
from fcombine.data import limits
from fcombine.data.write import atomic
from fcombine.engine import screen
from fcombine.engine.pipeline import Levels, Pipeline
from fcombine.errors import InputError, listing, warn
from fcombine.losses import Loss
from fcombine.rules import Rule

FORMAT = 1


class Combiner:
    """One learner, stepped by hand. It gives what `combine` gives on a table of the same rounds with no times.

    Experts are matched by name, and may join, leave or sleep. For batches, delays and calendars use the live store.

    >>> combiner = Combiner("ml-poly")
    >>> combiner.predict({"a": 1.0, "b": 3.0})
    2.0
    >>> combiner.update(1.0)
    >>> combiner.predict({"b": 4.0, "a": 2.0}), combiner.weights
    (2.0, {'a': 1.0, 'b': 0.0})
    """

    def __init__(self, rule: Rule | str = "auto", loss: Loss | str | None = None, level: Levels = None) -> None:
        self._pipeline = Pipeline.parse(rule, loss, level)
        self._rounds, self._waiting = 0, False
        self._bind([], {}, {}, {})

    @property
    def rule(self) -> Rule:
        return self._pipeline.rule

    @property
    def loss(self) -> Loss:
        return self._pipeline.loss

    def _bind(self, names: list[str], state: Arrays, memo: Arrays, inputs: Arrays) -> None:
        """Lay out a tape of one row, for these experts, with one job that forecasts it and one that reveals it."""
        pipeline = replace(self._pipeline, rule=self.rule.among(names, complete=False))
        size = Size(1, 1, len(names))
        self._names, self._columns, self._restricted = names, self.rule.columns, self.loss.restricted
        self._keys = {*names, *self._columns}
        self._state, self._memo = grown(state, pipeline.state_shapes(size)), grown(memo, pipeline.memo_shapes(size), 1)
        self._inputs = grown(inputs, {"x": (len(names),), "confidence": (len(names),), "y": ()}, 1)
        self._x, self._confidence, self._y = self._inputs["x"][0], self._inputs["confidence"][0], self._inputs["y"]
        self._trusting = False
        self._forecast, self._flags = self._memo["rule.forecast"], self._memo["screen.experts"][0]
        self._clear = bytes(self._flags.nbytes)
        self._ds, self._known = np.array([self._rounds]), np.array([self._rounds - 1])
        tape = one_step_ahead(self._y, self._inputs["x"])._replace(
            confidence=self._inputs["confidence"], ds=self._ds, wall=self._ds, known=self._known, fixed_pool=False
        )
        self._issue = pipeline.bind(tape._replace(ready=np.array([0, 0])), self._state, self._memo)[0]
        self._learn = pipeline.bind(tape._replace(ready=np.array([0, 1]), first=1), self._state, self._memo)[0]

    def predict(self, forecasts: Mapping[str, float | None], confidence: Mapping[str, float] | None = None) -> float:
        """Combine this round's forecasts; NaN if no expert is awake. An expert that is absent, None or NaN is asleep.

        Asking again before `update` changes nothing but the round that `update` learns from.
        """
        self._waiting = False
        try:
            if not self._keys.issuperset(forecasts.keys()):
                names = [*self._names, *(name for name in forecasts.keys() if name not in self._keys)]  # noqa: SIM118
                limits.check_experts(len(names))
                self._bind(names, self._state, self._memo, {})
            self._x[:] = list(map(forecasts.get, self._names))
            for place, name in enumerate(self._columns):
                self._memo["rule.notes"][0, place] = forecasts.get(name)
        except InputError:
            raise
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"predict takes a number for each expert's name, as in {{'a': 1.0}}: {error}") from None
        if confidence is not None or not self._trusting:
            self._set_confidence({} if confidence is None else confidence)
        if self._restricted:
            self.loss.check(self._y[:0], self._x)
        self._issue()
        self._waiting = True
        if self._flags.tobytes() != self._clear:
            for name, value, flag in zip(self._names, self._x, self._flags, strict=True):
                if flag:
                    warn(f"set aside {value:g} from expert {name!r}: it is {screen.REASONS[flag]}.")
        forecast = self._forecast.item()
        if math.isnan(forecast):
            warn("no expert is awake, so this round has no forecast.")
        return forecast

    def _set_confidence(self, confidence: Mapping[str, float]) -> None:
        try:
            trust = [confidence.get(name, 1.0) for name in self._names]
            sound = all(0 <= value <= 1 for value in trust)
        except (AttributeError, TypeError, ValueError):
            sound = False
        if not sound:
            raise InputError(f"confidences are numbers from 0 to 1, by name, as in {{'a': 0.5}}, not {confidence!r}.")
        if strangers := [name for name in confidence.keys() if name not in self._keys]:  # noqa: SIM118
            raise InputError(f"{listing(strangers)} has a confidence but has never had a forecast.")
        self._confidence[:], self._trusting = trust, len(confidence) == 0

    def update(self, y: float | None) -> None:
        """Learn from the actual of the round last predicted. None or NaN closes the round with nothing learnt."""
        if not self._waiting:
            raise InputError("update learns from the round last predicted, so call predict first, and update once.")
        try:
            self._y[0] = y
        except (TypeError, ValueError):
            raise InputError(f"the actual must be one number, but got {y!r}.") from None
        if self._restricted:
            self.loss.check(self._y, self._x)
        self._learn()
        self._known[0] = self._rounds
        self._ds[0] = self._rounds = self._rounds + 1
        self._waiting = False
        if flag := self._memo["screen.actual"].item():
            warn(f"set aside the actual {self._y[0]:g}: it is {screen.REASONS[flag]}.")

    @property
    def weights(self) -> dict[str, float]:
        """The weights of the last forecast."""
        return dict(zip(self._names, self._memo["rule.weights"][0].tolist(), strict=True))

    @property
    def intervals(self) -> dict[float, tuple[float, float]]:
        """The lower and upper bound around the last forecast, for each level."""
        bounds = self._memo["intervals.bounds"][0].tolist() if self._pipeline.levels else []
        return {level: (low, high) for level, (low, high) in zip(self._pipeline.levels, bounds, strict=True)}

    def __getstate__(self) -> dict[str, Any]:
        settings = {
            "format": FORMAT, "rule": str(self.rule), "version": self.rule.version, "loss": str(self.loss),
            "levels": self._pipeline.levels, "names": self._names, "rounds": self._rounds, "waiting": self._waiting,
        }  # fmt: skip
        groups = {"state": self._state, "memo": self._memo, "inputs": self._inputs}
        arrays = {f"{group}.{name}": array for group, named in groups.items() for name, array in named.items()}
        return {"settings": json.dumps(settings), **arrays}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        settings = json.loads(str(saved["settings"]))
        self._pipeline = Pipeline.parse(settings["rule"], settings["loss"], settings["levels"])
        written, current = (settings["format"], settings["version"]), (FORMAT, self.rule.version)
        if written > current:
            raise InputError("this combiner was saved by a newer fcombine; upgrade to open it.")
        if written < current:
            raise InputError("this combiner was saved by an older fcombine; run its rounds through a new one.")
        self._rounds, self._waiting = settings["rounds"], settings["waiting"]
        self._bind(settings["names"], *(part(group, saved) for group in ("state", "memo", "inputs")))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the combiner as plain arrays in NumPy's .npz format; the file appears whole or not at all."""
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. A rule or loss of your own must be defined first."""
        combiner = cls.__new__(cls)
        try:
            with np.load(path) as saved:
                combiner.__setstate__(dict(saved))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a saved combiner, or is damaged: {error}") from None
        return combiner

    def __repr__(self) -> str:
        return f"<Combiner: {self.rule} under {self.loss} loss, {len(self._names)} experts, {self._rounds:,} rounds>"
