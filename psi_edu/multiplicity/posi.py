"""The POSI constant of Berk, Brown, Buja, Zhang and Zhao."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_count, check_fraction, check_positive, check_shape
from psi_edu.design import Predictors
from psi_edu.design.values import as_array
from psi_edu.multiplicity.posi_law import (
    Cosines,
    LargestT,
    bonferroni_constant,
    orthogonal_constant,
    scheffe_constant,
    upper_quantile,
)
from psi_edu.multiplicity.posi_universe import Names, Universe, coordinates, largest_statistics
from psi_edu.pivots.classical import critical_value
from psi_edu.progress import Tick, counter
from psi_edu.results.display import Report, Reportable

# Work is counted in statistics: contrasts times directions. A core does about 1.7e9 a second.
WORK_LIMIT = 5 * 10**10
FIRST_DIRECTIONS = 1024
_MOST_DIRECTIONS = 2**17
_BLOCK = 512  # directions walked together: few enough for a branch to stay in cache
_GOALS = ((0.004, 2 * 10**8), (0.0095, WORK_LIMIT))  # a Monte Carlo error, and the work it is worth


@dataclass(frozen=True, eq=False, repr=False)
class PosiConstant(Reportable):
    """The multiple of a standard error that protects every slope of every submodel at once.

    Attributes
    ----------
    value : float
        The constant K.
    mc_error : float
        Its Monte Carlo standard error.
    level : float
        The confidence level.
    universe : Universe
        The submodels and slopes that are protected.
    law : LargestT
        The law whose quantile K is, with its `rank`, `df` and number of simulated `directions`.

    Examples
    --------
    With one column there is nothing to select, and K is the normal quantile.

    >>> print(f"{posi_constant([[1.0], [2.0], [4.0]], rng=1).value:.2f}")
    1.96
    """

    value: float
    mc_error: float
    level: float
    universe: Universe
    law: LargestT

    @classmethod
    def of(cls, law: LargestT, universe: Universe, level: float) -> PosiConstant:
        """The constant of a law at one level."""
        value = law.quantile(level)
        error = law.mc_error(value) if value <= law.reach else 0.0  # a bound has no such error
        return cls(value, error, level, universe, law)

    def __float__(self) -> float:
        return self.value

    @property
    def contrasts(self) -> int:
        """The number of slopes protected, counting each submodel's separately."""
        return self.law.contrasts

    @property
    def naive(self) -> float:
        """The z or t quantile, which protects one slope named in advance."""
        return critical_value(self.level, self.law.df)

    @cached_property
    def orthogonal(self) -> float:
        """The constant if the columns were orthogonal, so that submodels changed no slope."""
        count = min(len(self.universe.reported), self.law.rank)
        return orthogonal_constant(count, self.level, self.law.df)

    @cached_property
    def bonferroni(self) -> float:
        """The constant from dividing the error rate among the contrasts."""
        return bonferroni_constant(self.contrasts, self.level, self.law.df)

    @cached_property
    def scheffe(self) -> float:
        """The constant that protects every linear combination of the columns."""
        return scheffe_constant(self.law.rank, self.level, self.law.df)

    @cached_property
    def bound(self) -> float:
        """A constant for any design of this size, no larger than Bonferroni's or Scheffé's."""
        return replace(self.law, sample=None).quantile(self.level)

    def p_value(self, statistic: ArrayLike) -> FloatArray:
        """The chance that the largest statistic is this far from zero: an adjusted p-value."""
        t = np.abs(as_array(statistic, "statistic"))
        return self.law.tail(t.ravel()).reshape(t.shape)[()]

    def tidy(self) -> pd.DataFrame:
        """K beside its benchmarks, each also as a multiple of the naive quantile."""
        names = ("naive", "orthogonal", "posi", "bound", "bonferroni", "scheffe")
        constants = np.array([getattr(self, "value" if one == "posi" else one) for one in names])
        table = {"constant": constants, "widening": constants / self.naive}
        return pd.DataFrame(table, index=pd.Index(names, name="method"))

    def describe(self) -> str:
        """K and where it comes from, in a sentence."""
        if self.value > self.law.reach:
            return f"K = {self.value:.3f}, a bound that holds for every design of this size."
        return f"K = {self.value:.3f}, with a Monte Carlo error of {self.mc_error:.3f}."

    def report(self) -> Report:
        df = self.law.df
        facts = [
            ("Constant", self.describe()),
            ("Protects", f"{self.universe.describe()}."),
            ("Noise level", "known." if df is None else f"estimated on {df:g} degrees of freedom."),
        ]
        return Report(f"POSI constant, {100 * self.level:.6g}% level", self.tidy(), facts)


def posi_constant(
    X: Any,
    level: float = 0.95,
    df: float | None = None,
    max_size: int | None = None,
    rng: Seed = None,
    *,
    keep: Names = (),
    focus: Names | None = None,
    intercept: bool = True,
    directions: int | None = None,
    progress: bool = True,
) -> PosiConstant:
    r"""How many standard errors make intervals valid after any choice among submodels.

    K is the `level` quantile of

    .. math:: \max_M \max_{j \in M}
        \frac{|\hat\beta_{j \cdot M} - \beta_{j \cdot M}|}{\hat\sigma / \|x_{j \cdot M}\|},

    where :math:`x_{j \cdot M}` is column j adjusted for the rest of M. The errors are independent
    and normal with one variance, and no submodel need be true. The direction of the noise is
    simulated and its length is integrated exactly.

    Parameters
    ----------
    X : DataFrame or array_like
        The candidate columns. They may be collinear or outnumber the rows: only the submodels of
        full rank count.
    level : float
        The confidence level.
    df : float, optional
        The degrees of freedom of an estimate of σ that is independent of every slope, such as the
        full model's n - p - 1. Omit it if σ is known.
    max_size : int, optional
        The most columns that a model may have. It must be set before the response is seen, and
        never to the size of the model that was found.
    rng : int or Generator, optional
        The source of the directions. The default is a fixed stream, so K is reproducible.
    keep : str or sequence of str
        Columns that every model holds. An array's columns are named x0, x1, and so on.
    focus : str or sequence of str, optional
        The only columns whose slopes will be reported.
    intercept : bool
        Whether every model has a constant. Its own coefficient is not protected.
    directions : int, optional
        How many directions to draw. By default, enough for a Monte Carlo error under 0.01, as far
        as the limit on work allows.
    progress : bool
        Show a bar if the work takes more than two seconds.

    Returns
    -------
    PosiConstant
        With `value` and `mc_error`, and `orthogonal`, `bonferroni` and `scheffe` to compare.

    Raises
    ------
    ValueError
        If contrasts times directions would pass 5e10, as all submodels of 23 columns do.
        `psi_edu.infer.posi` uses a bound instead.

    Examples
    --------
    >>> import psi_edu as psi
    >>> K = psi.posi_constant(psi.datasets.load("mtcars").drop(columns="mpg"))
    >>> print(f"{K.orthogonal:.1f} < {K.value:.1f} < {K.scheffe:.1f}")
    2.8 < 3.6 < 4.3
    """
    from psi_edu.design.build import build_predictors

    check_fraction(level, "level")
    df = None if df is None or df == math.inf else check_positive(df, "df")
    if directions is not None:
        check_shape(check_count(directions, "directions", minimum=100), "directions")
    predictors = build_predictors(X, intercept=intercept)
    universe = Universe.of(predictors, max_size, keep, focus)
    refuse_if_costly(universe, directions or FIRST_DIRECTIONS)
    law = simulate_law(predictors, universe, df, level, rng, directions, progress)
    return PosiConstant.of(law, universe, level)


def refuse_if_costly(universe: Universe, directions: int) -> None:
    """Raise, naming the largest `max_size` that would do, if enumeration passes the limit."""
    if universe.contrasts * directions <= WORK_LIMIT:
        return
    size = len(universe.keep)
    while replace(universe, max_size=size + 1).contrasts * directions <= WORK_LIMIT:
        size += 1
    fewer = " Or draw fewer directions." if directions > FIRST_DIRECTIONS else ""
    raise ValueError(
        f"Enumerating {universe.describe()} would take too long. Pass max_size={max(size, 1)} or "
        f"less, if no larger model could have been chosen, whatever the response.{fewer} "
        "psi.infer.posi needs no such limit: it falls back on a bound."
    )


def bounded_law(universe: Universe, rank: int, df: float | None) -> LargestT:
    """The law for a design about which only its size is known."""
    contrasts = replace(universe, max_size=min(universe.max_size, rank)).contrasts
    if contrasts == 0:
        raise ValueError(
            "No slope is left to protect: X needs a column that varies, and max_size must leave "
            "room for focus beside the columns in keep."
        )
    return LargestT(contrasts, rank, df)


def simulate_law(
    predictors: Predictors,
    universe: Universe,
    df: float | None,
    level: float,
    rng: Seed,
    directions: int | None = None,
    progress: bool = True,
) -> LargestT:
    """Draw directions until the constant is precise, or until there are as many as asked for."""
    law = bounded_law(universe, len(predictors.basis), df)
    columns, generator = coordinates(predictors), as_generator(0 if rng is None else rng)
    cosines, wanted = np.empty(0), directions or FIRST_DIRECTIONS
    # One bar without an end serves all the rounds, since each decides whether another is needed.
    with counter("POSI constant", progress=progress) as tick:
        while len(cosines) < wanted:
            more = largest_cosines(columns, universe, wanted - len(cosines), generator, tick)
            cosines = np.append(cosines, more)
            law = replace(law, sample=Cosines.of_sample(cosines, law.rank, df), directions=wanted)
            wanted = directions or _directions_needed(law, universe, level)
    return law


def largest_cosines(
    columns: FloatArray, universe: Universe, count: int, rng: np.random.Generator, tick: Tick
) -> FloatArray:
    """For each of `count` random directions, its largest cosine with any adjusted column."""
    found = []
    for first in range(0, count, _BLOCK):
        noise = rng.standard_normal((len(columns), min(_BLOCK, count - first)))
        peaks, _ = largest_statistics(columns, universe, noise, tick)
        found.append(peaks / np.linalg.norm(noise, axis=0))
    return np.concatenate(found)


def _directions_needed(law: LargestT, universe: Universe, level: float) -> int:
    """The directions that would meet a goal for the error, within the work that it is worth."""
    assert law.sample is not None
    error = law.mc_error(upper_quantile(law.sample.tail, level, law.df))
    work = law.contrasts + universe.p * law.rank / 10  # the second term is the root of the walk
    needed = max(min(law.directions * (error / goal) ** 2, most / work) for goal, most in _GOALS)
    if needed < 1.05 * law.directions:
        return law.directions
    return min(_BLOCK * math.ceil(needed / _BLOCK), _MOST_DIRECTIONS)
