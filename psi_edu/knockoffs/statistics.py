"""Knockoff statistics: how far each column beats its knockoff."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design import Design, Predictors
from psi_edu.design.values import as_array
from psi_edu.knockoffs.construction import rotate_rows
from psi_edu.knockoffs.entries import lasso_entries, penalty_grid, plain_lasso
from psi_edu.rules.cross_validation import CV
from psi_edu.rules.penalized import Lasso

# A function of the regression on all 2p columns, which compares column j with column p + j.
Statistic: TypeAlias = Callable[[Design, np.random.Generator], FloatArray]
FOLDS = 5
# The grid on which λ is tuned: the ratio of neighbours, its size, and the steps taken at a time.
_TUNING_STEP, _TUNING_SIZE, _STRETCH = 0.8, 57, 14


def compare_pairs(
    design: Design, knockoffs: FloatArray, statistic: Statistic, rng: np.random.Generator
) -> FloatArray:
    """W for these knockoffs of the standardised columns. A swap flips its sign, to the last bit.

    A solver favours whichever of two similar columns it meets first. So it is never told which is
    the original: in each pair, the one with the larger product with the response goes first.
    """
    Z, p = design.predictors.Z, design.predictors.p
    lead = np.sign(np.abs(design.scores) - np.abs(design.centered @ knockoffs) / len(Z))
    columns = np.empty((len(Z), 2 * p), order="F")
    columns[:, :p] = np.where(lead < 0, knockoffs, Z)
    columns[:, p:] = np.where(lead < 0, Z, knockoffs)
    return np.asarray(lead * statistic(with_columns(design, columns), rng) + 0.0)


def with_columns(design: Design, columns: FloatArray) -> Design:
    """The same response on other columns."""
    predictors = Predictors.from_matrix(columns, intercept=design.predictors.intercept)
    return replace(design, predictors=predictors)


def entry_statistic(design: Design, rng: np.random.Generator) -> FloatArray:
    """The penalty at which the first of each pair enters, negative if that is the second column."""
    n, m = design.predictors.Z.shape
    depth = 1e-3 if design.gaussian and n > m else 1e-2
    first, second = lasso_entries(design, depth).reshape(2, -1)
    return np.asarray(np.maximum(first, second) * np.sign(first - second))


def cv_statistic(design: Design, rng: np.random.Generator) -> FloatArray:
    """The difference in size of each pair's lasso coefficients, at a cross-validated penalty."""
    if not design.gaussian and np.count_nonzero(design.y != np.median(design.y)) < 2:
        raise ValueError(
            f"The response {design.response!r} varies on one row only, which is too few to "
            "cross-validate. Use statistic='entry'."
        )
    folds = CV(FOLDS).assign(design, None, rng).tolist()
    for lams in _stretches(design):
        fit = Lasso(CV(folds, grid=lams.tolist(), progress=False)).fit(design, rng)
        if fit.lam != lams[-1]:
            break
    return _size_difference(fit.coefficients(design)[0] * design.predictors.scale)


def gcv_statistic(design: Design, rng: np.random.Generator) -> FloatArray:
    """The same difference at the penalty that minimises RSS / (n − nonzero coefficients)².

    That is generalised cross-validation. It holds out no rows and needs only cross products.
    """
    if not design.gaussian:
        raise ValueError("statistic='gcv' needs a Gaussian response. Use statistic='cv'.")
    objective, sample = plain_lasso(design)
    free = len(design.y) - design.predictors.intercept
    grid = penalty_grid(design, _TUNING_STEP, _TUNING_SIZE)
    # The criterion jumps as columns enter, so the search goes a few steps past its best.
    for lams in (grid[:end] for end in range(_STRETCH + 1, _TUNING_SIZE + 1, _STRETCH // 2)):
        path = objective.solve(sample, lams, objective.weights(sample)).require(lams)
        # By the KKT conditions, the lasso explains b·scores + λ|b|₁ of the mean square.
        explained = path.slopes @ design.scores + lams * np.abs(path.coefs).sum(axis=1)
        residual = np.mean(design.centered**2) - explained
        left = free - np.count_nonzero(path.coefs, axis=1)
        # Close to a perfect fit the criterion is 0 / 0, and its dips mean nothing.
        best = int(np.where(left > free / 4, residual / np.maximum(left, 1) ** 2, np.inf).argmin())
        if best < len(lams) - 4:
            break
    return _size_difference(path.slopes[best])


def own_statistic(function: Callable[..., Any], rotate: bool) -> Statistic:
    """A user's function of (X, knockoffs, y). With `rotate` it can learn only cross products."""

    def statistic(design: Design, rng: np.random.Generator) -> FloatArray:
        Z, y, p = design.predictors.Z, design.y.copy(), design.predictors.p // 2
        if rotate:
            size = np.sqrt(np.mean(design.centered**2))
            both = np.column_stack((Z, design.centered / size))
            both = rotate_rows(both, design.predictors.intercept, rng)
            Z, y = both[:, :-1], design.y_center + size * both[:, -1]
        W = as_array(function(Z[:, :p], Z[:, p:], y), "The result of statistic")
        if W.shape != (p,):
            raise ValueError(
                f"statistic must return one number for each of the {p} columns, not the shape "
                f"{W.shape}. Subtract each knockoff's importance from its original's."
            )
        return W

    return statistic


def _stretches(design: Design) -> Iterator[FloatArray]:
    """The grid for tuning, in overlapping parts: small penalties are slow and seldom wanted."""
    lams = penalty_grid(design, _TUNING_STEP, _TUNING_SIZE)
    return (lams[first : first + _STRETCH + 1] for first in range(0, len(lams) - 1, _STRETCH))


def _size_difference(slopes: FloatArray) -> FloatArray:
    first, second = np.abs(slopes).reshape(2, -1)
    return np.asarray(first - second)


_DIFFERENCE = "W is the size of a column's lasso coefficient less that of its knockoff, at λ from"
STATISTICS: dict[str, tuple[Statistic, str]] = {
    "gcv": (gcv_statistic, f"{_DIFFERENCE} generalised cross-validation."),
    "cv": (cv_statistic, f"{_DIFFERENCE} {FOLDS}-fold cross-validation."),
    "entry": (
        entry_statistic,
        "W is the λ at which a column or its knockoff enters the lasso, negative for the knockoff.",
    ),
}
