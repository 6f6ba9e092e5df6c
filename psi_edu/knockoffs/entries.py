"""The penalty at which each column enters the lasso's path."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction
from psi_edu.design import Design
from psi_edu.design.build import build_design
from psi_edu.rules.objective import GRID_SIZE, Objective
from psi_edu.solvers.penalties import LASSO
from psi_edu.solvers.sample import Sample

if TYPE_CHECKING:
    from psi_edu.solvers.path import Path

_ENTRY_STEP = 0.93
_BLOCK_CELLS = 4_000_000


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
    objective, sample = plain_lasso(design)
    lams = penalty_grid(design, _ENTRY_STEP, 2 + int(np.log(depth) / np.log(_ENTRY_STEP)))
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


def plain_lasso(design: Design) -> tuple[Objective, Sample]:
    """The lasso's objective with no options, and the rows prepared for a path."""
    objective = Objective(design, LASSO, 1.0, np.ones(design.predictors.p), standardize=True)
    return objective, objective.sample(fits=GRID_SIZE)


def penalty_grid(design: Design, step: float, count: int) -> FloatArray:
    """A geometric grid, down from the smallest penalty that selects nothing."""
    scores = design.scores
    if not (design.gaussian or design.predictors.intercept):
        scores = (design.y - design.family.mean(np.zeros(1))) @ design.predictors.Z / len(design.y)
    return np.asarray((np.abs(scores).max() or 1.0) * step ** np.arange(count))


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
