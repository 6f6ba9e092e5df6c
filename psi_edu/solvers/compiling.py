"""How the loops of this package are compiled, and the two row operations that most of them use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from psi_edu.arrays import FloatArray

Function = TypeVar("Function", bound=Callable[..., Any])
_AS_WRITTEN: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Sums may be reordered, which lets them use vector instructions. Infinities keep their meaning.
_REORDERED: Any = _AS_WRITTEN | {"fastmath": {"reassoc", "contract"}}


def compiled(function: Function) -> Function:
    """Compile a function that is called from Python."""
    return cast("Function", njit(cache=True, **_REORDERED)(function))


def inner(function: Function) -> Function:
    """Compile a function only into its callers, which is quicker. It stays ordinary Python too."""
    return register_jitable(**_REORDERED)(function)


def compiled_in_order(function: Function) -> Function:
    """As `compiled`, for arithmetic that is arranged so that nothing cancels, and must stay so."""
    return cast("Function", njit(cache=True, **_AS_WRITTEN)(function))


def inner_in_order(function: Function) -> Function:
    """As `inner`, with the arithmetic left in the order written."""
    return register_jitable(**_AS_WRITTEN)(function)


@inner
def dot(A: FloatArray, row: int, x: FloatArray, start: int, stop: int) -> float:
    """``A[row, start:stop] @ x[start:stop]``."""
    total = x.dtype.type(0)
    # Unsigned positions spare the test for negative indices, which would stop vectorisation.
    for k in range(np.uintp(start), np.uintp(stop)):
        total += A[row, k] * x[k]
    return total


@inner
def add_row(x: FloatArray, times: float, A: FloatArray, row: int, start: int, stop: int) -> None:
    """``x[start:stop] += times * A[row, start:stop]``."""
    for k in range(np.uintp(start), np.uintp(stop)):
        x[k] += times * A[row, k]
