import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.sparse import eye, hstack

from fcombine.analysis.oracles import best_convex, best_expert, best_linear, best_switching
from fcombine.errors import InputError
from fcombine.losses import LOSSES, Loss, get_loss

REFERENCE = Path(__file__).parents[1] / "reference"
ORACLES = [best_expert, best_convex, best_linear, best_switching]
seeds = st.integers(0, 2**32 - 1)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::fcombine.errors.DataWarning")


def pool(seed, rows, experts):
    rng = np.random.default_rng(seed)
    y = 100 + 10 * rng.normal(size=rows)
    errors = rng.standard_t(4, size=(rows, 1)) + rng.normal(size=(rows, experts)) * rng.uniform(0.5, 3, experts)
    return y, y[:, None] + errors + rng.normal(size=experts)


@pytest.fixture
def custom():
    before = set(LOSSES)
    yield Loss.custom
    for name in set(LOSSES) - before:
        del LOSSES[name]


def test_opera_is_matched():
    table = pd.read_csv(REFERENCE / "input.csv")
    expected = pd.read_csv(REFERENCE / "opera_oracles.csv", index_col=0)["mean_square_loss"].to_dict()
    y, x = table["y"], table.drop(columns="y")
    found = {"expert": best_expert(y, x), "convex": best_convex(y, x), "linear": best_linear(y, x)}
    found |= {f"shifting:{m}": best_switching(y, x, "square", m) for m in (1, 2, 10)}
    assert {name: oracle.loss for name, oracle in found.items()} == pytest.approx(expected, abs=1e-9)


@given(seeds, st.integers(1, 7), st.integers(1, 3), st.integers(0, 8), st.sampled_from(["square", "pinball:0.8"]))
def test_switching_equals_trying_every_sequence(seed, rows, experts, switches, loss):
    y, x = pool(seed, rows, experts)
    losses = get_loss(loss).value(y[:, None], x)
    paths = np.array(list(itertools.product(range(experts), repeat=rows)))
    means, used = losses[np.arange(rows), paths].mean(axis=1), (np.diff(paths) != 0).sum(axis=1)
    oracle = best_switching(y, x, loss, switches)
    assert oracle.loss_by_switches == pytest.approx([means[used <= m].min() for m in range(switches + 1)])
    assert oracle.loss == pytest.approx(oracle.loss_by_switches[-1])


@given(seeds, st.integers(50, 900), st.integers(0, 60))
def test_the_path_found_block_by_block_has_the_promised_loss(seed, rows, switches):
    y, x = pool(seed, rows, 5)
    oracle = best_switching(y, x.round(), "absolute", switches)
    assert np.count_nonzero(np.diff(oracle.path)) <= switches
    assert np.abs(x.round()[np.arange(rows), oracle.path] - y).mean() == pytest.approx(oracle.loss_by_switches[-1])
    assert oracle.loss_by_switches[0] == pytest.approx(best_expert(y, x.round(), "absolute").loss)


def textbook_programme(y, x, under, over, simplex):
    rows, experts = x.shape
    system = hstack([np.vstack([x, np.full(experts, simplex)]), eye(rows + 1, rows), -eye(rows + 1, rows)])
    costs = np.concatenate([np.zeros(experts), under * np.ones(rows), over * np.ones(rows)])
    bounds = [(0 if simplex else None, None)] * experts + [(0, None)] * (2 * rows)
    return linprog(costs, A_eq=system, b_eq=np.append(y, simplex), bounds=bounds).fun / rows


@pytest.mark.parametrize(("rows", "experts"), [(1500, 6), (60, 4), (20, 45)])
@pytest.mark.parametrize("loss", ["absolute", "pinball:0.95", "percentage", "own"])
def test_kinked_losses_equal_the_whole_linear_programme(rows, experts, loss, custom):
    y, x = pool(rows, rows, experts)
    x += 3 * (experts > rows)
    under, over = {"absolute": (1, 1), "pinball:0.95": (0.95, 0.05), "percentage": (1 / y, 1 / y), "own": (3, 1)}[loss]
    if loss == "own":
        loss = custom("shortage", lambda y, f: max(3 * (y - f), f - y), lambda y, f: 1.0 if f > y else -3.0)
    for oracle, simplex in ((best_convex, 1.0), (best_linear, 0.0)):
        expected = textbook_programme(y, x, under, over, simplex)
        assert oracle(y, x, loss).loss == pytest.approx(expected, rel=1e-7, abs=1e-9)


def assert_optimal_on_simplex(y, x, loss, tolerance):
    """For a convex loss, the steepest slope towards a corner bounds the distance from the minimum."""
    oracle = best_convex(y, x, loss)
    assert oracle.weights.min() >= 0
    assert oracle.weights.sum() == pytest.approx(1)
    slopes = get_loss(loss).gradient(y, oracle.forecast) @ (x - oracle.forecast[:, None]) / len(y)
    assert -slopes.min() <= tolerance * oracle.loss + 1e-10


@given(seeds, st.integers(1, 80), st.integers(1, 70))
def test_square_loss_mixes_are_optimal_with_collinear_or_many_experts(seed, rows, experts):
    y, x = pool(seed, rows, experts)
    x = np.column_stack([x, x[:, 0], x.mean(axis=1)])
    assert_optimal_on_simplex(y, x, "square", 1e-8)
    expected = np.mean((x @ np.linalg.lstsq(x, y, rcond=1e-12)[0] - y) ** 2)
    assert best_linear(y, x).loss == pytest.approx(expected, abs=1e-9)


def test_a_users_smooth_loss_that_is_undefined_below_zero(custom):
    loss = custom("deviance", lambda y, f: f - y + y * math.log(y / f), lambda y, f: 1 - y / f)
    rng = np.random.default_rng(0)
    level = rng.lognormal(size=500)
    y, x = level * rng.lognormal(0, 0.3, 500), level[:, None] * rng.lognormal(0, 0.5, (500, 4))
    assert_optimal_on_simplex(y, x, loss, 1e-4)
    options = {"xatol": 1e-8, "fatol": 1e-12}
    search = minimize(lambda w: loss.value(y, x @ w).mean(), np.full(4, 0.25), method="Nelder-Mead", options=options)
    assert best_linear(y, x, loss).loss == pytest.approx(search.fun, rel=1e-7)


def test_log_loss_with_an_expert_that_is_certain_and_wrong():
    rng = np.random.default_rng(1)
    chance = rng.random(600)
    y = 1.0 * (rng.random(600) < chance)
    x = np.column_stack([chance > 0.5, 0.25 + chance / 2, np.clip(chance + 0.2 * rng.normal(size=600), 0, 1)])
    assert_optimal_on_simplex(y, x, "log", 1e-4)
    linear = best_linear(y, x, "log")
    assert 0 < linear.loss <= best_convex(y, x, "log").loss < best_expert(y, x, "log").loss
    assert 0 <= linear.forecast.min() <= linear.forecast.max() <= 1


@pytest.mark.parametrize("loss", ["square", "absolute"])
@pytest.mark.parametrize("oracle", ORACLES)
class TestEveryOracle:
    def test_units_order_and_empty_columns_change_nothing(self, oracle, loss):
        y, x = pool(3, 300, 4)
        x[40:60, 1] = np.nan
        expected = oracle(y, x, loss).forecast
        for unit in (1e-6, 1e6):
            other = np.column_stack([np.full(300, np.nan), x[:, ::-1]]) * unit
            np.testing.assert_allclose(oracle(y * unit, other, loss).forecast / unit, expected, rtol=1e-4)

    def test_a_wild_expert_does_no_harm(self, oracle, loss):
        y, x = pool(4, 300, 4)
        wild = y + 20
        wild[7] = -5e13
        assert oracle(y, np.column_stack([wild, x]), loss).loss <= oracle(y, x, loss).loss * (1 + 1e-9)

    def test_degenerate_pools(self, oracle, loss):
        y, x = pool(5, 50, 3)
        assert oracle(y, np.column_stack([x, y]), loss).loss == pytest.approx(0, abs=1e-9)
        assert oracle(np.zeros(9), np.zeros((9, 2)), loss).loss == 0
        assert oracle(np.ones(9), np.zeros((9, 2)), loss).loss == 1
        assert oracle(y, x[:, [0, 0]], loss).loss == pytest.approx(oracle(y, x[:, :1], loss).loss)

    def test_rows_without_an_actual_or_an_expert_are_not_scored(self, oracle, loss):
        y, x = pool(6, 80, 3)
        expected = oracle(y[3:-1], x[3:-1], loss)
        y[[0, 1]], x[2], x[-1] = np.nan, np.nan, np.inf
        found = oracle(y, x, loss)
        assert (found.loss, found.rows) == (pytest.approx(expected.loss), 76)
        assert np.flatnonzero(np.isnan(found.forecast)).tolist() == [2, 79]

    def test_no_confidence_is_sleep(self, oracle, loss):
        y, x = pool(7, 80, 3)
        awake = np.random.default_rng(7).random(x.shape) < 0.8
        asleep = oracle(y, np.where(awake, x, np.nan), loss)
        np.testing.assert_array_equal(oracle(y, x, loss, confidence=1.0 * awake).forecast, asleep.forecast)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.8])
def test_an_expert_awake_only_on_easy_days_is_not_the_best(share):
    rng = np.random.default_rng(0)
    easy = np.arange(1000) < 1000 * share
    x = rng.normal(size=(1000, 3)) * np.where(easy, 1, 20)[:, None] * [1.3, 1, 2]
    x[~easy, 0] = np.nan
    assert np.nanmean(x**2, axis=0).argmin() == 0
    assert best_expert(np.zeros(1000), x).expert == 1


def test_three_lucky_rows_do_not_make_the_best_expert_but_a_few_gaps_do_not_unmake_it():
    x = np.random.default_rng(0).normal(size=(300, 4)) * [0, 1.5, 1, 30]
    x[3:, 0], x[::6, 2] = np.nan, np.nan
    oracle = best_expert(np.zeros(300), x)
    assert (oracle.expert, oracle.rows) == (2, 250)
    assert oracle.loss == pytest.approx(np.nanmean(x[:, 2] ** 2))


def test_a_stand_in_costs_no_switch():
    x = np.tile([0.0, 5.0, 2.0], (9, 1))
    x[[2, 6], 0] = np.nan
    assert best_switching(np.zeros(9), x, switches=0).path.tolist() == [0, 0, 2, 0, 0, 0, 2, 0, 0]


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_the_convex_mix_recovers_weights_that_are_shared_out_by_confidence(loss):
    rng = np.random.default_rng(0)
    x, confidence = rng.normal(size=(400, 3)), rng.random((400, 3)) * (rng.random((400, 3)) < [1, 0.7, 0.5])
    weights = np.array([0.1, 0.3, 0.6])
    y = (confidence * x) @ weights / (confidence @ weights)
    assert best_convex(y, x, loss, confidence).weights == pytest.approx(weights, abs=1e-4)


@given(seeds, st.integers(2, 60), st.integers(2, 12), st.sampled_from(["square", "absolute"]))
def test_richer_oracles_are_never_worse_with_sleepers(seed, rows, experts, loss):
    y, x = pool(seed, rows, experts)
    x[:, 1:][np.random.default_rng(seed).random((rows, experts - 1)) < 0.4] = np.nan
    plain = min(get_loss(loss).value(y, forecast).mean() for forecast in (x[:, 0], np.nanmean(x, axis=1)))
    convex = best_convex(y, x, loss)
    assert best_linear(y, x, loss, convex=convex).loss - 1e-9 <= convex.loss <= plain + 1e-9
    assert best_switching(y, x, loss, 0).loss <= get_loss(loss).value(y, x[:, 0]).mean() + 1e-9


@pytest.mark.parametrize("loss", ["square", "pinball:0.9"])
def test_forecasters_who_come_and_go(real_data, loss):
    table = pd.read_csv(real_data / "forecasts/spf_unemployment.csv", index_col=0)
    y, x = table.pop("y"), table
    assert best_expert(y, x, loss).rows > 62
    for oracle in ORACLES[1:]:
        assert oracle(y, x, loss).loss < get_loss(loss).value(y, x.mean(axis=1)).mean()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": [1, 2], "x": [[1]]}, "shape"),
        ({"y": [np.nan], "x": [[1]]}, "no row"),
        ({"y": ["a"], "x": [[1]]}, "numbers"),
        ({"y": [0], "x": [[1]], "loss": "percentage"}, "divides"),
        ({"y": [1], "x": [[1]], "confidence": [[2]]}, "between 0 and 1"),
        ({"y": [1], "x": [[1]], "switches": -1}, "switches"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        best_switching(**arguments)
