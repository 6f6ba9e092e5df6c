"""Many monotone equations solved at once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri_exp

from psi_edu.arrays import FloatArray, IntArray


@np.errstate(all="ignore")
def normal_score(log_below: FloatArray, log_above: FloatArray) -> FloatArray:
    """The normal quantile that splits mass in the ratio below : above.

    On this scale a pivot is a straight line wherever truncation does not matter.
    """
    log_odds = log_below - log_above
    score: FloatArray = np.copysign(ndtri_exp(-np.logaddexp(0, np.abs(log_odds))), log_odds)
    return score


@np.errstate(all="ignore")
def solve_increasing(
    equation: Callable[[FloatArray, IntArray], FloatArray],
    start: FloatArray,
    low: ArrayLike = -np.inf,
    high: ArrayLike = np.inf,
) -> FloatArray:
    """The roots of increasing functions, by the secant method inside a shrinking bracket.

    ``equation(x, rows)`` evaluates the still unsolved equations `rows` at `x`. Arguments and
    values should be on a standard scale, such as standard errors and normal scores. Steps are
    those of `psi_edu.solvers.roots`. scipy's elementwise solver needs a bracket first, and for the
    handful of equations in one regression its bookkeeping costs several times more than they do.

    Examples
    --------
    >>> cubes = np.array([8.0, -1e30])
    >>> solve_increasing(lambda x, rows: np.arcsinh(x**3) - np.arcsinh(cubes[rows]), np.ones(2))
    array([ 2.e+00, -1.e+10])
    """
    from psi_edu.solvers.roots import SEARCH, advance_all, begin_all

    starts, searches = np.empty((3, len(start))), np.empty(len(start), SEARCH)
    starts[0], starts[1], starts[2] = start, low, high
    begin_all(searches, starts)
    x, rows = searches["x"], np.arange(len(start))
    while len(rows):
        values, unsolved = np.empty(len(rows)), np.empty_like(rows)
        values[:] = equation(x[rows], rows)
        rows = unsolved[: advance_all(searches, rows, values, unsolved)]
    return x.copy()
