"""A sweep tableau that holds only the rows which have been asked for.

Its columns are the p predictors and then some held-out rows. The row of a response starts as its
scores and its held-out values. With the active set swept in, it holds the least-squares
coefficients of the active columns, the residual's correlations with the others, and the held-out
residuals. The row of a predictor reads the same way, as in `sweep`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.compiling import add_row, dot, inner

_LARGEST_STORE = 2**24  # entries


class Tableau(NamedTuple):
    """The rows in store, and what is needed to make any other.

    Attributes
    ----------
    rows : ndarray
        The responses' rows come first, and then the predictors'.
    slot, owner : ndarray
        The row of each predictor, and the predictor of each row; −1 where there is none.
    signs : ndarray
        The sign of each active coefficient, and 0 for the columns that are not swept in.
    ridge : ndarray
        What the elastic net adds to the diagonal of the Gram matrix.
    responses : ndarray
        The responses' rows before any sweep.
    gram, data : ndarray
        The Gram matrix, or else the predictors, one to a row, whose products make it up.
    held_out : ndarray
        Each predictor's values on the held-out rows.
    """

    rows: FloatArray
    slot: IntArray
    owner: IntArray
    signs: FloatArray
    ridge: FloatArray
    responses: FloatArray
    gram: FloatArray
    data: FloatArray
    held_out: FloatArray


def new_tableau(
    responses: FloatArray, gram: FloatArray, data: FloatArray, held_out: FloatArray, room: int
) -> Tableau:
    """A tableau with nothing swept in, and space for the rows of at least `room` predictors."""
    p, (count, width) = len(held_out), responses.shape
    rows = np.empty((count + min(p, max(room, _LARGEST_STORE // width)), width))
    rows[:count] = responses
    slot, owner = np.full(p, -1, np.intp), np.full(len(rows), -1, np.intp)
    return Tableau(rows, slot, owner, np.zeros(p), np.zeros(p), responses, gram, data, held_out)


@inner
def fetch(table: Tableau, j: int, in_use: FloatArray) -> None:
    """Put the row of the inactive predictor j in store, if need be in place of one not `in_use`."""
    rows, owner, signs, p = table.rows, table.owner, table.signs, len(table.slot)
    place = -1
    for candidate in range(len(table.responses), len(rows)):
        other = owner[candidate]
        if other < 0 or (signs[other] == 0 and in_use[other] == 0):
            place = candidate
            if other < 0:
                break
    if place < 0:
        raise ValueError("Too many columns are active to trace. Use a larger l1_ratio.")
    if owner[place] >= 0:
        table.slot[owner[place]] = -1
    table.slot[j], owner[place] = place, j

    row, raw, data = rows[place], np.empty(p), table.data
    for k in range(p):
        raw[k] = table.gram[j, k] if len(table.gram) else dot(data, k, data[j], 0, data.shape[1])
        row[k] = raw[k] if signs[k] == 0 else 0.0
    row[j] += table.ridge[j]
    for i in range(table.held_out.shape[1]):
        row[p + i] = table.held_out[j, i]
    for k in range(p):
        if signs[k] != 0:
            add_row(row, -raw[k], rows, table.slot[k], 0, len(row))


@inner
def rebase(table: Tableau, signs: FloatArray, lam: float, l2: FloatArray) -> None:
    """Sweep until the active columns are those with nonzero `signs`."""
    rows, p = table.rows, len(signs)
    count, width = table.responses.shape
    stale = False
    for j in range(p):
        stale |= table.ridge[j] != lam * l2[j]
    if stale:  # another ridge makes it another matrix
        for j in range(p):
            table.owner[table.slot[j]] = table.slot[j] = -1
            table.signs[j], table.ridge[j] = 0.0, lam * l2[j]
        for i in range(count):
            for k in range(width):
                rows[i, k] = table.responses[i, k]

    # Columns leave before others enter, so that the active ones stay independent.
    for turn in range(2 * p):
        j, entering = turn % p, turn >= p
        if (signs[j] != 0) == entering and (table.signs[j] != 0) != entering:
            if table.slot[j] < 0:
                fetch(table, j, signs)
            own = table.slot[j]
            pivot = rows[own, j]
            for i in range(len(rows)):
                if i != own and (i < count or table.owner[i] >= 0):
                    entry = rows[i, j]
                    add_row(rows[i], -entry / pivot, rows, own, 0, width)
                    rows[i, j] = entry / abs(pivot)
            for k in range(width):
                rows[own, k] /= abs(pivot)
            rows[own, j] = -1 / pivot
        if (signs[j] != 0) == entering:
            table.signs[j] = signs[j]
