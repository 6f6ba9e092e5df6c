"""Stepwise search on the responses y + z d, for every z at once.

At each model the search compares quadratics in z. So while it runs at one z it also learns how
far z can grow before some comparison turns, and the next run starts just past that point. Fitting
is a single run, on a line with no direction. The quadratics of each model are remembered, since
neighbouring runs pass through mostly the same models.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.solvers.basis import Basis, become, empty_basis
from psi_edu.solvers.interrupts import STINT, heed_interrupt, interruptible
from psi_edu.solvers.moves import Menu, survey

# Moves that are equally good, such as two copies of a column, must not be told apart by rounding.
# Each is made worse by up to this share, later terms the more, so that the earlier one wins.
HANDICAP = 1e-9
_EXPOSURE, _SIGN_CHANGE, _GROWTH = 3, 4, 5


class Criterion(NamedTuple):
    """A model of k columns scores ``exp(rate * k) * RSS / n + k * price``; the lowest wins.

    AIC and BIC have a rate and Cp has a price, which grows by `price_rate` for each unit of the
    full model's RSS / n. If `stops` is false, the search moves even when that is no gain.
    """

    rate: float
    price: float
    price_rate: float
    stops: bool


class Memory(NamedTuple):
    """The models met on one line. A model's key picks its slot, and evicts any other from there.

    ``options[slot, t]`` describes moving term t, or for the last t staying: the quadratic by which
    the score would rise, its exposure to a change in the full model's RSS, the z at which an
    entering column changes sign, and the change in the number of columns. The `best` option holds
    `until` some z, during the pass along the line whose number is in `passes`.
    """

    keys: IntArray
    options: FloatArray
    flips: BoolArray
    rss: FloatArray
    best: IntArray
    until: FloatArray
    passes: IntArray
    clock: IntArray  # the number of this pass, and of the models scored since the basis was new


class Goal(NamedTuple):
    """The observed model, with the terms moved on the way if the route is to be the same too."""

    inside: BoolArray
    route: IntArray
    same_route: bool


@njit(cache=True)
def new_memory(slots: int, terms: int, p: int) -> Memory:
    """Space for `slots` models, a power of two."""
    return Memory(
        np.zeros(slots, np.intp),
        np.empty((slots, terms + 1, 6)),
        np.empty((slots, p), np.bool_),
        np.empty(slots),
        np.empty(slots, np.intp),
        np.empty(slots),
        np.empty(slots, np.intp),
        np.zeros(2, np.intp),
    )


@njit(cache=True)
def _code(j: int) -> int:
    """Scrambled bits for column j. A model's key is the exclusive or of those that have moved."""
    bits = (j + 1) * 6364136223846793005
    bits = (bits ^ (bits >> 29)) * 2862933555777941757
    return bits ^ (bits >> 32)


@njit(cache=True, error_model="numpy")
def _score_options(
    menu: Menu,
    criterion: Criterion,
    basis: Basis,
    total: FloatArray,
    options: FloatArray,
    flips: BoolArray,
) -> float:
    """Fill in the options of the model in `basis`, and return its RSS / n at z = 0."""
    rss0, rss1, rss2 = total[0], total[1], total[2]
    for i in range(basis.size[0]):
        y, d = basis.rows[i, -2], basis.rows[i, -1]
        rss0, rss1, rss2 = rss0 - y * y, rss1 - 2 * y * d, rss2 - d * d
    # Rounding must neither look like noise left to explain, nor tilt what is parallel to the line.
    rss0 = max(rss0, 1e-15 * total[0])
    if rss2 <= 1e-12 * total[2]:
        rss1 = rss2 = 0.0
    growth, change = survey(menu, basis, flips)
    for term in range(len(growth)):
        k, c0, c1, c2 = growth[term], change[term, 0], change[term, 1], change[term, 2]
        if abs(c2) <= 1e-22 * total[2]:
            c1 = c2 = 0.0
        inflation = np.expm1(criterion.rate * k)
        weight = (1 + inflation) * (1 - np.sign(k) * HANDICAP * (term + 1) / len(growth))
        options[term, 0] = weight * c0 + inflation * rss0 + k * criterion.price if k else np.inf
        options[term, 1] = weight * c1 + inflation * rss1
        options[term, 2] = weight * c2 + inflation * rss2
        options[term, _EXPOSURE] = inflation + k * criterion.price_rate
        options[term, _SIGN_CHANGE] = -c1 / (2 * c2) if k == 1 else np.nan
        options[term, _GROWTH] = k
    for entry in range(options.shape[1]):
        options[-1, entry] = 0.0
    options[-1, 0] = 0.0 if criterion.stops else np.inf
    return rss0  # type: ignore[no-any-return]


@njit(cache=True, error_model="numpy")
def first_negative(c0: float, c1: float, c2: float, z: float) -> float:
    """Where, from z onward, a quadratic first becomes negative."""
    if c2 == 0:
        if c1 == 0:
            return z if c0 < 0 else np.inf
        root = -c0 / c1
        return max(root, z) if c1 < 0 else z if z < root else np.inf
    discriminant = c1 * c1 - 4 * c0 * c2
    if discriminant <= 0:
        return z if c2 < 0 else np.inf
    # The school formula would lose the smaller root to cancellation.
    half = -(c1 + np.copysign(np.sqrt(discriminant), c1)) / 2
    low, high = min(half / c2, c0 / half), max(half / c2, c0 / half)
    if c2 > 0:
        return max(low, z) if z < high else np.inf
    return max(high, z) if z >= low else z


@njit(cache=True)
def next_nudge(z: float, nudge: float, until: float, unit: float) -> float:
    """How far past `until` to search next, after a search at z + nudge that held until there.

    Just enough to be on the other side, and twice as far whenever rounding has hidden the side.
    """
    return max(1e-13 * until + 1e-20 * unit, 2 * nudge if until <= z + nudge else 0.0)


@njit(cache=True)
def _choose(
    options: FloatArray, slot: int, z: float, side: float, shift1: float, shift2: float
) -> tuple[int, float]:
    """The best option at ``side * z``, and how far z can grow before another overtakes it."""
    count, at = options.shape[1], side * z
    best, lowest = count - 1, options[slot, count - 1, 0]
    for term in range(count - 1):
        exposure = options[slot, term, _EXPOSURE]
        c1 = options[slot, term, 1] + exposure * shift1
        c2 = options[slot, term, 2] + exposure * shift2
        value = options[slot, term, 0] + at * (c1 + at * c2)
        if value < lowest:
            best, lowest = term, value
    until = np.inf
    for term in range(count):
        if term != best and options[slot, term, 0] < np.inf:
            exposure = options[slot, term, _EXPOSURE] - options[slot, best, _EXPOSURE]
            c0 = options[slot, term, 0] - options[slot, best, 0]
            c1 = options[slot, term, 1] - options[slot, best, 1] + exposure * shift1
            c2 = options[slot, term, 2] - options[slot, best, 2] + exposure * shift2
            until = min(until, first_negative(c0, side * c1, c2, z))
    return best, until


@njit(cache=True)
def _search(
    menu: Menu,
    criterion: Criterion,
    basis: Basis,
    total: FloatArray,
    memory: Memory,
    goal: Goal,
    where: tuple[float, float, float, float],
    inside: BoolArray,
    log: FloatArray,
) -> tuple[int, float]:
    """Search at one point, leaving the model in `inside`. `where` holds the arguments of `_choose`.

    Returns the number of steps, or -1 once the goal is out of reach, and the z until which that
    holds. Each row of `log` gets a model's RSS / n and the term that then moved, with its growth.
    """
    keys, options, flips, rss, best, holds, passes, clock = memory
    members, bounds, (z, side, shift1, shift2) = menu.members, menu.bounds, where
    one_way = len(goal.inside) > 0 and not (menu.may_add and menu.may_drop)
    for j in range(len(inside)):
        inside[j] = menu.start[j]
    key, until = 1, np.inf
    for step in range(menu.max_steps):
        slot = key & (len(keys) - 1)
        if keys[slot] != key:
            clock[1] += 1
            if clock[1] > 64 + menu.room:  # start afresh now and then, so rounding cannot build up
                basis.size[0] = clock[1] = 0
            become(basis, inside)
            rss[slot] = _score_options(menu, criterion, basis, total, options[slot], flips[slot])
            keys[slot], passes[slot] = key, -1
        if passes[slot] != clock[0] or holds[slot] <= z:
            best[slot], holds[slot] = _choose(options, slot, z, side, shift1, shift2)
            passes[slot] = clock[0]
        term, until = best[slot], min(until, holds[slot])
        log[step, 0], log[step, 1], log[step, 2] = rss[slot], term, options[slot, term, _GROWTH]
        if term == len(bounds) - 1:
            return step, until
        if goal.same_route:
            if step >= len(goal.route) or term != goal.route[step]:
                return -1, until
            sign_change = side * options[slot, term, _SIGN_CHANGE]
            if 0 < sign_change <= z:
                return -1, np.inf
            until = min(until, sign_change) if sign_change > 0 else until
        for i in range(bounds[term], bounds[term + 1]):
            j = members[i]
            if flips[slot, j]:
                if one_way and inside[j] == goal.inside[j]:
                    return -1, until
                inside[j], key = not inside[j], key ^ _code(j)
    return menu.max_steps, until


@njit(cache=True)
def run(
    menu: Menu, criterion: Criterion, scores: FloatArray, mean_square: float
) -> Iterator[tuple[int, tuple[BoolArray, FloatArray]]]:
    """The model, and for each move the RSS / n before, the term and growth; see `finish`."""
    columns, members, bounds, needs, start, may_add, may_drop, max_steps, room = menu
    p, total = len(scores), np.zeros(3)
    both, total[0] = np.zeros((2, p)), mean_square
    for j in range(p):
        both[0, j] = scores[j]
    basis, memory = empty_basis(columns, both, room), new_memory(1, len(bounds) - 1, p)
    goal = Goal(np.empty(0, np.bool_), np.empty(0, np.intp), False)  # none: any model will do
    inside, log = np.empty(p, np.bool_), np.empty((max_steps, 3))
    where, done, stint = (0.0, 1.0, 0.0, 0.0), 0, 1 + STINT // (1 + columns.values.size)
    while True:
        most, memory.keys[0] = min(stint, max_steps - done), 0
        leg = Menu(columns, members, bounds, needs, start, may_add, may_drop, most, room)
        steps, _ = _search(leg, criterion, basis, total, memory, goal, where, inside, log[done:])
        done, start = done + steps, inside
        yield steps, (inside, log[:done])
        if steps < stint:
            return


@interruptible
@njit(cache=True)
def trace(
    menu: Menu,
    criterion: Criterion,
    scores: FloatArray,
    total: FloatArray,
    memory: Memory,
    goal: Goal,
    shifts: FloatArray,
    windows: FloatArray,
) -> FloatArray:
    """The stretches of z on which the search reaches the goal, as rows (curve, low, high).

    `total` is the mean square of y + z d. On curve i, the full model's RSS / n gains
    ``shifts[i] @ (z, z**2)``, and z runs over ``windows[i]``.
    """
    basis = empty_basis(menu.columns, scores, menu.room)
    inside, log = np.empty(len(menu.start), np.bool_), np.empty((menu.max_steps, 3))
    unit = np.sqrt(total[0] / total[2]) if total[2] > 0 else 1.0
    found = [0.0 for _ in range(0)]
    for number in range(2 * len(shifts)):
        curve, upward = divmod(number, 2)
        side, end = 2.0 * upward - 1, abs(windows[curve, upward])
        memory.clock[0] += 1
        z, nudge, was_in = 0.0, 0.0, False
        while z < end:
            heed_interrupt()
            where = (z + nudge, side, shifts[curve, 0], shifts[curve, 1])
            steps, until = _search(menu, criterion, basis, total, memory, goal, where, inside, log)
            now_in = steps == len(goal.route) if goal.same_route else steps >= 0
            for j in range(len(inside)):
                now_in &= inside[j] == goal.inside[j]
            if now_in:
                if not was_in:
                    for entry in (float(curve), side * z, side * z):
                        found.append(entry)
                found[upward - 2] = side * min(until, end)
            z, nudge, was_in = until, next_nudge(z, nudge, until, unit), now_in
    pieces = np.empty((len(found) // 3, 3))
    for i in range(len(found)):
        pieces[i // 3, i % 3] = found[i]
    return pieces
