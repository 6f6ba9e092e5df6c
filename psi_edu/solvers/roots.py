"""The search for the root of an increasing function: secants inside a shrinking bracket.

A search is a record that asks for the function's value at `x` until it is `solved`. So compiled
equations and those written in numpy are solved by the same steps. These are taken in
s = asinh(x), where a root at 1e12 costs only a few more of them than a root at 2.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.compiling import compiled_in_order, inner_in_order

Search: TypeAlias = Any  # a record of the type SEARCH

_NUMBERS = ("x", "s", "lower", "upper", "last_s", "last_value")
SEARCH = np.dtype([*((name, float) for name in _NUMBERS), ("rounds", int), ("solved", bool)], True)
_MAX_ROUNDS = 200
_TOLERANCE = 1e-8  # on the equation; the step taken from there gains several more digits


@inner_in_order
def begin(search: Search, start: float, low: float, high: float) -> None:
    """Look first at `start`, and never outside (low, high)."""
    search.x, search.s = start, math.asinh(start)
    search.lower, search.upper = math.asinh(low), math.asinh(high)
    search.rounds, search.solved = 0, False


@inner_in_order
def advance(search: Search, value: float) -> None:
    """Given the function's value at `search.x`, move that to the next trial or to the root."""
    s = search.s
    if value < 0:
        search.lower = s
    elif value > 0:
        search.upper = s
    # On a standard scale the slope in x is about 1, which serves until there are two points.
    slope = (value - search.last_value) / (s - search.last_s) if search.rounds else math.cosh(s)
    step, stride = value / slope, 2 + abs(s) / 2
    secant = s - (math.copysign(stride, step) if abs(step) > stride else step)
    inside, middle = search.lower < secant < search.upper, (search.lower + search.upper) / 2
    no_room = math.isfinite(middle) and not search.lower < middle < search.upper
    search.solved = abs(value) < _TOLERANCE or no_room or search.lower == search.upper
    if search.solved:
        search.s = secant if inside else s
    elif search.rounds == _MAX_ROUNDS:
        raise RuntimeError("An equation found no root.")
    # A secant that is still at work this late is crawling: halve the bracket every other round.
    elif inside and (search.rounds < 12 or search.rounds % 2 == 1):
        search.s = secant
    else:
        search.s = middle if math.isfinite(middle) else s - math.copysign(stride, value)
    search.x, search.last_s, search.last_value = math.sinh(search.s), s, value
    search.rounds += 1


@inner_in_order
def straightened(log_odds: float) -> float:
    """Within a tenth or so of the normal score that has these log odds, and far cheaper."""
    if math.isinf(log_odds):
        return log_odds
    return log_odds / math.sqrt(8 / math.pi + abs(log_odds) / 2)


@compiled_in_order
def begin_all(searches: Search, starts: FloatArray) -> None:
    """Begin a search from each column (start, low, high)."""
    for i in range(len(searches)):
        begin(searches[i], starts[0, i], starts[1, i], starts[2, i])


@compiled_in_order
def advance_all(searches: Search, rows: IntArray, values: FloatArray, unsolved: IntArray) -> int:
    """Advance the searches in `rows`. List those that go on in `unsolved`, and count them."""
    count = 0
    for k in range(len(rows)):
        advance(searches[rows[k]], values[k])
        if not searches[rows[k]].solved:
            unsolved[count] = rows[k]
            count += 1
    return count
