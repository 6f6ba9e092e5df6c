"""Standardising, and the short cuts that large data take, against plain NumPy."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import psi_edu as psi
from psi_edu.design import Predictors, RankError
from psi_edu.design.build import build_design


def tall(n=20_003, p=6):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 2, (n, p))
    X[:, 1] = rng.integers(2, size=n)
    return X, rng.normal(X[:, :3].sum(axis=1) / 10)


LAYOUTS = {
    "rows": np.array,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n", [5, 61, 20_003])
@pytest.mark.parametrize("intercept", [True, False])
def test_columns_are_standardized_however_they_lie_in_memory(layout, n, intercept):
    X, y = tall(n)
    given = LAYOUTS[layout](X)
    centered = X - intercept * X.mean(axis=0)
    Z = centered / np.sqrt(np.mean(centered**2, axis=0))
    design = build_design(X=given, y=y, intercept=intercept)
    assert_allclose(design.scores, design.centered @ Z / n, atol=1e-13)
    assert_allclose(design.predictors.Z, Z, atol=1e-12)
    assert_allclose(Predictors.from_matrix(given, intercept=intercept).Z, Z, atol=1e-12)
    assert_array_equal(given, X)


def test_a_far_origin_or_a_wild_first_value_costs_no_digits():
    X, y = tall()
    X[:, 1] += 2.0**40
    X[0, 2] = 1e7
    exact = (X - [0, 2.0**40, 0, 0, 0, 0]).T.copy()
    design = build_design(X=X, y=y)
    assert_allclose(design.predictors.scale, exact.std(axis=1), rtol=1e-13)
    correlations = np.corrcoef(exact, y)[-1, :-1]
    assert_allclose(design.scores / y.std(), correlations, rtol=1e-10)


def test_a_large_matrix_is_exact_if_wanted_first_and_right_to_rounding_afterwards():
    X, y = tall()
    first, later = (build_design(X=X, y=y).predictors for _ in range(2))
    held = first.X
    assert_array_equal(first.Z, later.Z)
    assert_array_equal(held, X)
    assert_allclose(later.X, X, rtol=0, atol=1e-14)
    assert later.take(np.flatnonzero(X[:, 1] == 0)).constant.tolist() == [0, 1, 0, 0, 0, 0]
    assert_allclose(pickle.loads(pickle.dumps(later)).Z, first.Z, atol=1e-13)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . + I(x0**2)", "y ~ . + C(x1):x2"])
@pytest.mark.parametrize("gaps", [0, 3])
def test_long_frames_give_what_their_short_pieces_give(formula, gaps):
    X, y = tall()
    data = pd.DataFrame(X).add_prefix("x").assign(x3=7.0, y=y)
    data.iloc[[5, 900, -1][:gaps], 4] = np.nan
    before, complete = data.copy(), data.dropna()
    design = build_design(formula, data)
    pd.testing.assert_frame_equal(data, before)
    data.iloc[:] = 0.0  # the design must not notice
    assert "x3" not in design.predictors.columns
    assert_array_equal(design.y, complete.y)
    for piece in (slice(50), slice(-50, None)):
        expected = build_design(formula, complete.iloc[piece]).predictors.X
        assert_array_equal(design.predictors.X[piece], expected)
    assert_array_equal(design.predictors.encode(complete), design.predictors.X)


def test_duplicates_are_told_from_columns_that_differ_in_one_late_row():
    X, y = tall()
    X[:, 4] = 5 - 2 * X[:, 1]
    with pytest.raises(RankError, match="'x1' and 'x4' are duplicates"):
        build_design(X=X, y=y)
    X[-1, 4] += 1
    assert build_design(X=X, y=y).predictors.p == 6


@pytest.mark.parametrize("formula", [None, "y ~ .", "y ~ . + I(x0**2)"])
def test_selection_and_intervals_hold_one_copy_of_tall_data(formula):
    def arguments(n):
        X, y = tall(n, 20)
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
        return {"formula": formula, "data": frame} if formula else {"X": X, "y": y}

    rule, large = psi.Lars(3), arguments(100_000)
    psi.infer.conditional(psi.select(rule, **arguments(300)))  # loads the compiled code
    tracemalloc.start()
    psi.infer.conditional(psi.select(rule, **large))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.9 < peak / (8 * 21 * 100_000) < 2


def test_terms_that_do_not_fit_in_memory_are_refused_plainly():
    layout = build_design("mpg ~ wt * hp", psi.datasets.load("mtcars")).predictors.encode.layout
    column = np.broadcast_to(1.0, 10**17)  # takes no memory itself
    with pytest.raises(ValueError, match=r"3 columns of .* do not fit in memory"):
        layout.fill({"wt": column, "hp": column}, len(column))
