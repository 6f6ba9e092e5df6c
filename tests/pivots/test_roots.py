"""The root finder on equations that are far away, bounded, broken or without a root."""

import numpy as np
import pytest

from psi_edu.pivots.roots import solve_increasing


def test_near_and_distant_roots_are_found_together():
    roots = np.array([0.0, 0.3, -7.0, 1e12, -1e100])
    found = solve_increasing(lambda x, rows: np.arcsinh(x) - np.arcsinh(roots[rows]), np.ones(5))
    np.testing.assert_allclose(found, roots, rtol=1e-10, atol=1e-12)


def test_no_trial_leaves_the_bracket_and_a_jump_is_pinned_down():
    tried = []

    def step(x, _):
        tried.extend(x)
        return np.where(x < 1.7, -50.0, 1.0)

    assert solve_increasing(step, np.array([1.1]), 1.0, 2.0)[0] == pytest.approx(1.7, rel=1e-14)
    assert 1 < min(tried) < max(tried) < 2


def test_an_equation_without_a_root_raises():
    with pytest.raises(RuntimeError, match="no root"):
        solve_increasing(lambda x, _: np.full(len(x), np.nan), np.zeros(1))
