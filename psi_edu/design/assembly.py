"""From the columns of a table and a list of terms to `Predictors`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations, compress
from operator import not_
from typing import Any

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design.coding import plan_layout
from psi_edu.design.encoders import ColumnEncoder, TermEncoder
from psi_edu.design.factors import Factor, check_levels
from psi_edu.design.formula import Product, Variable
from psi_edu.design.predictors import Predictors, Term
from psi_edu.design.redundancy import screen_columns
from psi_edu.design.summary import Summary
from psi_edu.design.table import Table
from psi_edu.design.transforms import Expression, Fitted, Value
from psi_edu.design.values import listing


@dataclass(frozen=True, eq=False)
class Source:
    """Complete columns, the terms to make of them, their variables, and the notes so far.

    For `given` and `by_name`, see `ColumnEncoder`.
    """

    table: Table
    terms: Sequence[Product]
    variables: Sequence[Variable]
    given: tuple[str, ...] | None = None
    by_name: bool = True
    notes: list[str] = field(default_factory=list)


@lru_cache(maxsize=4)
def plain_terms(names: tuple[str, ...]) -> tuple[tuple[Product, ...], tuple[Term, ...]]:
    """One term for each column, before and after coding. On wide data these take the most time."""
    return tuple(zip(names)), tuple(Term(name, (j,)) for j, name in enumerate(names))


def assemble(source: Source, intercept: bool, *, screen: bool) -> Predictors:
    """Code the terms. With `screen`, drop constant columns and refuse duplicates."""
    names = source.table.names[: len(source.terms)]
    is_matrix = isinstance(source.table.columns, np.ndarray) and len(names) == len(source.terms)
    if is_matrix and source.terms == plain_terms(names)[0]:
        predictors, dropped = _plain_predictors(source, names, intercept, screen)
    else:
        predictors, dropped = _coded_predictors(source, intercept, screen)
    if intercept and "Intercept" in predictors.columns:
        raise ValueError("Column 'Intercept' has the name of the model's constant. Rename it.")
    if dropped:
        source.notes.append(f"Dropped as constant: {listing(dropped)}.")
    return predictors


def _without(
    X: FloatArray, summary: Summary, names: tuple[str, ...], empty: list[int]
) -> tuple[FloatArray, Summary, tuple[str, ...]]:
    """Drop the `empty` columns, by moving the later ones up within the same memory."""
    if not empty:
        return X, summary, names
    kept = np.delete(np.arange(len(names)), empty).tolist()
    for place in range(empty[0], len(kept)):
        X[:, place] = X[:, kept[place]]
    return X[:, : len(kept)], summary.take(kept), tuple(names[j] for j in kept)


def _plain_predictors(
    source: Source, names: tuple[str, ...], intercept: bool, screen: bool
) -> tuple[Predictors, list[str]]:
    """Each term is a numeric column, so the table's own copy of the data is the matrix."""
    X = np.asarray(source.table.columns)[: len(names)].T
    summary = source.table.summary.take(slice(len(names))) if intercept else Summary.of(X, False)
    empty = screen_columns(X, summary, names, intercept) if screen else []
    X, summary, columns = _without(X, summary, names, empty)
    encode = ColumnEncoder(columns, source.given, source.by_name)
    predictors = Predictors.adopt(X, summary, columns, plain_terms(columns)[1], intercept, encode)
    return predictors, [names[j] for j in empty]


def _coded_predictors(
    source: Source, intercept: bool, screen: bool
) -> tuple[Predictors, list[str]]:
    values, fitted = _evaluate_variables(source)
    layout, widths = plan_layout(source.terms, values, intercept, len(source.table))
    names = layout.names()
    X = layout.fill(values, len(source.table))
    summary = Summary.of(X, intercept)
    empty = screen_columns(X, summary, names, intercept) if screen else []
    dropped = [*map(_name, compress(source.terms, map(not_, widths)))]
    if empty or dropped:
        layout = layout.take(np.delete(np.arange(len(names)), empty).tolist())
    terms = _Terms(source.terms, widths, empty)
    encode = TermEncoder(layout, fitted, source.given, source.by_name)
    predictors = Predictors.adopt(*_without(X, summary, names, empty), terms, intercept, encode)
    return predictors, dropped + [names[j] for j in empty]


def _evaluate_variables(source: Source) -> tuple[dict[Variable, Value], dict[Expression, Fitted]]:
    values: dict[Variable, Value] = {}
    fitted: dict[Expression, Fitted] = {}
    for variable in source.variables:
        if isinstance(variable, str):
            value: Value = source.table[variable]
        else:
            fitted[variable], value = Fitted.fit(variable, source.table)
        if isinstance(value, Factor):
            source.notes.extend(check_levels(value, str(variable)))
        values[variable] = value
    return values, fitted


def _name(term: Product) -> str:
    return ":".join(map(str, term))


@dataclass(frozen=True, eq=False)
class _Terms(Sequence[Term]):
    """The terms that have columns once the `empty` ones are gone, found when a rule first asks."""

    products: Sequence[Product]
    widths: list[int]
    empty: list[int]

    @cached_property
    def _all(self) -> tuple[Term, ...]:
        owners = np.delete(np.repeat(np.arange(len(self.widths)), self.widths), self.empty)
        columns: dict[Product, list[int]] = {}
        for column, owner in enumerate(owners.tolist()):
            columns.setdefault(self.products[owner], []).append(column)
        places = {frozenset(term): place for place, term in enumerate(columns)}
        terms = []
        for term, own in columns.items():
            parts = [frozenset(part) for k in range(1, len(term)) for part in combinations(term, k)]
            parents = sorted([places[part] for part in parts if part in places])
            terms.append(Term(_name(term), tuple(own), tuple(parents)))
        return tuple(terms)

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, place: Any) -> Any:
        return self._all[place]

    def __iter__(self) -> Iterator[Term]:
        return iter(self._all)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all == tuple(other)
