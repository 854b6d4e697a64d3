"""What went into a report: the data's faults, the run's settings, and a record from which to repeat it."""

import hashlib
import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fcombine import __version__
from fcombine.errors import Message
from fcombine.report import text
from fcombine.report.breakdowns import lead_unit, one_per_time, sub_daily
from fcombine.report.sheet import Sheet, row_times
from fcombine.report.tables import Table

if TYPE_CHECKING:
    from fcombine.report.result import Report

_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "statsmodels", "arch", "matplotlib")
_MOST_LISTED = 10


def subtitle(sheet: Sheet) -> str:
    """What was scored, in one line."""
    facts = [text.count(len(sheet.y), "row"), text.count(len(sheet.experts), "expert"), f"{sheet.setup.loss} loss"]
    facts[1:1] = filter(None, [_ahead(sheet)])
    if sheet.clock.timed:
        first, last = sheet.clock.index(np.array([sheet.ds.min(), sheet.ds.max()]))
        facts.insert(0, f"{first.date()} to {last.date()}" + (f" ({sheet.clock.tz})" if sheet.clock.tz else ""))
    return " · ".join(facts)


def _ahead(sheet: Sheet) -> str:
    """How far the rows lie from the last actual that their forecasts could use."""
    known, (unit, length) = sheet.runs.known[sheet.rows], lead_unit(sheet)
    # Before the table's first time, a cutoff that was counted back in steps is no real time.
    real = known >= row_times(sheet.runs.table.frame).min()
    if not real.any():
        return ""
    distances = (sheet.wall[real] - sheet.clock.wall(known[real])) / length
    # Gaps and clock changes put a few rows further out.
    near, far = np.quantile(distances, [0.002, 0.998], method="nearest").round(0 if unit == "months" else 2)
    return f"{near:g} to {far:g} {unit} ahead" if near < far else f"{far:g} {unit[: -1 if far == 1 else None]} ahead"


def section(report: "Report") -> tuple[str, list[Any], bool]:
    """Gaps, values set aside, experts that failed, and all that the run said."""
    sheet, setup = report.sheet, report.sheet.setup
    rows, idle = len(sheet.runs.table.frame), [name for name in sheet.runs.table.experts if name not in sheet.place]
    left_out = text.series(f"{n:,} {reason}" for reason, n in sheet.left_out.items())
    part_time = report.regret.query("kind == 'expert'").set_index("name")["n"].loc[lambda n: n < len(sheet.y)]
    facts = [
        f"{len(sheet.y):,} of {text.count(rows, 'row')} are scored"
        + (f"; left out are {left_out}." if left_out else "."),
        _gaps(sheet),
        f"Values set aside as faults: {len(sheet.runs.set_aside) or 'none'}.",
        "Experts asleep in some scored rows: "
        + (text.series(f"{name} ({len(sheet.y) - n:,})" for name, n in part_time.items()) or "none")
        + ".",
        f"Experts with no forecast in any scored row: {text.series(idle)}." if idle else "",
        *(
            f"{f.expert} failed at {text.count(f.origins, 'origin')}: {f.reason}"
            for f in report.failures[:_MOST_LISTED].itertuples()
        ),
        f"Covariates taken as known in advance: {text.series(setup.known_covariates)}."
        if setup.known_covariates
        else "",
    ]
    blocks = [list(filter(None, facts)), _set_aside(report), *said(report.messages), report.source.get("credit")]
    return "Data quality", [*blocks, "run.json holds the settings, a hash of the data and the versions used."], False


def said(messages: Iterable[Message]) -> list[Any]:
    """The blocks that list a run's warnings and notes, if it had any."""
    lines = [("Warning: " if message.warning else "Note: ") + message.text for message in messages]
    return ["The run also said:", lines] if lines else []


def _gaps(sheet: Sheet) -> str:
    """Where scored times are further apart than usual."""
    rows = one_per_time(sheet)
    apart = np.diff(sheet.ds[rows])
    if not (gaps := int(np.count_nonzero(apart > 1.6 * sheet.step))):
        return "The scored times have no gaps."
    ends = sheet.clock.index(sheet.ds[rows[apart.argmax() :][:2]])
    first, last = ends.strftime("%Y-%m-%d %H:%M" if sub_daily(sheet) else "%Y-%m-%d") if sheet.clock.timed else ends
    return f"The scored times have {text.count(gaps, 'gap')}; the longest is between {first} and {last}."


def _set_aside(report: "Report") -> Table | None:
    table, frame = report.sheet.runs.set_aside, report.sheet.runs.table.frame
    if table.empty:
        return None
    keys = frame.filter(["unique_id", "ds", "cutoff"]).iloc[table["row"]].reset_index(drop=True)
    data = pd.concat([keys, table.assign(row=table["row"] + 1)], axis=1)
    listed = data[:_MOST_LISTED]
    cells = [
        ("Column", list(listed["column"])),
        ("Time", [str(time) for time in listed["ds"]])
        if "ds" in listed
        else ("Row", [str(row) for row in listed["row"]]),
        ("Reason", list(listed["reason"])),
        ("Value", [text.number(value) for value in listed["value"]]),
    ]
    caption = "Values that were neither learnt from nor scored. tables/set_aside.csv lists them all."
    return Table("set_aside", caption, cells, data, words=3)


def record(report: "Report") -> str:
    """`run.json`. It holds no time of day, so the same run gives the same file."""
    sheet, table = report.sheet, report.sheet.runs.table
    digest = hashlib.sha256(json.dumps(table.experts).encode())
    for values in (row_times(table.frame), sheet.runs.cutoff):
        digest.update(values.astype("<i8").tobytes())
    for name in ("y", *table.experts, *table.confidences.values()):
        values = table.frame[name].to_numpy(dtype=float)
        digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes())
    found = {
        "settings": sheet.setup.described() | report.source,
        "data": {"sha256": digest.hexdigest(), "rows": len(table.frame), "experts": table.experts},
        "scoring": {"rows": len(sheet.y), "origins": len(sheet.starts), "left_out": sheet.left_out},
        "verdict": {"rule": sheet.rule, "best_expert": sheet.best, **report.verdict._asdict()},
    }
    return run_json(found, report.messages)


def run_json(found: dict[str, Any], messages: Iterable[Message]) -> str:
    """A run's facts as JSON, then its messages and the versions of everything that could change a number."""
    versions = {"fcombine": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    whole = found | {"messages": [message._asdict() for message in messages], "versions": versions}
    return json.dumps(whole, indent=2, ensure_ascii=False, default=str) + "\n"
