"""The compile policy, in one place.

Small functions are `@kernel`s: plain Python that is inlined into whatever compiled code calls it. What Python itself
calls is `@compiled`. Neither may allocate: callers pass scratch arrays in. That switches numba's reference counting
off, which otherwise costs more than a rule's arithmetic.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would assume that there is no NaN, and NaN means asleep. These two are enough to vectorise sums.
_POLICY = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False}
_KERNEL_MODULES: set[str] = set()


def kernel(function: F) -> F:
    """Make a function callable from compiled code."""
    _KERNEL_MODULES.add(function.__module__)
    return cast(
        F, register_jitable(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_POLICY)(function)
    )


def compiled(function: F) -> F:
    """Compile a function on its first call, release the GIL while it runs, and keep it in numba's cache.

    The function may close over kernels. numba would notice a change to the function's own file only, so a hash of
    every file that it can reach goes into its name.
    """
    closed = [cell.cell_contents for cell in function.__closure__ or ()]
    callees = [function, *(value for value in closed if isinstance(value, FunctionType))]
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_POLICY)(function)
    # No source file (a notebook's rule) or no writable folder (a read-only install) only means compiling each time.
    with suppress(OSError, RuntimeError):
        function.__qualname__ = f"{function.__name__}_{_fingerprint(callees)}"
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def job(function: Any, *arguments: Any) -> Callable[[], object]:
    """A compiled function bound to its arguments. Once it is called again, it stops looking at their types.

    That look costs ten times a single round's arithmetic.
    """
    target, calls = function, 0

    def run() -> object:
        nonlocal target, calls
        if (calls := calls + 1) == 2:
            target = function.compile(tuple(map(numba.typeof, arguments)))
        return target(*arguments)

    return run


def _fingerprint(functions: list[Any]) -> str:
    reached: set[str] = set()
    waiting = [function.__module__ for function in functions]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            for value in vars(sys.modules[name]).values():
                home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
                if isinstance(home, str) and (home in _KERNEL_MODULES or home.startswith(__package__)):
                    waiting.append(home)
    digest = hashlib.sha256(repr([(f.__module__, f.__qualname__) for f in functions]).encode())
    for name in sorted(reached):
        digest.update(Path(getattr(sys.modules[name], "__file__", None) or "").read_bytes())
    return digest.hexdigest()[:16]
