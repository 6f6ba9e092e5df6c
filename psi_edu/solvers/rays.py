"""The lasso at every λ of a grid, as the response moves out along each of several rays.

Between knots, where a column enters or leaves, everything is linear in the distance z. All the
rays start from the same fit, so they share one `Tableau`, swept to that fit's active set. A ray
does not sweep it again. It keeps only the inverse of the small block of the columns whose status
has changed, and a knot costs as many row operations as there are of those.

``value`` holds the coefficient of each active column, the correlation of each other column with
the residual, and then the held-out residuals. ``rate`` is its derivative in z.
"""

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.compiling import add_row, compiled, dot, inner
from psi_edu.solvers.tableau import Tableau, fetch, rebase

# A column with less of its variance than this unexplained cannot join the active ones.
_DEPENDENT = 1e-11


@inner
def next_knot(
    value: FloatArray, rate: FloatArray, signs: FloatArray, l1: FloatArray, noise: float, far: float
) -> tuple[int, float]:
    """The first column to leave or enter within `far`, or −1, and the distance to that point."""
    column = -1
    for j in range(len(signs)):
        speed = abs(rate[j])
        gap = l1[j] * (1 - abs(signs[j])) - (value[j] if rate[j] > 0 else -value[j])
        # Of columns that tie, the first is taken, as it is in coordinate descent.
        if gap < far * (1 - 1e-10) * speed and speed > noise and signs[j] * rate[j] <= 0:  # noqa: SIM102
            if (l1[j] > 0 or signs[j] == 0) and (far > 0 or column < 0):
                column, far = j, max(gap / speed, 0.0)
    return column, far


@inner
def toggle(
    rows: FloatArray,
    slot: IntArray,
    changed: IntArray,
    inverse: FloatArray,
    size: int,
    j: int,
    entering: bool,
    work: FloatArray,
) -> int:
    """Add j to the `changed` columns or take it off, and return how many there now are.

    Nothing happens if j would enter although it depends on the active columns.
    """
    place = size
    for i in range(size):
        place = i if changed[i] == j else place
    if place < size:
        pivot = -inverse[place, place]
        for i in range(size):
            work[i] = inverse[place, i]
    else:
        pivot = rows[slot[j], j]
        for i in range(size):
            work[i], inverse[size, i] = 0.0, rows[slot[j], changed[i]]
        for i in range(size):
            add_row(work, inverse[size, i], inverse, i, 0, size)
        pivot -= dot(inverse, size, work, 0, size)
    if entering and pivot < _DEPENDENT:
        return size
    for i in range(size):
        factor = work[i] / pivot
        for k in range(size):
            inverse[i, k] += factor * work[k]
        inverse[i, size] = inverse[size, i] = -factor
    if place == size:
        changed[size], inverse[size, size] = j, 1 / pivot
        return size + 1
    last = size - 1
    for i in range(size):
        inverse[place, i] = inverse[last, i]
    for i in range(size):
        inverse[i, place] = inverse[i, last]
    changed[place] = changed[last]
    return last


@inner
def update_rate(
    rate: FloatArray,
    rows: FloatArray,
    response: int,
    side: float,
    slot: IntArray,
    signs: FloatArray,
    changed: IntArray,
    inverse: FloatArray,
    size: int,
    work: FloatArray,
) -> None:
    """What `side` times the row of this response would be, were the `changed` columns swept."""
    for k in range(len(rate)):
        rate[k] = side * rows[response, k]
    for i in range(size):
        work[i] = rate[changed[i]]
    for i in range(size):
        work[size + i] = dot(inverse, i, work, 0, size)
        add_row(rate, -work[size + i], rows, slot[changed[i]], 0, len(rate))
    for i in range(size):
        rate[changed[i]] = work[size + i] if signs[changed[i]] != 0 else -work[size + i]


@inner
def record(
    out: list[float], z: float, step: float, value: FloatArray, rate: FloatArray, p: int
) -> None:
    """Note a stretch: its ends, and then its polynomials in z, lowest power first.

    With held-out rows there is one, their sum of squares. Otherwise each coefficient has its own.
    """
    out.append(z)
    out.append(z + step)
    constant = linear = square = 0.0
    for k in range(np.uintp(p), np.uintp(len(value))):
        origin = value[k] - z * rate[k]
        constant += origin**2
        linear += 2 * origin * rate[k]
        square += rate[k] ** 2
    if len(value) > p:
        out.append(constant)
        out.append(linear)
        out.append(square)
    else:
        for k in range(p):
            out.append(value[k] - z * rate[k])
            out.append(rate[k])


@compiled
def follow_rays(
    table: Tableau,
    lams: FloatArray,
    path_signs: FloatArray,
    l1_per_lam: FloatArray,
    l2_per_lam: FloatArray,
    rank: int,
    reach: FloatArray,
    counts: IntArray,
) -> FloatArray:
    """Follow ray r as far as ``reach[l, r]`` at each λ, from the fit with signs ``path_signs[l]``.

    The tableau's first response is y, and each other gives two rays: forward, then backward. At
    most `rank` columns can be active. Returns the stretches end to end, as `record` writes them,
    and their number for each λ and ray in `counts`. If no rows are held out, only the stretches
    on which every column is active are noted.
    """
    rows, slot, p = table.rows, table.slot, len(l1_per_lam)
    room, width = rows.shape
    origin, value, rate = np.empty(width), np.empty(width), np.empty(width)
    signs, l1, work = np.empty(p), np.empty(p), np.empty(2 * room)
    changed, inverse, out = np.empty(room, np.intp), np.empty((room, room)), [0.0]
    for index in range(len(lams)):
        rebase(table, path_signs[index], lams[index], l2_per_lam)
        for k in range(width):
            origin[k] = rows[0, k]
        for j in range(p):
            l1[j] = lams[index] * l1_per_lam[j]
            if table.signs[j] != 0:
                add_row(origin, l1[j] * table.signs[j], rows, slot[j], 0, width)

        for ray in range(reach.shape[1]):
            if reach[index, ray] <= 0:
                continue
            response, side, z, size, active, noise = 1 + ray // 2, 1.0 - ray % 2 * 2, 0.0, 0, 0, 0.0
            for k in range(width):
                value[k], rate[k] = origin[k], side * rows[response, k]
            for j in range(p):
                signs[j], active = table.signs[j], active + (table.signs[j] != 0)
                noise = max(noise, 1e-11 * abs(table.responses[response, j]))
            for _ in range(1000 * (p + 10)):
                j, step = next_knot(value, rate, signs, l1, noise, reach[index, ray] - z)
                if step > 0 and (width > p or active == p):
                    record(out, z, step, value, rate, p)
                    counts[index, ray] += 1
                if j < 0:
                    break
                z += step
                for k in range(width):
                    value[k] += step * rate[k]
                entering, before = signs[j] == 0, size
                if slot[j] < 0:
                    fetch(table, j, signs)
                if active < rank or not entering:
                    size = toggle(rows, slot, changed, inverse, size, j, entering, work)
                if size == before:  # it depends on the active columns, so its rate was rounding
                    rate[j] = 0.0
                    continue
                value[j], signs[j] = l1[j] * signs[j], entering * (1.0 if rate[j] > 0 else -1.0)
                active += 1 if entering else -1
                update_rate(rate, rows, response, side, slot, signs, changed, inverse, size, work)
            else:
                raise ValueError("Tied columns make the lasso's path along the line go in circles.")
    stretches = np.empty(len(out) - 1)
    for i in range(len(stretches)):
        stretches[i] = out[i + 1]
    return stretches
