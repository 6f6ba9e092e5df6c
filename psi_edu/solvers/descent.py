"""Coordinate descent for a penalised quadratic, finished by exact solves on the active set.

The problem is to minimise ``½ bᵀHb − scoresᵀb + Σ penalty_j(b_j)``, where H is a Gram matrix.
Coordinate descent is good at finding which coefficients are not zero and slow at pinning them
down when columns are correlated. But once each coefficient's sign and piece of the penalty are
known, the conditions for a minimum are linear equations. So the two moves alternate, and each
lowers the objective.

Names shared by these functions:

- ``gradient`` is ``scores − Hb``, the correlation of each column with the residual;
- ``weights`` has the rows l1, l2 and curvature of `penalties.Weights`;
- ``pieces`` is that of a `penalties.Penalty`;
- ``factor`` is (R, order, held, ridge). ``R`` factors the equations of the columns listed in
  ``order``. ``held[j]`` is the piece that column j was on when it joined them, or −1 if it is not
  among them, and ``ridge[j]`` is the ridge penalty that it then had.
"""

import math
from typing import TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.cholesky import append, remove, solve_shifted, solve_upper
from psi_edu.solvers.compiling import add_row, compiled, inner

Factor: TypeAlias = tuple[FloatArray, IntArray, IntArray, FloatArray]
L1, L2, CURVATURE = 0, 1, 2
END, LEVEL, BEND = 0, 1, 2
# The conditions for a minimum must hold to this share of each column's penalty.
TOLERANCE = 1e-11
# MCP and SCAD have several local minima. For this many cycles the descent alone chooses among
# them, and an exact solve may only finish the journey within the present signs and pieces.
_TIMID_CYCLES = 64


@inner
def piece_at(size: float, l1: float, pieces: FloatArray) -> int:
    """The piece of the penalty on which a coefficient of this size lies."""
    for piece in range(len(pieces) - 1):
        if size <= l1 * pieces[piece, END]:
            return piece
    return len(pieces) - 1


@inner
def threshold(z: float, h: float, l1: float, curvature: float, pieces: FloatArray) -> float:
    """The b that minimises ``h b²/2 − z b + penalty(b)``: for the lasso, soft thresholding."""
    size = 0.0
    if abs(z) > l1:
        for piece in range(len(pieces)):
            size = (abs(z) - l1 * pieces[piece, LEVEL]) / (h - curvature * pieces[piece, BEND])
            if curvature * size <= l1 * pieces[piece, END]:
                break
    return size if z >= 0 else -size


@inner
def imbalance(
    gradient: FloatArray,
    b: FloatArray,
    lam: float,
    weights: FloatArray,
    pieces: FloatArray,
    excess: FloatArray,
) -> tuple[float, float]:
    """How far the KKT conditions fail, at worst, among the nonzero and the zero coefficients.

    `excess` receives the part of each nonzero coefficient's gradient that its penalty does not
    balance.
    """
    nonzero = zero = 0.0
    for j in range(len(b)):
        l1 = lam * weights[L1, j]
        if b[j] == 0:
            zero = max(zero, abs(gradient[j]) - l1 * (1 + TOLERANCE))
            continue
        size = weights[CURVATURE, j] * abs(b[j])
        piece = piece_at(size, l1, pieces)
        pull = l1 * pieces[piece, LEVEL] - size * pieces[piece, BEND]
        pull += lam * weights[L2, j] * abs(b[j])
        excess[j] = gradient[j] - (pull if b[j] > 0 else -pull)
        if not abs(excess[j]) - TOLERANCE * pull <= nonzero:  # so that NaN cannot pass
            nonzero = abs(excess[j]) - TOLERANCE * pull
    return nonzero, zero


@inner
def rounding(H: FloatArray, b: FloatArray) -> float:
    """How much of the gradient at `b` may be rounding error."""
    mass = 0.0
    for j in range(len(b)):
        mass += H[j, j] * abs(b[j])
    return 1e-15 * mass


@inner
def cycle(
    H: FloatArray,
    gradient: FloatArray,
    b: FloatArray,
    lam: float,
    weights: FloatArray,
    pieces: FloatArray,
    slack: float,
) -> bool:
    """Minimise over each coefficient in turn; say whether any changed its sign or piece.

    The lasso leaves its nonzero coefficients to the exact solve.
    """
    changed, convex = False, len(pieces) == 1
    sharpest = 0.0 if convex else pieces[len(pieces) - 2, BEND]
    for j in range(len(b)):
        l1, curvature, old = lam * weights[L1, j], weights[CURVATURE, j], b[j]
        if abs(gradient[j]) <= l1 * (1 + TOLERANCE) + slack if old == 0 else convex:
            continue
        # Where the penalty bends more than the loss, a steeper parabola still leads downhill.
        h = H[j, j] if H[j, j] > curvature * sharpest else 2 * curvature * sharpest
        b[j] = threshold(gradient[j] + h * old, h + lam * weights[L2, j], l1, curvature, pieces)
        add_row(gradient, old - b[j], H, j, 0, len(b))
        before = piece_at(curvature * abs(old), l1, pieces)
        changed |= old * b[j] <= 0 or before != piece_at(curvature * abs(b[j]), l1, pieces)
    return changed


@inner
def count_held(held: IntArray) -> int:
    """The number of columns in the equations."""
    size = 0
    for j in range(len(held)):
        size += held[j] >= 0
    return size


@inner
def release(R: FloatArray, order: IntArray, held: IntArray, size: int, place: int) -> None:
    """Take the column at this place out of the equations."""
    remove(R, size, place)
    held[order[place]] = -1
    for i in range(place, size - 1):
        order[i] = order[i + 1]


@inner
def advance(
    b: FloatArray,
    step: FloatArray,
    limit: float,
    lam: float,
    weights: FloatArray,
    pieces: FloatArray,
    order: IntArray,
    size: int,
    bold: bool,
) -> tuple[float, int]:
    """Move by up to `limit` steps, until a coefficient comes to zero or to the end of its piece.

    Returns how far it went, and the place of the coefficient that stopped it, or −1. Unless
    `bold`, it goes all the way or not at all.
    """
    blocker, landing = -1, 0.0
    for i in range(size):
        j = order[i]
        l1, curvature = lam * weights[L1, j], weights[CURVATURE, j]
        if l1 == 0 or step[i] == 0:
            continue
        piece = piece_at(curvature * abs(b[j]), l1, pieces) - ((step[i] > 0) != (b[j] > 0))
        edge = 0.0 if piece < 0 else math.copysign(l1 * pieces[piece, END] / curvature, b[j])
        if (edge - b[j]) / step[i] < limit:
            limit, blocker, landing = (edge - b[j]) / step[i], i, edge
    if limit == np.inf:  # nothing is in the way, so the last column is simply redundant
        limit, blocker = -b[order[size - 1]] / step[size - 1], size - 1
    for i in range(size if bold or blocker < 0 else 0):
        b[order[i]] = landing if i == blocker else b[order[i]] + limit * step[i]
    return limit, blocker


@inner
def solve_active(
    H: FloatArray,
    excess: FloatArray,
    b: FloatArray,
    lam: float,
    weights: FloatArray,
    pieces: FloatArray,
    factor: Factor,
    goal: float,
    bold: bool,
) -> bool:
    """Solve the equations of the nonzero coefficients, dropping any that reach an edge.

    Returns False if the equations had no minimum, as when more columns are active than there
    are rows. The move is then along the direction that shows it, downhill to the nearest edge.

    An elastic net's equations shift with λ. The old factor then guides a search, which may leave
    an excess of up to `goal`.
    """
    R, order, held, ridge = factor
    size, step, shift = count_held(held), np.empty(len(b)), np.empty(len(b))
    for place in range(size - 1, -1, -1):
        j = order[place]
        piece = piece_at(weights[CURVATURE, j] * abs(b[j]), lam * weights[L1, j], pieces)
        if b[j] == 0 or piece != held[j]:
            release(R, order, held, size, place)
            size -= 1

    for j in range(len(b)):
        if b[j] == 0 or held[j] >= 0:
            continue
        piece = piece_at(weights[CURVATURE, j] * abs(b[j]), lam * weights[L1, j], pieces)
        order[size], ridge[j] = j, lam * weights[L2, j]
        diagonal = H[j, j] + ridge[j] - weights[CURVATURE, j] * pieces[piece, BEND]
        for i in range(size):
            step[i] = H[j, order[i]]
        if not append(R, size, step, diagonal):
            solve_upper(R, size, step)
            step[size], gain = -1.0, 0.0
            for i in range(size + 1):
                gain += excess[order[i]] * step[i]
            for i in range(size + 1):
                step[i] = step[i] if gain > 0 else -step[i]
            advance(b, step, np.inf, lam, weights, pieces, order, size + 1, bold)
            return False
        held[j], size = piece, size + 1

    remaining = 1.0
    while True:
        for i in range(size):
            j = order[i]
            step[i], shift[i] = remaining * excess[j], lam * weights[L2, j] - ridge[j]
        fresh = solve_shifted(R, size, shift, step, goal)
        gone, blocker = advance(b, step, 1.0, lam, weights, pieces, order, size, bold)
        if blocker < 0 or not bold:
            for i in range(0 if fresh else size):
                held[order[i]] = -1
            return blocker < 0
        release(R, order, held, size, blocker)
        remaining, size = remaining * (1 - gone), size - 1


@compiled
def descend(
    H: FloatArray,
    origin: FloatArray,
    scores: FloatArray,
    lams: FloatArray,
    weights: FloatArray,
    pieces: FloatArray,
    slack: float,
    b: FloatArray,
    gradient: FloatArray,
    factor: Factor,
    path: FloatArray,
) -> int:
    """Minimise at each λ in turn, from `b` and its `gradient`, and write the minima to `path`.

    `scores` is the gradient at `origin`. The KKT conditions may fail by `slack` more than they
    otherwise could. Returns the number of penalties at which the search converged.
    """
    m, convex, held = len(b), len(pieces) == 1, factor[2]
    excess = np.empty(m)
    for index in range(len(lams)):
        lam, solved, before, wait = lams[index], True, np.inf, 0
        for attempt in range(1, 2000 + 20 * m):
            allowed = slack + attempt * rounding(H, b)  # dependent columns can raise the floor
            nonzero, zero = imbalance(gradient, b, lam, weights, pieces, excess)
            if nonzero <= allowed and zero <= allowed and solved:
                break
            # A factor that has drifted from the equations serves until its steps gain too little.
            if nonzero > allowed and nonzero > before * min(0.02 + count_held(held) / 2500, 0.3):
                for j in range(m):
                    held[j] = -1
            bold, before, changed = convex or attempt > _TIMID_CYCLES, np.inf, False
            # Until the active columns are near balance, many others only seem to want in.
            if not convex or (solved and nonzero <= max(zero / 2, allowed)):
                changed = cycle(H, gradient, b, lam, weights, pieces, allowed)
                if not bold and (changed or attempt < wait):
                    continue
                nonzero = imbalance(gradient, b, lam, weights, pieces, excess)[0]
            # Many digits would be wasted on an active set that may yet change.
            goal = max(allowed, nonzero / 100) if changed or attempt == 1 else allowed
            if solve_active(H, excess, b, lam, weights, pieces, factor, goal, bold):
                solved, before = True, nonzero if convex or attempt % 4 == 0 else np.inf
            else:
                solved, wait = not convex, 2 * attempt
            for j in range(m):
                gradient[j] = scores[j]
            for j in range(m):
                if b[j] != origin[j]:
                    add_row(gradient, origin[j] - b[j], H, j, 0, m)
        else:
            return index
        for j in range(m):
            path[index, j] = b[j]
    return len(lams)
