"""The noise level σ: where it comes from, and the lasso penalty that matches it."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from psi_edu.arrays import Seed
from psi_edu.checks import as_generator, check_count, check_positive, check_shape
from psi_edu.design import Design
from psi_edu.progress import track

Sigma: TypeAlias = float | Literal["cv"] | None


@dataclass(frozen=True)
class Noise:
    """A value for σ, with a sentence on its `source`.

    `df` holds the degrees of freedom of an estimate that is independent of the slopes. It is None
    for a value that is treated as known, and `exact` says whether it really is.
    """

    sigma: float
    df: int | None
    source: str
    exact: bool = True

    @property
    def known(self) -> float | None:
        """σ if it is treated as known, and None if it has degrees of freedom."""
        return self.sigma if self.df is None else None


def estimate_noise(design: Design, sigma: Sigma, *, min_df: int = 2) -> Noise:
    """The given σ; the full model's estimate, for None; or the lasso's estimate, for "cv".

    The full model must leave `min_df` degrees of freedom. The truncated t needs two. Outside the
    Gaussian family, σ is 1.
    """
    if not design.gaussian:
        if sigma is not None:
            raise ValueError("sigma= applies only to a Gaussian response.")
        return Noise(1.0, None, f"set by the {design.family.name} family.")
    if sigma is None:
        return _from_full_model(design, min_df)
    if isinstance(sigma, str) and sigma == "cv":
        return _from_cross_validation(design)
    if isinstance(sigma, str):
        raise ValueError(f'sigma must be a number above 0, "cv" or None, not {sigma!r}.')
    known = check_positive(sigma, "sigma")
    return Noise(known, None, f"σ = {known:.5g}, given and treated as known.")


def _from_full_model(design: Design, min_df: int) -> Noise:
    predictors = design.predictors
    if predictors.n - predictors.p - predictors.intercept < min_df:
        raise ValueError(
            f"With {predictors.n} rows and {predictors.p} columns, the full model leaves too "
            "few degrees of freedom to estimate σ. Pass sigma= with its known value, or "
            'sigma="cv" for an approximation.'
        )
    full = design.refit(predictors.basis)
    sigma = residual_sigma(design, full.deviance, full.df)
    source = f"σ = {sigma:.5g}, estimated from the full model on {full.df} degrees of freedom."
    return Noise(sigma, full.df, source)


def residual_sigma(design: Design, rss: float, df: int) -> float:
    """The root of ``rss / df``, refusing a fit that leaves nothing but rounding error."""
    if df < 1 or rss <= 1e-24 * design.y.dot(design.y):
        raise ValueError(
            f"The model fits {design.response!r} exactly, so σ cannot be estimated. Pass sigma=, "
            "select fewer columns, or remove any predictor that was computed from the response."
        )
    return float((rss / df) ** 0.5)


def _from_cross_validation(design: Design) -> Noise:
    from psi_edu.rules.cross_validation import CV
    from psi_edu.rules.penalized import Lasso

    predictors = design.predictors
    folds = np.arange(predictors.n) % 10  # dealt in turn, so that the estimate is not random
    fit = Lasso(CV(folds)).fit(design, np.random.default_rng(0))
    slopes, intercept = fit.coefficients(design)
    residual = design.y - intercept - predictors.X @ slopes
    df = predictors.n - len(fit.active) - predictors.intercept
    sigma = residual_sigma(design, residual.dot(residual), df)
    source = f"σ = {sigma:.5g}, estimated from a cross-validated lasso and treated as known."
    return Noise(sigma, None, source, exact=False)


def noise_level_lambda(
    X: Any,
    sigma: float,
    *,
    factor: float = 2.0,
    n_draws: int = 10_000,
    rng: Seed = None,
    progress: bool = True,
) -> float:
    r"""A lasso penalty that pure noise rarely overcomes, as Lee, Sun, Sun and Taylor chose it.

    .. math:: \lambda = 2\,E\,\max_j |z_j^\top \varepsilon| / n,
        \qquad \varepsilon \sim N(0, \sigma^2 I),

    where the :math:`z_j` are the standardised columns. The response plays no part, so inference
    may treat this λ as fixed.

    Parameters
    ----------
    X : DataFrame or array_like
        The candidate predictors.
    sigma : float
        The standard deviation of the noise.
    factor : float
        The multiple of the expected maximum.
    n_draws : int
        Noise vectors to average over. The default leaves a Monte Carlo error under 1%.
    rng : int or Generator, optional
        Their source.
    progress : bool
        Show a bar if the draws take more than two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> X = psi.datasets.load("diabetes").drop(columns="y")
    >>> round(psi.noise_level_lambda(X, sigma=54.154, rng=1))
    9
    """
    from psi_edu.design.build import build_predictors
    from psi_edu.design.projection import triangular_factor

    size = check_positive(factor, "factor") * check_positive(sigma, "sigma")
    predictors, generator = build_predictors(X), as_generator(rng)
    # Z.T @ noise has the law of R.T @ noise, which needs no more draws than there are columns.
    R = triangular_factor(predictors.Z, np.arange(predictors.p))
    check_shape(check_count(n_draws, "n_draws"), "n_draws")
    blocks = np.diff([*range(0, n_draws, 500), n_draws])
    total = sum(
        np.abs(generator.standard_normal((block, len(R))) @ R).max(axis=1).sum()
        for block in track(blocks, "drawing noise", progress=progress)
    )
    return float(size * total / n_draws / predictors.n)
