import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from fcombine.theory import bounds


def test_constants_follow_the_closed_form():
    c = 3 * math.log(10) + math.log(1 + 10 / (2 * math.e) * (1 + math.log(1001)))
    a, b = bounds.second_order_constants(10, 1000)
    assert a == pytest.approx(c / math.sqrt(math.log(10)))
    assert b == pytest.approx(a + 2 * c)
    for variation in (0, 3, 1e4):
        assert bounds.second_order_bound(variation, a, b) >= a * math.sqrt(1 + variation) + 2 * c - 1e-9


def test_a_lone_expert_has_no_regret():
    a, b = bounds.second_order_constants([1, 2], 50)
    assert a[0] == b[0] == 0 < a[1]


@given(st.floats(0.1, 20), st.floats(0.1, 50), st.floats(0, 1e4), st.floats(0.001, 1))
def test_solved_bounds_are_the_fixed_points(a, b, shortfall, gap):
    def fixed_point(variation):
        return brentq(lambda r: a * math.sqrt(variation(r)) + b - r, 0, 1e12)

    assert bounds.small_excess_bound(shortfall, a, b) == pytest.approx(fixed_point(lambda r: r + 2 * shortfall))
    probable = fixed_point(lambda r: 2 * r / gap + 4 * math.log(10) / gap**2)
    assert bounds.iid_probable_bound(gap, a, b, 0.1) == pytest.approx(probable)
    exact = fixed_point(lambda r: r / gap)
    assert exact <= bounds.iid_expected_bound(gap, a, b) <= 2 * exact


def test_cumulative_risk_is_covered_at_all_times_and_not_by_much():
    rng = np.random.default_rng(0)
    excess = np.where(rng.random((300, 2000)) < 0.6, 1.0, -1.0)
    risk = 0.2 * np.arange(1, 2001)
    regret = excess.cumsum(axis=1)
    bound = bounds.cumulative_risk_bound(regret, (excess**2).cumsum(axis=1), experts=1, delta=0.1)
    assert (risk > bound).any(axis=1).mean() <= 0.1 < (risk > regret).any(axis=1).mean()
    assert (bound - regret)[0, -1] < 6 * math.sqrt(2000)


def test_the_worst_case_rate_gives_the_worst_case_bound():
    rate = bounds.worst_case_rate(math.log(7), 500)
    assert bounds.worst_case_bound(math.log(7), 500) == pytest.approx(math.log(7) / rate + rate * 500 / 8)


def test_the_tracking_cost_is_that_of_a_sequence_under_fixed_share():
    chance = (1 / 7) * (0.03 / 7) ** 3 * 0.97**97
    assert bounds.tracking_cost(7, 101, 3) == pytest.approx(-math.log(chance))
    assert bounds.tracking_cost(7, 101, 0) == pytest.approx(math.log(7))
