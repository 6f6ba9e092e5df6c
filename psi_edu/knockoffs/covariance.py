"""Checking a covariance of the predictors before knockoffs are built on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh, lapack

from psi_edu.arrays import FloatArray
from psi_edu.design import Predictors
from psi_edu.design.projection import RankError
from psi_edu.design.values import Names, as_matrix, listing

MAX_COLUMNS = 5000
# A correlation matrix with an eigenvalue below this leaves too few digits to build on.
SINGULAR = 1e-8


def check_width(p: int) -> None:
    """Refuse a problem whose p × p matrices would exhaust time or memory."""
    if p > MAX_COLUMNS:
        raise ValueError(
            f"Knockoffs for {p} columns need several matrices of {8e-9 * p * p:.1f} GB each; the "
            f"limit is {MAX_COLUMNS} columns. Keep fewer, chosen without the response or on "
            "other rows."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Covariance:
    """A user's symmetric matrix with a positive diagonal, and its column names if it has any."""

    matrix: FloatArray
    names: Names

    @classmethod
    def of(cls, value: Any) -> Covariance:
        """Check an array or a DataFrame."""
        if isinstance(value, Covariance):
            return value
        matrix, names = as_matrix(value, "covariance")
        if matrix.shape[0] != matrix.shape[1] or not (matrix.diagonal() > 0).all():
            raise ValueError(
                "covariance must be square, with variances above 0 on its diagonal. This one has "
                f"the shape {matrix.shape} and a least variance of {matrix.diagonal().min():g}."
            )
        check_width(len(matrix))
        correlation, _ = split_covariance(matrix)
        if np.abs(correlation - correlation.T).max() > 1e-6:
            raise ValueError("covariance must be symmetric, with rows and columns in one order.")
        return cls((matrix + matrix.T) / 2, names)

    def __repr__(self) -> str:
        return f"<{len(self.matrix)} × {len(self.matrix)}>"

    def match(self, predictors: Predictors) -> FloatArray:
        """The matrix in the order of the predictors, provided that it could be theirs."""
        matrix, place = self.matrix, {name: j for j, name in enumerate(self.names or ())}
        absent = [repr(name) for name in predictors.columns if name not in place]
        if not absent:
            order = [place[name] for name in predictors.columns]
            matrix = matrix[np.ix_(order, order)]
        elif len(absent) < predictors.p:
            raise ValueError(f"covariance has no row and column for {listing(absent)}. Add them.")
        if len(matrix) != predictors.p:
            raise ValueError(
                f"covariance is {len(matrix)} × {len(matrix)}, but there are {predictors.p} "
                "columns, not counting constant ones. Give one row and column for each."
            )
        ratio = predictors.sd / np.sqrt(matrix.diagonal())
        # Chance moves the log of this ratio by about 1 / sqrt(2n), and further when n is tiny.
        limit = np.exp(0.3 + 6 / predictors.n**0.5 + 20 / predictors.n)
        if len(wrong := np.flatnonzero((ratio > limit) | (ratio < 1 / limit))):
            raise ValueError(
                f"Column {predictors.columns[wrong[0]]!r} has {ratio[wrong[0]]:.3g} times the "
                "standard deviation that covariance gives it. Give the covariance in the units of "
                "X, not a correlation matrix, or leave it out to have one estimated."
            )
        return matrix


def split_covariance(covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The correlation matrix and the standard deviations."""
    sd = np.sqrt(covariance.diagonal())
    return covariance / sd / sd[:, None], sd


def check_invertible(correlation: FloatArray, names: Sequence[str] | None, argument: str) -> None:
    """Refuse a matrix that is singular or nearly so, and name the columns at fault."""
    if not lapack.dpotrf(correlation - SINGULAR * np.eye(len(correlation)))[1]:
        return
    (smallest,), direction = eigh(correlation, subset_by_index=(0, 0))
    if smallest < -SINGULAR:
        raise ValueError(
            f"{argument} is not positive definite: as a correlation matrix it has the eigenvalue "
            f"{smallest:.2g}. Correct it, or leave it out to have one estimated."
        )
    weights = np.abs(direction[:, 0])
    involved = np.flatnonzero(weights > 0.05 * weights.max()).tolist()
    culprits = listing(repr(names[j]) if names else j for j in involved)
    raise RankError(
        f"In {argument}, the columns {culprits} are collinear or nearly so: the least eigenvalue "
        f"of the correlation matrix is {max(smallest, 0):.1g}. A knockoff of such a column would "
        "be a copy of it. Remove one of them."
    )
