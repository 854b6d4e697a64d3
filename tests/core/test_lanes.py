import math

import numpy as np
import pytest

from fcombine.core import vector
from fcombine.core.jit import compiled
from fcombine.core.lanes import WIDTH, greatest, inside, lanes, summed, where
from fcombine.core.tape import zeros


@compiled
def arithmetic(x, out):
    total, top, count = 0.0, -math.inf, 0.0
    for k in lanes(len(x)):
        out[k] = where(x[k] > 0.0, math.sqrt(abs(x[k])) / 2.0 + vector.log1p(x[k]), vector.exp(x[k]) - x[k] * x[k])
        total += x[k]
        top = vector.larger(top, where(inside(k), x[k], -math.inf))
        count += where(inside(k), 1.0, 0.0)
    return summed(total), greatest(top), summed(count)


@pytest.mark.parametrize("length", [0, 1, WIDTH - 1, WIDTH, WIDTH + 1, 3 * WIDTH + 5])
def test_lanes_agree_with_numpy_and_stay_inside_the_range(length):
    room, out = np.full(length + WIDTH, 1e9), np.full(length + WIDTH, 7.0)
    room[:length] = x = np.random.default_rng(length).uniform(-0.5, 1, length)
    found = arithmetic(room[:length], out[:length])
    assert found == pytest.approx((x.sum(), x.max(initial=-np.inf), length))
    np.testing.assert_allclose(out[:length], np.where(x > 0, np.sqrt(abs(x)) / 2 + np.log1p(x), np.exp(x) - x * x))
    assert (out[length:] == 7).all()


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 3, 8)])
def test_zeros_start_on_a_cache_line(shape):
    array = zeros(*shape)
    assert array.shape == shape and array.flags.c_contiguous and not array.any()
    assert not array.size or array.ctypes.data % 64 == 0
