import numpy as np
import pandas as pd
import pytest

from fcombine.harness.inputs import Inputs
from fcombine.harness.study import Study
from fcombine.harness.timeline import Timeline


@pytest.fixture(scope="session")
def history_of():
    def build(frame, **settings):
        return Inputs.of(Study.load(frame, **settings), frame, Timeline.of(frame["ds"], None), None).history

    return build


@pytest.fixture(scope="session")
def load():
    """Fourteen months at six-hour steps: a day, a week, heating and cooling, lower holidays and persistent noise."""
    rng = np.random.default_rng(0)
    ds = pd.date_range("2021-01-01", periods=4 * 420, freq="6h")
    weather = pd.Series(rng.normal(0, 12, len(ds))).ewm(alpha=0.1).mean().to_numpy()
    temperature = 12 - 10 * np.cos(2 * np.pi * ds.day_of_year.to_numpy() / 365) + weather
    off = (ds.day_of_week > 4) | ds.strftime("%m-%d").isin(["01-01", "05-01", "07-14", "11-01", "11-11", "12-25"])
    y = 100 + np.resize([-10, 5, 12, 0], len(ds)) - 15 * off + 1.5 * np.abs(temperature - 15)
    noise = pd.Series(rng.normal(0, 2, len(ds))).ewm(alpha=0.3).mean().to_numpy()
    return pd.DataFrame({"ds": ds, "y": y + noise, "temperature": temperature})
