"""Scenarios in which a response depends on predictors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_choice, check_count, check_finite, check_fraction, check_shape
from psi_edu.design import Design, Predictors
from psi_edu.design.build import build_predictors
from psi_edu.design.values import as_array, as_vector
from psi_edu.results import Truth
from psi_edu.simulate.scenarios.base import Scenario
from psi_edu.simulate.scenarios.designs import Independent
from psi_edu.solvers.families import FAMILIES, GAUSSIAN, Family

_LARGEST_LOG_COUNT = 40.0  # numpy draws counts as 64-bit integers


@dataclass(frozen=True, eq=False)
class _Regression(Scenario):
    X: Any
    beta: Any
    _: KW_ONLY
    baseline: float = 0.0
    intercept: bool = True

    @property
    @abstractmethod
    def _family(self) -> Family: ...

    @abstractmethod
    def _respond(self, X: FloatArray, mean: FloatArray, rng: np.random.Generator) -> FloatArray: ...

    def __post_init__(self) -> None:
        check_finite(self.baseline, "baseline")
        # Drawing once reports a bad argument here, and not in every replication.
        self.draw(np.random.default_rng(0))

    @cached_property
    def _predictors(self) -> Predictors:
        if isinstance(self.X, Predictors):
            return self.X
        X = self.X.draw(0) if isinstance(self.X, Independent) else self.X
        return build_predictors(X, intercept=self.intercept)

    @property
    def names(self) -> Sequence[Hashable]:
        return self._predictors.columns

    @cached_property
    def _truth(self) -> Truth:
        beta = _slopes(self.beta, self._predictors.columns)
        return self._truth_for(self._predictors.X, beta)

    def _truth_for(self, X: FloatArray, beta: FloatArray) -> Truth:
        eta = self.baseline + X @ beta
        if self._family.name == "poisson" and eta.max() > _LARGEST_LOG_COUNT:
            raise ValueError(
                f"The expected count reaches exp({eta.max():.3g}), which is too large to draw. "
                "Give beta in the units of X, or lower baseline."
            )
        return Truth(beta, self._family.mean(eta))

    def draw(self, rng: np.random.Generator) -> tuple[Design, Truth]:
        predictors, truth = self._predictors, self._truth
        if isinstance(self.X, Independent):
            predictors = replace(predictors, X=self.X.draw(rng))
            truth = self._truth_for(predictors.X, truth.parameters)
        return Design(predictors, self._respond(predictors.X, truth.mean, rng), self._family), truth


def _slopes(beta: Any, columns: tuple[str, ...]) -> FloatArray:
    """One slope for each column, from a number, a full list, or a mapping of the nonzero ones."""
    if np.isscalar(beta):
        return np.full(len(columns), as_array(beta, "beta"))
    if isinstance(beta, pd.Series) and not isinstance(beta.index, pd.RangeIndex):
        beta = beta.to_dict()
    if isinstance(beta, Mapping):
        given = {str(name): slope for name, slope in beta.items()}
        if unknown := [name for name in given if name not in columns]:
            mend = " Give the constant as baseline=." if "Intercept" in unknown else ""
            raise ValueError(f"beta names {unknown}, which are not columns of X.{mend}")
        beta = [given.get(name, 0.0) for name in columns]
    slopes, _ = as_vector(beta, "beta")
    if len(slopes) != len(columns):
        raise ValueError(f"beta has {len(slopes)} slopes, but X has {len(columns)} columns.")
    return slopes


@dataclass(frozen=True, eq=False)
class Linear(_Regression):
    """The linear model ``y = baseline + X @ beta + sigma * errors``.

    Parameters
    ----------
    X : DataFrame, array_like or generated design
        Predictors to hold fixed; or `Independent`, `AR1` or `Equicorrelated`, to draw afresh.
    beta : array_like, mapping or float
        The slopes in the data's units: all of them, the nonzero ones by name, or one for all.
    sigma : float, array_like or callable
        The noise level. For unequal variances, one for each row, or a function of the matrix.
    errors : scipy distribution, optional
        The shape of the noise, such as ``scipy.stats.t(3)``, in place of the normal. It is
        shifted and scaled to mean 0 and variance 1.
    baseline : float
        The true constant.
    intercept : bool
        Whether the models that are fitted have a constant.

    Examples
    --------
    >>> from psi_edu.simulate.scenarios import AR1
    >>> world = Linear(AR1(100, 20, 0.5), {"x0": 1.0, "x5": -0.5}, sigma=2)
    >>> data, truth = world.draw(np.random.default_rng(1))
    >>> data.y.shape, truth.parameters[:6]
    ((100,), array([ 1. ,  0. ,  0. ,  0. ,  0. , -0.5]))
    """

    sigma: Any = 1.0
    _: KW_ONLY
    errors: Any = None

    @property
    def _family(self) -> Family:
        return GAUSSIAN

    @cached_property
    def _sigma(self) -> FloatArray:
        return _noise_levels(self.sigma, self._predictors.n)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        spread = self.errors.std() if hasattr(self.errors, "dist") else np.nan
        if np.ndim(spread) or not 0 < spread < np.inf:
            raise ValueError(
                "errors must be one frozen scipy distribution with a finite variance above 0, "
                f"such as scipy.stats.t(3), not {self.errors!r:.60}."
            )
        return self.errors.mean(), spread

    def _respond(self, X: FloatArray, mean: FloatArray, rng: np.random.Generator) -> FloatArray:
        sigma = _noise_levels(self.sigma(X), len(X)) if callable(self.sigma) else self._sigma
        if self.errors is None:
            return mean + sigma * rng.standard_normal(len(X))
        centre, spread = self._moments
        noise: FloatArray = self.errors.rvs(len(X), random_state=rng)
        return mean + sigma * (noise - centre) / spread


def _noise_levels(sigma: Any, n: int) -> FloatArray:
    levels = as_array(sigma, "sigma")
    if levels.shape not in ((), (n,)) or not (levels > 0).all():
        raise ValueError(f"sigma must be above 0: one number, or one for each of the {n} rows.")
    return levels


@dataclass(frozen=True, eq=False)
class Generalized(_Regression):
    """A logistic or Poisson model with linear predictor ``baseline + X @ beta``.

    Parameters
    ----------
    X, beta, baseline, intercept
        As in `Linear`.
    family : {"binomial", "poisson"}
        The law of the response.

    Examples
    --------
    >>> data, truth = Generalized(Independent(50, 2), 0, "binomial").draw(np.random.default_rng(1))
    >>> np.unique(data.y), np.unique(truth.mean)
    (array([0., 1.]), array([0.5]))
    """

    family: str = "binomial"

    @cached_property
    def _family(self) -> Family:
        check_choice(self.family, "family", ("binomial", "poisson"))
        return FAMILIES[self.family]

    def _respond(self, X: FloatArray, mean: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self._family.sample(mean, rng)


def buja(p: int = 10, *, n: int = 250, correlation: float = 0.35, signal: float = 1.7) -> Linear:
    r"""A design constructed so that choosing among p covariates ruins the interval for x0.

    With orthonormal :math:`e_0, \dots, e_p`, it has :math:`x_0 = e_0` and
    :math:`x_j = c\,e_0 + \sqrt{1 - c^2}\,e_j`. The slope of x0 is 0, and each covariate's slope is
    `signal` standard errors. The defaults were tuned to match the two coverages that Candès's
    Wald lecture reports for Buja's example, whose own design the lecture does not give.

    Examples
    --------
    >>> buja(3).names
    ('x0', 'x1', 'x2', 'x3')
    """
    c = check_fraction(correlation, "correlation")
    check_count(n, "n", minimum=check_count(p, "p") + 3)
    check_shape((n, p), "n times p")
    # Cosines of whole frequencies are orthonormal, and orthogonal to the intercept.
    e = np.sqrt(2 / n) * np.cos(np.outer(np.arange(n) + 0.5, np.arange(1, p + 2)) * np.pi / n)
    X = np.column_stack((e[:, 0], c * e[:, :1] + np.sqrt(1 - c * c) * e[:, 1:]))
    return Linear(X, [0.0] + [check_finite(signal, "signal") / np.sqrt(1 - c * c)] * p)
