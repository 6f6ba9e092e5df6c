"""Ridge regression, where no slope is zero and one decomposition serves every penalty."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh, qr

from psi_edu.arrays import FloatArray


def ridge_path(
    gram: FloatArray, scores: FloatArray, l2: FloatArray, lams: FloatArray
) -> FloatArray:
    """A row ``(gram + λ diag(l2))⁻¹ scores`` for each λ."""
    # A constant column is zero throughout. Any weight keeps its slope at zero.
    weights, base = np.where(gram.diagonal() == 0, 1 / lams[-1], l2), gram.copy()
    base.flat[:: len(base) + 1] += lams[-1] * weights
    if len(lams) == 1:
        factor = cho_factor(base.T, lower=True, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, scores, check_finite=False)[None])
    # Vᵀ base V is the identity and Vᵀ weights V is diagonal, even where some weights are zero.
    values, V = eigh(np.diag(weights), base, check_finite=False)
    return np.asarray((scores @ V / (1 + np.outer(lams - lams[-1], values))) @ V.T)


def row_space(
    X: FloatArray, l2: FloatArray
) -> tuple[FloatArray, FloatArray, Callable[[FloatArray], FloatArray]]:
    """An equivalent ridge problem with no more penalised columns than rows.

    The penalised slopes lie in the span of the rows, so a basis of that span loses nothing.
    `X` has a row for each column. Returns the new standardised columns, their weights, and the
    map from rows of their slopes to rows of the original slopes.
    """
    free = l2 == 0
    spread = np.divide(1, np.sqrt(l2), out=np.zeros(len(l2)), where=~free)
    even = l2.max() < 1e3 * l2[~free].min()
    features, rotate = (_by_eigenvectors if even else _by_reflections)(X * spread[:, None])
    lengths = np.sqrt(np.mean(features**2, axis=0))

    def back(slopes: FloatArray) -> FloatArray:
        original = rotate(slopes[:, : len(lengths)] / lengths) * spread
        original[:, free] = slopes[:, len(lengths) :]
        return original

    return np.hstack((features / lengths, X[free].T)), np.append(lengths**-2, l2[free]), back


def _by_eigenvectors(A: FloatArray) -> tuple[FloatArray, Callable[[FloatArray], FloatArray]]:
    """``A.T @ Q`` for an orthonormal basis Q of A's columns, and the map ``a -> a @ Q.T``."""
    values, U = np.linalg.eigh(A.T @ A)
    kept = values > 1e-14 * values[-1]
    U, roots = U[:, kept], np.sqrt(values[kept])
    return U * roots, lambda a: (a / roots) @ U.T @ A.T


def _by_reflections(A: FloatArray) -> tuple[FloatArray, Callable[[FloatArray], FloatArray]]:
    """The same, slower, and accurate however much the sizes of A's rows differ."""
    order = np.argsort(-np.abs(A).max(axis=1))
    Q, R, pivots = qr(A[order], mode="economic", pivoting=True, check_finite=False)
    kept = np.abs(R.diagonal()) > 1e-100 * abs(R[0, 0])
    return R[kept].T[pivots.argsort()], lambda a: a @ Q[order.argsort()][:, kept].T
