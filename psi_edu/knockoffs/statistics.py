"""Knockoff statistics: how far each column beats its knockoff."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction
from psi_edu.design import Design, Predictors
from psi_edu.design.build import build_design
from psi_edu.design.values import as_array
from psi_edu.knockoffs.construction import rotate_rows
from psi_edu.rules.cross_validation import CV
from psi_edu.rules.objective import GRID_SIZE, Objective
from psi_edu.rules.penalized import Lasso
from psi_edu.solvers.penalties import LASSO
from psi_edu.solvers.sample import Sample

if TYPE_CHECKING:
    from psi_edu.solvers.path import Path

# A function of the regression on all 2p columns, which compares column j with column p + j.
Statistic: TypeAlias = Callable[[Design, np.random.Generator], FloatArray]
FOLDS = 5
_ENTRY_STEP, _TUNING_STEP, _STRETCH, _TUNING_SIZE = 0.93, 0.8, 14, 57
_BLOCK_CELLS = 4_000_000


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
    objective, sample = _lasso(design)
    free = len(design.y) - design.predictors.intercept
    grid = _penalties(design, _TUNING_STEP, _TUNING_SIZE)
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


def entry_points(
    X: Any, y: Any, *, family: str = "gaussian", depth: float = 1e-3
) -> pd.Series[float]:
    """The largest penalty at which each column's lasso coefficient is not zero.

    The lasso is solved on a grid whose steps are 7%, and each entry is interpolated within its
    step. That is exact for orthogonal columns, and leaves no ties.

    Parameters
    ----------
    X, y, family
        A regression, as `psi_edu.select` takes it.
    depth : float
        How far to follow the path, as a share of the first entry. Later columns get 0.

    Examples
    --------
    >>> import psi_edu as psi
    >>> cars = psi.datasets.load("mtcars")
    >>> entry_points(cars[["wt", "hp", "qsec"]], cars["mpg"]).round(1).to_dict()
    {'wt': 5.1, 'hp': 3.6, 'qsec': 0.7}
    """
    design = build_design(X=X, y=y, family=family)
    entries = lasso_entries(design, check_fraction(depth, "depth"))
    return pd.Series(entries, pd.Index(design.predictors.columns, name="term"), name="entry")


def lasso_entries(design: Design, depth: float) -> FloatArray:
    """`entry_points` for data that are already checked."""
    objective, sample = _lasso(design)
    lams = _penalties(design, _ENTRY_STEP, 2 + int(np.log(depth) / np.log(_ENTRY_STEP)))
    path = objective.solve(sample, lams, objective.weights(sample)).require(lams)
    entered = path.coefs.any(axis=0)
    columns, step = path.columns[entered], (path.coefs[:, entered] != 0).argmax(axis=0).clip(1)
    # How far a column fell short of the penalty before its step, and how far past it went.
    short = (lams[step - 1] - np.abs(_gradients(path, sample)[columns, step - 1])).clip(0)
    curvature = 1.0 if design.gaussian else design.family.variance(design.y.mean())
    past = curvature * np.abs(path.slopes[step, columns])
    entries = np.zeros(path.p)
    entries[columns] = (past * lams[step - 1] + short * lams[step]) / (short + past)
    return entries


def _lasso(design: Design) -> tuple[Objective, Sample]:
    objective = Objective(design, LASSO, 1.0, np.ones(design.predictors.p), standardize=True)
    return objective, objective.sample(fits=GRID_SIZE)


def _penalties(design: Design, step: float, count: int) -> FloatArray:
    """A geometric grid, down from the smallest penalty that selects nothing."""
    scores = design.scores
    if not (design.gaussian or design.predictors.intercept):
        scores = (design.y - design.family.mean(np.zeros(1))) @ design.predictors.Z / len(design.y)
    return np.asarray((np.abs(scores).max() or 1.0) * step ** np.arange(count))


def _stretches(design: Design) -> Iterator[FloatArray]:
    """The grid for tuning, in overlapping parts: small penalties are slow and seldom wanted."""
    lams = _penalties(design, _TUNING_STEP, _TUNING_SIZE)
    return (lams[first : first + _STRETCH + 1] for first in range(0, len(lams) - 1, _STRETCH))


def _size_difference(slopes: FloatArray) -> FloatArray:
    first, second = np.abs(slopes).reshape(2, -1)
    return np.asarray(first - second)


def _gradients(path: Path, sample: Sample) -> FloatArray:
    """Each column's mean product with the residual at each penalty."""
    if sample.gram is not None:
        return sample.scores[:, None] - sample.gram @ path.slopes.T
    count = 1 + len(path.lams) * len(sample.y) // _BLOCK_CELLS
    blocks = []
    for part in np.array_split(np.arange(len(path.lams)), count):
        fitted = sample.family.mean(path.intercepts[part] + sample.Z @ path.slopes[part].T)
        blocks.append(sample.products(sample.y[:, None] - fitted))
    return np.hstack(blocks)


_DIFFERENCE = "W is the size of a column's lasso coefficient less that of its knockoff, at λ from"
STATISTICS: dict[str, tuple[Statistic, str]] = {
    "gcv": (gcv_statistic, f"{_DIFFERENCE} generalised cross-validation."),
    "cv": (cv_statistic, f"{_DIFFERENCE} {FOLDS}-fold cross-validation."),
    "entry": (
        entry_statistic,
        "W is the λ at which a column or its knockoff enters the lasso, negative for the knockoff.",
    ),
}
