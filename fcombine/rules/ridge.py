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
from fcombine.core.tape import Floats
from fcombine.errors import InputError
from fcombine.losses import Loss
from fcombine.rules.base import Layout
from fcombine.rules.families import ForgetfulRule, refuse_quantiles, require_positive
from fcombine.rules.hedge import grid_room, grid_share, grid_update
from fcombine.rules.loop import Learner, Round
from fcombine.rules.mixing import gap, mix
from fcombine.rules.simplex import exists

FORGETTING, TUNED, PENALTIES = range(3)
ROUNDS, SQUARES, UNIT, GRID = range(4)
# After these, the experts' rows hold each penalty's right-hand side and coefficients. D is on the diagonal of U.
FOUNDER, HELD, SOLUTIONS = range(3)
# In units of the experts' mean square error.
GRID_PENALTIES = (1.0, 10.0, 1e2, 1e3, 1e4)


@kernel
def _features(learner: Learner, this: Round, out: Floats) -> tuple[float, float]:
    """Fill the features. Returns the prior's forecast and the total confidence."""
    trust = mean = mass = base = 0.0
    for k in range(len(out)):
        trust += this.confidence[k]
        mean += this.confidence[k] * this.x[k]
        mass += learner.prior[k] * this.confidence[k]
        base += learner.prior[k] * this.confidence[k] * this.x[k]
    mean /= trust
    for k in range(len(out)):
        out[k] = this.confidence[k] * gap(this.x[k], mean) + learner.experts[FOUNDER, k] * mean
    return base / mass, trust


@kernel
def forecast(learner: Learner, this: Round) -> float:
    features, mixed = learner.work[0], learner.work[1]
    base, trust = _features(learner, this, features)
    for k in range(len(mixed)):
        this.weights[k], mixed[k] = learner.prior[k] * this.confidence[k], 0.0
    combined = mix(this)
    for j in range(len(this.notes)):
        coefficients, share = learner.experts[SOLUTIONS + 2 * j + 1], grid_share(learner.scalars[GRID:], j)
        shift = 0.0
        for k in range(len(mixed)):
            shift += coefficients[k] * features[k]
            mixed[k] += share * coefficients[k]
        this.notes[j] = base + shift
        combined += share * shift
    on_mean = 0.0
    for k in range(len(mixed)):
        on_mean += mixed[k] * (learner.experts[FOUNDER, k] - this.confidence[k])
    for k in range(len(mixed)):
        this.weights[k] += this.confidence[k] * (mixed[k] + on_mean / trust)
    return combined


@kernel
def _take_in(factors: Floats, solved: Floats, row: Floats, target: float, weight: float) -> None:
    """Add weight · (target − θ·row)² to the sum of squares. The row is used up."""
    for i in range(len(row)):
        lead = row[i]
        grown = factors[i, i] + weight * lead * lead
        if lead != 0.0 and weight > 0.0 and grown > 0.0:
            cosine, sine = factors[i, i] / grown, weight * lead / grown
            factors[i, i], weight = grown, weight * cosine
            # Slices let the loop count from 0, which it must to be vectorised.
            upper, rest = factors[i, i + 1 :], row[i + 1 :]
            for k in range(len(rest)):
                upper[k], rest[k] = cosine * upper[k] + sine * rest[k], rest[k] - lead * upper[k]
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
        for k in range(len(row)):
            learner.experts[FOUNDER, k] = exists(learner, this, k)
    if learner.settings[TUNED] == 0.0:
        learner.scalars[UNIT] = 1.0
    elif _penalty_unit(learner, this, y) == 0.0:
        return
    unit, (base, _) = learner.scalars[UNIT], _features(learner, this, features)
    for j in range(len(this.notes)):
        factors, solved = learner.pairs[j], learner.experts[SOLUTIONS + 2 * j]
        for k in range(len(row)):
            factors[k, k] *= kept
        # A penalty is a row that asks for one coefficient to be 0; the round's own row comes last.
        for k in range(len(row) + 1):
            actual = k == len(row)
            if actual or (kept * held[k] < unit and exists(learner, this, k)):
                for i in range(len(row)):
                    row[i] = features[i] if actual else 1.0 * (i == k)
                weight = 1.0 if actual else learner.settings[PENALTIES + j] * (unit - kept * held[k])
                _take_in(factors, solved, row, y - base if actual else 0.0, weight)
        coefficients = learner.experts[SOLUTIONS + 2 * j + 1]
        for i in range(len(row) - 1, -1, -1):
            upper, later, explained = factors[i, i + 1 :], coefficients[i + 1 :], 0.0
            for k in range(len(later)):
                explained += upper[k] * later[k]
            coefficients[i] = solved[i] - explained
    for k in range(len(row)):
        held[k] = max(kept * held[k], unit) if exists(learner, this, k) else 0.0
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
        return Layout(scalars=GRID + grid_room(count), experts=SOLUTIONS + 2 * count, pairs=count, work=2, notes=count)

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return (self.forgetting, self.penalty is None, *self._penalties)
