"""Intervals that hold whatever chose the model."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from psi_edu.arrays import FloatArray, IntArray, Seed
from psi_edu.checks import check_fraction
from psi_edu.design import Design
from psi_edu.infer.means import simultaneous_means
from psi_edu.infer.posi_fitted import selection_of
from psi_edu.infer.refit import sandwich_errors
from psi_edu.infer.slopes import add_nonselected, check_selection, slope_result
from psi_edu.multiplicity.posi import PosiConstant, bounded_law, simulate_law
from psi_edu.multiplicity.posi_law import LargestT
from psi_edu.multiplicity.posi_universe import Names, Universe
from psi_edu.results import Inference
from psi_edu.rules.fixed import Fixed
from psi_edu.rules.noise_level import Noise, Sigma, estimate_noise
from psi_edu.selection import MeansSelection, Selection

_MOST_CONTRASTS = 20 * 2**19  # all submodels of 20 columns; beyond that the constant is bounded


def posi(
    sel: Any,
    *,
    level: float = 0.95,
    sigma: Sigma = None,
    max_size: int | None = None,
    keep: Names | None = None,
    focus: Names | None = None,
    candidates: Any = None,
    nonselected: str = "ignored",
    rng: Seed = 0,
    progress: bool = True,
) -> Inference:
    r"""Intervals that all cover together, however the model was chosen from the candidates.

    .. math:: \hat\beta_{j \cdot M} \pm K\,\hat\sigma / \|x_{j \cdot M}\|

    K is the constant of `psi_edu.posi_constant`, and a p-value is the chance that the largest
    statistic in any submodel exceeds the one seen. Where there are more slopes to protect than
    in all submodels of 20 columns, K is replaced by a bound and the result says so.

    The errors are assumed independent and normal with one variance; the selected model need not
    be true. A binomial or Poisson response gets intervals that are valid in large samples, again
    whether or not any submodel is true. They use the bound, and the larger of the sandwich and
    the textbook standard error.

    Parameters
    ----------
    sel : Selection, MeansSelection or fitted statsmodels OLS model
        What `psi_edu.select` returned, or a regression that was chosen by eye.
    level : float
        The confidence level.
    sigma : float or "cv", optional
        The noise level, if it is known. By default it is estimated from the full model, which
        must then be linear. "cv" is an approximation for when the full model cannot be fitted.
    max_size : int, optional
        The most columns that could have been selected, whatever the response. It must be set in
        advance, and never to the size of the model that was found. By default, the rule's own.
    keep : str or sequence of str, optional
        Terms that would have been in the model whatever the response. By default, the rule's own.
    focus : str or sequence of str, optional
        The only terms to report, named in advance. Protecting fewer slopes shortens the intervals.
    candidates : DataFrame, array_like or str
        With a statsmodels fit: every column that might have been chosen. If the fit came from a
        formula, this can be the right side of another, such as ``"."``.
    nonselected : {"ignored", "confident_null", "uncertain_null"}
        As in `naive`. The added rows carry no guarantee.
    rng : int or Generator
        The source of the simulation behind K. With a whole number it runs once for each design.
    progress : bool
        Show a bar if the simulation takes more than two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Fixed(["wt", "hp"]), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> psi.infer.posi(sel).tidy()["p_value"].round(2).to_dict()
    {'hp': 0.15, 'wt': 0.0}
    """
    by_eye = hasattr(sel, "model") and hasattr(sel, "params")
    if by_eye:
        sel = selection_of(sel, candidates)
    elif candidates is not None:
        raise ValueError("candidates= goes with a statsmodels fit. A selection knows its own.")
    check_selection(sel, "posi")
    check_fraction(level, "level")
    if isinstance(sel, MeansSelection):
        sel.refuse_options(sigma=sigma, max_size=max_size, keep=keep, focus=focus)
        sel.refuse_options(nonselected=nonselected != "ignored")
        return simultaneous_means(sel, level=level, rng=rng)
    if focus is not None and nonselected != "ignored":
        raise ValueError("With focus=, no other column is reported: leave out nonselected=.")
    universe, notes = universe_for(sel, max_size, keep, focus)
    noise, estimate, std_error = _fit(sel.design, sel.active, sigma)
    constant = constant_for(sel.design, universe, noise.df, level, rng, progress)
    result = _result(sel, constant, noise, estimate, std_error, notes)
    result = add_nonselected(result, sel.design, nonselected, sigma=noise.known)
    return replace(result, rule=None) if by_eye else result


def _result(
    sel: Selection,
    constant: PosiConstant,
    noise: Noise,
    estimate: FloatArray,
    std_error: FloatArray,
    notes: tuple[str, ...],
) -> Inference:
    focus = constant.universe.focus
    shown = slice(None) if focus is None else np.isin(sel.active, focus)
    estimate, std_error = estimate[shown], std_error[shown]
    accuracy = "exact" if noise.exact else "approximate"
    return slope_result(
        sel,
        positions=sel.active[shown],
        method="posi",
        guarantee="simultaneous",
        accuracy=accuracy if sel.design.gaussian else "asymptotic",
        level=constant.level,
        estimate=estimate,
        std_error=std_error,
        ci_low=estimate - constant.value * std_error,
        ci_high=estimate + constant.value * std_error,
        p_value=constant.law.tail(np.abs(estimate / std_error)),
        sigma=noise.sigma if sel.design.gaussian else None,
        sigma_source=noise.source,
        notes=(describe_constant(sel.design, constant), *notes),
    )


def _fit(design: Design, model: IntArray, sigma: Sigma) -> tuple[Noise, FloatArray, FloatArray]:
    """The noise level, the slopes and their standard errors."""
    fit, predictors = design.refit(model), design.predictors
    noise = estimate_noise(design, sigma, min_df=1)
    if design.gaussian:
        return noise, fit.slopes, noise.sigma * fit.unit_errors
    df = predictors.n - predictors.p - predictors.intercept
    if df < 1:
        raise ValueError(
            f"POSI for a {design.family.name} response needs many more rows than columns. "
            "Select with psi.Holdout and use psi.infer.split."
        )
    # The sandwich allows for a wrong model, but it collapses where a few residuals are small.
    std_error = np.maximum(sandwich_errors(design, model, fit), fit.unit_errors)
    source = "the larger of each slope's sandwich (HC3) and textbook standard errors."
    return Noise(1.0, df, source), fit.slopes, std_error


def universe_for(
    sel: Selection, max_size: int | None, keep: Names | None, focus: Names | None
) -> tuple[Universe, tuple[str, ...]]:
    """The models that the rule could have chosen, and notes on what was taken on trust."""
    predictors, rule = sel.design.predictors, sel.rule
    while hasattr(rule, "rule"):
        rule = rule.rule
    # Fixed is also how a model chosen by eye is entered, and then its size is a realised one.
    own_size = None if isinstance(rule, Fixed) else sel.rule.size_bound(sel.design)
    forced = np.intersect1d(predictors.locate(getattr(rule, "keep", ()), "keep"), sel.active)
    own = Universe.of(predictors, own_size or None, predictors.names(forced), focus)
    if max_size is None and keep is None:
        return own, ()
    kept = predictors.names(forced) if keep is None else keep
    universe = Universe.of(predictors, own.max_size if max_size is None else max_size, kept, focus)
    if len(sel.active) > universe.max_size:
        raise ValueError(
            f"The model has {len(sel.active)} columns, so max_size={max_size} does not bound the "
            "rule. Leave it out: it must hold in advance, and never comes from the model found."
        )
    if absent := predictors.names(sorted(set(universe.keep) - set(sel.active.tolist()))):
        raise ValueError(f"keep names {absent}, which the selected model does not hold.")
    if universe.max_size >= own.max_size and set(universe.keep) <= set(own.keep):
        return universe, ()
    return universe, (
        "The rule does not itself enforce max_size or keep as given. The promise holds only if "
        "they were set in advance, and never taken from the model that was found.",
    )


def constant_for(
    design: Design, universe: Universe, df: int | None, level: float, rng: Seed, progress: bool
) -> PosiConstant:
    """The constant for a design, simulated where that is affordable and bounded where not."""
    predictors = design.predictors

    def find_law() -> LargestT:
        if not design.gaussian:
            # Each estimate is nearly linear in the full model's scores, with weights that depend
            # on the unknown mean. Only the dimension and the number of contrasts are known.
            return bounded_law(universe, len(predictors.basis) + predictors.intercept, df)
        if universe.contrasts > _MOST_CONTRASTS:
            return bounded_law(universe, len(predictors.basis), df)
        # Every level gets the draws that 95% needs, so that p-values do not move with the level.
        return simulate_law(predictors, universe, df, 0.95, rng, progress=progress)

    if not isinstance(rng, Integral | None):
        return PosiConstant.of(find_law(), universe, level)
    law = predictors.remember((universe, design.gaussian, df, rng), find_law)
    return predictors.remember((law, level), lambda: PosiConstant.of(law, universe, level))


def describe_constant(design: Design, constant: PosiConstant) -> str:
    """A note on K and on what it protects."""
    note = f"{constant.describe()} It protects {constant.universe.describe()}."
    if constant.law.sample is None and design.gaussian:
        note += " They are too many to enumerate; a max_size set in advance would shorten it."
    return note
