"""Several experts at a time, in compiled code.

LLVM wraps each loop that it vectorises in checks and remainders which, with ten experts, cost more than the arithmetic.
So the hottest kernels say what they mean::

    total = 0.0
    for k in lanes(len(x)):
        total += where(trust[k] > 0.0, x[k], 0.0)
    return summed(total)

`x[k]` is `WIDTH` floats, and a float beside it stands for as many copies. Past the end of the range, reading gives 0
and writing does nothing. That is slower than a whole step, so arrays that are used again and again are `padded`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

WIDTH = 8
_INDEX, _SMALL, _DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)


def padded(length: int) -> int:
    """The length rounded up to whole steps."""
    return -(-length // WIDTH) * WIDTH


class _Value(types.Type):
    def __init__(self, name: str, form: ir.Type) -> None:
        self.form = form
        super().__init__(f"fcombine.{name}")

    def unify(self, context: Any, other: Any) -> Any:
        return self if self == LANES and other == types.float64 else None


class _Steps(types.SimpleIteratorType):
    form = ir.LiteralStructType([_INDEX.as_pointer(), _INDEX])


@register_model(_Value)
@register_model(_Steps)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.form)


LANES, _MASK = _Value("lanes", _VECTOR), _Value("mask", ir.VectorType(ir.IntType(1), WIDTH))
_STEP = _Value("step", ir.LiteralStructType([_INDEX, _INDEX]))  # where it starts, and how much of the range is left
_STEPS, _ROW = _Steps("fcombine.steps", _STEP), types.float64[::1]


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _SMALL(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_SMALL, WIDTH)(None))


lower_cast(types.float64, LANES)(lambda context, builder, old, new, value: _spread(builder, value))


def llvm(builder: Any, name: str, result: ir.Type, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    """Call one of LLVM's own functions, with `{}` in its name for the type that it works on."""
    name = name.format(f"v{WIDTH}f64" if _VECTOR in [value.type for value in values] else "f64")
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, fastmath=flags)


@intrinsic
def lanes(_: Any, length: Any) -> Any:
    """Step through `range(length)`, `WIDTH` places at a time."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, _INDEX(0)), values[0]])

    return _STEPS(types.int64), emit


@lower_builtin("iternext", _STEPS)
@iternext_impl(RefType.UNTRACKED)
def _next_step(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    counter, length = cgutils.unpack_tuple(builder, values[0], 2)
    start = builder.load(counter)
    # An empty piece of assembly hides the count from LLVM, which would unroll a loop that mostly runs once or twice.
    following = builder.asm(ir.FunctionType(_INDEX, [_INDEX]), "", "=r,0", [builder.add(start, _INDEX(WIDTH))], False)
    builder.store(following, counter)
    result.set_valid(builder.icmp_signed("<", start, length))
    result.yield_(cgutils.make_anonymous_struct(builder, [start, builder.sub(length, start)]))


def _inside(builder: Any, step: Any) -> Any:
    counting = ir.VectorType(_INDEX, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", counting, _spread(builder, builder.extract_value(step, 1)))


@intrinsic
def inside(_: Any, step: Any) -> Any:
    """True in each lane that is inside the range."""
    return _MASK(_STEP), lambda context, builder, signature, values: _inside(builder, values[0])


@intrinsic
def whole(_: Any, step: Any) -> Any:
    """The same step in an array that is padded."""
    return _STEP(_STEP), lambda context, builder, signature, values: builder.insert_value(values[0], _INDEX(WIDTH), 1)


@infer_global(operator.getitem)
@infer_global(operator.setitem)
class _Indexing(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if args[:2] != (_ROW, _STEP):
            return None
        return LANES(*args) if len(args) == 2 else types.void(_ROW, _STEP, LANES)


@lower_builtin(operator.getitem, _ROW, _STEP)
@lower_builtin(operator.setitem, _ROW, _STEP, LANES)
def _access(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, step, *new = values
    start, left = cgutils.unpack_tuple(builder, step, 2)
    data = context.make_array(_ROW)(context, builder, array).data
    address, found = (
        builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer()),
        cgutils.alloca_once(builder, _VECTOR),
    )
    with builder.if_else(builder.icmp_signed(">=", left, _INDEX(WIDTH)), likely=True) as (fully, partly):
        with fully:
            builder.store(new[0], address, align=8) if new else builder.store(builder.load(address, align=8), found)
        with partly:
            some = address, _SMALL(8), _inside(builder, step)
            if new:
                llvm(builder, "masked.store.{}.p0", ir.VoidType(), *new, *some)
            else:
                builder.store(llvm(builder, "masked.load.{}.p0", _VECTOR, *some, _VECTOR(None)), found)
    return None if new else builder.load(found)


def _teach(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Let one of Python's own functions take lanes."""
    signature = result(*[LANES] * arity)

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            return signature if LANES in args else None

    lower_builtin(function, *signature.args)(lambda context, builder, _, values: emit(builder, *values))


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _spelling in (_name, f"i{_name}"):
        _teach(getattr(operator, _spelling), 2, LANES, getattr(ir.IRBuilder, _code))
for _sign, _test in {"<": operator.lt, ">": operator.gt, "==": operator.eq}.items():
    _teach(_test, 2, _MASK, lambda builder, a, b, sign=_sign: builder.fcmp_ordered(sign, a, b))
_teach(abs, 1, LANES, lambda builder, a: llvm(builder, "fabs.{}", _VECTOR, a))
_teach(math.sqrt, 1, LANES, lambda builder, a: llvm(builder, "sqrt.{}", _VECTOR, a))


@intrinsic
def where(_: Any, test: Any, a: Any, b: Any) -> Any:
    """`a if test else b`, for floats or lane by lane."""
    kind = LANES if test == _MASK else types.float64
    return kind(test, kind, kind), lambda context, builder, signature, values: builder.select(*values)


@intrinsic
def summed(_: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return llvm(builder, "vector.reduce.fadd.{}", _DOUBLE, _DOUBLE(-0.0), values[0], flags=("reassoc",))

    return types.float64(LANES), emit


@intrinsic
def greatest(_: Any, values: Any) -> Any:
    """The largest of the lanes, none of which is NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return llvm(builder, "vector.reduce.fmax.{}", _DOUBLE, values[0], flags=("nnan", "nsz"))

    return types.float64(LANES), emit
