"""A regression problem, and its unpenalised fits."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.design.predictors import Predictors
from psi_edu.design.projection import RANK_TOLERANCE, RankError
from psi_edu.solvers.families import GAUSSIAN, Family
from psi_edu.solvers.glm import SeparationError, fit_glm


@dataclass(frozen=True, eq=False)
class Refit:
    """The unpenalised fit of one model, in the data's own units.

    `unit_errors` are the slopes' standard errors if σ were 1, as it is outside the Gaussian
    family. `deviance` is the residual sum of squares in that family, on `df` degrees of freedom.
    """

    slopes: FloatArray
    intercept: float
    unit_errors: FloatArray
    deviance: float
    df: int


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Predictors with a response: what every rule selects from.

    `notes` tells the reader what was done to the data, such as which rows were dropped.
    """

    predictors: Predictors
    y: FloatArray
    family: Family = GAUSSIAN
    response: str = "y"
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Design({self.response!r} on {self.predictors!r}, {self.family.name})"

    @property
    def gaussian(self) -> bool:
        """Whether the family is Gaussian."""
        return self.family.name == "gaussian"

    @cached_property
    def y_center(self) -> float:
        """The mean response, or zero in a model without an intercept."""
        return float(self.y.sum()) / len(self.y) if self.predictors.intercept else 0.0

    @cached_property
    def centered(self) -> FloatArray:
        """The response less `y_center`."""
        return self.y - self.y_center

    @cached_property
    def scores(self) -> FloatArray:
        """``Z.T @ y / n``: all that the lasso and its kin see of a Gaussian response."""
        return self.predictors.products(self.centered) / len(self.y)

    def with_response(self, y: FloatArray) -> Design:
        """The same predictors, and all that is known about them, with another response."""
        return Design(self.predictors, y, self.family, self.response, self.notes)

    def take(self, rows: IntArray) -> Design:
        """The same problem on these rows, which may repeat."""
        predictors = self.predictors.take(rows)
        return Design(predictors, self.y[rows], self.family, self.response, self.notes)

    def refit(self, model: IntArray) -> Refit:
        """Maximum likelihood on the columns at the positions `model`."""
        predictors = self.predictors
        projection = predictors.projection(model)
        if self.gaussian:
            slopes, deviance = projection.fit(self.centered)
            constant, unit_errors = self.y_center, projection.unit_errors
        else:
            slopes, constant, unit_errors, deviance = self._fit_likelihood(projection.model)
        intercept = constant - float(predictors.center[projection.model].dot(slopes))
        df = len(self.y) - len(slopes) - predictors.intercept
        return Refit(slopes, intercept, unit_errors, deviance, df)

    def refit_adding(self, model: IntArray, added: IntArray) -> FloatArray:
        """Add each column of `added` to `model` in turn, and fit.

        The three rows of the answer hold its slope, that slope's unit error, and the deviance.
        They are NaN for a column whose slope cannot be estimated.
        """
        if self.gaussian:
            return self._add_by_projection(model, added)
        answers = np.full((3, len(added)), np.nan)
        for place, column in enumerate(added):
            with suppress(RankError, SeparationError):
                fit = self.refit(np.append(model, column))
                answers[:, place] = fit.slopes[-1], fit.unit_errors[-1], fit.deviance
        return answers

    def _add_by_projection(self, model: IntArray, added: IntArray) -> FloatArray:
        # The slope of an added column is that of y on the part of it that the model leaves.
        Z, inverse = self.predictors.Z, self.predictors.projection(model).inverse
        left = np.column_stack((Z[:, added], self.centered))
        left -= Z[:, model] @ (inverse @ (Z[:, model].T @ left))
        columns, residual = left[:, :-1], left[:, -1]
        squares = np.einsum("ij,ij->j", columns, columns)
        squares[squares <= RANK_TOLERANCE**2 * len(Z)] = np.nan
        slopes, scale = residual @ columns / squares, self.predictors.scale[added]
        deviance = np.maximum(residual @ residual - slopes**2 * squares, 0)
        return np.array([slopes / scale, 1 / np.sqrt(squares) / scale, deviance])

    def _fit_likelihood(self, model: IntArray) -> tuple[FloatArray, float, FloatArray, float]:
        predictors, size = self.predictors, len(model)
        X = np.hstack((predictors.Z[:, model], np.ones((len(self.y), int(predictors.intercept)))))
        start = np.zeros(X.shape[1])
        start[size:] = self.family.link(np.asarray((self.y.sum() + 0.5) / (len(self.y) + 1)))
        try:
            fit = fit_glm(X, self.y, self.family, start)
        except SeparationError as error:
            raise SeparationError(self._describe_separation(model, error)) from None
        scale = predictors.scale[model]
        unit_errors = np.sqrt(fit.covariance.diagonal()[:size]) / scale
        return fit.coef[:size] / scale, float(fit.coef[size:].sum()), unit_errors, fit.deviance

    def _describe_separation(self, model: IntArray, error: SeparationError) -> str:
        if np.ptp(self.y) == 0 or error.direction is None:
            return f"The response {self.response!r} is constant on these rows."
        drift = np.abs(error.direction[: len(model)])
        names = self.predictors.names(model[~(drift < 0.05 * drift.max())])
        return (
            f"Separation: {', '.join(map(repr, names))} can predict {self.response!r} perfectly "
            "on some rows, so no finite estimate exists. Remove a column or merge rare levels."
        )
