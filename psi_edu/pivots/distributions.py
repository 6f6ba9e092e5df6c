"""The normal and t distributions, truncated to a union of intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, ndtri

from psi_edu.arrays import FloatArray, IntArray, Seed
from psi_edu.checks import as_generator, check_positive, check_shape
from psi_edu.pivots.intervals import IntervalUnion
from psi_edu.pivots.laws import Law, Normal, Student, log_sides, split_pieces
from psi_edu.pivots.roots import normal_score, solve_increasing


@dataclass(frozen=True, eq=False)
class Truncated:
    """The law of ``loc + scale * T`` given that it lies in `support`. Arguments broadcast."""

    law: Law
    loc: FloatArray
    scale: FloatArray
    support: IntervalUnion

    def __post_init__(self) -> None:
        if not (np.isfinite(self.loc + self.scale) & (self.scale > 0)).all():
            raise ValueError("The centre must be finite, and the spread finite and above 0.")
        if not self.support.length > 0:
            raise ValueError("The support must hold an interval of positive length.")

    def _log_sides(self, x: FloatArray, loc: FloatArray, scale: FloatArray) -> FloatArray:
        pieces = split_pieces(x, scale, self.support.bounds[None])
        return log_sides(self.law, (x - loc) / scale, pieces)

    def _broadcast_sides(self, x: ArrayLike) -> FloatArray:
        points, loc, scale = np.broadcast_arrays(np.asarray(x, float), self.loc, self.scale)
        finite = np.isfinite(points)
        sides = np.full((2, *points.shape), np.nan)
        sides[:, finite] = self._log_sides(points[finite], loc[finite], scale[finite])
        sides[:, points == -np.inf] = [[-np.inf], [0]]
        sides[:, points == np.inf] = [[0], [-np.inf]]
        return sides

    def logcdf(self, x: ArrayLike) -> FloatArray:
        """The log of the probability of a value at most x."""
        below, above = self._broadcast_sides(x)
        return log_expit(below - above)  # type: ignore[no-any-return]

    def logsf(self, x: ArrayLike) -> FloatArray:
        """The log of the probability of a value above x."""
        below, above = self._broadcast_sides(x)
        return log_expit(above - below)  # type: ignore[no-any-return]

    @np.errstate(invalid="ignore")
    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The log of the density at x."""
        log_density = -np.logaddexp(*self._broadcast_sides(x)) - np.log(self.scale)
        possible = (self.support.contains(x) & np.isfinite(x)) | np.isnan(x)
        return np.where(possible, log_density, -np.inf)[()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The probability of a value at most x."""
        return np.exp(self.logcdf(x))

    def sf(self, x: ArrayLike) -> FloatArray:
        """The probability of a value above x, accurate where ``1 - cdf`` would round to 0."""
        return np.exp(self.logsf(x))

    def pdf(self, x: ArrayLike) -> FloatArray:
        """The density at x."""
        return np.exp(self.logpdf(x))

    def ppf(self, q: ArrayLike) -> FloatArray:
        """The value with probability q below it."""
        return self._quantile(ndtri(_probabilities(q)))

    def isf(self, q: ArrayLike) -> FloatArray:
        """The value with probability q above it."""
        return self._quantile(-ndtri(_probabilities(q)))

    def median(self) -> FloatArray:
        """The value with half the probability on each side."""
        return self.ppf(0.5)

    def rvs(self, size: int | tuple[int, ...] | None = None, *, rng: Seed = None) -> FloatArray:
        """Random draws, by inverting the distribution function."""
        shape = np.broadcast(self.loc, self.scale).shape if size is None else size
        return self._quantile(as_generator(rng).standard_normal(check_shape(shape, "size")))

    def _quantile(self, normal_scores: FloatArray) -> FloatArray:
        scores, loc, scale = np.broadcast_arrays(normal_scores, self.loc, self.scale)
        quantiles = np.where(scores < 0, *self.support.hull)
        inner = np.isfinite(scores)
        scores, loc, scale = scores[inner], loc[inner], scale[inner]
        # Find each quantile's piece first: the distribution function is flat between pieces.
        piece = np.zeros(len(scores), int)
        for end in self.support.bounds[:-1, 1]:
            piece += normal_score(*self._log_sides(np.full(len(loc), end), loc, scale)) < scores
        low, high = self.support.bounds[piece].T
        origin = np.clip(loc, low, high)
        reach = np.minimum(scale, (high - low) / 2)
        start = np.clip(origin + scale * scores, low + reach / 2, high - reach / 2)

        def excess(u: FloatArray, rows: IntArray) -> FloatArray:
            x = origin[rows] + scale[rows] * u
            reached = normal_score(*self._log_sides(x, loc[rows], scale[rows]))
            return np.asarray(reached - scores[rows])

        u = solve_increasing(excess, *((x - origin) / scale for x in (start, low, high)))
        quantiles[inner] = np.clip(origin + scale * u, low, high)
        return quantiles[()]


def _probabilities(q: ArrayLike) -> FloatArray:
    probabilities = np.asarray(q, float)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise ValueError("q must lie between 0 and 1.")
    return probabilities


class TruncatedNormal(Truncated):
    """A normal distribution restricted to a union of intervals.

    Probabilities keep nine digits or more far into the tails and on very thin pieces.

    Parameters
    ----------
    mean, sd : array_like
        The mean and standard deviation *before* truncation, kept as `loc` and `scale`.
    support : IntervalUnion or sequence of (low, high)
        Where the value is known to lie.

    Examples
    --------
    >>> published = TruncatedNormal(0, 1, [(2, np.inf)])
    >>> print(f"{published.sf(2.2):.3f} {published.mean():.3f}")
    0.611 2.373
    >>> print(f"{TruncatedNormal(0, 1, [(100, np.inf)]).sf(101):.4g}")
    2.234e-44
    """

    def __init__(self, mean: ArrayLike, sd: ArrayLike, support: IntervalUnion | ArrayLike) -> None:
        super().__init__(
            Normal(), np.array(mean, float), np.array(sd, float), IntervalUnion(support)
        )

    def __repr__(self) -> str:
        return f"TruncatedNormal(mean={self.loc}, sd={self.scale}, support={self.support})"

    def mean(self) -> FloatArray:
        """The mean after truncation."""
        return self._moments()[0]

    def var(self) -> FloatArray:
        """The variance after truncation."""
        return self._moments()[1]

    def std(self) -> FloatArray:
        """The standard deviation after truncation."""
        return np.sqrt(self.var())

    def _moments(self) -> tuple[FloatArray, FloatArray]:
        # The textbook formulas cancel in the tails, so integrate where each piece has its mass.
        nodes, weights = np.polynomial.legendre.leggauss(64)
        loc, scale = self.loc[..., None, None], self.scale[..., None, None]
        bounds = self.support.bounds[np.diff(self.support.bounds)[:, 0] > 0]
        low, high = bounds[:, :1], bounds[:, 1:]
        peak = np.clip(loc, low, high)
        t = (peak - loc) / scale
        reach = 90 / (np.abs(t) + np.sqrt(t * t + 90))  # the log density has fallen by 45
        start, end = (
            np.maximum((low - peak) / scale, -reach),
            np.minimum((high - peak) / scale, reach),
        )
        u = start + (end - start) * (1 + nodes) / 2
        mode = np.take_along_axis(peak, np.abs(t).argmin(axis=-2, keepdims=True), axis=-2)
        offset = (peak - mode) / scale + u
        mass = (end - start) * weights * np.exp(self.law.log_density((mode - loc) / scale, offset))
        mass /= mass.sum(axis=(-2, -1), keepdims=True)
        shift = (mass * offset).sum(axis=(-2, -1), keepdims=True)
        variance = (mass * (offset - shift) ** 2).sum(axis=(-2, -1))
        return (mode + scale * shift)[..., 0, 0][()], self.scale**2 * variance


class TruncatedT(Truncated):
    """Student's t distribution restricted to a union of intervals.

    Parameters
    ----------
    df : float
        Degrees of freedom.
    support : IntervalUnion or sequence of (low, high)
        Where the value is known to lie.
    loc, scale : array_like
        The centre and scale before truncation.

    Examples
    --------
    >>> print(f"{TruncatedT(10, [(2, np.inf)]).sf(2.2):.3f}")
    0.715
    """

    def __init__(
        self,
        df: float,
        support: IntervalUnion | ArrayLike,
        *,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
    ) -> None:
        law = Student(check_positive(df, "df"))
        super().__init__(law, np.array(loc, float), np.array(scale, float), IntervalUnion(support))

    def __repr__(self) -> str:
        return f"TruncatedT({self.law.df:g}, {self.support}, loc={self.loc}, scale={self.scale})"
