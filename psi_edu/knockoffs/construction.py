"""Building knockoffs.

Both kinds have the form X̃ = X (I − Σ⁻¹S) + E C, where CᵀC = 2S − S Σ⁻¹ S and E is noise. Then X̃
has the same covariance Σ as X, and its covariance with X is Σ − S. Model-X knockoffs draw E with
independent entries, so these equations hold on average. Fixed-X knockoffs make E exactly
orthogonal, so they hold in the sample.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, qr

from psi_edu.arrays import FloatArray
from psi_edu.knockoffs.separation import invert, solve_s

# "equi" and "sdp" go to the very edge of what is allowed, which rounding could cross.
_MARGIN = 1 - 1e-6


@dataclass(frozen=True, eq=False)
class Sampler:
    """All that can be prepared before the noise is drawn.

    Attributes
    ----------
    s : ndarray
        One minus each column's correlation with its knockoff.
    expected, C : ndarray
        X (I − Σ⁻¹S), and the factor that shapes the noise.
    centered : bool
        Whether the knockoffs must be orthogonal to the constant, as the columns are.
    basis : ndarray, optional
        Orthonormal columns with the span of X, if the noise must be orthogonal to them.
    """

    s: FloatArray
    expected: FloatArray
    C: FloatArray
    centered: bool = True
    basis: FloatArray | None = None

    @classmethod
    def prepare(cls, X: FloatArray, Sigma: FloatArray, method: str, progress: bool) -> Sampler:
        """For columns X of unit variance whose correlation matrix is Sigma."""
        s = _MARGIN * solve_s(Sigma, method, progress)
        return cls(s, *knockoff_law(X, Sigma, s))

    def rescaled(self, factor: FloatArray, shift: FloatArray) -> Sampler:
        """The sampler of these knockoffs times `factor`, plus `shift`."""
        return replace(self, expected=self.expected * factor + shift, C=self.C * factor)

    def draw(self, rng: np.random.Generator) -> FloatArray:
        """One matrix of knockoffs."""
        E = rng.standard_normal(self.expected.shape)
        # Centred model-X knockoffs are exact given the sample mean, so the true one is not needed.
        if self.centered:
            E -= E.mean(axis=0)
        if self.basis is not None:
            E = orthogonalize(E - self.basis @ (self.basis.T @ E))
        return self.expected + E @ self.C


def knockoff_law(X: FloatArray, Sigma: FloatArray, s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The part of the knockoffs that X determines, and the factor C of their noise."""
    pull = invert(Sigma)[0] * s  # Σ⁻¹S
    return X - X @ pull, cholesky(2 * np.diag(s) - s[:, None] * pull, check_finite=False)


def orthogonalize(E: FloatArray) -> FloatArray:
    """Gram-Schmidt, to columns of mean square 1. Normal noise gives a uniformly random frame."""
    Q, R = qr(E, mode="economic", overwrite_a=True, check_finite=False)
    return np.asarray(Q * np.copysign(np.sqrt(len(E)), R.diagonal()))


def rotate_rows(columns: FloatArray, centered: bool, rng: np.random.Generator) -> FloatArray:
    """A random matrix with the same cross products, and nothing else in common."""
    n = len(columns)
    rank = min(n - centered, columns.shape[1])
    values, vectors = np.linalg.eigh(columns.T @ columns / n)
    root = np.sqrt(values[-rank:, None].clip(0)) * vectors.T[-rank:]
    E = rng.standard_normal((n, rank))
    return np.asarray(orthogonalize(E - centered * E.mean(axis=0)) @ root)
