import numpy as np
import pandas as pd
import pytest

import fcombine as fc


@pytest.fixture(scope="session")
def load():
    """Ten weeks of day-ahead load over a change of the clocks, with a late joiner, a gap and two faults."""
    rng = np.random.default_rng(0)
    ds = pd.date_range("2024-03-04", "2024-05-12 23:00", freq="h", tz="Europe/Paris")
    n = len(ds)
    y = 1000 + 200 * np.sin((ds.hour.to_numpy() - 9) * np.pi / 12) + rng.normal(0, 20, n)
    errors = {"high": rng.normal(25, 30, n), "low": rng.normal(-30, 30, n), "operator": rng.normal(0, 60, n)}
    table = pd.DataFrame({"ds": ds, "y": y} | {name: y + error for name, error in errors.items()})
    table["late"] = (y + rng.normal(0, 45, n)) * np.where(np.arange(n) < 400, np.nan, 1)
    table.loc[700:705, "y"] = np.nan
    table.loc[900, "y"] *= 1000
    table.loc[1000, "low"] = -5e13
    return table


@pytest.fixture(scope="session")
def report(load):
    with pytest.warns(fc.DataWarning, match="set aside"):
        return fc.evaluate(
            load, ["ml-poly", "aggregating"], horizon="1D", score_from="2024-03-11", outside="operator", holidays="FR",
            unit="MW", title="Ten weeks",
        )  # fmt: skip


@pytest.fixture(scope="session")
def folder(report, tmp_path_factory):
    return report.write(tmp_path_factory.mktemp("report"))


@pytest.fixture
def daily():
    """Makes a daily table whose experts have these (bias, noise)."""

    def make(rows=200, seed=0, **experts):
        rng = np.random.default_rng(seed)
        y = 100 + rng.normal(0, 5, rows)
        columns = {name: y + rng.normal(*error, rows) for name, error in experts.items()}
        return pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=rows), "y": y, **columns})

    return make
