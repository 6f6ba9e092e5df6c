"""From a formula and a frame, or from X and y, to a checked regression problem."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_choice, check_flag
from psi_edu.design.assembly import Source, assemble
from psi_edu.design.encoders import needed_columns
from psi_edu.design.factors import Factor, check_text, read_column
from psi_edu.design.formula import Variable, columns_of, parse_formula
from psi_edu.design.predictors import Predictors
from psi_edu.design.regression import Design
from psi_edu.design.response import code_response
from psi_edu.design.table import (
    Table,
    as_frame,
    candidates,
    check_headers,
    check_totals,
    complete_rows,
    has_names,
    layout_hint,
    read_table,
)
from psi_edu.design.terms import default_names
from psi_edu.design.transforms import Value, evaluate
from psi_edu.design.values import (
    NUMERIC_KINDS,
    as_names,
    listing,
    match_labels,
    one_column,
    plain_array,
)
from psi_edu.solvers.families import FAMILIES


def build_design(
    formula: str | None = None,
    data: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    family: str = "gaussian",
    intercept: bool = True,
) -> Design:
    """Check a regression problem, given as `psi_edu.select` takes it.

    Incomplete rows and constant columns are dropped, and `Design.notes` says so. Two columns that
    are identical up to shift and scale are refused.

    Examples
    --------
    >>> import psi_edu as psi
    >>> design = build_design("bwt ~ race + log(lwt)", psi.datasets.load("birthwt"))
    >>> design.predictors.columns
    ('race[T.black]', 'race[T.other]', 'log(lwt)')
    """
    check_choice(family, "family", FAMILIES)
    _check_call(formula, data, X, y, intercept)
    if formula is None:
        source, response, name = _from_arrays(X, y)
    else:
        source, response, name, intercept = _from_formula(formula, data, intercept)
    outcome, event = code_response(response, name, family)
    predictors = assemble(source, bool(intercept), screen=True)
    return Design(predictors, outcome, FAMILIES[family], name, (*source.notes, *event))


def build_predictors(X: Any, *, intercept: bool = True) -> Predictors:
    """Check predictors that have no response, and code their factors.

    Every row and column is kept, so missing values are refused, and constant, duplicate and
    collinear columns are allowed.

    Examples
    --------
    >>> build_predictors({"dose": [1, 2, 4], "arm": ["a", "b", "a"]}).columns
    ('dose', 'arm[T.b]')
    """
    source = _read_matrix(X)
    if gaps := source.table.gaps():
        raise ValueError(f"X has missing values, in {listing(gaps)}. Drop those rows or fill them.")
    return assemble(source, check_flag(intercept, "intercept"), screen=False)


def _check_call(formula: Any, data: Any, X: Any, y: Any, intercept: Any) -> None:
    given = [argument is not None for argument in (formula, data, X, y)]
    by_formula = given == [True, True, False, False] and isinstance(formula, str)
    if not by_formula and given != [False, False, True, True]:
        raise ValueError(
            'Give either a formula and its data, as in select(rule, "y ~ .", data), or the '
            "keywords X= and y=, as in select(rule, X=X, y=y)."
        )
    check_flag(intercept, "intercept")


def _from_formula(text: str, data: Any, intercept: bool) -> tuple[Source, Value, str, bool]:
    frame = as_frame(data, "data")
    names = as_names(frame.columns)
    formula = parse_formula(text, candidates(frame, names))
    if formula.intercept and not intercept:
        raise ValueError("The formula asks for an intercept, but intercept=False removes it.")
    check_headers(formula.dotted)
    wanted = needed_columns([*formula.variables, formula.response])
    is_plain = formula.terms == tuple(zip(wanted[: len(formula.terms)]))
    table = read_table(frame, wanted, names, as_matrix=is_plain)
    _check_table(table, formula.variables)
    check_totals(table)
    notes = []
    if gaps := table.gaps():
        rows, note = complete_rows(gaps)
        table, notes = table.shrink(rows), [note]
    if isinstance(formula.response, str):
        response: Value = table[formula.response]
    else:
        _check_table(table, [formula.response])
        response = evaluate(formula.response, table, {})
    twin = f"{formula.response}.1"  # what pandas calls a second column of the same name
    if twin in formula.dotted and _are_equal(table[twin], response):
        raise ValueError(f"Column {twin!r} is a copy of the response. Leave it out.")
    source = Source(table, formula.variables, None if is_plain else formula.terms, notes=notes)
    return source, response, str(formula.response), intercept and formula.intercept is not False


def _are_equal(one: Value, other: Value) -> bool:
    return np.array_equal(getattr(one, "codes", one), getattr(other, "codes", other))  # type: ignore[arg-type]


def _from_arrays(X: Any, y: Any) -> tuple[Source, Value, str]:
    source = _read_matrix(X)
    y = _pair(one_column(y), X, source.notes)
    name = "y" if getattr(y, "name", None) is None else str(y.name)
    response = _read_response(y, name, len(source.table))
    absent = response.codes < 0 if isinstance(response, Factor) else ~np.isfinite(response)
    gaps = source.table.gaps()
    if np.count_nonzero(absent):
        if not isinstance(response, Factor) and np.isinf(response).any():
            raise ValueError("y has infinite values. Replace them, with NaN to drop those rows.")
        gaps[name] = absent | gaps.get(name, False)
    if gaps:
        rows, note = complete_rows(gaps)
        source = replace(source, table=source.table.shrink(rows), notes=[*source.notes, note])
        response = response[rows]
    return source, response, name


def _pair(y: Any, X: Any, notes: list[str]) -> Any:
    """`y` in the order of the rows of X, where both have labels."""
    if not (isinstance(y, pd.Series) and isinstance(X, (pd.DataFrame, pd.Series))):
        return y
    positions = match_labels(y.index, X.index, "y")
    if positions is not None:
        y = y.take(positions)
        notes.append("The rows of y were matched to those of X by their labels.")
    if isinstance(X, pd.DataFrame) and y.name in X.columns and y.equals(X[y.name]):
        raise ValueError(f"X includes the response. Pass X.drop(columns={y.name!r}).")
    return y


def _read_response(y: Any, name: str, rows: int) -> FloatArray | Factor:
    if not isinstance(y, (pd.Series, pd.Categorical)):
        y = plain_array(y, "y")
    if y.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"y must hold one value for each of the {rows} rows of X, but has the shape {y.shape}."
        )
    if isinstance(y, np.ndarray) and y.dtype.kind in NUMERIC_KINDS:
        return np.asarray(y, float).ravel()
    return read_column(pd.Series(y.ravel() if y.ndim == 2 else y), name)


def _read_matrix(X: Any) -> Source:
    from psi_edu.solvers.moments import column_major

    by_name = has_names(X)
    if by_name:
        frame = as_frame(X, "X")
        given = as_names(frame.columns)
        names = candidates(frame, given)
        check_headers(names)
        table = read_table(frame, names, given)
        if not table.names and (not names or (len(names) == 1 and re.search("[;,|\t]", names[0]))):
            raise ValueError(f"X has the columns {list(names)!r:.80}.{layout_hint(names)}")
        check_totals(table)
    else:
        array = plain_array(X, "X")
        if array.ndim not in (1, 2):
            raise ValueError(f"X must have rows and columns, not the shape {array.shape}.")
        array = array[:, None] if array.ndim == 1 else array
        given = names = default_names(array.shape[1])
        if array.dtype.kind in NUMERIC_KINDS:
            table = Table(column_major(array).T, names, {}, len(array))
        else:
            table = read_table(pd.DataFrame(array, columns=list(names)), names)
    _check_table(table, table.factors)
    return Source(table, names, None, given, by_name)


def _check_table(table: Table, variables: Iterable[Variable]) -> None:
    if len(table) == 0:
        raise ValueError("The data have no rows.")
    for variable in variables if table.factors else ():
        if isinstance(variable, str) or not variable.declares_factor:
            for name in table.factors.keys() & columns_of(variable):
                check_text(table.factors[name], name)
