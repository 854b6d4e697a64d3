"""Simulated experts. Each stream is (T, K) losses of 0 or 1, the setting in which the bounds are stated."""

import numpy as np

from fcombine.core.tape import Floats, Ints


def leading(rng: np.random.Generator, leaders: Ints, experts: int, gap: float) -> Floats:
    """Independent coins. Each round's leader loses with chance (1 − gap)/2, and every other expert with (1 + gap)/2."""
    chance = np.where(np.arange(experts) == leaders[:, None], 1 - gap, 1 + gap) / 2
    return (rng.random(chance.shape) < chance).astype(float)


def iid(rng: np.random.Generator, rounds: int, experts: int, gap: float) -> Floats:
    """The last expert leads throughout; a rule that breaks ties towards the first gets no help from that."""
    return leading(rng, np.full(rounds, experts - 1), experts, gap)


def switching(rng: np.random.Generator, rounds: int, experts: int, gap: float, switches: int) -> Floats:
    """The lead passes to the next expert `switches` times, at even intervals."""
    return leading(rng, np.arange(rounds) * (switches + 1) // rounds % experts, experts, gap)


def adversarial(rng: np.random.Generator, rounds: int, experts: int) -> Floats:
    """Coins choose who loses a round, and the others lose the next, so whoever is ahead is about to lose."""
    losers = rng.random(((rounds + 1) // 2, experts)) < 0.5
    return np.stack([losers, ~losers], axis=1, dtype=float).reshape(-1, experts)[:rounds]
