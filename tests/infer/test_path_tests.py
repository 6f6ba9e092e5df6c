import pickle

import numpy as np
import pytest
from scipy import stats

import psi_edu as psi
from psi_edu.infer.path_tests import _outward_tail, _replay, forward_stop, path_tests
from psi_edu.infer.tracing import truncation_set
from psi_edu.results import Truth
from psi_edu.rules.noise_level import estimate_noise
from tests.support import column, design_z, each_case, problem


def run_case(rule, case):
    X, y, _ = design_z(case["problem"])
    sel = psi.select(rule, X=X, y=y)
    result = path_tests(sel, sigma=case["sigma"], level=1 - case["alpha"], q=case["alpha"])
    assert result.terms == [row["term"] for row in case["table"]]
    assert result.estimate == pytest.approx(column(case["table"], "estimate"))
    return sel, result


def assert_same_pivot(pivot, table):
    limits = np.column_stack((column(table, "trunc_low"), column(table, "trunc_high")))
    sd = column(table, "sd")[:, None]
    assert pivot.limits[:, 0] / sd == pytest.approx(limits / sd, abs=1e-6)
    assert pivot.p_value() == pytest.approx(column(table, "p_two_sided"), rel=1e-5, abs=0)


@each_case("stepwise_selective", lambda case: case["mode"] == "sequential")
def test_forward_stepwise_agrees_with_r(case):
    _, result = run_case(psi.Stepwise(None, max_steps=case["steps"]), case)
    table = case["table"]
    assert_same_pivot(result.truncation, table)
    one_sided = column(table, "p_one_sided")
    assert result.extra["p_one_sided"] == pytest.approx(one_sided, rel=1e-5, abs=0)
    ends = np.array([column(table, "ci_low"), column(table, "ci_high")])
    assert (np.abs([result.ci_low, result.ci_high] - ends) < 1e-5 * np.diff(ends, axis=0)).all()
    assert result.stop == case["forward_stop"]


@each_case("lar_selective")
def test_least_angle_agrees_with_r_once_its_finer_event_is_added(case):
    # R also holds fixed the sign of every waiting column's partial correlation after step 1.
    sel, result = run_case(psi.Lars(case["steps"]), case)
    Z, entries, finer = sel.design.predictors.Z, sel.fit.entries, []
    faces = np.empty((0, len(Z)))
    for k, coarse in enumerate(result.truncation.sets):
        waiting = np.delete(Z, entries[:k], axis=1)
        waiting -= Z[:, entries[:k]] @ np.linalg.lstsq(Z[:, entries[:k]], waiting)[0]
        if k:
            faces = np.vstack((faces, -(waiting * np.sign(sel.design.y @ waiting)).T))
        eta = np.linalg.pinv(sel.design.predictors.X[:, entries[: k + 1]])[-1]
        signs = psi.Polyhedron(faces, np.zeros(len(faces))).truncation(sel.design.y, eta)
        finer.append(coarse & signs)
    pivot = psi.pivots.TruncatedPivot(result.estimate, result.std_error, finer)
    assert_same_pivot(pivot, case["table"])
    for ours, theirs in (("p_spacing", "p_modified_spacing"), ("p_covariance", "p_covariance")):
        assert result.extra[ours] == pytest.approx(column(case["table"], theirs), rel=1e-5, abs=0)


@pytest.mark.parametrize("rule", [psi.Stepwise(None, max_steps=2), psi.Lars(2)], ids=repr)
def test_the_first_null_step_is_uniform(rule):
    # The limits are most of the cost of path_tests, so this takes its truncation sets alone.
    world = psi.scenarios.Linear(psi.scenarios.AR1(30, 8, 0.4).draw(rng=0), {"x2": 2.0})
    rng, rows = np.random.default_rng(1), []
    for design, _ in (world.draw(rng) for _ in range(400)):
        sel = psi.Selection(rule, design, rule.fit(design, rng))
        event = rule.event(design, sel.fit, "signs")
        first, second = _replay(sel, event, estimate_noise(design, None))
        assert first.name == "x2"
        slopes, row = second.slopes, int(second.columns[0] > 2)
        limits = truncation_set(second.event, slopes, row, (-np.inf, np.inf))
        rows.append((slopes.estimate[row], slopes.std_error[row], limits))
    pivot = psi.pivots.TruncatedPivot(*zip(*rows, strict=True), df=21)
    naive = 2 * stats.t.sf(np.abs(pivot.estimate / pivot.std_error), 21)
    assert stats.kstest(_outward_tail(pivot), "uniform").pvalue > 0.003
    assert stats.kstest(naive, "uniform").pvalue < 0.003


def test_each_row_aims_at_the_slope_in_its_own_model():
    sel = psi.select(psi.Lars(4), "mpg ~ .", psi.datasets.load("mtcars"))
    result, no_noise = path_tests(sel), Truth(np.zeros(10), sel.design.y)
    assert result.target.values(result.positions, no_noise) == pytest.approx(result.estimate)


def test_each_row_is_conditional_inference_on_the_path_so_far():
    data = problem("birthwt_bwt")[0]
    result = path_tests(psi.select(psi.Stepwise("aic"), "bwt ~ .", data))
    result = pickle.loads(pickle.dumps(result))
    assert result.terms[:3] == ["ui", "race", "smoke"]
    assert "ForwardStop" in repr(result)
    for k, term in enumerate(result.terms[:3], start=1):
        so_far = psi.select(psi.Stepwise("aic", max_steps=k), "bwt ~ .", data)
        expected = psi.infer.conditional(so_far, on="signs")
        row = expected.tidy().loc[term]
        assert list(result.tidy().loc[term, row.index]) == pytest.approx(list(row), nan_ok=True)
        assert result.sets[term].bounds == pytest.approx(expected.sets[term].bounds)


def test_forward_stop_takes_the_last_crossing_and_checks_its_input():
    assert forward_stop([0.15, 0.01, 0.5], q=0.1) == 2
    assert forward_stop([1.0, 0.0]) == forward_stop([]) == 0
    with pytest.raises(ValueError, match="between 0 and 1"):
        forward_stop([0.1, 3])


def test_an_empty_path_and_a_rule_without_one():
    cars = psi.datasets.load("mtcars")
    assert path_tests(psi.select(psi.Stepwise(penalty=1e3), "mpg ~ .", cars)).kept == []
    with pytest.raises(ValueError, match="forward"):
        path_tests(psi.select(psi.Stepwise("aic", "backward"), "mpg ~ .", cars))
