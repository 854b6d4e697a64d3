"""Combine competing forecasts online, backtest the combination, and run it from cron."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `fcombine --help` does not wait for pandas and numba.
_HOMES = {
    "Combination": "engine.result",
    "Combiner": "engine.combiner",
    "DataWarning": "errors",
    "InputError": "errors",
    "Loss": "losses",
    "PanelReport": "report.panel.result",
    "Replay": "engine.replay",
    "Report": "report",
    "Rule": "rules",
    "Store": "live",
    "backtest": "report",
    "combine": "engine.combine",
    "combine_to_folder": "report.panel.combining",
    "evaluate": "report",
    "read_table": "data.read",
    "replay": "engine.replay",
    "simulate": "report.simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fcombine' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fcombine.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
