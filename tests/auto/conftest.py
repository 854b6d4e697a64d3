import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def day_ahead():
    """A maker of hourly day-ahead tables whose three experts share an error that runs through each day."""

    def make(days=120, seed=0, tz=None):
        rng = np.random.default_rng(seed)
        ds = pd.date_range("2021-01-04", periods=24 * days, freq="h", tz=tz)
        truth = 1000 + 200 * np.sin(2 * np.pi * ds.hour.to_numpy() / 24)
        y = truth + np.repeat(rng.normal(0, 5, days), 24) + rng.normal(0, 5, len(ds))
        experts = {name: truth + rng.normal(0, noise, len(ds)) for name, noise in zip("abc", (5, 8, 12), strict=True)}
        return pd.DataFrame({"ds": ds, "cutoff": ds.normalize() - pd.Timedelta("1h"), "y": y, **experts})

    return make
