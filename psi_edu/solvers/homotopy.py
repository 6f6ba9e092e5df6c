"""The lasso solution as the response moves along a line.

`rays` follows lines too, for a whole grid of penalties and with held-out errors. A fixed penalty
needs far less, and this compiles several times as fast, which a user's first analysis waits for.
"""

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.solvers.compiling import compiled, inner
from psi_edu.solvers.sweep import sweep


def full_sign_patterns(
    inverse: FloatArray, coef: FloatArray, rate: FloatArray, signs: FloatArray, penalty: FloatArray
) -> FloatArray:
    """The signs on each stretch of z >= 0 where the lasso keeps all of its k columns.

    At z = 0 it keeps them all, with coefficients `coef` that change at `rate`; `inverse` is the
    inverse of their Gram matrix. The solution is linear in z until a coefficient reaches zero or
    a dropped column's correlation reaches its penalty. One sweep then starts the next stretch.
    """
    room = 16
    while True:
        patterns = np.empty((room, len(signs)))
        count = _follow(inverse, coef, rate, signs.copy(), penalty, patterns)
        if count < 0:
            raise RuntimeError("The lasso's path along the line did not end.")
        if count <= room:
            return patterns[:count]
        room = count


@compiled
def _follow(
    inverse: FloatArray,
    coef: FloatArray,
    rate: FloatArray,
    signs: FloatArray,
    penalty: FloatArray,
    patterns: FloatArray,
) -> int:
    """Write as many patterns as there is room for, and return how many there are, or −1."""
    k, dropped, count = len(signs), 0, 0
    # Row k holds each kept column's coefficient, or a dropped one's correlation, at z = 0.
    # Row k + 1 holds the rates at which they change.
    tableau = np.zeros((k + 2, k + 2))
    for i in range(k):
        for j in range(k):
            tableau[i, j] = -inverse[i, j]
        tableau[i, k] = tableau[k, i] = coef[i]
        tableau[i, k + 1] = tableau[k + 1, i] = rate[i]
    for _ in range(1 + 1000 * k):
        if dropped == 0:
            for j in range(k if count < len(patterns) else 0):
                patterns[count, j] = signs[j]
            count += 1
        column, new_sign = _next_knot(tableau[k], tableau[k + 1], signs, penalty)
        if column < 0:
            return count
        # A column's pull from the penalty goes in before it enters and comes out after it leaves.
        _shift(tableau, column, k, -new_sign * penalty[column])
        sweep(tableau, column)
        _shift(tableau, column, k, signs[column] * penalty[column])
        signs[column] = new_sign
        dropped += 1 if new_sign == 0 else -1
    return -1


@inner
def _shift(tableau: FloatArray, i: int, j: int, amount: float) -> None:
    tableau[i, j] += amount
    tableau[j, i] += amount


@inner
def _next_knot(
    value: FloatArray, rate: FloatArray, signs: FloatArray, penalty: FloatArray
) -> tuple[int, float]:
    """The next column to leave (new sign 0) or enter; -1 if there is none."""
    fastest = 0.0
    for j in range(len(signs)):
        fastest = max(fastest, abs(rate[j]))
    first, column, new_sign = np.inf, -1, 0.0
    for j in range(len(signs)):
        heading = 1.0 if rate[j] > 0 else -1.0
        if penalty[j] == 0 or signs[j] == heading or abs(rate[j]) <= 1e-12 * fastest:
            continue
        sign = heading if signs[j] == 0 else 0.0
        knot = (sign * penalty[j] - value[j]) / rate[j]
        if knot < first:
            first, column, new_sign = knot, j, sign
    return column, new_sign
