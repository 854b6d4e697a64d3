import numpy as np
import pandas as pd
import pytest

from fcombine.harness.pool import build_pool
from fcombine.harness.study import Study


@pytest.fixture(scope="session")
def series():
    """Makes load with a peak at 18:00, lower weekends and heating."""

    def make(days=40, start="2021-03-01", freq="h", seed=0, tz="Europe/Paris"):
        rng = np.random.default_rng(seed)
        ds = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz=tz, inclusive="left")
        temperature = 8 + pd.Series(rng.normal(0, 15, len(ds))).ewm(alpha=0.03, adjust=False).mean().to_numpy() / 3
        peak = 40 * np.exp(-((ds.hour.to_numpy() - 18) ** 2) / 4)
        y = 120 + peak - 10 * (ds.day_of_week > 4) - temperature + rng.normal(0, 0.5, len(ds))
        return pd.DataFrame({"ds": ds, "y": y, "temperature": temperature})

    return make


@pytest.fixture(scope="session")
def pool():
    def run(source, **settings):
        return build_pool(Study.load(source, **{"jobs": 1, "cache": False} | settings))

    return run
