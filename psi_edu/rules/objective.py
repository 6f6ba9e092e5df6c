"""A penalised rule's objective on one data set."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design import Design
from psi_edu.solvers.penalties import Penalty, Weights
from psi_edu.solvers.sample import Sample

if TYPE_CHECKING:
    from psi_edu.solvers.path import Path

GRID_SIZE = 100


@dataclass(eq=False)
class Objective:
    """loss/n + penalty, for any λ, on all the rows of `design` or on a fold's.

    Attributes
    ----------
    factors : ndarray
        The penalty factor of each column, already rescaled to average 1.
    """

    design: Design
    penalty: Penalty
    l1_ratio: float
    factors: FloatArray
    standardize: bool

    def sample(self, fits: int) -> Sample:
        """All the rows, prepared for this many fits. A Gaussian response is centred."""
        design, predictors = self.design, self.design.predictors
        Z, family, intercept = predictors.Z, design.family, predictors.intercept
        wide = fits > 1 and predictors.p > max(predictors.n, 300)
        single = Z.astype(np.float32) if wide else None
        if not design.gaussian:
            free = ((self.factors == 0) & ~predictors.constant).nonzero()[0]
            if len(free) or design.y.min() == design.y.max():
                design.refit(free)  # raises if the unpenalised part alone separates the outcome
            return Sample(
                Z, design.y, family, intercept, design.y_center, design.scores, single=single
            )
        gram = predictors.gram if Sample.gram_pays(predictors.n, predictors.p, fits) else None
        return Sample(
            Z, design.centered, family, intercept, 0.0, design.scores, gram, single=single
        )

    def weights(self, sample: Sample) -> Weights:
        """The penalty on each of the sample's own standardised columns, for each unit of λ."""
        l1, l2 = self.l1_ratio * self.factors, np.zeros(len(self.factors))
        curvature = l2 + 1
        if self.l1_ratio < 1:
            l2 = (1 - self.l1_ratio) / self._spread(sample) * self.factors
        if not self.standardize:
            scale = self.design.predictors.scale
            if sample.scale is not None:
                scale = scale * np.where(np.isfinite(sample.scale), sample.scale, 1)
            l1, l2, curvature = l1 / scale, l2 / scale**2, curvature / scale**2
        if sample.rows is not None and sample.gaussian and self.l1_ratio == 1:
            l1 *= _tie_breaks(sample.scores)
        return Weights(l1, l2, curvature)

    @staticmethod
    def _spread(sample: Sample) -> float:
        # Dividing the ridge part by this makes the fit scale with a Gaussian response.
        deviations = sample.y - sample.y_center
        spread = math.sqrt(deviations.dot(deviations) / len(deviations))
        return spread if sample.gaussian and spread else 1.0

    def grid(self, sample: Sample, size: int = GRID_SIZE) -> FloatArray:
        """Penalties evenly spaced in log λ, down from the smallest that selects nothing."""
        from psi_edu.solvers.path import largest_penalty

        lasso = Objective(self.design, self.penalty, 1.0, self.factors, self.standardize)
        # No λ empties a ridge fit, so its grid starts a thousand times higher and runs on.
        top = (largest_penalty(sample, lasso.weights(sample).l1) or 1.0) / max(self.l1_ratio, 1e-3)
        n, p = sample.Z.shape
        if self.penalty.convex:
            span = (1e-4 if n >= p else 1e-2) * (1e-3 if self.l1_ratio == 0 else 1)
        else:
            span = 1e-3 if n > p else 0.05
        return top * span ** (np.arange(size) / (size - 1))

    def approach(self, sample: Sample, lam: float, grid: FloatArray | None = None) -> FloatArray:
        """The penalties to pass through on the way down to `lam`.

        For MCP and SCAD they decide which local minimum is found. Otherwise they only save time.
        """
        if self.penalty.convex and (
            sample.gaussian or lam > 0.02 * np.abs(sample.scores).max(initial=0)
        ):
            return np.array([lam])
        grid = self.grid(sample) if grid is None else grid
        above, ratio = (grid[:1], 0.2) if self.penalty.convex else (grid[grid > lam], 0.7)
        if not len(above) or above[-1] <= lam:
            return np.array([lam])
        count = math.ceil(math.log(lam / above[-1]) / math.log(ratio))
        return np.concatenate((above, lam * (above[-1] / lam) ** (np.arange(count)[::-1] / count)))

    def solve(
        self, sample: Sample, lams: FloatArray, weights: Weights, *, reported: float = 0.0
    ) -> Path:
        """The fits on the sample at `lams`, for as far as the solver converges."""
        from psi_edu.solvers.path import solve_path

        return solve_path(sample, lams, weights, self.penalty, reported=reported)


def _tie_breaks(scores: FloatArray) -> FloatArray | float:
    """Multipliers, barely above 1, that favour the first of any columns that are identical.

    Rare indicators can agree on a fold's training rows and differ on its held-out ones. The error
    then depends on which of them the lasso takes, and rounding must not be left to decide.
    """
    order = np.abs(scores).argsort()
    sizes = np.abs(scores[order])
    same = sizes[1:] - sizes[:-1] < 1e-12 * sizes[-1:] * (sizes[:-1] > 0)
    if not same.any():
        return 1.0
    tied = np.zeros(len(scores), bool)
    tied[order[1:][same]] = tied[order[:-1][same]] = True
    return np.asarray(1 + 1e-8 * tied * tied.cumsum())
