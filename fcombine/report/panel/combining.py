"""Combining a panel on processes or a cluster, and into a folder, so that it need not fit in memory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fcombine.engine.combine import read_for
from fcombine.engine.pipeline import Pipeline
from fcombine.engine.timing import Timing
from fcombine.errors import Message, collect
from fcombine.report.folder import check_folder, write_folder
from fcombine.report.panel.batches import Batch
from fcombine.report.panel.driver import Results, Spread, run_panel, working_in
from fcombine.report.panel.jobs import CombineJob
from fcombine.report.panel.partitions import Partitions
from fcombine.report.panel.pieces import folder_of
from fcombine.rules import Rule


@dataclass(frozen=True)
class Written:
    """Where the forecasts are, how many series and rows they have, and the series that are left out, with why."""

    folder: Path
    series: int
    rows: int
    skipped: dict[str, str]
    messages: tuple[Message, ...]


def combine_to_folder(
    source: Any,
    out: str | os.PathLike[str],
    rule: Rule | str = "auto",
    *,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Written:
    """Combine each series as `combine` does, and write the table with its forecasts as a folder of Parquet files.

    If `source` is such a folder too, only the workers hold its rows. After an interruption, the same call resumes.

    Args:
        source: Whatever `combine` takes.
        out: What an earlier run wrote there is replaced as a whole or not at all, and no other file is touched.
        jobs: How many processes to use; by default one per core, if there is enough work.
        scheduler: The address of a Dask scheduler, or a `Client`, to use instead.
        settings: Those of `combine` but `exclude`; and `weights=True` adds the weights and the correction.
    """
    check_folder(out, ["part-00000.parquet"], source if isinstance(source, list | tuple) else [source])
    with collect() as messages, working_in(out) as work:
        results = _run(source, Spread(jobs, scheduler, work, progress), rule, **settings)
        folder = write_folder(out, folder_of(results.parts("forecasts"), Path(out)))
    series = results.series
    return Written(folder, len(series) - len(results.skipped), int(series["rows"].sum()), results.skipped, (*messages,))


def combined_table(source: Any, spread: Spread, **settings: Any) -> pd.DataFrame:
    """`combine(...).table`, made by the workers. A table in memory keeps the rows of a series that is left out."""
    results = _run(source, spread, **settings)
    if not (isinstance(batch := results.source, Batch) and results.skipped):
        return results.rows("forecasts")
    added = results.table("forecasts").set_axis(results.places())
    added = added[[name for name in added if name not in batch.frame or name.partition("-")[0] == "combined"]]
    return batch.frame.reset_index(drop=True).drop(columns=added.columns, errors="ignore").join(added)


def _run(source: Any, spread: Spread, rule: Rule | str, weights: bool = False, **reading: Any) -> Results:
    """What is left of the keywords, once those of `combine` are taken out, says how to read the source."""
    loss, level, by = (reading.pop(key, None) for key in ("loss", "level", "by"))
    timing = {key: reading.pop(key, None) for key in ("horizon", "origin", "delay")}
    pipeline, by = Pipeline.parse(rule, loss, level), "lead" if by is None else by
    Timing.parse(**timing)
    settings = timing | {"interleave": reading.pop("interleave", False)}
    if partitions := Partitions.find(source, reading, spread):
        return run_panel(CombineJob(pipeline, by, settings, partitions.reading, weights), partitions, spread)
    batch = Batch.of_table(read_for(source, [pipeline.rule], by, reading))
    return run_panel(CombineJob(pipeline, by, settings, {}, weights), batch, spread)
