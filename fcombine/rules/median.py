"""The median."""

from collections.abc import Sequence
from dataclasses import dataclass

from fcombine.losses import Loss
from fcombine.rules.base import KernelRule, Layout
from fcombine.rules.trimmed_mean import TrimmedMean

_ALL_BUT_THE_MIDDLE = TrimmedMean(trim=0.5)


@dataclass(frozen=True, kw_only=True)
class Median(KernelRule):
    """The median of the experts that are awake; it learns nothing.

    With confidences, it is the mean over the middle 1/n of the total confidence, or 2/n if n is even.
    """

    name = "median"
    forecast = TrimmedMean.forecast
    update = TrimmedMean.update

    def layout(self) -> Layout:
        return _ALL_BUT_THE_MIDDLE.layout()

    def settings(self, loss: Loss) -> Sequence[float | None]:
        return _ALL_BUT_THE_MIDDLE.settings(loss)
