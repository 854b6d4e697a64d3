import numpy as np
import pandas as pd
import pytest


def make_table(start="2025-03-20", days=14, freq="h", tz="Europe/Paris", seed=0):
    """Load with a daily shape, and three experts of different quality."""
    first = pd.Timestamp(start)
    ds = pd.date_range(first, first + pd.Timedelta(days=days), freq=freq, tz=tz, inclusive="left")
    rng = np.random.default_rng(seed)
    y = 100 + 20 * np.sin(ds.hour.to_numpy() / 24 * 2 * np.pi) + 3 * rng.normal(size=len(ds))
    experts = {
        name: y + bias + spread * rng.normal(size=len(ds))
        for name, bias, spread in [("a", 1, 3), ("b", -4, 5), ("c", 0, 2)]
    }
    return pd.DataFrame({"ds": ds, "y": y, **experts})


@pytest.fixture
def load():
    return make_table


@pytest.fixture
def days():
    """Split a table by local date."""
    return lambda table: [day for _, day in table.groupby(table["ds"].dt.date)]


@pytest.fixture
def feed():
    """Forecast each batch from the experts that it has, then observe its actuals; return what was issued."""

    def run(store, batches, **options):
        issued = []
        for batch in batches:
            issued.append(store.forecast(batch.drop(columns="y").dropna(axis=1, how="all"), **options))
            store.observe(batch[[name for name in ("unique_id", "ds", "y") if name in batch]])
        return pd.concat(issued)

    return run


@pytest.fixture
def agree():
    """Check issued rows against the same rows of another table of forecasts, intervals and weights."""

    def check(issued, expected):
        columns = [name for name in issued if name.startswith("combined")]
        ours = issued[columns].fillna({name: 0.0 for name in columns if "-weight-" in name})
        np.testing.assert_allclose(ours, expected.loc[issued.index, columns], rtol=1e-9, atol=1e-9)

    return check


@pytest.fixture
def path(tmp_path):
    return tmp_path / "load.store"
