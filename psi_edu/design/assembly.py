"""From the columns of a table and a list of terms to `Predictors`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import not_

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design.coding import plan_layout
from psi_edu.design.encoders import ColumnEncoder, TermEncoder
from psi_edu.design.factors import Factor, check_levels
from psi_edu.design.formula import Product, Variable
from psi_edu.design.predictors import Predictors
from psi_edu.design.redundancy import screen_columns
from psi_edu.design.summary import Summary
from psi_edu.design.table import Table
from psi_edu.design.terms import LazyTerms, grouped_terms, single_terms, term_name
from psi_edu.design.transforms import Expression, Fitted, Value
from psi_edu.design.values import listing


@dataclass(frozen=True, eq=False)
class Source:
    """Complete columns, the variables and terms to make of them, and the notes so far.

    `terms` is None if each variable is a column and a term by itself. For `given` and `by_name`,
    see `ColumnEncoder`.
    """

    table: Table
    variables: Sequence[Variable]
    terms: Sequence[Product] | None = None
    given: tuple[str, ...] | None = None
    by_name: bool = True
    notes: list[str] = field(default_factory=list)


def assemble(source: Source, intercept: bool, *, screen: bool) -> Predictors:
    """Code the terms. With `screen`, drop constant columns and refuse duplicates."""
    table = source.table
    is_matrix = isinstance(table.columns, np.ndarray) and source.terms is None
    if is_matrix and not (table.factors and table.factors.keys() & source.variables):
        predictors, dropped = _plain_predictors(source, intercept, screen)
    else:
        predictors, dropped = _coded_predictors(source, intercept, screen)
    if intercept and source.by_name and "Intercept" in predictors.columns:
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
    source: Source, intercept: bool, screen: bool
) -> tuple[Predictors, list[str]]:
    """Each term is a numeric column, so the table's own copy of the data is the matrix."""
    table, p = source.table, len(source.variables)
    X, names = np.asarray(table.columns)[:p].T, table.names[:p]
    summary = table.summary if intercept else Summary.of(X, intercept)
    if p < len(summary.center):
        summary = summary.take(slice(p))
    empty = screen_columns(X, summary, names, intercept) if screen else []
    X, summary, columns = _without(X, summary, names, empty)
    encode = ColumnEncoder(columns, source.given, source.by_name)
    terms = LazyTerms(single_terms, columns)
    predictors = Predictors.adopt(X, summary, columns, terms, intercept, encode)
    return predictors, [names[j] for j in empty]


def _coded_predictors(
    source: Source, intercept: bool, screen: bool
) -> tuple[Predictors, list[str]]:
    values, fitted = _evaluate_variables(source)
    products = source.terms or tuple(zip(source.variables))
    layout, widths = plan_layout(products, values, intercept, len(source.table))
    names = layout.names()
    X = layout.fill(values, len(source.table))
    summary = Summary.of(X, intercept)
    empty = screen_columns(X, summary, names, intercept) if screen else []
    dropped = [*map(term_name, compress(products, map(not_, widths)))]
    if empty or dropped:
        layout = layout.take(np.delete(np.arange(len(names)), empty).tolist())
    terms = LazyTerms(grouped_terms, products, widths, empty)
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
