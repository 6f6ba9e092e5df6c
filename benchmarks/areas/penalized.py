"""Penalised fits against glmnet, ncvreg, scikit-learn and skglm.

Cross-validated rows use the same ten folds and up to 100 penalties; glmnet ends its grid early when
the fit stops changing. By default glmnet leaves errors of 1e-4 times the response's spread in the
KKT conditions. Here it has `thresh = 1e-10`, which leaves 1e-6 or more, the most that our paths
allow. The other cross-validating peers keep their default tolerances, which are looser than ours.

A fit at one penalty is good to about ten digits here, and the peers are asked for about seven.
They standardise the columns, as we do: scikit-learn and skglm with `StandardScaler`.
"""

from functools import partial
from unittest import mock

import numpy as np

import psi_edu as psi
from benchmarks.harness import Case, PythonPeer, RPeer


def simulate(n, p, family="gaussian", correlation=0.0):
    """Standardised AR(1) columns, of which up to ten matter."""
    rng = np.random.default_rng(n + p)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    signals = rng.choice(p, min(10, p // 2), replace=False)
    eta = X[:, signals] @ rng.choice([-0.5, 0.5], len(signals))
    if family == "gaussian":
        return X, rng.normal(eta)
    draws = rng.poisson(np.exp(eta / 3)) if family == "poisson" else rng.logistic(eta) > 0
    return X, draws.astype(float)


def sklearn_cv(X, y, folds, l1_ratio):
    from sklearn.linear_model import ElasticNetCV
    from sklearn.model_selection import PredefinedSplit

    span = 1e-4 if len(X) >= X.shape[1] else 1e-2
    return ElasticNetCV(l1_ratio=l1_ratio, eps=span, cv=PredefinedSplit(folds)).fit(X, y)


def standardized(X):
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit_transform(X)


def sklearn_fit(X, y, lam, l1_ratio):
    from sklearn.linear_model import ElasticNet, Ridge

    X = standardized(X)
    if l1_ratio == 0:
        return Ridge(len(y) * lam / y.std()).fit(X, y)
    l1, l2 = lam * l1_ratio, lam * (1 - l1_ratio) / y.std()
    return ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-8).fit(X, y)


def skglm_fit(X, y, lam, name):
    import skglm

    model = {"Lasso": skglm.Lasso, "MCP": skglm.MCPRegression}.get(name)
    return (model or skglm.SparseLogisticRegression)(alpha=lam, tol=1e-8).fit(standardized(X), y)


L1_RATIOS = {"Lasso": 1.0, "ElasticNet": 0.5, "Ridge": 0.0}


def glmnet_arguments(name, family, thresh):
    control = f"control = list(thresh = {thresh})"
    return f'X, y, family = "{family}", alpha = {L1_RATIOS[name]}, {control}'


def size_of(n, p, correlation):
    return f"{n}×{p}" + (f", AR({correlation})" if correlation else "")


def cross_validated(name, n, p, family="gaussian", correlation=0.0, goal=2.0):
    X, y = simulate(n, p, family, correlation)
    folds = np.arange(n) % 10 + 1
    data, peers = {"X": X, "y": y, "folds": folds}, {}
    if name in L1_RATIOS:
        call = f"cv.glmnet({glmnet_arguments(name, family, 1e-10)}, foldid = folds)"
        peers["cv.glmnet"] = RPeer("glmnet", call, data)
    else:
        call = f'cv.ncvreg(X, y, family = "{family}", penalty = "{name}", fold = folds)'
        peers["cv.ncvreg"] = RPeer("ncvreg", call, data)
    # On correlated or wide designs scikit-learn takes several times as long as glmnet.
    if family == "gaussian" and L1_RATIOS.get(name) and not correlation and n > p:
        call = partial(sklearn_cv, X, y, folds, L1_RATIOS[name])
        peers["scikit-learn"] = PythonPeer("sklearn", call)
    ours = partial(psi.select, getattr(psi, name)(psi.CV(folds)), X=X, y=y, family=family)
    return Case(f"{name} by CV, {family}", size_of(n, p, correlation), ours, peers, goal)


def single(name, n, p, family="gaussian", correlation=0.0):
    X, y = simulate(n, p, family, correlation)
    lam, peers = 0.1 * np.abs(X.T @ (y - y.mean())).max() / n, {}
    if name in L1_RATIOS:
        call = f"glmnet({glmnet_arguments(name, family, 1e-14)}, lambda = {lam})"
        peers["glmnet"] = RPeer("glmnet", call, {"X": X, "y": y})
    if name in L1_RATIOS and family == "gaussian":
        call = partial(sklearn_fit, X, y, lam, L1_RATIOS[name])
        peers["scikit-learn"] = PythonPeer("sklearn", call)
    if name in ("Lasso", "MCP") and family != "poisson":
        call = partial(skglm_fit, X, y, lam, name if family == "gaussian" else "logistic")
        peers["skglm"] = PythonPeer("skglm", call)
    ours = partial(psi.select, getattr(psi, name)(lam), X=X, y=y, family=family)
    return Case(f"{name} at one λ, {family}", size_of(n, p, correlation), ours, peers)


def parametric_si(X, y, lams):
    from parametric_si import parametric_lasso_cv_si

    with mock.patch.object(np, "Inf", np.inf, create=True):  # a name that NumPy 2 dropped
        return parametric_lasso_cv_si(X, y, list(lams), 5, sigma=1)


def traced(rule, size, X, y, peers=None, goal=2.0, **options):
    def ours():
        return psi.infer.auto(psi.select(rule, X=X, y=y, rng=0), **options)

    return Case(f"{type(rule).__name__} by CV with intervals", size, ours, peers or {}, goal)


def tracing_cases():
    diabetes = psi.datasets.load("diabetes")
    X, y = diabetes.drop(columns="y").to_numpy(float), diabetes["y"].to_numpy(float)
    # The peer steps along each line in units of y, so it is given a response with σ near 1.
    X, y, lams = (
        (X - X.mean(axis=0)) / X.std(axis=0),
        (y - y.mean()) / 54,
        np.geomspace(0.5, 0.05, 10),
    )
    rule = psi.Lasso(psi.CV(np.arange(len(y)) * 5 // len(y), grid=lams))
    peers = {"parametric-si": PythonPeer("parametric_si", partial(parametric_si, X, y, lams))}
    yield traced(rule, "diabetes, 5 folds, 10 λ", X, y, peers, goal=20, sigma=1.0)
    yield traced(psi.Lasso(), "diabetes", X, y)
    yield traced(psi.Lasso(psi.CV(choose="1se")), "diabetes, 1se", X, y)
    yield traced(psi.ElasticNet(), "diabetes", X, y)
    yield traced(psi.Lasso(), "1000×200", *simulate(1000, 200))
    yield traced(psi.Lasso(), "32×10", *simulate(32, 10))  # few degrees of freedom need the fan
    yield traced(psi.Lasso(), "300×100", *simulate(300, 100))
    yield traced(psi.Lasso(), "60×150", *simulate(60, 150), sigma=1.0)


def cases():
    yield from tracing_cases()
    for n, p in [(442, 10), (1000, 200), (20000, 100), (200, 5000)]:
        yield cross_validated("Lasso", n, p)
    yield cross_validated("Lasso", 1000, 200, correlation=0.9)
    yield cross_validated("Lasso", 200, 5000, correlation=0.9)
    yield cross_validated("Lasso", 1000, 200, "binomial")
    yield cross_validated("Lasso", 200, 2000, "binomial")
    yield cross_validated("Lasso", 1000, 200, "poisson")
    yield cross_validated("Lasso", 500, 50, "poisson", correlation=0.9)
    yield cross_validated("ElasticNet", 1000, 200)
    yield cross_validated("ElasticNet", 200, 2000, correlation=0.9)
    yield cross_validated("Ridge", 1000, 200)
    yield cross_validated("MCP", 1000, 200, goal=10)
    yield cross_validated("MCP", 300, 30, "binomial")
    yield cross_validated("SCAD", 500, 50, correlation=0.9)
    yield single("Lasso", 442, 10)
    yield single("Lasso", 1000, 200, correlation=0.9)
    yield single("Lasso", 200, 5000)
    yield single("Lasso", 1000, 200, "binomial")
    yield single("ElasticNet", 1000, 200)
    yield single("Ridge", 1000, 200)
    yield single("MCP", 1000, 200)
