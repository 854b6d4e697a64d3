"""Other ways to do the same jobs. A peer that is not installed raises `ImportError`, and is passed over."""

from collections.abc import Callable
from typing import Any

import inputs
import numpy as np


def numpy_ml_poly(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ML-Poly under square loss as one would write it in NumPy, with its weights recorded."""
    forecast, weights = np.empty_like(y), np.empty_like(x)
    gains, variation = np.zeros((2, x.shape[1]))
    largest = 0.0
    for t in range(len(y)):
        score = gains.clip(0) / (largest + variation) if largest else np.zeros_like(gains)
        weights[t] = score / total if (total := score.sum()) else 1 / len(score)
        forecast[t] = weights[t] @ x[t]
        r = 2 * (forecast[t] - y[t]) * (forecast[t] - x[t])
        gains, variation, largest = gains + r, variation + r * r, max(largest, np.abs(r).max() ** 2)
    return forecast, weights


def river_ewa(rows: int) -> Callable[[], Any]:
    """Exponential weights, one round at a time, over models that only repeat a given forecast."""
    from river import base, ensemble

    class Given(base.Regressor):
        def __init__(self, name: str) -> None:
            self.name = name

        def learn_one(self, x: dict[str, float], y: float) -> None:
            pass

        def predict_one(self, x: dict[str, float]) -> float:
            return x[self.name]

    table = inputs.table(rows)
    rounds = list(zip(table.iloc[:, 2:].to_dict("records"), table["y"].tolist(), strict=True))

    def run() -> None:
        model = ensemble.EWARegressor([Given(name) for name in table.columns[2:]], learning_rate=1e-6)
        for forecasts, y in rounds:
            model.predict_one(forecasts)
            model.learn_one(forecasts, y)

    return run


def statsforecast(name: str, rows: int) -> Callable[[], Any]:
    """Day-ahead forecasts of so many hours, each day's from the four weeks before it."""
    from statsforecast import StatsForecast, models

    series = inputs.series(rows + 28 * 24)[["ds", "y"]]
    series = series.assign(unique_id=0, ds=series["ds"].dt.tz_convert(None))
    engine = StatsForecast([getattr(models, name)(season_length=[24, 168] if name == "MSTL" else 168)], freq="h")
    return lambda: engine.cross_validation(df=series, h=24, step_size=24, n_windows=rows // 24, input_size=28 * 24)
