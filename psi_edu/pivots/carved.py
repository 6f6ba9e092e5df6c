r"""Inference on a normal mean, after a noisy copy of its estimate was used to select."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, expit, log_expit, log_ndtr

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.pivots.classical import critical_value
from psi_edu.pivots.intervals import IntervalUnion
from psi_edu.pivots.laws import Normal, log_mass
from psi_edu.pivots.noise_ratio import noise_ratios
from psi_edu.pivots.roots import normal_score, solve_increasing
from psi_edu.pivots.truncated import TruncatedPivot

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(28)
_FALL = 25.0  # the quadrature stops where the log density has fallen by this much
_PLAUSIBLE = 4.0  # standard errors between a noisy estimate and any mean worth allowing for
_LOG_SMALLEST = -745.0  # the log of the smallest double


@dataclass(frozen=True, eq=False, init=False)
class CarvedPivot:
    r"""The law of an estimate :math:`T \sim N(\theta, se^2)`, given where :math:`T + \omega` fell.

    The noise :math:`\omega \sim N(0, \tau^2)` is independent of T. The pivot is

    .. math:: F_\theta = P_\theta(T \le \hat\theta \mid T + \omega \in S),

    which is uniform at the true mean and falls as :math:`\theta` rises. Without a set it conditions
    on the very value of :math:`T + \omega`, which is data fission. Whatever the set, an interval is
    no longer than that of fission, :math:`2 z\,se\sqrt{1 + se^2/\tau^2}`.

    With `df`, `std_error` is an estimate. The noise level τ is still known, because the analyst
    drew the noise, and the pivot is averaged over the law of the true error given the estimate.
    That is approximate, except that with nothing truncated it gives the t interval.

    Parameters
    ----------
    estimate, std_error : array_like
        One value for each of m problems; they broadcast.
    noisy, noise_sd : array_like
        The value of :math:`T + \omega` that was seen, and τ.
    limits : IntervalUnion, sequence of them, or array_like, optional
        The set S for each problem, as `TruncatedPivot` takes it.
    df : float, optional
        Degrees of freedom behind `std_error`. Omit it if the error is known.

    Examples
    --------
    A journal adds unit noise to z and prints only sums above 2. You read z = 2.2, with sum 2.5.

    >>> carved = CarvedPivot(2.2, 1.0, 2.5, 1.0, [(2, np.inf)])
    >>> fission = CarvedPivot(2.2, 1.0, 2.5, 1.0)
    >>> print(np.ravel(carved.interval()).round(2), np.ravel(fission.interval()).round(2))
    [-1.05  3.81] [-0.87  4.67]
    """

    estimate: FloatArray
    std_error: FloatArray
    noisy: FloatArray
    noise_sd: FloatArray
    limits: FloatArray | None
    df: float | None

    def __init__(
        self,
        estimate: ArrayLike,
        std_error: ArrayLike,
        noisy: ArrayLike,
        noise_sd: ArrayLike,
        limits: IntervalUnion | Sequence[IntervalUnion] | ArrayLike | None = None,
        df: float | None = None,
    ) -> None:
        given = (estimate, std_error, noisy, noise_sd)
        values = np.array(np.broadcast_arrays(*(np.array(x, float, ndmin=1) for x in given)))
        if values.ndim != 2 or not (np.isfinite(values).all() and (values[1::2] > 0).all()):
            raise ValueError(
                "Give flat lists of finite values, with std_error and noise_sd above 0."
            )
        if df is not None and not 1 <= df < np.inf:
            raise ValueError(f"df must be at least 1, or None for a known error, not {df}.")
        sets = None if limits is None else TruncatedPivot(values[2], values[3], limits).limits
        if sets is not None and not (np.diff(sets) > 0).any(axis=(1, 2)).all():
            raise ValueError("Each set needs some length. To condition on one value, omit limits.")
        names = ("estimate", "std_error", "noisy", "noise_sd")
        vars(self).update(zip(names, values, strict=True), limits=sets, df=df)

    def given(self, limits: Sequence[IntervalUnion] | None) -> CarvedPivot:
        """The same problems with other sets."""
        problems = (self.estimate, self.std_error, self.noisy, self.noise_sd)
        return CarvedPivot(*problems, limits, self.df)

    def allowing_for_small_sigma(self) -> CarvedPivot:
        r"""The pivot after a rule that judges estimates against the residuals, as BIC does.

        Such a rule favours data whose σ happens to be underestimated. With U the standardised
        noisy estimate and f its share of the information, the estimate of σ² given selection is
        too small by the factor :math:`1 + f\,(E[U^2 \mid S] - 1)/df`, to first order. That factor
        is put back, taken at the plausible mean nearest to 0. Far from the ends of S it is 1.
        """
        if self.df is None or self.limits is None:
            return self
        spread = np.hypot(self.std_error, self.noise_sd)
        mean = self.noisy - np.clip(self.noisy, -_PLAUSIBLE * spread, _PLAUSIBLE * spread)
        low, high = np.clip((self.limits.T - mean) / spread, -40, 40)
        log_masses = log_mass(Normal(), np.zeros(1), low, high - low)
        # By parts, the integral of (u² - 1) φ(u) is -u φ(u).
        excess = (low * np.exp(-low * low / 2) - high * np.exp(-high * high / 2)).sum(axis=0)
        excess = np.maximum(excess, 0) / np.exp(np.logaddexp.reduce(log_masses, axis=0))
        error = self.std_error * np.sqrt(1 + (self.std_error / spread) ** 2 * excess / self.df)
        return CarvedPivot(self.estimate, error, self.noisy, self.noise_sd, self.limits, self.df)

    def cdf(self, mean: ArrayLike) -> FloatArray:
        """The pivot: the chance, given the selection, of an estimate no larger than that seen."""
        return np.asarray(expit(self._log_odds(mean)))

    def p_value(self, null: ArrayLike = 0.0) -> FloatArray:
        """Twice the smaller tail of the pivot at the mean `null`."""
        log_tail: FloatArray = log_expit(-np.abs(self._log_odds(null)))
        return np.minimum(np.exp(math.log(2) + log_tail), 1)

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The equal-tailed limits: the means at which the pivot is 1 - α/2 and α/2."""
        score = critical_value(level)
        low, high = self._means_at([score, -score])
        return low, high

    def median_unbiased(self) -> FloatArray:
        """The mean at which the pivot is one half: too high and too low equally often."""
        median: FloatArray = self._means_at([0.0])[0]
        return median

    def _log_odds(self, mean: ArrayLike) -> FloatArray:
        means, rows = np.broadcast_arrays(np.asarray(mean, float), np.arange(len(self.estimate)))
        t = (self.estimate[rows] - means) / self.std_error[rows]
        below, above = self._log_sides(t, rows, depth=8.0)
        # A far tail is made by large errors in the estimate of σ, so it needs more of them.
        depth = -max(np.minimum(below, above).min(initial=0), _LOG_SMALLEST)
        if self.df is not None and depth > 16:
            below, above = self._log_sides(t, rows, depth)
        return np.asarray(below - above)

    def _means_at(self, scores: list[float]) -> FloatArray:
        count = len(self.estimate)
        problems, goals = np.tile(np.arange(count), len(scores)), np.repeat(scores, count)
        depth = max(scores) ** 2 / 2

        def excess(t: FloatArray, rows: IntArray) -> FloatArray:
            found = normal_score(*self._log_sides(t, problems[rows], depth))
            return np.asarray(found - goals[rows])

        t = solve_increasing(excess, goals).reshape(len(scores), count)
        return np.asarray(self.estimate - t * self.std_error)

    def _log_sides(self, t: FloatArray, rows: IntArray, depth: float) -> FloatArray:
        """The logs of F and 1 - F for these problems, when the mean is t errors below each."""
        ratios, log_weights = noise_ratios(self.df, depth)
        error = self.std_error[rows] * ratios[:, None]  # one row for each possible true error
        spread = np.hypot(error, self.noise_sd[rows])
        own, shared, unshared = t / ratios[:, None], error / spread, self.noise_sd[rows] / spread
        if self.limits is None:
            noisy = (self.noisy[rows] - self.estimate[rows] + t * self.std_error[rows]) / spread
            score = (own - shared * noisy) / unshared
            sides = log_ndtr([score, -score])
        else:
            ends = (self.limits[rows].T - self.estimate[rows])[:, :, None] / spread
            sides = log_carved_sides(own, shared, unshared, ends + shared * own)
        return np.asarray(np.logaddexp.reduce(sides + log_weights[:, None], axis=1))


@np.errstate(all="ignore")
def log_carved_sides(t: FloatArray, rho: FloatArray, r: FloatArray, ends: FloatArray) -> FloatArray:
    r"""The logs of P(T <= t | U in S) and P(T > t | U in S), for standard normals T and U.

    Their correlation is `rho`, and :math:`r = \sqrt{1 - \rho^2}`. `ends` holds the lower and then
    the upper ends of the pieces of S. The first probability is proportional to

    .. math:: \int_S \phi(u)\,\Phi\big((t - \rho u)/r\big)\,du.

    Cut S at :math:`u = t/\rho`. On each side one of the two events is the less likely, and its
    integral is found directly. The other is what is left of the side's mass, which cannot cancel.
    """
    low, high = ends
    turn = t / rho
    # Mirroring the left side makes the rare event, T > t there, the same integral as on the right.
    start = np.array([np.maximum(low, turn), np.maximum(-high, -turn)])
    width = np.fmax(np.array([high, -low]) - start, 0)
    start = np.where(width > 0, start, 0)
    total = log_mass(Normal(), np.zeros(1), start, width) - math.log(2 * math.pi) / 2
    rare = np.full(start.shape, -np.inf)
    some = width > 0
    signed_t, rho, r = (np.broadcast_to(x, some.shape)[some] for x in ([[t], [-t]], rho, r))
    rare[some] = _log_rare(signed_t, rho, r, start[some], width[some])
    common = total + np.log1p(-np.exp(np.fmin(rare - total, -math.log(2))))
    sides = np.logaddexp.reduce(np.logaddexp(rare, common[::-1]), axis=1)
    return np.asarray(log_expit(sides - sides[::-1]))


def _log_rare(
    t: FloatArray, rho: FloatArray, r: FloatArray, start: FloatArray, width: FloatArray
) -> FloatArray:
    r"""The log of P(T <= t, start < U < start + width), where start >= t/ρ.

    With :math:`w = (u - \rho t)/r`, the integrand is :math:`\phi(t)\,\phi(w)` times Mills's ratio
    at :math:`\rho w - r t`. That ratio varies slowly, so nodes that suit :math:`\phi(w)` suit it.
    """
    first = (start - rho * t) / r
    to_peak = np.clip(-first, 0, width / r)
    peak = first + to_peak
    reach = 2 * _FALL / (np.abs(peak) + np.sqrt(peak * peak + 2 * _FALL))
    left, right = np.minimum(to_peak, reach), np.minimum(width / r - to_peak, reach)
    step = (left + right) * (1 + _NODES[:, None]) / 2 - left
    mills = math.sqrt(math.pi / 2) * erfcx((rho * (peak + step) - r * t) / math.sqrt(2))
    integral = (left + right) / 2 * (_WEIGHTS @ (np.exp(-step * (peak + step / 2)) * mills))
    return np.asarray(np.log(r * integral / (2 * math.pi)) - (t * t + peak * peak) / 2)
