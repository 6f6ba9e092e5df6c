from itertools import product

import numpy as np
import pytest

import psi_edu as psi
from psi_edu.rules.events import Line


def random_selections(count, seed, rule=psi.Lasso):
    """Small correlated problems, tall and wide, each with a line through its response."""
    rng = np.random.default_rng(seed)
    while count:
        n, p = rng.choice([(20, 4), (15, 6), (7, 9)])
        X = psi.scenarios.AR1(int(n), int(p), rng.uniform(0, 0.9)).draw(rng)
        y = X[:, :2] @ [1, -1] + rng.normal(size=n)
        sel = psi.select(rule(rng.uniform(0.03, 0.4)), X=X, y=y)
        if len(sel.active):
            count -= 1
            own = sel.design.predictors.projection(sel.active).contrast(0)
            yield sel, own if count % 2 else sel.design.predictors.Z @ rng.normal(size=p)


def published_polyhedron(X, model, signs, lam):
    """Lee, Sun, Sun and Taylor's inequalities, from their matrices on the scale RSS/2 + lam|b|."""
    inside, outside = X[:, model], np.delete(X, model, axis=1)
    pseudo = np.linalg.pinv(inside)
    leftover = outside.T @ (np.eye(len(X)) - inside @ pseudo) / lam
    pull = outside.T @ pseudo.T @ signs
    A = np.vstack([leftover, -leftover, -signs[:, None] * pseudo])
    b = np.concatenate([1 - pull, 1 + pull, -lam * signs * (pseudo @ pseudo.T @ signs)])
    return A, b


def test_the_model_event_is_the_union_over_all_sign_patterns():
    disconnected = 0
    for sel, direction in random_selections(80, seed=1):
        design = sel.design
        wanted = psi.IntervalUnion()
        for signs in product([-1.0, 1.0], repeat=len(sel.active)):
            lam = sel.lam * design.predictors.n
            A, b = published_polyhedron(design.predictors.Z, sel.active, np.array(signs), lam)
            wanted |= psi.Polyhedron(A, b).slice(design.centered, direction)
        traced = sel.rule.event(design, sel.fit, "model").trace(Line(design, direction))
        near = psi.IntervalUnion([(-1e6, 1e6)])
        np.testing.assert_allclose((traced & near).bounds, (wanted & near).bounds, rtol=1e-7)
        disconnected += len(traced) > 1
    assert disconnected > 10


@pytest.mark.parametrize("on", ["model", "signs"])
def test_refitting_on_either_side_of_each_end_agrees_with_the_trace(on):
    def with_a_free_column(lam):
        return psi.Lasso(lam, standardize=False, penalty_factor={"x1": 0, "x2": 2})

    problems = [*random_selections(20, seed=2), *random_selections(20, 3, with_a_free_column)]
    for sel, direction in problems:
        design, rng = sel.design, np.random.default_rng(0)
        traced = sel.rule.event(design, sel.fit, on).trace(Line(design, direction))
        ends = traced.bounds[np.abs(traced.bounds) < 1e4]
        for z in [*ends - 1e-5, *ends + 1e-5, *rng.normal(0, 3, 5)]:
            refit = sel.rule.fit(design.with_response(design.y + z * direction), rng)
            same = np.array_equal(refit.active, sel.active)
            if on == "signs":
                same &= (
                    np.sign(refit.slopes * refit.l1) == np.sign(sel.fit.slopes * refit.l1)
                ).all()
            assert same == (z in traced)


@pytest.mark.parametrize("on", ["model", "signs"])
def test_lines_traced_together_match_lines_traced_alone(on):
    rng = np.random.default_rng(3)
    X = psi.scenarios.AR1(40, 5000, 0.5).draw(rng)  # wide enough for several batches
    sel = psi.select(psi.Lasso(0.2), X=X, y=X[:, 0] + rng.normal(size=40))
    design, event = sel.design, sel.rule.event(sel.design, sel.fit, on)
    own = map(design.predictors.projection(sel.active).contrast, range(len(sel.active)))
    lines = [Line(design, direction) for direction in [*own, *design.predictors.Z.T[:9] * 1e4]]
    for line, together in zip(lines, event.trace_all(lines), strict=True):
        np.testing.assert_allclose(together.bounds, event.trace(line).bounds, rtol=1e-7)


def test_the_polyhedron_holds_the_responses_with_the_same_model_and_signs():
    rng, agreements = np.random.default_rng(4), []
    for sel, _ in random_selections(10, seed=4):
        polyhedron = sel.polyhedron()
        for y in sel.design.y + rng.normal(0, 0.2, (20, len(sel.design.y))):
            refit = sel.rule.fit(sel.design.with_response(y), rng)
            same = np.array_equal(np.sign(refit.slopes), np.sign(sel.fit.slopes))
            assert polyhedron.contains(y) == same
            agreements.append(same)
    assert 0.2 < np.mean(agreements) < 0.9
