"""Seeded inputs of any size, shaped like hourly load."""

import numpy as np
import pandas as pd

YEAR = 8760


def series(rows: int, seed: int = 0) -> pd.DataFrame:
    """Load with daily, weekly and yearly cycles and a wandering temperature, in a zone with clock changes."""
    rng, hour = np.random.default_rng(seed), np.arange(rows)
    weather = pd.Series(rng.normal(0, 25, rows)).ewm(span=100).mean().to_numpy()
    temperature = 12 - 9 * np.cos(2 * np.pi * hour / YEAR) + weather
    load = 5000 + 700 * np.sin(2 * np.pi * hour / 24) - 500 * (hour // 24 % 7 > 4) + 60 * np.abs(temperature - 16)
    ds = pd.date_range("1990-01-01", periods=rows, freq="h", tz="Europe/Paris")
    return pd.DataFrame({"ds": ds, "y": load + rng.normal(0, 50, rows), "temperature": temperature})


def arrays(rows: int, experts: int = 10, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Actuals, and forecasts with their own bias and noise."""
    rng, y = np.random.default_rng(seed), series(rows, seed)["y"].to_numpy(copy=True)
    return y, y[:, None] + rng.normal(0, 30, experts) + rng.normal(0, np.linspace(80, 160, experts), (rows, experts))


def table(rows: int, experts: int = 10) -> pd.DataFrame:
    """The same as a forecast table."""
    y, x = arrays(rows, experts)
    return pd.DataFrame({"ds": series(rows)["ds"], "y": y} | {f"model{k}": x[:, k] for k in range(experts)})


def panel(count: int, rows: int, experts: int = 7) -> pd.DataFrame:
    """Many series of one shape, each with its own size and errors."""
    one, rng = table(rows, experts), np.random.default_rng(1)
    number, place = np.divmod(np.arange(count * rows), rows)
    size = rng.uniform(0.01, 1, count)[number]
    names = pd.Index([f"substation {i}" for i in range(count)])
    columns = {name: (one[name].to_numpy()[place] + rng.normal(0, 20, len(place))) * size for name in one.columns[1:]}
    return pd.DataFrame({"unique_id": names[number], "ds": one["ds"].array[place], **columns}, copy=False)
