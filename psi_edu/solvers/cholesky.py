"""A Cholesky factor that follows an active set as columns join and leave.

The upper triangle of ``R[:size, :size]`` holds the factor of ``RᵀR``. Each change costs size²
operations, where factorising afresh costs size³.
"""

import math

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.solvers.compiling import add_row, inner


@inner
def solve_lower(R: FloatArray, size: int, x: FloatArray) -> None:
    """Replace x by ``R⁻ᵀx``."""
    for i in range(size):
        x[i] /= R[i, i]
        add_row(x, -x[i], R, i, i + 1, size)


@inner
def solve_upper(R: FloatArray, size: int, x: FloatArray) -> None:
    """Replace x by ``R⁻¹x``."""
    if size % 2:
        x[size - 1] /= R[size - 1, size - 1]
    # Each row waits for the one below, so taking two at a time halves the waiting.
    for i in range(size - size % 2 - 1, 0, -2):
        lower, upper = x[i], x[i - 1]
        for k in range(np.uintp(i + 1), np.uintp(size)):
            lower -= R[i, k] * x[k]
            upper -= R[i - 1, k] * x[k]
        x[i] = lower / R[i, i]
        x[i - 1] = (upper - R[i - 1, i] * x[i]) / R[i - 1, i - 1]


@inner
def solve_shifted(R: FloatArray, size: int, shift: FloatArray, x: FloatArray, goal: float) -> bool:
    """Replace x by ``(RᵀR + diag(shift))⁻¹x``, leaving no residual above `goal`.

    This is the method of conjugate gradients, preconditioned by RᵀR. Each step lowers the
    quadratic. Returns False if it stopped short, because a new factor would be cheaper.
    """
    found, residual, direction = np.empty(size), np.empty(size), np.empty(size)
    image = np.empty(size)  # RᵀR times the direction, which never has to be multiplied out
    shifted, unsettled, before = False, False, np.inf
    for i in range(size):
        found[i], residual[i], direction[i], image[i] = 0.0, x[i], 0.0, 0.0
        shifted |= shift[i] != 0
    for _ in range(4 + size // 25):
        solve_lower(R, size, x)
        solve_upper(R, size, x)
        if not shifted:
            return True
        now, bend, unsettled = 0.0, 0.0, False
        for i in range(size):
            now += residual[i] * x[i]
        for i in range(size):
            direction[i] = x[i] + now / before * direction[i]
            image[i] = residual[i] + now / before * image[i]
            bend += direction[i] * (image[i] + shift[i] * direction[i])
        length, before = now / bend if bend > 0 else 0.0, now
        for i in range(size):
            found[i] += length * direction[i]
            x[i] = residual[i] = residual[i] - length * (image[i] + shift[i] * direction[i])
            unsettled |= abs(residual[i]) > goal
        if not (unsettled and length):
            break
    for i in range(size):
        x[i] = found[i]
    return not unsettled


@inner
def append(R: FloatArray, size: int, cross: FloatArray, diagonal: float) -> bool:
    """Add a last column, given its cross products with the others and with itself.

    Returns False if the larger matrix is not positive definite. Either way `cross` is left
    holding ``R⁻ᵀ cross``.
    """
    solve_lower(R, size, cross)
    pivot = diagonal
    for i in range(size):
        R[i, size] = cross[i]
        pivot -= cross[i] ** 2
    R[size, size] = math.sqrt(abs(pivot))
    return pivot > 1e-14 * abs(diagonal)


@inner
def remove(R: FloatArray, size: int, place: int) -> None:
    """Take out a column, and rotate pairs of rows until the factor is triangular again."""
    one, last = np.uintp(1), np.uintp(size - 1)
    for i in range(size):
        for k in range(np.uintp(max(place, i - 1)), last):
            R[i, k] = R[i, k + one]
    for i in range(place, size - 1):
        length = math.sqrt(R[i, i] ** 2 + R[i + 1, i] ** 2)
        cos, sin = R[i, i] / length, R[i + 1, i] / length
        upper, lower = R[i], R[i + 1]
        for k in range(np.uintp(i), last):
            upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]
