"""The papers' rules against plain NumPy transcriptions, which keep raw weights and take O(K²) where the papers do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import fcombine as fc
from fcombine.losses import LOSSES

ROUNDS, EXPERTS = 120, 5
PRIOR = np.array([4.0, 1.0, 2.0, 2.0, 1.0])
WITH_PRIOR = "prior=4/1/2/2/1"


def square(y, f):
    return (y - f) ** 2


def absolute(y, f):
    return np.abs(y - f)


def entropy(y, f):
    return sum(p * np.log(p / q) for p, q in ((y, f), (1 - y, 1 - f)) if p > 0)


def stream(seed=0, binary=False, sleepy=False):
    rng = np.random.default_rng(seed)
    truth = rng.uniform(0.1, 0.9, ROUNDS)
    x = np.clip(truth[:, None] + rng.normal(0, np.linspace(0.1, 0.4, EXPERTS), (ROUNDS, EXPERTS)), 0.01, 0.99)
    confidence = rng.choice([0, 0.4, 1, 1], x.shape) if sleepy else np.ones_like(x)
    confidence[:, 2] = 1
    return (rng.random(ROUNDS) < truth) * 1.0 if binary else truth, x, confidence


def vee_c(eta):
    return 1 / (2 * np.log(2 / (1 + np.exp(-eta))))


def middle(low, high):
    return (max(low, 0) + min(high, 1)) / 2


def square_point(delta, v, x):
    return middle(1 - np.sqrt(delta(1)), np.sqrt(delta(0)))


def absolute_point(delta, v, x):
    return middle(1 - delta(1), delta(0))


def vee_point(delta, v, x):
    points = [0, 1, *x]
    return middle(max(z - delta(z) for z in points), min(z + delta(z) for z in points))


def mean_point(delta, v, x):
    return v @ x


def generic(y, x, confidence, loss, eta, c, point, prior=None):
    w, forecasts, weights = np.ones(x.shape[1]) if prior is None else prior.copy(), [], []
    for outcome, advice, trust in zip(y, x, confidence, strict=True):
        v = w * trust / (w @ trust)

        def delta(z, v=v, advice=advice):
            return -c * np.log(v @ np.exp(-eta * loss(z, advice)))

        f = point(delta, v, advice)
        w = w * np.exp(-eta * (trust * loss(outcome, advice) + (1 - trust) * loss(outcome, f) / (c * eta)))
        forecasts.append(f)
        weights.append(v)
    return np.array(forecasts), np.array(weights)


def assert_matches(result, expected):
    assert_allclose(result.forecast, expected[0], rtol=1e-9, atol=1e-12)
    assert_allclose(result.weights, expected[1], rtol=0, atol=1e-9)


BUDGET_RATE = -np.log(1 - 2 * (np.sqrt(1 + 20 / np.log(EXPERTS)) - 1) / (20 / np.log(EXPERTS)))


@pytest.mark.parametrize("sleepy", [False, True])
@pytest.mark.parametrize("prior", [None, PRIOR], ids=["equal", "prior"])
@pytest.mark.parametrize(
    ("rule", "name", "loss", "eta", "c", "point"),
    [
        ("aggregating:", "square", square, 2, 0.5, square_point),
        ("aggregating:eta=0.5", "square", square, 0.5, 2, square_point),
        ("aggregating:", "log", entropy, 1, 1, mean_point),
        ("aggregating:eta=0.7", "absolute", absolute, 0.7, vee_c(0.7), absolute_point),
        ("vee:eta=0.7", "absolute", absolute, 0.7, vee_c(0.7), vee_point),
        ("vee:eta=9", "square", absolute, 9, vee_c(9), vee_point),
        ("vee:budget=20", "absolute", absolute, BUDGET_RATE, vee_c(BUDGET_RATE), vee_point),
        ("wmc:eta=0.7", "absolute", absolute, 0.7, 1 / (1 - np.exp(-0.7)), mean_point),
    ],
)
def test_kivinen_and_warmuth(rule, name, loss, eta, c, point, prior, sleepy):
    for binary in (False, True):
        y, x, confidence = stream(binary=binary, sleepy=sleepy)
        result = fc.replay(y, x, f"{rule},low=0,high=1,{'' if prior is None else WITH_PRIOR}", name, confidence)
        assert_matches(result, generic(y, x, confidence, loss, eta, c, point, prior))


def test_vee_in_a_large_pool_with_ties():
    rng = np.random.default_rng(1)
    y, x = rng.random(10), rng.integers(0, 30, (10, 70)) / 29
    expected = generic(y, x, np.ones_like(x), absolute, 2, vee_c(2), vee_point)
    assert_matches(fc.replay(y, x, "vee:eta=2,low=0,high=1"), expected)


def test_a_loss_of_ones_own_is_inverted():
    loss = fc.Loss.custom("quartic", lambda y, f: (y - f) ** 4, lambda y, f: 4 * (f - y) ** 3, c=2.0, eta=0.5)
    del LOSSES["quartic"]

    def point(delta, v, x):
        return middle(brentq(lambda f: (1 - f) ** 4 - delta(1), -1, 1, xtol=1e-14), delta(0) ** 0.25)

    y, x, confidence = stream(binary=True)
    expected = generic(y, x, confidence, lambda y, f: (y - f) ** 4, 0.5, 2.0, point)
    assert_matches(fc.replay(y, x, "aggregating:low=0,high=1", loss), expected)


def test_the_weighted_mean_does_not_meet_the_square_loss_condition():
    x, outcomes = np.array([0.0, 0.5]), np.array([0.0, 1.0])
    allowed = -0.5 * np.log(np.exp(-2 * square(outcomes[:, None], x)).mean(axis=1))
    assert (square(outcomes, x.mean()) > allowed).any()
    assert (square(outcomes, fc.replay([1.0], [x], "aggregating:low=0,high=1").forecast) <= allowed).all()


@pytest.mark.parametrize("policy", ["low=40,high=160", "low=floor,high=cap", "low=40,high=cap", "range=envelope", ""])
def test_range_policies(policy):
    y, x, confidence = stream()
    y, x = 30 + 150 * y, 50 + 100 * x
    columns = {"floor": x.min(axis=1) - 5, "cap": x.max(axis=1) + np.arange(ROUNDS) % 7}
    misses = np.maximum(np.maximum(x.min(axis=1) - y, y - x.max(axis=1)), 0)
    widening = np.maximum.accumulate([0, *misses[:-1]]) * (policy == "")
    low = 40 if "low=40" in policy else columns["floor"] if "floor" in policy else x.min(axis=1) - widening
    high = 160 if "160" in policy else columns["cap"] if "cap" in policy else x.max(axis=1) + widening
    scaled = generic(
        np.clip((y - low) / (high - low), 0, 1),
        ((x.T - low) / (high - low)).T,
        confidence,
        square,
        2,
        0.5,
        square_point,
    )
    result = fc.replay(y, x, f"aggregating:{policy}", columns=columns)
    assert_matches(result, (low + (high - low) * scaled[0], scaled[1]))
    assert result.certificate.outside == np.sum((y < low) | (y > high)) > 0


def test_a_range_of_no_width_forecasts_its_value_and_moves_no_weight():
    result = fc.replay([9.0, 1.0], [[3.0, 3.0], [1.0, 5.0]], "aggregating:range=envelope")
    assert result.forecast.tolist() == [3.0, 3.0]


def test_an_empty_or_reversed_range_in_a_row_falls_back_on_the_experts():
    y, x = [2.0] * 3, [[1.0, 4.0]] * 3
    columns = {"floor": [np.nan, 9.0, np.nan], "cap": [np.nan, 0.0, np.inf]}
    given = fc.replay(y, x, "vee:low=floor,high=cap", columns=columns)
    assert given.forecast.tolist() == fc.replay(y, x, "vee").forecast.tolist()


def test_example_6():
    y, x, _ = stream()
    budget = absolute(y[:, None], x).sum(axis=0).min()
    total = absolute(y, fc.replay(y, x, f"vee:budget={budget},low=0,high=1").forecast).sum()
    assert total <= budget + np.sqrt(budget * np.log(EXPERTS)) + np.log2(EXPERTS) / 2


def product(y, x, confidence, gradient, rate, scale, prior):
    """`rate(B, V, variance)` gives the rates, from the sums of r̄² per expert and under the weights played."""
    w = np.full(EXPERTS, 1 / EXPERTS) if prior is None else prior / prior.sum()
    bound, squares, variance, forecasts, weights = scale or 0.0, np.zeros(EXPERTS), 0.0, [], []
    eta = rate(bound or 1.0, squares, variance)
    for outcome, advice, trust in zip(y, x, confidence, strict=True):
        p = trust * eta * w / (trust * eta * w).sum()
        f, losses = p @ advice, square(outcome, advice)
        r = trust * (2 * (f - outcome) * (f - advice) if gradient else p @ losses - losses)
        forecasts.append(f)
        weights.append(p)
        raised = scale or max(bound, np.abs(r).max())
        r = r * bound / raised
        squares, variance = squares + r**2, variance + p @ r**2
        lowered = rate(raised, squares, variance)
        if bound:
            w = (w * (1 + eta * r)) ** (lowered / eta)
        bound, eta = raised, lowered
    return np.array(forecasts), np.array(weights)


def adaptive(bound, squares, variance):
    return np.minimum(0.5 / bound, np.sqrt(np.log(EXPERTS) / (bound**2 + squares)))


@pytest.mark.parametrize("sleepy", [False, True])
@pytest.mark.parametrize("prior", [None, PRIOR], ids=["equal", "prior"])
@pytest.mark.parametrize(("gradient", "scale"), [(False, 1), (True, 2), (False, None), (True, None)])
@pytest.mark.parametrize(
    ("rule", "rate"),
    [
        ("prod:eta=0.3", lambda bound, *_: 0.3 / bound),
        ("prod:", lambda bound, _, variance: adaptive(bound, variance, None)),
        ("ml-prod:eta=0.3", lambda bound, *_: 0.3 / bound),
        ("ml-prod:eta=0.5/0.1/0.2/0.05/0.4", lambda bound, *_: np.array([0.5, 0.1, 0.2, 0.05, 0.4]) / bound),
        ("ml-prod:eta=1:0.1/0:0.5", lambda bound, *_: np.array([0.5, 0.1, 0.3, 0.3, 0.3]) / bound),
        ("ml-prod:", adaptive),
        ("adapt-ml-prod:", adaptive),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_gaillard_stoltz_and_van_erven(rule, rate, gradient, scale, prior, sleepy):
    y, x, confidence = stream(binary=True, sleepy=sleepy)
    options = [rule, f"gradient={gradient}", f"scale={scale}" * bool(scale), WITH_PRIOR * (prior is not None)]
    result = fc.replay(y, x, ",".join(options), confidence=confidence)
    assert_matches(result, product(y, x, confidence, gradient, rate, scale, prior))


@pytest.mark.parametrize("rule", ["prod", "ml-prod:eta=0.5", "adapt-ml-prod"])
def test_a_jump_in_scale_does_not_leave_linear_regret(rule):
    x = np.array([[0, 0.01]] * 600 + [[1, 0]] * 600)
    assert fc.replay(np.zeros(1200), x, rule, "absolute").forecast.sum() < 20
