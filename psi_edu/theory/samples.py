"""Samples in which each observation passed a selection of its own: weighted distributions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction
from psi_edu.design.values import as_vector
from psi_edu.pivots.classical import two_sided_p_value
from psi_edu.results import Inference
from psi_edu.theory.likelihood import peaks, ruler_for, standard_error
from psi_edu.theory.model import SelectiveModel, one_parameter_result


def infer_sample(
    models: SelectiveModel | Sequence[SelectiveModel],
    y: ArrayLike,
    *,
    level: float = 0.95,
    null: float | None = None,
) -> Inference:
    r"""Likelihood-ratio inference from independent observations that were each selected.

    .. math:: \ell(\theta) = \sum_i \log f(y_i; \theta) - \log \varphi_i(\theta)

    The set holds the θ with :math:`2\{\ell(\hat\theta) - \ell(\theta)\}` below the chi-squared
    quantile. Its coverage is asymptotic, and needs a support that is free of θ.

    Parameters
    ----------
    models : SelectiveModel, or sequence of them
        One model for all the observations, or one for each. They share θ. Observations that
        share a model object share its integrals, so reuse the object where you can.
    y : array_like
        The observations.
    level : float
        The confidence level.
    null : float, optional
        The value to test: 0 by default, if θ can be 0.

    Examples
    --------
    Eight families of four children, each seen because it had an affected child:

    >>> from scipy import stats
    >>> from psi_edu.theory import Ascertainment, Family
    >>> sibship = SelectiveModel(Family(stats.binom, "p", n=4), Ascertainment(1))
    >>> result = infer_sample(sibship, [1, 1, 2, 1, 1, 3, 1, 2])
    >>> print(f"{result.estimate[0]:.3f} {result.sets['θ']:.3f}")
    0.266 [0.098, 0.479]
    """
    check_fraction(level, "level")
    sample = as_vector(y, "y")[0]
    groups = _grouped(models, sample)
    first = groups[0][0]
    domain, tested = first.family.domain, first.null_value(null)

    def curve(theta: FloatArray) -> FloatArray:
        return np.asarray(sum(model.likelihood_curve(part, theta) for model, part in groups))

    def face_value(theta: FloatArray) -> FloatArray:
        return np.asarray(sum(model.face_value_curve(part, theta) for model, part in groups))

    ruler = ruler_for(face_value, domain, float(np.median(sample)))
    top, estimate = peaks(curve, ruler)[0]

    def signed_root(theta: FloatArray) -> FloatArray:
        return np.asarray(
            np.copysign(np.sqrt(2 * np.maximum(top - curve(theta), 0)), estimate - theta)
        )

    found = first.accepted(signed_root, ruler, level, [tested, estimate])
    selects = any(model.selects for model, _ in groups)
    return one_parameter_result(
        estimate,
        standard_error(curve, ruler, estimate),
        found,
        np.nan if np.isnan(tested) else two_sided_p_value(signed_root(np.array([tested])))[0],
        tested,
        level=level,
        method="likelihood ratio",
        accuracy="asymptotic",
        guarantee="conditional" if selects else "classical",
        conditioned_on="the selection of each observation." if selects else None,
    )


def _grouped(
    models: SelectiveModel | Sequence[SelectiveModel], sample: FloatArray
) -> list[tuple[SelectiveModel, FloatArray]]:
    if isinstance(models, SelectiveModel):
        return [(models, models.observed(sample))]
    listed = list(models) if np.iterable(models) else []
    if (
        not listed
        or len(listed) != len(sample)
        or not all(isinstance(one, SelectiveModel) for one in listed)
    ):
        raise ValueError(f"models must be one SelectiveModel, or one for each of {len(sample)} y.")
    if len({model.family.domain for model in listed}) > 1:
        raise ValueError("The models must share one parameter, but their domains differ.")
    parts: dict[SelectiveModel, list[float]] = {}
    for model, value in zip(listed, sample, strict=True):
        parts.setdefault(model, []).append(value)
    return [(model, model.observed(part)) for model, part in parts.items()]
