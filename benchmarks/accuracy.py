"""Score `auto` beside `ml-poly` and the best expert, its parts, or its intervals; prints Markdown.

    python benchmarks/accuracy.py [--parts | --intervals] [--delay 1Q] [POOL]...

A pool is a forecast table's file, or a data set's name, for which the built-in experts are run first. With none, it
takes the data sets that need no network. A file is scored on all its rows, a data set from its study's `score_from`.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import fcombine as fc
from fcombine.data.datasets import DATASETS
from fcombine.data.table import ForecastTable, as_forecast_table
from fcombine.harness.pool import build_pool
from fcombine.harness.study import Study
from fcombine.rules.auto import Auto, experts, history

LEVELS = (80, 95)
BLOCK = pd.Timedelta(days=90)


class Pool:
    """A forecast table, and the rows that are scored."""

    def __init__(self, source: str, delay: str | None) -> None:
        self.name, self.delay, start = Path(source).stem, delay, None
        if source in DATASETS:
            built = build_pool(Study.load(source))
            self.table: ForecastTable = built.table
            start = built.study.score_from
        else:
            self.table = as_forecast_table(source)
        self.y, self.ds = self.table.frame["y"], self.table.frame["ds"]
        self.scored = self.y.notna() & (start is None or self.ds >= pd.Timestamp(start, tz=self.ds.dt.tz))

    def forecast(self, rule: fc.Rule | str) -> pd.Series:
        return fc.combine(self.table, rule, delay=self.delay).forecast

    def rmse(self, forecast: pd.Series, rows: pd.Series | None = None) -> float:
        return float(((forecast - self.y)[self.scored if rows is None else rows] ** 2).mean() ** 0.5)


def headline(pool: Pool) -> dict[str, float]:
    """RMSEs, and `auto`'s as a share of `ml-poly`'s. Only an expert awake on 95% of the rows can be the best."""
    auto, plain, frame = pool.forecast("auto"), pool.forecast("ml-poly"), pool.table.frame
    regular = [name for name in pool.table.experts if frame[name][pool.scored].notna().mean() >= 0.95]
    early = pool.ds < pool.ds.min() + pd.Timedelta(days=60)
    return {
        "best expert": min((pool.rmse(frame[name]) for name in regular), default=np.nan),
        "ml-poly": pool.rmse(plain),
        "auto": pool.rmse(auto),
        "ratio": pool.rmse(auto) / pool.rmse(plain),
        "first 60 days": pool.rmse(auto, early) / pool.rmse(plain, early),
    }


def _variant(**members: object) -> Auto:
    return type("Variant", (Auto,), members)()


def _blind(columns: slice) -> Auto:
    def describe(self, tape, sheet, state, memo):
        yield from Auto._describe(self, tape, sheet, state, memo)
        yield lambda: sheet.features[:, columns].fill(0.0)

    return _variant(_describe=describe)


def _copying(step: str, source: str, target: str, place: int | None = None) -> Auto:
    """`auto` with one of its forecasts overwritten by another, at this place among a step's jobs or after them."""

    def jobs(self, *arguments):
        made, memo = list(getattr(Auto, step)(self, *arguments)), arguments[-2]
        made.insert(len(made) if place is None else place, lambda: np.copyto(memo[target], memo[source]))
        return made

    return _variant(**{step: jobs})


def variants() -> Iterator[tuple[str, Auto]]:
    singles = history.FEATURES + experts.MIXES
    yield "all of auto", Auto()
    yield "no correction", _copying("_choose", "centre", "forecast")
    yield "no skilled mean", _copying("_weigh", "poly", "skilled", len(Auto.skills))
    yield "no regressions", _variant(ridges={"lead": replace(Auto.ridges["lead"], penalty=1e12)})
    yield "regressions by lead only", _variant(ridges={"lead": Auto.ridges["lead"]})
    yield "no filters", _variant(filters={})
    yield "no calendar features", _blind(slice(history.WEEKDAY, history.RECALLED))
    yield "no past errors", _blind(slice(history.RECALLED, history.SHAPED))
    yield "no shape features", _blind(slice(history.SHAPED, history.FEATURES))
    yield "no mixes", _blind(slice(history.FEATURES, singles))
    yield "no features of single experts", _blind(slice(singles, None))
    yield "no guard", _copying("_choose", "best", "forecast")


def parts(pool: Pool) -> dict[str, float]:
    """The RMSE of `auto` with each part taken out, as a share of `ml-poly`'s."""
    plain = pool.rmse(pool.forecast("ml-poly"))
    return {name: pool.rmse(pool.forecast(rule)) / plain for name, rule in variants()}


def intervals(pool: Pool) -> dict[str, float]:
    """After the first 90 days: coverage, its worst whole 90 days, and the interval score over a plain method's.

    That method takes the quantiles of the last 365 errors at the same time of day.
    """
    result, y = fc.combine(pool.table, delay=pool.delay, level=LEVELS), pool.y
    block = (pool.ds - pool.ds.min()) // BLOCK
    rows, errors = (block > 0) & y.notna(), (y - result.forecast).groupby(pool.ds.dt.time)

    def plain(quantile: float) -> pd.Series:
        return result.forecast + errors.transform(lambda past: past.rolling(365, 1).quantile(quantile).shift())

    def score(low: pd.Series, high: pd.Series, tail: float) -> float:
        return float((high - low + ((low - y).clip(lower=0) + (y - high).clip(lower=0)) / tail)[rows].mean())

    figures = {}
    for level in LEVELS:
        low, high = (result.intervals[f"combined-{side}-{level}"] for side in ("lo", "hi"))
        covered, tail = 100.0 * y.between(low, high)[rows], (100 - level) / 200
        figures[f"{level}%: coverage"] = covered.mean()
        figures[f"{level}%: worst block"] = (covered.groupby(block[rows]).mean()[:-1] - level).abs().max()
        figures[f"{level}%: score"] = score(low, high, tail) / score(plain(tail), plain(1 - tail), tail)
    return figures


def markdown(table: pd.DataFrame) -> str:
    lines = [["", *table.columns], ["---"] * (1 + table.shape[1])]
    lines += [[name, *(f"{v:.3f}" if v < 10 else f"{v:,.1f}" for v in row)] for name, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pools", nargs="*", metavar="POOL", default=[n for n, d in DATASETS.items() if not d.url])
    parser.add_argument("--delay", help="how late the actuals arrive")
    choice = parser.add_mutually_exclusive_group()
    for measure in (parts, intervals):
        choice.add_argument(f"--{measure.__name__}", dest="measure", action="store_const", const=measure)
    given = parser.parse_args()
    warnings.simplefilter("ignore", fc.DataWarning)
    pools = (Pool(source, given.delay) for source in given.pools)
    table = pd.DataFrame({pool.name: (given.measure or headline)(pool) for pool in pools})
    print(markdown(table if given.measure is parts else table.T))


if __name__ == "__main__":
    main()
