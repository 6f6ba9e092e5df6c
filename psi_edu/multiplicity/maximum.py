"""The law of the largest absolute standardised error among many estimates."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_fraction
from psi_edu.design import Means
from psi_edu.multiplicity.posi_law import Cosines, LargestT
from psi_edu.pivots.classical import two_sided_p_value

_MOST_SIMULATED = 1000  # estimates; their correlation matrix takes about a second to simulate
_BLOCK = 2048  # directions


@dataclass(frozen=True, eq=False)
class LargestError:
    r"""For m independent errors, :math:`P(\max \le c) = (2\Phi(c) - 1)^m`.

    Correlation between normal errors can only raise that probability (Šidák's inequality), so the
    formula is always safe. A `simulated` law sharpens it.
    """

    m: int
    simulated: LargestT | None = None
    _constants: dict[float, float] = field(default_factory=dict)

    def constant(self, level: float) -> float:
        """The value that the largest stays below with probability `level`."""
        if check_fraction(level, "level") not in self._constants:
            sidak = -float(ndtri(-np.expm1(np.log(level) / self.m) / 2))
            sharper = self.simulated.quantile(level) if self.simulated else np.inf
            self._constants[level] = min(sidak, sharper)
        return self._constants[level]

    @np.errstate(divide="ignore")
    def p_value(self, z: FloatArray) -> FloatArray:
        """The chance that the largest is beyond z."""
        sidak: FloatArray = -np.expm1(self.m * np.log1p(-two_sided_p_value(z)))
        return np.minimum(sidak, self.simulated.tail(np.abs(z))) if self.simulated else sidak

    def describe(self, level: float) -> str:
        """The constant, and where it comes from."""
        K = self.constant(level)
        if self.simulated is None:
            return f"{K:.3g} standard errors (exact for independent errors, and safe for any)"
        return f"{K:.3g} standard errors (Monte Carlo error {self.simulated.mc_error(K):.1g})"


def largest_error(data: Means, rng: Seed) -> LargestError:
    """The law for these estimates: simulated from `rng` if they are correlated and not too many."""
    m = len(data.y)
    if not is_correlated(data) or m > _MOST_SIMULATED:
        return LargestError(m)
    correlation = data.covariance / data.std_error / data.std_error[:, None]  # type: ignore[operator]
    simulate = _simulate if isinstance(rng, int) else _simulate.__wrapped__
    return simulate(correlation.tobytes(), m, rng)


def is_correlated(data: Means) -> bool:
    """Whether any two estimates were given a covariance other than zero."""
    return data.covariance is not None and int(np.count_nonzero(data.covariance)) > len(data.y)


def symmetric_root(covariance: FloatArray) -> FloatArray:
    """The square root that does not depend on the signs that LAPACK gives to eigenvectors."""
    variances, directions = np.linalg.eigh(covariance)
    return np.asarray(directions * np.sqrt(variances.clip(0)) @ directions.T)


@lru_cache(maxsize=4)  # a study meets the same matrix in every replication
def _simulate(correlation: bytes, m: int, rng: Seed) -> LargestError:
    root, generator = symmetric_root(np.frombuffer(correlation).reshape(m, m)), as_generator(rng)
    cosines = []
    for _ in range(int(np.clip(2000 / m, 8, 32))):
        noise = generator.standard_normal((m, _BLOCK))
        cosines.append(np.abs(root @ noise).max(axis=0) / np.linalg.norm(noise, axis=0))
    sample = Cosines.of_sample(np.concatenate(cosines), m, None)
    return LargestError(m, LargestT(m, m, None, sample, len(cosines) * _BLOCK))
