"""What every rule must do, as checks that run on any rule: the built-in ones in CI, and a user's own.

>>> check_rule("mean")
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from fcombine.engine.combine import combine
from fcombine.engine.combiner import Combiner
from fcombine.engine.replay import replay
from fcombine.engine.result import Combination
from fcombine.errors import DataWarning
from fcombine.rules import Rule, get_rule

EXPERTS = ["a", "b", "c", "d", "e"]
ROWS_A_DAY, DAYS = 4, 40


def sample(seed: int = 0) -> pd.DataFrame:
    """Day-ahead forecasts of four rows a day, with gaps, confidences, a newcomer `e` and some actuals missing."""
    rng = np.random.default_rng(seed)
    ds = pd.date_range("2021-03-01", periods=ROWS_A_DAY * DAYS, freq="6h")
    y = 100 + 20 * np.sin(np.arange(len(ds)) * np.pi / 2) + rng.normal(0, 1, len(ds)).cumsum()
    x = y[:, None] + rng.normal([0, 2, -3, 1, 0], [2, 3, 4, 6, 1], (len(ds), 5))
    x[:, 1:][rng.random((len(ds), 4)) < 0.15] = np.nan
    x[: len(ds) // 2, 4] = np.nan
    table = pd.DataFrame(x, columns=EXPERTS)
    known = np.where(rng.random(len(ds)) < 0.05, np.nan, y)
    times = {"ds": ds, "cutoff": ds.normalize() - pd.Timedelta("6h")}
    return table.assign(y=known, **times, **{"b-confidence": rng.choice([0, 0.3, 1], len(ds))})


def _assert_same(got: Combination, expected: Combination, rows: int | None = None, unit: float = 1.0) -> None:
    assert_allclose(got.forecast[:rows] / unit, expected.forecast[:rows], rtol=1e-9)
    assert_allclose(got.weights[expected.weights.columns][:rows], expected.weights[:rows], rtol=0, atol=1e-7)


def future_changes_nothing(rule: Rule, table: pd.DataFrame) -> None:
    """Changing or cutting off the future changes nothing earlier, with and without a delay."""
    for days_late in (0, 2):
        whole = combine(table, rule, delay=f"{days_late}D")
        for day in (1, 9, 30):
            end, changed = day * ROWS_A_DAY, table.copy()
            changed.loc[end:, EXPERTS] *= 1.7
            changed.loc[end - (1 + days_late) * ROWS_A_DAY :, "y"] += 50
            _assert_same(combine(changed, rule, delay=f"{days_late}D"), whole, end)
            _assert_same(combine(table[:end], rule, delay=f"{days_late}D"), whole, end)


def _step(combiner: Combiner, table: pd.DataFrame, ask_twice: bool = False) -> tuple[list[float], pd.DataFrame]:
    forecasts, weights = [], []
    for row in table.to_dict("records"):
        awake = {name: row[name] for name in EXPERTS if not np.isnan(row[name])}
        if ask_twice:
            combiner.predict(dict.fromkeys([*EXPERTS, "stranger"], 90.0) | {"a": 130.0})
        forecasts.append(combiner.predict(awake, {"b": row["b-confidence"]} if "b" in awake else None))
        weights.append(combiner.weights)
        combiner.update(row["y"])
    return forecasts, pd.DataFrame(weights).reindex(columns=EXPERTS).fillna(0.0)


def stepping_equals_replaying(rule: Rule, table: pd.DataFrame) -> None:
    """`Combiner`, `combine` and, where all experts are there from the start, `replay` agree."""
    untimed = table.drop(columns=["ds", "cutoff"])
    whole, (forecasts, weights) = combine(untimed, rule), _step(Combiner(rule), table)
    assert_allclose(forecasts, whole.forecast, rtol=1e-9)
    assert_allclose(weights, whole.weights[EXPERTS], rtol=0, atol=1e-7)
    full = untimed[["y", *EXPERTS]].copy()
    full.loc[0] = [100.0, 99.0, 103.0, 96.0, 104.5, 101.0]
    assert_allclose(replay(full["y"], full[EXPERTS], rule).forecast, combine(full, rule).forecast, rtol=1e-9)


def forecasting_changes_no_state(rule: Rule, table: pd.DataFrame) -> None:
    """A forecast that is never followed by its actual leaves no trace."""
    assert_allclose(_step(Combiner(rule), table, ask_twice=True)[0], _step(Combiner(rule), table)[0], rtol=1e-9)


def permuting_permutes(rule: Rule, table: pd.DataFrame) -> None:
    """The order of the columns and of the rows does not matter."""
    whole = combine(table, rule)
    _assert_same(combine(table[table.columns[::-1]], rule), whole)
    assert_allclose(combine(table[::-1], rule).forecast[::-1], whole.forecast, rtol=1e-9)


def joining_changes_nothing_earlier(rule: Rule, table: pd.DataFrame) -> None:
    """A column that is still empty might as well not be there."""
    without = combine(table.drop(columns="e"), rule)
    _assert_same(combine(table, rule), without, int(table["e"].notna().argmax()))
    _assert_same(combine(table.assign(**{f"later {k}": np.nan for k in range(30)}), rule), combine(table, rule))


def unit_changes_no_weight(rule: Rule, table: pd.DataFrame) -> None:
    """The same data in kW, MW or GW get the same weights."""
    whole = combine(table, rule)
    for unit in (1e-3, 1e6):
        _assert_same(combine(table.assign(**(table[["y", *EXPERTS]] * unit)), rule), whole, unit=unit)


def series_are_independent(rule: Rule, table: pd.DataFrame) -> None:
    """A series gets the same forecasts in a panel as alone."""
    other = table.assign(y=table["y"] * 0.9, a=table["c"])
    panel = pd.concat([other.assign(unique_id="other"), table.assign(unique_id="this")])
    assert_allclose(combine(panel, rule).forecast[len(table) :], combine(table, rule).forecast, rtol=1e-9)


def inputs_are_not_modified(rule: Rule, table: pd.DataFrame) -> None:
    """Neither frames nor arrays are written to."""
    table = table.copy()
    table.loc[50, "c"] = np.inf
    given, y, x = table.copy(), table["y"].to_numpy(copy=True), np.array(table[EXPERTS], order="C")
    combine(given, rule)
    replay(y, x, rule)
    pd.testing.assert_frame_equal(given, table)
    assert_array_equal(y, table["y"])
    assert_array_equal(x, table[EXPERTS])


def degenerate_pools_stay_finite(rule: Rule, table: pd.DataFrame) -> None:
    """One expert, twins, a perfect one, constants, zeros; a sleeper has no weight and an empty row no forecast."""
    y, a = table["y"].ffill().bfill(), table["a"]
    pools = [
        {"y": y, "a": a}, {"y": y, "a": a, "b": a}, {"y": y, "a": y, "b": a}, {"y": y, "a": y, "b": y},
        {"y": 5.0, "a": 5.0, "b": 5.0}, {"y": 0.0, "a": 0.0, "b": 0.0}, {"y": 5.0, "a": 4.0, "b": 7.0},
        {"y": y - 100, "a": a - 100, "b": 0.0}, {"y": y, "a": y.where(table.index < 100), "b": a, "c": a + 9},
    ]  # fmt: skip
    for pool in pools:
        frame = table[["ds", "cutoff"]].assign(**pool)
        experts = list(pool)[1:]
        frame.loc[70, experts] = np.nan
        result, raw = combine(frame, rule, experts=experts), replay(frame["y"], frame[experts], rule)
        for forecast, weights in ((result.outputs.forecast, result.outputs.weights), (raw.forecast, raw.weights)):
            assert_array_equal(np.isfinite(forecast), frame.index != 70)
            assert_array_equal(np.isfinite(weights), True)
            assert_array_equal(weights[frame[experts].isna()], 0.0)


CHECKS: tuple[Callable[[Rule, pd.DataFrame], None], ...] = (
    future_changes_nothing,
    stepping_equals_replaying,
    forecasting_changes_no_state,
    permuting_permutes,
    joining_changes_nothing_earlier,
    unit_changes_no_weight,
    series_are_independent,
    inputs_are_not_modified,
    degenerate_pools_stay_finite,
)


def check_rule(rule: Rule | str, seed: int = 0) -> None:
    """Raise AssertionError from the first check that the rule fails."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        for check in CHECKS:
            check(get_rule(rule), sample(seed))
