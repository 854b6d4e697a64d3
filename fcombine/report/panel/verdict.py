"""A panel's verdict, in plain sentences computed from the run."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fcombine.report import text
from fcombine.report.panel.scoring import CAP, STRETCHES
from fcombine.report.verdict import Verdict, in_words, provisos

if TYPE_CHECKING:
    from fcombine.report.panel.result import PanelReport

_SAME, _WORST_NAMED = 0.05, 3


def verdict(report: "PanelReport") -> Verdict:
    """How the first rule did against each series' best expert, one expert for all, the plain mean and outside ones."""
    tests = {row.name: row for row in report.comparisons.itertuples()}
    best = next(row for row in tests.values() if row.kind == "oracle")
    rivals = {best.name: "each series' own best expert, chosen in hindsight"}
    rivals |= {name: f"the outside forecast {name}" for name in report.setup.outside}
    rivals |= {report.expert: f"the best single expert for all series, {report.expert}", report.mean: "the plain mean"}
    sentences = [f"Against {rival}: {_evidence(tests[name])}" for name, rival in rivals.items() if name in tests]
    sentences += [*_which_rule(report, tests), *_worst(report)]
    return Verdict(*_headline(report, best, tests), sentences, _cautions(report))


def _sure(test: Any) -> bool:
    return bool(test.change_low > 0 or test.change_high < 0)


def _headline(report: "PanelReport", best: Any, tests: dict[str, Any]) -> tuple[str, str]:
    rule, count = report.rule, len(report.by_series)
    own = report.scores[report.scores["name"] == rule]
    if broken := int((~np.isfinite(own["loss"])).sum()):
        return f"Combining with {rule} failed: its loss is infinite in {broken:,} of {count:,} series.", "bad"
    amount = in_words(best.change)
    fact = (
        f"across {count:,} series, {rule}'s {report.setup.metric_name} is {amount} "
        f"{'as' if 'same' in amount else 'than'} that of each one's best expert"
    )
    if (report.regret["kind"] == "expert").sum() == 1:
        return f"There is only one expert, so nothing to combine: {fact}.", "unsure"
    if best.change <= -_SAME:
        if not _sure(best):
            return f"Combining may have helped: {fact}, but that could be luck.", "unsure"
        outdone = report.mean in tests and tests[report.mean].change >= _SAME
        return f"Combining helped: {fact}{', but the plain mean did better still' * outdone}.", "good"
    # In short series, the best of several experts is largely the luckiest, whom nobody could have picked.
    if (single := tests[report.expert]).change <= -_SAME and _sure(single):
        return f"Combining beat any one expert used throughout, but not hindsight: {fact}.", "unsure"
    luck = "" if _sure(best) or "same" in amount else ", though that could be luck"
    return f"Combining did not help: {fact}{luck}.", "bad" if _sure(best) and best.change >= _SAME else "unsure"


def _evidence(test: Any) -> str:
    if math.isnan(test.change):
        return "they cannot be compared."
    interval = ""
    if test.change and math.isfinite(test.change_high):
        interval = f" (95% interval {text.change(test.change_low)} to {text.change(test.change_high)})"
    ties = f", and level in {test.ties:,}" if test.ties else ""
    return f"{in_words(test.change)}{interval}; better in {test.wins:,} of {test.series:,} series{ties}."


def _which_rule(report: "PanelReport", tests: dict[str, Any]) -> list[str]:
    rules = list(report.regret["name"][report.regret["kind"] == "rule"])
    if rules[0] == report.rule or tests[rules[0]].change < _SAME:
        return ["No other rule that was tried did better."] if rules[1:] else []
    picked = f"The best rule in hindsight was {rules[0]}; picking it after the fact flatters it."
    return [f"{picked} Against it, {report.rule} was {_evidence(tests[rules[0]])}"]


def _worst(report: "PanelReport") -> list[str]:
    worst = report.by_series[: min(_WORST_NAMED, len(report.by_series) // 2)]
    named = [f"{text.shortened(row.unique_id, 40)} ({text.change(row.change)})" for row in worst.itertuples()]
    return [f"Against their best expert, it did worst in the series {text.series(named)}."] if named else []


def _cautions(report: "PanelReport") -> list[str]:
    setup, cautions = report.setup, []
    if skipped := len(report.skipped):
        total = skipped + len(report.by_series)
        cautions.append(f"Left out: {skipped:,} of {total:,} series. tables/left_out.csv says why.")
    ratios = 1 + report.by_series["change"] / 100
    if capped := int(((ratios > CAP) | (ratios < 1 / CAP)).sum()):
        cautions.append(
            f"In {capped:,} series, one of {report.rule} and the best expert has over {CAP:g} times the other's error. "
            f"The means count that as {CAP:g} times."
        )
    if not report.over_time:
        cautions.append(
            f"Most series have under {STRETCHES} forecast origins, so the intervals take the series as independent. "
            "If they share their weather or their shocks, the intervals are too narrow."
        )
    outside = [name for name in setup.outside if name in set(report.regret["name"])]
    return cautions + provisos(report.rule, report.issued, setup, outside, len(report.set_aside))
