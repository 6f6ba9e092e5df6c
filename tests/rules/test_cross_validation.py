from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

import psi_edu as psi
from psi_edu import progress
from psi_edu.design import Design, Predictors
from tests.rules.test_penalized import CARS, fit, simulate
from tests.support import design_z, each_case, reference


def as_r(sel):
    return sel.coef.rename({"Intercept": "(Intercept)"}).to_dict()


@each_case("glmnet_cv")
def test_curves_and_choices_match_glmnet(case):
    X, y, family = design_z(case["problem"])
    for choose in ("min", "1se"):
        cv = psi.CV(case["fold"], choose, case["lambda"])
        rule = psi.ElasticNet(cv, l1_ratio=case["l1_ratio"], standardize=False)
        sel = psi.select(rule, X=X, y=y, family=family)
        assert sel.lam == case[f"lambda_{choose}"]
        assert as_r(sel) == pytest.approx(case[f"coef_{choose}"], rel=1e-6)
    np.testing.assert_allclose(sel.fit.curve.error, case["cv_mean"], rtol=1e-6)
    np.testing.assert_allclose(sel.fit.curve.std_error, case["cv_se"], rtol=1e-6)


@each_case("ncvreg")
def test_curves_match_ncvreg(case):
    X, y, family = design_z(case["problem"])
    rule = getattr(psi, case["penalty"])(psi.CV(case["fold"], grid=case["lambda"]))
    error = psi.select(rule, X=X, y=y, family=family).fit.curve.error
    # In these, some fold has several local minima at the smaller penalties.
    several = case["id"] in ("mtcars_MCP", "mtcars_SCAD", "diabetes_MCP")
    compared = slice(17 if several else None)
    np.testing.assert_allclose(error[compared], case["cv_mean"][compared], rtol=1e-6)


def test_the_mtcars_example_follows_from_its_folds_and_the_default_grids():
    (X, y, _), (lasso, mcp) = design_z("mtcars"), reference("mtcars_example")
    rules = psi.Lasso(psi.CV(lasso["fold"]), standardize=False), psi.MCP(psi.CV(mcp["fold"]))
    for rule, case in zip(rules, (lasso, mcp), strict=True):
        sel = psi.select(rule, X=X, y=y)
        np.testing.assert_allclose(sel.fit.curve.lams[: len(case["lambda"])], case["lambda"])
        assert sel.lam == pytest.approx(case["lambda_min"], rel=1e-9)
        assert as_r(sel) == pytest.approx(case["coef_min"], rel=1e-6)
    curve = psi.select(rules[0], X=X, y=y).fit.curve
    np.testing.assert_allclose(curve.error[:79], lasso["cv_mean"], rtol=1e-6)
    assert curve.lams[curve.simplest] == pytest.approx(lasso["lambda_1se"], rel=1e-9)


def test_the_curve_matches_scikit_learn():
    design, folds = simulate(60, 8, 0.5), np.arange(60) % 5
    curve = fit(psi.Lasso(psi.CV(folds, grid=20), standardize=False), design).curve
    peer = LassoCV(alphas=curve.lams, cv=PredefinedSplit(folds), tol=1e-13, max_iter=10**5)
    errors = peer.fit(design.predictors.X, design.y).mse_path_
    np.testing.assert_allclose(curve.error, errors.mean(axis=1), rtol=1e-8)
    np.testing.assert_allclose(curve.std_error, errors.std(axis=1, ddof=1) / 5**0.5, rtol=1e-8)


@pytest.mark.parametrize("rule", [psi.Lasso, psi.ElasticNet, psi.Ridge])
@pytest.mark.parametrize(
    ("shape", "family", "intercept"),
    [
        ((31, 6), "gaussian", True),
        ((31, 6), "gaussian", False),
        ((31, 350), "gaussian", True),
        ((61, 120), "poisson", True),
    ],
)
def test_each_fold_is_fitted_as_a_data_set_of_its_own(rule, shape, family, intercept):
    base, folds = simulate(*shape, 0.3, family, intercept), np.arange(shape[0]) % 3
    X = base.predictors.X.copy()
    X[:, 3] = np.arange(len(X)) == 4  # constant once its fold is held out
    X[5, 4] = 1e5 if base.gaussian else 3  # holds nearly all of its column's variance
    design = replace(base, predictors=Predictors.from_matrix(X, intercept=intercept))
    curve = fit(rule(psi.CV(folds, grid=[0.6, 0.2, 0.07])), design).curve
    for lam, error in zip(curve.lams, curve.error, strict=True):
        eta = np.empty(len(X))
        for label in range(3):
            alone = fit(rule(lam), design.take(np.flatnonzero(folds != label)))
            eta[folds == label] = alone.intercept + X[folds == label] @ alone.slopes
        expected = design.family.deviance(design.y, eta).mean()
        assert error == pytest.approx(expected, rel=1e-8 if design.gaussian else 1e-5)


def test_drawn_folds_are_seeded_even_and_stratified():
    design = simulate(103, 3, family="binomial")
    first, again, other = (
        psi.CV(5).assign(design, None, np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()
    for rows in (slice(None), design.y == 0, design.y == 1):
        assert np.ptp(np.bincount(first[rows])) <= 1


def test_copies_of_a_row_share_a_fold_and_labels_follow_their_rows():
    design, rng = simulate(30, 3), np.random.default_rng(0)
    rows, labels = rng.integers(30, size=30), np.array(list("abc") * 10)
    drawn = psi.Lasso(psi.CV(5)).fit_resample(design, rows, rng).curve.folds
    assert len(set(zip(rows, drawn, strict=True))) == len(set(rows))
    assert len(set(drawn)) == 5
    held = psi.Holdout(psi.Lasso(psi.CV(labels))).fit(design, rng)
    alone = fit(psi.Lasso(psi.CV(labels[held.selecting])), design.take(held.selection_rows))
    np.testing.assert_array_equal(held.inner.curve.error, alone.curve.error)


def test_more_folds_than_rows_leave_one_out():
    design = simulate(7, 2)
    errors = [fit(psi.Lasso(psi.CV(folds)), design).curve.error for folds in (10, range(7))]
    np.testing.assert_allclose(*errors)


def test_a_concave_grid_ends_where_a_fit_fails_but_a_given_one_raises():
    design = simulate(30, 20, family="binomial")
    found = fit(psi.MCP(psi.CV(3, grid=20)), design)
    assert len(found.curve.lams) < 20
    assert any("ends early" in note for note in found.notes)
    with pytest.raises(ValueError, match="did not converge"):
        fit(psi.MCP(psi.CV(3, grid=np.geomspace(0.3, 1e-4, 20))), design)


def test_an_outcome_with_one_event_is_refused():
    base = simulate(20, 2, family="binomial")
    with pytest.raises(ValueError, match="too rare"):
        fit(psi.Lasso(), Design(base.predictors, np.eye(20)[0], base.family))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": [1] * 32}, "two different"),
        ({"folds": [1, 2, None]}, "none missing"),
        ({"folds": [1, 2, 3]}, "3 labels, but there are 32"),
        ({"folds": [1] + [2] * 31}, "fewer than two rows"),
        ({"choose": "best"}, "choose"),
        ({"grid": 0.5}, "grid"),
        ({"grid": []}, "empty"),
        ({"grid": [1, 0]}, "grid"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        psi.select(psi.Lasso(psi.CV(**options)), "mpg ~ .", CARS)


@pytest.mark.parametrize("wanted", [True, False])
def test_slow_folds_show_a_bar_however_small_the_data(wanted, monkeypatch, capsys):
    monkeypatch.setitem(progress._STYLE, "delay", 0)
    monkeypatch.setitem(progress._STYLE, "disable", False)
    psi.select(psi.Lasso(psi.CV(progress=wanted)), "mpg ~ .", CARS, rng=0)
    assert ("Cross-validating" in capsys.readouterr().err) == wanted
