"""The verdict, in plain sentences computed from the run."""

import math
from typing import Any, NamedTuple

import numpy as np

from fcombine.report import text
from fcombine.report.comparisons import SIZE
from fcombine.report.findings import Findings, best_rule
from fcombine.report.setup import Setup
from fcombine.report.sheet import Sheet

_FEW_ORIGINS = 50


class Verdict(NamedTuple):
    """The answer, the sentences that bear it out, and what limits it. `tone` is `good`, `unsure` or `bad`."""

    headline: str
    tone: str
    sentences: list[str]
    cautions: list[str]


def verdict(sheet: Sheet, findings: Findings) -> Verdict:
    """How the first rule did against the best expert, the plain mean and each outside forecast."""
    tests = {row.name: row for row in findings.significance.itertuples()}
    regret = findings.regret.set_index("name")
    rule, setup = sheet.rule, sheet.setup
    if not math.isfinite(regret.loc[rule, "loss"]):
        headline = f"Combining with {rule} failed: its loss is infinite."
        return Verdict(headline, "bad", _which_rule(sheet, findings, tests), _cautions(sheet))
    score = f"{text.number(regret.loc[rule, setup.metric])} {setup.metric_unit}".strip()
    rows = text.count(len(sheet.y), "forecast")
    sentences = [
        f"The {setup.metric_name} of {rule} was {score} over {rows}, each combined before its actual was known."
    ]
    sentences += [_against(sheet, tests[name], int(regret.loc[name, "n"])) for name in sheet.benchmarks]
    return Verdict(*_headline(sheet, tests), sentences + _which_rule(sheet, findings, tests), _cautions(sheet))


def _sure(test: Any) -> bool:
    return bool(test.p_holm < SIZE or math.isinf(test.difference))


def in_words(change: float) -> str:
    if abs(change) < 0.05:
        return "the same" if change == 0 else "practically the same"
    return (
        f"{text.percent(abs(change) / 100) if math.isfinite(change) else 'far'} {'lower' if change < 0 else 'higher'}"
    )


def _headline(sheet: Sheet, tests: dict[str, Any]) -> tuple[str, str]:
    best, mean = tests[sheet.best], tests[sheet.runs.mean]
    amount = in_words(best.change)
    fact = f"{sheet.rule}'s {sheet.setup.metric_name} is {amount} {'as' if 'same' in amount else 'than'}"
    if len(sheet.experts) == 1:
        return f"With one expert there is nothing to combine; {fact} the expert's.", "unsure"
    fact += " the best expert's"
    if not best.change <= -0.05:
        luck = "" if _sure(best) or "same" in amount else ", though that could be luck"
        return f"Combining did not help: {fact}{luck}.", "bad" if _sure(best) and best.change > 0 else "unsure"
    if not _sure(best):
        return f"Combining may have helped: {fact}, but that could be luck.", "unsure"
    return f"Combining helped: {fact}{', but the plain mean did better still' if mean.change >= 0.05 else ''}.", "good"


def _against(sheet: Sheet, test: Any, rows: int) -> str:
    name, outside = test.name, test.name in sheet.setup.outside
    if name == sheet.runs.mean:
        rival = "the plain mean"
    elif name == sheet.best:
        rival = f"the best expert in hindsight, {'the outside forecast ' * outside}{name}"
    else:
        rival = f"the outside forecast {name}"
    shared = f", on the {text.count(rows, 'row')} that it covers" if rows < len(sheet.y) else ""
    return f"Against {rival}{shared}: {_evidence(test)}"


def _evidence(test: Any) -> str:
    amount = in_words(test.change)
    if test.change == 0 or math.isnan(test.p_value):
        return f"{amount}."
    if math.isfinite(test.change_high):
        interval = "95% interval {} to {}".format(
            *(text.percent(c / 100, "+") for c in (test.change_low, test.change_high))
        )
    else:
        interval = "too uncertain for an interval"
    p = "p " + ("= " * (test.p_holm >= 0.001)) + text.p_value(test.p_holm)
    if _sure(test):
        return f"{amount} ({interval}). That is unlikely to be luck ({p})."
    many = ", given that several comparisons were made" if test.p_value < SIZE else ""
    return f"{amount} ({interval}). That could be luck{many} ({p})."


def _which_rule(sheet: Sheet, findings: Findings, tests: dict[str, Any]) -> list[str]:
    if not sheet.rules[1:]:
        return []
    rival = best_rule(findings.regret[1:])
    test = tests[rival]
    if not test.change >= 0.05:
        closest = (
            f" Against the closest, {rival}, {sheet.rule} was {_evidence(test)}" if rival != sheet.runs.mean else ""
        )
        return [f"No other rule that was tried did {'noticeably ' if test.change > 0 else ''}better.{closest}"]
    picked = f"The best rule in hindsight was {rival}; picking it after the fact flatters it."
    told = rival == sheet.runs.mean or math.isinf(test.change)
    return [picked if told else f"{picked} Against it, {sheet.rule} was {_evidence(test)}"]


def _cautions(sheet: Sheet) -> list[str]:
    setup, origins, cautions = sheet.setup, len(sheet.starts), []
    if origins < _FEW_ORIGINS * sheet.overlap:
        cautions.append(f"With only {text.count(origins, 'forecast origin')}, the tests can detect only large gaps.")
    if 2 * np.count_nonzero(~np.isnan(sheet.loss(sheet.best))) < len(sheet.y):
        cautions.append(
            "The experts come and go, so the best one is a weak yardstick here: it is the regular expert that loses "
            "least to any other on the rows that they share. The plain mean covers every row."
        )
    outside = [name for name in setup.outside if name in sheet.experts]
    return cautions + provisos(sheet.rule, sheet.runs.issued, setup, outside, len(sheet.runs.set_aside))


def provisos(rule: str, issued: bool, setup: Setup, outside: list[str], aside: int) -> list[str]:
    """What limits a verdict on one series or on many alike."""
    cautions = []
    if issued:
        cautions.append(
            f"{rule} is what the store really issued. The other rules are replayed on the latest actuals, so "
            "they never had to wait for a late one or to learn from one that was revised."
        )
    if setup.known_covariates:
        cautions.append(
            f"The experts took {text.series(setup.known_covariates)} as known in advance. If those values were "
            "observed, not forecast, the errors here are smaller than they would be in operation."
        )
    if outside:
        cautions.append(
            f"{rule} uses {text.series(outside)} as well as the other experts. An outside forecast that was "
            "issued before the cutoffs used here knew less than they did, which flatters the comparison."
        )
    if aside:
        cautions.append(f"Neither learnt from nor scored: {text.count(aside, 'value')} set aside as faulty.")
    return cautions
