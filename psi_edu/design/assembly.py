"""From the columns of a table and a list of terms to `Predictors`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, chain, combinations, compress, pairwise

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray
from psi_edu.design.coding import Block, check_size, fill_matrix, plan_blocks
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
    """Complete columns, the terms to make of them, and the notes gathered so far.

    For `given` and `by_name`, see `ColumnEncoder`.
    """

    table: Table
    terms: Sequence[Product]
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
    if source.terms == plain_terms(names)[0]:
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
    X = source.table.numbers[:, : len(names)]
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
    plan = dict(zip(source.terms, plan_blocks(source.terms, values, intercept), strict=True))
    blocks = [block for term in plan.values() for block in term]
    check_size(blocks, len(source.table), len(values))
    names = tuple(name for block in blocks for name in block.names())
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise ValueError(f"Two columns of the design would be named {name!r}. Rename one.")
    X = fill_matrix(blocks, values, len(source.table))
    summary = Summary.of(X, intercept)
    empty = screen_columns(X, summary, names, intercept) if screen else []
    keep = np.ones(len(names), bool)
    keep[empty] = False
    sizes = {term: sum([block.width for block in own]) for term, own in plan.items()}
    terms = _group([*compress((term for term in plan for _ in range(sizes[term])), keep)])
    encode = TermEncoder(*_needed(blocks, keep), fitted, source.given, source.by_name)
    dropped = [_name(term) for term in plan if not sizes[term]] + [names[j] for j in empty]
    return Predictors.adopt(*_without(X, summary, names, empty), terms, intercept, encode), dropped


def _evaluate_variables(source: Source) -> tuple[dict[Variable, Value], dict[Expression, Fitted]]:
    values: dict[Variable, Value] = {}
    fitted: dict[Expression, Fitted] = {}
    for variable in dict.fromkeys(chain.from_iterable(source.terms)):
        if isinstance(variable, str):
            value: Value = source.table[variable]
        else:
            fitted[variable], value = Fitted.fit(variable, source.table)
        if isinstance(value, Factor):
            source.notes.extend(check_levels(value, str(variable)))
        values[variable] = value
    return values, fitted


def _needed(blocks: list[Block], keep: BoolArray) -> tuple[tuple[Block, ...], list[bool]]:
    """The blocks that have a kept column, and which of their columns are kept.

    New rows then need not hold what only the other blocks use.
    """
    flags, ends = keep.tolist(), [0, *accumulate(block.width for block in blocks)]
    parts = [flags[start:end] for start, end in pairwise(ends)]
    needed = list(map(any, parts))
    return tuple(compress(blocks, needed)), [*chain.from_iterable(compress(parts, needed))]


def _name(term: Product) -> str:
    return ":".join(map(str, term))


def _group(owners: list[Product]) -> tuple[Term, ...]:
    """The terms that have columns, given the term of each column."""
    columns: dict[Product, list[int]] = {}
    for column, owner in enumerate(owners):
        columns.setdefault(owner, []).append(column)
    places = {frozenset(term): place for place, term in enumerate(columns)}
    terms = []
    for term, own in columns.items():
        parts = [frozenset(part) for k in range(1, len(term)) for part in combinations(term, k)]
        parents = sorted([places[part] for part in parts if part in places])
        terms.append(Term(_name(term), tuple(own), tuple(parents)))
    return tuple(terms)
