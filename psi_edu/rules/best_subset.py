"""The best of all subsets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.checks import check_count, check_flag
from psi_edu.design import Design, Predictors, Term
from psi_edu.progress import Tick, counter
from psi_edu.rules.base import Fit, Rule
from psi_edu.rules.candidates import (
    Candidates,
    charge,
    check_criterion,
    cp_variance,
    find_candidates,
    fit_likelihood,
    independent,
    name_tuple,
    null_coefficients,
)

# Bounds make short work of this many independent columns. Otherwise every model may be visited.
_MOST_BOUNDED_COLUMNS = 50
_MOST_MODELS = {True: 10**9, False: 2**16}  # Gaussian or not
_MOST_COLUMNS = 2000


@dataclass(frozen=True, repr=False)
class BestSubset(Rule):
    """Choose the model with the lowest criterion among all subsets of the terms.

    The answer is exact. Branch and bound passes over each family of models that provably holds
    nothing better than the best so far. The criteria are those of `Stepwise`. An interaction is in
    a model only with its main effects, and a model with collinear columns is not considered.

    The search is refused if it has more than 10⁹ models to choose among (65,536 for a logistic or
    Poisson response) or more than 2,000 columns. A Gaussian search among at most 50 independent
    columns is always accepted: it usually takes milliseconds at 30 columns, and seconds at 50.

    Parameters
    ----------
    criterion : {"aic", "bic", "cp", None}
        None takes the least deviance with `max_size` columns.
    keep : sequence of str
        Terms or columns that are in every model, with the main effects that they contain.
    max_size : int, optional
        The most columns in a model, counting those kept but not the intercept.
    group_factors : bool
        Whether a factor's columns are in or out together.
    penalty : float, optional
        The charge for each coefficient, in place of 2 or log n.
    sigma : float, optional
        The noise level in Cp. By default it is estimated from the full model.
    progress : bool
        Show a bar once the search has taken two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.BestSubset("bic"), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['wt', 'qsec', 'am']
    """

    criterion: str | None = "aic"
    _: KW_ONLY
    keep: Iterable[Hashable] = ()
    max_size: int | None = None
    group_factors: bool = True
    penalty: float | None = None
    sigma: float | None = None
    progress: bool = True

    is_random = False

    def __post_init__(self) -> None:
        check_criterion(self.criterion, self.penalty, self.sigma)
        check_flag(self.group_factors, "group_factors")
        object.__setattr__(self, "keep", name_tuple(self.keep))
        if self.max_size is not None:
            check_count(self.max_size, "max_size")
        elif self.criterion is None:
            raise ValueError("With criterion=None the full model always wins: give max_size.")

    def fit(self, design: Design, rng: np.random.Generator) -> Fit:
        predictors = design.predictors
        space = predictors.remember((self, design.gaussian), lambda: self._space(design))
        k = charge(self.criterion, self.penalty, predictors.n)
        charges = k / predictors.n * np.arange(space.room + 1)
        scoring = np.zeros((space.room + 1, 2))  # a weight for RSS / n and a price, at each size
        if self.criterion == "cp":
            scoring[:, 0], scoring[:, 1] = 1, charges * cp_variance(design, self.sigma)[0]
        else:
            scoring[:, 0] = np.exp(np.minimum(charges, 500))
        inside = space.candidates.kept.copy()
        with counter("fitting models", progress=self.progress) as tick:
            if space.room and design.gaussian:
                inside[_search_tableaux(design, space, scoring, tick)] = True
            elif space.room:
                inside = _search_likelihood(design, space, k, tick)
        return Fit(active=inside.nonzero()[0], notes=space.candidates.notes)

    def size_bound(self, design: Design) -> int | None:
        return self.max_size

    def _space(self, design: Design) -> _Space:
        predictors = design.predictors
        candidates = find_candidates(predictors, self.keep, self.group_factors)
        kept, p = candidates.most_columns(0), candidates.most_columns()
        if self.max_size is not None and self.max_size < kept:
            raise ValueError(f"max_size={self.max_size} has no room for the {kept} kept columns.")
        if p > _MOST_COLUMNS:
            raise ValueError(
                f"BestSubset takes at most {_MOST_COLUMNS} columns whatever its max_size, not {p}. "
                "Use psi.Stepwise with max_steps, or psi.Lasso."
            )
        most = predictors.n - predictors.intercept - 1
        full_rank = p <= most and _is_independent(predictors, candidates.columns)
        if not full_rank:
            candidates = _without_redundant_levels(predictors, candidates)
            p = candidates.most_columns()
            full_rank = p <= most and _is_independent(predictors, candidates.columns)
        size = min(p, self.max_size or p)
        if full_rank and design.gaussian and p - kept <= _MOST_BOUNDED_COLUMNS:
            feasible = p
        else:
            feasible = kept + _affordable_size(candidates.terms, _MOST_MODELS[design.gaussian])
        if size > min(most, feasible):
            reason = "could fit every row exactly" if size > most else "has too many models to try"
            kind = "columns" if full_rank or p > most else "columns, some of them collinear,"
            raise ValueError(
                f"{self!r} {reason}, with {p} {kind} and "
                f"{predictors.n} rows. Give it max_size, at most {min(most, feasible)}, or use "
                "psi.Stepwise or psi.Lasso."
            )
        members, bounds, needs = candidates.packed
        owners = bounds.searchsorted(np.arange(-1, len(members)), side="right") - 1
        return _Space(candidates, size - kept, full_rank, members, owners, needs)


@dataclass(frozen=True, eq=False)
class _Space:
    """The models to choose among: the kept columns, and up to `room` of the `members`."""

    candidates: Candidates
    room: int
    full_rank: bool
    members: IntArray
    owners: IntArray
    needs: IntArray


def _is_independent(predictors: Predictors, columns: list[int]) -> bool:
    return int(np.count_nonzero(independent(predictors, columns))) == len(columns)


def _without_redundant_levels(predictors: Predictors, candidates: Candidates) -> Candidates:
    """Trim each factor to the columns that add something, as when an interaction lacks a cell."""
    kept, terms = np.flatnonzero(candidates.kept).tolist(), list(candidates.terms)
    for t, term in enumerate(terms):
        if len(term.columns) > 1:
            given = kept + [j for parent in term.parents for j in terms[parent].columns]
            adds = independent(predictors, [*given, *term.columns])
            columns = tuple(j for j in term.columns if adds[j])
            terms[t] = replace(term, columns=columns or term.columns)
    return replace(candidates, terms=tuple(terms))


def _affordable_size(terms: tuple[Term, ...], limit: int) -> int:
    """The most columns for which the subsets of the terms number no more than `limit`."""
    counts = np.zeros(sum(len(term.columns) for term in terms) + 1)  # subsets of each size
    counts[0] = 1
    for term in terms:
        width = len(term.columns)
        counts[width:] = np.minimum(counts[width:] + counts[:-width], 2 * limit)
    return int(np.sum(np.cumsum(counts) <= limit)) - 1


def _search_tableaux(design: Design, space: _Space, scoring: FloatArray, tick: Tick) -> IntArray:
    """The best model's columns for a Gaussian response, the kept ones aside."""
    from psi_edu.solvers.interrupts import finish
    from psi_edu.solvers.subsets import best_subset
    from psi_edu.solvers.sweep import sweep

    order = np.concatenate((space.members, space.candidates.kept.nonzero()[0]))
    total, places = design.centered.dot(design.centered) / len(design.y), len(space.owners)
    tableau = np.empty((len(order) + 1, len(order) + 1))
    tableau[0, 0], tableau[1:, 1:] = total, design.predictors.gram.take(order, 0).take(order, 1)
    tableau[0, 1:] = tableau[1:, 0] = design.scores[order]
    root = np.empty((1 + space.full_rank, places, places))
    for side, entering in zip(root, (range(places, len(tableau)), range(1, places)), strict=False):
        for j in entering:
            sweep(tableau, j)
        side[:] = tableau[:places, :places]
    chosen = finish(best_subset(root, space.owners, space.needs, scoring, 1e-13 * total), tick)
    return space.members[chosen[space.owners[1:]]]


def _search_likelihood(design: Design, space: _Space, k: float, tick: Tick) -> BoolArray:
    """The best logistic or Poisson model. No model fits better than one that contains it."""
    terms, predictors, kept = space.candidates.terms, design.predictors, space.candidates.kept
    null = null_coefficients(design)
    lowest, best = np.inf, kept

    def columns(chosen: Iterable[int]) -> BoolArray:
        inside = kept.copy()
        inside[[j for t in chosen for j in terms[t].columns]] = True
        return inside

    def visit(chosen: tuple[int, ...], start: FloatArray) -> None:
        nonlocal lowest, best
        inside = columns(chosen)
        size = int(inside.sum() - kept.sum())
        if size > space.room:
            return
        if not (space.full_rank or _is_independent(predictors, np.flatnonzero(inside).tolist())):
            return
        deviance, coef = fit_likelihood(design, inside, start)
        tick(1)
        if deviance + k * size < lowest * (1 - 1e-9):
            lowest, best = deviance + k * size, inside
        coef = null if np.isnan(coef).any() else coef
        for t in range(max(chosen, default=-1) + 1, len(terms) if size < space.room else 0):
            if space.full_rank and space.room - size > 1:
                least = fit_likelihood(design, columns((*chosen, *range(t, len(terms)))), coef)[0]
                if least + k * (size + 1) >= lowest:
                    break
            if set(terms[t].parents) <= set(chosen):
                visit((*chosen, t), coef)

    visit((), null)
    design.refit(np.flatnonzero(best))  # raises if the winner is separated, and names the columns
    return best
