"""Turning new rows into the columns of a fitted design, for prediction."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray
from psi_edu.design.coding import Layout
from psi_edu.design.factors import Factor, as_numbers
from psi_edu.design.formula import Variable, columns_of
from psi_edu.design.table import Table, as_frame, has_names, read_table
from psi_edu.design.transforms import Expression, Fitted, Value
from psi_edu.design.values import as_array, labelled, plain_array


def needed_columns(variables: Iterable[Variable]) -> list[str]:
    """The columns of the data that these variables use, each once."""
    return list(dict.fromkeys(chain.from_iterable(map(columns_of, variables))))


def _as_rows(array: np.ndarray[Any, Any], columns: int) -> np.ndarray[Any, Any]:
    if array.ndim < 2:
        array = array.reshape((-1, 1) if columns == 1 else (1, -1))
    if array.shape[1:] != (columns,):
        raise ValueError(f"new must have {columns} columns, as X had, not the shape {array.shape}.")
    return array


def _new_frame(new: Any, positional: tuple[str, ...] | None, by_name: bool) -> pd.DataFrame:
    """New rows as a frame. `positional` names the columns of X, if there was no formula."""
    new = labelled(new)
    if positional is not None and not (by_name and has_names(new)):
        rows = _as_rows(plain_array(new, "new"), len(positional))
        return pd.DataFrame(rows, columns=list(positional))
    if isinstance(new, pd.Series) and (str(new.name),) != positional:
        return new.to_frame().T  # one row, such as data.iloc[0]
    return as_frame(new, "new")


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """Picks numeric columns that enter the design as they are.

    `given` names all the columns of X, if there was no formula. `by_name` is False if it was an
    array, so that names in new data mean nothing.
    """

    columns: tuple[str, ...]
    given: tuple[str, ...] | None
    by_name: bool

    def __call__(self, new: Any) -> FloatArray:
        if isinstance(new, np.ndarray) and self.columns == self.given and not has_names(new):
            return _as_rows(as_array(new, "new", missing=True), len(self.columns))
        table = read_table(_new_frame(new, self.given, self.by_name), self.columns)
        table.gaps()  # refuses infinities
        if table.factors:
            return np.column_stack([as_numbers(table[name], name) for name in self.columns])
        return np.asarray(table.columns).T


@dataclass(frozen=True, eq=False)
class TermEncoder:
    """Codes factors, transforms and interactions as the fit did.

    For `given` and `by_name`, see `ColumnEncoder`.
    """

    layout: Layout
    fitted: Mapping[Expression, Fitted]
    given: tuple[str, ...] | None
    by_name: bool

    def __call__(self, new: Any) -> FloatArray:
        variables = dict.fromkeys([coding.variable for coding in self.layout.codings])
        frame = _new_frame(new, self.given, self.by_name)
        table = read_table(frame, needed_columns(variables), as_matrix=False)
        gaps = table.gaps()
        values = {
            one: table[one] if isinstance(one, str) else self._evaluate(one, table, gaps)
            for one in variables
        }
        return self.layout.fill(values, len(table))

    def _evaluate(self, expression: Expression, table: Table, gaps: Mapping[str, Any]) -> Value:
        """Evaluate on the complete rows, and leave the others missing."""
        complete = np.ones(len(table), bool)
        for name in gaps.keys() & expression.columns:
            complete &= ~gaps[name]
        if not complete.any():
            return np.full(len(table), np.nan)
        value = self.fitted[expression](table.take(complete.nonzero()[0], expression.columns))
        source = np.where(complete, complete.cumsum() - 1, -1)  # -1 picks the appended blank
        if isinstance(value, Factor):
            return replace(value, codes=np.append(value.codes, -1)[source])
        if isinstance(value, list):
            return [np.append(column, np.nan)[source] for column in value]
        return np.append(value, np.nan)[source]
