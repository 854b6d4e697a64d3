"""What kind of stream the experts' losses are, and so which family of rules suits them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fcombine.analysis import regime_evidence
from fcombine.analysis.ranking import capped, rank, regulars
from fcombine.analysis.regime_evidence import NOTHING, Finding
from fcombine.analysis.regime_words import verdict
from fcombine.analysis.significance import ROUNDING, diebold_mariano
from fcombine.core.tape import Floats
from fcombine.errors import InputError
from fcombine.theory import bounds

Kind = Literal["iid", "autocorrelated", "drifting", "switching", "undetermined"]
Growth = Literal["negative", "flat", "sqrt", "linear"]

FEWEST_ROUNDS = 30
# Together they call an i.i.d. stream something else at most 3.5% of the time.
_LEVELS = {"dependence": 0.01, "gap change": 0.005, "leader change": 0.02}
_CLOSEST_RIVALS = 3
_PLOTTED_LAGS = 30


class Upset(NamedTuple):
    """A rival that was clearly ahead of the leader in rounds `start` to `stop` − 1."""

    rival: str
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Regime:
    """The kind of stream, the evidence for it, and a verdict in sentences. Figures are in the losses' own units.

    `gap` is the runner-up's mean loss minus the leader's on the rounds that they share, with its 95% interval. `tests`
    has a row each for dependence, a change of gap and a change of leader. `plateau` bounds the expected regret of
    `adapt-ml-prod:gradient=false` if the losses are i.i.d. with that gap, and `plateau_probable` its regret with
    probability 95%. `vacuous` says that `plateau` is above `worst_regret`, that of following the worst expert of each
    round. `exponent` is the p for which the rule's regret grows like T^p.

    To plot: `lead` (T,) is the runner-up's cumulative loss minus the leader's; `autocorrelation` is that of the ranks
    of their difference from lag 1; `regret` (T,) is the rule's, against the best regular expert so far.
    """

    kind: Kind
    rounds: int
    leader: str
    runner_up: str | None = None
    gap: float = np.nan
    gap_interval: tuple[float, float] = (np.nan, np.nan)
    tests: pd.DataFrame = field(default_factory=lambda: _table({}), repr=False)
    upset: Upset | None = None
    growth: Growth | None = None
    exponent: float | None = None
    plateau: float | None = None
    plateau_probable: float | None = None
    worst_regret: float | None = None
    lead: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    autocorrelation: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    regret: Floats | None = field(default=None, repr=False)

    @property
    def vacuous(self) -> bool:
        return self.plateau is not None and self.worst_regret is not None and self.plateau >= self.worst_regret

    @property
    def verdict(self) -> tuple[str, ...]:
        return verdict(self)

    def summary(self) -> str:
        """The verdict as one paragraph."""
        return " ".join(self.verdict)


def analyse_regime(
    losses: ArrayLike, names: Sequence[str] | None = None, rule_loss: ArrayLike | None = None, horizon: int = 1
) -> Regime:
    """Find the leader and its gap, and test whether the losses are i.i.d.

    `losses` is (T, K), a row per forecast origin in order of time, with NaN for asleep. `rule_loss` (T,) is a rule's
    loss in the same rounds, and `horizon` the number of origins over which forecasts overlap. Only regular experts,
    awake in more than half as many rounds as the most constant one, can lead or challenge.

    >>> rng = np.random.default_rng(0)
    >>> regime = analyse_regime(rng.random((500, 3)) + [0.2, 0.0, 0.3], ["a", "b", "c"])
    >>> regime.kind, regime.leader, regime.runner_up
    ('iid', 'b', 'a')
    """
    losses, labels, rule = _checked(losses, names, rule_loss)
    awake = ~np.isnan(losses)
    regular = regulars(1.0 * awake)
    leader = int(rank(losses, 1.0 * awake)[0])
    regime = Regime("undetermined", int(awake.any(axis=1).sum()), labels[leader], lead=np.zeros(len(losses)))
    if rule is not None:
        regret = np.nancumsum(rule[:, None] - losses[:, regular], axis=0).max(axis=1)
        growth, exponent = regret_growth(regret[~np.isnan(rule)])
        regime = replace(regime, regret=regret, growth=growth, exponent=exponent)

    excess = losses[:, regular] - losses[:, [leader]]
    excess[np.abs(excess) <= ROUNDING * np.abs(losses[:, [leader]])] = 0.0
    # The leader and its copies are no rivals.
    rivals = {int(k): column for k, column in zip(regular, excess.T, strict=True) if np.nan_to_num(column).any()}
    if not rivals:
        return regime
    closest = sorted(rivals, key=lambda k: np.nanmean(rivals[k]))
    gap = diebold_mariano(losses[:, closest[0]], losses[:, leader], horizon)
    regime = replace(
        regime,
        runner_up=labels[closest[0]],
        gap=gap.difference,
        gap_interval=(gap.low, gap.high),
        lead=np.nancumsum(rivals[closest[0]]),
    )
    tested = {labels[k]: rivals[k] for k in closest if np.count_nonzero(~np.isnan(rivals[k])) >= FEWEST_ROUNDS}
    if tested:
        regime = _tested(regime, list(tested.items()), losses[awake[:, leader]])
    return _with_plateau(regime, losses[awake[:, leader]], leader) if regime.gap > 0 else regime


def regret_growth(regret: Floats) -> tuple[Growth | None, float | None]:
    """How a path of cumulative regret grows, and the slope of its running maximum on log-log axes.

    The slope is fitted after the first eighth of the rounds, which any rule spends learning. Under 1/4 is flat and over
    3/4 linear. A path that ends at or below zero is negative: the rule won.
    """
    if len(regret) < FEWEST_ROUNDS:
        return None, None
    if regret[-1] <= 0:
        return "negative", None
    rounds = np.unique(np.geomspace(len(regret) / 8, len(regret), 50).round().astype(int))
    peaks = np.maximum.accumulate(regret)[rounds - 1]
    return power_law(rounds, peaks)


def power_law(rounds: ArrayLike, regret: Floats) -> tuple[Growth, float | None]:
    """The p for which regret is nearest to a multiple of T^p, and its name."""
    if regret[-1] <= 0:
        return "negative", None
    exponent = float(np.polyfit(np.log(rounds), np.log(np.maximum(regret, regret[-1] / 64)), 1)[0])
    return "flat" if exponent < 0.25 else "sqrt" if exponent < 0.75 else "linear", max(exponent, 0.0)


def _checked(
    losses: ArrayLike, names: Sequence[str] | None, rule_loss: ArrayLike | None
) -> tuple[Floats, list[str], Floats | None]:
    table = np.asarray(losses, dtype=np.float64)
    if table.ndim != 2 or np.isnan(table).all():
        raise InputError(f"the regime analysis needs losses of shape (T, K), not all missing; got shape {table.shape}.")
    labels = [str(name) for name in (getattr(losses, "columns", range(table.shape[1])) if names is None else names)]
    if len(labels) != table.shape[1]:
        raise InputError(f"there are {table.shape[1]} columns of losses but {len(labels)} names.")
    rule = None if rule_loss is None else capped(np.asarray(rule_loss, dtype=np.float64))
    if rule is not None and rule.shape != table.shape[:1]:
        raise InputError(f"the rule's loss must have one value for each of the {len(table)} rounds, not {rule.shape}.")
    return capped(table), labels, rule


def _tested(regime: Regime, rivals: list[tuple[str, Floats]], losses: Floats) -> Regime:
    """Run the three tests. `rivals` holds each one's loss minus the leader's, the closest first."""
    from statsmodels.tsa.stattools import acf

    ranked, upsets = [], []
    for name, excess in rivals:
        rounds = np.flatnonzero(~np.isnan(excess))
        ranked.append(regime_evidence.scores(excess[rounds]))
        finding, start, stop = regime_evidence.upset(excess[rounds], ranked[-1], len(rivals))
        upsets.append((finding, Upset(name, int(rounds[start]), int(rounds[stop - 1]) + 1)))
    change, upset = min(upsets, key=lambda pair: (pair[0].p_value, -pair[0].statistic))
    typical = regime_evidence.scores(np.nanmean(losses, axis=1))
    tests = _table(
        {
            "dependence": regime_evidence.dependence([typical, *ranked[:_CLOSEST_RIVALS]]),
            "gap change": regime_evidence.gap_change(ranked[0]),
            "leader change": change,
        }
    )
    dependent, drifting, switching = tests["rejected"]
    kind: Kind = "switching" if switching else "drifting" if drifting else "autocorrelated" if dependent else "iid"
    lags = min(_PLOTTED_LAGS, len(ranked[0]) // 4)
    autocorrelation = acf(ranked[0], nlags=lags)[1:] if ranked[0].any() else np.zeros(lags)
    return replace(regime, kind=kind, tests=tests, upset=upset if switching else None, autocorrelation=autocorrelation)


def _table(findings: dict[str, Finding]) -> pd.DataFrame:
    table = pd.DataFrame([findings.get(name, NOTHING) for name in _LEVELS], index=pd.Index(list(_LEVELS), name="test"))
    if not findings:
        table[:] = np.nan
    return table.assign(rejected=table["p_value"] < list(_LEVELS.values()))


def _with_plateau(regime: Regime, losses: Floats, leader: int) -> Regime:
    """The i.i.d. bounds, with the widest spread between experts in one round standing in for the losses' range."""
    worst = np.nanmax(losses, axis=1)
    scale = float((worst - np.nanmin(losses, axis=1)).max())
    a, b = bounds.second_order_constants(np.count_nonzero(~np.isnan(losses).all(axis=0)), len(losses))
    return replace(
        regime,
        plateau=scale * float(bounds.iid_expected_bound(regime.gap / scale, a, b)),
        plateau_probable=scale * float(bounds.iid_probable_bound(regime.gap / scale, a, b)),
        worst_regret=float((worst - losses[:, leader]).sum()),
    )
