"""Which λ cross-validation chooses, at every point of a ray.

Each fold's error at each λ is a piecewise quadratic in the distance z, and so is their mean E.
The "min" rule follows the lower envelope of these curves. The "1se" rule then takes the first λ
with E − E_best ≤ √V, where V, the squared standard error at the best λ, is piecewise quartic.
So the choice changes only at roots of polynomials of degree 2 and 4.

A row of ``curves`` is one piece: where it ends, E's three coefficients, V's five, and its λ.
"""

from typing import TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.compiling import compiled, inner

END, ERROR, VARIANCE, INDEX = 0, 1, 4, 9
Quartic: TypeAlias = tuple[float, float, float, float, float]  # lowest power first


@inner
def squared(a: float, b: float, c: float) -> Quartic:
    """The square of a + b z + c z²."""
    return a * a, 2 * a * b, b * b + 2 * a * c, 2 * b * c, c * c


@inner
def about(q: Quartic, z: float) -> Quartic:
    """The same polynomial in powers of the distance from z: its Taylor coefficients there."""
    return (
        q[0] + z * (q[1] + z * (q[2] + z * (q[3] + z * q[4]))),
        q[1] + z * (2 * q[2] + z * (3 * q[3] + z * 4 * q[4])),
        q[2] + z * (3 * q[3] + z * 6 * q[4]),
        q[3] + z * 4 * q[4],
        q[4],
    )


@inner
def keeps_its_sign(q: Quartic, low: float, high: float) -> bool:
    """Whether Taylor's formula shows at once that there is no root, as it usually does."""
    t, half = about(q, (low + high) / 2), (high - low) / 2
    sway = half * (abs(t[1]) + half * (abs(t[2]) + half * (abs(t[3]) + half * abs(t[4]))))
    return sway == 0 or abs(t[0]) > 1.001 * sway


@inner
def cut_at_roots(q: Quartic, low: float, high: float, cuts: FloatArray) -> int:
    """Cut (low, high) where the polynomial changes sign; count the parts.

    The right end of each part goes in `cuts`. Between the roots of its derivative a polynomial is
    monotone, so bisection finds them all, from the highest derivative down.
    """
    cuts[0], parts = high, 1
    for order in range(3, -1, -1):
        left, found = low, 0
        for part in range(parts):
            a, b, left = left, cuts[part], cuts[part]
            negative = about(q, a)[order] < 0
            if negative != (about(q, b)[order] < 0):
                while b - a > 1e-15 * b and b > 1e-30 * (high - low):
                    z = (a + b) / 2
                    a, b = (z, b) if (about(q, z)[order] < 0) == negative else (a, z)
                cuts[found], found = b, found + 1
        cuts[found], parts = high, found + 1
    return parts


@inner
def average_folds(
    stretches: FloatArray,
    places: IntArray,
    sizes: FloatArray,
    reach: float,
    with_variance: bool,
    curves: FloatArray,
    row: int,
) -> int:
    """Merge the folds' stretches, from `places` on, into `curves` from `row` on; return the end."""
    folds, n, start = len(sizes), 0.0, 0.0
    for fold in range(folds):
        n += sizes[fold]
    while True:
        end, e0, e1, e2 = reach, 0.0, 0.0, 0.0
        for fold in range(folds):
            at = places[fold]
            end = min(end, stretches[at, 1])
            e0, e1, e2 = e0 + stretches[at, 2], e1 + stretches[at, 3], e2 + stretches[at, 4]
        e0, e1, e2 = e0 / n, e1 / n, e2 / n
        curves[row, ERROR], curves[row, ERROR + 1], curves[row, ERROR + 2] = e0, e1, e2
        v0 = v1 = v2 = v3 = v4 = 0.0
        for fold in range(folds if with_variance else 0):
            at, size = places[fold], sizes[fold]
            gap = squared(
                stretches[at, 2] - size * e0,
                stretches[at, 3] - size * e1,
                stretches[at, 4] - size * e2,
            )
            w = 1 / (size * n * (folds - 1))
            v0, v1, v2 = v0 + w * gap[0], v1 + w * gap[1], v2 + w * gap[2]
            v3, v4 = v3 + w * gap[3], v4 + w * gap[4]
        for power, value in enumerate((v0, v1, v2, v3, v4)):
            curves[row, VARIANCE + power] = value
        last = end >= reach * (1 - 1e-12)
        curves[row, END] = reach if last else end
        row += end > start
        if last:
            return row
        start = end
        for fold in range(folds):
            places[fold] += stretches[places[fold], 1] == end


@inner
def difference(ours: float, theirs: float) -> float:
    """Zero where two penalties give the same fit, and only rounding parts their errors."""
    return ours - theirs if abs(ours - theirs) > 1e-12 * abs(ours) else 0.0


@inner
def shortfall(curves: FloatArray, row: int, best: int, within_error: bool) -> Quartic:
    """E − E_best, or else (E − E_best)² − V. The λ of this row wins where it is negative."""
    a = difference(curves[row, ERROR], curves[best, ERROR])
    b = difference(curves[row, ERROR + 1], curves[best, ERROR + 1])
    c = difference(curves[row, ERROR + 2], curves[best, ERROR + 2])
    if not within_error:
        return a, b, c, 0.0, 0.0
    s, v = squared(a, b, c), curves[best, VARIANCE:]
    return s[0] - v[0], s[1] - v[1], s[2] - v[2], s[3] - v[3], s[4] - v[4]


@inner
def challenge(
    curves: FloatArray, row: int, within_error: bool, old: FloatArray, count: int, new: FloatArray
) -> int:
    """Let the λ whose pieces start at `row` take the parts of the ray where it wins.

    `old` has `count` rows (end, best piece, chosen λ), and `new` receives the outcome. A λ wins
    by a lower error or, if `within_error`, by coming first and within √V of the best.
    """
    cuts, index, low, at, size = np.empty(6), curves[row, INDEX], 0.0, 0, 0
    while at < count:
        high, best = min(old[at, 0], curves[row, END]), int(old[at, 1])
        q = shortfall(curves, row, best, within_error)
        eligible = index < old[at, 2] or not within_error
        cuts[0], parts = high, 1
        if eligible and not keeps_its_sign(q, low, high):
            parts = cut_at_roots(q, low, high, cuts)
        for part in range(parts):
            if cuts[part] <= low:
                continue
            margin = about(q, (low + cuts[part]) / 2)[0]
            wins = eligible and (margin <= 0 if within_error else margin < 0)
            piece, chosen = (
                row if wins and not within_error else best,
                index if wins else old[at, 2],
            )
            if not (size and new[size - 1, 1] == piece and new[size - 1, 2] == chosen):
                size += 1
            new[size - 1, 0], new[size - 1, 1], new[size - 1, 2] = cuts[part], piece, chosen
            low = cuts[part]
        at, row = at + (old[at, 0] == high), row + (curves[row, END] == high)
    return size


@compiled
def choices_along(
    stretches: FloatArray,
    firsts: IntArray,
    total: int,
    sizes: FloatArray,
    reach: float,
    one_se: bool,
) -> FloatArray:
    """The λ that is chosen on each part of a ray, as rows (start, end, position in `firsts`).

    `stretches` are those of `rays.follow_rays`, of which `total` belong to this ray. ``firsts[l]``
    says where each fold's begin at the l-th λ, and is overwritten. The folds have these `sizes`.
    """
    curves, starts = np.empty((total, 10)), np.empty(len(firsts) + 1, np.intp)
    starts[0] = 0
    for index in range(len(firsts)):
        row = starts[index]
        starts[index + 1] = average_folds(
            stretches, firsts[index], sizes, reach, one_se, curves, row
        )
        for piece in range(row, starts[index + 1]):
            curves[piece, INDEX] = index

    count = starts[1]
    parts = np.empty((count, 3))
    for piece in range(count):
        parts[piece, 0], parts[piece, 1], parts[piece, 2] = curves[piece, END], piece, 0
    for turn in range(1, len(firsts) * (2 if one_se else 1)):
        index, latest = turn % len(firsts), 0.0
        for at in range(count):
            latest = max(latest, parts[at, 2])
        if turn >= len(firsts) and index >= latest:
            break
        outcome = np.empty((5 * (count + starts[index + 1] - starts[index]), 3))
        count = challenge(curves, starts[index], turn >= len(firsts), parts, count, outcome)
        parts = outcome

    runs, size = np.empty((count, 3)), 0
    for at in range(count):
        if not size or runs[size - 1, 2] != parts[at, 2]:
            runs[size, 0], runs[size, 2], size = (
                parts[at - 1, 0] if at else 0.0,
                parts[at, 2],
                size + 1,
            )
        runs[size - 1, 1] = parts[at, 0]
    return runs[:size]
