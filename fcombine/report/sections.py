"""The report's page: which tables and figures it has, in which order, and how to read each."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fcombine.report import exhibits, quality, selection, text
from fcombine.report.document import Document, Picture, Section

if TYPE_CHECKING:
    from fcombine.report.result import Report


def document(report: "Report") -> Document:
    """The whole report. No figure is drawn until the files are asked for."""
    parts = (_accuracy, _luck, _when, _weights, _intervals, _guarantees, _regime)
    sections = [part(report) for part in parts] + [quality.section(report)]
    kept = [Section(title, [b for b in blocks if b is not None], brief) for title, blocks, brief in sections]
    return Document(
        report.sheet.setup.title, quality.subtitle(report.sheet), *report.verdict, [s for s in kept if s.blocks]
    )


Draft = tuple[str, list[Any], bool]


def _picture(report: "Report", name: str, caption: str, bars: float = 0) -> Picture | None:
    return None if name in selection.lacking(report) else Picture.plotted(report, name, caption, bars)


def _accuracy(report: "Report") -> Draft:
    sheet, bars = report.sheet, len(selection.ranked(report))
    compared = f"Each forecaster's {sheet.setup.metric_name} against that of {sheet.best}, on the rows that they share."
    regret = (
        "Each rule's loss so far, minus the best expert's. Below zero the rule is ahead. A steady slope is a lasting "
        "difference, and a jump is a single event. A line that leaves the top is marked ↑."
    )
    blocks = [
        _picture(report, "accuracy", f"{compared} A bar too long to fit is hatched.", bars),
        exhibits.regret(report),
        _picture(report, "regret", regret),
    ]
    return "Accuracy and regret", blocks, True


def _luck(report: "Report") -> Draft:
    return "Could it be luck?", [exhibits.significance(report)], False


def _when(report: "Report") -> Draft:
    sheet, tables = report.sheet, exhibits.breakdowns(report)
    stretch = selection.close_up(sheet)[0]
    blocks = [
        _picture(report, "forecast", f"The actuals and the forecasts of {sheet.rule}, over all scored rows."),
        _picture(report, "worst_week", f"The {stretch} in which {sheet.rule} lost most, beside the best expert."),
        _picture(report, "leads", "The error at each distance from the last known actual."),
        *(tables.get(key) for key in ("lead", "hour", "day", "period")),
        exhibits.daily(report),
    ]
    return "Where the errors are", blocks, False


def _weights(report: "Report") -> Draft:
    sheet, probe, rows = report.sheet, report.sheet.runs.probe, len(selection.mapped(report.sheet))
    layout = "Any negative weights are stacked below zero."
    if rows:
        layout = f"Shown are the {rows} of the {len(sheet.experts):,} experts that had the most."
    weights = (
        f"The weight that {sheet.rule} gave each expert, averaged over short stretches. {layout} weights.csv has each "
        "row's weights."
    )
    if correction := np.abs(report.weights.iloc[sheet.rows, -1]).mean():
        size = f"{text.number(correction, 3)} {sheet.setup.unit}".strip()
        weights += f" To the weighted experts the rule adds a correction, of {size} on average, up or down."
    bars = len(selection.telling(report)) if len(report.contributions) else 0
    adds = f"{probe} was run again without each expert. "
    if probe != str(sheet.setup.rules[0]):
        adds += f"It stands in for {sheet.rule}, which would take too long. "
    adds += "An expert with a long bar to the right is needed. One near zero can go, though not along with its like."
    if bars < len(sheet.experts):
        adds += f" Shown are {bars} of the {len(sheet.experts):,}."
    blocks = [
        _picture(report, "weights", weights, 0.7 * rows),
        _picture(report, "weights_by_hour", "The same weights, averaged over each hour of the day.", 0.7 * rows),
        _picture(report, "contributions", adds, bars),
        exhibits.contributions(report),
    ]
    return "Weights", blocks, False


def _intervals(report: "Report") -> Draft:
    caption = "The share of actuals inside each interval, in equal stretches of time. It should stay near its target."
    return "Intervals", [exhibits.intervals(report), _picture(report, "coverage", caption)], False


def _guarantees(report: "Report") -> Draft:
    sheet = report.sheet
    blocks: list[Any] = [exhibits.certificates(report)]
    for name in selection.certified(report)[:1]:
        quantity = sheet.runs.certificates[name].quantity
        caption = f"The {quantity} of {name}, summed over its learners. The theorem says it stays under the bound."
        blocks.append(_picture(report, "bound", caption))
    for name, (low, high) in sheet.runs.ranges.items():
        missed = np.count_nonzero((sheet.y < low[sheet.rows]) | (sheet.y > high[sheet.rows]))
        caption = (
            f"{name} works within a range that it fixes before each actual. Of the {len(sheet.y):,} scored actuals, "
            f"{missed:,} ({text.percent(missed / len(sheet.y))}) fell outside it and were clipped to it for learning. "
            "On a long run the band is an average, so a miss may lie inside it."
        )
        blocks.append(_picture(report, "ranges", caption))
    reasons: dict[str, list[str]] = {}
    claims = []
    for name, certificate in sheet.runs.certificates.items():
        if certificate.status == "none":
            reasons.setdefault(certificate.reason.rstrip("."), []).append(name)
        else:
            claims.append(f"{name}: {certificate.theorem}, on the {certificate.quantity}.")
    claims += [f"No bound for {text.series(names)}: {reason}." for reason, names in reasons.items()]
    return "Guarantees", [blocks[0], claims or None, *blocks[1:]], False


def _regime(report: "Report") -> Draft:
    if report.regime is None:
        return (
            "Regime",
            ["No expert covers all the rows of any forecast origin, so there is no regime analysis."],
            False,
        )
    caption = (
        "The runner-up's loss so far, minus the best expert's. If the losses were independent and alike from round to "
        "round, it would wander about the dotted line."
    )
    first, *rest = report.regime.verdict
    rounds = "A round is one forecast origin, with its losses summed."
    return "Regime", [first, rest or None, _picture(report, "regime", caption), exhibits.regime(report, rounds)], False
