"""The report's figures. Each is a function of an `ax` and a report, which draws on that `ax` and on nothing else."""

from fcombine.report.figures.errors import accuracy, contributions, coverage, leads
from fcombine.report.figures.forecasts import forecast, ranges, worst_week
from fcombine.report.figures.regrets import bound, regime, regret
from fcombine.report.figures.stacks import weights, weights_by_hour

__all__ = [
    "accuracy",
    "bound",
    "contributions",
    "coverage",
    "forecast",
    "leads",
    "ranges",
    "regime",
    "regret",
    "weights",
    "weights_by_hour",
    "worst_week",
]
