"""Points of the simplex over the experts that exist."""

import math

from fcombine.core.jit import kernel
from fcombine.core.tape import Floats
from fcombine.rules.loop import Learner, Round


@kernel
def exists(learner: Learner, this: Round, k: int) -> bool:
    """Whether expert k is awake now or was in an earlier round."""
    return learner.seen[k] + this.confidence[k] > 0.0


@kernel
def prior_shares(learner: Learner, this: Round, out: Floats) -> None:
    """The prior as a point of the simplex."""
    total = 0.0
    for k in range(len(out)):
        out[k] = learner.prior[k] if exists(learner, this, k) else 0.0
        total += out[k]
    for k in range(len(out)):
        out[k] /= total


@kernel
def joining(learner: Learner, this: Round, started: bool, newcomers: Floats) -> float:
    """Give each newcomer its prior share; until the rule has `started`, all are new. Returns what the others keep."""
    prior_shares(learner, this, newcomers)
    kept = 0.0
    for k in range(len(newcomers)):
        if started and learner.seen[k] > 0.0:
            kept, newcomers[k] = kept + newcomers[k], 0.0
    return kept


@kernel
def project(learner: Learner, this: Round, point: Floats) -> None:
    """Move a point to the nearest one of the simplex, by Michelot's method, which needs no sorting."""
    top = -math.inf
    for k in range(len(point)):
        point[k] = point[k] if exists(learner, this, k) else -math.inf
        top = max(top, point[k])
    # Measured from the top, the answer keeps its digits however far away the point is.
    level, active = -1.0, len(point) + 1.0
    while True:
        total = count = 0.0
        for k in range(len(point)):
            if point[k] - top > level:
                total, count = total + (point[k] - top), count + 1.0
        if not 0.0 < count < active:
            break
        level, active = (total - 1.0) / count, count
    for k in range(len(point)):
        share = point[k] - top - level
        # A crumb left by rounding would take all the weight in a round where the others sleep.
        point[k] = share if share > 1e-12 else 0.0
