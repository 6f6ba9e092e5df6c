"""What the subset rules choose among, and the criteria by which they choose."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.checks import check_choice, check_positive
from psi_edu.design import Design, Predictors, Term
from psi_edu.design.values import listing
from psi_edu.rules.noise_level import estimate_noise
from psi_edu.solvers.glm import SeparationError, fit_glm

if TYPE_CHECKING:
    from psi_edu.solvers.basis import Columns


@dataclass(frozen=True, eq=False)
class Candidates:
    """The `terms` that a rule may move, and the columns that are `kept` in every model.

    Columns that are constant, or that the kept ones span, belong to neither. A term's `parents`
    count among these terms, and come before it.
    """

    terms: tuple[Term, ...]
    kept: BoolArray
    notes: tuple[str, ...]

    @cached_property
    def _largest_sizes(self) -> list[int]:
        widths = sorted([len(term.columns) for term in self.terms], reverse=True)
        return list(accumulate(widths, initial=int(np.count_nonzero(self.kept))))

    def most_columns(self, count: int | None = None) -> int:
        """The size of the largest model that has `count` of the terms; by default, all."""
        return self._largest_sizes[-1 if count is None else min(count, len(self.terms))]

    @property
    def columns(self) -> list[int]:
        """The kept columns, and then those of the terms."""
        return [*self.kept.nonzero()[0].tolist(), *self.packed[0].tolist()]

    @cached_property
    def packed(self) -> tuple[IntArray, IntArray, IntArray]:
        """The columns term by term, where each term starts among them, and (term, parent) pairs."""
        members = [j for term in self.terms for j in term.columns]
        bounds = [*accumulate([len(term.columns) for term in self.terms], initial=0)]
        needs = [(t, parent) for t, term in enumerate(self.terms) for parent in term.parents]
        pairs = np.array(needs, np.intp).reshape(-1, 2)
        return np.array(members, np.intp), np.array(bounds, np.intp), pairs


def find_candidates(
    predictors: Predictors, keep: Iterable[Hashable], group_factors: bool
) -> Candidates:
    """Sort the columns into those that are kept, the terms that may move, and the useless."""
    key = ("candidates", tuple(keep), group_factors)
    return predictors.remember(key, lambda: _find_candidates(predictors, keep, group_factors))


def _find_candidates(
    predictors: Predictors, keep: Iterable[Hashable], group_factors: bool
) -> Candidates:
    terms = tuple(predictors.terms) if group_factors else _single_columns(predictors)
    if not (keep or predictors.constant.any() or any(term.parents for term in terms)):
        return Candidates(terms, np.zeros(predictors.p, bool), ())
    wanted = set(predictors.locate(keep, "keep").tolist())
    for term in terms:
        if wanted.intersection(term.columns):  # an interaction brings its main effects
            wanted.update(j for parent in term.parents for j in terms[parent].columns)
    kept = independent(predictors, sorted(wanted))
    free = ~predictors.constant
    free[sorted(wanted)] = False
    order = sorted(range(len(terms)), key=lambda t: len(terms[t].parents))
    columns = {t: tuple(j for j in terms[t].columns if free[j]) for t in order}
    place = {t: i for i, t in enumerate(t for t in order if columns[t])}
    movable = tuple(
        Term(terms[t].name, columns[t], tuple(place[u] for u in terms[t].parents if u in place))
        for t in place
    )
    return Candidates(movable, kept, left_out(predictors, ~free & ~kept))


def _single_columns(predictors: Predictors) -> tuple[Term, ...]:
    """A term for each column. ``race[T.b]:age`` needs ``race[T.b]``, not the other levels."""
    parts = [set(name.split(":")) for name in predictors.columns]
    single: dict[int, Term] = {}
    for term in predictors.terms:
        for j in term.columns:
            parents: list[int] = []
            for parent in term.parents:
                columns = predictors.terms[parent].columns
                parents += [i for i in columns if parts[i] <= parts[j]] or columns
            single[j] = Term(predictors.columns[j], (j,), tuple(parents))
    return tuple(single[j] for j in range(predictors.p))


def left_out(predictors: Predictors, useless: BoolArray) -> tuple[str, ...]:
    """A note on the columns that cannot be in a model, if there are any."""
    names = predictors.names(np.flatnonzero(useless))
    return (f"Left out as constant or collinear: {listing(names, 8)}.",) if names else ()


def columns_for(predictors: Predictors, room: int) -> Columns:
    """The columns as the solvers take them, with their Gram matrix if `room` steps repay it."""
    from psi_edu.solvers.basis import Columns

    worthwhile = predictors.p <= max(200, 16 * room)
    return Columns(predictors.Z.T, predictors.gram if worthwhile else np.empty((0, 0)))


def independent(predictors: Predictors, order: list[int]) -> BoolArray:
    """Which columns remain when those in `order` are taken in turn, skipping the redundant."""
    taken = np.zeros(predictors.p, bool)
    if not order:
        return taken
    from psi_edu.solvers.basis import add_in_turn

    room = min(len(order), predictors.n)
    add_in_turn(*columns_for(predictors, room), np.array(order, np.intp), room, taken)
    return taken


def name_tuple(names: Hashable | Iterable[Hashable]) -> tuple[Hashable, ...]:
    """One name, several or None, as a tuple."""
    if names is None:
        return ()
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def check_criterion(criterion: str | None, penalty: float | None, sigma: float | None) -> None:
    """Refuse a criterion that is unknown, or that has no use for the options given."""
    check_choice(criterion, "criterion", ("aic", "bic", "cp", None))
    if penalty is not None:
        check_positive(penalty, "penalty")
        if criterion is None:
            raise ValueError("penalty= needs a criterion to apply to, such as 'aic'.")
    if sigma is not None:
        check_positive(sigma, "sigma")
        if criterion != "cp":
            raise ValueError(
                "A rule uses sigma= only with criterion='cp'. For inference with a known σ, give "
                "it to the method: psi.infer.conditional(selection, sigma=...)."
            )


def charge(criterion: str | None, penalty: float | None, n: int) -> float:
    """What the criterion adds for each coefficient."""
    if criterion is None:
        return 0.0
    return float(penalty or (math.log(n) if criterion == "bic" else 2))


def cp_variance(design: Design, sigma: float | None) -> tuple[float, int | None]:
    """The σ² by which Cp divides, and its degrees of freedom if it is an estimate."""
    predictors = design.predictors
    if not design.gaussian:
        raise ValueError("Cp is for a Gaussian response. Use criterion='aic' or 'bic'.")
    if sigma is None and predictors.n - predictors.p - predictors.intercept < 2:
        raise ValueError(
            f"Cp takes σ from the full model, which {predictors.n} rows are too few for. Give "
            "the rule sigma=, or use criterion='aic' or 'bic'."
        )
    noise = estimate_noise(design, sigma)
    return noise.sigma**2, noise.df


def fit_likelihood(
    design: Design, inside: BoolArray, start: FloatArray
) -> tuple[float, FloatArray]:
    """The deviance of a logistic or Poisson model, and its coefficients with the constant last.

    `start` is laid out in the same way. A separated model gets the deviance that it tends to.
    """
    predictors = design.predictors
    used = np.append(inside, predictors.intercept)
    if not used.any():
        return float(design.family.deviance(design.y, 0 * design.y).sum()), 0 * start
    X = np.ones((predictors.n, used.sum()), order="F")
    X[:, : inside.sum()] = predictors.Z[:, inside]
    coef = np.zeros(len(start))
    if start[~used].any():  # without a column that balanced others, their slopes can be far off
        starts = (start, null_coefficients(design))
        with np.errstate(over="ignore"):
            start = min(starts, key=lambda b: design.family.deviance(design.y, X @ b[used]).sum())
    try:
        fit = fit_glm(X, design.y, design.family, start[used])
    except SeparationError as error:
        return error.deviance, np.full(len(start), np.nan)
    coef[used] = fit.coef
    return fit.deviance, coef


def null_coefficients(design: Design) -> FloatArray:
    """A start for `fit_likelihood`: no slopes, and the constant that fits the mean response."""
    coef = np.zeros(design.predictors.p + 1)
    coef[-1] = design.family.link(np.asarray((design.y.sum() + 0.5) / (len(design.y) + 1)))
    return coef
