"""The mean behind the largest of several normal estimates."""

from typing import Any

from psi_edu.arrays import Seed
from psi_edu.checks import check_choice, check_fraction
from psi_edu.design.means import build_means
from psi_edu.multiplicity import intervals
from psi_edu.multiplicity.choice import Choice
from psi_edu.pivots.hybrid import DEFAULT_BETA
from psi_edu.results import Inference
from psi_edu.rules.means import TopK

_METHODS = ("conditional", "hybrid", "projection", "simultaneous", "naive")


def infer_winner(
    y: Any,
    sigma: Any,
    *,
    k: int = 1,
    by: str = "largest",
    method: str = "conditional",
    level: float = 0.95,
    on: str = "model",
    beta: float = DEFAULT_BETA,
    rng: Seed = 0,
    progress: bool = True,
) -> Inference:
    r"""An interval for the true mean of whichever estimate came first.

    Given the other estimates, an independent winner is normal truncated below at the runner-up
    :math:`y_{(2)}`, so

    .. math:: \Phi\{(\mu - y_{(1)})/\sigma\} \big/ \Phi\{(\mu - y_{(2)})/\sigma\}

    is uniform at its true mean. The target is the winner's own mean, not the largest mean.

    Parameters
    ----------
    y : array_like, Series or dict
        Normal estimates, one for each candidate.
    sigma : array_like
        Their known standard error, one for each, or their covariance matrix.
    k : int
        How many leaders to report. They are listed in their original order.
    by : {"largest", "smallest", "absolute"}
        What winning means.
    method : {"conditional", "hybrid", "projection", "naive"}
        "conditional" is exact whoever wins, and very long after a close race. "projection" (or
        "simultaneous") covers all the means together. "hybrid" is Andrews, Kitagawa and
        McCloskey's blend of the two: short, and valid on average over who wins.
    level : float
        The confidence level.
    on : {"model", "signs", "ranks"}
        Condition on the set of leaders, or also on their signs or their order.
    beta : float
        The part of the error rate that the hybrid method spends on its projection step.
    rng : int or Generator
        For the simulated projection constant of correlated estimates.
    progress : bool
        Show a bar if the work takes more than two seconds.

    Returns
    -------
    Inference
        The conditional and hybrid tables have a `median_unbiased` estimate beside the raw one.

    Examples
    --------
    >>> result = infer_winner({"a": 2.5, "b": 1.5, "c": 0.2}, sigma=1)
    >>> result.tidy().loc["a", ["median_unbiased", "ci_low", "ci_high"]].round(2).to_dict()
    {'median_unbiased': 2.19, 'ci_low': -1.43, 'ci_high': 4.43}
    """
    check_choice(method, "method", _METHODS)
    if method != "hybrid" and check_fraction(beta, "beta") != DEFAULT_BETA:
        raise ValueError("beta= applies only to method='hybrid'.")
    if method not in ("conditional", "hybrid") and on != "model":
        raise ValueError("on= applies only to the methods 'conditional' and 'hybrid'.")
    choice = Choice.of(TopK(k, by=by), build_means(y, sigma))
    if method == "conditional":
        return intervals.conditional_intervals(choice, level=level, on=on, progress=progress)
    if method == "hybrid":
        return intervals.hybrid_intervals(
            choice, level=level, beta=beta, on=on, rng=rng, progress=progress
        )
    if method == "naive":
        return intervals.naive_intervals(choice, level=level)
    return intervals.simultaneous_intervals(choice, level=level, rng=rng)
