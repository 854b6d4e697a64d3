"""Online ridge regression.

The regression is of y minus the prior's forecast, on features that equal the forecasts while every expert is awake. A
sleeper stands at the mean of those awake. A newcomer's feature is its distance from that mean, so the zeros in its past
say that it stood there too, and it can earn weight at once.

Each penalty keeps the factors of its normal equations, UᵀDU, and takes in a row by Gentleman's rotations in O(K²).
Updating the inverse instead loses every digit when forecasts near 1e7 differ in the third place.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.core.jit import kernel
from fcombine.core.lanes import lanes, summed
from fcombine.core.tape import Floats
from fcombine.errors import InputError
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.families import ForgetfulRule, refuse_quantiles, require_positive
from fcombine.rules.hedge import grid_room, grid_share, grid_update
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import gap
from fcombine.rules.simplex import exists

FORGETTING, TUNED, PENALTIES = range(3)
ROUNDS, SQUARES, UNIT, GRID = range(4)
# Who was there at the start, and how much of the penalty each coefficient has had; then three rows for each penalty.
FOUNDER, HELD, SOLUTIONS = range(3)
DIAGONAL, SOLVED, THETA = range(3)
# In units of the experts' mean square error.
GRID_PENALTIES = (1.0, 10.0, 1e2, 1e3, 1e4)


@kernel
def _features(learner: Learner, this: Round, out: Floats) -> tuple[float, float]:
    """Fill the features. Returns the prior's forecast and the total confidence."""
    trust = moment = mass = base = 0.0
    for k in lanes(len(out)):
        trust += this.confidence[k]
        moment += this.confidence[k] * this.x[k]
        mass += learner.prior[k] * this.confidence[k]
        base += learner.prior[k] * this.confidence[k] * this.x[k]
    mean = summed(moment) / summed(trust)
    for k in lanes(len(out)):
        out[k] = this.confidence[k] * gap(this.x[k], mean) + learner.experts[FOUNDER][k] * mean
    return summed(base) / summed(mass), summed(trust)


@kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in lanes(len(a)):
        total += a[k] * b[k]
    return summed(total)


@kernel
def forecast(learner: Learner, this: Round) -> float:
    features, mixed = learner.work[0], learner.work[1]
    base, trust = _features(learner, this, features)
    for k in lanes(len(mixed)):
        mixed[k] = 0.0
    for j in range(len(this.notes)):
        coefficients, share = learner.experts[SOLUTIONS + 3 * j + THETA], grid_share(learner.scalars[GRID:], j)
        this.notes[j] = base + _dot(coefficients, features)
        for k in lanes(len(mixed)):
            mixed[k] += share * coefficients[k]
    on_mean = (_dot(mixed, learner.experts[FOUNDER]) - _dot(mixed, this.confidence)) / trust
    mass = _dot(learner.prior, this.confidence)
    for k in lanes(len(mixed)):
        this.weights[k] = this.confidence[k] * (learner.prior[k] / mass + mixed[k] + on_mean)
    return base + _dot(mixed, features)


@kernel
def _take_in(upper: Floats, diagonal: Floats, solved: Floats, row: Floats, target: float, weight: float) -> None:
    """Add weight · (target − θ·row)² to the sum of squares. The row is used up."""
    for i in range(len(row)):
        lead, row[i] = row[i], 0.0
        if weight * lead * lead > 0.0:
            grown, line = diagonal[i] + weight * lead * lead, upper[i]
            cosine, sine = diagonal[i] / grown, weight * lead / grown
            diagonal[i], weight = grown, weight * cosine
            for k in lanes(len(row)):
                line[k], row[k] = cosine * line[k] + sine * row[k], row[k] - lead * line[k]
            solved[i], target = cosine * solved[i] + sine * target, target - lead * solved[i]


@kernel
def _penalty_unit(learner: Learner, this: Round, y: float) -> float:
    """The experts' mean square error, brought up to date when it has doubled, since that costs O(K³)."""
    scalars, kept = learner.scalars, learner.settings[FORGETTING]
    squares = trust = 0.0
    for k in range(len(this.x)):
        squares += this.confidence[k] * gap(this.x[k], y) ** 2
        trust += this.confidence[k]
    if squares > 0.0:
        scalars[ROUNDS], scalars[SQUARES] = kept * scalars[ROUNDS] + 1.0, kept * scalars[SQUARES] + squares / trust
        if kept < 1.0 or scalars[SQUARES] > 2.000001 * scalars[UNIT] * scalars[ROUNDS]:
            scalars[UNIT] = scalars[SQUARES] / scalars[ROUNDS]
    return scalars[UNIT]


@kernel
def update(learner: Learner, this: Round, y: float, f: float) -> None:
    features, row, held, kept = learner.work[0], learner.work[1], learner.experts[HELD], learner.settings[FORGETTING]
    if learner.scalars[UNIT] == 0.0:
        for i in range(len(row)):
            learner.experts[FOUNDER, i] = exists(learner, this, i)
    if learner.settings[TUNED] == 0.0:
        learner.scalars[UNIT] = 1.0
    elif _penalty_unit(learner, this, y) == 0.0:
        return
    unit, (base, _) = learner.scalars[UNIT], _features(learner, this, features)
    for j in range(len(this.notes)):
        upper, first = learner.pairs[j], SOLUTIONS + 3 * j
        diagonal, solved = learner.experts[first + DIAGONAL], learner.experts[first + SOLVED]
        for k in lanes(len(row)):
            diagonal[k] *= kept
        # A penalty is a row that asks for one coefficient to be 0; the round's own row comes last.
        for i in range(len(row) + 1):
            actual = i == len(row)
            if actual or (kept * held[i] < unit and exists(learner, this, i)):
                for k in lanes(len(row)):
                    row[k] = features[k] if actual else 0.0
                weight = 1.0
                if not actual:
                    row[i], weight = 1.0, learner.settings[PENALTIES + j] * (unit - kept * held[i])
                _take_in(upper, diagonal, solved, row, y - base if actual else 0.0, weight)
        coefficients = learner.experts[first + THETA]
        for i in range(len(row) - 1, -1, -1):
            if diagonal[i] > 0.0:
                coefficients[i] = solved[i] - _dot(upper[i], coefficients)
    for i in range(len(row)):
        held[i] = max(kept * held[i], unit) if exists(learner, this, i) else 0.0
    grid_update(learner.scalars[GRID:], this.notes, learner.loss, y, kept)


@dataclass(frozen=True, kw_only=True)
class Ridge(ForgetfulRule):
    """Ridge regression on the experts; its weights may have any sign and any sum.

    w minimises Σ (y − w·x)² + penalty · ‖w − prior‖² over the past. If `penalty` is left out, a grid of multiples of
    the experts' mean square error runs side by side, and AdaHedge weighs them by their losses. A round takes O(K²), or
    O(K³) with forgetting, which discounts the squares and keeps the penalty whole.
    """

    penalty: float | None = None

    name = "ridge"
    forecast = forecast
    update = update

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "penalty")

    def check(self, loss: Loss) -> None:
        refuse_quantiles(self, loss)
        if loss.name == "log":
            raise InputError("rule 'ridge' may forecast outside 0 to 1, which the log loss forbids; use aggregating.")

    @property
    def _penalties(self) -> tuple[float, ...]:
        return GRID_PENALTIES if self.penalty is None else (self.penalty,)

    def layout(self) -> Layout:
        count = len(self._penalties)
        return Layout(scalars=GRID + grid_room(count), experts=SOLUTIONS + 3 * count, pairs=count, work=2, notes=count)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.forgetting, self.penalty is None, *self._penalties)
