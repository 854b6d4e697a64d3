"""Reports: should we combine, and with which rule?

`runs` runs the rules, `sheet` chooses the rows that count, and `findings` scores them into small tables; none of these
draws. `sections` lays the findings out as a `document`, whose files `folder` writes.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fcombine.report.evaluation import Report, backtest, evaluate

__all__ = ["Report", "backtest", "evaluate"]


def __getattr__(name: str) -> Any:
    # On first use, so that the folder writer and the document load without the engine.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("fcombine.report.evaluation"), name)
