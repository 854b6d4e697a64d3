"""The default rule: weigh the experts, correct what their mix gets wrong, and trust each correction as it earns it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fcombine.core.jit import job
from fcombine.core.tape import DAY, MONTH, Arrays, Floats, Ints, Job, Shapes, Size, Tape, part, prefixed
from fcombine.losses import Loss, get_loss
from fcombine.rules.auto import batch, covariates, experts, history, limits, scale
from fcombine.rules.auto.kalman import Kalman
from fcombine.rules.auto.ridge import Ridge
from fcombine.rules.auto.stage import Sheet
from fcombine.rules.base import Rule
from fcombine.rules.ml_poly import MLPoly

MOST_FEATURES = 12
# The shifts, in units, among which a loss other than the square finds the quantile that it favours.
SHIFTS = np.array([0.0, -1.0, 1.0, -4.0, 4.0])


def _season(wall: Ints) -> Ints:
    return (wall + MONTH) // (2 * MONTH) % 6


def _kind_of_day(wall: Ints) -> Ints:
    """Monday, the other weekdays, Saturday or Sunday. Day 0 was a Thursday."""
    return np.array([1, 1, 2, 3, 0, 1, 1])[wall // DAY % 7]


@dataclass(frozen=True, kw_only=True)
class Auto(Rule):
    """The default: ml-poly, plus corrections learnt from its errors, the experts' gaps and the calendar.

    `features` names columns that are known when a row is forecast, as in `auto:features=temperature/holiday`. The
    weights are ML-Poly's and sum to one; the rest of the forecast is the correction. `docs/auto.md` has the method.
    """

    features: str = ""

    name = "auto"
    version = 2
    ridges: ClassVar[Mapping[str, Ridge]] = {
        "lead": Ridge(100, borrow=0.4, slowest=25, keep=0.9995),
        "series": Ridge(50, np.zeros_like, keep=0.999),
        "season": Ridge(100, _season, 6, borrow=0.15, slowest=7),
        "day": Ridge(100, _kind_of_day, 4, borrow=0.15, slowest=7),
    }
    # Each filter corrects the ridges' mean or, if marked, the centre itself.
    filters: ClassVar[Mapping[str, tuple[Kalman, bool]]] = {
        "recent": (Kalman(0.04, keep=0.99, drift=0.02), False),
        "free": (Kalman(0.06, drift=0.007), True),
    }

    def __post_init__(self) -> None:
        names = self.columns
        self.require(all(names) and len(set(names)) == len(names), "features", "distinct names, as in temp/holiday")
        self.require(len(names) <= MOST_FEATURES, "features", f"at most {MOST_FEATURES} columns")

    @property
    def columns(self) -> tuple[str, ...]:
        self.require(isinstance(self.features, str), "features", "text, as in 'temp/holiday'")
        return tuple(name.strip() for name in self.features.split("/")) if self.features else ()

    @property
    def _experts_start(self) -> int:
        return history.FEATURES + covariates.EACH * len(self.columns)

    def state_shapes(self, size: Size) -> Shapes:
        width, series = self._experts_start + experts.features(size.experts), size.series
        parts = {
            "centre": MLPoly().state_shapes(size),
            "scale": scale.state_shapes(size),
            "history": history.state_shapes(size),
            "covariates": covariates.state_shapes(size, len(self.columns)),
            "experts": experts.state_shapes(size),
            **{name: ridge.state_shapes(size, width) for name, ridge in self.ridges.items()},
            **{name: kalman.state_shapes(size, width) for name, (kalman, _) in self.filters.items()},
            "limits": limits.state_shapes(size),
            "best": MLPoly().state_shapes(Size(series, series, 1 + len(self.ridges) + len(self.filters))),
            "plain": MLPoly().state_shapes(size),
            "tilt": MLPoly().state_shapes(Size(series, series, 1 + len(SHIFTS))),
        }
        return {key: shape for name, shapes in parts.items() for key, shape in prefixed(name, shapes).items()}

    def memo_shapes(self, size: Size) -> Shapes:
        forecasts = ("forecast", "centre", *self.ridges, "ridges", *self.filters, "best", "plain")
        return {
            **dict.fromkeys((*forecasts, "width"), ()),
            "weights": (size.experts,),
            "notes": (len(self.columns),),
            "features": (self._experts_start + experts.features(size.experts),),
            **prefixed("scale", scale.memo_shapes()),
            **prefixed("history", history.memo_shapes()),
            **prefixed("limits", limits.memo_shapes()),
        }

    def bind(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> Job:
        square = get_loss("square")
        sheet = Sheet(
            memo["centre"], *(memo[name] for name in ("scale.unit", "scale.stress", "scale.pace", "width", "features"))
        )
        jobs = [
            _ml_poly(tape, square, part("centre", state), sheet.centre, memo["weights"]),
            scale.bind(tape, sheet.centre, part("scale", state), part("scale", memo)),
            limits.bind(tape, loss.name == "log", part("limits", state), part("limits", memo)),
            *self._describe(tape, sheet, state, memo),
            *self._correct(tape, sheet, state, memo),
            *self._choose(tape, state, memo, memo["forecast" if loss == square else "best"]),
            *([] if loss == square else _tilt(tape, loss, state, memo)),
        ]

        def run() -> None:
            for job in jobs:
                job()

        return run

    def _describe(self, tape: Tape, sheet: Sheet, state: Arrays, memo: Arrays) -> list[Job]:
        places = np.zeros((len(tape.y), 3), dtype=np.int64)
        jobs = [
            job(batch.locate, tape, places),
            history.bind(tape, sheet, places, part("history", state), part("history", memo)),
            experts.bind(tape, sheet, places, self._experts_start, part("experts", state)),
        ]
        if self.columns:
            jobs.append(covariates.bind(tape, sheet, memo["notes"], history.FEATURES, part("covariates", state)))
        return jobs

    def _correct(self, tape: Tape, sheet: Sheet, state: Arrays, memo: Arrays) -> list[Job]:
        fits, mean = [memo[name] for name in self.ridges], memo["ridges"]

        def average() -> None:
            mean[:] = sheet.centre + sum(fit - sheet.centre for fit in fits) / max(len(fits), 1)

        return [
            *(ridge.bind(tape, sheet, memo[name], part(name, state)) for name, ridge in self.ridges.items()),
            average,
            *(
                kalman.bind(tape, sheet, sheet.centre if free else mean, memo[name], part(name, state))
                for name, (kalman, free) in self.filters.items()
            ),
        ]

    def _choose(self, tape: Tape, state: Arrays, memo: Arrays, out: Floats) -> list[Job]:
        """ML-Poly over the centre and its corrections, so that corrections which do not help fade away."""
        forecasts = [memo[name] for name in ("centre", *self.ridges, *self.filters)]
        pool = _pool(tape, len(forecasts))

        def gather() -> None:
            np.stack(forecasts, axis=1, out=pool.x)
            pool.x.clip(memo["limits.low"][:, None], memo["limits.high"][:, None], out=pool.x)

        return [gather, _ml_poly(pool, get_loss("square"), part("best", state), out, np.zeros_like(pool.x))]


def _tilt(tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> list[Job]:
    """From the mean to what another loss favours: ML-Poly over shifts of the mean, and plain ML-Poly's forecast."""
    pool, new = _pool(tape, 1 + len(SHIFTS)), slice(tape.first, None)
    plain, shares, weights = np.zeros_like(tape.x), np.zeros_like(pool.x), memo["weights"][new]

    def gather() -> None:
        shifted = memo["best"][:, None] + memo["scale.unit"][:, None] * SHIFTS
        pool.x[:, 0] = memo["plain"]
        pool.x[:, 1:] = shifted.clip(memo["limits.low"][:, None], memo["limits.high"][:, None])

    def reweigh() -> None:
        weights[:] += shares[new, :1] * (plain[new] - weights)

    return [
        _ml_poly(tape, loss, part("plain", state), memo["plain"], plain),
        gather,
        _ml_poly(pool, loss, part("tilt", state), memo["forecast"], shares),
        reweigh,
    ]


def _pool(tape: Tape, forecasts: int) -> Tape:
    """The tape with room for other forecasts in place of the experts', and one learner to a series."""
    x = np.zeros((len(tape.y), forecasts))
    return tape._replace(x=x, confidence=x[:0], learner=tape.series)


def _ml_poly(tape: Tape, loss: Loss, state: Arrays, forecast: Floats, weights: Floats) -> Job:
    # With the gradient trick an update needs only the forecast, so `weights` need not be in the memo.
    memo = {"forecast": forecast, "weights": weights, "notes": np.zeros((len(forecast), 0))}
    return MLPoly().bind(tape, loss, state, memo)
