"""What integrated and closed-form posteriors share: quantiles at point masses, and their report."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psi_edu.arrays import FloatArray
from psi_edu.results import Inference, Target
from psi_edu.results.inference import COLUMNS
from psi_edu.theory.bayes_prior import Prior

_MEANINGS = (
    "std_error is the posterior standard deviation. p_value is twice the smaller of the posterior "
    "probabilities of at most 0 and at least 0."
)


def meet_atoms(
    q: FloatArray, atoms: FloatArray, masses: FloatArray, below: FloatArray, continuous: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Quantiles that land on a point mass, with NaN for the rest; and q less the masses passed.

    `below` is the continuous probability below each atom and `continuous` its total. `masses` and
    `below` may have a row for each q.
    """
    if not len(atoms):
        return np.full(len(q), np.nan), q
    passed = masses.cumsum(axis=-1) + below < q[:, None]
    left = q - (passed * masses).sum(axis=1)
    after = np.minimum(passed.sum(axis=1), len(atoms) - 1)
    gap = np.broadcast_to(below, passed.shape)[np.arange(len(q)), after]
    lands = np.where(passed[:, -1], left >= continuous, left >= gap)
    return np.where(lands, atoms[after], np.nan), left


def credible_result(
    table: FloatArray, prior: Prior | None, level: float, notes: tuple[str, ...] = (), **fields: Any
) -> Inference:
    """Rows like `Posterior.summary` as a result. With `prior` None, the prior was estimated."""
    source = "estimated from all the means, selected or not" if prior is None else repr(prior)
    promise = (
        f"at least {100 * level:.6g}% of reported intervals cover, on average over values drawn "
        "from the prior. Nothing is promised for any one value."
    )
    proper = prior is None or prior.proper
    return Inference(
        **dict(zip(COLUMNS, table, strict=True)),
        level=level,
        method="empirical Bayes" if prior is None else "Bayes",
        guarantee="marginal" if proper else "none",
        accuracy="approximate" if prior is None else "exact",
        promise=promise if proper else None,
        target=Target("each parameter, by its posterior mean."),
        notes=(f"The prior is {source}.", _MEANINGS, *notes),
        **fields,
    )
