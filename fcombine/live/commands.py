"""What the three commands that write do with a table, inside their transaction."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fcombine.core.tape import Ints
from fcombine.data.table import ForecastTable
from fcombine.engine.clock import ticks
from fcombine.engine.plan import Plan
from fcombine.errors import Message
from fcombine.live import issuing
from fcombine.live.alerts import GLANCE, Alert, Recent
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


def enter_series(database: Database, settings: Settings, frame: pd.DataFrame) -> None:
    """Enter the series that a study starts from."""
    observe(database, settings, frame)
    # The experts count their refits from a series' first row, even if that is empty.
    panel, ds = Panel(database, settings, frame), ticks(frame["ds"])
    for series in panel.series:
        first = ds[panel.positions[series.name][:1]]
        if np.isnan(value := series.values(first)).all():
            series.write(first, value)


def observe(database: Database, settings: Settings, frame: pd.DataFrame, withdraw: bool = False) -> dict[str, Observed]:
    """Enter a frame's actuals, and a study's other variables, and count them for each series."""
    # Meters often report in UTC, so only forecasts, or a study's own series, say what the local hour is.
    frame, stages = on_store_clock(settings, frame, local=settings.study is not None), Stages(settings)
    panel, readings = Panel(database, settings, frame), Readings(settings, frame, withdraw)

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
) -> pd.DataFrame:
    """Issue a table's batches, and return its rows as issued.

    For a study, `changed` names the series whose covariates this command changed. For the others the input counts as
    the same, although their experts may have seen later actuals since.
    """
    placer, stages = _placer(settings, table, exclude), Stages(settings)
    frame = placer.plan.table.frame
    panel = Panel(database, settings, frame)

    def job(series: Series, positions: Ints) -> issuing.Issue:
        rerun = changed is not None and series.name not in changed and not reissue
        result = issuing.issue(series, stages, placer.arrive(series, positions), reissue, rerun)
        if result.new:
            recent = Recent(series, GLANCE)
            result.messages.extend(_warnings([*recent.of_experts(), *recent.of_lag()]))
        return result

    done = panel.run(job)
    panel.report(((name, one.messages) for name, one in done.items()), any(one.new for one in done.values()))
    parts = [Part(series, done[series.name].rows) for series in panel.series if series.name in done]
    answer = explained(settings, *tabulated(settings, parts, table.experts)).drop(columns="y")
    positions = np.concatenate([one.positions for one in done.values()])
    asked = frame.iloc[np.sort(positions)]
    answer = answer.iloc[np.argsort(positions)].set_axis(asked.index)
    # The caller's own names and keys come back in their own types.
    return answer.assign(**{name: asked[name].array for name in ("unique_id", settings.by) if name in asked})
