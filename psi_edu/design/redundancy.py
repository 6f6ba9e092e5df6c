"""Finding constant and duplicate columns from their `Summary`, with no p-by-p matrix.

Duplicate columns have equal keys, so sorting brings the suspects together. Only they are then
compared in full.
"""

from collections.abc import Sequence

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design.projection import RANK_TOLERANCE, RankError
from psi_edu.design.summary import Summary

# Values that differ by less than this share of their size differ only by rounding.
_ROUNDING = 8 * np.finfo(float).eps
# Beyond this size, or below its inverse, sums of squares overflow or vanish.
_LARGEST = 1e140


def is_constant(column: FloatArray) -> bool:
    """Whether the values are equal up to rounding, as shares that sum to 1 are."""
    return bool(column[column.argmax()] - column[column.argmin()] <= _ROUNDING * abs(column[0]))


def screen_columns(
    X: FloatArray, summary: Summary, names: Sequence[str], intercept: bool
) -> list[int]:
    """Refuse duplicate columns of a finite matrix, and return the positions of the empty ones.

    With an intercept, a column is empty if it is constant, and a duplicate if it equals another
    up to shift and scale. Without one, a shift counts: only zeros are empty.
    """
    center, _, spread, key, second_key = summary
    size = np.abs(center)
    usual = (spread > 2 * _ROUNDING * size + 2 / _LARGEST) & (size + spread < _LARGEST / len(X) / 2)
    empty = [j for j in (~usual).nonzero()[0].tolist() if _is_empty(X[:, j], names[j], intercept)]
    if empty:
        key = key.copy()
        key[empty] = np.nan  # which sorts last, and is close to nothing
    order = key.argsort()
    key, second_key = key[order], second_key[order]
    gaps = key[1:] - key[:-1] + np.abs(second_key[1:] - second_key[:-1])
    for place in (gaps < 100 * RANK_TOLERANCE).nonzero()[0].tolist():
        first, second = sorted(order[place : place + 2])
        if _are_proportional(X[:, first], X[:, second], intercept):
            raise RankError(
                f"Columns {names[first]!r} and {names[second]!r} are duplicates, identical up to "
                "shift and scale. They are exactly collinear, so remove one of them."
            )
    return empty


def _is_empty(column: FloatArray, name: str, intercept: bool) -> bool:
    if is_constant(column) and (intercept or column[0] == 0):
        return True
    check_magnitude(column, f"Column {name!r}")
    return False


def check_magnitude(column: FloatArray, what: str) -> None:
    """Refuse values whose squares a double cannot hold."""
    largest = max(column[column.argmax()], -column[column.argmin()])
    if not 1 / _LARGEST < largest < _LARGEST:
        raise ValueError(f"{what} has values of size {largest:.1e}. Rescale it.")


def _are_proportional(a: FloatArray, b: FloatArray, intercept: bool) -> bool:
    if intercept:
        a, b = a - a.mean(), b - b.mean()
    residual = b - a * (a @ b / (a @ a))
    return bool(residual @ residual <= RANK_TOLERANCE**2 * (b @ b))
