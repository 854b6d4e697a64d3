"""opera's rules and the baselines, against opera's numbers, SciPy and their definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import trim_mean

import fcombine as fc

REFERENCE = Path(__file__).parent.parent / "reference"
COLUMNS = [(kind, name) for kind in ("", "_sleeping") for name in pd.read_csv(REFERENCE / f"opera{kind}.csv", nrows=0)]


@pytest.mark.parametrize(("kind", "column"), COLUMNS)
def test_opera(kind, column):
    table = pd.read_csv(REFERENCE / f"input{kind}.csv")
    result = fc.replay(table["y"], table.drop(columns="y"), *column.split("|"))
    assert_allclose(result.forecast, pd.read_csv(REFERENCE / f"opera{kind}.csv")[column], rtol=0, atol=1e-7)


def stream(rounds=150, experts=4, seed=0, level=100.0):
    rng = np.random.default_rng(seed)
    y = level + rng.normal(0, 5, rounds)
    return y, y[:, None] + rng.normal(np.linspace(-1, 2, experts), np.linspace(1, 4, experts), (rounds, experts))


def onto_simplex(point):
    ranked = np.sort(point)[::-1]
    return np.maximum(point - np.max((ranked.cumsum() - 1) / np.arange(1, len(point) + 1)), 0)


def past_excess(y, x, result):
    """The linearised excess losses before each round: arrays of 1, 2, ... rounds."""
    r = (2 * (result.forecast - y) * (result.forecast - x.T)).T
    return [r[:t] for t in range(1, len(y))]


@pytest.mark.parametrize("kept", [1, 0.9])
@pytest.mark.parametrize(
    ("rule", "weights"),
    [
        ("ewa:eta=0.02", lambda total, r: softmax(0.02 * total(r))),
        ("ml-ewa:", lambda total, r: softmax(total(r) * np.sqrt(np.log(4) / total(r**2)))),
        ("ftrl:", lambda total, r: softmax(total(r) / np.sqrt(total((r**2).max(axis=1))))),
        ("ftrl:eta=0.02", lambda total, r: softmax(0.02 * total(r))),
        ("ftrl:regulariser=quadratic", lambda total, r: onto_simplex(total(r) / np.sqrt(total(r**2).sum()))),
        ("ftrl:regulariser=quadratic,eta=0.01", lambda total, r: onto_simplex(0.01 * total(r))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_weights_follow_from_the_past(rule, weights, kept):
    y, x = stream()
    result = fc.replay(y, x, f"{rule},forgetting={kept}")
    expected = [weights(lambda v: kept ** np.arange(len(v))[::-1] @ v, r) for r in past_excess(y, x, result)]
    assert_allclose(result.weights, [[0.25] * 4, *expected], rtol=0, atol=1e-9)


def test_adahedge():
    y, x = stream()
    losses, total, gap, expected = (x - y[:, None]) ** 2, np.zeros(4), 0.0, []
    for loss in losses:
        p = softmax(-np.log(4) / gap * total) if gap else np.full(4, 0.25)
        mix_loss = -gap / np.log(4) * logsumexp(-np.log(4) / gap * loss, b=p) if gap else loss.min()
        total, gap = total + loss, gap + p @ loss - mix_loss
        expected.append(p)
    assert_allclose(fc.replay(y, x, "ewa:gradient=false").weights, expected, rtol=0, atol=1e-9)


def test_gradient_descent():
    y, x = stream()
    result = fc.replay(y, x, "ogd:step=0.5,decay=0.6")
    for t, r in enumerate(past_excess(y, x, result), 1):
        step = 0.5 * t**-0.6 / np.linalg.norm(r, axis=1).max()
        assert_allclose(result.weights[t], onto_simplex(result.weights[t - 1] + step * r[-1]), rtol=0, atol=1e-9)


@pytest.mark.parametrize("gradient", [True, False])
def test_fixed_share_with_no_share_is_exponential_weights(gradient):
    y, x = stream()
    options = f"eta=0.01,gradient={gradient},prior=1/2/3/4"
    confidence = np.random.default_rng(0).choice([0, 0.5, 1], x.shape)
    shared, plain = (
        fc.replay(y, x, rule + options, confidence=confidence) for rule in ("fixed-share:alpha=0,", "ewa:")
    )
    assert_allclose(shared.weights, plain.weights, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "rule",
    ["fixed-share", "fixed-share:alpha=0.01", "fixed-share:eta=0.01", "fixed-share:gradient=false"]
    + [f"{name}:forgetting=0.97" for name in ("ewa", "ftl", "ridge", "aggregating", "vee", "ogd", "ftrl", "ml-ewa")],
)
def test_a_new_leader_is_followed(rule):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1, (3000, 2)) * np.repeat([[1, 8], [8, 1]], [2500, 500], axis=0)
    assert fc.replay(np.full(3000, 100.0), 100 + x, rule).weights[-200:, 1].mean() > 0.85


@pytest.mark.parametrize(("level", "penalty", "kept"), [(100, 100, 1), (100, 5, 0.9), (5e7, 1, 1), (0, 1e-6, 1)])
def test_ridge_solves_its_least_squares(level, penalty, kept):
    y, x = stream(level=level)
    prior = np.array([0.1, 0.2, 0.3, 0.4])
    result = fc.replay(y, x, f"ridge:penalty={penalty},forgetting={kept},prior=1/2/3/4")
    for t in (0, 1, 2, 10, 149):
        root = np.sqrt(kept ** np.arange(t)[::-1])
        design = np.vstack([x[:t] * root[:, None], np.sqrt(penalty) * np.eye(4)])
        expected = prior + np.linalg.lstsq(design, [*root * (y[:t] - x[:t] @ prior), 0, 0, 0, 0], rcond=None)[0]
        assert_allclose(result.weights[t], expected, rtol=0, atol=1e-6)


def test_ridge_leaves_the_simplex_and_its_weights_explain_its_forecast():
    y, x = stream(rounds=600)
    x *= 0.8
    x[np.random.default_rng(0).random(x.shape) < [0, 0.1, 0.1, 0.1]] = np.nan
    result = fc.replay(y, x, "ridge")
    assert result.weights[-100:].sum(axis=1) == pytest.approx(1.25, abs=0.01)
    assert_allclose(np.nansum(result.weights * x, axis=1), result.forecast, rtol=1e-12)


@pytest.mark.parametrize("experts", [1, 2, 5, 10, 33])
def test_median_and_trimmed_mean(experts):
    rng = np.random.default_rng(experts)
    x = rng.integers(0, 12, (200, experts)).astype(float)
    x[:, 1:][rng.random((200, experts - 1)) < 0.3] = np.nan
    assert_allclose(fc.replay(x[:, 0], x, "median").forecast, np.nanmedian(x, axis=1), atol=1e-13)
    for rule, trim in (("trimmed-mean", 0.2), ("trimmed-mean:trim=0", 0), ("trimmed-mean:trim=0.4", 0.4)):
        expected = [trim_mean(row[~np.isnan(row)], trim) for row in x]
        assert_allclose(fc.replay(x[:, 0], x, rule).forecast, expected, atol=1e-13)


def test_the_median_heeds_confidence_and_shares_ties():
    assert fc.replay([0], [[1, 2, 9]], "median", confidence=[[0.1, 0.1, 1]]).forecast == pytest.approx(9)
    assert fc.replay([0], [[2, 2, 9]], "median").weights.tolist() == [[0.5, 0.5, 0]]


def test_follow_the_leader():
    y, x = stream()
    leader = np.abs(x - y[:, None]).cumsum(axis=0).argmin(axis=1)[:-1]
    assert_allclose(fc.replay(y, x, "ftl", "absolute").weights, [[0.25] * 4, *np.eye(4)[leader]])
    tied = fc.replay([0, 0, 0, 0], [[0.1, 0.3], [0.2, 0.0], [0.0, 0.0], [1, 3]], "ftl", "absolute")
    assert tied.forecast[-1] == 2
