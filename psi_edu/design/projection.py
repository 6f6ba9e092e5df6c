"""Least squares on a subset of the columns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from psi_edu.arrays import FloatArray, IntArray

# A column counts as a combination of others once they leave less than this share of its length.
RANK_TOLERANCE = 1e-7
_BLOCK_ROWS = 16384


class RankError(ValueError):
    """Some coefficients cannot be told apart, because their columns are collinear."""


def triangular_factor(Z: FloatArray, model: IntArray) -> FloatArray:
    """R in the QR factorisation of ``Z[:, model]``, a block of rows at a time to bound memory."""
    size, R = len(model), np.empty((0, len(model)))
    for first in range(0, len(Z) if size else 0, _BLOCK_ROWS):
        block = Z.T[model, first : first + _BLOCK_ROWS]
        stacked = np.hstack((R.T, block)) if first else block
        packed = lapack.dgeqrf(stacked.T, lwork=64 * size, overwrite_a=True)[0][:size]
        R = packed * (np.arange(len(packed))[:, None] <= np.arange(size))
    return R


@dataclass(frozen=True, eq=False)
class Projection:
    """The regression of any response on the columns `model`; see `Predictors.projection`.

    Attributes
    ----------
    Z : ndarray
        All the standardised columns.
    model : ndarray
        The positions of the columns in this model.
    inverse : ndarray
        The inverse of the cross products of the model's standardised columns.
    scale : ndarray
        What those columns were divided by.
    unit_errors : ndarray
        The standard error of each slope, in the data's units, if σ were 1.
    """

    Z: FloatArray
    model: IntArray
    inverse: FloatArray
    scale: FloatArray
    unit_errors: FloatArray

    def _combine(self, weights: FloatArray) -> FloatArray:
        if 8 * len(self.model) < self.Z.shape[1]:
            return weights @ self.Z.T[self.model]
        padded = np.zeros(self.Z.shape[1])  # cheaper than a copy of so many columns
        padded[self.model] = weights
        return self.Z @ padded

    def fit(self, centered: FloatArray) -> tuple[FloatArray, float]:
        """The slopes in the data's units, and the residual sum of squares."""
        slopes = self.inverse.dot(centered.dot(self.Z)[self.model])
        residual = centered - self._combine(slopes)
        # Regressing the residual once more restores what collinear columns lose to rounding.
        slopes += self.inverse.dot(residual.dot(self.Z)[self.model])
        return slopes / self.scale, float(residual.dot(residual))

    def residual(self, centered: FloatArray) -> FloatArray:
        """What the model's columns leave of a response."""
        return centered - self._combine(self.fit(centered)[0] * self.scale)

    def contrast(self, place: int) -> FloatArray:
        """The vector η for which ηᵀy is the slope of the model's column number `place`."""
        return self._combine(self.inverse[place] / self.scale[place])
