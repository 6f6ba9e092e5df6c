"""Intervals that hold given the selection."""

from typing import Any

import numpy as np

from psi_edu.checks import check_choice, check_fraction
from psi_edu.infer.factor_tests import add_factor_tests
from psi_edu.infer.means import conditional_means
from psi_edu.infer.moving_rss import DISTANT_PIECES, fanned_rows, moves_rss, moving_rows
from psi_edu.infer.one_step import linearized_event
from psi_edu.infer.refit import count_noise
from psi_edu.infer.slopes import FULL_MODEL, add_nonselected, check_selection, slope_result
from psi_edu.infer.tracing import estimate_slopes, pivot_rows, trace_pivot
from psi_edu.pivots.classical import critical_value
from psi_edu.results import Inference
from psi_edu.rules.events import Event, SearchEvent, Untraceable
from psi_edu.rules.noise_level import Noise, Sigma, estimate_noise
from psi_edu.selection import MeansSelection, Selection


def conditional(
    sel: Selection | MeansSelection,
    *,
    level: float = 0.95,
    sigma: Sigma = None,
    on: str = "model",
    target: str = "selected",
    nonselected: str = "ignored",
    progress: bool = True,
) -> Inference:
    r"""Intervals and p-values that are valid given that the rule selected this model.

    Each slope is estimated by least squares, as :math:`\eta^\top y`. With the rest of y held
    fixed, the rule selects the same model only while that estimate stays in a set
    :math:`\mathcal T`, which is traced exactly. Given the selection, the estimate is normal
    truncated to :math:`\mathcal T`, and the interval holds the means that this law does not reject.

    AIC, BIC, Cp and cross-validation also see the residuals. If σ is estimated after one of them,
    :math:`\mathcal T` depends on the value being tested, and a confidence set can have several
    pieces or be unbounded: `ci_low` and `ci_high` are then the ends of what `sets` holds. Each
    value's test is exact after a search, and close to it after cross-validation (see
    `psi_edu.infer.fan`). The search over values can miss a very narrow and distant piece. A factor
    that was selected as one term also gets a row with only a p-value, from a truncated F or χ test.

    The errors are assumed independent and normal with one variance. A logistic or Poisson lasso
    at a fixed λ is linearised, which is valid in large samples (see `psi_edu.infer.one_step`).
    Counts that clearly vary more than their mean get longer intervals, by Pearson's dispersion.

    Parameters
    ----------
    sel : Selection or MeansSelection
        What `psi_edu.select` returned.
    level : float
        The confidence level.
    sigma : float or "cv", optional
        The noise level, if it is known. By default it is estimated from the full model, which
        must then be linear, and the truncated t allows for that. "cv" takes it from a
        cross-validated lasso: an approximation for when the full model cannot be fitted.
    on : {"model", "signs"}
        Condition on the selected columns, or also on their signs (and their order of entry, for
        a stepwise rule). The second is the classical event; its intervals tend to be longer.
    target : {"selected", "full"}
        The slopes of the selected model, or those that the same columns have in the full model.
    nonselected : {"ignored", "confident_null", "uncertain_null"}
        As in `naive`. The added rows carry no guarantee.
    progress : bool
        Show a bar if tracing takes more than two seconds.

    Raises
    ------
    ValueError
        If the rule cannot be traced, or σ cannot be estimated.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Lasso(190 / 442**0.5), "y ~ .", psi.datasets.load("diabetes"))
    >>> psi.infer.conditional(sel, sigma=54.154).tidy()["p_value"].round(4).to_dict()
    {'bmi': 0.0, 'bp': 0.0003, 's3': 0.0511, 's5': 0.0}
    """
    check_selection(sel, "conditional")
    if isinstance(sel, MeansSelection):
        sel.refuse_options(
            sigma=sigma, target=target != "selected", nonselected=nonselected != "ignored"
        )
        return conditional_means(sel, level=level, on=on, progress=progress)
    check_fraction(level, "level")
    check_choice(target, "target", ("selected", "full"))
    gaussian, event = selection_event(sel, on)
    noise = noise_for(sel, sigma)
    slopes = estimate_slopes(gaussian.design, sel.active, target, noise)
    if not moves_rss(event, noise):
        rows = pivot_rows(*trace_pivot(event, slopes, level, progress=progress))
    elif isinstance(event, SearchEvent):
        problems = [(event, slopes, row) for row in range(len(sel.active))]
        rows = moving_rows(problems, level, progress)
    else:
        rows = fanned_rows(event, slopes, level, progress)
    result = slope_result(
        sel,
        target=FULL_MODEL if target == "full" else None,
        method="conditional",
        guarantee="conditional",
        level=level,
        **rows,
        **describe(sel, event, noise, _long_intervals(sel, rows, level)),
    )
    result = add_factor_tests(result, event, slopes)
    return add_nonselected(result, sel.design, nonselected, sigma=noise.known)


def selection_event(sel: Selection, on: str) -> tuple[Selection, Event]:
    """The Gaussian problem in which to trace a selection, and its event there."""
    check_choice(on, "on", ("model", "signs"))
    try:
        if not sel.design.gaussian:
            return linearized_event(sel, on)
        return sel, sel.rule.event(sel.design, sel.fit, on)
    except Untraceable as error:
        raise Untraceable(f"{error} psi.infer.auto chooses a method that is valid.") from None


def noise_for(sel: Selection, sigma: Sigma) -> Noise:
    """The noise level of the Gaussian problem that `selection_event` returns."""
    if sigma is None and len(sel.active) and sel.design.family.name == "poisson":
        return count_noise(sel.design, sel.active)
    if sigma is None and not len(sel.active) and sel.design.gaussian:
        return Noise(np.nan, None, "not needed.")
    return estimate_noise(sel.design, sigma)


def describe(
    sel: Selection, event: Event, noise: Noise, notes: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The fields of a result that say what was conditioned on, and how exact the promise is."""
    fields = {"conditioned_on": event.description, "sigma_source": noise.source}
    notes += (event.approximation,) if event.approximation else ()
    if not sel.design.gaussian:
        return fields | {"accuracy": "asymptotic", "notes": notes}
    allows_for_rss = isinstance(event, SearchEvent) or event.through_scores or noise.df is None
    notes += () if allows_for_rss else (_SEES_RESIDUALS,)
    exact = noise.exact and not event.approximation and allows_for_rss
    accuracy = "exact" if exact else "approximate"
    return fields | {"sigma": noise.sigma, "accuracy": accuracy, "notes": notes}


def _long_intervals(sel: Selection, rows: dict[str, Any], level: float) -> tuple[str, ...]:
    """A note on the intervals that are over three times as long as textbook ones."""
    pivot, length = rows["truncation"], rows["ci_high"] - rows["ci_low"]
    long = np.flatnonzero(length > 6 * critical_value(level, pivot.df) * pivot.std_error)
    if not len(long):
        return ()
    edges = [np.abs(pivot.sets[row].bounds - pivot.estimate[row]).min() for row in long[:5]]
    listed = ", ".join(
        f"{sel.selected[row]} ({edge / pivot.std_error[row]:.2g})"
        for row, edge in zip(long, edges, strict=False)
    )
    more = f" and {len(long) - 5} more" if len(long) > 5 else ""
    note = (
        "An interval is long when a small change in its estimate would have changed the "
        f"selection. Standard errors to spare: {listed}{more}. psi.infer.hybrid and "
        "psi.Randomized keep intervals short; choose one before seeing the results."
    )
    distant = any(len(pieces) > 1 or pieces.length == np.inf for pieces in rows.get("pieces", ()))
    return (DISTANT_PIECES, note) if distant else (note,)


_SEES_RESIDUALS = (
    "The rule also sees the residuals, which move with σ's estimate. That is allowed for "
    "approximately."
)
