"""Ctrl-C and progress for compiled searches whose length is not known in advance."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from numba import njit, types

from psi_edu.progress import Tick

# A search reports to its bar after about this many multiplications: a tenth of a second.
STINT = 10**8

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_check_signals = types.ExternalFunction("PyErr_CheckSignals", types.intc())


@njit(cache=True)
def heed_interrupt() -> None:
    """Stop if Ctrl-C has been pressed. This costs a few nanoseconds."""
    if _check_signals():
        raise InterruptedError


def interruptible(compiled: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Turn that stop into the KeyboardInterrupt that compiled code cannot raise itself."""

    @wraps(compiled, updated=())
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        try:
            return compiled(*arguments, **options)
        except InterruptedError:
            raise KeyboardInterrupt from None

    return call


@interruptible
def finish(search: Iterable[tuple[int, Answer]], tick: Tick) -> Answer:
    """Run a search that yields the steps it has just made and its answer so far, to the end."""
    for steps, answer in search:  # noqa: B007
        tick(steps)
    return answer
