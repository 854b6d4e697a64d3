import warnings

import numpy as np
import pandas as pd
import pytest

from fcombine.errors import DataWarning
from fcombine.report.panel import batches

NAMES = ["north", "007", "../../up", "=SUM(A1)", "<b>süd</b>", "a b/c=d%20"]


@pytest.fixture
def panel():
    """Six daily series of very different sizes, interleaved, with a sleeper, a gap and an index of their own."""
    rng = np.random.default_rng(0)
    parts = []
    for place, name in enumerate(NAMES):
        rows = 80 + 10 * place
        y = 100 + rng.normal(0, 3, rows).cumsum()
        x = y[:, None] + rng.normal(0, np.roll([2.0, 3.0, 4.0], place), (rows, 3))
        x[:15, 2], y[30] = np.nan, np.nan
        frame = pd.DataFrame(np.column_stack([y, x]) * 10.0**place, columns=["y", "a", "b", "c"])
        parts.append(frame.assign(unique_id=name, ds=pd.date_range("2021-01-01", periods=rows, unit="us")))
    table = pd.concat(parts).sort_values("ds", kind="stable")[["unique_id", "ds", "y", "a", "b", "c"]]
    return table.set_axis(np.arange(len(table))[::-1] * 2)


@pytest.fixture
def loads():
    """Three short daily series to backtest."""
    rng = np.random.default_rng(1)
    days = pd.date_range("2021-01-01", periods=90, unit="us")
    weekly = 10 * np.sin(np.arange(90) * 2 * np.pi / 7)
    return pd.DataFrame({"ds": days} | {name: 100 + weekly + rng.normal(0, 1, 90).cumsum() for name in "uvw"})


@pytest.fixture
def hive(tmp_path, panel):
    panel.to_parquet(tmp_path / "hive", partition_cols=["unique_id"], index=False)
    return tmp_path / "hive"


@pytest.fixture
def small_batches(monkeypatch):
    """A batch for each series."""
    monkeypatch.setattr(batches, "BATCH_SECONDS", 1e-6)


@pytest.fixture
def blank_figures(monkeypatch):
    """For tests of the files around them, as drawing is slow."""
    monkeypatch.setattr("fcombine.report.style.render", lambda *_: {"png": b""})


@pytest.fixture
def quiet():
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        yield


@pytest.fixture
def same():
    """Assert that two reports, or two frames, have exactly the same numbers, in whatever order of series."""

    def check(got, expected):
        if not isinstance(got, pd.DataFrame):
            check(got.scores, expected.scores)
            check(got.forecasts, expected.forecasts)
            pd.testing.assert_frame_equal(got.regret, expected.regret, rtol=1e-9)
            return
        keys = [key for key in ("unique_id", "ds", "name") if key in expected]
        got, expected = (f[expected.columns].sort_values(keys, ignore_index=True) for f in (got, expected))
        pd.testing.assert_frame_equal(got, expected, check_exact=True, check_dtype=False)

    return check
