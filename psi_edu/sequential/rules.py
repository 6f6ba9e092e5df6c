"""Stopping rules, and running them on real or simulated observations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psi_edu.arrays import BoolArray, FloatArray, Seed
from psi_edu.checks import as_generator, check_count, check_positive, check_shape
from psi_edu.design.values import as_array, as_vector
from psi_edu.progress import track
from psi_edu.results.display import Report, Reportable

_BLOCK = 2**17  # observations drawn together


def as_looks(looks: int | ArrayLike) -> FloatArray:
    """The sample size at each look. A count K stands for 1, 2, ..., K."""
    if isinstance(looks, Real):
        (count,) = check_shape(check_count(looks, "looks"), "looks")
        return np.arange(1.0, count + 1)
    n, _ = as_vector(looks, "looks")
    if not (n[0] > 0 and (n[1:] > n[:-1]).all()):
        raise ValueError(
            "looks must be a count, or the sample size (or information) at each look: above 0 "
            "and strictly increasing, such as [20, 50, 100]."
        )
    return n


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Reportable):
    """How sequential experiments ended. Each attribute has one entry for each experiment.

    Attributes
    ----------
    n, mean, z : ndarray
        The sample size, sample mean and z statistic at the end.
    stopped : ndarray
        True where the rule called a halt, and False where it merely ran out of looks.

    Examples
    --------
    >>> from psi_edu.sequential import repeated_test
    >>> run = repeated_test(5).run([0.5, 1.5, 2.5, 0.0, 0.0], sigma=1)
    >>> print(run.n, run.mean, run.stopped)
    3.0 1.5 True
    """

    n: FloatArray
    mean: FloatArray
    z: FloatArray
    stopped: BoolArray

    def tidy(self) -> pd.DataFrame:
        """A row for each experiment."""
        return pd.DataFrame({name: np.ravel(value) for name, value in vars(self).items()})

    def report(self) -> Report:
        title = f"The rule stopped {np.sum(self.stopped):,} of {np.size(self.stopped):,} runs"
        return Report(title, self.tidy(), [])


class StoppingRule(ABC):
    """Looks at the mean of independent N(θ, σ²) observations at the sample sizes `n`.

    Everything is in units of σ, so the z statistic is ``mean * sqrt(n)``. For any other estimate
    with independent increments, read n as its information: one over its variance. Subclass this
    and write `stops` to make a rule of your own, or use `StopWhen`.

    Examples
    --------
    >>> from psi_edu.sequential import pocock
    >>> isinstance(pocock(5), StoppingRule), pocock(5).n
    (True, array([1., 2., 3., 4., 5.]))
    """

    n: FloatArray

    @abstractmethod
    def stops(self, mean: FloatArray, looks: slice) -> BoolArray:
        """Whether to stop, for means with a row for each run and a column for each of `looks`."""

    def simulate(
        self, theta: ArrayLike, size: int | None = None, *, rng: Seed = None, progress: bool = True
    ) -> Runs:
        """Run many experiments at once.

        Parameters
        ----------
        theta : array_like
            The true mean in units of σ: one for all the runs, or one for each.
        size : int, optional
            The number of runs; by default, one for each `theta`.

        Examples
        --------
        >>> from psi_edu.sequential import repeated_test
        >>> runs = repeated_test(10).simulate(0.0, 50_000, rng=1)
        >>> print(f"{runs.stopped.mean():.2f}")
        0.19
        """
        drift, generator = _one_for_each(theta, size), as_generator(rng)
        steps = np.diff(self.n, prepend=0)
        total, look = np.zeros(len(drift)), np.full(len(drift), len(self.n) - 1)
        going = np.arange(len(drift))
        width = max(_BLOCK // len(drift), 1)
        firsts = range(0, len(self.n), width)
        for first in track(firsts, "Looks", progress=progress and len(firsts) > 20):
            looks = slice(first, first + width)
            noise = generator.standard_normal((len(going), len(steps[looks])))
            gains = drift[going, None] * steps[looks] + np.sqrt(steps[looks]) * noise
            sums = total[going, None] + gains.cumsum(axis=1)
            halts = self.stops(sums / self.n[looks], looks)
            done, place = halts.any(axis=1), halts.argmax(axis=1)
            total[going] = sums[np.arange(len(going)), np.where(done, place, -1)]
            look[going[done]], going = first + place[done], going[~done]
            if not len(going):
                break
        stopped = np.ones(len(drift), bool)
        stopped[going] = False
        n = self.n[look]
        return Runs(n, total / n, total / np.sqrt(n), stopped)

    def run(self, x: ArrayLike, *, sigma: float) -> Runs:
        """Follow the observations `x` in order until the rule stops or they run out.

        The mean comes back in the units of `x`, whose known standard deviation is `sigma`.
        """
        values, sigma = as_vector(x, "x")[0], check_positive(sigma, "sigma")
        n = self.n[self.n <= len(values)]
        if (self.n % 1).any():
            raise ValueError("To run on observations, the looks must be whole sample sizes.")
        if not len(n):
            raise ValueError(f"x has {len(values)} values; the first look needs {self.n[0]:g}.")
        mean = values.cumsum()[n.astype(int) - 1] / n
        halts = self.stops(mean[None] / sigma, slice(len(n)))[0]
        k = halts.argmax() if halts.any() else -1
        return Runs(n[k], mean[k], mean[k] * np.sqrt(n[k]) / sigma, halts[k])


def _one_for_each(theta: ArrayLike, size: int | None) -> FloatArray:
    drift = np.atleast_1d(as_array(theta, "theta"))
    runs = check_count(len(drift) if size is None else size, "size")
    if drift.shape not in ((1,), (runs,)):
        raise ValueError(f"theta must be one number, or one for each of the {runs} runs.")
    return np.broadcast_to(drift, check_shape(runs, "size"))


@dataclass(frozen=True, eq=False, init=False)
class StopWhen(StoppingRule):
    """Stop at the first look at which any condition on the mean and the sample size holds.

    Such a rule can be simulated and run. Exact probabilities need a `Boundary`.

    Parameters
    ----------
    condition : callable
        ``condition(mean, n)`` takes arrays that broadcast and is True where sampling stops.
    looks : int or array_like
        The number of looks, one after each observation, or the sample size at each.

    Examples
    --------
    >>> ahead = StopWhen(lambda mean, n: mean > 0, looks=3)
    >>> print(ahead.run([-1.0, 3.0, -9.0], sigma=1).n)
    2.0
    """

    condition: Callable[[FloatArray, FloatArray], Any]
    n: FloatArray

    def __init__(
        self, condition: Callable[[FloatArray, FloatArray], Any], looks: int | ArrayLike
    ) -> None:
        if not callable(condition):
            raise ValueError("condition must be a function, such as lambda mean, n: mean > 0.")
        vars(self).update(condition=condition, n=as_looks(looks))

    def stops(self, mean: FloatArray, looks: slice) -> BoolArray:
        halts = np.asarray(self.condition(mean, self.n[looks]))
        if halts.dtype != bool:
            raise ValueError("condition must return True or False for each mean.")
        return np.broadcast_to(halts, mean.shape)


def running_means(
    theta: ArrayLike, looks: int | ArrayLike, size: int | None = None, *, rng: Seed = None
) -> FloatArray:
    """Whole paths of the mean of N(θ, 1) observations: a row for each run, a column for each look.

    Examples
    --------
    >>> running_means(2.0, [1, 100, 1e8], size=3, rng=1)[:, -1].round(2)
    array([2., 2., 2.])
    """
    drift, n = _one_for_each(theta, size), as_looks(looks)
    noise = as_generator(rng).standard_normal(check_shape((len(drift), len(n)), "size times looks"))
    means: FloatArray = drift[:, None] + (np.sqrt(np.diff(n, prepend=0)) * noise).cumsum(1) / n
    return means
