"""From terms to the columns of a matrix, in the same way for the data and for new rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, combinations, filterfalse, product
from typing import Any, TypeAlias

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray
from psi_edu.design.factors import Factor, as_factor, as_numbers, label, quote
from psi_edu.design.formula import Product, Variable
from psi_edu.design.transforms import Value

# The most cells that factors and interactions may add to the data: 1.6 GB.
MAX_ADDED_CELLS = 200_000_000

Column: TypeAlias = FloatArray | BoolArray


@dataclass(frozen=True, eq=False)
class Coding:
    """How one variable becomes columns, with their names.

    A factor has `levels`, and takes an indicator for each of the last ``len(names)`` of them,
    unless `matrix` gives each level a row of its own.
    """

    variable: Variable
    names: tuple[str, ...]
    levels: tuple[Any, ...] | None = None
    matrix: FloatArray | None = field(default=None, repr=False)

    def columns(self, value: Value) -> list[Column]:
        """A column for each of the `names`: NaN where the value is missing."""
        if isinstance(value, list):
            return [*value]
        if self.levels is None:
            # A transform of several columns has just one, of NaN, if every row is missing.
            return [as_numbers(value, str(self.variable))] * len(self.names)
        factor = as_factor(value)
        if factor.levels != self.levels and (unseen := factor.outside(self.levels)):
            raise ValueError(
                f"{self.variable} has the level {quote(unseen)}, which the fit never "
                f"saw. Its levels are {quote(self.levels)}."
            )
        codes = factor.recode(self.levels).codes
        if self.matrix is None:
            coded = range(len(self.levels) - len(self.names), len(self.levels))
            short = codes.astype(np.min_scalar_type(-len(self.levels)))  # quicker to compare
            columns = [short == code for code in coded]
        else:
            columns = [weights[codes] for weights in self.matrix.T]
        if np.count_nonzero(missing := codes < 0):
            return [np.where(missing, np.nan, column) for column in columns]
        return columns


# All the products of one column from each of these codings.
Block: TypeAlias = list[Coding]


@dataclass(frozen=True, eq=False)
class Layout:
    """How to make a matrix: code the variables, and multiply their columns.

    `products` has, for each column of the matrix, the names of those that it is the product of.
    """

    codings: tuple[Coding, ...]
    products: Sequence[tuple[str, ...]]

    def names(self) -> tuple[str, ...]:
        """The name of each column. No two may share one, before multiplying or after."""
        names = tuple(map(":".join, self.products))
        for some in (names, [name for coding in self.codings for name in coding.names]):
            if len(set(some)) < len(some):
                name = Counter(some).most_common(1)[0][0]
                raise ValueError(f"Two columns of the design would be named {name!r}. Rename one.")
        return names

    def take(self, columns: list[int]) -> Layout:
        """These columns, with only the codings that they need, so that new rows need no more."""
        products = [self.products[j] for j in columns]
        used = set(chain.from_iterable(products))
        return Layout(tuple(one for one in self.codings if used.intersection(one.names)), products)

    def fill(self, values: Mapping[Variable, Value], rows: int) -> FloatArray:
        """The matrix for these values of the variables."""
        coded: dict[str, Column] = {}
        for coding in self.codings:
            coded.update(zip(coding.names, coding.columns(values[coding.variable]), strict=True))
        try:
            columns = np.empty((len(self.products), rows))
        except MemoryError:
            raise ValueError(
                f"The terms would take {len(self.products):,} columns of {rows:,} rows, which do "
                "not fit in memory. Merge levels or ask for fewer interactions."
            ) from None
        for out, parts in zip(columns, self.products, strict=True):
            if len(parts) == 2:
                np.multiply(coded[parts[0]], coded[parts[1]], out)
            else:
                out[:] = coded[parts[0]]
                for part in parts[1:]:
                    out *= coded[part]
        return columns.T


def _code(variable: Variable, value: Value, *, full: bool) -> Coding:
    """Code a factor by its contrasts, or with `full` by an indicator for every level."""
    if isinstance(value, list):
        return Coding(variable, tuple(f"{variable}[{k + 1}]" for k in range(len(value))))
    if not isinstance(value, Factor):
        return Coding(variable, (str(variable),))
    labels = [label(level) for level in value.levels]
    if full or value.contrasts is None or len(labels) == 1:
        keys = labels if full else [f"T.{one}" for one in labels[1:]]
        return Coding(variable, tuple(f"{variable}[{key}]" for key in keys), value.levels)
    try:
        matrix = value.contrasts.get_coding_matrix(value.levels, reduced_rank=True)
    except ValueError as error:
        raise ValueError(f"{variable} cannot be coded: {error}") from error
    pattern = value.contrasts.get_factor_format(value.levels, reduced_rank=True)
    names = tuple(pattern.format(name=variable, field=label(key)) for key in matrix.columns)
    return Coding(variable, names, value.levels, np.asarray(matrix, float))


def plan_layout(
    terms: Sequence[Product], values: Mapping[Variable, Value], intercept: bool, rows: int
) -> tuple[Layout, list[int]]:
    """The columns of the terms, which come shortest first, and how many each term has."""
    reduced = {one: _code(one, value, full=False) for one, value in values.items()}
    # A product of numeric columns of the data is a single column, and needs no planning.
    numeric = [one for one, coding in reduced.items() if isinstance(one, str) and not coding.levels]
    is_simple = set[Variable](numeric).issuperset
    others = [*filterfalse(is_simple, terms)]
    spanned = {*map(frozenset, filter(is_simple, terms))} if others else set()
    if intercept:
        spanned.add(frozenset())
    full = cache(lambda one: _code(one, values[one], full=True))
    plan = {term: _blocks(term, reduced, full, spanned) for term in others}
    blocks = [*chain.from_iterable(plan.values())]
    _check_size(blocks, len(terms) - len(others), rows, len(values))
    products: list[Any] = [*terms]
    widths = [1] * len(terms)
    if others:
        columns = [_multiply_out(plan[term]) if term in plan else [term] for term in terms]
        products, widths = [*chain.from_iterable(columns)], [*map(len, columns)]
    codings = dict.fromkeys(chain(map(reduced.__getitem__, numeric), *blocks))
    return Layout(tuple(codings), products), widths


def _multiply_out(blocks: list[Block]) -> list[tuple[str, ...]]:
    """The columns of these blocks. The first coding changes fastest, as in R."""
    return [
        parts[::-1]
        for block in blocks
        for parts in product(*[coding.names for coding in reversed(block)])
    ]


def _blocks(
    term: Product,
    reduced: Mapping[Variable, Coding],
    full: Callable[[Variable], Coding],
    spanned: set[frozenset[Variable]],
) -> list[Block]:
    """The blocks of a term, chosen not to repeat the pieces `spanned`, to which its own are added.

    The indicators of a factor span its contrasts and the constant. So ``x:f`` spans two pieces,
    x times the contrasts of f and x alone, and needs the second only if x is not yet a term.
    """
    whole, factors = frozenset(term), [one for one in term if reduced[one].levels]
    pieces = [whole.difference(absent) for absent in _subsets(factors)]
    new = [piece for piece in reversed(pieces) if piece not in spanned]
    spanned.update(new)
    optional = whole - frozenset.intersection(*new)
    if len(new) == 2 ** len(optional):  # then all their indicators span just those pieces
        return [[full(one) if one in optional else reduced[one] for one in term]]
    return [[reduced[one] for one in term if one in piece] for piece in new]


def _subsets(items: Sequence[Variable]) -> list[tuple[Variable, ...]]:
    return [subset for size in range(len(items) + 1) for subset in combinations(items, size)]


def _check_size(blocks: Sequence[Block], simple: int, rows: int, variables: int) -> None:
    """Refuse a matrix that would be out of all proportion to the data."""
    widths = [math.prod([len(coding.names) for coding in block]) for block in blocks]
    total = simple + sum(widths)
    # Even on a few rows, each column costs about a thousand bytes for its name and its term.
    if max(rows, 200) * (total - variables) > MAX_ADDED_CELLS:
        share = ""
        if (widest := max(widths, default=0)) > 1:
            name = ":".join(str(coding.variable) for coding in blocks[widths.index(widest)])
            share = f", {widest:,} of them for {name!r}"
        raise ValueError(
            f"The terms would take {total:,} columns of {rows:,} rows{share}. Merge levels or ask "
            "for fewer interactions, or build the matrix yourself and pass it as X=."
        )
