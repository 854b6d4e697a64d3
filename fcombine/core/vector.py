"""Arithmetic for floats and lanes. With libm's `exp` or Python's `max` in it, a loop takes one expert at a time."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fcombine.core.jit import kernel
from fcombine.core.lanes import LANES, WIDTH, llvm

_DOUBLE = ir.DoubleType()


def _alike(*kinds: Any) -> Any:
    """The signature of a function that takes and gives floats, or lanes if it is given any."""
    kind = LANES if LANES in kinds else types.float64
    return kind(*[kind] * len(kinds))


def _integers(x: Any, bits: int) -> Any:
    return ir.IntType(bits) if x.type == _DOUBLE else ir.VectorType(ir.IntType(bits), WIDTH)


def _extreme(comparison: str) -> Any:
    @intrinsic
    def pick(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            flags = ("nnan", "nsz")
            return builder.select(builder.fcmp_ordered(comparison, *values, flags=flags), *values, flags=flags)

        return _alike(a, b), emit

    return pick


larger = _extreme(">")
"""`max(a, b)` for floats that are not NaN, in compiled code."""
smaller = _extreme("<")
"""`min(a, b)` for floats that are not NaN, in compiled code."""


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme: its chain of dependent steps grows with the logarithm of the degree."""
    terms = [x.type(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [_multiply_add(builder, high, x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    # An intrinsic call, unlike a product and a sum, is not reordered under "reassoc".
    return llvm(builder, "fmuladd.{}", a.type, a, b, c)


@intrinsic
def _exp(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # exp(x) = 2^n exp(x − n ln 2), with ln 2 in two parts so that the product with n is exact.
        real, whole = values[0].type, _integers(values[0], 64)
        n = llvm(builder, "rint.{}", real, builder.fmul(values[0], real(1 / math.log(2))))
        rest = _multiply_add(builder, n, real(-0.6931471803691238), values[0])
        rest = _multiply_add(builder, n, real(-1.9082149292705877e-10), rest)
        exponent = builder.add(builder.sext(builder.fptosi(n, _integers(n, 32)), whole), whole(1023))
        power = builder.bitcast(builder.shl(exponent, whole(52)), real)
        return builder.fmul(power, _polynomial(builder, rest, [1 / math.factorial(i) for i in range(13)]))

    return _alike(x), emit


@intrinsic
def _atanh_ratio(_: Any, square: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _polynomial(builder, values[0], [1 / (2 * i + 1) for i in range(16)])

    return _alike(square), emit


@kernel
def exp(x: float) -> float:
    """e^x to a few units in the last place, for x up to 700. Below −600 it stays at e^−600, clear of subnormals."""
    return _exp(larger(x, -600.0))


@kernel
def log1p(x: float) -> float:
    """ln(1 + x) to a few units in the last place, for x from −1/2 to 1."""
    s = x / (2.0 + x)
    return 2.0 * s * _atanh_ratio(s * s)


@intrinsic
def call(_: Any, address: Any, a: Any, b: Any) -> Any:
    """Call the compiled function of two floats that lives at `address`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = ir.FunctionType(_DOUBLE, [_DOUBLE, _DOUBLE]).as_pointer()
        return builder.call(builder.inttoptr(values[0], pointer), values[1:])

    return types.float64(types.int64, types.float64, types.float64), emit
