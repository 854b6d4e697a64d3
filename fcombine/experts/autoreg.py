"""statsmodels' autoregression at the data's own step, on the series itself and on what STL leaves of it."""

from typing import Any

import numpy as np

from fcombine.core.tape import Floats, Ints
from fcombine.experts.base import Expert, library
from fcombine.experts.history import History, Scale


def iterate(series: Floats, lags: Ints, params: Floats, last: Ints, steps: Ints) -> Floats:
    """Run x[t] = params[0] + Σ params[1 + j] x[t - lags[j]] on for `steps` from every position in `last` at once."""
    origins, which = np.unique(last, return_inverse=True)
    paths = np.empty((steps.max(), len(origins)))
    for step in range(len(paths)):
        past = lags > step
        paths[step] = params[0] + params[1:][past] @ series[origins + (step + 1 - lags[past])[:, None]]
        paths[step] += params[1:][~past] @ paths[step - lags[~past]]
    return paths[steps - 1, which]


class Autoreg(Expert):
    name = "autoreg"
    summary = "Autoregression on the latest values and those a day and a season back (statsmodels' AutoReg)."
    memory = 364
    refit = 91

    def needs(self, history: History) -> int:
        return super().needs(history) + (0 if history.daily else history.season // 2)

    def lags(self, history: History, length: int) -> Ints:
        day, cycle = history.slots, history.cycle
        if day > 1:
            lags = [1, 2, 3, day - 1, day, day + 1, day + 2, 2 * day, 2 * day + 1, cycle - day, cycle - day + 1]
            lags += [cycle - 1, cycle, cycle + 1, cycle + 2, cycle + day, cycle + day + 1]
            lags += [k * cycle + extra for k in (2, 3) for extra in (0, 1) if length >= 3 * k * cycle]
        elif cycle > 1:
            lags = [1, cycle, cycle + 1]
            lags += [2, 3, cycle + 2, cycle + 3, 2 * cycle, 2 * cycle + 1] if length >= 4 * cycle + 26 else []
        else:
            lags = list(range(1, min(max(length // 8, 1), 9) + 1))
        return np.unique(lags)

    def seasonal(self, series: Floats, history: History) -> Floats:
        """The seasonal part of a fitting window, which the autoregression leaves alone."""
        return np.zeros(len(series))

    def stretch(self, history: History, rows: range, known: Ints, target: Ints) -> Floats:
        first, length = rows.start * history.slots, len(rows) * history.slots
        series = history.filled[first : known.max() + 1]
        scale = Scale.of(series[:length], log=True)
        series = scale.forward(series)
        seasonal = self.seasonal(series[:length], history)
        seasonal = np.concatenate([seasonal, np.resize(seasonal[-history.cycle :], target.max() + 1 - first - length)])
        adjusted = series - seasonal[: len(series)]
        lags = self.lags(history, length)
        params = library("statsmodels.tsa.ar_model").AutoReg(adjusted[:length], lags.tolist()).fit().params
        return scale.back(iterate(adjusted, lags, params, known - first, target - known) + seasonal[target - first])


class Stl(Autoreg):
    name = "stl"
    summary = "STL's season plus an autoregression on the rest (statsmodels' STLForecast)."

    def lacks(self, history: History) -> str | None:
        return None if history.season > 1 else "a season"

    def fits(self, history: History, last: int) -> list[range]:
        # The season is carried forward as it was last seen, so the fits are short and frequent.
        return self.schedule(history, last, *((84, 21) if history.daily else (12 * history.season, history.season)))

    def lags(self, history: History, length: int) -> Ints:
        day = history.slots
        return np.unique([1, 2, 3, day - 1, day, day + 1, day + 2, 2 * day, 2 * day + 1] if day > 1 else [1, 2, 3])

    def settings(self, history: History) -> dict[str, Any]:
        """STL's arguments. As in the original, its smoothers are evaluated at a tenth of their window."""
        jump = history.cycle // 10 + 1
        return {"period": history.cycle, "seasonal": 13, "seasonal_deg": 0, "trend_jump": jump, "low_pass_jump": jump}

    def seasonal(self, series: Floats, history: History) -> Floats:
        return library("statsmodels.tsa.seasonal").STL(series, **self.settings(history)).fit().seasonal
