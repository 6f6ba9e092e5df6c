"""The rows that a penalised fit learns from: all of them, or all but a fold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.families import Family

# A column that keeps less of its variance than this has lost too many digits to subtraction.
_SHAKY = 1e-4


@dataclass(eq=False)
class Sample:
    """A response, and columns that have mean square 1 and, with an intercept, mean 0.

    A fold shares the whole matrix and never copies it: its own columns are
    ``(Z[rows] - center) / scale``. A constant column is zero.

    Attributes
    ----------
    y, y_center : ndarray, float
        The response on these rows, and its mean if there is an intercept.
    scores : ndarray
        The mean product of each column with ``y - y_center``.
    gram : ndarray, optional
        The mean products of the columns. Without it, solvers screen the columns.
    single : ndarray, optional
        `Z` in single precision, which makes screening along a path twice as fast.
    """

    Z: FloatArray
    y: FloatArray
    family: Family
    intercept: bool
    y_center: float
    scores: FloatArray
    gram: FloatArray | None = None
    rows: IntArray | None = None
    center: FloatArray | None = None
    scale: FloatArray | None = None
    single: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, Z: FloatArray, y: FloatArray, family: Family, intercept: bool) -> Sample:
        """All the rows of a standardised matrix."""
        y_center = float(y.mean()) if intercept else 0.0
        return cls(Z, y, family, intercept, y_center, (y - y_center) @ Z / len(y))

    @staticmethod
    def gram_pays(n: int, p: int, fits: int) -> bool:
        """Whether, for this many Gaussian fits, the Gram matrix is cheaper than screening."""
        return p <= 300 and n * p * p <= 2e7 if fits == 1 else p <= max(min(n, 4000), 300)

    @property
    def gaussian(self) -> bool:
        """Whether the loss is the residual sum of squares."""
        return self.family.name == "gaussian"

    def columns(self, chosen: IntArray, rows: IntArray | None = None) -> FloatArray:
        """The chosen columns, one to a row, on the sample's own rows or on the given ones."""
        rows = self.rows if rows is None else rows
        if rows is None or self.center is None or self.scale is None:
            return self.Z.T[chosen]
        from psi_edu.solvers.gather import gather

        block = np.empty((len(chosen), len(rows)))
        gather(self.Z.T, chosen, rows, self.center, self.scale, block)
        return block

    def gram_of(self, chosen: IntArray) -> FloatArray:
        """The mean products of the chosen columns, which are in rising order."""
        everything = len(chosen) == len(self.scores)
        if everything and self.gram is not None:
            return self.gram
        X = self.Z.T if everything and self.rows is None else self.columns(chosen)
        gram = X @ X.T
        gram /= len(self.y)
        return gram

    def products(self, residuals: FloatArray, *, coarse: bool = False) -> FloatArray:
        """The mean product of every column with a residual, or with each column of `residuals`.

        If `coarse`, the work is done on any single-precision copy, and the answer is as coarse.
        """
        n, Z = len(self.y), self.single if coarse and self.single is not None else self.Z
        mean = (residuals.sum(axis=0) * (self.intercept / n)).astype(Z.dtype)[..., None]
        # The rows left out are filled with the mean, so that centring turns them to zero.
        padded = np.full((*residuals.shape[1:], len(Z)), mean, Z.dtype)
        padded[..., slice(None) if self.rows is None else self.rows] = residuals.T
        padded -= mean
        products = padded @ Z
        products /= n if self.scale is None else (n * self.scale).astype(Z.dtype, copy=False)
        return np.asarray(products.T)

    def without(self, out: IntArray, varying: FloatArray) -> Sample:
        """The other rows, standardised afresh by subtracting the sums over the rows `out`.

        `varying` is 1 for each column, or 0 if it is constant.
        """
        kept = np.ones(len(self.y), bool)
        kept[out] = False
        rows, left = kept.nonzero()[0], self.Z.T.take(out, axis=1)
        n, size = len(self.y), len(rows)
        center = left.sum(axis=1) * (-self.intercept / size)
        variance = (n * varying - np.einsum("ij,ij->i", left, left)) / size - center**2
        shaky = (variance < _SHAKY).nonzero()[0]
        if len(shaky):
            center[shaky], variance[shaky] = self._moments(shaky, rows)
        y, scale = self.y[rows], np.sqrt(variance)
        y_center = float(y.sum()) / size if self.intercept else 0.0
        fold = Sample(
            self.Z, y, self.family, self.intercept, y_center, y, None, rows, center, scale
        )
        fold.scores, fold.single = fold.products(y - y_center), self.single
        if self.gram is not None and np.isfinite(variance[shaky]).any():
            fold.gram = fold.gram_of(np.arange(len(scale)))
        elif self.gram is not None:
            fold.gram = (n * self.gram - left @ left.T) / size - center[:, None] * center
            fold.gram /= scale[:, None] * scale
        return fold

    def _moments(self, chosen: IntArray, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        # A constant column is given an infinite variance, so that scaling turns it to zero.
        block = self.Z.T[chosen][:, rows]
        center = block.mean(axis=1) * self.intercept
        constant = (block == block[:, :1] * self.intercept).all(axis=1)
        return center, np.where(constant, np.inf, np.mean((block - center[:, None]) ** 2, axis=1))
