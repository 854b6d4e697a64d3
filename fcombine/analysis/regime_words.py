"""The verdict of the regime analysis, in plain sentences."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fcombine.analysis.regime import Regime

_FINDINGS = {
    "iid": "The losses look independent from round to round, with no change of leader or gap. Second-order rules "
    "(adapt-ml-prod, ml-poly, boa) suit such data: where one expert leads, their regret levels off.",
    "autocorrelated": "The losses are autocorrelated, so they are not i.i.d., but there is no clear change of leader. "
    "Second-order rules (ml-poly, boa) keep their worst-case guarantees, and a rule that corrects from recent errors "
    "(auto) may do better.",
    "drifting": "No rival clearly takes the lead, but the gap changes over time, so the losses are not i.i.d. "
    "Second-order rules (ml-poly, boa) suit such data; try one that forgets (auto, fixed-share) beside them.",
    "switching": "The leader changes, so the losses are not i.i.d. Rules that forget or share weight (fixed-share, "
    "auto) suit such data, and the best switching sequence is the fairer benchmark.",
    "undetermined": "Too few rounds are shared by the leader and a rival to tell what kind of stream this is. "
    "With so little to learn from, the plain mean is hard to beat.",
}
_GROWTH = {
    "negative": "The rule ends level with or ahead of every regular expert.",
    "flat": "The rule's regret has levelled off.",
    "sqrt": "The rule's regret grows about like √T, so its cost per round fades.",
    "linear": "The rule's regret grows about linearly: it is not catching up with the best expert.",
}


def verdict(regime: Regime) -> tuple[str, ...]:
    """The kind of stream and the rules for it, then the leader, the rule's regret and the theory's bound."""
    if regime.runner_up is None:
        sentences = [f"No other regular expert differs from {regime.leader}, so there is no contest to analyse."]
    else:
        sentences = [_FINDINGS[regime.kind], _leader(regime)]
    if regime.upset:
        rival, start, stop = regime.upset
        sentences.append(f"{rival} was ahead of {regime.leader} from about round {start + 1:,} to {stop:,}.")
    if regime.growth:
        sentences.append(_GROWTH[regime.growth])
    if regime.plateau is not None and regime.kind != "undetermined":
        sentences.append(_plateau(regime, regime.plateau))
    return tuple(sentences)


def _leader(regime: Regime) -> str:
    low, high = regime.gap_interval
    lead = f"Over {regime.rounds:,} round{'s' * (regime.rounds != 1)}"
    if regime.gap <= 0:
        return f"{lead}, no expert beats all the others; {regime.leader} comes closest."
    interval = f" (95% interval {_figure(low)} to {_figure(high)})" if np.isfinite(low) else ""
    luck = "" if low > 0 else ", which could be luck"
    return f"{lead}, {regime.leader} leads {regime.runner_up} by {_figure(regime.gap)} a round{interval}{luck}."


def _plateau(regime: Regime, plateau: float) -> str:
    premise = "With this gap, theory caps" if regime.kind == "iid" else "If the losses were i.i.d., theory would cap"
    claim = f"{premise} the expected regret of adapt-ml-prod:gradient=false at {_figure(plateau)}"
    if regime.vacuous:
        return f"{claim}; that is vacuous here, as even following each round's worst expert would cost less."
    return f"{claim}."


def _figure(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1e3 <= abs(rounded) < 1e9 else f"{rounded:.3g}"
