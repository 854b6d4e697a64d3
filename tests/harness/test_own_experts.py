import threading

import numpy as np
import pandas as pd
import pytest

from fcombine.errors import DataWarning, InputError


class Scripted:
    """Forecasts how many rows its last fit had, except for the 5th of the month."""

    name = "mine"
    refit = "3D"

    def __init__(self, fifth=None):
        self.fifth = fifth

    def fit(self, history):
        self.rows = len(history)
        history["y"] = 0.0

    def predict(self, history, future):
        assert "y" not in future
        assert history["y"].min() > 0
        values = np.full(len(future), float(self.rows))
        return self.fifth(values) if self.fifth and future["ds"].iloc[0].day == 5 else values


def daily(result, name="mine"):
    return result.table.frame[name][::24].tolist()


def test_it_is_fitted_on_its_schedule_and_window_and_left_untouched(series, pool):
    expert = Scripted()
    assert daily(pool(series(8), experts=expert)) == [24, 24, 24, 96, 96, 96, 168]
    assert daily(pool(series(8), experts=expert, window="5D"))[-1] == 120
    assert not hasattr(expert, "rows")


@pytest.mark.parametrize(
    ("fifth", "cause"),
    [
        (lambda values: 1 / 0, "ZeroDivisionError"),
        (lambda values: values * np.nan, "no number"),
        (lambda values: values * np.inf, "diverged"),
        (lambda values: values[:3], "3 forecasts for 24 rows"),
        (lambda values: (values, 2), "confidence outside"),
    ],
)
def test_it_sleeps_where_it_fails(fifth, cause, series, pool):
    with pytest.warns(DataWarning, match=f"'mine' failed at 1 of the origins.*{cause}"):
        np.testing.assert_equal(daily(pool(series(7), experts=Scripted(fifth))), [24, 24, 24, np.nan, 96, 96])


def test_it_may_give_a_confidence(series, pool):
    result = pool(series(7), experts=Scripted(lambda values: (values, 0.25)))
    assert result.table.confidences == {"mine": "mine-confidence"}
    assert daily(result, "mine-confidence") == [1, 1, 1, 0.25, 1, 1]


@pytest.mark.parametrize("experts", [[Scripted], [pd.Series()], [Scripted(), Scripted()]])
def test_what_is_no_expert_or_has_a_taken_name_is_refused(experts, series, pool):
    with pytest.raises(InputError, match=r"predict\(history, future\)|is taken"):
        pool(series(3), experts=experts)


def test_one_that_cannot_be_copied_is_refused(series, pool):
    with pytest.raises(InputError, match="'mine', but it cannot be copied"):
        pool(series(3), experts=Scripted(threading.Lock()))
