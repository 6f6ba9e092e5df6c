r"""Bell-shaped laws, measured from an observed point.

Selective pivots are ratios of probabilities that can both be below 1e-1000000, and even their
logarithms then lose the digits that the ratio needs. So each law here is seen from the observed
statistic t: at the point t + u it gives the density and the tail *divided by the density at t*.
The huge common factor cancels on paper instead of in floating point.

The formulas here work on arrays. `psi_edu.solvers.truncated` compiles them, and sums the tails.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from psi_edu.arrays import FloatArray

NORMAL, STUDENT, STUDENTIZED = range(3)


class Law(ABC):
    """A law symmetric about zero. Each method returns the log of a ratio to the density at t."""

    kind: ClassVar[int]
    df: float

    @abstractmethod
    def log_density(self, t: FloatArray, u: FloatArray) -> FloatArray:
        """The density at t + u."""

    @abstractmethod
    def log_total(self, t: FloatArray) -> FloatArray:
        """The mass of the whole line."""

    @cached_property
    def log_peak(self) -> float:
        """The log density of Student's law at zero."""
        df = float(self.df)
        if df < 50:
            return math.log(math.gamma(df / 2 + 0.5) / math.gamma(df / 2) / math.sqrt(df * math.pi))
        # Stirling's series. A difference of log-gammas would lose digits that the tails need.
        e = 1 / df
        return Normal.log_peak - e / 4 + e**3 / 24 - e**5 / 20 + 17 * e**7 / 112

    @property
    def numbers(self) -> tuple[int, float, float]:
        """The law as compiled code takes it."""
        return self.kind, float(self.df), self.log_peak


@dataclass(frozen=True)
class Normal(Law):
    """The standard normal law."""

    kind = NORMAL
    df = math.inf
    log_peak = -math.log(2 * math.pi) / 2

    def log_density(self, t: FloatArray, u: FloatArray) -> FloatArray:
        return -u * (t + u / 2)

    def log_total(self, t: FloatArray) -> FloatArray:
        return t * t / 2 - self.log_peak


@dataclass(frozen=True)
class Student(Law):
    """Student's t law."""

    kind = STUDENT
    df: float

    def log_density(self, t: FloatArray, u: FloatArray) -> FloatArray:
        growth = u * (2 * t + u)
        # log1p loses the digits of a fall to nearly -1, so a fall is taken as a rise in reverse.
        rise = np.log1p(np.abs(growth) / (self.df + np.minimum(t * t, (t + u) ** 2)))
        return -(self.df + 1) / 2 * np.copysign(rise, growth)

    def log_total(self, t: FloatArray) -> FloatArray:
        return (self.df + 1) / 2 * np.log1p(t * t / self.df) - self.log_peak

    def log_mills_ratio(self, t: FloatArray) -> FloatArray:
        """The log of the upper tail over the density, for t >= 0."""
        return log_mass(self, t, np.zeros(t.shape), np.full(t.shape, np.inf))


def log_share(df: float, t: FloatArray, u: FloatArray) -> FloatArray:
    """The log of the share of the residual sum of squares that a step u leaves."""
    return np.log1p(np.maximum(-u * (2 * t + u) / df, -1.0))


@dataclass(frozen=True)
class Studentized(Law):
    r"""The law of an estimate given W, its squared error plus the residual sum of squares.

    In units of the observed standard error, W = t² + df. Moving the estimate by u at fixed W
    leaves the share :math:`r = 1 - u(2t + u)/df` of the residual sum of squares, and
    :math:`(t + u)/\sqrt r` follows Student's law. Points with r <= 0 cannot be reached.
    """

    kind = STUDENTIZED
    df: float

    def log_density(self, t: FloatArray, u: FloatArray) -> FloatArray:
        return (self.df / 2 - 1) * log_share(self.df, t, u)

    def log_total(self, t: FloatArray) -> FloatArray:
        return (self.df - 1) / 2 * np.log1p(t * t / self.df) - self.log_peak


def log_mass(law: Law, t: FloatArray, gap: FloatArray, width: FloatArray) -> FloatArray:
    """The log mass of [t + gap, t + gap + width], as a ratio to the density at t.

    `gap` and `width` have one shape, to which `t` broadcasts. The width is passed on its own
    because subtracting two standardised ends would destroy the digits of a thin piece.
    """
    from psi_edu.solvers.truncated import fill_masses

    pieces, masses = np.empty((3, *np.shape(gap))), np.empty(np.shape(gap))
    pieces[0], pieces[1], pieces[2] = t, gap, width
    fill_masses(law.numbers, pieces.reshape(3, -1), masses.reshape(-1))
    return masses


@np.errstate(invalid="ignore")
def split_pieces(x: FloatArray, scale: FloatArray, limits: FloatArray) -> FloatArray:
    """Cut each set at its x, and give each piece's gap from x and its width, in units of scale.

    `limits` has shape (m, pieces, 2). The answer has shape (2, 2, pieces, m): gaps then widths,
    and within each the pieces below x, then those above.
    """
    low, high = limits[..., 0].T, limits[..., 1].T
    top, bottom = np.minimum(high, x), np.maximum(low, x)
    pieces = np.array((x - top, bottom - x, top - low, high - bottom), order="C")
    return np.fmax(pieces, 0).reshape(2, 2, *top.shape) / scale


def log_sides(law: Law, t: FloatArray, pieces: FloatArray) -> FloatArray:
    """The log masses of a set below and above t, from the output of `split_pieces`.

    The m sets broadcast against the last axis of t.
    """
    from psi_edu.solvers.truncated import fill_sides

    points = t + np.zeros(pieces.shape[-1])
    sides = np.empty((2, *points.shape))
    fill_sides(
        law.numbers, points.ravel(), np.array(pieces, float, order="C"), sides.reshape(2, -1)
    )
    return sides
