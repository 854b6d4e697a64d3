"""Seeded Monte Carlo: the regret of several rules on simulated streams, beside the bounds that they must respect.

The actual is a fair coin, and an expert forecasts its other side when it is to lose. Under absolute loss, weights p
then lose p · ℓ, as in the papers, and a rule that is no weighted mean can take part with nothing given away.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from fcombine.analysis import streams
from fcombine.analysis.oracles import best_switching
from fcombine.analysis.regime import power_law
from fcombine.core.tape import Floats
from fcombine.engine.replay import replay
from fcombine.errors import InputError, unknown
from fcombine.rules import Rule
from fcombine.theory import bounds

KINDS = ("iid", "switching", "adversarial")
ADAPTIVE, LEADER = "adapt-ml-prod", "ftl"
WORST_CASE, TRACKING = "ewa (worst-case rate)", "fixed-share (worst-case rate)"
SECOND_ORDER = {
    ADAPTIVE: "adapt-ml-prod:gradient=false,scale=1",
    "ml-poly": "ml-poly:gradient=false",
    "boa": "boa:gradient=false",
}

_LIMITS = {"rounds": (100, 10**6), "runs": (2, 10**4), "experts": (2, 1000), "switches": (0, 1000), "seed": (0, 2**63)}
_MOST_CELLS = 3 * 10**7
_POOLS, _GAPS = (2, 4, 16, 64), (0.1, 0.2, 0.4)
# Regret has levelled off before this many times (ln K)/α² rounds.
_PATIENCE = 15

Records = list[tuple[Any, ...]]
# Wraps the runs as they finish, to show how far the work is.
Progress = Callable[[Iterable[Records]], Iterable[Records]]


@dataclass(frozen=True)
class Settings:
    """What to simulate: `runs` streams of up to `rounds` rounds, with `rules` beside the papers' own."""

    kind: str
    rounds: int
    runs: int
    experts: int
    gap: float
    switches: int
    seed: int
    rules: Sequence[Rule]

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("stream", self.kind, KINDS)
        for name, (least, most) in _LIMITS.items():
            if not isinstance(value := getattr(self, name), Integral) or not least <= int(value) <= most:
                raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, but it is {value!r}.")
        if (self.kind == "switching") != (self.switches > 0):
            raise InputError("the switching stream needs at least 1 switch, and the other streams take none.")
        if self.kind == "adversarial":
            if self.gap:
                raise InputError("the adversarial stream has no leader, so it takes no gap.")
        elif not isinstance(self.gap, Real) or not 1e-6 <= self.gap <= 1:
            raise InputError(f"gap must be a number from 0.000001 to 1, but it is {self.gap!r}.")
        if self.rounds * self.experts > _MOST_CELLS:
            raise InputError(f"rounds times experts may be at most {_MOST_CELLS:,}; lower one of them.")
        if self.rounds < 20 * (self.switches + 1):
            raise InputError(f"{self.switches} switches need at least {20 * (self.switches + 1):,} rounds.")

    @property
    def horizons(self) -> list[int]:
        """The values of T: 20, 50, 100, 200 and so on, with a few rounds for each leader, and `rounds` itself."""
        first = 4 * (self.switches + 1)
        ladder = (step * 10**power for power in range(1, 6) for step in (2, 5, 10))
        return [*(t for t in ladder if first <= t < self.rounds / 1.3), self.rounds]

    def contestants(self, rounds: int) -> dict[str, Rule | str]:
        """The rules by name. Those at a worst-case rate are tuned to the horizon, so each T is a run of its own."""
        rate = bounds.worst_case_rate(math.log(self.experts), rounds)
        rules: dict[str, Rule | str] = {**SECOND_ORDER, WORST_CASE: f"ewa:eta={rate},gradient=false", LEADER: LEADER}
        if self.kind == "switching":
            rate = bounds.worst_case_rate(bounds.tracking_cost(self.experts, rounds, self.switches), rounds)
            rules[TRACKING] = f"fixed-share:eta={rate},alpha={self.switches / (rounds - 1)},gradient=false"
        # A plain `adapt-ml-prod` of the user's finds its own scale, and is not the one above.
        return rules | {f"{rule} (added)" if str(rule) in rules else str(rule): rule for rule in self.rules}


def regret_table(settings: Settings, progress: Progress = iter) -> pd.DataFrame:
    """A row per rule and horizon: `regret`, the mean over the runs, with its standard `error`, 95th percentile `q95`
    and `worst`; the theory's `bound` on the mean and `bound_95` on the percentile, where it has them; and how the mean
    grows over the last factor of 10 in T, as `exponent` and `growth`.
    """
    records = _monte_carlo(_regret_run, settings, progress)
    runs = pd.DataFrame(records, columns=["rule", "rounds", "regret", "bound"]).groupby(["rule", "rounds"], sort=False)
    table = runs["regret"].agg(regret="mean", error="sem", q95=lambda values: values.quantile(0.95), worst="max")
    table = table.assign(bound=runs["bound"].mean(), bound_95=np.nan).reset_index()
    if settings.kind == "iid":
        a, b = bounds.second_order_constants(settings.experts, table["rounds"])
        table["bound_95"] = np.where(table["rule"] == ADAPTIVE, bounds.iid_probable_bound(settings.gap, a, b), np.nan)
    parts = []
    for _, part in table.groupby("rule", sort=False):
        late = part[part["rounds"] >= settings.rounds / 10]
        growth, exponent = power_law(late["rounds"], late["regret"].to_numpy())
        parts.append(part.assign(exponent=np.nan if exponent is None else exponent, growth=growth))
    return pd.concat(parts, ignore_index=True)


def scaling_table(settings: Settings, progress: Progress = iter) -> pd.DataFrame:
    """Where the regret of each second-order rule levels off on i.i.d. streams, for several K and α.

    `difficulty` is (ln K)/α, and `ratio` the regret divided by it.
    """
    records = _monte_carlo(_scaling_run, settings, progress)
    keys = ["rule", "experts", "gap", "rounds"]
    runs = pd.DataFrame(records, columns=[*keys, "regret"]).groupby(keys, sort=False)["regret"]
    table = runs.agg(regret="mean", error="sem").reset_index()
    difficulty = np.log(table["experts"]) / table["gap"]
    return table.assign(difficulty=difficulty, ratio=table["regret"] / difficulty)


def _monte_carlo(play: Callable[[Settings, int], Records], settings: Settings, progress: Progress) -> Records:
    """Every run's records. Each run has its own seed, so the number of threads changes nothing."""
    from joblib import Parallel, delayed

    def runs() -> Iterator[Records]:
        # The first runs alone, so that no two threads compile the same rule.
        yield play(settings, 0)
        yield from Parallel(-1, backend="threading", return_as="generator")(
            map(partial(delayed(play), settings), range(1, settings.runs))
        )

    return [record for records in progress(runs()) for record in records]


def _regret_run(settings: Settings, run: int) -> Records:
    """Each rule's regret at each horizon, and its bound or NaN."""
    records: Records = []
    for rounds in settings.horizons:
        # The horizons share their random numbers, which keeps noise out of the shape of a curve.
        rng = np.random.default_rng([settings.seed, run])
        losses, comparator = _stream(settings, rounds, rng)
        for name, suffered in _suffered(settings.contestants(rounds), losses, rng):
            excess = suffered - comparator
            records.append((name, rounds, excess.sum(), _bound(settings, name, excess)))
    return records


def _scaling_run(settings: Settings, run: int) -> Records:
    records: Records = []
    rng = np.random.default_rng([settings.seed, run])
    for experts, gap in itertools.product(_POOLS, _GAPS):
        rounds = math.ceil(_PATIENCE * math.log(experts) / gap**2)
        losses = streams.iid(rng, rounds, experts, gap)
        for name, suffered in _suffered(SECOND_ORDER, losses, rng):
            records.append((name, experts, gap, rounds, (suffered - losses[:, -1]).sum()))
    return records


def _stream(settings: Settings, rounds: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The experts' losses, and those that regret is measured against."""
    if settings.kind == "iid":
        losses = streams.iid(rng, rounds, settings.experts, settings.gap)
        return losses, losses[:, -1]
    if settings.kind == "switching":
        losses = streams.switching(rng, rounds, settings.experts, settings.gap, settings.switches)
        return losses, best_switching(np.zeros(rounds), losses, "absolute", settings.switches).forecast
    losses = streams.adversarial(rng, rounds, settings.experts)
    return losses, losses[:, losses.sum(axis=0).argmin()]


def _suffered(
    rules: Mapping[str, Rule | str], losses: Floats, rng: np.random.Generator
) -> Iterator[tuple[str, Floats]]:
    """Each rule's loss in each round."""
    y = 1.0 * rng.integers(2, size=len(losses))
    forecasts = np.abs(y[:, None] - losses)
    for name, rule in rules.items():
        yield name, np.abs(y - replay(y, forecasts, rule, "absolute").forecast)


def _bound(settings: Settings, name: str, excess: Floats) -> float:
    rounds, experts = len(excess), settings.experts
    if name == TRACKING:
        return bounds.worst_case_bound(bounds.tracking_cost(experts, rounds, settings.switches), rounds)
    # The other bounds are against one expert, not a sequence.
    if settings.kind == "switching" or name not in (ADAPTIVE, WORST_CASE):
        return math.nan
    if name == WORST_CASE:
        return bounds.worst_case_bound(math.log(experts), rounds)
    a, b = bounds.second_order_constants(experts, rounds)
    if settings.kind == "iid":
        return float(bounds.iid_expected_bound(settings.gap, a, b))
    return float(bounds.second_order_bound(excess @ excess, a, b))
