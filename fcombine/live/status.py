"""How a store is doing."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fcombine.core.tape import DAY, HOUR, Floats
from fcombine.data.durations import Duration
from fcombine.live.alerts import WINDOW, Alert, Recent
from fcombine.live.database import INIT
from fcombine.live.ledger import Series
from fcombine.live.pace import current_cutoff, span
from fcombine.live.panel import about
from fcombine.live.settings import Settings

GRACE = 1.5  # how many of its usual intervals a feed may stay silent
_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Status:
    """The settings, an entry for each series and the alerts, all as plain values; docs/live.md lists the keys."""

    settings: dict[str, Any]
    series: list[dict[str, Any]]
    alerts: list[dict[str, Any]]

    @classmethod
    def of(cls, settings: Settings, every: Sequence[Series], now: pd.Timestamp, max_age: Duration | None) -> Self:
        entries, alerts = [], []
        cutoffs = [(series, cutoff) for series in every if (cutoff := current_cutoff(series)) is not None]
        newest = max((cutoff for _, cutoff in cutoffs), default=0)
        # A stray cutoff in one series must not make all the others seem to have left.
        reached = max((min(cutoff, series.last_actual() or cutoff) for series, cutoff in cutoffs), default=0)
        for series in every:
            entry, raised = _examined(series, now, max_age, newest, reached)
            entries.append(entry)
            alerts += [{"series": entry["name"], **alert._asdict()} for alert in raised]
        shown = ("title", "rule", "loss", "levels", "by", "horizon", "origin", "delay", "clock")
        return cls({name: getattr(settings, name) for name in shown}, entries, alerts)

    @property
    def ok(self) -> bool:
        """Whether there is no alert."""
        return not self.alerts

    def to_json(self) -> str:
        return json.dumps({"ok": self.ok, **vars(self)}, indent=2, allow_nan=False)

    def __repr__(self) -> str:
        lines = ["{title}: {rule} under {loss} loss".format_map(self.settings)]
        if len(self.series) == 1:
            lines += _in_full(self.series[0])
        elif self.series:
            lines += _in_brief(self.series)
        alerts = [f"ALERT {item['code']}: {about(item['series'], item['message'])}" for item in self.alerts]
        return "\n".join([*lines, "", *(alerts or ["No alerts."])])


def _examined(
    series: Series, now: pd.Timestamp, max_age: Duration | None, newest: int, reached: int
) -> tuple[dict[str, Any], list[Alert]]:
    settings, last, alerts = series.settings, series.last_actual(), []
    entry: dict[str, Any] = {"name": series.name or None, "last_actual": None, "last_actual_age_hours": None}
    if last is not None:
        entry["last_actual"] = settings.when(last)
        if settings.calendar.timed:
            age = settings.instant(now) - last
            entry["last_actual_age_hours"] = round(age / HOUR, 2)
            if max_age and age > max_age.nominal:
                alerts.append(
                    Alert("actuals-old", None, f"the last actual, at {entry['last_actual']}, is {span(age)} old.")
                )
    entry |= {"last_cutoff": None, "last_issued": None, "recent": None, "weights": {}, "experts": {}, "coverage": {}}
    if not series.count():
        return entry, alerts
    recent = Recent(series)
    rows, (theirs, ours) = recent.rows, recent.errors
    issued = _time_of(series, max(batch.command for batch in recent.batches))
    warm = np.array([batch.command == INIT for batch in recent.batches])[recent.batch] & np.isfinite(ours)
    entry["last_cutoff"] = settings.when(settings.shown(rows["cutoff"][-1:])[0])
    if any(batch.command != INIT for batch in recent.batches):
        entry["last_issued"] = str(pd.Timestamp(issued, unit="us", tz="UTC").floor("s"))
    entry["recent"] = {"from": settings.when(rows["ds"].min()), "warmup": int(warm.sum()), **_scores(ours)}
    entry["weights"] = dict(zip(series.experts, map(_plain, rows["weights"][recent.latest].mean(axis=0)), strict=True))
    for name, errors in zip(series.experts, theirs.T, strict=True):
        entry["experts"][name] = _scores(errors) | {"combined_rmse": _scores(ours[np.isfinite(errors)])["rmse"]}
    entry["coverage"] = {f"{level:g}": share for level, share in recent.coverage().items()}
    if recent.cadence and reached - rows["cutoff"][-1] > WINDOW * max(recent.cadence, DAY * recent.timed):
        return entry, []  # a series that has left the panel must not fail the check for ever
    if recent.cadence and newest - rows["cutoff"][-1] >= 0.9 * _usual_pause(recent):
        text = f"its last cutoff is {entry['last_cutoff']}, and other series have reached {settings.when(newest)}."
        alerts.append(Alert("series-missing", None, text))
    alerts += recent.of_newcomers() if settings.study is None else ()
    alerts += [*recent.of_experts(), *recent.of_length()]
    alerts += [*recent.of_actuals(), *recent.of_lag(), *recent.of_accuracy()]
    return entry, [*_silences(recent, issued, now.value // 1000), *alerts]


def _time_of(series: Series, command: int | None) -> int:
    return series.database.value("SELECT at FROM commands WHERE id = ?", command or INIT)


def _usual_pause(recent: Recent) -> int:
    # Weekends are no silence in a series of working days, but one long outage must not become the measure.
    return int(np.quantile(np.diff(np.unique(recent.rows["cutoff"])), 0.9, method="lower"))


def _silences(recent: Recent, issued: int, now: int) -> Iterator[Alert]:
    """Whether the commands have stopped, by the times at which they last brought something new."""
    if recent.timed and recent.cadence:
        usual = _usual_pause(recent)
        if now - issued > GRACE * usual:
            yield Alert("no-forecast", None, f"nothing has been issued for {span(now - issued)}.")
        quiet = now - _time_of(recent.series, recent.series.observed)
        if quiet > GRACE * max(usual, recent.series.settings.timing.delay.nominal):
            yield Alert("no-actuals", None, f"no new actual has arrived for {span(quiet)}.")


def _plain(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _scores(errors: Floats) -> dict[str, Any]:
    errors = errors[np.isfinite(errors)]
    if not len(errors):
        return {"n": 0, "rmse": None, "mae": None}
    return {"n": len(errors), "rmse": _plain(np.sqrt(np.mean(errors**2))), "mae": _plain(np.abs(errors).mean())}


def _table(frame: pd.DataFrame) -> str:
    return frame.to_string(na_rep="", float_format="{:.5g}".format)


def _in_full(entry: dict[str, Any]) -> list[str]:
    age = entry["last_actual_age_hours"]
    lines = [f"Last actual    {entry['last_actual'] or 'none'}" + ("" if age is None else f", {span(age * HOUR)} ago")]
    if recent := entry["recent"]:
        issued = f"issued {entry['last_issued']}" if entry["last_issued"] else "in the warm-up"
        lines.append(f"Last cutoff    {entry['last_cutoff']}, {issued}")
        lines += [f"Coverage {level + '%':5} {share:.1f}%" for level, share in entry["coverage"].items()]
        scores = {"combined": recent} | {
            name: own | {"weight": entry["weights"][name]} for name, own in entry["experts"].items()
        }
        table = pd.DataFrame(
            scores.values(), list(scores), ["weight", "n", "rmse", "mae", "combined_rmse"], dtype=float
        )
        warm = f" ({recent['warmup']:,} rows of warm-up)" if recent["warmup"] else ""
        lines += ["", f"The last weights, and errors since {recent['from']}{warm}:", _table(table.round({"weight": 3}))]
    return lines


def _in_brief(entries: list[dict[str, Any]]) -> list[str]:
    rows = {
        entry["name"]: {
            "last_actual": entry["last_actual"] or "",
            "last_cutoff": entry["last_cutoff"] or "",
            "rmse": (entry["recent"] or {}).get("rmse") or np.nan,
            "heaviest": max(entry["weights"], key=lambda name: entry["weights"][name] or 0, default=""),
        }
        | {f"coverage_{level}": round(share, 1) for level, share in entry["coverage"].items()}
        for entry in entries[:_SHOWN]
    }
    return [
        _table(pd.DataFrame(rows.values(), list(rows))),
        f"{len(entries):,} series; --series NAME shows one, --json all.",
    ]
