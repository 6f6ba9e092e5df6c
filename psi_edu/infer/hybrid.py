"""Conditional intervals that cannot stray outside simultaneous ones."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from psi_edu.arrays import FloatArray, Seed
from psi_edu.infer.conditional import describe, noise_for, selection_event
from psi_edu.infer.means import hybrid_means
from psi_edu.infer.moving_rss import curve_tracers, moves_rss, moving_score
from psi_edu.infer.posi import constant_for, universe_for
from psi_edu.infer.slopes import add_nonselected, check_selection, slope_result
from psi_edu.infer.tracing import Slopes, estimate_slopes, truncation_sets
from psi_edu.multiplicity.posi import PosiConstant
from psi_edu.multiplicity.posi_universe import Names
from psi_edu.pivots import IntervalUnion, TruncatedPivot
from psi_edu.pivots.hybrid import DEFAULT_BETA, HybridPivot, check_beta
from psi_edu.pivots.inversion import invert_pivot
from psi_edu.progress import track
from psi_edu.results import Inference
from psi_edu.rules.events import CurveTracer, Event
from psi_edu.rules.noise_level import Sigma
from psi_edu.selection import MeansSelection, Selection


def hybrid(
    sel: Selection | MeansSelection,
    *,
    level: float = 0.95,
    sigma: Sigma = None,
    beta: float = DEFAULT_BETA,
    on: str = "model",
    max_size: int | None = None,
    keep: Names | None = None,
    nonselected: str = "ignored",
    rng: Seed = 0,
    progress: bool = True,
) -> Inference:
    r"""McCloskey's hybrid of conditional and POSI intervals, for a rule that can be traced.

    With K the POSI constant at the level :math:`1 - \beta`, each estimate T is truncated both to
    the values that lead to this selection and to :math:`|T - \theta| \le K\,se`, and its pivot is
    inverted at the error rate :math:`(\alpha - \beta)/(1 - \beta)`. An interval is close to the
    conditional one where that is short, and always lies within K standard errors of its estimate.

    The guarantee is marginal: the chance that a given column is selected and its interval misses
    is at most α, and so is the expected share of reported intervals that miss. It does not hold
    given a particular model, and one that is seldom selected can have lower coverage.

    Parameters
    ----------
    sel : Selection or MeansSelection
        What `psi_edu.select` returned.
    level : float
        The confidence level, 1 - α.
    beta : float
        The part of α that is spent on the POSI bound. It must be below α. It does not change with
        `level`, so that intervals are nested and agree with one p-value.
    sigma, on, nonselected, progress
        As in `conditional`.
    max_size, keep, rng
        As in `posi`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Stepwise("aic"), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> print(f"{psi.infer.hybrid(sel).sets['hp']:.2f}")
    [-0.06, 0.01]
    """
    check_selection(sel, "hybrid")
    if isinstance(sel, MeansSelection):
        sel.refuse_options(sigma=sigma, max_size=max_size, keep=keep)
        sel.refuse_options(nonselected=nonselected != "ignored")
        return hybrid_means(sel, level=level, beta=beta, on=on, rng=rng, progress=progress)
    check_beta(beta, level)
    gaussian, event = selection_event(sel, on)
    noise, (universe, notes) = noise_for(sel, sigma), universe_for(sel, max_size, keep, None)
    slopes = estimate_slopes(gaussian.design, sel.active, "selected", noise)
    if not len(sel.active):  # with nothing to protect, no constant is needed
        rows: dict[str, Any] = dict.fromkeys(("ci_low", "ci_high", "p_value"), np.empty(0))
    else:
        constant = constant_for(sel.design, universe, noise.df, 1 - beta, rng, progress)
        trace = _moving_rows if moves_rss(event, noise) else _fixed_rows
        rows = trace(event, slopes, constant, level, progress)
        reach = f"No limit is more than K standard errors from its estimate, at beta = {beta:g}."
        notes = (f"{reach} {constant.describe()}", *notes)
    fields = describe(sel, event, noise, notes)
    fields["conditioned_on"] = f"{event.description.rstrip('.')}, and POSI intervals covering."
    result = slope_result(
        sel,
        method="hybrid",
        guarantee="marginal",
        level=level,
        estimate=slopes.estimate,
        std_error=slopes.std_error,
        **rows,
        **fields,
    )
    return add_nonselected(result, sel.design, nonselected, sigma=noise.known)


def _fixed_rows(
    event: Event, slopes: Slopes, constant: PosiConstant, level: float, progress: bool
) -> dict[str, Any]:
    """The limits and p-values when each slope has one truncation set for every θ."""
    # θ is within K errors of the estimate, and the window within K more.
    t = slopes.estimate / slopes.std_error
    reach = np.full((2, len(t)), 2 * constant.value)
    sets = list(truncation_sets(event, slopes, np.arange(len(t)), reach, progress).values())
    truncated = TruncatedPivot(slopes.estimate, slopes.std_error, sets, slopes.noise.df)
    pivot = HybridPivot(truncated, constant.value, 1 - constant.level)
    low, high = pivot.interval(level)
    p_value = pivot.p_value(outside=constant.law.tail(np.abs(t)))
    return {"ci_low": low, "ci_high": high, "p_value": p_value}


def _moving_rows(
    event: Event, slopes: Slopes, constant: PosiConstant, level: float, progress: bool
) -> dict[str, Any]:
    """The sets and p-values when each θ has its own truncation set; see `infer.moving_rss`."""
    K, beta, df = constant.value, 1 - constant.level, slopes.df
    inner_level, t = 1 - check_beta(beta, level), slopes.estimate / slopes.std_error
    pieces: list[IntervalUnion] = []
    p_value = constant.law.tail(np.abs(t))
    tracers = curve_tracers(event, slopes, np.full((2, len(t)), 2 * K), progress)
    for row, whole in track(enumerate(tracers), "tracing", progress=progress, total=len(t)):
        tracer = _inside_window(whole, K, df)

        def score(statistics: FloatArray, tracer: CurveTracer = tracer) -> FloatArray:
            return moving_score(tracer, statistics, df)

        accepted = invert_pivot(score, 0.0, 1.0, level=inner_level, domain=(-K, K), include=t[row])
        pieces.append(accepted.affine(slopes.estimate[row], -slopes.std_error[row]))
        if abs(t[row]) < K:
            tails = 2 * ndtr(-np.abs(score(t[[row]])[0]))
            p_value[row] = beta + (1 - beta) * np.fmin(tails, 1)
    low, high = np.transpose([accepted.hull for accepted in pieces])
    return {"ci_low": low, "ci_high": high, "p_value": p_value, "pieces": pieces}


def _inside_window(tracer: CurveTracer, K: float, df: float) -> CurveTracer:
    """The same tracer, kept to the part of each curve on which the t statistic is within ±K."""

    def trace(t: FloatArray, windows: FloatArray) -> FloatArray:
        reach = K * np.sqrt((t * t + df) / (K * K + df))
        return tracer(t, np.clip(windows, (-reach - t)[:, None], (reach - t)[:, None]))

    return trace
