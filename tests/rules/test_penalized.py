import pickle

import numpy as np
import pytest
from scipy.integrate import quad
from sklearn import linear_model

import psi_edu as psi
from psi_edu.design import Design, Predictors, RankError
from psi_edu.rules.objective import Objective
from psi_edu.solvers.families import FAMILIES
from psi_edu.solvers.glm import SeparationError
from psi_edu.solvers.path import ConvergenceError
from psi_edu.solvers.penalties import LASSO, Penalty
from tests.support import design_z, each_case, problem

CARS = psi.datasets.load("mtcars")


def simulate(n, p, correlation=0.0, family="gaussian", intercept=True, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    law = FAMILIES[family]
    y = law.sample(law.mean(0.3 + 0.8 * X[:, 0] - 0.6 * X[:, 1]), rng)
    X = (X + 0.2) * rng.uniform(0.5, 2, p)
    return Design(Predictors.from_matrix(X, intercept=intercept), y, law)


def fit(rule, design):
    return rule.fit(design, np.random.default_rng(0))


def kkt_failure(rule, design):
    """The worst failure of the stationarity conditions, as a share of λ, from the raw data."""
    found, X = fit(rule, design), design.predictors.X
    centered = X - X.mean(axis=0) * design.predictors.intercept
    scale = np.sqrt(np.mean(centered**2, axis=0)) if rule.standardize else np.ones(X.shape[1])
    mean, b = design.family.mean(found.intercept + X @ found.slopes), found.slopes * scale
    gradient = (design.y - mean) @ centered / scale / len(X)
    curvature = 1 if design.gaussian else design.family.variance(mean) @ centered**2 / len(X)
    size, lam = np.abs(b) * (1 if design.gaussian else curvature / scale**2), rule.lam
    if isinstance(rule, psi.MCP):
        pull, edge = np.maximum(lam - size / rule.gamma, 0), lam
    elif isinstance(rule, psi.SCAD):
        pull, edge = np.clip((rule.gamma * lam - size) / (rule.gamma - 1), 0, lam), lam
    else:
        ratio = getattr(rule, "l1_ratio", float(isinstance(rule, psi.Lasso)))
        spread = np.sqrt(np.mean(design.centered**2)) if design.gaussian else 1
        pull, edge = lam * (ratio + (1 - ratio) * np.abs(b) / spread), lam * ratio
    failures = np.where(b != 0, np.abs(gradient - np.sign(b) * pull), np.abs(gradient) - edge)
    return max(failures.max(), abs(np.mean(design.y - mean)) * design.predictors.intercept) / lam


@each_case("glmnet_fixed")
def test_fixed_penalties_match_glmnet(case):
    X, y, family = design_z(case["problem"])
    raw = case["design"] != "z"
    if raw:
        X = problem(case["problem"])[0][X.columns]
    rule = psi.ElasticNet(case["lambda"], l1_ratio=case["l1_ratio"], standardize=raw)
    coef = psi.select(rule, X=X, y=y, family=family).coef.rename({"Intercept": "(Intercept)"})
    assert coef.to_dict() == pytest.approx(case["coef"], rel=1e-6)


@each_case("ncvreg")
def test_concave_paths_match_ncvreg(case):
    X, y, family = design_z(case["problem"])
    rule = getattr(psi, case["penalty"])(psi.CV(case["fold"], grid=case["lambda"]))
    sel = psi.select(rule, X=X, y=y, family=family)
    theirs = np.array([[coef.get(name, 0) for name in X] for coef in case["coef_path"]])
    # Where two sound descents reach different local minima, only stationarity can be asked for.
    unique = np.array(case.get("plain_descent_agrees", [True] * len(theirs)))
    ours = sel.fit.path(sel.design).to_numpy()
    np.testing.assert_allclose(ours[unique], theirs[unique], rtol=1e-6, atol=1e-9)
    for lam in np.array(case["lambda"])[~unique]:
        assert kkt_failure(type(rule)(lam), sel.design) < 1e-10
    assert sel.lam == case["lambda_min"]


@pytest.mark.parametrize("shape", [(50, 8), (30, 400)])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_matches_scikit_learn(shape, intercept):
    design = simulate(*shape, 0.3, intercept=intercept)
    X, y, spread = design.predictors.X, design.y, np.sqrt(np.mean(design.centered**2))
    l1, l2, options = 0.15, 0.15 / spread, {"fit_intercept": intercept, "tol": 1e-13}
    pairs = {
        psi.Lasso: linear_model.Lasso(0.3, **options),
        psi.ElasticNet: linear_model.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), **options),
        psi.Ridge: linear_model.Ridge(len(y) * 0.3 / spread, **options),
    }
    for rule, peer in pairs.items():
        ours, theirs = fit(rule(0.3, standardize=False), design), peer.set_params(max_iter=10**5)
        np.testing.assert_allclose(ours.slopes, theirs.fit(X, y).coef_, atol=1e-9)
        assert ours.intercept == pytest.approx(theirs.intercept_, abs=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rule", [psi.Lasso, psi.ElasticNet, psi.Ridge, psi.MCP, psi.SCAD])
@pytest.mark.parametrize("shape", [(80, 6), (60, 320)])
def test_every_rule_and_family_is_stationary(family, rule, shape):
    for standardize, intercept in [(True, True), (False, True), (True, False)]:
        design = simulate(*shape, 0.4, family, intercept)
        lam = 0.6 * np.abs(design.scores).max()
        assert kkt_failure(rule(lam, standardize=standardize), design) < 1e-10


@pytest.mark.parametrize("seed", range(10))
def test_kkt_conditions_hold_with_few_rows_and_correlation_near_one(seed):
    design = simulate(8, 12, 0.99, seed=seed)
    for lam in (1e-1, 1e-2, 1e-3):
        assert kkt_failure(psi.Lasso(lam), design) < 1e-10
        assert kkt_failure(psi.ElasticNet(lam), design) < 1e-10
    # At a tiny λ the lasso interpolates, and rounding in the residual is all that is left.
    assert kkt_failure(psi.Lasso(1e-9), design) < 1e-4
    assert len(fit(psi.Lasso(1e-9), design).active) == 7


def test_ridge_is_accurate_when_scales_differ_widely():
    base = simulate(10, 30, 0.99)
    X = base.predictors.X * np.logspace(-4, 3, 30)
    design = Design(Predictors.from_matrix(X), base.y)
    assert kkt_failure(psi.Ridge(0.5, standardize=False), design) < 1e-7


@pytest.mark.parametrize("rule", [psi.Lasso, psi.ElasticNet, psi.MCP])
@pytest.mark.parametrize("size", [1e-8, 1e8])
def test_rescaling_rescales_the_fit(rule, size):
    design = simulate(40, 10, 0.5)
    X, base = design.predictors.X * ([size] + [1] * 9), fit(rule(0.1), design)
    wider = fit(rule(0.1), Design(Predictors.from_matrix(X), design.y))
    louder = fit(rule(0.1 * size), design.with_response(design.y * size))
    np.testing.assert_allclose(wider.slopes * ([size] + [1] * 9), base.slopes, rtol=1e-9)
    np.testing.assert_allclose(louder.slopes / size, base.slopes, rtol=1e-9)


def test_the_largest_penalty_selects_nothing_and_a_smaller_one_something():
    design = simulate(40, 10, 0.5)
    top = np.abs(design.scores).max()
    assert len(fit(psi.Lasso(top), design).active) == 0
    assert len(fit(psi.Lasso(top * (1 - 1e-9)), design).active) == 1


@pytest.mark.parametrize("rule", [psi.Lasso, psi.Ridge, psi.SCAD])
def test_constant_columns_are_never_selected(rule):
    base = simulate(30, 3)
    design = Design(Predictors.from_matrix(np.c_[base.predictors.X, np.full(30, 0.1)]), base.y)
    assert fit(rule(1e-6, penalty_factor=[1, 1, 1, 0]), design).active.tolist() == [0, 1, 2]
    assert psi.select(rule(), "mpg ~ 1", CARS).coef.tolist() == pytest.approx([CARS.mpg.mean()])


def test_penalty_factors_are_rescaled_and_act_as_column_scales():
    design, factors = simulate(50, 4), np.array([1.0, 2.0, 3.0, 10.0])
    Z, mean = design.predictors.Z, factors.mean()
    peer = linear_model.Lasso(0.1, tol=1e-13).fit(Z * mean / factors, design.y)
    found = fit(psi.Lasso(0.1, penalty_factor=factors), design)
    expected = peer.coef_ * mean / factors
    np.testing.assert_allclose(found.slopes * design.predictors.scale, expected, atol=1e-10)
    np.testing.assert_allclose(found.l1, 0.1 * factors / mean)


@pytest.mark.parametrize(("response", "family"), [("bwt", "gaussian"), ("low", "binomial")])
def test_a_factor_of_zero_keeps_a_whole_term_unshrunk(response, family):
    births, formula = psi.datasets.load("birthwt"), f"{response} ~ race + age + lwt"
    sel = psi.select(psi.Lasso(1e4, penalty_factor={"race": 0}), formula, births, family=family)
    plain = psi.select(psi.Fixed(["race"]), formula, births, family=family)
    assert sel.coef.to_dict() == pytest.approx(plain.coef.to_dict(), rel=1e-9)


def test_unpenalised_columns_must_be_estimable():
    data = CARS.assign(both=CARS.wt + CARS.hp, heavy=CARS.wt > 3)
    design = Design(Predictors.from_matrix(data[["wt", "hp", "both", "am"]].to_numpy()), CARS.mpg)
    with pytest.raises(RankError):
        fit(psi.Lasso(1, penalty_factor=[0, 0, 0, 1]), design)
    rule = psi.Lasso(0.1, penalty_factor={"wt": 0})
    with pytest.raises(SeparationError, match="wt"):
        psi.select(rule, "heavy ~ wt + hp", data, family="binomial")


def test_a_fit_that_does_not_converge_raises():
    with pytest.raises(ConvergenceError, match="larger λ"):
        fit(psi.MCP(1e-4), simulate(20, 15, family="binomial"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: psi.Lasso(0), "lam"),
        (lambda: psi.Lasso("cv"), "lam"),
        (lambda: psi.Lasso(1, standardize="no"), "standardize"),
        (lambda: psi.ElasticNet(1, l1_ratio=50), "l1_ratio"),
        (lambda: psi.MCP(1, gamma=1), "above 1"),
        (lambda: psi.SCAD(1, gamma=2), "above 2"),
        (lambda: psi.Lasso(1, penalty_factor=[1, -1]), "penalty_factor"),
        (lambda: psi.Lasso(1, penalty_factor={"wt": np.inf}), "leave it out"),
        (lambda: psi.Lasso(1, penalty_factor=[1, 2, 3]), "3 values for 2 columns"),
        (lambda: psi.Lasso(1, penalty_factor=[0, 0]), "psi.Fixed"),
        (lambda: psi.Lasso(1, penalty_factor={"weight": 0}), "'weight'"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        psi.select(build(), "mpg ~ wt + hp", CARS)


@pytest.mark.parametrize("penalty", [LASSO, Penalty.mcp(3.0), Penalty.scad(3.7)])
def test_a_penalty_is_the_integral_of_its_derivative(penalty):
    for t in (0.3, 1.1, 5.0):
        area = quad(lambda u: penalty.derivative(u, 0.7), 0, t, points=[0.7, 2.1, 2.59])[0]
        assert penalty.value(-t, 0.7) == pytest.approx(area)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", [(400, 60), (50, 600)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_a_path_agrees_with_single_fits(family, shape, l1_ratio):
    design = simulate(*shape, 0.3, family)
    lams = np.abs(design.scores).max() * np.geomspace(1, 0.03, 60)
    objective = Objective(design, LASSO, l1_ratio, np.ones(shape[1]), standardize=True)
    sample = objective.sample(fits=len(lams))
    path = objective.solve(sample, lams, objective.weights(sample))
    for index in (0, 20, 41, 59):
        rule = psi.ElasticNet(lams[index], l1_ratio=l1_ratio)
        assert kkt_failure(rule, design) < 1e-10
        single = fit(rule, design).slopes * design.predictors.scale
        np.testing.assert_allclose(
            path.slopes[index], single, atol=1e-10 if design.gaussian else 2e-5
        )


def test_the_selection_says_what_was_scaled_and_keeps_its_history():
    sel = pickle.loads(pickle.dumps(psi.select(psi.Lasso(1.5), "mpg ~ .", CARS)))
    assert "scaled to standard deviation 1" in repr(sel)
    assert "as given" in repr(psi.select(psi.Lasso(1.5, standardize=False), "mpg ~ .", CARS))
    history = sel.history()
    assert history.loc[history["chosen"], ["lam", "size"]].to_numpy().tolist() == [[1.5, 3]]
    assert [name for name in history["entered"] if name][:2] == ["cyl, wt", "hp"]


def test_plots_show_the_path_the_curve_and_the_coefficients():
    sel = psi.select(psi.Lasso(psi.CV(4, grid=20)), "mpg ~ .", CARS, rng=0)
    np.testing.assert_allclose(sel.plot().lines[0].get_ydata(), sel.history()["cv_error"])
    labels = [text.get_text() for text in sel.plot(kind="path").get_legend().get_texts()]
    assert set(labels[:-1]) <= set(sel.selected)
    assert labels[0] == "wt"
    assert len(sel.plot(kind="coef").patches) == len(sel.selected)
    with pytest.raises(ValueError, match="cross-validated"):
        psi.select(psi.Lasso(1.5), "mpg ~ .", CARS).plot(kind="cv")
