"""A panel's page: which tables and figures it has, in which order, and how to read each."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from fcombine.report import quality, text
from fcombine.report.document import Document, Picture, Section
from fcombine.report.panel.scoring import CAP, LEFT_OUT, STRETCHES
from fcombine.report.tables import Table

if TYPE_CHECKING:
    from fcombine.report.panel.result import PanelReport

MOST_NAMED = 30
_MOST_EXPERTS, _MOST_DRAWN, _WORST, _MOST_LISTED = 12, 5, 10, 200
_GROUPS = {"rule": "Rules", "expert": "Experts", "oracle": "Chosen in hindsight"}


def document(report: "PanelReport") -> Document:
    """The whole report. No figure is drawn until the files are asked for."""
    count, rule = len(report.by_series), report.rule
    spread = "A dot is the geometric mean over the series, and an arrow one beyond the edge."
    each = f"The {report.setup.metric_name} of {rule} against that of each series' best expert. Extremes are cut short."
    across: list[Any] = [
        _ranking(report),
        Picture.plotted(report, "ranking", spread, len(ranked(report)) + 2),
        _comparisons(report),
    ]
    one = "For all about one series, run the same command again with --series NAME and another --out."
    worst: list[Any] = [
        _series(report),
        Picture.plotted(report, "series", each, count if count <= MOST_NAMED else 0),
        one,
    ]
    sections = [Section("Rules across the series", across, True), Section("The worst series", worst, True)]
    if len(report.intervals):
        covered = f"How often each series' actuals fell inside the intervals of {rule}."
        sections.append(Section("Intervals", [_intervals(report), Picture.plotted(report, "coverage", covered)]))
    if report.skipped:
        sections.append(Section("Series left out", [_left_out(report)]))
    sections.append(Section("Data quality", _quality(report)))
    return Document(report.setup.title, _subtitle(report), *report.verdict, sections)


def ranked(report: "PanelReport") -> pd.DataFrame:
    """The rules and the leading experts, from best to worst."""
    table = report.regret
    experts = table[(table["kind"] == "expert") & (table["best_in"] > 0)].nlargest(_MOST_DRAWN, "best_in")["name"]
    shown = (table["kind"] == "rule") | table["name"].isin([*experts, report.expert, *report.setup.outside])
    return table[shown].sort_values("change", kind="stable")


def _subtitle(report: "PanelReport") -> str:
    series, experts = report.results.series, int((report.regret["kind"] == "expert").sum())
    facts = [f"{len(report.by_series):,} series", text.count(report.by_series["n"].sum(), "row")]
    if "first" in series:
        facts.insert(0, f"{series['first'].min().date()} to {series['last'].max().date()}")
    return " · ".join([*facts, text.count(experts, "expert"), f"{report.setup.loss} loss"])


def _changes(values: Iterable[float]) -> list[str]:
    return [text.change(value) for value in values]


def _percents(values: Iterable[float]) -> list[str]:
    return [text.percent(value / 100) for value in values]


def _counts(values: Iterable[float]) -> list[str]:
    return ["" if pd.isna(value) else f"{value:,.0f}" for value in values]


def _ranges(table: pd.DataFrame) -> list[str]:
    ends = zip(table["change_low"], table["change_high"], strict=True)
    return [f"{text.change(low)} to {text.change(high)}" if low < high else "" for low, high in ends]


def _wins(table: pd.DataFrame) -> list[str]:
    return [f"{row.wins:,} of {row.series:,}" for row in table.itertuples()]


def _by_name(report: "PanelReport", name: str, caption: str, cells: list[Any], data: pd.DataFrame) -> Table:
    names, kinds = list(data["name"]), list(data["kind"])
    experts = report.regret["name"][report.regret["kind"] == "expert"]
    hidden = set(experts[_MOST_EXPERTS:]) - {report.expert, *report.setup.outside}
    return Table(
        name, caption, [("Forecaster", names), *(cell for cell in cells if any(cell[1]))], data,
        strong=[row for row, name in enumerate(names) if name == report.rule],
        breaks={kinds.index(kind): _GROUPS[kind] for kind in dict.fromkeys(kinds)},
        shown=[row for row, name in enumerate(names) if name not in hidden],
    )  # fmt: skip


def _ranking(report: "PanelReport") -> Table:
    table, metric = report.regret[report.regret["kind"] != "oracle"], report.setup.metric_name
    cells = [
        ("Against best expert", _changes(table["change"])),
        ("95% interval", _ranges(table)),
        ("Beats it in", _wins(table)),
        ("Worst series", _changes(table["change_worst"])),
        ("Median series", _changes(table["change_median"])),
        *([("Rows", _counts(table["n"]))] if table["n"].nunique() > 1 else []),
        ("Best expert in", _counts(table["best_in"])),
        ("Mean weight", _percents(100 * table["weight"])),
    ]
    caption = (
        f"In each series, a forecaster's {metric} is divided by that of the series' best expert, on the rows that the "
        f"two share. The first column is the geometric mean of those ratios, each kept between 1/{CAP:g} and {CAP:g}, "
        "so every series counts the same whatever its size. Less is better. Experts that cover under half the "
        "rows come last. regret.csv has the errors themselves."
    )
    return _by_name(report, "ranking", caption, cells, table)


def _comparisons(report: "PanelReport") -> Table:
    table = report.comparisons
    cells = [
        (f"{report.rule} against it", _changes(table["change"])),
        ("95% interval", _ranges(table)),
        ("Beats it in", _wins(table)),
        ("Worst series", _changes(table["change_worst"])),
    ]
    method = (
        f"The intervals come from leaving out each of {STRETCHES} stretches of time from all series at once, so they "
        "allow for what the series have in common. They speak of these series at other times."
        if report.over_time
        else "The intervals come from the spread between the series, taken as independent."
    )
    caption = f"The same geometric mean, of {report.rule} against each rival. {method}"
    caption += " Each stands alone, so of twenty intervals one may miss."
    return _by_name(report, "comparisons", caption, cells, table)


def _series(report: "PanelReport") -> Table:
    setup, table = report.setup, report.by_series[:_MOST_LISTED]
    unit = f" ({setup.metric_unit})" if setup.metric_unit else ""
    cells = [
        ("Series", list(table["unique_id"])),
        ("Best expert", list(table["best_expert"])),
        ("Best rule", list(table["best_rule"])),
        ("Against best expert", _changes(table["change"])),
        (setup.metric_name + unit, [text.number(value) for value in table[setup.metric]]),
        ("MAPE", _percents(table["mape"])),
        ("Rows", _counts(table["n"])),
    ]
    caption = (
        f"The figures are those of {report.rule}, the worst against its best expert first. tables/series.csv lists "
        "every series, and scores.csv every forecaster in each."
    )
    shown = range(min(len(table), _WORST))
    return Table("series", caption, [cell for cell in cells if any(cell[1])], report.by_series, words=3, shown=shown)


def _intervals(report: "PanelReport") -> Table:
    table = report.intervals
    cells = [("Level", [f"{level:g}%" for level in table["level"]]), ("Least covered series", list(table["lowest_in"]))]
    headings = {"lowest": "Inside there", "coverage": "Inside, all series", "below": "Below", "above": "Above"}
    cells += [(heading, _percents(table[column])) for column, heading in headings.items()]
    return Table("intervals", f"Where the actuals fell, for the intervals of {report.rule}.", cells, table, words=2)


def _left_out(report: "PanelReport") -> Table:
    table = pd.DataFrame({"unique_id": list(report.skipped), "why": list(report.skipped.values())})
    cells = [("Series", list(table["unique_id"][:_MOST_LISTED])), ("Why", list(table["why"][:_MOST_LISTED]))]
    caption = "These series are in no score. tables/left_out.csv lists them all."
    return Table("left_out", caption, cells, table, words=2, shown=range(min(len(table), _WORST)))


def _quality(report: "PanelReport") -> list[Any]:
    series = report.results.series
    lost = {name.removeprefix(LEFT_OUT): int(series[name].sum()) for name in series if name.startswith(LEFT_OUT)}
    left_out = text.series(f"{n:,} {reason}" for reason, n in lost.items() if n)
    scored = f"{report.by_series['n'].sum():,} of {text.count(series['rows'].sum(), 'row')} are scored"
    facts = [scored + (f"; left out are {left_out}." if left_out else ".")]
    if len(aside := report.set_aside):
        most = text.series(f"{name} ({n:,})" for name, n in aside["unique_id"].value_counts().items())
        facts.append(f"Values set aside as faults, by series: {most}. set_aside.csv lists them.")
    for expert, failed in report.failures.groupby("expert", sort=False) if len(report.failures) else ():
        origins, count = text.count(failed["origins"].sum(), "origin"), failed["unique_id"].nunique()
        facts.append(f"{expert} failed at {origins} in {count:,} series; failures.csv has the reasons.")
    return [facts, *quality.said(report.messages), "run.json holds the settings and the versions used."]
