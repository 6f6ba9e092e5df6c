"""The first steps of least angle regression."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.linalg import solve

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_count
from psi_edu.design import Design
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.intervals import REAL_LINE
from psi_edu.progress import counter
from psi_edu.rules.base import Fit, Rule
from psi_edu.rules.candidates import columns_for
from psi_edu.rules.events import Event, Line

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, kw_only=True)
class LarsFit(Fit):
    """The columns in their order of `entries`, with their `signs`.

    `knots` has the λ at which each entered, and then the λ at which the next would. `turns` has the
    root mean square of the change that each made in the equiangular vector.
    """

    entries: IntArray
    signs: FloatArray
    knots: FloatArray
    turns: FloatArray

    def path(self, design: Design, step: int) -> FloatArray:
        """The slopes of all the standardised columns at the end of a step, counted from 1."""
        entered, slopes = self.entries[:step], np.zeros(design.predictors.p)
        Z = design.predictors.Z[:, entered]
        unexplained = design.scores[entered] - self.knots[step] * self.signs[:step]
        slopes[entered] = solve(Z.T @ Z / len(Z), unexplained, assume_a="pos") if step else 0
        return slopes

    def coefficients(self, design: Design) -> tuple[FloatArray, float]:
        slopes = self.path(design, len(self.entries)) / design.predictors.scale
        return slopes, design.y_center - float(design.predictors.center @ slopes)

    def history(self, design: Design) -> pd.DataFrame:
        table = {
            "move": [f"+{name}" for name in design.predictors.names(self.entries)],
            "sign": self.signs.astype(int),
            "lam": self.knots[:-1],
        }
        return pd.DataFrame(table, index=pd.RangeIndex(1, len(self.entries) + 1, name="step"))

    def plot(self, design: Design, ax: Axes, kind: str | None) -> None:
        from psi_edu.plots.steps import draw_knots, draw_steps

        if kind == "coef":
            return super().plot(design, ax, kind)
        if kind == "steps":
            return draw_steps(ax, list(self.history(design)["move"]), self.knots[:-1], "λ at entry")
        if kind not in (None, "path"):
            raise ValueError(f"Lars has the plots 'path', 'steps' and 'coef', not {kind!r}.")
        predictors = design.predictors
        path = np.array([self.path(design, step) for step in range(len(self.knots))])
        per_sd = (path * predictors.sd / predictors.scale)[:, self.entries]
        return draw_knots(ax, self.knots, per_sd, predictors.names(self.entries))


@dataclass(frozen=True, repr=False)
class Lars(Rule):
    r"""Select the first columns to enter the path of least angle regression.

    The slopes of the standardised columns :math:`z_j` move so that every column that has entered
    keeps :math:`z_j^\top r / n = \pm\lambda` with the residual r, while λ falls. A column enters
    when it reaches that bound, and never leaves. Until some slope crosses zero this is the lasso's
    path, with the same λ. The coefficients are those at which the next column would enter.

    Columns enter singly, and a constant or collinear one never does. The response is Gaussian.

    Parameters
    ----------
    steps : int
        The number of columns to select.
    progress : bool
        Show a bar once the path has taken two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Lars(3), "y ~ .", psi.datasets.load("diabetes"))
    >>> sel.history().round(2)  # doctest: +NORMALIZE_WHITESPACE
          move  sign    lam
    step
    1     +bmi     1  45.16
    2      +s5     1  42.30
    3      +bp     1  21.54
    """

    steps: int
    _: KW_ONLY
    progress: bool = True

    is_random = False

    def __post_init__(self) -> None:
        check_count(self.steps, "steps")

    def fit(self, design: Design, rng: np.random.Generator) -> LarsFit:
        from psi_edu.solvers.interrupts import finish
        from psi_edu.solvers.lars import run

        if not design.gaussian:
            raise ValueError("Lars is for a Gaussian response. Use psi.Lasso or psi.Stepwise.")
        predictors = design.predictors
        steps = min(int(self.steps), predictors.p, predictors.n - predictors.intercept)
        scores = np.array([design.scores, 0 * design.scores, ~predictors.constant])
        with counter("stepping", progress=self.progress, total=steps) as tick:
            log = finish(run(columns_for(predictors, steps), scores, steps), tick)
        entries, signs, knots, turns = log.T
        entered = entries[:-1].astype(np.intp)
        short = (f"The path ends after {len(entered)} steps.",) if len(entered) < self.steps else ()
        return LarsFit(
            active=np.sort(entered),
            lam=float(knots[-1]),
            notes=short,
            entries=entered,
            signs=signs[:-1].copy(),
            knots=np.minimum.accumulate(knots),  # tied knots can rise by rounding
            turns=np.abs(turns[:-1]),
        )

    def event(self, design: Design, fit: Fit, on: str) -> Event:
        assert isinstance(fit, LarsFit)
        if on == "model":
            description, signs = "these columns entering first, in any order.", np.empty(0)
        else:
            description, signs = (
                "these columns entering in this order, with their signs.",
                fit.signs,
            )
        return LarsEvent(description=description, entries=fit.entries, signs=signs)

    def size_bound(self, design: Design) -> int:
        return min(int(self.steps), design.predictors.p)


@dataclass(frozen=True, eq=False, kw_only=True)
class LarsEvent(Event):
    """The path begins with the `entries`: in their order, if their `signs` are given."""

    entries: IntArray
    signs: FloatArray

    def trace(self, line: Line) -> IntervalUnion:
        from psi_edu.solvers.lars import trace

        design, d = line.design, line.direction
        if not len(self.entries):
            return REAL_LINE
        columns = columns_for(design.predictors, len(self.entries))
        unit = float(np.linalg.norm(design.centered) / np.linalg.norm(d)) if d.any() else 1.0
        pieces = []
        for side in (-1, 1):
            scores = np.array([design.scores, side * line.score_rate, ~design.predictors.constant])
            ends = side * trace(columns, scores, self.entries, self.signs, unit)
            pieces.append(ends.reshape(-1, 2)[:, ::side])
        return IntervalUnion(np.vstack(pieces))
