"""Scenarios with many parameters and no predictors."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psi_edu import design
from psi_edu.arrays import FloatArray
from psi_edu.checks import check_count
from psi_edu.design.means import build_means
from psi_edu.design.values import as_vector
from psi_edu.multiplicity.maximum import symmetric_root
from psi_edu.results import Truth
from psi_edu.simulate.scenarios.base import Scenario

_LARGEST_POLL = 10**15  # counts are kept as floats, which hold every whole number up to here


@dataclass(frozen=True, eq=False)
class Means(Scenario):
    """Many normal estimates, ``y ~ N(mu, sigma²)``.

    Parameters
    ----------
    mu : array_like, mapping or callable
        The true means; or a function of a random generator, to draw them afresh each time.
    sigma : array_like
        The standard error, one for each mean, or a covariance matrix.

    Examples
    --------
    >>> data, truth = Means(lambda rng: rng.normal(0, 0.2, 20)).draw(np.random.default_rng(1))
    >>> data.y.shape == truth.parameters.shape == (20,)
    True
    """

    mu: Any
    sigma: Any = 1.0

    def __post_init__(self) -> None:
        self.draw(np.random.default_rng(0))

    @cached_property
    def _noiseless(self) -> design.Means:
        mu = self.mu(np.random.default_rng(0)) if callable(self.mu) else self.mu
        return build_means(mu, self.sigma)

    @cached_property
    def _root(self) -> FloatArray | None:
        covariance = self._noiseless.covariance
        return None if covariance is None else symmetric_root(covariance)

    @property
    def names(self) -> Sequence[Hashable] | None:
        return self._noiseless.names

    def draw(self, rng: np.random.Generator) -> tuple[design.Means, Truth]:
        base = self._noiseless
        mu = np.asarray(self.mu(rng), float) if callable(self.mu) else base.y
        noise = rng.standard_normal(len(mu))
        noise = base.std_error * noise if self._root is None else self._root @ noise
        return design.Means(mu + noise, base.std_error, base.names, base.covariance), Truth(mu, mu)


@dataclass(frozen=True, eq=False)
class Multinomial(Scenario):
    """A poll of `n` people. The one signal is the true leader, if there is no tie for the lead.

    Parameters
    ----------
    probabilities : array_like or mapping
        The true shares, or anything proportional to them.
    n : int
        The sample size.

    Examples
    --------
    >>> data, truth = Multinomial({"a": 3, "b": 1}, 600).draw(np.random.default_rng(1))
    >>> int(data.y.sum()), truth.parameters
    (600, array([0.75, 0.25]))
    """

    probabilities: Any
    n: int

    def __post_init__(self) -> None:
        if check_count(self.n, "n") > _LARGEST_POLL:
            raise ValueError(f"n must be at most {_LARGEST_POLL:.0e}, not {self.n}.")
        self.draw(np.random.default_rng(0))

    @cached_property
    def _truth(self) -> Truth:
        weights, _ = as_vector(self.probabilities, "probabilities")
        if weights.min() < 0 or weights.sum() == 0:
            raise ValueError("probabilities must not be negative, nor all be 0.")
        shares, leads = weights / weights.sum(), weights == weights.max()
        return Truth(shares, self.n * shares, leads & (leads.sum() == 1))

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        return as_vector(self.probabilities, "probabilities")[1]

    def draw(self, rng: np.random.Generator) -> tuple[design.Counts, Truth]:
        counts = rng.multinomial(self.n, self._truth.parameters)
        return design.Counts(counts.astype(float), self.names), self._truth
