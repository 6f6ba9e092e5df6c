import numpy as np

from psi_edu.solvers.homotopy import full_sign_patterns


def test_orthogonal_columns_change_sign_one_after_another():
    k = 40  # more patterns than there is room for at first
    ones, coef = np.ones(k), np.arange(1.0, k + 1)
    patterns = full_sign_patterns(np.eye(k), coef, -ones, ones, 0.1 * ones)
    np.testing.assert_array_equal(patterns, 1 - 2 * np.tri(k + 1, k, -1))
