"""Choosing the penalty by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Number
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_choice, check_count, check_positive
from psi_edu.design import Design
from psi_edu.progress import track
from psi_edu.rules.base import ShortRepr
from psi_edu.rules.objective import GRID_SIZE, Objective
from psi_edu.solvers.sample import Sample

if TYPE_CHECKING:
    from psi_edu.solvers.path import Path

# A held-out probability counts as lying between 1e-5 and 1 − 1e-5, so that one confident mistake
# cannot decide the curve.
_LARGEST_LOGIT = math.log((1 - 1e-5) / 1e-5)
_BLOCK_ROWS = 1024
_MOST_PENALTIES = 10_000


@dataclass(frozen=True, repr=False)
class CV(ShortRepr):
    """Choose λ by K-fold cross-validation. Give it to a penalised rule in place of a number.

    Each fold in turn is held out, and the rule is fitted to the other rows at every λ of the
    grid. Those rows are treated as a data set of their own, and so are standardised afresh. The
    error at λ is the mean held-out squared error, or deviance. With fold means e_k and fold
    sizes n_k, its standard error is ``sqrt(Σ n_k (e_k − error)² / (n (K − 1)))``. That is glmnet's
    formula, and it serves MCP and SCAD too, where ncvreg uses the spread of the n single losses.

    Parameters
    ----------
    folds : int or sequence
        The number of folds, drawn at random from `rng` and balanced across a binary outcome; with
        more folds than rows, each row is one. Or a fold label for each row, counted after any
        rows with missing values have been dropped.
    choose : {"min", "1se"}
        The λ with the least error, or the largest within one standard error of that least error.
    grid : int or sequence of float, optional
        The penalties to try, or how many (100 by default). They are then evenly spaced in log λ,
        from the smallest that selects nothing down to 1e-4 times that, or 0.01 times if p > n.
        MCP and SCAD stop at 0.001 or 0.05 times. Ridge has three more powers of ten at the top.
    progress : bool
        Whether to show a bar once the folds have taken two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> rule = psi.Lasso(psi.CV([row % 4 for row in range(32)], choose="1se"))
    >>> psi.select(rule, "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['cyl', 'hp', 'wt']
    """

    folds: int | Iterable[Hashable] = 10
    choose: str = "min"
    grid: int | Iterable[float] | None = None
    _: KW_ONLY
    progress: bool = True

    def __post_init__(self) -> None:
        check_choice(self.choose, "choose", ("min", "1se"))
        if isinstance(self.folds, (Number, str)) or not isinstance(self.folds, Iterable):
            object.__setattr__(self, "folds", check_count(self.folds, "folds", minimum=2))
        else:
            object.__setattr__(self, "folds", _checked_labels(self.folds))
        if isinstance(self.grid, Iterable) and not isinstance(self.grid, str):
            values = {check_positive(lam, "Each penalty in grid") for lam in self.grid}
            if not values:
                raise ValueError("grid is empty. Give some penalties, or how many to try.")
            object.__setattr__(self, "grid", tuple(sorted(values, reverse=True)))
        elif self.grid is not None:
            name = "grid, unless it lists the penalties,"
            size = check_count(self.grid, name, minimum=2)
            if size > _MOST_PENALTIES:
                raise ValueError(
                    f"grid asks for {size:,} penalties, whose fits are too many to hold. Keep it "
                    f"to {_MOST_PENALTIES:,} or fewer."
                )
            object.__setattr__(self, "grid", size)

    def assign(self, design: Design, rows: IntArray | None, rng: np.random.Generator) -> IntArray:
        """The fold, from 0 up, of each of `rows` (None for all). Copies of a row share a fold."""
        n = len(design.y)
        if not isinstance(self.folds, int):
            labels = np.fromiter(self.folds, object)
            if len(labels) != n:
                raise ValueError(
                    f"folds has {len(labels)} labels, but there are {n} complete rows. Give one "
                    "label for each row, after dropping any with missing values."
                )
            return pd.factorize(labels if rows is None else labels[rows])[0]
        dealt = rng.permutation(n if rows is None else np.unique(rows))
        if design.family.name == "binomial":
            dealt = dealt[np.argsort(design.y[dealt], kind="stable")]
        folds = np.empty(n, np.intp)
        folds[dealt] = np.arange(len(dealt)) % self.folds
        return folds if rows is None else folds[rows]

    def run(self, objective: Objective, sample: Sample, folds: IntArray) -> Curve:
        """Cross-validate the objective with these folds."""
        grid, given = self.grid or GRID_SIZE, isinstance(self.grid, Iterable)
        lams = objective.grid(sample, grid) if isinstance(grid, int) else np.array(grid)
        sizes, means = np.bincount(folds), []
        splits = split(objective.design, sample, folds)
        for out, fold in track(
            splits, "Cross-validating", progress=self.progress, total=len(sizes)
        ):
            path = objective.solve(fold, lams, objective.weights(fold))
            # Near a perfect fit MCP and SCAD may find no stable solution. Their grid ends there.
            if given or objective.penalty.convex or not len(path.lams):
                path.require(lams)
            lams = path.lams
            means.append(held_out_loss(path, fold, out, sample.y) / len(out))
        error, std_error = summarize(np.array([mean[: len(lams)] for mean in means]), sizes)
        return Curve(folds, lams, error, std_error, self.choose, given)


@dataclass(frozen=True, eq=False)
class Curve:
    """The cross-validated `error` at each of `lams`, and each row's fold."""

    folds: IntArray
    lams: FloatArray
    error: FloatArray
    std_error: FloatArray
    choose: str
    given_grid: bool

    @property
    def best(self) -> int:
        """The position of the largest λ with the least error."""
        return int(self.error.argmin())

    @property
    def simplest(self) -> int:
        """The position of the largest λ within one standard error of the least error."""
        return int((self.error <= self.error[self.best] + self.std_error[self.best]).argmax())

    @property
    def chosen(self) -> int:
        """The position of the λ that the rule uses."""
        return self.best if self.choose == "min" else self.simplest


@np.errstate(over="ignore")
def held_out_loss(path: Path, fold: Sample, out: IntArray, y: FloatArray) -> FloatArray:
    """The total squared error or deviance on the rows `out`, at each λ of a fold's path."""
    total = np.zeros(len(path.lams))
    for first in range(0, len(out), _BLOCK_ROWS):
        rows = out[first : first + _BLOCK_ROWS]
        eta = path.predict(fold, rows)
        if fold.family.name == "binomial":
            eta = eta.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
        total += fold.family.deviance(y[rows], eta).sum(axis=1)
    return total


@np.errstate(over="ignore", invalid="ignore")
def summarize(means: FloatArray, sizes: IntArray) -> tuple[FloatArray, FloatArray]:
    """The error and its standard error at each λ, from a row of mean losses for each fold."""
    shares = (sizes / sizes.sum())[:, None]
    error = (shares * means).sum(axis=0)
    return error, np.sqrt((shares * (means - error) ** 2).sum(axis=0) / (len(sizes) - 1))


def split(design: Design, sample: Sample, folds: IntArray) -> Iterator[tuple[IntArray, Sample]]:
    """For each fold, its rows and the sample made of all the others."""
    varying = np.where(design.predictors.constant, 0.0, 1.0)
    for label in range(folds.max() + 1):
        out = (folds == label).nonzero()[0]
        if len(folds) - len(out) < 2:
            raise ValueError(
                "Holding out a fold leaves fewer than two rows to fit. Use more folds or more "
                "rows, or give lam a number."
            )
        fold = sample.without(out, varying)
        if not sample.gaussian and fold.intercept and fold.family.variance(fold.y.mean()) == 0:
            raise ValueError(
                f"The response {design.response!r} is constant once a fold is held out, so it is "
                "too rare to cross-validate. Change folds, or give lam a number."
            )
        yield out, fold


def _checked_labels(folds: Iterable[Hashable]) -> tuple[Hashable, ...]:
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in folds)
    if not all(map(pd.api.types.is_scalar, labels)) or any(map(pd.isna, labels)):
        raise ValueError("folds must be a number, or one label for each row with none missing.")
    if len(set(labels)) < 2:
        raise ValueError("folds must have at least two different labels.")
    return labels
