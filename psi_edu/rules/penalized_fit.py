"""What a penalised rule found, with its path and its pictures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_choice
from psi_edu.design import Design
from psi_edu.rules.base import Fit
from psi_edu.rules.cross_validation import Curve
from psi_edu.rules.objective import GRID_SIZE, Objective
from psi_edu.solvers.penalties import Penalty

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalizedFit(Fit):
    """The minimum of a penalised loss.

    Attributes
    ----------
    l1, l2 : ndarray
        On the standardised columns ``Predictors.Z``, the lasso and elastic net minimise
        loss/n + Σ l1_j |b_j| + ½ Σ l2_j b_j². For MCP and SCAD, `l1` is each column's own λ.
    penalty : Penalty
        The shape that stands in for |b|.
    l1_ratio, factors, standardize
        How the weights are made, on these rows or on a fold's: see `objective`.
    curve : Curve, optional
        The folds, grid and errors, if λ was cross-validated.
    """

    slopes: FloatArray
    lam: float
    l1: FloatArray
    l2: FloatArray
    penalty: Penalty
    l1_ratio: float
    factors: FloatArray
    standardize: bool
    curve: Curve | None = None

    def objective(self, design: Design) -> Objective:
        """What was minimised, for any λ."""
        return Objective(design, self.penalty, self.l1_ratio, self.factors, self.standardize)

    def path(self, design: Design) -> pd.DataFrame:
        """The slopes in the data's units, a row for each λ of the grid.

        A fixed λ is shown among those of the default grid.
        """
        objective = self.objective(design)
        sample = objective.sample(fits=GRID_SIZE)
        if self.curve is None:
            grid = objective.grid(sample)
            above = grid[grid > self.lam]
            if not self.penalty.convex:
                above = objective.approach(sample, self.lam, grid)[:-1]
            lams = np.concatenate((above, [self.lam], grid[grid < self.lam]))
        else:
            lams = self.curve.lams
        path = objective.solve(sample, lams, objective.weights(sample), reported=np.inf)
        return pd.DataFrame(
            path.slopes / design.predictors.scale,
            index=pd.Index(path.lams, name="lam"),
            columns=pd.Index(design.predictors.columns, name="term"),
        )

    def history(self, design: Design) -> pd.DataFrame:
        """For each λ: the model's size, the columns that entered or left, and any CV error."""
        path = self.path(design)
        nonzero = (path.to_numpy() != 0).astype(int)
        changes, names = np.diff(nonzero, axis=0, prepend=0), path.columns.to_numpy()
        table = pd.DataFrame({"lam": path.index, "size": nonzero.sum(axis=1)})
        table["entered"] = [", ".join(names[change > 0]) for change in changes]
        table["left"] = [", ".join(names[change < 0]) for change in changes]
        if self.curve is not None:
            table["cv_error"] = self.curve.error[: len(table)]
            table["cv_std_error"] = self.curve.std_error[: len(table)]
        return table.assign(chosen=table["lam"] == self.lam).rename_axis("step")

    def plot(self, design: Design, ax: Axes, kind: str | None) -> None:
        from psi_edu.plots.paths import draw_cv_curve, draw_path

        check_choice(kind, "kind", (None, "path", "cv", "coef"))
        curve = self.curve
        if kind == "coef":
            super().plot(design, ax, kind)
        elif kind == "path" or (kind is None and curve is None):
            draw_path(ax, self.path(design) * design.predictors.sd, self.lam)
        elif curve is None:
            raise ValueError("kind='cv' needs a cross-validated rule, such as psi.Lasso(psi.CV()).")
        else:
            marks = {"min": curve.lams[curve.best], "1se": curve.lams[curve.simplest]}
            loss = "squared error" if design.gaussian else "deviance"
            draw_cv_curve(ax, curve.lams, curve.error, curve.std_error, marks, curve.choose, loss)
