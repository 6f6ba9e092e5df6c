"""Conditional inference kept inside a simultaneous interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.checks import check_fraction, check_positive
from psi_edu.pivots.laws import log_sides
from psi_edu.pivots.roots import normal_score, solve_increasing
from psi_edu.pivots.truncated import TruncatedPivot

DEFAULT_BETA = 0.005


def check_beta(beta: float, level: float) -> float:
    """Return the error rate (α - β)/(1 - β) that is left for the conditional step."""
    alpha = 1 - check_fraction(level, "level")
    if check_fraction(beta, "beta") + level >= 1:
        raise ValueError(
            f"beta={beta:g} must be below 1 - level = {alpha:.6g}, the error rate that it is a "
            f"part of. Try beta={alpha / 10:.6g}."
        )
    return (alpha - beta) / (1 - beta)


@dataclass(frozen=True, eq=False)
class HybridPivot:
    r"""The truncated pivot, given also that a simultaneous interval covers.

    With K the constant of simultaneous intervals at level :math:`1 - \beta`, the pivot is

    .. math:: F_\theta = P_\theta(T \le \hat\theta \mid T \in S,\ |T - \theta| \le K\,se).

    It falls from 1 to 0 as :math:`\theta` crosses :math:`\hat\theta \pm K\,se`, so no interval is
    longer than that. Inverting it at the error rate :math:`(\alpha - \beta)/(1 - \beta)` gives
    intervals that miss at most :math:`\alpha` of the time, *averaged over all selections*. A run
    that selects nothing counts in that average as one without a miss.

    Parameters
    ----------
    truncated : TruncatedPivot
        The estimates, their errors and their truncation sets. If it has `df`, so must K.
    constant : float
        K, in standard errors. Any upper bound on it is also valid.
    beta : float
        The error rate of the simultaneous intervals.

    Notes
    -----
    An estimate at the very end of its set, as in an exact tie, gets the simultaneous interval.

    Examples
    --------
    The best of ten estimates is 2.2, and the next is 2.

    >>> truncated = TruncatedPivot(2.2, 1.0, [(2, np.inf)])
    >>> print(np.ravel(HybridPivot(truncated, constant=3.48, beta=0.005).interval(0.95)).round(2))
    [-1.27  3.72]
    """

    truncated: TruncatedPivot
    constant: float
    beta: float = DEFAULT_BETA

    def __post_init__(self) -> None:
        check_positive(self.constant, "constant")
        check_fraction(self.beta, "beta")

    def cdf(self, mean: ArrayLike) -> FloatArray:
        """The pivot. It is 1 below the simultaneous interval and 0 above it."""
        t, (below, above) = self._seen_from(mean)
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(t) < self.constant, expit(below - above), t > 0)

    def p_value(self, null: ArrayLike = 0.0, *, outside: ArrayLike | None = None) -> FloatArray:
        """The smallest α whose interval leaves out `null`: β + (1 - β) × twice the smaller tail.

        No hybrid interval has α below β. So where the simultaneous interval leaves out `null`
        the answer is β, or the simultaneous p-values if they are given as `outside`.
        """
        t, (below, above) = self._seen_from(null)
        with np.errstate(invalid="ignore"):
            tails = np.where(self._has_two_sides, 2 * expit(-np.abs(below - above)), 1)
        smallest = self.beta if outside is None else np.minimum(outside, self.beta)
        return np.where(np.abs(t) < self.constant, self.beta + (1 - self.beta) * tails, smallest)

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The equal-tailed limits."""
        score = -ndtri(check_beta(self.beta, level) / 2)
        low, high = self._means_at([score, -score])
        estimate, margin = self.truncated.estimate, self.constant * self.truncated.std_error
        return np.fmax(low, estimate - margin), np.fmin(high, estimate + margin)

    def median_unbiased(self) -> FloatArray:
        """The mean at which the pivot is one half: too high within β/2 of half the time."""
        median: FloatArray = self._means_at([0.0])[0]
        return median

    @cached_property
    def _has_two_sides(self) -> BoolArray:
        # Whatever the mean, the window reaches no further than 2K from the estimate.
        gap, width = self.truncated.pieces
        return np.asarray(((width > 0) & (gap < 2 * self.constant)).any(axis=1).all(axis=0))

    def _seen_from(self, mean: ArrayLike) -> tuple[FloatArray, FloatArray]:
        t = (self.truncated.estimate - np.asarray(mean, float)) / self.truncated.std_error
        return t, self._log_sides(t, self.truncated.pieces)

    def _log_sides(self, t: FloatArray, pieces: FloatArray) -> FloatArray:
        """The log masses below and above each estimate, of its set cut down to the window."""
        K, df = self.constant, self.truncated.df
        # An estimated error shrinks as the estimate moves away, which changes the window's reach.
        reach = K if df is None else K * np.sqrt((t * t + df) / (K * K + df))
        gap, width = pieces
        room = np.array([reach + t, reach - t])[:, None] - gap
        cut = np.array(np.broadcast_arrays(gap, np.maximum(np.minimum(width, room), 0)))
        return log_sides(self.truncated.law, t, cut)

    def _means_at(self, scores: list[float]) -> FloatArray:
        """The means at which the pivots have each of these normal scores."""
        pieces, K = self.truncated.pieces, self.constant
        has_two_sides = np.flatnonzero(self._has_two_sides)
        repeated = pieces.take(np.tile(has_two_sides, len(scores)), axis=-1)
        goals = np.repeat(scores, len(has_two_sides))

        def excess(t: FloatArray, rows: IntArray) -> FloatArray:
            sides = self._log_sides(t, repeated.take(rows, axis=-1))
            return np.asarray(normal_score(*sides) - goals[rows])

        t = np.full((len(scores), pieces.shape[-1]), np.nan)
        solved = solve_increasing(excess, K * np.tanh(goals / K), -K, K)
        t[:, has_two_sides] = solved.reshape(len(scores), -1)
        return np.asarray(self.truncated.estimate - t * self.truncated.std_error)
