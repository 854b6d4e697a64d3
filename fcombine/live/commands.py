"""What the three commands that write do with a table, inside their transaction."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fcombine.core.tape import Ints
from fcombine.data.table import ForecastTable
from fcombine.engine.clock import ticks
from fcombine.engine.plan import Plan
from fcombine.errors import InputError, Message, listing, note, warn
from fcombine.live import guards, issuing
from fcombine.live.alerts import GLANCE, Alert, Recent, joining
from fcombine.live.database import Database
from fcombine.live.files import on_store_clock
from fcombine.live.learning import Stages
from fcombine.live.ledger import Series
from fcombine.live.observing import Observed, Readings, catch_up
from fcombine.live.panel import Panel
from fcombine.live.placing import Placer
from fcombine.live.record import Part, explained, tabulated
from fcombine.live.settings import Settings


def _warnings(alerts: Iterable[Alert]) -> list[Message]:
    return [Message(True, alert.message) for alert in alerts]


def _placer(settings: Settings, table: ForecastTable, exclude: np.ndarray | None) -> Placer:
    table = replace(table, frame=on_store_clock(settings, table.frame, local=True))
    return Placer(Plan(table, settings.pipeline, settings.timing, settings.by, exclude))


def warm_up(database: Database, settings: Settings, table: ForecastTable, exclude: np.ndarray | None = None) -> None:
    """Enter a history of forecasts and actuals, and learn from it as `combine` would."""
    placer, stages = _placer(settings, table, exclude), Stages(settings)
    frame = placer.plan.table.frame
    panel, readings = Panel(database, settings, frame), Readings(settings, frame[["ds", "y"]])

    def job(series: Series, positions: Ints) -> list[Message]:
        arrival = placer.arrive(series, positions)
        readings.enter(series, positions)
        issuing.warm_up(series, stages, arrival)
        recent = Recent(series, GLANCE)
        return _warnings([*recent.of_experts(), *recent.of_actuals()])

    said = panel.run(job, threads=True)
    panel.report(said.items(), achieved=bool(said))
    ds, several = ticks(frame["ds"]), f" of {len(panel.series):,} series" if panel.series[1:] else ""
    note(
        f"the history has {len(frame):,} rows{several}, {frame['y'].count():,} with an actual, from "
        f"{settings.when(ds.min())} to {settings.when(ds.max())}; its experts are {listing(table.experts)}."
    )


def enter_series(database: Database, settings: Settings, frame: pd.DataFrame) -> None:
    """Enter the series that a study starts from."""
    observe(database, settings, frame)
    # The experts count their refits from a series' first row, even if that is empty.
    panel, ds = Panel(database, settings, frame), ticks(frame["ds"])
    for series in panel.series:
        first = ds[panel.positions[series.name][:1]]
        if np.isnan(value := series.values(first)).all():
            series.write(first, value)


def observe(
    database: Database, settings: Settings, frame: pd.DataFrame, withdraw: bool = False, force: bool = False
) -> dict[str, Observed]:
    """Enter a frame's actuals, and a study's other variables, and count them for each series."""
    # Meters often report in UTC, so only forecasts, or a study's own series, say what the local hour is.
    frame, stages = on_store_clock(settings, frame, local=settings.study is not None), Stages(settings)
    panel, readings = Panel(database, settings, frame), Readings(settings, frame, withdraw, force)

    def job(series: Series, positions: Ints) -> tuple[Observed, list[Message]]:
        counts = readings.enter(series, positions)
        if not (series.count() and (counts.new or counts.revised)):
            return counts, []
        return counts, catch_up(series, stages) + _warnings(Recent(series, GLANCE).of_actuals())

    done = panel.run(job)
    panel.report(((name, said) for name, (_, said) in done.items()), achieved=bool(done))
    return {name: counts for name, (counts, _) in done.items()}


def forecast(
    database: Database,
    settings: Settings,
    table: ForecastTable,
    reissue: bool,
    exclude: np.ndarray | None = None,
    changed: set[str] | None = None,
    at: object = None,
    force: bool = False,
) -> pd.DataFrame:
    """Issue a table's batches, and return its rows as issued, with the series that were refused in `attrs`.

    For a study, `changed` names the series whose covariates this command changed. For the others the input counts as
    the same, although their experts may have seen later actuals since. `at` is an origin that the table must have.
    """
    placer, stages = _placer(settings, table, exclude), Stages(settings)
    panel, now = Panel(database, settings, placer.plan.table.frame), pd.Timestamp.now("UTC")
    if at is not None and not settings.calendar.timed:
        raise InputError("the store's times are step numbers, so there is no day for --at to check; leave it out.")
    origin = None if at is None else guards.Origin.parse(settings, at)
    companions: set[int] = set()  # the commands that lately brought this table's series

    def job(series: Series, positions: Ints) -> issuing.Issue:
        rerun = changed is not None and series.name not in changed and not reissue
        known, arrival = len(series.experts), placer.arrive(series, positions)
        if origin is not None:
            guards.check_origin(series, arrival, origin)
        if not force and settings.study is None:
            guards.check_leap(series, arrival, now)
        elif not force:
            guards.check_history(series, arrival)
        result = issuing.issue(series, stages, arrival, reissue, rerun)
        companions.update(batch.command for batch in arrival.neighbours)
        if result.new:
            recent = Recent(series, GLANCE, max(result.new))
            companions.update(batch.command for batch in recent.batches)
            # A study's experts are the store's own, and one that the warm-up had no use for is no stranger.
            newcomers = map(joining, series.experts[known:] if known and settings.study is None else ())
            result.messages.extend(_warnings([*newcomers, *recent.of_experts(), *recent.of_length(), *recent.of_lag()]))
        return result

    done = panel.run(job)
    kept = _kept(panel, placer)
    panel.report(((name, one.messages) for name, one in done.items()), bool(done), kept)
    if missed := panel.missed(max(int(one.rows["cutoff"].max()) for one in done.values()), companions):
        warn(f"the table has no rows for the series {listing(missed, 5)}, so the output has none.")
    answer = _answer(settings, placer.plan.table, panel, done | kept)
    # Nothing takes a series out of a study, so one whose actuals ended long ago must not fail every command.
    if refused := [name for name, error in panel.refused.items() if not isinstance(error, guards.OldHistoryError)]:
        answer.attrs["refused"] = refused
    return answer


def _kept(panel: Panel, placer: Placer) -> dict[str, issuing.Issue]:
    """What stands for the series that were refused. Another day's forecast must not pass for the one asked for."""
    kept = {}
    for series in panel.series:
        error, positions = panel.refused.get(series.name), panel.positions[series.name]
        if error and series.count() and not isinstance(error, guards.WrongDayError):
            cutoff = None if placer.cutoff is None else placer.cutoff[positions]
            kept[series.name] = issuing.standing(series, placer.ds[positions], cutoff, positions)
    return {name: one for name, one in kept.items() if len(one.rows)}


def _answer(settings: Settings, table: ForecastTable, panel: Panel, issues: dict[str, issuing.Issue]) -> pd.DataFrame:
    """The rows as issued, in the table's order and on its index."""
    parts = [Part(series, issues[series.name].rows) for series in panel.series if series.name in issues]
    used = [series.experts[k] for series, rows in parts for k in np.flatnonzero(~np.isnan(rows["x"]).all(axis=0))]
    answer = explained(settings, *tabulated(settings, parts, list(dict.fromkeys([*table.experts, *used]))))
    positions = np.concatenate([issues[series.name].positions for series, _ in parts])
    asked = table.frame.iloc[np.sort(positions)]
    answer = answer.drop(columns="y").iloc[np.argsort(positions)].set_axis(asked.index)
    # The caller's own names and keys come back in their own types.
    return answer.assign(**{name: asked[name].array for name in ("unique_id", settings.by) if name in asked})
