"""From an estimate and its truncation set to p-values, intervals and median-unbiased estimates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, ndtri

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction
from psi_edu.pivots.intervals import IntervalUnion, stack_unions
from psi_edu.pivots.laws import Law, Normal, Studentized, log_sides, split_pieces


@dataclass(frozen=True, eq=False, init=False)
class TruncatedPivot:
    r"""Inference on the means of normal estimates, each known to lie in a set.

    The pivot of an estimate :math:`\hat\theta` with truncation set :math:`S` is

    .. math:: F_\theta = P_\theta(T \le \hat\theta \mid T \in S),\qquad T \sim N(\theta, se^2).

    It is uniform at the true mean and falls as :math:`\theta` rises, so each confidence set is
    an interval. With `df`, the standard error is an estimate and the law is the truncated t
    (see `psi_edu.pivots.laws.Studentized`), whose pivot falls in the same way.

    Parameters
    ----------
    estimate, std_error : array_like
        One value for each of m problems; they broadcast.
    limits : IntervalUnion, sequence of them, or array_like
        One truncation set for all, or one for each. An array has shape (pieces, 2) or
        (m, pieces, 2), and the pieces of a set must not overlap.
    df : float, optional
        Degrees of freedom behind `std_error`, at least 2. Omit it if the error is known.

    Notes
    -----
    An estimate at the very end of its set, as in an exact tie, has the same pivot at every
    mean. It gets the p-value 1, the whole line as its interval and NaN as its median.

    Examples
    --------
    A journal prints only z > 2, and you read z = 2.2.

    >>> pivot = TruncatedPivot(2.2, 1.0, [(2, np.inf)])
    >>> print(pivot.p_value().round(3), np.ravel(pivot.interval(0.95)).round(2))
    [0.778] [-16.29   3.66]
    """

    estimate: FloatArray
    std_error: FloatArray
    limits: FloatArray
    df: float | None

    def __init__(
        self,
        estimate: ArrayLike,
        std_error: ArrayLike,
        limits: IntervalUnion | Sequence[IntervalUnion] | ArrayLike,
        df: float | None = None,
    ) -> None:
        centre, spread = np.array(estimate, float, ndmin=1), np.array(std_error, float)
        if centre.shape != spread.shape:
            centre, spread = np.broadcast_arrays(centre, spread)
        if centre.ndim != 1 or not (np.isfinite(centre + spread) & (spread > 0)).all():
            raise ValueError("Give a flat list of finite estimates, with std_error above 0.")
        if df is not None and not (isinstance(df, Real) and 2 <= float(df) < np.inf):
            raise ValueError(f"df must be at least 2, or None for a known error, not {df}.")
        sets = _as_limits(limits, len(centre))
        inside = (sets[..., 0] <= centre[:, None]) & (centre[:, None] <= sets[..., 1])
        if not inside.any(axis=1).all():
            stray = centre[~inside.any(axis=1)][0]
            raise ValueError(f"The estimate {stray:g} lies outside its truncation set.")
        vars(self).update(estimate=centre, std_error=spread, limits=sets, df=df)

    @cached_property
    def law(self) -> Law:
        """The untruncated law of the standardised estimate."""
        return Normal() if self.df is None else Studentized(self.df)

    @cached_property
    def pieces(self) -> FloatArray:
        """The sets as seen from the estimates: see `psi_edu.pivots.laws.split_pieces`."""
        return split_pieces(self.estimate, self.std_error, self.limits)

    @cached_property
    def sets(self) -> list[IntervalUnion]:
        """The truncation set of each estimate, in order.

        A pivot knows no names. For the sets of a result by term, use its `truncation_sets`.
        """
        return [IntervalUnion.between(*limits.T) for limits in self.limits]

    def log_masses(self, mean: ArrayLike) -> FloatArray:
        """The log masses of the set below and above each estimate, up to a common constant."""
        t = (self.estimate - np.asarray(mean, float)) / self.std_error
        return log_sides(self.law, t, self.pieces)

    def cdf(self, mean: ArrayLike) -> FloatArray:
        """The pivot: the chance, given the set, of an estimate no larger than the one seen."""
        below, above = self.log_masses(mean)
        return np.asarray(expit(below - above))

    @np.errstate(invalid="ignore")
    def p_value(self, null: ArrayLike = 0.0) -> FloatArray:
        """Twice the smaller tail of the pivot at the mean `null`."""
        below, above = self.log_masses(null)
        p_value = np.exp(np.log(2) + log_expit(-np.abs(below - above)))
        return np.where(np.minimum(below, above) > -np.inf, np.minimum(p_value, 1), 1.0)

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The equal-tailed limits: the means at which the pivot is 1 - α/2 and α/2."""
        score = -ndtri((1 - check_fraction(level, "level")) / 2)
        low, high = self._means_at([score, -score])
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    def median_unbiased(self) -> FloatArray:
        """The mean at which the pivot is one half: too high and too low equally often."""
        median: FloatArray = self._means_at([0.0])[0]
        return median

    def _means_at(self, scores: list[float]) -> FloatArray:
        """The means at which the pivots have each of these normal scores."""
        from psi_edu.solvers.truncated import fill_quantiles

        t = np.empty((len(scores), len(self.estimate)))
        fill_quantiles(self.law.numbers, self.pieces, np.array(scores, float), t)
        return np.asarray(self.estimate - t * self.std_error)


def _as_limits(
    limits: IntervalUnion | Sequence[IntervalUnion] | ArrayLike, count: int
) -> FloatArray:
    if isinstance(limits, IntervalUnion):
        limits = [limits]
    if isinstance(limits, Sequence) and all(isinstance(one, IntervalUnion) for one in limits):
        sets = stack_unions(limits)  # type: ignore[arg-type]
    elif np.ndim(limits) < 3:  # type: ignore[arg-type]
        sets = stack_unions([IntervalUnion(limits)])  # type: ignore[arg-type]
    else:
        sets = np.array(limits, float)
    if sets.shape[0] not in (1, count) or sets.shape[2:] != (2,):
        raise ValueError(f"Give one truncation set, or one for each of the {count} estimates.")
    return sets if len(sets) == count else np.broadcast_to(sets, (count, *sets.shape[1:]))
