"""The terms of a design: which columns belong together, and which terms contain which."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Term:
    """A part of a formula and the columns that code it: several, if it is a factor.

    `parents` holds the positions of the terms that it contains, as ``wt:hp`` contains ``wt``.
    """

    name: str
    columns: tuple[int, ...]
    parents: tuple[int, ...] = ()


class LazyTerms(Sequence[Term]):
    """The terms ``find(*arguments)``, found only when wanted. Most rules see just columns."""

    def __init__(self, find: Callable[..., tuple[Term, ...]], *arguments: Any) -> None:
        self._find, self._arguments = find, arguments

    @cached_property
    def _all(self) -> tuple[Term, ...]:
        return self._find(*self._arguments)

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, place: Any) -> Any:
        return self._all[place]

    def __iter__(self) -> Iterator[Term]:
        return iter(self._all)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all == tuple(other)

    def __hash__(self) -> int:
        return hash(self._all)

    def __repr__(self) -> str:
        return repr(self._all)


@lru_cache(maxsize=4)
def default_names(p: int) -> tuple[str, ...]:
    """x0, x1, ... for the columns of an array."""
    return tuple(f"x{j}" for j in range(p))


@lru_cache(maxsize=4)
def single_terms(names: tuple[str, ...]) -> tuple[Term, ...]:
    """One term for each column."""
    return tuple(Term(name, (j,)) for j, name in enumerate(names))


def term_name(product: tuple[Hashable, ...]) -> str:
    """A product of variables as a formula writes it."""
    return ":".join(map(str, product))


def grouped_terms(
    products: Sequence[tuple[Hashable, ...]], widths: list[int], empty: list[int]
) -> tuple[Term, ...]:
    """The products that still have columns, of their `widths`, once the `empty` ones are gone."""
    owners = np.delete(np.repeat(np.arange(len(widths)), widths), empty)
    columns: dict[tuple[Hashable, ...], list[int]] = {}
    for column, owner in enumerate(owners.tolist()):
        columns.setdefault(products[owner], []).append(column)
    places = {frozenset(term): place for place, term in enumerate(columns)}
    terms = []
    for term, own in columns.items():
        parts = [frozenset(part) for k in range(1, len(term)) for part in combinations(term, k)]
        parents = sorted([places[part] for part in parts if part in places])
        terms.append(Term(term_name(term), tuple(own), tuple(parents)))
    return tuple(terms)
