"""What one pass over a matrix tells about each of its columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psi_edu.arrays import FloatArray

# The weights decide only which columns are compared in full, so no answer depends on them.
_WEIGHTS = np.random.default_rng(0).standard_normal((2, 2048))


class Summary(NamedTuple):
    """Five numbers for each column.

    Attributes
    ----------
    center, scale : ndarray
        The mean, or 0 without an intercept, and the root mean square about it, or 1 if that is 0.
    spread : ndarray
        The mean size of the differences from the first value, or from 0 without an intercept.
        It is 0 only for a constant column, and finite only if every value is.
    key, second_key : ndarray
        The sizes of two fixed random combinations of those differences, over the centred length.
        Columns that are equal up to shift and scale have the same keys.
    """

    center: FloatArray
    scale: FloatArray
    spread: FloatArray
    key: FloatArray
    second_key: FloatArray

    @classmethod
    def of(cls, X: FloatArray, intercept: bool) -> Summary:
        """Summarise the columns of a matrix."""
        from psi_edu.solvers.moments import summarize

        rows = np.empty((5, X.shape[1]))
        summarize(np.ascontiguousarray(X.T), bool(intercept), _WEIGHTS, rows)
        return cls(rows[0], rows[1], rows[2], rows[3], rows[4])

    def take(self, columns: slice | list[int]) -> Summary:
        """That of these columns."""
        return Summary(*[row[columns] for row in self])
