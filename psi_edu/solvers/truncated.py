"""The masses of the laws in `psi_edu.pivots.laws`, and the equations that invert their pivots.

As there, a law is seen from the statistic t, and every mass is divided by the density at t.
`pieces` is the output of `split_pieces`. The last argument of a `fill_` function takes the answer.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.pivots import laws
from psi_edu.pivots.laws import NORMAL, STUDENT, Normal, Student, Studentized
from psi_edu.solvers.compiling import compiled_in_order, inner_in_order
from psi_edu.solvers.interrupts import heed_interrupt, interruptible
from psi_edu.solvers.roots import SEARCH, advance, begin, straightened

Numbers: TypeAlias = tuple[int, float, float]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_NEGLIGIBLE = 1e-16

# Each formula reads only `df` and `log_peak` of its law, so a tuple can stand in for `self`.
_log_share: Any = inner_in_order(laws.log_share)
_normal_density: Any = inner_in_order(Normal.log_density)
_student_density: Any = inner_in_order(Student.log_density)
_studentized_density: Any = inner_in_order(Studentized.log_density)
_normal_total: Any = inner_in_order(Normal.log_total)
_student_total: Any = inner_in_order(Student.log_total)
_studentized_total: Any = inner_in_order(Studentized.log_total)


class _Law(NamedTuple):
    kind: int
    df: float
    log_peak: float


@inner_in_order
def _log_density(law: _Law, t: float, u: float) -> Any:
    if law.kind == NORMAL:
        return _normal_density(law, t, u)
    return _student_density(law, t, u) if law.kind == STUDENT else _studentized_density(law, t, u)


@inner_in_order
def _log_total(law: _Law, t: float) -> Any:
    if law.kind == NORMAL:
        return _normal_total(law, t)
    return _student_total(law, t) if law.kind == STUDENT else _studentized_total(law, t)


@inner_in_order
def _mills_ratio(law: _Law, x: float) -> Any:
    """The upper tail of the normal law or of Student's, over its density, at x >= 0."""
    if law.kind == NORMAL and x < 10:
        z = x / math.sqrt(2)
        return math.sqrt(math.pi / 2) * math.erfc(z) * math.exp(z * z)
    n, term, total, e = 1.0, 1.0, 1.0, 1 / law.df
    if x * x * (1 + 9 * e) < 9:
        # Near the centre: a half, less the series for the mass between 0 and x.
        ratio = x * x / (1 + e * x * x)
        while term > _NEGLIGIBLE * total:
            term *= ratio * (1 + (2 * n - 1) * e) / (2 * n + 1)
            total, n = total + term, n + 1
        return math.exp(_student_total(law, x)) / 2 - x * total
    # Further out: the continued fraction 1/(1 + k₁/(1 + k₂/...)), summed from its top downwards.
    rest = 1.0
    while abs(term) > _NEGLIGIBLE * total:
        k = n * (1 + (n - 1) * e) / ((1 + (2 * n - 2) * e) * (1 + 2 * n * e) * x * x)
        rest = 1 / (1 + k * rest)
        term *= rest - 1
        total, n = total + term, n + 1
    return (1 / x + e * x) * total


@inner_in_order
def _log_tail(law: _Law, t: float, u: float) -> Any:
    """The mass beyond t + u, looking away from zero."""
    if math.isinf(u):
        return -math.inf
    if law.kind in (NORMAL, STUDENT):
        return _log_density(law, t, u) + np.log(_mills_ratio(law, abs(t + u)))
    share = _log_share(law.df, t, u)
    if not share > -math.inf:
        return -math.inf
    mills_ratio = _mills_ratio(law, abs(t + u) * math.exp(-share / 2))
    return (law.df + 1) / 2 * share + np.log(mills_ratio / (1 + t * t / law.df))


@inner_in_order
def _log_mass(law: _Law, t: float, gap: float, width: float) -> Any:
    """The mass of [t + gap, t + gap + width]."""
    if not width > 0:
        return -math.inf
    start, end = _log_tail(law, t, gap), _log_tail(law, t, gap + width)
    # A piece on one side of zero is a tail less a smaller tail; any other is all less two tails.
    if t + gap < 0 < t + gap + width:
        outer = _log_total(law, t)
        removed = math.exp(start - outer) + math.exp(end - outer)
    else:
        outer = end if end > start else start
        removed = math.exp(-abs(start - end))
    if not outer > -math.inf:
        return -math.inf
    if not removed > 0.9:
        return outer + math.log1p(-removed)
    # That subtraction would cancel. But the density is nearly flat, so quadrature is exact.
    reference, area = _log_density(law, t, gap + width / 2), 0.0
    for k in range(len(_NODES)):
        height = _log_density(law, t, gap + width * (1 + _NODES[k]) / 2)
        area += _WEIGHTS[k] * math.exp(height - reference)
    return reference + np.log(width / 2 * area)


@inner_in_order
def _log_sides(law: _Law, t: float, pieces: FloatArray, row: int) -> tuple[float, float]:
    """The masses of one set below and above t."""
    below = above = -math.inf
    for k in range(pieces.shape[2]):
        # By symmetry, the mass below t is the mass above -t of the mirrored pieces.
        below = _log_add(below, _log_mass(law, -t, pieces[0, 0, k, row], pieces[1, 0, k, row]))
        above = _log_add(above, _log_mass(law, t, pieces[0, 1, k, row], pieces[1, 1, k, row]))
    return below, above


@inner_in_order
def _log_add(a: float, b: float) -> Any:
    return b if a == -math.inf else a if b == -math.inf else np.logaddexp(a, b)


@inner_in_order
def _has_two_sides(pieces: FloatArray, row: int) -> bool:
    below = above = False
    for k in range(pieces.shape[2]):
        below, above = below or pieces[1, 0, k, row] > 0, above or pieces[1, 1, k, row] > 0
    return below and above


@interruptible
@compiled_in_order
def fill_masses(numbers: Numbers, spans: FloatArray, masses: FloatArray) -> None:
    """The log mass for each column (t, gap, width) of `spans`."""
    for i in range(len(masses)):
        heed_interrupt()
        masses[i] = _log_mass(_Law(*numbers), spans[0, i], spans[1, i], spans[2, i])


@interruptible
@compiled_in_order
def fill_sides(numbers: Numbers, t: FloatArray, pieces: FloatArray, sides: FloatArray) -> None:
    """The log masses below and above each t, going round the sets as often as it takes."""
    for i in range(len(t)):
        heed_interrupt()
        sides[0, i], sides[1, i] = _log_sides(_Law(*numbers), t[i], pieces, i % pieces.shape[3])


@interruptible
@compiled_in_order
def fill_quantiles(numbers: Numbers, pieces: FloatArray, scores: FloatArray, t: FloatArray) -> None:
    """The t at which each set's pivot has each of these normal scores; NaN if it has one side."""
    law, search = _Law(*numbers), np.empty(1, SEARCH)[0]
    for k in range(len(scores)):
        z = scores[k] / math.sqrt(2)
        goal = straightened(math.log(math.erfc(-z) / math.erfc(z)))
        for row in range(pieces.shape[3]):
            heed_interrupt()
            t[k, row] = math.nan
            if _has_two_sides(pieces, row):
                # Without truncation the normal score is t itself, so that is the place to start.
                begin(search, scores[k], -math.inf, math.inf)
                while not search.solved:
                    below, above = _log_sides(law, search.x, pieces, row)
                    advance(search, straightened(below - above) - goal)
                t[k, row] = search.x


@interruptible
@compiled_in_order
def fill_likeliest(numbers: Numbers, pieces: FloatArray, t: FloatArray) -> None:
    """The t at which each set has least mass for its density; NaN if it has one side."""
    law, search = _Law(*numbers), np.empty(1, SEARCH)[0]
    for row in range(len(t)):
        heed_interrupt()
        t[row] = math.nan
        if _has_two_sides(pieces, row):
            begin(search, 0.0, -math.inf, math.inf)
            while not search.solved:
                # The derivative's closed form cancels near a tie; a difference of logs does not.
                step = 1e-5 * math.hypot(1, search.x)
                ahead = _log_add(*_log_sides(law, search.x + step, pieces, row))
                behind = _log_add(*_log_sides(law, search.x - step, pieces, row))
                advance(search, math.asinh((ahead - behind) / 2e-5))
            t[row] = search.x
