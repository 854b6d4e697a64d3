"""Which expert is best, when they are not all awake on the same rows."""

import numpy as np

from fcombine.core.tape import Floats, Ints


def regulars(presence: Floats) -> Ints:
    """The experts awake on more than half as many rows as the most constant one; `presence` is (T, K) in [0, 1]."""
    rows = presence.sum(axis=0)
    return np.flatnonzero(rows > rows.max() / 2)


def rank(losses: Floats, presence: Floats) -> Ints:
    """The experts from best to worst: the regulars, then the others. Both arrays are (T, K); losses may be NaN where
    the presence is 0.

    Two experts are compared only on the rows where both are awake, each weighted by the product of their presences,
    so easy rows flatter nobody. An expert's score is the most that it loses in total to any one regular. An expert
    that loses to none comes first, and where nobody sleeps the order is that of the total loss.
    """
    rivals = regulars(presence)
    weighted = np.where(presence > 0, capped(losses), 0.0) * presence
    deficit = weighted.T @ presence[:, rivals] - presence.T @ weighted[:, rivals]
    # Rounding must not decide whether an expert loses to itself.
    deficit[rivals, np.arange(len(rivals))] = 0.0
    occasional = np.isin(np.arange(losses.shape[1]), rivals, invert=True)
    rows = presence.sum(axis=0)
    return np.lexsort((-rows, deficit.max(axis=1, initial=0.0), occasional, rows == 0))


def capped(losses: Floats) -> Floats:
    """The losses, with infinity replaced by more than all the others together, so that they can be subtracted."""
    infinite = np.isposinf(losses)
    return np.where(infinite, 1 + 2 * np.abs(losses[np.isfinite(losses)]).sum(), losses) if infinite.any() else losses
