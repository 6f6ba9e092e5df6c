import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.optimize import minimize
from sklearn.covariance import ledoit_wolf

import psi_edu as psi
from psi_edu.design import Predictors
from psi_edu.knockoffs import s_vector, select
from psi_edu.knockoffs.shrinkage import shrunk_correlation
from tests.support import each_case

METHODS = ["mvr", "sdp", "equi"]


@each_case("knockoff", lambda case: "covariance" in case)
def test_s_matches_r(case):
    Sigma = np.array(case["covariance"])
    assert_allclose(s_vector(Sigma, "equi"), case["s_equi"], atol=1e-6)
    s = s_vector(Sigma, "sdp")
    assert s.sum() == pytest.approx(case["s_sdp_sum"], abs=1e-4)
    assert 0 <= s.min() <= s.max() <= 1
    assert np.linalg.eigvalsh(2 * Sigma - np.diag(s))[0] >= 0


def test_mvr_minimises_the_trace_of_the_joint_precision():
    Sigma = psi.datasets.load("mtcars")[["wt", "hp", "qsec", "disp"]].corr().to_numpy()

    def trace(s):
        cross = Sigma - np.diag(s)
        values = np.linalg.eigvalsh(np.block([[Sigma, cross], [cross, Sigma]]))
        return np.sum(1 / values) if values[0] > 0 else np.inf

    best = minimize(trace, np.full(4, 0.05), method="Nelder-Mead", options={"xatol": 1e-7})
    assert_allclose(s_vector(Sigma), best.x, rtol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_s_scales_with_the_variances(method):
    Sigma, sd = toeplitz(0.6 ** np.arange(4)), np.array([1e-8, 1, 3, 1e8])
    assert_allclose(s_vector(Sigma * np.outer(sd, sd), method) / sd**2, s_vector(Sigma, method))


@pytest.mark.parametrize("method", ["mvr", "sdp"])
@pytest.mark.parametrize("gap", [1e-3, 1e-5, 2e-8])
def test_one_nearly_collinear_pair_costs_the_others_nothing(method, gap):
    Sigma = np.eye(6)
    Sigma[0, 1] = Sigma[1, 0] = 1 - gap
    s = s_vector(Sigma, method)
    assert_allclose(s[2:], 1, rtol=2e-3)
    assert s[:2].max() < 4 * gap


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "intercept"), [(25, True), (24, False), (90, True)])
def test_fixed_knockoffs_of_uncentred_columns_have_the_gram_matrix(method, n, intercept):
    rng = np.random.default_rng(n)
    X = psi.scenarios.AR1(n, 12, 0.8).draw(rng) * np.geomspace(1e-4, 1e4, 12) + np.arange(12)
    X[:, :4] = rng.exponential(size=(n, 4))
    found = select(X, rng.normal(size=n), s=method, intercept=intercept, rng=1)
    both = np.hstack((X, found.fit.knockoffs)) - intercept * np.tile(X.mean(axis=0), 2)
    both /= np.tile(np.linalg.norm(both[:, :12], axis=0), 2)
    G = both[:, :12].T @ both[:, :12]
    cross = G - np.diag(found.fit.s)
    assert found.construction == "fixed-x"
    assert_allclose(both.T @ both, np.block([[G, cross], [cross, G]]), atol=1e-8, rtol=0)
    assert_allclose(found.fit.s, s_vector(G, method), atol=1e-4)
    assert not intercept or np.abs(both.sum(axis=0)).max() < 1e-8


@pytest.mark.parametrize("intercept", [True, False])
def test_model_x_knockoffs_have_the_joint_covariance_and_the_mean(intercept):
    n, sd, rng = 40_000, np.array([1, 10, 0.1]), np.random.default_rng(0)
    X, Sigma = psi.scenarios.AR1(n, 3, 0.7).draw(rng) * sd + 5, toeplitz(0.7 ** np.arange(3))
    options = {"covariance": Sigma * np.outer(sd, sd), "intercept": intercept, "statistic": "gcv"}
    fit = select(X, rng.normal(size=n), **options, rng=1).fit
    cross, joint = Sigma - np.diag(fit.s), np.cov((np.hstack((X / sd, fit.knockoffs / sd))).T)
    assert_allclose(joint, np.block([[Sigma, cross], [cross, Sigma]]), atol=4 * np.sqrt(2 / n))
    assert_allclose(fit.knockoffs.mean(axis=0), X.mean(axis=0))


@pytest.mark.parametrize("construction", ["fixed-x", "model-x"])
def test_knockoffs_do_not_copy_data_that_were_drawn_with_the_same_seed(construction):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(400, 5)), rng.normal(size=400)
    fit = select(X, y, construction=construction, rng=1).fit
    assert_allclose(np.diag(np.corrcoef(X.T, fit.knockoffs.T), 5), 1 - fit.s, atol=0.2)


def test_shrinkage_keeps_strong_correlations_and_removes_noise():
    X, Sigma = psi.scenarios.AR1(60, 120, 0.9).draw(0), toeplitz(0.9 ** np.arange(120))
    estimate, _ = shrunk_correlation(Predictors.from_matrix(X))
    assert np.diag(estimate, 1).mean() == pytest.approx(0.9, abs=0.02)
    towards_identity = ledoit_wolf(X / X.std(axis=0))[0]
    assert np.diag(towards_identity, 1).mean() < 0.8
    assert np.linalg.norm(estimate - Sigma) < np.linalg.norm(towards_identity - Sigma)
    assert np.linalg.eigvalsh(estimate)[0] > 0.005
