import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fcombine.core import vector
from fcombine.core.jit import compiled
from fcombine.core.select import nth_smallest


@compiled
def both(x, z, exps, logs):
    for i in range(len(x)):
        exps[i], logs[i] = vector.exp(x[i]), vector.log1p(z[i])


@compiled
def select(values, rank):
    return nth_smallest(values, len(values), rank)


def test_exp_and_log1p_agree_with_libm():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-600, 700, 50_000), rng.normal(0, 1, 50_000), [0, -600, 700]])
    z = np.concatenate([rng.uniform(-0.5, 1, 50_000), rng.normal(0, 1e-9, 50_000), [0, -0.5, 1]])
    exps, logs = np.empty_like(x), np.empty_like(z)
    both(x, z, exps, logs)
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(logs, np.log1p(z), rtol=1e-15)


def test_exp_of_minus_infinity_is_tiny():
    out = np.empty(1)
    both(np.array([-np.inf]), np.zeros(1), out, np.empty(1))
    assert 0 < out[0] < 1e-250


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=30))
def test_selection_agrees_with_sorting(values):
    assert [select(np.array(values, dtype=float), rank) for rank in range(len(values))] == sorted(values)
