"""From a formula, a frame or arrays to checked numbers.

These rows time the first step of `psi.select` alone. The reading of a formula's text is cached, so
they leave it out. No peer looks for duplicate columns, as ours does. For arrays, both sides check,
copy and standardise; ours cannot do the first two without finding each column's mean and scale.
"""

from functools import partial

import numpy as np
import pandas as pd

import psi_edu as psi
from benchmarks.harness import Case, PythonPeer, RPeer
from psi_edu.design.build import build_design
from psi_edu.design.means import build_counts, build_means


def _formulaic(formula, data):
    from formulaic import model_matrix

    return model_matrix(formula, data)


def _prepare_arrays(X, y):
    return build_design(X=X, y=y).predictors.Z


def _sklearn_arrays(X, y):
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils import check_X_y

    return StandardScaler(copy=False).fit_transform(check_X_y(X, y, copy=True, y_numeric=True)[0])


def _formula_case(size, formula, data, *, formulaic=True):
    peers = {"R model.matrix": RPeer("stats", f"model.matrix({formula}, d)", {"d": data})}
    if formulaic:
        peers["formulaic"] = PythonPeer("formulaic", partial(_formulaic, formula, data))
    return Case(f"design: {formula}", size, partial(build_design, formula, data), peers)


def _numeric_frame(n, p, rng):
    return pd.DataFrame(rng.normal(size=(n, p + 1)), columns=["y", *(f"x{j}" for j in range(p))])


def cases():
    rng = np.random.default_rng(0)
    cars, births = psi.datasets.load("mtcars"), psi.datasets.load("birthwt")
    yield _formula_case("mtcars", "mpg ~ .", cars)
    yield _formula_case("birthwt", "bwt ~ . - low", births)
    yield _formula_case(
        "mtcars", "mpg ~ log(hp) + poly(wt, 2) + factor(cyl) * am", cars, formulaic=False
    )
    # formulaic takes many seconds on thousands of terms, and is never the faster peer there.
    yield _formula_case("200 x 5000", "y ~ .", _numeric_frame(200, 5000, rng), formulaic=False)
    yield _formula_case("200000 x 20", "y ~ .", _numeric_frame(200_000, 20, rng))
    yield _formula_case("1000 x 40", "y ~ .^2", _numeric_frame(1000, 40, rng), formulaic=False)
    labels = {name: rng.choice([*"abcdefgh"], 100_000) for name in ("f", "g")}
    mixed = _numeric_frame(100_000, 5, rng).assign(**labels)
    yield _formula_case("100000 x 7", "y ~ . + f:x0", mixed)

    for n, p in ((32, 10), (200, 5000), (200_000, 20)):
        X, y = rng.normal(size=(n, p)), rng.normal(size=n)
        peer = PythonPeer("sklearn", partial(_sklearn_arrays, X, y))
        ours = partial(_prepare_arrays, X, y)
        yield Case("design: X, y", f"{n} x {p}", ours, {"scikit-learn": peer})

    encode = build_design("bwt ~ . - low", births).predictors.encode
    peer = RPeer(
        "stats",
        "model.matrix(t, d)",
        {"d": births},
        "t <- delete.response(terms(bwt ~ . - low, data = d))",
    )
    yield Case("design: new rows", "birthwt", partial(encode, births), {"R model.matrix": peer})
    yield Case("design: means", "1000000", partial(build_means, rng.normal(size=10**6), 1))
    yield Case("design: counts", "1000", partial(build_counts, rng.poisson(20, 1000)))
    yield Case("datasets.load", "diabetes", partial(psi.datasets.load, "diabetes"))
