import numpy as np
import pytest

from psi_edu.solvers.cholesky import solve_shifted, solve_upper


def system(size):
    rng = np.random.default_rng(size)
    A = rng.normal(size=(size, 2 * size))
    matrix = A @ A.T / size + np.eye(size)
    return matrix, np.linalg.cholesky(matrix).T, rng.normal(size=size)


@pytest.mark.parametrize("size", [1, 2, 7, 8])
def test_back_substitution_takes_odd_and_even_sizes(size):
    _, R, right = system(size)
    x = right.copy()
    solve_upper(R, size, x)
    np.testing.assert_allclose(R @ x, right, atol=1e-13)


def test_a_shifted_system_is_solved_to_its_goal_or_says_that_it_was_not():
    matrix, R, right = system(30)
    for largest, reached in [(0.01, True), (0.99, False)]:
        shift, x = -np.linspace(0, largest, 30), right.copy()
        assert solve_shifted(R, 30, shift, x, 1e-10) == reached
        assert (np.abs(matrix @ x + shift * x - right).max() < 1e-10) == reached
