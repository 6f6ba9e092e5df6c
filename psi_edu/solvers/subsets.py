"""The best subset of the columns, by branch and bound.

A node of the search has some terms in, some out and the rest undecided. It holds two sweep
tableaux over the response, at place 0, and the undecided columns, at places 1 to `count`. The
lower one is for the model without any of those columns, and the upper one for the model with all.
A model in between that lacks d of them fits worse than the upper by at least `_loss_bounds`[d].
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.solvers.basis import COLLINEAR
from psi_edu.solvers.interrupts import STINT, heed_interrupt

_LOWER, _UPPER = 0, 1
_BETTER = 1 - 1e-10  # a model must win by this factor, or rounding would choose between equals


@njit(cache=True, error_model="numpy")
def _eliminate(node: FloatArray, side: int, count: int, rest: int) -> bool:
    """Sweep places `count` down to `rest` + 1, updating only those before. False if collinear."""
    for last in range(count, rest, -1):
        pivot = node[side, last, last]
        if abs(pivot) <= COLLINEAR:
            return False
        for i in range(last):
            factor = node[side, last, i] / pivot
            for j in range(last):
                node[side, i, j] -= factor * node[side, last, j]
    return True


@njit(cache=True)
def _set_aside(node: FloatArray, owners: IntArray, count: int, term: int) -> int:
    """Move a term's columns behind the other undecided ones, and count those others."""
    rest = count
    for j in range(count, 0, -1):
        if owners[j] == term:
            owners[j], owners[rest] = owners[rest], term
            for side in range(len(node)):
                for i in range(count + 1):
                    node[side, j, i], node[side, rest, i] = node[side, rest, i], node[side, j, i]
                for i in range(count + 1):
                    node[side, i, j], node[side, i, rest] = node[side, i, rest], node[side, i, j]
            rest -= 1
    return rest


@njit(cache=True)
def _copy(node: FloatArray, child: FloatArray, count: int) -> None:
    for side in range(len(node)):
        for i in range(count + 1):
            for j in range(count + 1):
                child[side, i, j] = node[side, i, j]


@njit(cache=True, error_model="numpy")
def _include(node: FloatArray, child: FloatArray, count: int, rest: int, left: int) -> bool:
    """Make the child in which the places after `rest` are in, leaving room for `left` more."""
    if left > 1 or count - rest > 1:
        _copy(node, child, count)
        return _eliminate(child, _LOWER, count, rest)
    # One more column at most can follow, and its gain needs only the diagonal and the response.
    pivot, y = node[_LOWER, count, count], node[_LOWER, count, 0]
    for j in range(count):
        along = node[_LOWER, count, j]
        child[_LOWER, j, j] = node[_LOWER, j, j] - along * along / pivot
        child[_LOWER, 0, j] = node[_LOWER, 0, j] - along * y / pivot
    return True


@njit(cache=True, fastmath={"reassoc"}, error_model="numpy")
def _loss_bounds(node: FloatArray, count: int, work: FloatArray) -> None:
    """Set ``work[0, d]`` to a bound below the rise in RSS from removing any d undecided columns.

    Removing column j alone costs its loss L_j, and removing several costs at least the largest of
    their losses. By Gershgorin's theorem it also costs at least the sum of their L_j / r_j, where
    r_j sums the absolute correlations of slope j with every slope. That is exact for orthogonal
    columns.
    """
    for j in range(count):
        work[2, j] = 1 / np.sqrt(abs(node[_UPPER, j + 1, j + 1]))
    work[0, 0] = work[1, 0] = 0.0
    for j in range(1, count + 1):
        spread = 0.0
        for i in range(count):
            spread += abs(node[_UPPER, j, i + 1]) * work[2, i]
        loss = (node[_UPPER, 0, j] * work[2, j - 1]) ** 2
        for row in range(2):  # keep both lists sorted
            value, place = loss / (spread * work[2, j - 1]) if row else loss, j
            while work[row, place - 1] > value:
                work[row, place] = work[row, place - 1]
                place -= 1
            work[row, place] = value
    for d in range(1, count + 1):
        work[1, d] += work[1, d - 1]
        work[0, d] = max(work[0, d], work[1, d])


@njit(cache=True, error_model="numpy")
def _most_important(
    node: FloatArray, side: int, owners: IntArray, count: int, needed: IntArray, left: int
) -> tuple[int, float]:
    """The term whose column changes RSS most on this side, among those that fit, and the change."""
    best, largest = -1, -1.0
    for j in range(1, count + 1):
        pivot = abs(node[side, j, j])
        if needed[owners[j]] <= left and pivot > COLLINEAR:
            change = node[side, 0, j] ** 2 / pivot
            if change * _BETTER > largest or (change >= largest * _BETTER and owners[j] < best):
                best, largest = owners[j], change
    return best, largest


@njit(cache=True)
def _hope(
    node: FloatArray, count: int, scoring: FloatArray, floor: float, work: FloatArray
) -> float:
    """A bound below the score of every larger model in this node. `scoring` starts at its size."""
    _loss_bounds(node, count, work)
    hope = np.inf
    for more in range(1, min(count + 1, len(scoring))):
        rss = max(node[_UPPER, 0, 0] + work[0, count - more], floor)
        hope = min(hope, scoring[more, 0] * rss + scoring[more, 1])
    return hope


@njit(cache=True)
def _room_needed(terms: IntArray, needs: IntArray) -> IntArray:
    """Each term's width, plus more room than there is for each main effect that it waits for."""
    needed = np.zeros(terms[-1] + 1, np.intp)
    for j in range(1, len(terms)):
        needed[terms[j]] += 1
    for pair in range(len(needs)):
        needed[needs[pair, 0]] += len(terms)
    return needed


@njit(cache=True)
def best_subset(
    root: FloatArray, terms: IntArray, needs: IntArray, scoring: FloatArray, floor: float
) -> Iterator[tuple[int, BoolArray]]:
    """Which terms minimise ``scoring[k, 0] * max(RSS, floor) + scoring[k, 1]``, with k columns.

    `root` holds the lower tableau and, if the columns are independent, the upper one. `terms`
    gives the term at each place, in increasing order, and `needs` the (term, main effect) pairs.
    `scoring` ends at the largest size allowed. The answer is yielded for `finish`.
    """
    room, places, total = len(scoring) - 1, len(terms), terms[-1] + 1
    nodes, work = np.empty((room + 1, len(root), places, places)), np.empty((3, places))
    owners, stack = np.empty((room + 1, places), np.intp), np.empty((room + 1, 3), np.intp)
    needed, best = _room_needed(terms, needs), np.zeros(total, np.bool_)
    for j in range(places):
        owners[0, j] = terms[j]
    _copy(root, nodes[0], places - 1)
    stack[0, 0], stack[0, 1], stack[0, 2] = places - 1, 0, -1  # count, size, term last included
    depth, lowest = 0, scoring[0, 0] * max(root[_LOWER, 0, 0], floor) + scoring[0, 1]
    visited, stint = 0, 1 + STINT // places**2
    while depth >= 0:
        heed_interrupt()
        if (visited := visited + 1) == stint:
            yield visited, best
            visited = 0
        node, count, size = nodes[depth], stack[depth, 0], stack[depth, 1]
        left = room - size
        side = _UPPER if len(root) > 1 and left > 2 else _LOWER  # bounds cost more than two levels
        hope = _hope(node, count, scoring[size:], floor, work) if side == _UPPER else -np.inf
        term, change = _most_important(node, side, owners[depth], count, needed, left)
        descend, done = False, term < 0 or hope >= lowest * _BETTER
        if not done:
            rest, rss = count - 1, node[_LOWER, 0, 0] - change
            done = left == 1  # then the best single column ends this branch
            if not done:
                rest = stack[depth, 0] = _set_aside(node, owners[depth], count, term)
                descend = _include(node, nodes[depth + 1], count, rest, left - count + rest)
                rss = nodes[depth + 1, _LOWER, 0, 0] if descend else np.inf
                if side == _UPPER:  # this node goes on as the branch without the term
                    _eliminate(node, side, count, rest)
            size += count - rest
            value = scoring[size, 0] * max(rss, floor) + scoring[size, 1]
            if value < lowest * _BETTER:
                lowest = value
                for other in range(total):
                    best[other] = other == term
                for level in range(1, depth + 1):
                    best[stack[level, 2]] = True
        if descend:
            depth += 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = rest, size, term
            for j in range(1, rest + 1):
                owners[depth, j] = owners[depth - 1, j]
        for pair in range(len(needs) if descend or done else 0):
            if needs[pair, 1] == stack[depth, 2]:
                needed[needs[pair, 0]] += places if done else -places
        depth -= done
    yield visited, best
