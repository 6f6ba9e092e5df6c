"""Rules that select by minimising a penalised loss.

λ has one meaning throughout: the objective is loss/n + λ·penalty, where the loss is RSS/2 or the
negative log-likelihood, the intercept is free, and the columns are standardised with divisor n.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_flag, check_positive
from psi_edu.design import Design, Predictors
from psi_edu.rules.base import Fit, Rule
from psi_edu.rules.cross_validation import CV, Curve
from psi_edu.rules.cv_event import CVEvent
from psi_edu.rules.events import Event
from psi_edu.rules.lasso_event import LassoEvent
from psi_edu.rules.objective import GRID_SIZE, Objective
from psi_edu.rules.penalized_fit import PenalizedFit
from psi_edu.solvers.penalties import LASSO, Penalty
from psi_edu.solvers.sample import Sample

__all__ = ["MCP", "SCAD", "ElasticNet", "Lasso", "Penalized", "Ridge"]


@dataclass(frozen=True, repr=False)
class Penalized(Rule):
    """What the penalised rules share. `Lasso` describes the arguments."""

    lam: float | CV = field(default_factory=CV)
    _: KW_ONLY
    standardize: bool = True
    penalty_factor: Iterable[float] | Mapping[Hashable, float] | None = field(
        default=None, hash=False
    )

    def __post_init__(self) -> None:
        if not isinstance(self.lam, CV):
            object.__setattr__(self, "lam", check_positive(self.lam, "lam, unless it is a CV,"))
        check_flag(self.standardize, "standardize")
        object.__setattr__(self, "penalty_factor", _checked_factors(self.penalty_factor))

    @property
    def is_random(self) -> bool:  # type: ignore[override]
        """Only folds are drawn at random."""
        return isinstance(self.lam, CV)

    @abstractmethod
    def _shape(self) -> tuple[Penalty, float]:
        """The penalty, and the share of λ that it gets. The rest goes to a ridge penalty."""

    def fit(self, design: Design, rng: np.random.Generator) -> PenalizedFit:
        return self._fit(design, None, rng)

    def fit_resample(
        self, design: Design, rows: IntArray, rng: np.random.Generator
    ) -> PenalizedFit:
        return self._fit(design, rows, rng)

    def _fit(self, whole: Design, rows: IntArray | None, rng: np.random.Generator) -> PenalizedFit:
        design = whole if rows is None else whole.take(rows)
        factors = self._factors(design.predictors)
        objective = Objective(design, *self._shape(), factors, self.standardize)
        if not isinstance(self.lam, CV):
            return self._fit_at(objective, objective.sample(fits=1), self.lam, None)
        sample = objective.sample(fits=GRID_SIZE)
        curve = self.lam.run(objective, sample, self.lam.assign(whole, rows, rng))
        return self._fit_at(objective, sample, float(curve.lams[curve.chosen]), curve)

    def _fit_at(
        self, objective: Objective, sample: Sample, lam: float, curve: Curve | None
    ) -> PenalizedFit:
        design, predictors = objective.design, objective.design.predictors
        lams = objective.approach(sample, lam, None if curve is None else curve.lams)
        weights = objective.weights(sample)
        path = objective.solve(sample, lams, weights, reported=lam).require(lams)
        slopes = np.zeros(predictors.p)
        slopes[path.columns] = path.coefs[-1]
        slopes /= predictors.scale
        level = float(path.intercepts[-1]) + (design.y_center if design.gaussian else 0.0)
        return PenalizedFit(
            active=_active(slopes, weights.l1, predictors),
            slopes=slopes,
            intercept=level - float(predictors.center.dot(slopes)),
            lam=lam,
            notes=self._notes(predictors.intercept, curve),
            l1=lam * weights.l1,
            l2=lam * weights.l2,
            penalty=objective.penalty,
            l1_ratio=objective.l1_ratio,
            factors=objective.factors,
            standardize=self.standardize,
            curve=curve,
        )

    def _factors(self, predictors: Predictors) -> FloatArray:
        factors = np.empty(predictors.p)
        factors.fill(1)
        if self.penalty_factor is None:
            return factors
        if isinstance(self.penalty_factor, Mapping):
            for name, factor in self.penalty_factor.items():
                factors[predictors.locate([name], "penalty_factor")] = factor
        elif len(factors := np.array(self.penalty_factor)) != predictors.p:
            raise ValueError(
                f"penalty_factor has {len(factors)} values for {predictors.p} columns. Give one "
                "for each column, a factor's indicators included, or a dict by name."
            )
        if not factors.any():
            raise ValueError("penalty_factor is 0 for every column. To keep all, use psi.Fixed.")
        # Nothing tells unpenalised columns apart if they are collinear, so this may raise.
        predictors.projection(((factors == 0) & ~predictors.constant).nonzero()[0])
        return factors / float(factors.mean())

    def _notes(self, intercept: bool, curve: Curve | None) -> tuple[str, ...]:
        spread = "standard deviation 1 (divisor n)" if intercept else "mean square 1"
        columns = f"scaled to {spread}" if self.standardize else "as given, without scaling"
        notes = [f"The penalty acts on columns {columns}; coefficients are in the data's units."]
        if self.penalty_factor is not None:
            notes.append("The penalty factors were rescaled to average 1.")
        if curve is not None and isinstance(self.lam, CV):
            how = "has" if curve.choose == "min" else "is the largest within one standard error of"
            notes.append(
                f"Of {len(curve.lams)} penalties, λ {how} the least error in "
                f"{curve.folds.max() + 1}-fold cross-validation."
            )
            if not curve.given_grid and len(curve.lams) != (self.lam.grid or GRID_SIZE):
                notes.append("The grid ends early: below it, a fold's fit did not converge.")
            if 0 < curve.best == len(curve.lams) - 1:
                notes.append("The error is least at the smallest λ that was tried.")
        return tuple(notes)


@dataclass(frozen=True, repr=False)
class _Traceable(Penalized):
    def event(self, design: Design, fit: Fit, on: str) -> Event:
        assert isinstance(fit, PenalizedFit)
        if fit.curve is None:
            return LassoEvent.observed(design, fit.slopes, fit.l1, fit.l2, on)
        return CVEvent.observed(design, fit, on)


@dataclass(frozen=True, repr=False)
class Lasso(_Traceable):
    """Select the columns whose slopes are not zero at the minimum of loss/n + λ Σ ∣b_j∣.

    The loss is RSS/2 or the negative log-likelihood, and the intercept is free. This is glmnet's
    λ. The fit meets the conditions for a minimum to about ten digits, and its zeros are exact.

    Parameters
    ----------
    lam : float or CV
        The penalty λ, or how to choose it. The default is ``CV(10)``.
    standardize : bool
        Whether the penalty acts on columns scaled to standard deviation 1, with divisor n.
        Coefficients come back in the data's units either way.
    penalty_factor : sequence or dict, optional
        A multiplier of λ for each column, or for some terms or columns by name, the rest having
        1. A factor of 0 keeps a column in the model, unshrunk. As in glmnet, the factors are
        rescaled to average 1, so only their ratios matter.

    Examples
    --------
    >>> import psi_edu as psi
    >>> cars = psi.datasets.load("mtcars")
    >>> psi.select(psi.Lasso(1.5), "mpg ~ .", cars).coef.round(3).to_dict()
    {'Intercept': 33.592, 'cyl': -0.834, 'hp': -0.006, 'wt': -2.309}
    >>> psi.select(psi.Lasso(1.5, penalty_factor={"qsec": 0}), "mpg ~ .", cars).selected
    ['wt', 'qsec', 'am']
    """

    def _shape(self) -> tuple[Penalty, float]:
        return LASSO, 1.0


@dataclass(frozen=True, repr=False, kw_only=True)
class ElasticNet(_Traceable):
    """Select by the minimum of loss/n + λ Σ (a ∣b_j∣ + (1 − a) b_j² / (2 s)), with a = `l1_ratio`.

    The squares make correlated columns enter together. As in glmnet, s is the standard deviation
    of a Gaussian response (divisor n), and 1 in the other families. The other arguments are those
    of `Lasso`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.ElasticNet(6.0), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['cyl', 'disp', 'hp', 'wt']
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _is_weight(self.l1_ratio) or self.l1_ratio > 1:
            raise ValueError(f"l1_ratio must be a number from 0 to 1, not {self.l1_ratio!r}.")

    def _shape(self) -> tuple[Penalty, float]:
        return LASSO, self.l1_ratio


@dataclass(frozen=True, repr=False)
class Ridge(Penalized):
    """Shrink every slope and drop none, by the minimum of loss/n + λ Σ b_j² / (2 s).

    This is `ElasticNet` with ``l1_ratio=0``, which says what s is. The arguments are those of
    `Lasso`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Ridge(3.0), "mpg ~ wt + hp", psi.datasets.load("mtcars"))
    >>> sel.coef.round(3).to_dict()
    {'Intercept': 32.886, 'wt': -2.672, 'hp': -0.029}
    """

    def _shape(self) -> tuple[Penalty, float]:
        return LASSO, 0.0


@dataclass(frozen=True, repr=False, kw_only=True)
class MCP(Penalized):
    """Select with the minimax concave penalty, whose derivative at t = ∣b∣ is max(λ − t/γ, 0).

    It starts like the lasso and flattens, so slopes beyond γλ are not shrunk. The objective may
    have several local minima. The one reported is reached by lowering λ along the grid from the
    empty model. For a binomial or Poisson response the derivative is taken at v_j ∣b_j∣, where
    v_j is the curvature of the loss along column j, so that γ keeps its meaning; ncvreg does the
    same. `gamma` must exceed 1, and the other arguments are those of `Lasso`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.MCP(0.73), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['wt', 'qsec']
    """

    gamma: float = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_gamma(self.gamma, 1)

    def _shape(self) -> tuple[Penalty, float]:
        return Penalty.mcp(self.gamma), 1.0


@dataclass(frozen=True, repr=False, kw_only=True)
class SCAD(Penalized):
    """Select with the SCAD penalty, whose derivative at t = ∣b∣ is min(λ, (γλ − t)₊ / (γ − 1)).

    It is the lasso up to t = λ and flat beyond γλ. `gamma` must exceed 2. What `MCP` says of local
    minima and of the other families holds here too.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.SCAD(1.5), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['wt', 'qsec']
    """

    gamma: float = 3.7

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_gamma(self.gamma, 2)

    def _shape(self) -> tuple[Penalty, float]:
        return Penalty.scad(self.gamma), 1.0


def _active(slopes: FloatArray, l1: FloatArray, predictors: Predictors) -> IntArray:
    """The columns with a slope, and any that nothing could have dropped."""
    if np.count_nonzero(l1) < len(l1):
        slopes = np.where(l1, slopes, ~predictors.constant)
    return slopes.nonzero()[0]


def _is_weight(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _check_gamma(gamma: float, floor: int) -> None:
    if not _is_weight(gamma) or gamma <= floor:
        raise ValueError(f"gamma must be a finite number above {floor}, not {gamma!r}.")


def _checked_factors(given: object) -> tuple[float, ...] | dict[Hashable, float] | None:
    if given is None:
        return None
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if isinstance(given, Iterable):
        values = list(given.values() if isinstance(given, Mapping) else given)
        if all(map(_is_weight, values)):
            factors = tuple(map(float, values))
            return dict(zip(given, factors, strict=True)) if isinstance(given, Mapping) else factors
    raise ValueError(
        "penalty_factor must hold a finite number, 0 or more, for each column, or be a dict of "
        f"such numbers by name, not {given!r:.60}. To exclude a column, leave it out of the data."
    )
