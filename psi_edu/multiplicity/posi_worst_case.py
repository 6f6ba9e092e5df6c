"""A design on which the POSI constant grows like the root of the number of columns."""

import numpy as np

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_count, check_fraction, check_shape
from psi_edu.multiplicity.posi_law import Cosines, upper_quantile
from psi_edu.progress import track


def worst_case_design(p: int, *, collinearity: float = 0.9999) -> FloatArray:
    """Columns x1, x2, ... that are orthonormal, and a column x0 that is nearly their sum.

    The matrix is p by p, for use with ``intercept=False``. `collinearity` is the R² of x0 on the
    others. Adjusting x0 for some of them leaves nearly the sum of the rest, so a search among
    models can point it at whichever coordinates of the noise happen to be large.

    Examples
    --------
    >>> worst_case_design(3, collinearity=0.98).round(2)
    array([[0.14, 0.  , 0.  ],
           [0.7 , 1.  , 0.  ],
           [0.7 , 0.  , 1.  ]])
    """
    check_shape((check_count(p, "p", minimum=2), p), "p times p")
    X = np.eye(p)
    X[1:, 0] = np.sqrt(check_fraction(collinearity, "collinearity") / (p - 1))
    X[0, 0] = np.sqrt(1 - collinearity)
    return X


def worst_case_constant(
    p: int, level: float = 0.95, *, directions: int = 4000, rng: Seed = 0, progress: bool = True
) -> float:
    r"""The POSI constant for x0 alone in `worst_case_design`, as its collinearity tends to 1.

    Leaving k columns out of the model gives x0 the statistic :math:`\sum Z_j/\sqrt k`, summed over
    those k. The largest takes the k largest or the k smallest coordinates, so sorting replaces the
    search of :math:`2^{p-1}` models. σ is known, and `directions` are simulated from `rng`.

    Examples
    --------
    >>> print(f"{worst_case_constant(100) / 100**0.5:.2f}")
    0.78
    """
    check_fraction(level, "level")
    generator, cosines = as_generator(rng), []
    check_shape(check_count(p, "p", minimum=2), "p")
    check_shape(check_count(directions, "directions", minimum=100), "directions")
    block = 1 + 10**6 // p
    for first in track(range(0, directions, block), "POSI constant", progress=progress):
        noise = generator.standard_normal((min(block, directions - first), p))
        ordered, root_k = np.sort(noise[:, 1:], axis=1), np.sqrt(np.arange(1, p))
        peaks = np.abs(noise[:, 0])  # the model that leaves nothing out
        for from_one_end in (ordered, ordered[:, ::-1]):
            peaks = np.maximum(peaks, np.abs(from_one_end.cumsum(axis=1) / root_k).max(axis=1))
        cosines.append(peaks / np.linalg.norm(noise, axis=1))
    return upper_quantile(Cosines.of_sample(np.concatenate(cosines), p, None).tail, level, None)
