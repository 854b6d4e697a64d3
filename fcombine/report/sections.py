"""The report's page: which tables and figures it has, in which order, and how to read each."""

from typing import TYPE_CHECKING, Any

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


def _picture(report: "Report", name: str, caption: str, bars: int = 0) -> Picture | None:
    if name in selection.lacking(report):
        return None

    def draw(figure: Any) -> None:
        getattr(report, f"plot_{name}")(figure.subplots())

    return Picture(name, caption, draw, 1.1 + 0.21 * bars if bars else 3.5)


def _accuracy(report: "Report") -> Draft:
    sheet, bars = report.sheet, len(selection.ranked(report))
    compared = f"Each forecaster's {sheet.setup.metric_name} against that of {sheet.best}, on the rows that they share."
    regret = (
        "Each rule's loss so far, minus the best expert's. Below zero the rule is ahead. A steady slope is a lasting "
        "difference, and a jump is a single event."
    )
    blocks = [
        _picture(report, "accuracy", f"{compared} A hatched bar is cut short.", bars),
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
    sheet = report.sheet
    weights = (
        f"How {sheet.rule} weighed the experts, averaged over short stretches. Any negative weights are stacked below "
        "zero. weights.csv has each row's weights, and whatever correction the rule added to them."
    )
    probe = sheet.runs.probe
    stand_in = "" if sheet.rule.startswith(probe) else f" It stands in for {sheet.rule}, as it is quick to run again."
    some = (
        f" Shown are {len(selection.telling(report))} of the {len(sheet.experts):,}."
        if len(report.contributions)
        else ""
    )
    adds = (
        f"{probe} was run again without each expert.{stand_in} An expert with a long bar to the right is needed. One "
        f"near zero can go, though not along with its near copies.{some * (len(sheet.experts) > 16)}"
    )
    blocks = [
        _picture(report, "weights", weights),
        _picture(report, "weights_by_hour", "The same weights, averaged over each hour of the day."),
        _picture(report, "contributions", adds, len(report.contributions) and len(selection.telling(report))),
        exhibits.contributions(report),
    ]
    return "Weights", blocks, False


def _intervals(report: "Report") -> Draft:
    caption = "The share of actuals inside each interval, in equal stretches of time. It should stay near its target."
    return "Intervals", [exhibits.intervals(report), _picture(report, "coverage", caption)], False


def _guarantees(report: "Report") -> Draft:
    return "Guarantees", [], False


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
    rounds = f"A round here is one forecast origin, with its losses summed; there are {text.count(report.regime.rounds, 'round')}."
    return "Regime", [first, rest or None, _picture(report, "regime", caption), exhibits.regime(report, rounds)], False
