"""Intervals for a winner's mean under each of the two sampling models."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_ndtr

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_choice, check_positive
from psi_edu.design.means import build_means
from psi_edu.design.values import align, as_array, as_vector
from psi_edu.multiplicity.choice import Choice, mean_result
from psi_edu.multiplicity.intervals import conditional_intervals
from psi_edu.pivots.classical import critical_value
from psi_edu.pivots.roots import normal_score, solve_increasing
from psi_edu.results import Inference
from psi_edu.rules.means import TopK
from psi_edu.winners.quadrature import EDGES, log_beats, panels
from psi_edu.winners.sampling import MODELS

_FURTHEST = 12  # standard errors between a winner and its follow-up; the quadrature's range
_PLUG_IN = (
    "none. The other means were set to their estimates, so coverage can fall below the level, "
    "most of all for a winner whose true mean is low."
)


@dataclass(frozen=True, eq=False)
class _Pivot:
    """The law of the average of the winning estimate x and r later ones, given the win.

    Everything is in standard errors from the observed x. `log_weight` holds, for each node `x`,
    its quadrature weight times the chance that it wins.
    """

    x: FloatArray
    log_weight: FloatArray
    r: int
    average: float

    def log_sides(self, theta: FloatArray) -> FloatArray:
        """The log masses below and above the observed average."""
        mean = theta[:, None]
        if self.r:
            room = ((self.r + 1) * self.average - self.x - self.r * mean) / np.sqrt(self.r)
        else:
            room = np.where(self.x < 0, np.inf, -np.inf)[None]
        terms = self.log_weight + mean * self.x - self.x**2 / 2 + log_ndtr([room, -room])
        peak = terms.max(axis=-1)
        return np.asarray(peak + np.log(np.exp(terms - peak[..., None]).sum(axis=-1)))

    def interval(self, level: float) -> FloatArray:
        """The equal-tailed limits."""
        scores, error = critical_value(level) * np.array([1, -1]), 1 / np.sqrt(1 + self.r)

        def excess(t: FloatArray, rows: IntArray) -> FloatArray:
            sides = self.log_sides(self.average - t * error)
            return np.asarray(normal_score(*sides) - scores[rows])

        return np.asarray(self.average - solve_increasing(excess, scores) * error)


def model_interval(
    y: Any,
    sigma: float,
    *,
    model: str,
    follow_up: ArrayLike = (),
    means: ArrayLike | None = None,
    level: float = 0.95,
) -> Inference:
    r"""An interval for the winner's mean, under the joint or the conditional sampling model.

    Given the win, the winning estimate has a density proportional to :math:`\phi(x - \theta)H(x)`.
    In the conditional model H is the indicator that x beats the observed runner-up, and the
    interval is exact. In the joint model :math:`H(x) = \prod_j \Phi(x - \theta_j)` involves the
    other means. Unless they are known, their estimates stand in, and there is **no guarantee**.

    Parameters
    ----------
    y : array_like, Series or dict
        Independent normal estimates.
    sigma : float
        The standard error of each.
    model : {"joint", "conditional"}
        See `sample_winners`.
    follow_up : array_like
        Further estimates of the winner's mean, made after it won, each with the error `sigma`.
        Inference then rests on the average of them all with the winning estimate.
    means : array_like, optional
        For the joint model: the true mean of each entry of `y`, matched by name if both have
        names. The winner's own is not used.
    level : float
        The confidence level.

    Examples
    --------
    >>> for model in ("joint", "conditional"):
    ...     print(f"{model_interval([2.5, 1.5], 1, model=model, follow_up=[2.0]).sets[0]:.2f}")
    [0.54, 3.52]
    [0.33, 3.55]
    """
    check_choice(model, "model", MODELS)
    choice = Choice.of(TopK(1), build_means(y, check_positive(sigma, "sigma")))
    data, winner = choice.data, choice.data.y[choice.active]
    others = data.y if means is None else align(*as_vector(means, "means"), data.names, "means")
    if means is not None and (model != "joint" or others.shape != data.y.shape):
        raise ValueError("means is for model='joint', and needs one value for each entry of y.")
    later = (as_array(follow_up, "follow_up").ravel() - winner) / sigma
    if model == "conditional" and not len(later):
        return conditional_intervals(choice, level=level)
    pivot = _build_pivot((np.delete(others, choice.active) - winner) / sigma, later, model)
    low, high = winner + sigma * pivot.interval(level)[:, None]
    below, above = pivot.log_sides(-winner / sigma)
    exact = model == "conditional" or means is not None
    fixed = "which entry won" + (", and the other estimates." if model == "conditional" else ".")
    result = mean_result(
        choice,
        ci_low=low,
        ci_high=high,
        p_value=2 * expit(-np.abs(below - above)),
        level=level,
        method=model,
        guarantee="conditional" if exact else "none",
        promise=None if exact else _PLUG_IN,
        conditioned_on=fixed,
    )
    error = result.std_error / np.sqrt(1 + pivot.r)
    return replace(result, estimate=winner + sigma * pivot.average, std_error=error)


def _build_pivot(others: FloatArray, later: FloatArray, model: str) -> _Pivot:
    if not len(others):
        raise ValueError("y needs at least two entries: a winner and a rival.")
    if (len(later) and abs(np.mean(later)) > _FURTHEST) or others.max() > _FURTHEST:
        raise ValueError(
            f"The follow-up, or a larger mean, is over {_FURTHEST} standard errors from the "
            "winning estimate, which the model cannot explain. Check sigma."
        )
    if model == "conditional":
        x, log_weight = panels(np.unique(np.maximum(EDGES, others.max())))
    else:
        x, log_weight = panels(EDGES)
        log_weight += log_beats(x, others)
    return _Pivot(x, log_weight, len(later), float(np.sum(later)) / (1 + len(later)))
