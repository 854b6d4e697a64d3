"""The default rule: weigh the experts, correct what their mix gets wrong, and trust each correction as it earns it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fcombine.core.jit import job
from fcombine.core.tape import DAY, MONTH, Arrays, Floats, Ints, Job, Shapes, Size, Tape, in_turn, part, prefixed
from fcombine.core.windows import in_windows
from fcombine.losses import Loss, get_loss
from fcombine.rules.auto import batch, blend, covariates, experts, history, limits, scale
from fcombine.rules.auto.kalman import Kalman
from fcombine.rules.auto.ridge import Ridge
from fcombine.rules.auto.skill import Skill
from fcombine.rules.auto.stage import Sheet
from fcombine.rules.base import Rule

SQUARE = get_loss("square")
MOST_COLUMNS = 12
# Shifts of the mean, in units, among which a loss other than the square finds the quantile that it favours.
SHIFTS = (-4.0, -1.0, 1.0, 4.0)


def _season(wall: Ints) -> Ints:
    return (wall + MONTH) // (2 * MONTH) % 6


def _kind_of_day(wall: Ints) -> Ints:
    """Monday, the other weekdays, Saturday or Sunday. Day 0 was a Thursday."""
    return np.array([1, 1, 2, 3, 0, 1, 1])[wall // DAY % 7]


@dataclass(frozen=True, kw_only=True)
class Auto(Rule):
    """The default: weighted experts, plus a correction learnt from past errors and the calendar.

    The weights are positive and sum to one; the rest of the forecast is the correction. `features` names columns that
    are known when a row is forecast, as in `auto:features=temperature/holiday`. `docs/auto.md` has the method.
    """

    features: str = ""

    name = "auto"
    version = 4
    # "skilled" is half of the centre; the others are features.
    skills: ClassVar[Mapping[str, Skill]] = {
        "skilled": Skill(keep=0.97, power=4, by_learner=True),
        "mean": Skill(keep=1.0, power=0),
        "days": Skill(keep=0.5, power=2),
        "weeks": Skill(keep=0.95, power=5),
    }
    ridges: ClassVar[Mapping[str, Ridge]] = {
        "lead": Ridge(penalty=100, keep=0.9995, borrow=0.4, slowest=25),
        "series": Ridge(penalty=50, keep=0.999, key=np.zeros_like),
        "season": Ridge(penalty=100, keep=0.998, borrow=0.15, slowest=7, key=_season, groups=6),
        "day": Ridge(penalty=100, keep=0.998, borrow=0.15, slowest=7, key=_kind_of_day, groups=4),
    }
    # Each filter with the forecast that it corrects.
    filters: ClassVar[Mapping[str, tuple[Kalman, str]]] = {
        "recent": (Kalman(prior=0.04, keep=0.99, drift=0.02), "ridges"),
        "free": (Kalman(prior=0.06, drift=0.007), "centre"),
    }

    def __post_init__(self) -> None:
        self.require(isinstance(self.features, str), "features", "text, as in 'temperature/holiday'")
        names = self.columns
        self.require(all(names) and len(set(names)) == len(names), "features", "distinct names with / between them")
        self.require(len(names) <= MOST_COLUMNS, "features", f"at most {MOST_COLUMNS} columns")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self.features.split("/")) if self.features else ()

    def _width(self, size: Size) -> int:
        return history.FEATURES + covariates.EACH * len(self.columns) + experts.features(size.experts)

    def _ridges(self, tape: Tape) -> Mapping[str, Ridge]:
        """Untimed rows have no seasons and no kinds of day."""
        return {name: ridge for name, ridge in self.ridges.items() if tape.timed or ridge.groups == 1}

    def state_shapes(self, size: Size) -> Shapes:
        parts = {
            "poly": blend.state_shapes(size.learners, size.experts),
            **{name: skill.state_shapes(size) for name, skill in self.skills.items()},
            "centre": blend.state_shapes(size.learners, 2),
            "scale": scale.state_shapes(size),
            "history": history.state_shapes(size),
            "covariates": covariates.state_shapes(size, len(self.columns)),
            "experts": experts.state_shapes(size),
            **{name: ridge.state_shapes(size, self._width(size)) for name, ridge in self.ridges.items()},
            **{name: kalman.state_shapes(size, self._width(size)) for name, (kalman, _) in self.filters.items()},
            "limits": limits.state_shapes(size),
            "best": blend.state_shapes(size.series, 1 + len(self.ridges) + len(self.filters)),
            "plain": blend.state_shapes(size.learners, size.experts),
            "guard": blend.state_shapes(size.series, 2 + len(SHIFTS)),
        }
        return {key: shape for name, shapes in parts.items() for key, shape in prefixed(name, shapes).items()}

    def result_shapes(self, size: Size) -> Shapes:
        return {"forecast": (), "weights": (size.experts,), "notes": (len(self.columns),)}

    def memo_shapes(self, size: Size) -> Shapes:
        forecasts = "poly", *self.skills, "centre", *self.ridges, "ridges", *self.filters, "best", "plain"
        return {
            **dict.fromkeys((*forecasts, "forecast", "width"), ()),
            **self.result_shapes(size),
            "features": (self._width(size),),
            **prefixed("scale", scale.memo_shapes()),
            **prefixed("history", history.memo_shapes()),
            **prefixed("limits", limits.memo_shapes()),
        }

    def bind(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays) -> Job:
        if (shapes := self.memo_shapes(Size(1, 1, tape.x.shape[1]))).keys() != memo.keys():
            return in_windows(lambda window, whole: self.bind(window, loss, state, whole), tape, shapes, memo)
        sheet = Sheet(*(memo[n] for n in ("centre", "scale.unit", "scale.stress", "scale.pace", "width", "features")))
        poly, weights = blend.of_experts(tape, SQUARE, part("poly", state), memo["poly"])
        return in_turn(
            poly,
            *self._weigh(tape, state, memo, weights),
            *self._describe(tape, sheet, state, memo),
            *self._correct(tape, sheet, state, memo),
            *self._choose(tape, loss, state, memo, weights),
        )

    def _weigh(self, tape: Tape, state: Arrays, memo: Arrays, poly_weights: Floats) -> Iterator[Job]:
        """The centre: ML-Poly, which finds the best mix, blended with the skilled mean, which moves faster."""
        for name, skill in self.skills.items():
            yield skill.bind(tape, part(name, state), memo[name], memo["weights"] if name == "skilled" else None)
        pair = memo["poly"], memo["skilled"]
        centre, shares = blend.of_forecasts(tape, SQUARE, part("centre", state), lambda: pair, memo["centre"])
        yield centre
        yield blend.toward(memo["weights"], poly_weights, shares, tape.first)
        yield scale.bind(tape, memo["centre"], part("scale", state), part("scale", memo))

    def _describe(self, tape: Tape, sheet: Sheet, state: Arrays, memo: Arrays) -> Iterator[Job]:
        places = np.zeros((len(tape.y), 3), dtype=np.int64)
        yield job(batch.locate, tape, places)
        yield history.bind(tape, sheet, places, part("history", state), part("history", memo))
        if self.columns:
            yield covariates.bind(tape, sheet, memo["notes"], history.FEATURES, part("covariates", state))
        mixes = tuple(memo[name] for name in ("poly", *self.skills) if name != "skilled")
        start = history.FEATURES + covariates.EACH * len(self.columns)
        yield experts.bind(tape, sheet, places, mixes, start, part("experts", state))

    def _correct(self, tape: Tape, sheet: Sheet, state: Arrays, memo: Arrays) -> Iterator[Job]:
        ridges = self._ridges(tape)

        def average() -> None:
            memo["ridges"][:] = sum(memo[name] for name in ridges) / len(ridges)

        for name, ridge in ridges.items():
            yield ridge.bind(tape, sheet, memo[name], part(name, state))
        yield average
        for name, (kalman, start) in self.filters.items():
            yield kalman.bind(tape, sheet, memo[start], memo[name], part(name, state))

    def _choose(self, tape: Tape, loss: Loss, state: Arrays, memo: Arrays, poly_weights: Floats) -> Iterator[Job]:
        """The best of the corrections; then, under the user's loss, the best of that and plain ML-Poly."""
        shared, square = tape._replace(learner=tape.series), loss == SQUARE

        def limited(forecast: Floats) -> Floats:
            return np.minimum(np.maximum(forecast, memo["limits.low"]), memo["limits.high"])

        def corrected() -> list[Floats]:
            return [memo["centre"], *(limited(memo[name]) for name in (*self._ridges(tape), *self.filters))]

        def finalists() -> list[Floats]:
            shifted = (limited(memo["best"] + shift * memo["scale.unit"]) for shift in SHIFTS)
            return [memo["poly"], memo["best"]] if square else [memo["plain"], memo["best"], *shifted]

        yield limits.bind(tape, loss.name == "log", part("limits", state), part("limits", memo))
        yield blend.of_forecasts(shared, SQUARE, part("best", state), corrected, memo["best"])[0]
        if not square:
            plain, poly_weights = blend.of_experts(tape, loss, part("plain", state), memo["plain"])
            yield plain
        guard, shares = blend.of_forecasts(shared, loss, part("guard", state), finalists, memo["forecast"])
        yield guard
        yield blend.toward(memo["weights"], poly_weights, shares, tape.first)
