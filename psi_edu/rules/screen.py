"""The columns most correlated with the response."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_count
from psi_edu.design import Design, Predictors
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.polyhedron import drop_rounding, slice_limits
from psi_edu.rules.base import Fit, Rule
from psi_edu.rules.events import Event, Line, Untraceable


@dataclass(frozen=True, repr=False)
class Screen(Rule):
    r"""Select the k columns with the largest marginal correlations with the response.

    Column j is ranked by :math:`|z_j^\top y|`, where :math:`z_j` is its standardised form. In a
    logistic or Poisson model that is the order of the score tests. Columns are selected singly,
    a constant one never is, and a tie goes to the earlier column.

    Parameters
    ----------
    k : int
        The number of columns to select.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.Screen(3), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['cyl', 'disp', 'wt']
    """

    k: int

    is_random = False

    def __post_init__(self) -> None:
        check_count(self.k, "k")

    def fit(self, design: Design, rng: np.random.Generator) -> Fit:
        varying, weight = _ranked_columns(design.predictors)
        if self.k >= len(varying):
            return Fit(active=varying, notes=(f"All {len(varying)} varying columns were kept.",))
        strength = weight * np.abs(design.scores[varying])
        return Fit(active=np.sort(varying[(-strength).argpartition(self.k)[: self.k]]))

    def event(self, design: Design, fit: Fit, on: str) -> Event:
        if not design.gaussian:
            raise Untraceable(f"{self!r} can be traced only with a Gaussian response.")
        description = "these columns having the largest correlations with the response"
        description += "." if on == "model" else ", and the signs of those correlations."
        return ScreenEvent(description=description, active=fit.active, same_signs=on == "signs")

    def size_bound(self, design: Design) -> int:
        return min(int(self.k), design.predictors.p)


def _ranked_columns(predictors: Predictors) -> tuple[IntArray, FloatArray]:
    """The columns that vary, and weights just below 1 so that rounding never breaks a tie."""

    def find() -> tuple[IntArray, FloatArray]:
        varying = (~predictors.constant).nonzero()[0]
        return varying, 1 - 1e-9 / max(predictors.p, 1) * varying

    return predictors.remember("screening", find)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScreenEvent(Event):
    """Each `active` column has a larger absolute score than each of the others."""

    active: IntArray
    same_signs: bool

    def trace(self, line: Line) -> IntervalUnion:
        varying, weight = _ranked_columns(line.design.predictors)
        rate = drop_rounding(line.score_rate, 10 * np.abs(line.score_rate).max(initial=0))
        lines = weight * np.array([line.design.scores, rate])[:, varying]  # heights and slopes
        chosen = np.isin(varying, self.active)
        winners, losers = lines[:, chosen], lines[:, ~chosen]
        # A slope's line leaves the other selected scores still, and only their weakest can lose.
        still = np.flatnonzero(winners[1] == 0)
        winners = np.delete(winners, still[np.argsort(np.abs(winners[0, still]))[1:]], axis=1)
        # A winner w stays ahead with the sign s while s w >= ±(every loser), and s w >= 0.
        rivals = np.hstack((losers, -losers, np.zeros((2, 1))))
        excluded = []
        for winner in winners.T:
            sign = 1 if winner[0] >= 0 else -1
            signs = np.array([sign] if self.same_signs else [sign, -sign])[:, None]
            ahead = slice_limits(signs * winner[0] - rivals[0], rivals[1] - signs * winner[1])
            excluded.append((~IntervalUnion.between(*ahead)).bounds)
        return ~IntervalUnion(np.vstack([np.empty((0, 2)), *excluded]))
