"""Textbook intervals from the unpenalised fit of one model."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import chdtrc

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_flag
from psi_edu.design import Design, Refit
from psi_edu.infer.slopes import wald_rows
from psi_edu.rules.noise_level import Noise, Sigma, estimate_noise, residual_sigma
from psi_edu.solvers.glm import SeparationError


def textbook_rows(
    design: Design, model: IntArray, level: float, sigma: Sigma, robust: bool
) -> dict[str, Any]:
    """The fields of a result for the intervals that regression software prints for `model`."""
    robust = check_flag(robust, "robust")
    if sigma is not None and (robust or not design.gaussian):
        raise ValueError("sigma= applies only to a Gaussian response, and not with robust=True.")
    fit = design.refit(model)
    if robust:
        rows = wald_rows(fit.slopes, sandwich_errors(design, model, fit), fit.df, level)
        source = "each row's own residual, in sandwich (HC3) standard errors."
        return rows | {"sigma_source": source, "accuracy": "asymptotic"}
    if not design.gaussian:
        rows = wald_rows(fit.slopes, fit.unit_errors, None, level)
        notes = overdispersion(design, _fitted(design, model, fit), fit.df, "robust=True")
        return rows | {"accuracy": "asymptotic", "notes": notes}
    if sigma is None:
        value = residual_sigma(design, fit.deviance, fit.df)
        source = f"σ = {value:.5g}, estimated from this model on {fit.df} degrees of freedom."
        rows = wald_rows(fit.slopes, value * fit.unit_errors, fit.df, level)
        return rows | {"sigma": value, "sigma_source": source}
    noise = estimate_noise(design, sigma)
    rows = wald_rows(fit.slopes, noise.sigma * fit.unit_errors, None, level)
    accuracy = "exact" if noise.exact else "approximate"
    return rows | {"sigma": noise.sigma, "sigma_source": noise.source, "accuracy": accuracy}


def linear_predictor(design: Design, slopes: FloatArray, intercept: float) -> FloatArray:
    """``intercept + X @ slopes``, by way of Z, which is the only copy that large data keep."""
    predictors = design.predictors
    level = intercept + predictors.center @ slopes
    return np.asarray(level + predictors.Z @ (slopes * predictors.scale))


def _fitted(design: Design, model: IntArray, fit: Refit) -> FloatArray:
    slopes = np.zeros(design.predictors.p)
    slopes[model] = fit.slopes
    return design.family.mean(linear_predictor(design, slopes, fit.intercept))


def sandwich_errors(design: Design, model: IntArray, fit: Refit) -> FloatArray:
    """HC3 standard errors, which let each row have a variance of its own."""
    predictors, mean = design.predictors, _fitted(design, model, fit)
    X = np.hstack((predictors.Z[:, model], np.ones((predictors.n, int(predictors.intercept)))))
    weights = design.family.variance(mean)
    influence = np.linalg.solve(X.T @ (weights[:, None] * X), X.T).T
    leverage = weights * np.einsum("ij,ij->i", influence, X)
    if leverage.max() > 1 - 1e-8:
        raise ValueError(
            "One row alone determines a slope, as when a factor level occurs once, so its "
            "variance cannot be estimated. Merge rare levels, or remove that column."
        )
    changes = influence[:, : len(model)] * ((design.y - mean) / (1 - leverage))[:, None]
    return np.asarray(np.linalg.norm(changes, axis=0) / predictors.scale[model])


def count_noise(design: Design, selected: IntArray) -> Noise:
    """The root of Pearson's dispersion if a 5% test finds it above 1, and otherwise 1.

    The full model gives it where there are rows enough, so that an omitted signal is not taken
    for noise.
    """
    predictors = design.predictors
    roomy = predictors.n > 2 * (predictors.p + 1)
    for model in [predictors.basis, selected] if roomy else [selected]:
        with suppress(SeparationError):
            fit = design.refit(model)
            pearson = _pearson(design, _fitted(design, model, fit))
            if fit.df < 1 or chdtrc(fit.df, pearson) > 0.05:
                break
            source = f"the counts vary {pearson / fit.df:.3g} times their mean, as estimated."
            return Noise((pearson / fit.df) ** 0.5, None, source, exact=False)
    return Noise(1.0, None, "set by the poisson family.")


def _pearson(design: Design, mean: FloatArray) -> float:
    return float(np.sum((design.y - mean) ** 2 / mean))


def overdispersion(
    design: Design, mean: FloatArray, df: int, mend: str = "Holdout with infer.split"
) -> tuple[str, ...]:
    """A note, if counts vary about their fitted `mean` far more than the Poisson family allows."""
    if design.family.name != "poisson" or df < 1:
        return ()
    pearson = _pearson(design, mean)
    if chdtrc(df, pearson) > 0.001:
        return ()
    return (
        f"The counts vary {pearson / df:.3g} times as much as the Poisson family allows, so "
        f"these intervals are too short. Use {mend}, which allows for that.",
    )
