"""PIPE: undo the penalty one column at a time, and take standard errors from a projection."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_choice, check_flag, check_fraction
from psi_edu.design import Design
from psi_edu.infer.one_step import working_problem
from psi_edu.infer.pipe_posterior import posterior_quantiles
from psi_edu.infer.refit import overdispersion
from psi_edu.infer.slopes import (
    FULL_MODEL,
    add_nonselected,
    check_selection,
    slope_result,
    wald_rows,
)
from psi_edu.results import Inference
from psi_edu.rules.noise_level import Noise, Sigma, estimate_noise, residual_sigma
from psi_edu.rules.penalized_fit import PenalizedFit
from psi_edu.selection import Selection

_PROMISES = {
    "wald": "none. The intervals are near their level, on average over all the columns, if the "
    "rule found every column that matters. Among the selected columns alone they cover less.",
    "posterior": "none. The intervals lean towards 0 as the penalty does, so they cover small "
    "slopes too often and can miss large ones. They need not agree with the p-values.",
}


def pipe(
    sel: Selection,
    *,
    level: float = 0.95,
    sigma: Sigma = None,
    interval: str = "wald",
    relaxed: bool = False,
    nonselected: str = "uncertain_null",
) -> Inference:
    r"""Projection-based intervals and tests for every column, after the lasso, MCP or SCAD.

    With the penalised fit b and its residual r, column j is refitted without a penalty while the
    other slopes are held still. Its standard error is the one that least squares would give it
    beside the selected columns:

    .. math:: \hat\beta_j = b_j + \frac{x_j^\top r}{x_j^\top x_j}, \qquad
        SE_j = \frac{\sigma}{\lVert Q_j x_j \rVert},

    where the columns are centred and :math:`Q_j` removes the selected columns other than j. In a
    logistic or Poisson model σ is 1, and the squares are weighted by the fitted variances. These
    are the formulas of ncvreg's ``intervals``, which credits Dai (2019) and Harris and Breheny.

    This has **no guarantee**. It aims at the slopes of the full model, and needs the penalised fit
    to be close to them. It makes no allowance for looking only at the selected columns. It needs
    no resampling, and works with more columns than rows.

    Parameters
    ----------
    sel : Selection
        What `psi_edu.select` returned for `Lasso`, `MCP` or `SCAD`.
    level : float
        The confidence level.
    sigma : float, optional
        A known noise level. By default σ² is the penalised fit's RSS / (n − number selected).
    interval : {"wald", "posterior"}
        The estimate plus or minus a normal quantile times SE, which agrees with the p-value. Or
        quantiles of the density proportional to
        :math:`\exp[-\{(t - \hat\beta_j)^2/2 + \text{penalty}(t)\} / SE_j^2]`, whose mode is
        :math:`b_j`. The second is the default of ncvreg and selectInferToolkit.
    relaxed : bool
        Free the other selected slopes too. For a Gaussian response, the estimate is then the
        least-squares slope of column j beside the selected columns.
    nonselected : {"uncertain_null", "ignored", "confident_null"}
        Treat the other columns like the selected ones; leave them out; or report them as exactly 0.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.MCP(0.73), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> table = psi.infer.pipe(sel).tidy(standardized=True)
    >>> table.loc[["hp", "wt", "qsec"], "estimate"].round(2).to_dict()
    {'hp': -0.42, 'wt': -4.99, 'qsec': 1.65}
    """
    fit, design = _penalized_fit(sel), sel.design
    check_fraction(level, "level")
    check_choice(interval, "interval", _PROMISES)
    check_choice(nonselected, "nonselected", ("uncertain_null", "ignored", "confident_null"))
    predictors = design.predictors
    mean = design.family.mean(fit.intercept + predictors.X @ fit.slopes)
    noise = _noise(design, fit, mean, sigma)
    columns = np.arange(predictors.p) if nonselected == "uncertain_null" else fit.active
    estimate, curvature = coordinate_steps(design, fit.slopes, mean)
    refitted, unit_errors = projected_fits(design, fit, columns)
    estimate = refitted if check_flag(relaxed, "relaxed") else estimate[columns]
    rows = wald_rows(estimate, noise.sigma * unit_errors, None, level)
    if interval == "posterior":
        rows |= _posterior_limits(design, fit, columns, curvature, rows)
    result = slope_result(
        sel,
        positions=columns,
        target=FULL_MODEL,
        method="pipe",
        guarantee="none",
        accuracy="approximate",
        promise=_PROMISES[interval],
        sigma=noise.sigma if design.gaussian else None,
        sigma_source=noise.source,
        notes=overdispersion(design, mean, predictors.n - len(fit.active) - predictors.intercept),
        **rows,
    )
    if nonselected != "uncertain_null":
        return add_nonselected(result, design, nonselected)
    return replace(result, extra={"selected": np.isin(columns, fit.active)})


def coordinate_steps(
    design: Design, slopes: FloatArray, mean: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each slope after an unpenalised Newton step in it alone, and the curvature along it."""
    Z, n = design.predictors.Z, len(mean)
    gradient = (design.y - mean) @ Z / n
    if design.gaussian:
        curvature = np.ones(len(slopes))  # the columns of Z have mean square 1
    else:
        curvature = np.einsum("i,ij,ij->j", design.family.variance(mean), Z, Z) / n
    return slopes + gradient / curvature / design.predictors.scale, curvature


def projected_fits(
    design: Design, fit: PenalizedFit, columns: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Each column's least-squares slope beside the selected ones, and its error if σ were 1."""
    linear = design if design.gaussian else working_problem(design, fit)[0]
    slopes, unit_errors = np.empty((2, len(fit.slopes)))
    refit = linear.refit(fit.active)
    slopes[fit.active], unit_errors[fit.active] = refit.slopes, refit.unit_errors
    if len(columns) > len(fit.active):
        others = np.delete(columns, fit.active)
        slopes[others], unit_errors[others], _ = linear.refit_adding(fit.active, others)
    # The data say nothing about a column that the selected ones span.
    spanned = np.isnan(unit_errors[columns])
    return np.where(spanned, 0, slopes[columns]), np.where(spanned, np.inf, unit_errors[columns])


def _penalized_fit(sel: Selection) -> PenalizedFit:
    check_selection(sel, "pipe")
    fit = getattr(sel, "fit", None)
    if not isinstance(fit, PenalizedFit) or fit.l1_ratio < 1:
        raise ValueError(
            f"pipe follows psi.Lasso, psi.MCP or psi.SCAD, not {sel.rule!r}. "
            "psi.infer.auto chooses a method that suits the rule."
        )
    return fit


def _noise(design: Design, fit: PenalizedFit, mean: FloatArray, sigma: Sigma) -> Noise:
    if sigma is not None or not design.gaussian:
        return estimate_noise(design, sigma)
    residual, df = design.y - mean, len(mean) - len(fit.active)
    saturated = df <= design.predictors.intercept
    value = residual_sigma(design, float(residual @ residual), 0 if saturated else df)
    source = f"σ = {value:.5g}, estimated from the penalised fit and treated as known."
    return Noise(value, None, source, exact=False)


def _posterior_limits(
    design: Design,
    fit: PenalizedFit,
    columns: IntArray,
    curvature: FloatArray,
    rows: dict[str, Any],
) -> dict[str, FloatArray]:
    scale, finite = design.predictors.scale, np.isfinite(rows["std_error"])
    # The rule's penalty on a standardised slope t has the derivative of `fit.penalty` at stretch·t.
    stretch = scale**-2 if design.gaussian and not fit.standardize else curvature
    used, tail = columns[finite], (1 - rows["level"]) / 2
    # In units of one standard error, the likelihood is a standard normal curve.
    error = rows["std_error"][finite] * scale[used]
    lam, bend = fit.l1[used] / curvature[used] / error, (stretch / curvature)[used]
    if (bend * fit.penalty.pieces[:, 2].max() >= 1).any():
        raise ValueError(
            "On unscaled columns this penalty bends more than the likelihood does. Use "
            'interval="wald", or give the rule standardize=True.'
        )
    z = rows["estimate"][finite] / rows["std_error"][finite]
    limits = np.array([rows["ci_low"], rows["ci_high"]])
    limits[:, finite] = rows["std_error"][finite] * posterior_quantiles(
        z, fit.penalty, lam, bend, tail
    )
    return {"ci_low": limits[0], "ci_high": limits[1]}
