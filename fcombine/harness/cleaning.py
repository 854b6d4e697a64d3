"""Keep wild values and gaps away from the experts, using only the past."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fcombine.core.tape import Floats

OPENING = 5  # the first actuals are judged against each other, so nothing is forecast until they are all known


class Band(NamedTuple):
    """Per value, the bulk of those before it, and how far outside it a value may lie."""

    low: Floats
    high: Floats
    margin: Floats

    def wild(self, values: Floats) -> np.ndarray:
        """Far outside the bulk; or near zero, in a series that keeps well above it."""
        dropout = (self.low > self.high / 3) & (values < self.low / 8)
        return (values > self.high + self.margin) | (values < self.low - self.margin) | dropout


def usual_band(values: Floats, window: int, day: int) -> Band:
    """The band of the last `window` actuals before each place, and of one place more.

    Its ends are deciles of all actuals, wild ones too, so a new level is accepted after a tenth of the window.
    """
    present = ~np.isnan(values)
    rolling = pd.Series(values[present]).rolling(window, min_periods=min(OPENING, present.sum()))
    last = np.maximum(np.cumsum(np.append(0, present)) - 1, 0)
    low, high = (
        rolling.quantile(level, interpolation=inwards).bfill().to_numpy()[last]
        for level, inwards in ((0.1, "higher"), (0.9, "lower"))
    )
    margin = np.maximum(6 * (high - low), 2 * np.maximum(np.abs(low), np.abs(high)))
    # Part of a day says little about the rest of it.
    margin[last < day] *= 20
    return Band(low, high, np.where(margin > 0, margin, np.inf))


def fill_gaps(values: Floats, periods: tuple[int, ...], half_life: float) -> Floats:
    """Fill each gap with the values a period earlier, plus the last difference from those, fading with `half_life`.

    The first of `periods` that leads back to a real value is used; failing all, the last value is kept.
    """
    filled, real = values.copy(), ~np.isnan(values)
    first = int(real.argmax())
    gaps = (np.flatnonzero(~real[first:]) + first).tolist() if real.any() else []
    began = previous = -2
    for cell in gaps:
        began, previous = began if cell == previous + 1 else cell, cell
        filled[cell] = filled[cell - 1]
        for period in periods:
            if period > 1 and began - period > first and real[cell - period]:
                change = filled[began - 1] - filled[began - 1 - period] if cell - began < period else 0
                filled[cell] = filled[cell - period] + change * 0.5 ** ((cell - began) / half_life)
                real[cell] = True
                break
    return filled
