"""Unions of intervals: the shape of both truncation sets and confidence sets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from psi_edu.arrays import BoolArray, FloatArray

_PAIRS = "Give the intervals as (low, high) pairs, such as [(0, 1), (2, 3)]."


@dataclass(frozen=True, eq=False, init=False, repr=False)
class IntervalUnion:
    """A finite union of closed intervals, kept sorted and disjoint.

    Parameters
    ----------
    pieces : array_like
        Pairs ``(low, high)``, in any order. They may overlap and may be infinite.

    Examples
    --------
    >>> tails = IntervalUnion([(2, np.inf), (-np.inf, -2)])
    >>> tails & IntervalUnion([(-3, 5)])
    [-3, -2] ∪ [2, 5]
    >>> ~tails, 0 in tails
    ([-2, 2], False)
    """

    bounds: FloatArray

    def __init__(self, pieces: ArrayLike | IntervalUnion = ()) -> None:
        try:
            bounds = pieces.bounds if isinstance(pieces, IntervalUnion) else np.array(pieces, float)
        except (TypeError, ValueError):
            raise ValueError(_PAIRS) from None
        if bounds.size and (bounds.ndim not in (1, 2) or bounds.shape[-1] != 2):
            raise ValueError(_PAIRS)
        bounds = bounds.reshape(-1, 2)
        if np.count_nonzero(bounds[:, 0] <= bounds[:, 1]) < len(bounds):
            raise ValueError(f"Each interval needs low <= high and no NaN; got {bounds.tolist()}.")
        vars(self)["bounds"] = _merge(bounds)

    @classmethod
    def between(cls, low: ArrayLike, high: ArrayLike) -> IntervalUnion:
        """The union of ``[low[i], high[i]]``, skipping every pair with no room inside."""
        bounds = np.array([low, high], float).reshape(2, -1).T
        return cls._of(bounds[bounds[:, 0] < bounds[:, 1]])

    @classmethod
    def _of(cls, bounds: FloatArray) -> IntervalUnion:
        """The union of rows that need no checking."""
        union = object.__new__(cls)
        vars(union)["bounds"] = _merge(bounds)
        return union

    @property
    def hull(self) -> tuple[float, float]:
        """The ends of the shortest interval that holds the set; NaN if it is empty."""
        if not self:
            return np.nan, np.nan
        return float(self.bounds[0, 0]), float(self.bounds[-1, 1])

    @property
    def length(self) -> float:
        """The total length of the pieces."""
        return float(np.diff(self.bounds).sum())

    def contains(self, x: ArrayLike) -> BoolArray:
        """Whether each value of `x` lies in the set."""
        started = self.bounds[:, 0].searchsorted(x, side="right")
        ended = self.bounds[:, 1].searchsorted(x, side="left")
        return np.asarray(started > ended)

    def affine(self, shift: float, scale: float) -> IntervalUnion:
        """The set of ``shift + scale * x`` for x in this set."""
        return self._of(shift + scale * (self.bounds if scale > 0 else self.bounds[:, ::-1]))

    def __contains__(self, x: float) -> bool:
        return any(low <= x <= high for low, high in self)

    def __or__(self, other: IntervalUnion) -> IntervalUnion:
        return self._of(np.concatenate((self.bounds, other.bounds)))

    def __invert__(self) -> IntervalUnion:
        edges = np.concatenate(([-np.inf], self.bounds.ravel(), [np.inf]))
        return IntervalUnion.between(edges[::2], edges[1::2])

    def __and__(self, other: IntervalUnion) -> IntervalUnion:
        if len(other) != 1:
            return ~(~self | ~other)
        return IntervalUnion.between(*self.bounds.clip(*other.hull).T)

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return ((low, high) for low, high in self.bounds.tolist())

    def __len__(self) -> int:
        return len(self.bounds)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IntervalUnion) and np.array_equal(self.bounds, other.bounds)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __format__(self, spec: str) -> str:
        spec = spec or ".6g"
        pieces = [
            f"{'(' if low == -np.inf else '['}{low:{spec}}, "
            f"{high:{spec}}{')' if high == np.inf else ']'}"
            for low, high in self
        ]
        return " ∪ ".join(pieces) or "∅"

    def __repr__(self) -> str:
        return format(self)


def _merge(bounds: FloatArray) -> FloatArray:
    """Sort intervals and join those that touch, into a read-only array."""
    if len(bounds) > 1:
        # With starts and ends sorted apart, a gap is wherever the next start passes an end.
        bounds = bounds.copy()
        bounds.sort(axis=0)
        edges, kept = bounds.reshape(-1), np.empty(bounds.size, bool)
        kept[0] = kept[-1] = True
        kept[1:-1:2] = kept[2::2] = edges[2::2] > edges[1:-1:2]
        bounds = edges[kept].reshape(-1, 2)
    bounds.setflags(write=False)
    return bounds


def stack_unions(unions: Sequence[IntervalUnion]) -> FloatArray:
    """One array of shape (unions, pieces, 2), padded with pieces of zero length."""
    limits = np.zeros((len(unions), max([1, *map(len, unions)]), 2))
    for row, union in zip(limits, unions, strict=True):
        row[: len(union)] = union.bounds
    return limits


REAL_LINE = IntervalUnion([(-np.inf, np.inf)])
