"""Many integrals and sums at once, each to ten digits however small it is.

An integrand is given by its logarithm and is cut into panels. Panels that matter and are not yet
resolved are quartered until none is left. scipy's adaptive rules either take one integral at a
time, work on the natural scale, or assume an integrand without jumps; a selective density needs
all three.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from psi_edu.arrays import BoolArray, FloatArray, IntArray

# Given points of shape (panels, nodes) and each panel's row: log f(y) and log p(y).
Integrand: TypeAlias = Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray | float]]

EPSILON = float(np.finfo(float).eps)
_LOG_TOLERANCE = np.log(1e-10)
_SIZE = 25
# The nodes include both ends, so a jump or a steep edge anywhere in a panel shows in its values.
_NODES = chebyshev.chebpts2(_SIZE)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _SIZE - 1))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1) / 2
_WEIGHTS = _TO_INTEGRAL.sum(axis=0)
_FIRST_CUTS = np.array([-np.inf, -60, -15, -4, 1.25, 2.5, 5, 12, 30, np.inf])
_QUARTERS = np.arange(5) / 4
_INTEGER_STEPS = _SIZE * 8.0 ** np.arange(17)


def log_sum_by_row(terms: FloatArray, rows: IntArray, count: int) -> FloatArray:
    """The log of the sum of exp(terms) within each of `count` rows."""
    total = np.full(count, -np.inf)
    with np.errstate(invalid="ignore"):
        np.logaddexp.at(total, rows, terms)
    return total


@np.errstate(all="ignore")
def log_between(log_cdf: FloatArray, log_sf: FloatArray) -> FloatArray:
    """The log mass between two points, from both log tails at the lower point and the upper."""
    # Subtract on the side where the two probabilities are small, so that no digits cancel.
    larger, smaller = np.where(log_sf[0] < log_cdf[1], log_sf, log_cdf[::-1])
    return np.where(smaller >= larger, -np.inf, larger + np.log(-np.expm1(smaller - larger)))


@dataclass(frozen=True)
class Panels:
    """Stretches [start, end] of a coordinate s, where y = anchor + step * expm1(s).

    Each belongs to one `row`, that is, one integral. Once evaluated it holds its `nodes` in y, the
    `shares` of its mass that they carry, the log of that mass, and the log of its error.
    """

    row: IntArray
    start: FloatArray
    end: FloatArray
    anchor: FloatArray
    step: FloatArray
    nodes: FloatArray
    shares: FloatArray
    log_mass: FloatArray
    log_error: FloatArray

    MOST_ROUGH = 48

    @classmethod
    def between(cls, cuts: FloatArray, row: IntArray, anchor: FloatArray, step: FloatArray) -> Self:
        """The panels, not yet evaluated, between the sorted cuts on each line of `cuts`."""
        line, place = np.nonzero(cuts[:, 1:] > cuts[:, :-1])
        start, end, blank = cuts[line, place], cuts[line, place + 1], np.empty(len(line))
        return cls(row[line], start, end, anchor[line], step[line], blank, blank, blank, blank)

    def take(self, which: BoolArray | IntArray) -> Self:
        """Some of the panels."""
        return type(self)(*(getattr(self, one.name)[which] for one in fields(self)))

    def join(self, other: Self) -> Self:
        """These panels and some more."""
        pairs = ((getattr(self, one.name), getattr(other, one.name)) for one in fields(self))
        return type(self)(*map(np.concatenate, pairs))

    def split(self, spared: BoolArray | None = None) -> Self:
        """Each panel cut into quarters, unless it is `spared`."""
        cuts = self.start[:, None] + (self.end - self.start)[:, None] * _QUARTERS
        if spared is not None:
            cuts[spared, 1:-1] = cuts[spared, :1]
        return self.between(self._allowed(cuts), self.row, self.anchor, self.step)

    def _allowed(self, cuts: FloatArray) -> FloatArray:
        return cuts

    def _s(self, x: FloatArray) -> FloatArray:
        return self.start[:, None] + (self.end - self.start)[:, None] * ((1 + x) / 2)

    def _y(self, s: FloatArray) -> FloatArray:
        return np.asarray(self.anchor[:, None] + self.step[:, None] * np.expm1(s))

    def beyond(self, distance: FloatArray) -> BoolArray:
        """Whether each panel starts further from its anchor than the `distance` of its row."""
        return np.abs(self.step) * np.expm1(self.start) > distance[self.row]

    def evaluate(self, integrand: Integrand, doubted: BoolArray | None = None) -> Self:
        """Clenshaw and Curtis's rule, with the last Chebyshev coefficients as its error.

        On a `doubted` panel p might be 1 between the nodes, so its error is all the mass of f.
        """
        s, width = self._s(_NODES), self.end - self.start
        y = self._y(s)
        log_f, log_p = integrand(y, self.row)
        log_f, log_step = log_f + s, np.log(np.abs(self.step))  # dy = step exp(s) ds
        peak, heights = _scaled(log_f + log_p)
        peak += log_step
        area = heights @ _WEIGHTS
        # Rounding, in the logarithms and in y itself, sets a floor that no halving can lower.
        first, last = y[:, 0], y[:, -1]
        coarseness = np.maximum(np.abs(first), np.abs(last)) / np.abs(last - first)
        floor = 8 * EPSILON * (np.abs(peak) + coarseness + self.end / width)
        error = np.abs(_TO_SERIES[-3:] @ heights.T).sum(axis=0)
        log_error = np.where(error > floor, peak + np.log(width * error), -np.inf)
        if doubted is not None:
            highest = np.fmax.reduce(log_f[doubted], axis=1)
            log_error[doubted] = highest + (log_step + np.log(width))[doubted]
        heights *= _WEIGHTS
        heights /= np.where(area > 0, area, 1)[:, None]
        log_mass = peak + np.log(width * area)
        return replace(self, nodes=y, shares=heights, log_mass=log_mass, log_error=log_error)

    def point_at(self, share: FloatArray) -> FloatArray:
        """The y in each panel that has this share of the panel's mass below it."""
        integral = _TO_INTEGRAL @ (self.shares / _WEIGHTS).T
        density = chebyshev.chebder(integral)
        target, x = np.where(self.step > 0, share, 1 - share), np.zeros(len(share))
        for halving in range(1, 19):
            x -= np.sign(chebyshev.chebval(x, integral, tensor=False) - target) / 2**halving
        excess = chebyshev.chebval(x, integral, tensor=False) - target
        newton = np.nan_to_num(excess / chebyshev.chebval(x, density, tensor=False))
        return self._y(self._s((x - np.clip(newton, -(2.0**-18), 2.0**-18))[:, None]))[:, 0]


@dataclass(frozen=True)
class IntegerPanels(Panels):
    """Stretches (start, end] of the integers. A short one is summed; a long one is bounded."""

    MOST_ROUGH = 1000

    def _allowed(self, cuts: FloatArray) -> FloatArray:
        return np.floor(cuts)

    def evaluate(self, integrand: Integrand, doubted: BoolArray | None = None) -> Self:
        count, place = (self.end - self.start)[:, None], np.arange(_SIZE)
        stride = np.maximum((count - 1) / (_SIZE - 1), 1)
        y = np.minimum(self.start[:, None] + 1 + np.round(stride * place), self.end[:, None])
        log_f, log_p = integrand(y, self.row)
        peak, heights = _scaled(np.where(place < count, log_f + log_p, -np.inf))
        total = heights.sum(axis=1)
        # p may be anything between the nodes, so the bound cannot count on its being small.
        bound = np.fmax(_scaled(log_f)[0], peak) + np.log(count[:, 0])
        endless = (count[:, 0] > 100 * self.MOST_ROUGH) & (heights.min(axis=1) > 1e-3)
        return replace(
            self,
            nodes=y,
            shares=heights / np.where(total > 0, total, 1)[:, None],
            log_mass=peak + np.log(total),
            log_error=np.where(count[:, 0] > _SIZE, bound, -np.inf),
            # NaN marks a panel that is plainly too long to sum, so that no time is spent trying.
            step=np.where(endless, np.nan, 1.0),
        )

    def point_at(self, share: FloatArray) -> FloatArray:
        reached = np.cumsum(self.shares, axis=1)
        passed = (reached < np.clip(share, 1e-300, reached[:, -1])[:, None]).sum(axis=1)
        return np.asarray(self.nodes[np.arange(len(share)), passed])


def _scaled(logs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each line's largest log, and its values relative to that. A pole carries no mass."""
    peak = logs.max(axis=1)
    if not (peak < np.inf).all():
        logs = np.where(logs < np.inf, logs, -np.inf)
        peak = logs.max(axis=1)
    heights = logs - np.where(peak > -np.inf, peak, 0)[:, None]
    # exp is slow where it underflows.
    return peak, np.exp(heights, where=heights > -700, out=np.zeros(logs.shape))


@np.errstate(all="ignore")
def real_panels(
    low: FloatArray, high: FloatArray, landmarks: FloatArray, spread: FloatArray, poles: FloatArray
) -> Panels:
    """First panels for each [low, high]: short near that row's landmarks, long between them.

    They are shorter still towards the row's two `poles`, where a density may be unbounded.
    """
    points = np.column_stack((low, np.clip(landmarks, low[:, None], high[:, None]), high))
    points.sort(axis=1)
    row, place = np.nonzero(points[:, 1:] > points[:, :-1])
    left, right = points[row, place], points[row, place + 1]
    # Work inwards from both ends of each stretch, or from the left alone if it is short.
    short = (right - left < 2 * spread[row]) & (right != poles[row, 1])
    reach = (np.where(short, [[1], [0]], 0.5) * (right - left)).ravel()
    row, anchor = np.concatenate((row, row)), np.concatenate((left, right))
    at_pole, spread = (anchor[:, None] == poles[row]).any(axis=1), spread[row]
    step = np.where(at_pole, np.maximum(1e-100 * spread, np.abs(np.spacing(anchor))), spread)
    lead = np.log(spread / step)
    last = np.where(np.isfinite(anchor), np.minimum(np.log1p(reach / step), lead + 110), 0)
    cuts = (lead[:, None] + _FIRST_CUTS).clip(0, last[:, None])
    step[len(left) :] *= -1
    return Panels.between(cuts, row, anchor, step)


def integer_panels(low: FloatArray, high: FloatArray, landmarks: FloatArray) -> IntegerPanels:
    """First panels for the integers in each (low, high]."""
    steps = np.concatenate((-_INTEGER_STEPS, [0], _INTEGER_STEPS))
    ladder = np.floor(landmarks[:, :, None] + steps).reshape(len(low), -1)
    cuts = np.sort(np.clip(ladder, low[:, None], high[:, None]), axis=1)
    return IntegerPanels.between(cuts, np.arange(len(low)), low, np.ones(len(low)))


@np.errstate(all="ignore")
def refine(
    first: Panels, integrand: Integrand, count: int, doubted: BoolArray | None = None
) -> tuple[Panels, FloatArray]:
    """Resolved panels, and the log of each row's total: NaN if it cannot be had to six digits."""
    panels = first.evaluate(integrand, doubted)
    stopped = np.zeros(count, bool)
    while True:
        total = log_sum_by_row(panels.log_mass, panels.row, count)
        rough = panels.log_error > total[panels.row] + _LOG_TOLERANCE
        if not (rough.any() or stopped.any()):
            return panels, total
        # A jump keeps one panel rough. Noise in the integrand makes ever more of them so.
        stopped |= np.bincount(panels.row[rough], minlength=count) > panels.MOST_ROUGH
        stopped[panels.row[rough & np.isnan(panels.step)]] = True
        rough &= ~stopped[panels.row]
        if not rough.any():
            error = log_sum_by_row(panels.log_error, panels.row, count)
            return panels, np.where(stopped & (error > total + np.log(1e-6)), np.nan, total)
        panels = panels.take(~rough).join(panels.take(rough).split().evaluate(integrand))


@np.errstate(all="ignore")
def quantiles(panels: Panels, total: FloatArray, row: IntArray, q: FloatArray) -> FloatArray:
    """The point with a share `q` of the mass of its `row` below it."""
    weight = np.exp(panels.log_mass - total[panels.row])
    order = np.lexsort((panels.nodes[:, _SIZE // 2], panels.row))
    order = order[weight[order] > 0]
    weight, owner = weight[order], panels.row[order]
    # Each row's weights add to 1, so one running total serves all the rows.
    before = np.cumsum(weight) - weight
    first, last = np.searchsorted(owner, row), np.searchsorted(owner, row, side="right") - 1
    target = before[first] + q
    chosen = np.clip(np.searchsorted(before, target) - 1, first, last)
    share = np.clip((target - before[chosen]) / weight[chosen], 0, 1)
    return panels.take(order[chosen]).point_at(share)
