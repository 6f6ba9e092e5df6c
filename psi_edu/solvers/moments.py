"""The passes over a whole matrix that every regression needs: copy, summarise, standardise.

The compiled loops take a matrix as `columns`, one column to a row.
"""

from typing import Any

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.solvers.compiling import compiled

_BAND = 8  # rows copied together: the floats in one line of the processor's cache


@compiled
def _transpose(X: FloatArray, columns: FloatArray) -> None:
    n, p = X.shape
    whole = n - n % _BAND
    for first in range(0, whole, _BAND):
        for j in range(p):
            for k in range(_BAND):
                columns[j, np.uintp(first + k)] = X[np.uintp(first + k), j]
    for i in range(whole, n):
        for j in range(p):
            columns[j, i] = X[i, j]


def column_major(X: np.ndarray[Any, Any]) -> FloatArray:
    """A copy of a matrix as floats, with each column in one stretch of memory."""
    if X.dtype != np.float64 or not X.flags.carray:
        return np.array(X, float, order="F")
    columns = np.empty(X.shape[::-1])
    _transpose(X, columns)
    return columns.T


@compiled
def summarize(columns: FloatArray, centered: bool, weights: FloatArray, out: FloatArray) -> None:
    """Fill the five rows of `out` as `design.summary.Summary` describes them.

    The two rows of `weights` make the sketches. Longer columns reuse them, block by block, times
    a factor for each block.
    """
    (p, n), block = columns.shape, weights.shape[1]
    for j in range(p):
        x = columns[j]
        # Measured from its first value, a constant column has exactly that value as its mean.
        origin = x[0] if centered and n else 0.0
        total = spread = squares = first = second = 0.0
        for count in range((n + block - 1) // block):
            part, u, v = x[count * block :], 0.0, 0.0
            for i in range(min(len(part), block)):
                offset = part[i] - origin
                total += offset
                spread += abs(offset)
                squares += offset * offset
                u += offset * weights[0, i]
                v += offset * weights[1, i]
            first += u * (weights[0, count % block] if count else 1.0)
            second += v * (weights[1, count % block] if count else 1.0)
        shift = total / n if centered else 0.0
        center, squares = origin + shift, squares - shift * total
        if shift * total > 3 * squares:  # that subtraction lost digits, so sum again about the mean
            total = squares = 0.0
            for i in range(n):
                total += x[i] - center
                squares += (x[i] - center) ** 2
            center += total / n
        length = np.sqrt(squares)
        out[0, j], out[2, j] = center, spread / n
        out[1, j] = length / np.sqrt(n) if spread else 1.0
        out[3, j], out[4, j] = abs(first) / length, abs(second) / length


@compiled
def standardize(columns: FloatArray, center: FloatArray, scale: FloatArray) -> None:
    """Subtract each column's centre and divide by its scale, in place."""
    for j in range(len(columns)):
        shift, factor = center[j], 1 / scale[j]
        for i in range(columns.shape[1]):
            columns[j, i] = (columns[j, i] - shift) * factor
