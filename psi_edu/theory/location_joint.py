"""The joint divisor of a location model: an average over simulated configurations."""

from typing import Any

import numpy as np
from scipy.special import exprel, logsumexp

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_count, check_shape
from psi_edu.pivots.classical import two_sided_p_value
from psi_edu.pivots.inversion import invert_pivot
from psi_edu.pivots.roots import normal_score
from psi_edu.progress import track
from psi_edu.results import Inference
from psi_edu.theory.likelihood import find_modes, standard_error
from psi_edu.theory.model import SelectiveModel, one_parameter_result
from psi_edu.theory.quadrature import log_between
from psi_edu.theory.selection_functions import Significant, Within

_GRID = np.sinh(np.linspace(-12, 12, 801))
_BLOCK = 16_000  # densities in one call: few enough for scipy's temporary arrays to stay in cache
_MOST_DRAWS = 20_000
_LOWEST = -1e200  # stands for log 0 in tables that get interpolated


@np.errstate(all="ignore")
def log_likelihoods(errors: Any, sample: FloatArray, shifts: FloatArray) -> FloatArray:
    """The sum of log g(yᵢ - shift) over the sample, for each shift."""
    total, stride = np.zeros(shifts.size), max(_BLOCK // max(shifts.size, 1), 1)
    for first in range(0, len(sample), stride):
        total += errors.logpdf(sample[first : first + stride, None] - shifts.ravel()).sum(axis=0)
    return total.reshape(shifts.shape)


class Configurations:
    """The law of the estimate given each of many configurations, tabulated on one grid.

    A sample of errors has the likelihood L(u) = ∏ g(εᵢ - u), largest at û. Given its
    configuration, the estimate less θ has the law of û - U, where U has a density ∝ L.
    """

    def __init__(
        self,
        errors: Any,
        selection: Any,
        n: int,
        draws: int,
        rng: np.random.Generator,
        progress: bool,
    ) -> None:
        if not isinstance(selection, (Within, Significant)):
            raise ValueError("The joint divisor needs a hard selection, such as Significant(0.05).")
        if check_count(draws, "draws") > _MOST_DRAWS:
            raise ValueError(f"draws must be at most {_MOST_DRAWS}, to fit in memory.")
        check_shape((draws, n), "draws times n")
        self.grid = np.ptp(errors.ppf([0.25, 0.75])) / np.sqrt(n) / 2 * _GRID
        samples = track(
            errors.rvs(size=(draws, n), random_state=rng), "Configurations", progress=progress
        )
        table = np.fmax([log_likelihoods(errors, one, self.grid) for one in samples], _LOWEST)
        self.best = self._peaks(table)
        # Between grid points the density is taken to be exponential, as it nearly is in the tails.
        cells = np.maximum(table[:, 1:], table[:, :-1])
        cells += np.log(np.diff(self.grid) * exprel(-np.abs(np.diff(table))))
        cells -= logsumexp(cells, axis=1, keepdims=True)
        nothing = np.full((draws, 1), _LOWEST)
        self.log_cdf = np.hstack((nothing, np.logaddexp.accumulate(cells, axis=1)))
        self.log_sf = np.hstack((np.logaddexp.accumulate(cells[:, ::-1], axis=1)[:, ::-1], nothing))
        self.regions = np.array([rule.region.bounds for rule in self._rules(selection)])

    def _peaks(self, table: FloatArray) -> FloatArray:
        """Each row's maximiser, from a parabola through its three highest neighbours."""
        near = table.argmax(axis=1).clip(1, len(self.grid) - 2)[:, None] + [-1, 0, 1]
        before, peak, after = np.take_along_axis(table, near, axis=1).T
        shift = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-300)
        position = near[:, 1] + shift.clip(-1, 1)
        return np.asarray(np.interp(position, np.arange(len(self.grid)), self.grid))

    def _rules(self, selection: Within | Significant) -> list[Within]:
        if isinstance(selection, Within):
            return [selection] * len(self.best)
        tail = np.log(selection.tail)
        return [
            selection.rule(
                centre - np.interp(-tail, -log_sf, self.grid),
                centre - np.interp(tail, log_cdf, self.grid),
            )
            for centre, log_cdf, log_sf in zip(
                selection.null + self.best, self.log_cdf, self.log_sf, strict=True
            )
        ]

    def _log_masses(self, low: float, high: float, theta: FloatArray) -> FloatArray:
        """log P(low < estimate <= high and it is selected), for each θ and configuration."""
        ends = self.regions.clip(low, high).T[::-1]
        rows, last = np.arange(len(self.best)), len(self.grid) - 1
        masses = []
        for some in np.array_split(theta, 1 + theta.size * ends.size // 2**20):
            u = self.best + some[:, None, None] - ends[:, None]
            position = np.interp(u, self.grid, np.arange(last + 1))
            cell = np.minimum(position.astype(int), last - 1)
            share = position - cell
            tails = (
                (1 - share) * table[rows, cell] + share * table[rows, cell + 1]
                for table in (self.log_cdf, self.log_sf)
            )
            masses.append(np.logaddexp.reduce(log_between(*tails), axis=1))
        return np.concatenate(masses)

    @np.errstate(invalid="ignore")
    def log_selection_probability(self, theta: FloatArray) -> FloatArray:
        """log φ(θ); NaN far from the threshold, where a few odd configurations would decide it."""
        each, draws = self._log_masses(-np.inf, np.inf, theta), len(self.best)
        total = logsumexp(each, axis=1)
        effective_draws = 1 / np.exp(2 * (each - total[:, None])).sum(axis=1)
        trusted = (effective_draws >= min(30, draws / 4)) & (total > _LOWEST * 1e-100)
        return np.where(trusted, total - np.log(draws), np.nan)

    def infer(self, given: SelectiveModel, estimate: float, level: float, null: float) -> Inference:
        """The joint likelihood's maximum, and the set from the estimate's overall law."""
        sample = np.array([estimate])
        ruler = given.ruler(sample)

        def curve(theta: FloatArray) -> FloatArray:
            return given.face_value_curve(sample, theta) - self.log_selection_probability(theta)

        def score(theta: FloatArray) -> FloatArray:
            below, above = (
                logsumexp(self._log_masses(*side, theta), axis=1)
                for side in ((-np.inf, estimate), (estimate, np.inf))
            )
            unknown = np.isnan(self.log_selection_probability(theta))
            return np.where(unknown, np.nan, normal_score(below, above))

        mode = find_modes(curve, ruler)[0]
        return one_parameter_result(
            mode,
            standard_error(curve, ruler, mode),
            invert_pivot(score, ruler.center, ruler.scale, level=level, include=[null]),
            two_sided_p_value(score(np.array([null])))[0],
            null,
            level=level,
            method="joint",
            guarantee="conditional",
            accuracy="approximate",
        )
