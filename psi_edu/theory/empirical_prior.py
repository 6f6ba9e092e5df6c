"""Estimating the distribution of many means from their noisy estimates."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design.means import Means, build_means
from psi_edu.progress import track
from psi_edu.theory.bayes_laws import Gaussian
from psi_edu.theory.bayes_prior import Prior

MIN_MEANS = 50
_COST_OF_A_BUMP = 1.0  # Akaike's charge for one more free weight
_PLAUSIBLE = 2.0  # a fall in log likelihood that a 5% test would only just notice
_UNSEEN = 3.0  # the rule of three: a kind never seen in m draws is rarer than 3/m
_MAX_BUMPS = 200
_MAX_STEPS = 200


class NormalMixture(NamedTuple):
    """Normal components, of which any with variance 0 are point masses."""

    weight: FloatArray
    mean: FloatArray
    variance: FloatArray


def estimate_prior(y: Any, sigma: Any, *, progress: bool = True) -> Prior:
    r"""The smoothest normal mixture for many means that their estimates allow.

    The model is :math:`y_i \sim N(\theta_i, \sigma_i^2)` with the :math:`\theta_i` drawn from one
    prior. The candidates are normal curves of many widths centred at 0, and bumps of one width
    centred anywhere; their weights maximise the likelihood. Noise hides a prior's fine detail,
    and detail that is wrongly assumed makes intervals too short. So every doubt is settled in
    favour of width: the narrowest curve is as wide as could go unnoticed, the bumps are as wide as
    the likelihood allows, a bump that rests on few estimates is widened further, and three
    imaginary means are spread over the whole range. These margins were set by simulation.

    Parameters
    ----------
    y : array_like
        All the estimates, selected or not: at least 50.
    sigma : array_like
        Their known standard error, or one for each, unrelated to the size of the means.

    Returns
    -------
    Prior
        It has no point mass: exact zeros appear as a narrow peak.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> y = np.append(np.zeros(9000), rng.normal(3, 1, 1000)) + rng.standard_normal(10_000)
    >>> print(f"{estimate_prior(y, 1).expect(lambda theta: theta > 1, breaks=[1]):.1f}")
    0.1
    """
    mixture = fit_mixture(build_means(y, sigma), progress)
    parts = zip(*mixture, strict=True)
    return Prior(
        [(weight, Gaussian(mean, math.sqrt(variance))) for weight, mean, variance in parts]
    )


def fit_mixture(data: Means, progress: bool = True) -> NormalMixture:
    """The components behind `estimate_prior`."""
    m = len(data.y)
    if m < MIN_MEANS:
        raise ValueError(
            f"A prior cannot be estimated from {m} means; it takes at least {MIN_MEANS}. Give "
            "all the estimates and not only the selected ones, or state a prior of your own."
        )
    unit = float(np.median(data.std_error))
    bins = _Bins.of(data.y / unit, data.std_error / unit)
    width, (weight, mean, variance) = _widest_plausible(bins, progress)
    # A bump that rests on one estimate says nothing about that estimate's mean.
    others = np.maximum(m * weight - 1, 0.05)
    variance = variance + (mean != 0) * 4 * (width**2 + 1) / others
    # Nor can m estimates rule out a few means of a kind that they happen not to show.
    weight = np.append(m * weight, _UNSEEN) / (m + _UNSEEN)
    mean, variance = np.append(mean, 0), np.append(variance, (bins.y**2).max())
    return NormalMixture(weight, mean * unit, variance * unit**2)


@dataclass(frozen=True, eq=False)
class _Bins:
    """Estimates pooled where they agree to a tenth of a standard error, to bound the work."""

    count: FloatArray
    y: FloatArray
    noise: FloatArray

    @classmethod
    def of(cls, y: FloatArray, error: FloatArray) -> _Bins:
        band = np.round(np.log(error) / 0.1)
        step = np.round(y / np.exp(0.1 * band) / 0.1)
        _, place = np.unique(step * (np.ptp(band) + 1) + band, return_inverse=True)
        count = np.bincount(place).astype(float)
        return cls(count, np.bincount(place, y) / count, np.bincount(place, error**2) / count)

    @cached_property
    def centred_variances(self) -> FloatArray:
        """From the least variance that these data could tell from zero, doubling to the largest."""
        least = 2 * math.sqrt(2 / (self.count @ self.noise**-2))
        most = max((self.y**2).max(), least)
        return np.geomspace(least, most, min(int(math.log2(most / least)) + 2, 40))

    def centres(self, width: float) -> FloatArray:
        spacing = max(width, 0.5) / 2
        centres = spacing * np.unique(np.round(self.y / spacing))
        return np.asarray(centres[centres != 0])

    def fit(self, width: float) -> tuple[float, NormalMixture]:
        """The best mixture with bumps of this width, and its penalised log likelihood."""
        centred, centres = self.centred_variances, self.centres(width)
        mean = np.append(np.zeros(len(centred)), centres)
        variance = np.append(centred, np.full(len(centres), width**2))
        total = variance + self.noise[:, None]
        log_density = -((self.y[:, None] - mean) ** 2 / total + np.log(total)) / 2
        peak = log_density.max(axis=1)
        density = np.exp(np.maximum(log_density - peak[:, None], -100))
        weight = best_weights(density, self.count)
        used = weight > 1e-3 / self.count.sum()
        score = self.count @ (np.log(density @ weight) + peak)
        score -= _COST_OF_A_BUMP * np.count_nonzero(mean[used])
        return score, NormalMixture(weight[used] / weight[used].sum(), mean[used], variance[used])


def _widest_plausible(bins: _Bins, progress: bool) -> tuple[float, NormalMixture]:
    """Halve the bumps in search of the best fit, then widen them as far as is plausible."""
    ladder = [2.0**k for k in range(math.ceil(math.log2(max(np.ptp(bins.y) / 2, 1))), -3, -1)]
    widths = list(takewhile(lambda width: len(bins.centres(width)) <= _MAX_BUMPS, ladder))
    slow = progress and len(bins.y) > 1000
    fits = {width: bins.fit(width) for width in track(widths, "Priors", progress=slow)}
    best = max(score for score, _ in fits.values())
    width = max(one for one, (score, _) in fits.items() if score >= best - _PLAUSIBLE)
    for wider in (2**0.5, 2**0.25):
        fits[width * wider] = bins.fit(width * wider)
        best = max(best, fits[width * wider][0])
        width *= wider if fits[width * wider][0] >= best - _PLAUSIBLE else 1
    return width, fits[width][1]


def best_weights(density: FloatArray, count: FloatArray) -> FloatArray:
    """The mixing weights that maximise ``count @ log(density @ weights)``.

    The problem is concave. Each step maximises its quadratic approximation, which is a least
    squares problem with non-negative weights.
    """
    from scipy.optimize import nnls

    m, root = count.sum(), np.sqrt(count / count.sum())
    weight = np.full(density.shape[1], 1 / density.shape[1])
    system, last = np.ones((len(count) + 1, len(weight))), np.append(np.zeros(len(count)), 1)
    for _ in range(_MAX_STEPS):
        for _ in range(3):  # EM steps are cheap, and put right any density that is far too low
            weight = weight * ((count / (density @ weight)) @ density) / m
        ratio = density / (density @ weight)[:, None]
        if (count @ ratio).max() - m < 0.01:  # a bound on the log likelihood still to be gained
            return weight
        system[:-1] = root[:, None] * (ratio - 2)
        target = nnls(system, last, maxiter=30 * len(weight))[0]
        move = target / target.sum() - weight
        change = ratio @ move
        step = min(1, 0.9 / max(-change.min(), 0.9))  # no density may fall more than tenfold
        while count @ np.log1p(step * change) < step * (count @ change) / 4 and step > 1e-8:
            step /= 2
        weight = weight + step * move
    raise RuntimeError("The weights of the estimated prior did not converge.")
