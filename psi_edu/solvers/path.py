"""Penalised fits along a falling sequence of penalties, each started from the one before."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.descent import TOLERANCE
from psi_edu.solvers.penalties import LASSO, Penalty, Weights
from psi_edu.solvers.ridge import ridge_path, row_space
from psi_edu.solvers.sample import Sample
from psi_edu.solvers.working_set import LeastSquares, Likelihood

# How closely a likelihood's KKT conditions hold, as a share of the response's spread: along a
# path, and for a fit that is reported. Least squares is always solved to rounding.
_PATH_ACCURACY, _FULL_ACCURACY = 1e-6, 1e-13
_CANDIDATES = 96


class ConvergenceError(ValueError):
    """The solver stopped short of a minimum."""


@dataclass(frozen=True, eq=False)
class Path:
    """The fits at each of `lams`, on the scale of the standardised columns.

    `coefs` has a row for each λ, and holds the slopes of `columns`. The rest of the `p` are zero.
    """

    lams: FloatArray
    intercepts: FloatArray
    columns: IntArray
    coefs: FloatArray
    p: int

    @cached_property
    def slopes(self) -> FloatArray:
        """A row of all p slopes for each λ."""
        slopes = np.zeros((len(self.lams), self.p))
        slopes[:, self.columns] = self.coefs
        return slopes

    def predict(self, sample: Sample, rows: IntArray | None = None) -> FloatArray:
        """A row of linear predictors for each λ, on the sample's own rows or on the given ones."""
        used = self.coefs.any(axis=0)
        columns = sample.columns(self.columns[used], rows)
        return self.intercepts[:, None] + self.coefs[:, used] @ columns

    def head(self, count: int) -> Path:
        """The first fits."""
        lams, intercepts, coefs = self.lams[:count], self.intercepts[:count], self.coefs[:count]
        return Path(lams, intercepts, self.columns, coefs, self.p)

    def require(self, lams: FloatArray) -> Path:
        """This path, provided that it reached the last of `lams`."""
        if len(self.lams) < len(lams):
            raise ConvergenceError(
                f"The penalised fit did not converge at λ = {lams[len(self.lams)]:.4g}, as can "
                "happen close to a perfect fit. Use a larger λ or, for MCP and SCAD, a larger "
                "gamma."
            )
        return self


def solve_path(
    sample: Sample, lams: FloatArray, weights: Weights, penalty: Penalty, *, reported: float = 0.0
) -> Path:
    """Minimise loss/n + Σ penalty(b_j; λ) at each of a falling sequence of penalties.

    The fits have full accuracy in every family from `reported` down. The path ends early if the
    solver fails: see `Path.require`.

    Examples
    --------
    >>> from psi_edu.solvers.families import GAUSSIAN
    >>> Z = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    >>> sample = Sample.of(Z, Z @ [3.0, 1.0], GAUSSIAN, intercept=True)
    >>> even = Weights(l1=np.ones(2), l2=np.zeros(2), curvature=np.ones(2))
    >>> solve_path(sample, np.array([2.0, 0.5]), even, LASSO).slopes.tolist()
    [[1.0, 0.0], [2.5, 0.5]]
    """
    n, p = len(sample.y), len(sample.scores)
    if p and not np.count_nonzero(weights.l1):
        return _ridge(sample, lams, weights, reported)
    problem = _Problem(sample, weights, penalty, reported)
    if (
        sample.gram is not None
        or p <= (min(n // 2, 300) if len(lams) > 1 else 0)
        or p <= _CANDIDATES
    ):
        return problem.follow(np.arange(p), lams)
    return _join(list(_screened(problem, lams)), p)


def largest_penalty(sample: Sample, l1: FloatArray) -> float:
    """The smallest λ at which every penalised slope is zero."""
    free, gradient = (l1 == 0).nonzero()[0], sample.scores
    if len(free) or not (sample.gaussian or sample.intercept):
        unpenalized = Weights(np.zeros(len(l1)), np.zeros(len(l1)), np.ones(len(l1)))
        problem, lam = _Problem(sample, unpenalized, LASSO, 1.0), np.ones(1)
        gradient = sample.products(problem.residuals(problem.follow(free, lam).require(lam))[:, 0])
    return float(np.max(np.abs(gradient[l1 > 0]) / l1[l1 > 0], initial=0))


@dataclass(eq=False)
class _Problem:
    sample: Sample
    weights: Weights
    penalty: Penalty
    reported: float

    def follow(self, columns: IntArray, lams: FloatArray, start: Path | None = None) -> Path:
        """The path when only these columns may enter, from the last fit of `start`."""
        sample, p = self.sample, len(self.sample.scores)
        b = np.zeros(len(columns)) if start is None else start.slopes[-1, columns]
        weights = np.array(self.weights if len(columns) == p else self.weights.take(columns))
        if not sample.gaussian:
            return self._follow_likelihood(columns, lams, b, weights, start)
        gram = sample.gram_of(columns)
        solver = LeastSquares(gram, sample.scores[columns], b, weights, self.penalty)
        if start is not None:
            solver.factorize(gram, lams[0])
        coefs = _in_batches(solver, lams)
        return Path(lams[: len(coefs)], np.zeros(len(coefs)) + sample.y_center, columns, coefs, p)

    def _follow_likelihood(
        self,
        columns: IntArray,
        lams: FloatArray,
        b: FloatArray,
        weights: FloatArray,
        start: Path | None,
    ) -> Path:
        sample, m = self.sample, len(columns)
        y = np.array(sample.y)
        # Single precision is twice as fast, and finer than the accuracy of a path.
        single = lams[-1] > self.reported and m * len(y) > 20_000
        X = np.ones((m + sample.intercept, len(y)), np.float32 if single else float)
        X[:m] = sample.columns(columns)
        if sample.intercept:
            null = sample.family.link(np.asarray(sample.y_center))
            weights = np.column_stack((weights, [0, 0, 1]))
            b = np.append(b, null if start is None else start.intercepts[-1])
        accuracy = np.where(lams <= self.reported, _FULL_ACCURACY, _PATH_ACCURACY)
        # The second term is what rounding leaves in the gradient when counts are large.
        slacks = accuracy * y.std() + 2e-14 * y.mean()
        path = Likelihood(X, y, sample.family, b, weights, self.penalty).follow(lams, slacks)
        intercepts = path[:, m:].sum(axis=1)
        return Path(lams[: len(path)], intercepts, columns, path[:, :m], len(sample.scores))

    def residuals(self, path: Path) -> FloatArray:
        """A column of residuals for each fit."""
        return (self.sample.y - self.sample.family.mean(path.predict(self.sample))).T

    def check(self, path: Path, per_weight: FloatArray) -> tuple[int, FloatArray]:
        """How many fits stand before one that a column left out would change, and the pressures.

        A column's pressure is the multiple of λ that would just keep it out. It is given at its
        highest over the fits that do not stand, or else at the last fit. Single precision settles
        the count, unless it comes within its error bound of the truth.
        """
        sample, residuals = self.sample, self.residuals(path)
        sizes, widest = np.abs(residuals).max(axis=0), per_weight.max()
        sizes[sizes == 0] = 1
        bars = path.lams / (sizes * widest)
        doubt = 0.0 if sample.single is None else 3e-7 * len(sample.Z)
        if sample.scale is not None:
            doubt *= np.max(per_weight / sample.scale) / widest
        for coarse in (True, False):
            pressures = sample.products(residuals / sizes, coarse=coarse).T
            np.abs(pressures, out=pressures)
            pressures *= (per_weight / widest).astype(pressures.dtype)
            pressures[:, path.columns], inside = 0, pressures[:, path.columns]
            excess = pressures.max(axis=1) - bars * (1 + TOLERANCE)
            count = int(np.append(excess <= 0, False).argmin())
            if (np.abs(excess[: count + 1]) >= doubt).all():
                break
        pressures[:, path.columns], last = inside, min(count, len(bars) - 1)
        return count, (pressures[last:] / bars[last:, None]).max(axis=0)


def _in_batches(solver: LeastSquares, lams: FloatArray) -> FloatArray:
    # Compiled code does not hear Ctrl-C, so it comes up for air.
    batch = 1 + 20_000_000 // (1 + len(solver.b) ** 2)
    coefs = solver.follow(lams[:batch])
    for first in range(batch, len(lams), batch):
        if len(coefs) == first:
            coefs = np.vstack((coefs, solver.follow(lams[first : first + batch])))
    return coefs


def _screened(problem: _Problem, lams: FloatArray) -> Iterator[Path]:
    """Stretches of the path, each solved on the active columns and the likeliest to join them.

    One matrix product then checks every column at every λ of the stretch. The fits are kept up
    to the first that a column left out would have changed.
    """
    l1, p = problem.weights.l1, len(problem.sample.scores)
    per_weight = np.divide(1, l1, out=np.zeros(p), where=l1 > 0)
    pressure, active = np.abs(problem.sample.scores) * per_weight, l1 == 0
    start, reach, failures = None, 24, 0
    # A lone fit begins with few columns: the strongest hide which of the others are needed.
    room = _CANDIDATES if len(lams) > 1 else _CANDIDATES // 2
    while len(lams):
        pressure[active] = np.inf
        likely = 1 + int(np.count_nonzero(pressure > 0.75 * lams[-1]))  # the rest seldom enter
        size = min(p, (likely if failures < 4 else p), int(active.sum()) + room)
        columns = np.sort(np.argpartition(pressure, p - size)[p - size :])
        stretch = problem.follow(columns, lams if size == p else lams[:reach], start)
        if size == p or not len(stretch.lams):
            yield stretch
            return
        count, pressure = problem.check(stretch, per_weight)
        yield stretch.head(count)

        start = _last(stretch.head(count + 1))
        pressure *= start.lams[0]
        active = (start.slopes[0] != 0) | (l1 == 0)
        lams, failures = lams[count:], 0 if count else failures + 1
        room = (_CANDIDATES + 2 * int(active.sum()) // 3) << failures // 4
        reach = reach + reach // 2 if count == len(stretch.lams) else count + 3


def _last(path: Path) -> Path:
    return replace(
        path, lams=path.lams[-1:], intercepts=path.intercepts[-1:], coefs=path.coefs[-1:]
    )


def _join(stretches: list[Path], p: int) -> Path:
    stretches = [stretch for stretch in stretches[:-1] if len(stretch.lams)] + stretches[-1:]
    if len(stretches) == 1:
        return stretches[0]
    used = [stretch.coefs.any(axis=0) for stretch in stretches]
    columns = np.unique(
        np.concatenate([s.columns[u] for s, u in zip(stretches, used, strict=True)])
    )
    lams = np.concatenate([stretch.lams for stretch in stretches])
    coefs, first = np.zeros((len(lams), len(columns))), 0
    for stretch, nonzero in zip(stretches, used, strict=True):
        places = np.searchsorted(columns, stretch.columns[nonzero])
        coefs[first : first + len(stretch.lams), places] = stretch.coefs[:, nonzero]
        first += len(stretch.lams)
    return Path(lams, np.concatenate([s.intercepts for s in stretches]), columns, coefs, p)


def _ridge(sample: Sample, lams: FloatArray, weights: Weights, reported: float) -> Path:
    n, p = len(sample.y), len(sample.scores)
    columns = np.arange(p)
    if np.count_nonzero(weights.l2) > n:
        Z, l2, back = row_space(sample.columns(columns), weights.l2)
        small = Sample.of(Z, sample.y, sample.family, sample.intercept)
        path = _ridge(small, lams, Weights(np.zeros(len(l2)), l2, np.ones(len(l2))), reported)
        return Path(path.lams, path.intercepts, columns, back(path.slopes), p)
    if not sample.gaussian:
        return _Problem(sample, weights, LASSO, reported).follow(columns, lams)
    coefs = ridge_path(sample.gram_of(columns), sample.scores, weights.l2, lams)
    return Path(lams, np.full(len(lams), sample.y_center), columns, coefs, p)
