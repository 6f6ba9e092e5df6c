"""Intervals after selecting on a noisy copy of the response."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray
from psi_edu.checks import check_choice, check_fraction
from psi_edu.infer.conditional import selection_event
from psi_edu.infer.slopes import FULL_MODEL, add_nonselected, check_selection, slope_result
from psi_edu.infer.tracing import Slopes, estimate_slopes, truncation_sets
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.carved import CarvedPivot
from psi_edu.results import Inference
from psi_edu.rules.events import Event, Untraceable
from psi_edu.rules.noise_level import Sigma, estimate_noise
from psi_edu.rules.randomized import Randomized, RandomizedFit
from psi_edu.selection import Selection

_FIRST_REACH = 8.0  # standard errors of the noisy estimate; nearly always enough
_NEGLIGIBLE = 1e-6  # the relative change in a tail probability that may go untraced


def randomized(
    sel: Selection,
    *,
    level: float = 0.95,
    sigma: Sigma = None,
    carve: bool | None = None,
    on: str = "model",
    target: str = "selected",
    nonselected: str = "ignored",
    progress: bool = True,
) -> Inference:
    r"""Intervals that are valid given a model selected by `Randomized`, and are never very long.

    The rule saw :math:`y + \omega`, with the share f of the information. *Data fission* fits the
    selected model to :math:`y - \omega f/(1 - f)`, which is independent of that, and so works
    after any rule. *Carving* also uses what the rule saw but did not need. With
    :math:`T = \eta^\top y` a slope, and :math:`\mathcal T` the values of its noisy copy that
    lead to the same selection, it inverts

    .. math:: P_\theta(T \le t \mid T + \eta^\top\omega \in \mathcal T).

    The errors are assumed independent and normal with one variance. With σ known the guarantee is
    exact, and a carved interval is never longer than that of fission, which is
    :math:`1/\sqrt{1 - f}` times the textbook one. With σ estimated it is approximate: the pivot
    is averaged over the error in that estimate, and allows for rules that favour a small one.
    Over all selections that covers even with four degrees of freedom. With so few, the largest
    models of AIC and BIC get a little too little coverage, and the smallest a little too much.

    Parameters
    ----------
    sel : Selection
        The result of selecting with ``Randomized(rule)``.
    level : float
        The confidence level.
    sigma : float or "cv", optional
        The noise level of y. By default, the one that `Randomized` was given or estimated.
    carve : bool, optional
        True for carving and False for fission. By default, carve if the rule can be traced.
    on, target, nonselected, progress
        As in `conditional`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> rule = psi.Randomized(psi.Lasso(9.0), sigma=54.154)
    >>> sel = psi.select(rule, "y ~ .", psi.datasets.load("diabetes"), rng=1)
    >>> both = psi.compare(psi.infer.randomized(sel, carve=False), psi.infer.randomized(sel))
    >>> bool((both.relative_lengths().iloc[:, 1] < 1).all())
    True
    """
    check_selection(sel, "randomized")
    if not isinstance(sel, Selection):
        raise ValueError("randomized is for a regression. For many means, use psi.infer.hybrid.")
    if not (isinstance(sel.rule, Randomized) and isinstance(sel.fit, RandomizedFit)):
        raise ValueError(
            "randomized needs a selection that was made on a noisy response. Select again with "
            f"psi.select(psi.Randomized({sel.rule!r}), ...)."
        )
    check_fraction(level, "level")
    check_choice(on, "on", ("model", "signs"))
    check_choice(target, "target", ("selected", "full"))
    seen = Selection(sel.rule.rule, sel.fit.seen(sel.design), sel.fit.inner)
    event, added_sd = _event_to_carve(seen, carve, on), sel.fit.added_sd
    noise = sel.fit.noise if sigma is None else estimate_noise(sel.design, sigma)
    slopes = estimate_slopes(sel.design, sel.active, target, noise)
    total = replace(noise, sigma=math.hypot(noise.sigma, added_sd), df=None)
    noisy = estimate_slopes(seen.design, sel.active, target, total)
    if event is None:
        rows = _fission(slopes, noisy, added_sd, level)
    else:
        rows = _carve(event, slopes, noisy, added_sd, level, progress)
    caveat = (event.approximation,) if event and event.approximation else ()
    result = slope_result(
        sel,
        target=FULL_MODEL if target == "full" else None,
        method="randomized",
        guarantee="conditional",
        accuracy="exact" if noise.exact and noise.df is None and not caveat else "approximate",
        level=level,
        sigma=noise.sigma,
        sigma_source=noise.source,
        notes=sel.fit.notes[:1] + caveat,
        **rows,
    )
    return add_nonselected(result, sel.design, nonselected, sigma=noise.known)


def _event_to_carve(seen: Selection, carve: bool | None, on: str) -> Event | None:
    if carve not in (True, False, None):
        raise ValueError(f"carve must be True, False or None, not {carve!r}.")
    if carve is not None:
        return selection_event(seen, on)[1] if carve else None
    try:
        return selection_event(seen, on)[1]
    except Untraceable:
        return None


def _pivot(
    slopes: Slopes, noisy: Slopes, added_sd: float, sets: list[IntervalUnion] | None
) -> CarvedPivot:
    noise_sd = slopes.std_error * added_sd / slopes.noise.sigma
    return CarvedPivot(
        slopes.estimate, slopes.std_error, noisy.estimate, noise_sd, sets, slopes.noise.df
    )


def _fission(slopes: Slopes, noisy: Slopes, added_sd: float, level: float) -> dict[str, Any]:
    """The fields of a result that conditions on the whole noisy response."""
    pivot, odds = _pivot(slopes, noisy, added_sd, None), (slopes.noise.sigma / added_sd) ** 2
    low, high = pivot.interval(level)
    return {
        "estimate": slopes.estimate - odds * (noisy.estimate - slopes.estimate),
        "std_error": slopes.std_error * math.sqrt(1 + odds),
        "ci_low": low,
        "ci_high": high,
        "p_value": pivot.p_value(),
        "conditioned_on": "the whole noisy response (data fission).",
    }


def _carve(
    event: Event, slopes: Slopes, noisy: Slopes, added_sd: float, level: float, progress: bool
) -> dict[str, Any]:
    """The fields of a result that conditions only on the event, traced as far as it matters."""
    t = noisy.estimate / noisy.std_error
    reach = _FIRST_REACH + np.maximum([t, -t], 0)  # below and above each noisy estimate
    sets, unfinished = [IntervalUnion()] * len(t), np.ones(reach.shape, bool)
    while True:
        rows = np.flatnonzero(unfinished.any(axis=0))
        for row, found in truncation_sets(event, noisy, rows, reach, progress).items():
            sets[row] = found
        pivot = _pivot(slopes, noisy, added_sd, sets)
        if not event.through_scores:
            pivot = pivot.allowing_for_small_sigma()
        low, high = pivot.interval(level)
        if event.windowed:
            edges = noisy.estimate + np.array([-reach[0], reach[1]]) * noisy.std_error
            unfinished = _matters(pivot, sets, edges, [0 * t, low, high])
        if not (event.windowed and unfinished.any()):
            break
        reach[unfinished] *= 2
    return {
        "estimate": slopes.estimate,
        "std_error": slopes.std_error,
        "ci_low": low,
        "ci_high": high,
        "p_value": pivot.p_value(),
        "conditioned_on": f"{event.description.rstrip('.')}, on the noisy response (carving).",
    }


def _matters(
    pivot: CarvedPivot, sets: list[IntervalUnion], edges: FloatArray, means: list[FloatArray]
) -> BoolArray:
    """Whether adding all of the line beyond each edge would move the pivot at any of the means."""
    traced = np.array([pivot.p_value(mean) for mean in means])
    moved = []
    for side, end in zip(edges, (-np.inf, np.inf), strict=True):
        beyond = [IntervalUnion([sorted((edge, end))]) for edge in side]
        wider = pivot.given([one | more for one, more in zip(sets, beyond, strict=True)])
        change = np.abs([wider.p_value(mean) for mean in means] - traced)
        moved.append((change > _NEGLIGIBLE * traced).any(axis=0))
    return np.array(moved)
