"""Intervals that control the false coverage rate."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_choice, check_fraction
from psi_edu.design import Means
from psi_edu.design.means import build_means
from psi_edu.design.values import as_array
from psi_edu.multiplicity.choice import Choice, kept_z, symmetric_result
from psi_edu.multiplicity.maximum import is_correlated
from psi_edu.pivots.classical import two_sided_p_value
from psi_edu.progress import track
from psi_edu.results import Inference
from psi_edu.rules.base import MeansRule
from psi_edu.rules.means import BH, BY, CustomMeans, ScoreRule, TopK, harmonic_number

_DEPENDENCE = (None, "independent", "arbitrary")
_PROBES = 48  # of each kind: between the other estimates, and evenly spaced
_MAX_ENTRIES_SEEN = 1e9  # by a rule that is being probed


def fcr_intervals(
    z: Any,
    q: float = 0.05,
    *,
    sigma: Any = 1.0,
    alternative: str = "two-sided",
    rule: MeansRule | Callable[[FloatArray], ArrayLike] | None = None,
    level: float | None = None,
    dependence: str | None = None,
    fewest: ArrayLike | None = None,
    progress: bool = True,
) -> Inference:
    r"""Select among many normal estimates, and widen the intervals of those selected.

    With R of m selected, each gets a two-sided interval at the level :math:`1 - R\alpha/m`. The
    false coverage rate, which is the expected share of the reported intervals that miss (zero if
    none is reported), is then at most :math:`\alpha`. This is Benjamini and Yekutieli's method.

    Parameters
    ----------
    z : array_like, Series or dict
        The z statistics, or estimates whose standard errors are `sigma`.
    q : float
        The false discovery rate at which `BH` selects, and α unless `level` is given.
    sigma : array_like
        One standard error, one for each estimate, or their covariance matrix.
    alternative : {"two-sided", "greater", "less"}
        The side on which `BH` selects.
    rule : rule or callable, optional
        Select by this instead, such as ``Threshold(3)``, or a function that takes the estimates
        and returns a True or False for each.
    level : float, optional
        1 - α, by default 1 - q.
    dependence : {"independent", "arbitrary"}, optional
        "arbitrary" divides α by :math:`1 + 1/2 + \dots + 1/m`, and selects by `BY`. It is the
        default if `sigma` is a matrix with correlations, or the rule is `BY`.
    fewest : array_like, optional
        For a rule of your own, R is replaced by R(i): the fewest entries that the rule selects
        as estimate i varies and stays selected. Give one number, or one for each selected
        entry. By default a search finds it, and the guarantee is labelled approximate.
    progress : bool
        Show a bar if that search takes more than two seconds.

    Returns
    -------
    Inference
        Each p-value is the ordinary one times m/R, so that it agrees with its interval.

    Examples
    --------
    >>> z = {"a": 0.4, "b": -2.3, "c": 0.1, "d": 3.4, "e": 1.2, "f": 2.9}
    >>> fcr_intervals(z, q=0.05).tidy()[["ci_low", "ci_high"]].round(2).T
    term        b     d     f
    ci_low  -4.54  1.16  0.66
    ci_high -0.06  5.64  5.14
    """
    check_fraction(q, "q")
    check_choice(dependence, "dependence", _DEPENDENCE)
    data = build_means(z, sigma)
    if rule is None:
        kind = BY if (dependence or _dependence_of(data)) == "arbitrary" else BH
        rule = kind(q, alternative=alternative)
    elif alternative != "two-sided":
        raise ValueError("alternative= applies to the default rule. Give it to your rule instead.")
    elif not isinstance(rule, MeansRule):
        rule = CustomMeans(rule)
    return adjusted_intervals(
        Choice.of(rule, data),
        level=1 - q if level is None else level,
        dependence=dependence,
        fewest=fewest,
        progress=progress,
    )


def adjusted_intervals(
    choice: Choice[Means],
    *,
    level: float,
    dependence: str | None = None,
    fewest: ArrayLike | None = None,
    progress: bool = True,
) -> Inference:
    """Give each selected mean the error rate α R(i)/m."""
    alpha, m = 1 - check_fraction(level, "level"), len(choice.data.y)
    count, exact, note = _count(choice, dependence, fewest, progress)
    share = count / m
    return symmetric_result(
        choice,
        -ndtri(alpha * share / 2),
        p_value=np.minimum(two_sided_p_value(kept_z(choice)) / share, 1),
        level=level,
        method="fcr",
        guarantee="fcr",
        accuracy="exact" if exact else "approximate",
        notes=(f"{len(choice.active)} of {m} were selected. {note}",),
    )


def _dependence_of(data: Means) -> str:
    return "arbitrary" if is_correlated(data) else "independent"


def _count(
    choice: Choice[Means], dependence: str | None, fewest: ArrayLike | None, progress: bool
) -> tuple[FloatArray | float, bool, str]:
    """What stands for R in the error rate, whether it is exact, and a sentence that says so."""
    check_choice(dependence, "dependence", _DEPENDENCE)
    rule, selected = choice.rule, max(len(choice.active), 1)
    if dependence is None:
        dependence = "arbitrary" if isinstance(rule, BY) else _dependence_of(choice.data)
    if fewest is not None and (isinstance(rule, ScoreRule) or dependence == "arbitrary"):
        raise ValueError("fewest= applies only to a rule of your own on independent estimates.")
    if isinstance(rule, TopK):
        return selected, True, "That number was fixed in advance, so any dependence is allowed."
    if dependence == "arbitrary":
        price = harmonic_number(len(choice.data.y))
        return selected / price, True, f"To allow any dependence, α is divided by {price:.3g}."
    independent = "The estimates are assumed independent."
    if isinstance(rule, ScoreRule):
        return selected, True, independent
    if fewest is not None:
        return _check_fewest(fewest, len(choice.active)), True, f"{independent} R(i) was given."
    searched = "R(i) was found by a search, which can miss a narrow range of values."
    return fewest_selected(choice, progress=progress), False, f"{independent} {searched}"


def _check_fewest(fewest: ArrayLike, selected: int) -> FloatArray:
    counts = as_array(fewest, "fewest")
    if counts.shape not in ((), (selected,)) or (counts < 1).any():
        raise ValueError(
            f"fewest must be one number, or one for each of the {selected} selected entries, and "
            "at least 1."
        )
    return np.minimum(counts, max(selected, 1))


def fewest_selected(choice: Choice[Means], *, progress: bool = True) -> FloatArray:
    """R(i) for each selected i: replay the rule with other values in place of estimate i."""
    rule, data, m = choice.rule, choice.data, len(choice.data.y)
    if len(choice.active) * m * 4 * _PROBES > _MAX_ENTRIES_SEEN:
        raise ValueError(
            f"The search for R(i) would replay {rule!r} on {m} estimates about "
            f"{len(choice.active) * 4 * _PROBES} times. Give fewest=, or use "
            "dependence='arbitrary', which needs no search."
        )
    fewest = np.full(len(choice.active), float(len(choice.active)))
    trial = replace(data, y=data.y.copy())
    for row, i in enumerate(track(choice.active, "replaying", progress=progress)):
        for value in _probes(data, i):
            if fewest[row] == 1:
                break
            trial.y[i] = value
            if i in (active := rule.choose(trial)):
                fewest[row] = min(fewest[row], len(active))
        trial.y[i] = data.y[i]
    return fewest


def _probes(data: Means, i: IntArray) -> FloatArray:
    """Values for estimate i: far out, evenly spaced, and between the others in size."""
    sizes = np.unique(np.abs(np.append(np.delete(data.y, i), 0)))
    between = ((sizes[1:] + sizes[:-1]) / 2)[:: -(1 + len(sizes) // _PROBES)]
    reach = sizes[-1] + 6 * data.std_error[i]
    even = reach * np.linspace(1, 0, _PROBES, endpoint=False)
    return np.outer(
        np.concatenate((reach * 4.0 ** np.arange(6, 0, -1), even, between)), [1, -1]
    ).ravel()
