from dataclasses import replace

import numpy as np
import pytest

import psi_edu as psi
from psi_edu.design import Design, Predictors
from psi_edu.rules.events import Line
from psi_edu.rules.noise_level import estimate_noise
from psi_edu.rules.objective import Objective
from psi_edu.selection import apply_rule
from psi_edu.solvers import tableau
from psi_edu.solvers.contest import cut_at_roots, keeps_its_sign
from tests.rules.test_penalized import CARS, fit, simulate
from tests.support import errors_from


def hold_the_response_scale(monkeypatch):
    """Make the elastic net keep the scale that it first finds on each set of rows."""
    first, spread = {}, Objective._spread
    held = staticmethod(lambda sample: first.setdefault(str(sample.rows), spread(sample)))
    monkeypatch.setattr(Objective, "_spread", held)


def check_against_reruns(rule, design, on, reach=12.0):
    """Rerun the rule around every traced endpoint and at random, and count the endpoints."""
    observed, rng = fit(rule, design), np.random.default_rng(1)
    rule = replace(rule, lam=psi.CV(observed.curve.folds, rule.lam.choose, observed.curve.lams))
    contrast = design.predictors.projection(observed.active).contrast(-1)
    anywhere = design.predictors.Z @ rng.normal(size=design.predictors.p)
    unit = design.y.std() / 2
    lines = [
        Line(design, unit * d / np.linalg.norm(d), (-reach, reach)) for d in (contrast, anywhere)
    ]
    event, count = rule.event(design, observed, on), 0
    event.trace(replace(lines[0], window=(-0.5, 1.0)))  # a wider window must build on this one

    def outcome(found):
        signs = np.sign(found.slopes * found.l1) if on == "signs" else np.zeros(0)
        return found.active.tolist(), signs.tolist()

    for line, traced in zip(lines, event.trace_all(lines), strict=True):
        ends = traced.bounds[np.abs(traced.bounds) < 0.9999 * reach]
        nudge, far = 1e-7 * (1 + np.abs(ends)), [-500, 500] if reach == np.inf else []
        for z in [0, *(ends - nudge), *(ends + nudge), *rng.uniform(-12, 12, 4), *far]:
            again = fit(rule, design.with_response(design.y + z * line.direction))
            assert (outcome(again) == outcome(observed)) == (z in traced), (z, traced)
        count += len(ends)
    return count


@pytest.mark.parametrize("on", ["model", "signs"])
@pytest.mark.parametrize("choose", ["min", "1se"])
@pytest.mark.parametrize("rule", [psi.Lasso, psi.ElasticNet])
@pytest.mark.parametrize("shape", [(32, 8, 0.7), (120, 3, 0.0), (40, 50, 0.2)])
def test_the_trace_agrees_with_rerunning_the_rule(shape, rule, choose, on, monkeypatch):
    hold_the_response_scale(monkeypatch)
    design = simulate(*shape)
    design = design.with_response(design.y + 1.5 * design.predictors.Z[:, 2])
    assert check_against_reruns(rule(psi.CV(3, choose, 15)), design, on) > 0


@pytest.mark.parametrize(
    ("options", "intercept", "size"),
    [
        ({"standardize": False}, True, 1e8),
        ({"penalty_factor": [0, 1, 2, 1, 0.5, 1]}, True, 1e-8),
        ({}, False, 1),
    ],
)
def test_the_whole_line_is_traced_under_every_option(options, intercept, size):
    design = simulate(41, 6, 0.5, intercept=intercept)
    design = design.with_response(design.y * size)
    assert check_against_reruns(psi.Lasso(psi.CV(4), **options), design, "model", np.inf) >= 2


def test_a_wide_tableau_may_forget_rows_and_fetch_them_again(monkeypatch):
    monkeypatch.setattr(tableau, "_LARGEST_STORE", 0)
    design = simulate(15, 500)
    design = design.with_response(design.y + 5 * design.predictors.Z[:, 2])
    assert check_against_reruns(psi.Lasso(psi.CV(3, grid=12)), design, "model", 60.0) >= 2


def test_columns_that_coincide_or_vanish_within_a_fold():
    base, folds = simulate(30, 6), np.arange(30) % 3
    X = 1.0 * (base.predictors.X > 0.5)
    X[:, 4], X[:, 5] = np.where(folds == 0, X[:, 4], X[:, 0]), np.arange(30) == 1
    design = Design(Predictors.from_matrix(X), base.y + 2 * X[:, 0])
    assert check_against_reruns(psi.Lasso(psi.CV(folds, grid=25)), design, "model") >= 2


def test_the_top_of_the_grid_does_not_put_the_data_on_a_boundary():
    rule = psi.Lasso(psi.CV(4, "1se"), penalty_factor={"wt": 0, "hp": 0})
    sel = psi.select(rule, "mpg ~ .", CARS, rng=0)
    assert sel.fit.curve.chosen == 0
    result = psi.infer.conditional(sel, target="full")
    assert (result.ci_high - result.ci_low < 20 * result.std_error).all()


def test_a_quartic_is_cut_at_each_of_its_roots():
    quartic = tuple(np.polynomial.polynomial.polyfromroots([0.5, 0.5001, 2.0, 7.0]))
    assert keeps_its_sign(quartic, 3.0, 3.5)
    assert not keeps_its_sign(quartic, 0.4, 0.6)
    cuts = np.empty(6)
    parts = cut_at_roots(quartic, 0.0, 5.0, cuts)
    assert cuts[:parts] == pytest.approx([0.5, 0.5001, 2.0, 5.0], rel=1e-9)


def coverage(signal, count):
    """Whether one interval of each selection covers: traced, and with λ and σ̂ taken as given."""
    Z = ((CARS - CARS.mean()) / CARS.std()).drop(columns="mpg")
    mean = signal * (-3 * Z.wt - 1.7 * Z.cyl - 1.2 * Z.hp).to_numpy()
    predictors, rng, hits = Predictors.from_matrix(Z.to_numpy()), np.random.default_rng(0), []
    while len(hits) < count:
        design = Design(predictors, rng.normal(mean, 2.65))
        sel = apply_rule(psi.Lasso(psi.CV(4, grid=20)), design, rng)
        if len(sel.active):
            row = rng.integers(len(sel.active))
            truth = predictors.projection(sel.active).fit(mean)[0][row]
            results = [psi.infer.auto(sel)]
            if not signal:
                fixed, sigma = (
                    apply_rule(psi.Lasso(sel.lam), design, rng),
                    estimate_noise(design, None),
                )
                results.append(psi.infer.conditional(fixed, sigma=sigma.sigma))
            hits.append([one.ci_low[row] <= truth <= one.ci_high[row] for one in results])
    return np.array(hits).T


def test_intervals_cover_under_the_null_where_treating_the_penalty_as_fixed_fails():
    traced, fixed = coverage(signal=0, count=350)
    assert abs(errors_from(traced, 0.95)) < 3
    assert errors_from(fixed, 0.95) < -3


def test_intervals_cover_under_signal():
    assert abs(errors_from(coverage(signal=1, count=200)[0], 0.95)) < 3


def test_a_listed_grid_and_a_known_sigma_make_the_result_exact():
    for grid, accuracy in [([2.0, 1.0, 0.5], "exact"), (3, "approximate")]:
        sel = psi.select(psi.Lasso(psi.CV(4, grid=grid)), "mpg ~ .", CARS, rng=0)
        assert psi.infer.conditional(sel, sigma=2.65).accuracy == accuracy
