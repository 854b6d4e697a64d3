"""What is timed. A case takes a number of rows, makes its input in the current folder, and returns the job."""

import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import inputs
import pandas as pd
import peers
from inputs import YEAR

import fcombine as fc
from fcombine.analysis import oracles
from fcombine.experts import EXPERTS
from fcombine.harness.pool import build_pool
from fcombine.harness.study import Study
from fcombine.rules import RULES

# A job does its work, or returns the arguments of the process that will. What it does before that is not timed.
Job = Callable[[], Any]


class Case(NamedTuple):
    group: str
    name: str
    rows: int
    prepare: Callable[[int], Job]


class Command(list[str]):
    """The arguments of a process."""


def command(line: str) -> Command:
    return Command([sys.executable, "-m", "fcombine", *line.split()])


def on_arrays(function: Callable[..., Any], rows: int, **options: Any) -> Job:
    return partial(function, *inputs.arrays(rows), **options)


def on_frame(rule: str, rows: int, **options: Any) -> Job:
    return partial(fc.combine, inputs.table(rows), rule, horizon="1D", **options)


def on_file(line: str, rows: int) -> Job:
    inputs.table(rows).round(1).to_csv("table.csv", index=False)
    inputs.series(rows).round(1).to_csv("series.csv", index=False)
    return partial(command, line)


def in_steps(rule: str, rows: int) -> Job:
    table = inputs.table(rows)
    rounds = list(zip(table.iloc[:, 2:].to_dict("records"), table["y"].tolist(), strict=True))

    def run() -> None:
        combiner = fc.Combiner(rule)
        for forecasts, y in rounds:
            combiner.predict(forecasts)
            combiner.update(y)

    return run


def wide_panel(rule: str, rows: int) -> Job:
    return partial(fc.combine, inputs.panel(max(rows // 1440, 1), 1440), rule, horizon="1D")


def long_panel(rule: str, rows: int) -> Job:
    return partial(fc.combine, inputs.panel(20, rows // 20), rule, horizon="1D")


def expert(name: str, weekly: bool, rows: int) -> Job:
    """One expert from every origin, with the harness around it and a naive one beside it, as a specialist needs."""
    series, settings = inputs.series(rows), {"holidays": "FR", "covariates": "temperature"}
    experts = list({name, "naive" if weekly else "naive-day"})
    if weekly:
        series, settings = series.assign(ds=pd.date_range("1990-01-01", periods=rows, freq="7D")), {}
    return partial(build_pool, Study.load(series, experts=experts, cache=False, jobs=1, **settings))


_WRITERS: dict[str, Callable[[pd.DataFrame, str], Any]] = {
    "table.csv": partial(pd.DataFrame.to_csv, index=False),
    "table.csv.gz": partial(pd.DataFrame.to_csv, index=False),
    "european.csv": partial(pd.DataFrame.to_csv, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
    "table.parquet": pd.DataFrame.to_parquet,
    "table.xlsx": partial(pd.DataFrame.to_excel, index=False),
}


def reader(read: Callable[[str], Any], file: str, rows: int) -> Job:
    table = inputs.table(rows, 4).round(1)
    _WRITERS[file](table.assign(ds=table["ds"].dt.tz_convert(None)), file)
    return partial(read, file)


def report(rows: int) -> Job:
    table = inputs.table(rows)
    return lambda: fc.evaluate(table, horizon="1D").write("report")


def live(step: str, whole_process: bool, rows: int) -> Job:
    """One step of a store with this much history. Each call is the next morning's."""
    table, stores = inputs.table(rows + 24 * 8).round(1), (f"{i}.store" for i in itertools.count())
    past = table["ds"] < table["ds"].iloc[rows].normalize()
    history, days = table[past], (day for _, day in table[~past].groupby(table["ds"].dt.date))
    history.to_csv("history.csv", index=False)
    create = partial(fc.Store.create, horizon="1D", level=[80, 95], history=history)
    if step == "init":
        line = "live init {} --horizon 1D --level 80 --level 95 --history history.csv"
        return lambda: command(line.format(next(stores))) if whole_process else create(next(stores))
    store, batches = create("load.store"), []
    for day in days:
        batches.append(day.drop(columns="y") if step == "forecast" else day[["ds", "y"]])
        if step == "observe":
            store.forecast(day.drop(columns="y"))
    mornings = iter(batches)

    def run() -> Any:
        given = [] if step == "status" else [next(mornings)]
        if not whole_process:
            return getattr(store, step)(*given)
        for batch in given:
            batch.to_csv("today.csv", index=False)
        return command(f"live {step} load.store {'today.csv' * len(given)}")

    return run


def cases() -> Iterator[Case]:
    for rule in RULES:
        yield Case("arrays", rule, 100_000, partial(on_arrays, partial(fc.replay, rule=rule)))
    yield Case("arrays", "peer: ML-Poly in NumPy", 100_000, partial(on_arrays, peers.numpy_ml_poly))
    for rule in RULES:
        yield Case("frames", rule, 4 * YEAR, partial(on_frame, rule))
    yield Case("frames", "auto with two intervals", 4 * YEAR, partial(on_frame, "auto", level=[80, 95]))
    for rule in RULES:
        yield Case("steps", rule, 2000, partial(in_steps, rule))
    yield Case("steps", "peer: river's EWARegressor", 2000, peers.river_ewa)
    for rule in RULES:
        line = f"combine table.csv --rule {rule} --horizon 1D --out combined.csv"
        yield Case("commands", f"combine {rule}", 4 * YEAR, partial(on_file, line))
    for loss, name in itertools.product(("square", "absolute"), ("expert", "convex", "linear", "switching")):
        oracle = partial(
            getattr(oracles, f"best_{name}"), loss=loss, **{"switches": 100} if name == "switching" else {}
        )
        yield Case("oracles", f"{name}, {loss} loss", 100_000, partial(on_arrays, oracle))
    for name in EXPERTS:
        weekly = name in ("naive", "naive-year")
        yield Case("experts", name, 520 if weekly else 2 * YEAR, partial(expert, name, weekly))
    for model, rows in (("SeasonalNaive", 2 * YEAR), ("MSTL", 14 * 24)):
        yield Case("experts", f"peer: statsforecast's {model}", rows, partial(peers.statsforecast, model))
    for file in _WRITERS:
        yield Case("readers", file, 10_000 if "xlsx" in file else 100_000, partial(reader, fc.read_table, file))
    read_csv = partial(pd.read_csv, parse_dates=["ds"])
    yield Case("readers", "peer: pandas.read_csv", 100_000, partial(reader, read_csv, "table.csv"))
    yield Case("reports", "evaluate and write", 2 * YEAR, report)
    yield Case("reports", "report command", 2 * YEAR, partial(on_file, "report table.csv --horizon 1D"))
    yield Case("reports", "backtest command", 2 * YEAR, partial(on_file, "backtest series.csv --no-cache"))
    for step, whole in itertools.product(("init", "observe", "forecast", "status"), (False, True)):
        yield Case("live", step + " command" * whole, 4 * YEAR, partial(live, step, whole))
    for rule in ("ml-poly", "auto"):
        yield Case("panels", f"{rule}, series of 1,440 rows", 700 * 1440, partial(wide_panel, rule))
        yield Case("panels", f"{rule}, 20 series", 20 * YEAR, partial(long_panel, rule))
