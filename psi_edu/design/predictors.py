"""The predictors of a regression, and everything that depends on them alone."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.linalg import lapack, qr

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.design.projection import RANK_TOLERANCE, Projection, RankError, triangular_factor
from psi_edu.design.summary import Summary
from psi_edu.design.terms import LazyTerms, Term, default_names, single_terms
from psi_edu.design.values import listing

Value = TypeVar("Value")
_REMEMBERED = 64
_SMALL = 10_000  # entries in a matrix whose subsets of rows are cheap enough to keep
_LARGE = 100_000  # entries in a matrix that is not held twice unless it must be


@dataclass(frozen=True, eq=False, repr=False)
class Predictors:
    """A finite matrix without its constant column, with names.

    Simulations draw many responses for one matrix, so what is derived here is computed once.

    Attributes
    ----------
    X : ndarray
        The columns in the data's own units.
    columns, terms : sequence
        The name of each column, and the terms that group them.
    intercept : bool
        Whether every model has a free constant.
    encode : callable, optional
        Turns new data, given as the original was, into rows like those of `X`.
    """

    X: FloatArray
    columns: tuple[str, ...]
    terms: Sequence[Term]
    intercept: bool = True
    encode: Callable[[Any], FloatArray] | None = None
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def from_matrix(
        cls, X: FloatArray, columns: Sequence[str] | None = None, *, intercept: bool = True
    ) -> Predictors:
        """Wrap a matrix that needs no checks, one term a column, named x0, x1, ... by default."""
        names = default_names(X.shape[1]) if columns is None else tuple(columns)
        return cls(X, names, LazyTerms(single_terms, names), intercept)

    @staticmethod
    def adopt(X: FloatArray, summary: Summary, *details: Any) -> Predictors:
        """Take over a column-major matrix that nothing else refers to, with its summary.

        `details` are the attributes that follow `X`.
        """
        predictors = (_HeldOnce if X.size > _LARGE else Predictors)(X, *details)
        known = vars(predictors)
        known.update(n=len(X), _summary=summary)
        if isinstance(predictors, _HeldOnce):
            known["_columns"] = known.pop("X")
        return predictors

    def __repr__(self) -> str:
        return f"Predictors({self.n} rows, {self.p} columns)"

    def __reduce__(self) -> tuple[Any, ...]:
        # What is derived is larger than the data, and is derived again on demand.
        return Predictors, tuple(getattr(self, one.name) for one in fields(self) if one.init)

    @cached_property
    def n(self) -> int:
        """The number of rows."""
        return len(self.X)

    @property
    def p(self) -> int:
        """The number of columns, the intercept aside."""
        return len(self.columns)

    @cached_property
    def _columns(self) -> FloatArray:
        """A column-major copy of `X`, which `Z` then overwrites."""
        from psi_edu.solvers.moments import column_major

        return column_major(self.X)

    @cached_property
    def _summary(self) -> Summary:
        return Summary.of(self._columns, self.intercept)

    @property
    def center(self) -> FloatArray:
        """The column means, or zeros in a model without an intercept."""
        return self._summary.center

    @property
    def scale(self) -> FloatArray:
        """The root mean square of each centred column: its standard deviation, divisor n."""
        return self._summary.scale

    @cached_property
    def constant(self) -> BoolArray:
        """Which columns carry nothing, as when a resample loses a factor level."""
        return np.logical_not(self._summary.spread)

    @cached_property
    def Z(self) -> FloatArray:
        """``(X - center) / scale`` in column-major order; constant columns are exactly zero."""
        from psi_edu.solvers.moments import standardize

        center, scale, Z = self.center, self.scale, self._columns
        del vars(self)["_columns"]  # so that an interrupted call cannot be done twice over
        standardize(Z.T, center, scale)
        return Z

    @cached_property
    def sd(self) -> FloatArray:
        """The standard deviation of each column with divisor n - 1, for reporting."""
        if not self.intercept:
            return np.asarray(self.X.std(axis=0, ddof=1))
        return np.where(self.constant, 0, self.scale * np.sqrt(self.n / (self.n - 1)))

    @cached_property
    def gram(self) -> FloatArray:
        """``Z.T @ Z / n``: the correlation matrix, if there is an intercept."""
        return self.Z.T @ self.Z / self.n

    @cached_property
    def basis(self) -> IntArray:
        """The positions of independent columns that span the same space as all of them."""
        try:
            return self.projection(np.arange(self.p)).model
        except RankError:
            R, order = qr(triangular_factor(self.Z, np.arange(self.p)), mode="r", pivoting=True)
            rank = np.sum(np.abs(R.diagonal()) > RANK_TOLERANCE * np.sqrt(self.n))
            return np.sort(order[:rank]).astype(np.intp)

    def products(self, vector: FloatArray) -> FloatArray:
        """``vector @ Z``."""
        return vector @ self.Z

    def names(self, positions: Iterable[int]) -> list[str]:
        """The names of the columns at these positions."""
        return [self.columns[j] for j in positions]

    def locate(self, names: Iterable[Hashable], argument: str) -> IntArray:
        """The sorted positions of the named terms or columns, which a user gave as `argument`."""
        known = {name: (j,) for j, name in enumerate(self.columns)} | {
            term.name: term.columns for term in self.terms
        }
        positions: set[int] = set()
        for name in names:
            if str(name) not in known:
                listed = listing((term.name for term in self.terms), 20)
                raise ValueError(f"{argument} names {name!r}, which is not among {listed}.")
            positions.update(known[str(name)])
        return np.array(sorted(positions), np.intp)

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something that depends on the predictors alone, unless it was lately done."""
        value: Value | None = self._memory.pop(key, None)
        if value is None:
            value = compute()
        self._memory[key] = value
        if len(self._memory) > _REMEMBERED:
            self._memory.pop(next(iter(self._memory)), None)
        return value

    def take(self, rows: IntArray) -> Predictors:
        """The same columns on these rows, standardised afresh."""

        def gather() -> Predictors:
            X = self.X.T.take(rows, axis=1).T if self.X.flags.f_contiguous else self.X[rows]
            return Predictors(X, self.columns, self.terms, self.intercept, self.encode)

        return gather() if self.X.size > _SMALL else self.remember(("rows", rows.tobytes()), gather)

    def projection(self, model: IntArray) -> Projection:
        """Least squares on the columns at the positions `model`, which must be independent."""
        model = np.asarray(model, np.intp)
        return self.remember(model.tobytes(), lambda: self._project(model))

    def _project(self, model: IntArray) -> Projection:
        if len(model) > self.n - self.intercept:
            raise RankError(
                f"A model of {len(model)} columns cannot have full rank on {self.n} rows. "
                "Select fewer columns."
            )
        R = triangular_factor(self.Z, model)
        dependent = np.abs(R.diagonal()) <= RANK_TOLERANCE * np.sqrt(self.n)
        if dependent.any():
            raise RankError(self._describe_dependence(model, R, int(dependent.argmax())))
        root = lapack.dtrtri(R)[0] if len(model) else R
        inverse, scale = root @ root.T, self.scale[model]
        return Projection(self.Z, model, inverse, scale, np.sqrt(inverse.diagonal()) / scale)

    def _describe_dependence(self, model: IntArray, R: FloatArray, place: int) -> str:
        name = self.columns[model[place]]
        if self.constant[model[place]]:
            return f"Column {name!r} is constant on these rows, so the model lacks full rank."
        weights = np.abs(np.linalg.solve(R[:place, :place], R[:place, place]))
        others = ", ".join(map(repr, self.names(model[:place][weights > 1e-6 * weights.max()])))
        return (
            f"Column {name!r} is exactly collinear with {others}, so the model lacks full rank. "
            "Remove one of them."
        )


class _HeldOnce(Predictors):
    """Large predictors, whose only copy of `X` is overwritten by `Z` unless `X` is wanted first.

    Fits and intervals need only `Z`. What wants `X` afterwards, as a bootstrap does, has it
    rebuilt: right up to rounding, and with equal values still equal.
    """

    @cached_property
    def X(self) -> FloatArray:
        if "Z" not in vars(self):
            return vars(self).pop("_columns")  # type: ignore[no-any-return]
        X = self.Z * self.scale
        X += self.center
        return X

    def products(self, vector: FloatArray) -> FloatArray:
        # Screening wants no more of Z. Centring afterwards loses few digits if means are small.
        if "_columns" in vars(self) and (np.abs(self.center) < 30 * self.scale).all():
            raw = vector @ self._columns - vector.sum() * self.center
            return np.where(self.constant, 0, raw / self.scale)
        return super().products(vector)
