"""Integrals of f(y; θ) p(y): all the numerical work behind a selective model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.progress import track
from psi_edu.theory.families import BaseFamily
from psi_edu.theory.quadrature import Panels, integer_panels, log_sum_by_row, real_panels, refine
from psi_edu.theory.selection_functions import SelectionFunction, Weight, Within


@dataclass(frozen=True)
class Kernel:
    """The product f(y; θ) p(y). Methods take flat arrays, and give NaN where they fail."""

    family: BaseFamily
    selection: SelectionFunction

    def log_value(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        """log f(y; θ) p(y); these arguments broadcast. p is asked only about possible y."""
        log_f = self.family.logpdf(y, theta)
        return np.asarray(log_f + self.log_p(np.broadcast_to(y, np.shape(log_f)), log_f))

    def log_p(self, y: FloatArray, log_f: FloatArray) -> FloatArray:
        """log p(y) where the density is positive, and 0 elsewhere."""
        possible, log_p = log_f > -np.inf, np.zeros(y.shape)
        if possible.all():
            return self.selection.log(y)
        log_p[possible] = self.selection.log(y[possible])
        return log_p

    def blocks(self, count: int, progress: bool = True) -> Iterator[slice]:
        """Batches of rows small enough to hold in memory and to interrupt."""
        size = 256 if self.family.discrete or isinstance(self.selection, Weight) else 1024
        starts = track(range(0, count, size), "Integrating", progress=progress and count > size)
        return (slice(start, start + size) for start in starts)

    def log_total(self, theta: FloatArray, progress: bool = True) -> FloatArray:
        """log φ(θ)."""
        distinct, place = np.unique(theta, return_inverse=True)
        everything = np.full(len(distinct), np.inf)
        return self.log_mass(-everything, everything, distinct, progress)[place]

    def log_mass(
        self, low: FloatArray, high: FloatArray, theta: FloatArray, progress: bool = True
    ) -> FloatArray:
        """log P(low < Y <= high and Y is selected)."""
        answer = np.empty(len(theta))
        for rows in self.blocks(len(theta), progress):
            row, *pieces = self._pieces(low[rows], high[rows], theta[rows])
            masses = np.full(len(row), np.nan)
            if isinstance(self.selection, Within) and len(row):
                masses = self.family.log_mass(*pieces)
            if (left := np.isnan(masses)).any():
                masses[left] = self._integrate(*(array[left] for array in pieces))[1]
            answer[rows] = log_sum_by_row(masses, row, len(theta[rows]))
        return answer

    def log_sides(self, y: FloatArray, theta: FloatArray, progress: bool = True) -> FloatArray:
        """The log of the selected mass at or below each y, and of that above it."""
        # The y that share a θ cut its line into cells, so no stretch is integrated twice.
        order = np.lexsort((y, theta))
        y, theta = y[order], theta[order]
        opens = np.append(True, theta[1:] != theta[:-1])[: len(y)]
        starts, closes = np.flatnonzero(opens), np.roll(opens, -1)
        low = np.append(np.where(opens, -np.inf, np.roll(y, 1)), y[closes])
        high = np.append(y, np.full(len(starts), np.inf))
        cells = self.log_mass(low, high, np.append(theta, theta[closes]), progress)
        below, above = cells[: len(y)], np.roll(cells[: len(y)], -1)
        above[closes] = cells[len(y) :]
        ends = np.flatnonzero(closes) + 1
        with np.errstate(invalid="ignore"):
            for group in map(slice, starts[ends - starts > 1], ends[ends - starts > 1]):
                below[group] = np.logaddexp.accumulate(below[group])
                above[group] = np.logaddexp.accumulate(above[group][::-1])[::-1]
        return np.array([below, above])[:, np.argsort(order)]

    def panels(self, theta: FloatArray) -> tuple[Panels, FloatArray]:
        """Resolved panels whose rows are the θ, and log φ(θ)."""
        everything = np.full(len(theta), np.inf)
        row, *pieces = self._pieces(-everything, everything, theta)
        panels, masses = self._integrate(*pieces)
        panels.row[:] = row[panels.row]
        return panels, log_sum_by_row(masses, row, len(theta))

    def _pieces(
        self, low: FloatArray, high: FloatArray, theta: FloatArray
    ) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
        """Each (low, high] cut down to where both f and p can be positive."""
        support, bounds = self.family.support(theta), self.selection.region.bounds
        first = np.maximum(support[:, :1], bounds[:, 0])
        last = np.minimum(np.minimum(support[:, 1:], bounds[:, 1]), high[:, None])
        if self.family.discrete:
            first, last, low = np.ceil(first) - 1, np.floor(last), np.floor(low)
        first = np.maximum(first, low[:, None])
        row, piece = np.nonzero(first < last)
        return row, first[row, piece], last[row, piece], theta[row]

    def _integrate(
        self, low: FloatArray, high: FloatArray, theta: FloatArray
    ) -> tuple[Panels, FloatArray]:
        distinct, place = np.unique(theta, return_inverse=True)
        points, spread = (array[place] for array in self.family.landmarks(distinct))
        hard = isinstance(self.selection, Within)
        if not hard and len(self.selection.knots):
            points = np.column_stack((points, np.tile(self.selection.knots, (len(theta), 1))))
        usable = np.isfinite(points).all(axis=1) & (self.family.discrete | (spread > 0))
        first: Panels
        if self.family.discrete:
            first = integer_panels(low, high, np.clip(points, low[:, None], high[:, None]))
        else:
            first = real_panels(low, high, points, spread, self.family.support(distinct)[place])
        first, doubted = first if usable.all() else first.take(usable[first.row]), None
        if isinstance(self.selection, Weight) and not self.family.discrete:
            # Nothing is known of its shape, so look more closely. A probability cannot make up
            # for a negligible density, so far out that can wait until the density is known.
            far = spread * (100 if self.selection.is_probability else np.inf)
            first = first.split(spared=first.beyond(far))
            doubted = first.beyond(far)

        def integrand(y: FloatArray, row: IntArray) -> tuple[FloatArray, FloatArray | float]:
            log_f = self.family.logpdf(y, theta[row, None])
            return log_f, 0.0 if hard else self.log_p(y, log_f)

        panels, masses = refine(first, integrand, len(theta), doubted)
        return panels, np.where(usable, masses, np.nan)
