"""Predictors for simulations."""

from dataclasses import dataclass

import numpy as np

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_count, check_finite, check_shape


@dataclass(frozen=True)
class Independent:
    """An n by p matrix of independent standard normal entries.

    A scenario given this object draws a new matrix for each replication. To hold one matrix
    fixed, give the scenario ``.draw(rng)`` instead.

    Examples
    --------
    >>> Independent(100, 20).draw(rng=1).shape
    (100, 20)
    """

    n: int
    p: int

    def __post_init__(self) -> None:
        check_shape((check_count(self.n, "n", minimum=2), check_count(self.p, "p")), "n times p")

    def draw(self, rng: Seed = None) -> FloatArray:
        """One matrix."""
        return as_generator(rng).standard_normal((self.n, self.p))


@dataclass(frozen=True)
class AR1(Independent):
    """Standard normal columns j and k with correlation ``rho ** |j - k|``; see `Independent`.

    Examples
    --------
    >>> np.corrcoef(AR1(100_000, 3, 0.8).draw(rng=1).T)[0].round(1)
    array([1. , 0.8, 0.6])
    """

    rho: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not -1 < check_finite(self.rho, "rho") < 1:
            raise ValueError(f"rho must lie strictly between -1 and 1, not {self.rho}.")

    def draw(self, rng: Seed = None) -> FloatArray:
        X = super().draw(rng)
        for j in range(1, self.p):
            X[:, j] = self.rho * X[:, j - 1] + np.sqrt(1 - self.rho**2) * X[:, j]
        return X


@dataclass(frozen=True)
class Equicorrelated(Independent):
    """Standard normal columns with correlation `rho` in every pair; see `Independent`.

    Examples
    --------
    >>> np.corrcoef(Equicorrelated(100_000, 3, 0.8).draw(rng=1).T)[0].round(1)
    array([1. , 0.8, 0.8])
    """

    rho: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (check_finite(self.rho, "rho") < 1 and 1 + (self.p - 1) * self.rho > 0):
            raise ValueError(f"rho must lie strictly between -1/(p - 1) and 1, not {self.rho}.")

    def draw(self, rng: Seed = None) -> FloatArray:
        X = super().draw(rng)
        # The correlation matrix has one eigenvalue along the row mean and another across it.
        mean = X.mean(axis=1, keepdims=True)
        along, across = 1 + (self.p - 1) * self.rho, 1 - self.rho
        return np.asarray(np.sqrt(along) * mean + np.sqrt(across) * (X - mean))
