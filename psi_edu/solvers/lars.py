"""Least angle regression on the responses y + z d, for every z at once.

With the columns A in, entered with signs s, column j's product with the residual at penalty λ is
c_j + λ e_j. Here c_j is its product with the least-squares residual, which is linear in z, and e_j
its product with the equiangular vector. It joins where that reaches ±λ, at the knot
|c_j| / (1 ∓ e_j). The largest knot comes first, so each step compares straight lines in z.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.basis import COLLINEAR, Basis, Columns, add, empty_basis
from psi_edu.solvers.interrupts import STINT, heed_interrupt, interruptible
from psi_edu.solvers.stepwise import HANDICAP, next_nudge

_SQUARE, _SCORE, _RATE, _ANGLE = range(4)


@njit(cache=True)
def _start(scores: FloatArray, count: int) -> FloatArray:
    """Space for the last `count` states: each column's residual square, c, its rate, and e."""
    states = np.empty((count, 4, scores.shape[1]))
    for j in range(scores.shape[1]):
        states[0, _SQUARE, j], states[0, _ANGLE, j] = scores[2, j], 0.0
        states[0, _SCORE, j], states[0, _RATE, j] = scores[0, j], scores[1, j]
    return states


@njit(cache=True, error_model="numpy")
def _enter(basis: Basis, states: FloatArray, step: int, j: int, sign: float, noise: float) -> float:
    """Make the state after column j enters. Returns the change in the equiangular vector."""
    basis.size[0] = step
    add(basis, j)
    row, old, new = basis.rows[step], states[step % len(states)], states[(step + 1) % len(states)]
    y, d, turn = row[-2], row[-1], (sign - old[_ANGLE, j]) / row[j]
    for i in range(old.shape[1]):
        new[_SQUARE, i] = old[_SQUARE, i] - row[i] * row[i]
        new[_SCORE, i] = old[_SCORE, i] - row[i] * y
        rate = old[_RATE, i] - row[i] * d
        new[_RATE, i] = rate if abs(rate) > noise else 0.0
        new[_ANGLE, i] = old[_ANGLE, i] + row[i] * turn
    return turn  # type: ignore[no-any-return]


@njit(cache=True, error_model="numpy")
def _knot_line(state: FloatArray, j: int, sign: float) -> tuple[float, float]:
    """The height and slope in z of the knot at which column j would join with this sign."""
    closing = 1 - sign * state[_ANGLE, j]
    weight = sign * (1 - HANDICAP * j / state.shape[1]) / closing
    can_join = (closing > 0) & (state[_SQUARE, j] > 2 * COLLINEAR)
    return (weight * state[_SCORE, j], weight * state[_RATE, j]) if can_join else (-np.inf, 0.0)


@njit(cache=True, error_model="numpy")
def _next_knot(state: FloatArray, z: float) -> tuple[int, float, float]:
    """The column that joins next at z, with its sign and knot."""
    best, best_sign, knot = -1, 0.0, -1.0
    for j in range(state.shape[1]):
        # Few columns come near the best so far, and the rest are passed over without a division.
        size = abs(state[_SCORE, j] + state[_RATE, j] * z)
        if knot <= 0 or size >= 0.99 * knot * (1 - abs(state[_ANGLE, j])):
            for sign in (1.0, -1.0):
                height, slope = _knot_line(state, j, sign)
                if height + slope * z > knot:
                    best, best_sign, knot = j, sign, height + slope * z
    return best, best_sign, knot / (1 - HANDICAP * best / state.shape[1])


@njit(cache=True, error_model="numpy")
def _overtaken(state: FloatArray, best: int, best_sign: float, z: float) -> float:
    """Where, from z onward, another knot first rises above that of column `best`."""
    height, slope = _knot_line(state, best, best_sign) if best >= 0 else (0.0, 0.0)
    until = np.inf
    for j in range(state.shape[1]):
        for sign in (1.0, -1.0):
            a, b = _knot_line(state, j, sign)
            if b > slope:
                until = min(until, max((height - a) / (b - slope), z))
    return until


@njit(cache=True)
def run(columns: Columns, scores: FloatArray, steps: int) -> Iterator[tuple[int, FloatArray]]:
    """The column, sign, knot and turn of each step, and of the one that would follow; see `finish`.

    The rows of `scores` hold each column's product with y, with d (here zero) and with itself.
    The path ends early, with a knot of 0, if no column is left or nothing is left to explain.
    """
    basis, states = empty_basis(columns, scores, steps), _start(scores, 2)
    log, stint = np.zeros((steps + 1, 4)), 1 + STINT // (1 + columns.values.size)
    for step in range(steps + 1):
        j, sign, knot = _next_knot(states[step % 2], 0.0)
        if j < 0 or knot <= 1e-12 * log[0, 2]:
            break
        log[step, 0], log[step, 1], log[step, 2] = j, sign, knot
        if step < steps:
            log[step, 3] = _enter(basis, states, step, j, sign, 0.0)
            if (step + 1) % stint == 0:
                yield stint, log
    yield step % stint, log[: step + 1]


@interruptible
@njit(cache=True)
def trace(
    columns: Columns, scores: FloatArray, entries: IntArray, signs: FloatArray, unit: float
) -> FloatArray:
    """The ends of the stretches of z >= 0 on which the path brings in the columns `entries`.

    If `signs` is not empty, they must enter in that order with those signs. `unit` is the z at
    which d is as long as y.
    """
    steps, noise = len(entries), 0.0
    basis, states = empty_basis(columns, scores, steps), _start(scores, steps + 1)
    wanted, holds = np.zeros(scores.shape[1], np.intp), np.empty(steps)
    for step in range(steps):
        wanted[entries[step]] = step + 1
    for j in range(len(wanted)):
        noise = max(noise, 1e-11 * abs(scores[1, j]))
    for j in range(len(wanted)):
        states[0, _RATE, j] *= abs(scores[1, j]) > noise
    ends, z, nudge, step = [0.0 for _ in range(0)], 0.0, 0.0, 0
    while z < np.inf:
        heed_interrupt()
        # The steps before this one still stand; each `holds` until it or an earlier one changes.
        j, sign, _ = _next_knot(states[step], z + nudge)
        until = _overtaken(states[step], j, sign, z + nudge)
        until = holds[step] = min(until, holds[step - 1]) if step else until
        on_course = j >= 0 and wanted[j] > 0
        if len(signs):
            on_course = on_course and wanted[j] == step + 1 and sign == signs[step]
        if on_course and step + 1 < steps:
            _enter(basis, states, step, j, sign, noise)
            step += 1
            continue
        if on_course:
            ends.append(z)
            ends.append(until)
        z, nudge = until, next_nudge(z, nudge, until, unit)
        while step > 0 and holds[step - 1] <= z:
            step -= 1
    return np.array(ends)
