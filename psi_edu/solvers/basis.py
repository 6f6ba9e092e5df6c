"""An orthonormal basis of a model, kept up to date as columns enter and leave.

The basis vectors are never formed. What is stored is their product with every column, with the
response y, and with a direction d in which y may move. That is all that least squares needs, a
change of model costs (columns in it) x (all columns), and a wide problem needs no p x p matrix.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.solvers.interrupts import heed_interrupt, interruptible

# A column is collinear with a model that leaves less than this share of its sum of squares.
COLLINEAR = 1e-10


class Columns(NamedTuple):
    """Standardised columns, one to a row, and their cross products over n if those are stored."""

    values: FloatArray
    gram: FloatArray


class Basis(NamedTuple):
    """The state of a model. All products are divided by n.

    `scores` holds the products of y and of d with each column. The model's columns are the first
    ``size[0]`` of `members`. ``rows[i]`` holds the products of basis vector i with each column,
    then y, then d. ``weights[m, i]`` is the weight of member m in basis vector i.
    """

    columns: Columns
    scores: FloatArray
    rows: FloatArray
    weights: FloatArray
    members: IntArray
    size: IntArray


@njit(cache=True)
def empty_basis(columns: Columns, scores: FloatArray, room: int) -> Basis:
    """The model with no column, and space for `room` of them."""
    rows, weights = np.empty((room, scores.shape[1] + 2)), np.empty((room, room))
    return Basis(columns, scores, rows, weights, np.empty(room, np.intp), np.zeros(1, np.intp))


@njit(cache=True, fastmath={"reassoc"})
def product(left: FloatArray, i: int, right: FloatArray, j: int, length: int) -> float:
    """The inner product of the first `length` entries of ``left[i]`` and ``right[j]``."""
    total = 0.0
    for k in range(length):
        total += left[i, k] * right[j, k]
    return total


@njit(cache=True)
def cross(columns: Columns, i: int, j: int) -> float:
    """The product of two columns, over n."""
    values, gram = columns
    n = values.shape[1]
    return gram[i, j] if len(gram) else product(values, i, values, j, n) / n  # type: ignore[no-any-return]


@njit(cache=True)
def add(basis: Basis, j: int) -> bool:
    """Bring column j in by a Gram-Schmidt step, unless it is constant or collinear."""
    (values, gram), scores, rows, weights, members, size = basis
    k, (p, n) = size[0], values.shape
    unexplained = cross(basis.columns, j, j)
    for i in range(k):
        unexplained -= rows[i, j] ** 2
    if unexplained <= COLLINEAR or k == len(members):
        return False
    for other in range(p):
        rows[k, other] = gram[j, other] if len(gram) else product(values, j, values, other, n) / n
    rows[k, p], rows[k, p + 1] = scores[0, j], scores[1, j]
    overlap, new = np.empty((1, k)), rows[k]
    for i in range(k):
        overlap[0, i] = along = rows[i, j]
        for other in range(p + 2):
            new[other] -= along * rows[i, other]
    scale = 1 / np.sqrt(unexplained)
    for other in range(p + 2):
        new[other] *= scale
    for m in range(k):
        weights[m, k], weights[k, m] = -scale * product(weights, m, overlap, 0, k), 0.0
    weights[k, k], members[k], size[0] = scale, j, k + 1
    return True


@interruptible
@njit(cache=True)
def add_in_turn(
    values: FloatArray, gram: FloatArray, order: IntArray, room: int, taken: BoolArray
) -> None:
    """Offer the columns in `order` to an empty model, and mark in `taken` those that enter."""
    basis = empty_basis(Columns(values, gram), np.zeros((2, len(taken))), room)
    for j in order:
        heed_interrupt()
        taken[j] |= add(basis, j)


@njit(cache=True)
def drop(basis: Basis, m: int) -> None:
    """Take member m out: reflect the basis so that only its last vector uses m, and drop that."""
    _, _, rows, weights, members, size = basis
    k = size[0]
    if product(weights, m, weights, m, k - 1) > 0:
        mirror = np.empty((1, k))
        for i in range(k):
            mirror[0, i] = weights[m, i]
        mirror[0, k - 1] += np.copysign(np.sqrt(product(mirror, 0, mirror, 0, k)), mirror[0, k - 1])
        factor = 2 / product(mirror, 0, mirror, 0, k)
        for member in range(k):
            shadow = factor * product(weights, member, mirror, 0, k)
            for i in range(k):
                weights[member, i] -= shadow * mirror[0, i]
        shadows = np.zeros(rows.shape[1])
        for i in range(k):
            along = factor * mirror[0, i]
            for j in range(len(shadows)):
                shadows[j] += along * rows[i, j]
        for i in range(k):
            along = mirror[0, i]
            for j in range(len(shadows)):
                rows[i, j] -= along * shadows[j]
    for i in range(k):
        weights[m, i] = weights[k - 1, i]
    members[m], size[0] = members[k - 1], k - 1


@njit(cache=True)
def become(basis: Basis, inside: BoolArray) -> None:
    """Change the model to the columns where `inside` is true."""
    present = np.zeros(len(inside), np.bool_)
    for m in range(basis.size[0] - 1, -1, -1):
        present[basis.members[m]] = True
        if not inside[basis.members[m]]:
            heed_interrupt()
            drop(basis, m)
    for j in range(len(inside)):
        if inside[j] and not present[j]:
            heed_interrupt()
            add(basis, j)


@njit(cache=True)
def residual_products(basis: Basis) -> FloatArray:
    """The product of each varying column's residual with itself, y and d: shape (3, p)."""
    scores, rows = basis.scores, basis.rows
    p = scores.shape[1]
    left = np.empty((3, p))
    for j in range(p):
        left[0, j], left[1, j], left[2, j] = 1.0, scores[0, j], scores[1, j]
    for i in range(basis.size[0]):
        y, d = rows[i, p], rows[i, p + 1]
        for j in range(p):
            left[0, j] -= rows[i, j] * rows[i, j]
            left[1, j] -= rows[i, j] * y
            left[2, j] -= rows[i, j] * d
    return left
