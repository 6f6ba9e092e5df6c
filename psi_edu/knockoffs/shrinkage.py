"""Estimating the correlations of the predictors, when their covariance is not given."""

import numpy as np
from scipy.linalg import solve_triangular

from psi_edu.arrays import FloatArray
from psi_edu.design import Predictors
from psi_edu.knockoffs.covariance import SINGULAR, split_covariance

_MAX_PARENTS = 30


def shrunk_correlation(predictors: Predictors) -> tuple[FloatArray, float]:
    """The sample correlations R pulled towards a simpler matrix, and the share of the pull.

    The usual target is the identity. But that weakens the strong correlations, so a null column
    follows a real one more closely than its knockoff does, and false discoveries result. This
    target keeps them: see `sparse_correlation`. The share is Ledoit and Wolf's ratio of the
    sampling variance of R to its squared distance from the target.
    """
    R, n = predictors.gram + np.diag(predictors.constant), predictors.n
    target = sparse_correlation(R, n)
    variance, distance = np.sum((1 - R**2) ** 2) / n, np.sum((R - target) ** 2)
    share = float(variance / distance if variance < distance else 1.0)
    return (1 - share) * R + share * target, share


def sparse_correlation(R: FloatArray, n: int) -> FloatArray:
    """The correlations if each column depended on only a few of the columns before it."""
    p = len(R)
    equations, unexplained = np.eye(p), np.ones(p)
    for j in range(1, p):
        parents = _parents(R, j, n, 2 * np.log(p))
        slopes = np.linalg.solve(R[np.ix_(parents, parents)], R[parents, j])
        equations[j, parents], unexplained[j] = -slopes, 1 - slopes @ R[parents, j]
    root = solve_triangular(equations, np.diag(np.sqrt(unexplained.clip(0))), lower=True)
    return split_covariance(root @ root.T)[0]


def _parents(R: FloatArray, j: int, n: int, charge: float) -> list[int]:
    """Forward selection of the columns before j, while each lowers n log RSS by `charge`."""
    # What the parents so far leave of each column's variance, and of its covariance with column j.
    variance, covariance = np.ones(j + 1), R[j, : j + 1].copy()
    basis, parents = np.empty((0, j + 1)), list[int]()
    while len(parents) < min(n // 4, _MAX_PARENTS) and variance[j] > SINGULAR:
        gains = covariance[:j] ** 2 / np.where(variance[:j] > SINGULAR, variance[:j], np.inf)
        k = int(gains.argmax())
        if gains[k] <= -variance[j] * np.expm1(-charge / n):
            break
        direction = (R[k, : j + 1] - basis[:, k] @ basis) / np.sqrt(variance[k])
        variance -= direction**2
        covariance -= direction * direction[j]
        basis, parents = np.vstack((basis, direction)), [*parents, k]
    return parents
