"""The two ways in which a parameter and selected data can arise, and the posterior under each."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_choice, check_count, check_shape
from psi_edu.theory.bayes_prior import Prior
from psi_edu.theory.model import SelectiveModel
from psi_edu.theory.posterior_law import Posterior

_LIKELIHOODS = {
    "fixed": "divided by the chance of selection, because θ stayed fixed until y was selected.",
    "random": "not adjusted for selection, because θ was drawn afresh with every y.",
}


def posterior(model: SelectiveModel, y: ArrayLike, prior: Any, *, regime: str) -> Posterior:
    r"""The posterior of θ, given data that were seen only because they were selected.

    .. math:: \text{fixed: } \pi(\theta)\, f(y; \theta)/\varphi(\theta), \qquad
              \text{random: } \pi(\theta)\, f(y; \theta)

    Credible intervals cover at their stated rate on average over (θ, y) drawn in that regime.

    Parameters
    ----------
    model : SelectiveModel
        The family and the selection function.
    y : array_like
        One selected observation, or several that are independent given θ.
    prior : Prior, or anything that `Prior` accepts
        The law of θ before selection. ``Prior.flat()`` is allowed if the posterior is proper.
    regime : {"fixed", "random"}
        "fixed" if one θ was drawn and data were then collected until some were selected. "random"
        if each rejected y took its θ with it. The data cannot say which, so there is no default.

    Examples
    --------
    >>> from psi_edu.theory import Beyond, NormalMean
    >>> model = SelectiveModel(NormalMean(), Beyond(3.111))
    >>> for regime in ("fixed", "random"):
    ...     print(f"{posterior(model, 3.4, Prior.flat(), regime=regime).mean():.3f}")
    1.882
    3.400
    """
    _check(model, regime)
    sample = model.observed(y).ravel()
    ruler, curve = model.ruler(sample), partial(regime_log_likelihood, model, sample, regime)
    return Posterior(
        prior,
        partial(_on_domain, curve, model.family.domain),
        near=ruler.center,
        spread=ruler.scale,
        domain=model.family.domain,
        description=_LIKELIHOODS[regime],
    )


def regime_log_likelihood(
    model: SelectiveModel, sample: FloatArray, regime: str, theta: FloatArray
) -> FloatArray:
    """The sum of log f(y; θ) over the sample, less log φ(θ) for each y if θ was fixed."""
    log_f = model.face_value_curve(sample, theta)
    if regime == "random":
        return log_f
    return np.where(log_f == -np.inf, log_f, model.likelihood_curve(sample, theta))


def sample_selected(
    model: SelectiveModel, prior: Any, size: int, *, regime: str, rng: Seed = None
) -> tuple[FloatArray, FloatArray]:
    r"""Pairs (θ, y) as they are seen after selection.

    In both regimes y given θ has the selective density. What differs is the law of θ: the prior
    :math:`\pi(\theta)` when it is fixed, and :math:`\pi(\theta)\varphi(\theta)`, normalised, when
    it is random. Nothing is rejected, so rare selection costs no more than common selection.

    Parameters
    ----------
    model, prior, regime
        As in `posterior`. The prior must be proper.
    size : int
        The number of pairs.

    Returns
    -------
    theta, y : ndarray

    Examples
    --------
    >>> from psi_edu.theory import Above, NormalMean
    >>> model, prior = SelectiveModel(NormalMean(), Above(2)), [(0.9, 0), (0.1, 3)]
    >>> for regime in ("fixed", "random"):
    ...     theta, y = sample_selected(model, prior, 5000, regime=regime, rng=1)
    ...     print(f"{np.mean(theta == 0):.1f}")
    0.9
    0.2
    """
    _check(model, regime)
    prior, size, generator = Prior(prior), check_count(size, "size"), as_generator(rng)
    check_shape(size, "size")
    prior.check_within(*model.family.domain)
    if regime == "fixed" or not prior.proper:
        theta = prior.rvs(size, rng=generator)
    else:  # selection is itself data, whose likelihood is φ(θ)
        theta = Posterior(
            prior,
            partial(_on_domain, model.kernel.log_total, model.family.domain),
            near=model.selection.knots,
            spread=_spread(prior),
            domain=model.family.domain,
        ).rvs(size, rng=generator)
    return theta, model.rvs(theta, rng=generator)


def _spread(prior: Prior) -> float:
    return min((float(law.isf(0.3) - law.ppf(0.3)) for _, law in prior.densities), default=1.0)


def _on_domain(curve: Any, domain: tuple[float, float], theta: FloatArray) -> FloatArray:
    """A function of θ, taken just inside the range at its ends, where a family degenerates."""
    low, high = domain
    return np.asarray(curve(theta.clip(np.nextafter(low, high), np.nextafter(high, low))))


def _check(model: SelectiveModel, regime: str) -> None:
    if not isinstance(model, SelectiveModel):
        raise ValueError(
            "model must be a SelectiveModel, such as SelectiveModel(NormalMean(), Above(2)), "
            f"not {model!r:.60}."
        )
    check_choice(regime, "regime", _LIKELIHOODS)
