"""Intervals that hold at every sample size at once, from a normal mixture of likelihood ratios."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import lambertw

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction, check_positive
from psi_edu.design.values import as_vector
from psi_edu.results import Inference, Target
from psi_edu.sequential.boundary import Boundary
from psi_edu.sequential.rules import as_looks
from psi_edu.theory.selection_functions import as_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def mixture_bound(n: FloatArray, tau: float, alpha: float) -> FloatArray:
    r"""The value of :math:`|z|` at which the mixture likelihood ratio reaches 1/α.

    .. math:: M_n = \sqrt{\frac{\tau}{n + \tau}}\,\exp\Big(\frac{n z^2}{2(n + \tau)}\Big)
    """
    return np.sqrt((n + tau) / n * (np.log1p(n / tau) - 2 * math.log(alpha)))


def _precision(tightest_at: float, alpha: float) -> float:
    """The τ that minimises `mixture_bound` at one sample size: n/τ = log(1 + n/τ) - 2 log α."""
    ratio = -lambertw(-max(alpha**2, 1e-300) / math.e, -1).real - 1
    return float(check_positive(tightest_at, "tightest_at") / ratio)


def mixture_boundary(
    looks: int | ArrayLike, *, alpha: float = 0.05, tightest_at: float = 100
) -> Boundary:
    """The bounds at which `confidence_sequence` excludes 0, as a stopping rule.

    However many looks there are, the null chance of crossing stays below `alpha`.

    Examples
    --------
    >>> print(mixture_boundary([10, 100, 10_000]).upper.round(2))
    [3.82 3.04 3.57]
    """
    n, alpha = as_looks(looks), check_fraction(alpha, "alpha")
    bounds = mixture_bound(n, _precision(tightest_at, alpha), alpha)
    return Boundary(bounds, n, name="Normal-mixture boundary")


class ConfidenceSequence(Inference):
    """An `Inference` with a row for each sample size. `confidence_sequence` makes one.

    Examples
    --------
    >>> len(confidence_sequence([1.2, 0.4, 2.1, 1.5], sigma=1).tidy())
    4
    """

    def plot(
        self,
        ax: Axes | None = None,
        *,
        standardized: bool = False,
        xlim: tuple[float, float] | None = None,
    ) -> Axes:
        """Draw the running mean and its band against the sample size."""
        from psi_edu.plots.sequential import plot_sequence

        units, n = self.units(standardized), np.asarray(self.terms, float)
        band = self.estimate * units, self.ci_low * units, self.ci_high * units
        return plot_sequence(n, *band, self.level, xlim, ax)


def confidence_sequence(
    x: ArrayLike,
    *,
    sigma: float | None = None,
    level: float = 0.95,
    tightest_at: float = 100,
    null: float = 0.0,
) -> ConfidenceSequence:
    r"""An interval for the mean after each observation, all of them right together.

    .. math:: \bar x_n \pm \frac{\sigma}{\sqrt n}
              \sqrt{\frac{n + \tau}{n}\Big(\log\frac{n + \tau}{\tau} + 2\log\frac1\alpha\Big)}

    With probability at least `level` every one of these intervals, for ever, holds the mean of the
    independent normal observations. So you may stop when you like, for any reason.

    Parameters
    ----------
    x : array_like
        The observations, in the order in which they were made.
    sigma : float, optional
        Their known standard deviation. Without it, the same mixture is applied to the t statistic,
        which keeps the guarantee and makes the first few intervals the whole line.
    level : float
        The chance that no interval ever misses.
    tightest_at : float
        The sample size at which the bound is best; it sets τ. Choose it before seeing the data.
    null : float
        The mean that the p-values test. Each is valid however its row was chosen.

    Returns
    -------
    ConfidenceSequence
        An `Inference` whose terms are the sample sizes 1, 2, 3, ...

    Examples
    --------
    >>> result = confidence_sequence([1.2, 0.4, 2.1, 1.5], sigma=1, tightest_at=5)
    >>> print(f"{result.sets[4]:.2f}")
    [-0.22, 2.82]
    """
    values, null = as_vector(x, "x")[0], as_number(null, "null")
    n, alpha = np.arange(1.0, len(values) + 1), 1 - check_fraction(level, "level")
    tau = _precision(tightest_at, alpha)
    shifted = values - values[0]  # sums of these keep their digits under a large offset
    centre = shifted.cumsum() / n
    distance = centre + (values[0] - null)
    if sigma is None:
        error, bound, log_ratio = _studentized(shifted, centre, distance, tau, alpha)
    else:
        error, bound = check_positive(sigma, "sigma") / np.sqrt(n), mixture_bound(n, tau, alpha)
        log_ratio = (n / (n + tau) * (distance / error) ** 2 - np.log1p(n / tau)) / 2
    mean = values[0] + centre
    reach = np.where(np.isfinite(bound), bound * np.where(error > 0, error, 1), np.inf)
    source = "estimated at each sample size." if sigma is None else f"σ = {sigma:.4g}, known."
    return ConfidenceSequence(
        terms=range(1, len(n) + 1),
        estimate=mean,
        std_error=error,
        ci_low=mean - reach,
        ci_high=mean + reach,
        p_value=np.exp(-np.maximum(log_ratio, 0)),
        level=level,
        method="confidence sequence",
        guarantee="simultaneous",
        target=Target("the mean, from the observations up to each sample size.", null),
        positions=np.zeros(len(n), np.intp),
        sigma=sigma,
        sigma_source=source,
    )


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _studentized(
    values: FloatArray, mean: FloatArray, distance: FloatArray, tau: float, alpha: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    r"""Standard errors, bounds on the t statistic, and log mixture ratios when σ is unknown.

    With :math:`r = \tau/(n + \tau)`, mixing the likelihood ratio of the t statistic gives
    :math:`M_n = \sqrt r\,[(n - 1 + t^2)/(n - 1 + r t^2)]^{n/2}`. It levels off as t grows, so
    at first no mean can be ruled out; nor can one while all the observations are equal.
    """
    n = np.arange(1.0, len(values) + 1)
    gains = np.append(0, (values[1:] - mean[:-1]) ** 2) * (n - 1) / n
    error = np.sqrt(gains.cumsum() / (n - 1) / n)
    r, t = tau / (n + tau), distance / error
    log_ratio = (np.log(r) + n * np.log1p((1 - r) / ((n - 1) / t**2 + r))) / 2
    growth = np.expm1(-(2 * math.log(alpha) + np.log(r)) / n)
    room = 1 - (1 + growth) * r
    bound = np.where((room > 0) & (error > 0), np.sqrt((n - 1) * growth / room), np.inf)
    return error, bound, np.where(error > 0, log_ratio, 0)
