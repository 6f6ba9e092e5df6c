"""Rules that choose among many means or counts."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, ndtri

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_choice, check_count, check_flag, check_fraction
from psi_edu.design import Counts, Means
from psi_edu.rules.base import MeansRule

# The directions in which an estimate can be interesting.
_ALTERNATIVES = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}
_ORDERS = {"absolute": (1, -1), "largest": (1,), "smallest": (-1,)}


def harmonic_number(m: int) -> float:
    """The sum 1 + 1/2 + ... + 1/m, which is the price of allowing any dependence."""
    return float(digamma(m + 1.0)) + np.euler_gamma


class ScoreRule(MeansRule):
    """A rule that keeps the entries with the highest scores.

    A score is an estimate in the rule's `units`, turned to face the best of the rule's `signs`.
    """

    @property
    @abstractmethod
    def signs(self) -> tuple[int, ...]:
        """1 if high estimates are kept, -1 if low ones are, or both."""

    def units(self, data: Means | Counts) -> FloatArray | float:
        """What each estimate is divided by before it is judged."""
        if isinstance(data, Counts):
            raise ValueError(
                f"{self!r} judges z statistics, and counts come without standard errors. "
                "Use psi.TopK(k), or give y= and sigma=."
            )
        return data.std_error

    def scores(self, data: Means | Counts) -> FloatArray:
        """The number that each entry is judged by."""
        z = data.y / self.units(data)
        return np.abs(z) if len(self.signs) == 2 else self.signs[0] * z

    @abstractmethod
    def hurdle(self, scores: FloatArray, active: IntArray) -> float:
        """How low one selected score could fall, the others fixed, with the same set selected."""


class CutoffRule(ScoreRule):
    """A rule that compares z statistics with critical values."""

    alternative: str

    def __post_init__(self) -> None:
        check_choice(self.alternative, "alternative", _ALTERNATIVES)

    @property
    def signs(self) -> tuple[int, ...]:
        return _ALTERNATIVES[self.alternative]

    @abstractmethod
    def critical_value(self, rank: IntArray | int, m: int) -> FloatArray | float:
        """The score that the entry in this place, counting from 1, must reach among m."""

    def hurdle(self, scores: FloatArray, active: IntArray) -> float:
        return float(self.critical_value(len(active), len(scores)))

    def choose(self, data: Means | Counts) -> IntArray:
        return np.flatnonzero(self.scores(data) > self.critical_value(1, len(data.y)))


@dataclass(frozen=True, repr=False)
class Threshold(CutoffRule):
    """Keep every estimate that is more than `cutoff` standard errors from zero.

    Parameters
    ----------
    cutoff : float
        On the z scale, and not negative.
    alternative : {"two-sided", "greater", "less"}
        Keep ``abs(z) > cutoff``, ``z > cutoff`` or ``z < -cutoff``.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.Threshold(1.96), y=[0.4, -4.2, 5.0, 3.0], sigma=2).selected
    [1, 2]
    """

    cutoff: float
    _: KW_ONLY
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.cutoff, Real) and 0 <= self.cutoff < math.inf):
            raise ValueError(
                f"cutoff must be a finite number of standard errors, at least 0, not "
                f"{self.cutoff!r}. To keep z < -2, write Threshold(2, alternative='less')."
            )

    def critical_value(self, rank: IntArray | int, m: int) -> float:
        return self.cutoff


@dataclass(frozen=True, repr=False)
class Bonferroni(CutoffRule):
    r"""Keep the estimates whose p-values are below :math:`\alpha/m`.

    The chance of keeping any zero mean is at most `alpha`, whatever the dependence.

    Parameters
    ----------
    alpha : float
        The familywise error rate.
    alternative : {"two-sided", "greater", "less"}
        The side on which each p-value is taken.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(Bonferroni(0.05), y=[0.4, -2.3, 2.6, 3.0], sigma=1).selected
    [2, 3]
    """

    alpha: float = 0.05
    _: KW_ONLY
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fraction(self.alpha, "alpha")

    def critical_value(self, rank: IntArray | int, m: int) -> float:
        return -float(ndtri(self.alpha / m / len(self.signs)))


@dataclass(frozen=True, repr=False)
class BH(CutoffRule):
    r"""The Benjamini–Hochberg rule: keep the R smallest p-values, where

    .. math:: R = \max\{r : p_{(r)} \le q\,r/m\}.

    If the estimates are independent, the expected share of zero means among those kept (the false
    discovery rate) is at most `q`.

    Parameters
    ----------
    q : float
        The false discovery rate.
    alternative : {"two-sided", "greater", "less"}
        The side on which each p-value is taken.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.BH(0.05), y=[0.4, -2.3, 2.6, 3.0], sigma=1).selected
    [1, 2, 3]
    """

    q: float = 0.05
    _: KW_ONLY
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fraction(self.q, "q")

    def critical_value(self, rank: IntArray | int, m: int) -> FloatArray | float:
        p_value = self.q * rank / m
        return -np.asarray(ndtri(p_value / len(self.signs)))

    def choose(self, data: Means | Counts) -> IntArray:
        scores, m = self.scores(data), len(data.y)
        # A score below the most lenient critical value cannot be kept, so need not be sorted.
        ranked = np.sort(scores[scores >= self.critical_value(m, m)])[::-1]
        passing = ranked[ranked >= self.critical_value(np.arange(1, len(ranked) + 1), m)]
        return np.flatnonzero(scores >= (passing[-1] if len(passing) else np.inf))


@dataclass(frozen=True, repr=False)
class BY(BH):
    r"""The Benjamini–Yekutieli rule: `BH` at :math:`q/(1 + 1/2 + \dots + 1/m)`.

    Its false discovery rate is at most `q` whatever the dependence between the estimates.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(BY(0.05), y=[0.4, -2.3, 2.6, 3.0], sigma=1).selected
    [2, 3]
    """

    def critical_value(self, rank: IntArray | int, m: int) -> FloatArray | float:
        return super().critical_value(rank / harmonic_number(m), m)  # type: ignore[arg-type]


@dataclass(frozen=True, repr=False)
class TopK(ScoreRule):
    """Keep the `k` leading estimates or counts, listed in their original order.

    Parameters
    ----------
    k : int
        How many to keep. Of entries that tie for the last place, the earliest are kept.
    by : {"largest", "smallest", "absolute"}
        What leading means. Counts can be ranked only by "largest".
    standardize : bool
        Rank the z statistics instead of the estimates.

    Examples
    --------
    >>> import psi_edu as psi
    >>> y = {"a": 0.3, "b": -2.4, "c": 1.1}
    >>> psi.select(psi.TopK(1), y=y, sigma=1).selected
    ['c']
    >>> psi.select(psi.TopK(2, by="absolute"), y=y, sigma=1).selected
    ['b', 'c']
    """

    k: int = 1
    _: KW_ONLY
    by: str = "largest"
    standardize: bool = False

    def __post_init__(self) -> None:
        check_count(self.k, "k")
        check_choice(self.by, "by", _ORDERS)
        check_flag(self.standardize, "standardize")

    @property
    def signs(self) -> tuple[int, ...]:
        return _ORDERS[self.by]

    def units(self, data: Means | Counts) -> FloatArray | float:
        if isinstance(data, Counts) and (self.by != "largest" or self.standardize):
            raise ValueError(f"Counts are ranked by size alone: write TopK({self.k}).")
        return super().units(data) if self.standardize else 1.0

    def hurdle(self, scores: FloatArray, active: IntArray) -> float:
        return float(np.delete(scores, active).max(initial=-np.inf))

    def choose(self, data: Means | Counts) -> IntArray:
        scores = self.scores(data)
        if self.k > len(scores):
            raise ValueError(f"k={self.k} is more than the {len(scores)} entries to choose from.")
        last = np.partition(scores, -self.k)[-self.k]
        kept = scores > last
        kept[np.flatnonzero(scores == last)[: self.k - kept.sum()]] = True
        return np.flatnonzero(kept)


@dataclass(frozen=True, repr=False)
class CustomMeans(MeansRule):
    """Choose among many means by a function of your own.

    Parameters
    ----------
    function : callable
        Takes the array of estimates, and returns a True or False for each, or the positions to
        keep. It must give the same answer whenever it sees the same estimates.

    Examples
    --------
    >>> import psi_edu as psi
    >>> near_best = CustomMeans(lambda y: y > y.max() - 1)
    >>> psi.select(near_best, y=[0.4, 2.3, 2.6, -3.0], sigma=1).selected
    [1, 2]
    """

    function: Callable[[FloatArray], ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(
                f"function must be a function of the estimates, not {self.function!r}."
            )

    def choose(self, data: Means | Counts) -> IntArray:
        kept, m = np.asarray(self.function(data.y.copy())), len(data.y)
        if kept.dtype == bool and kept.shape == (m,):
            return np.flatnonzero(kept)
        whole = kept.dtype.kind in "iu" or kept.size == 0
        positions = np.unique(kept).astype(np.intp) if whole and kept.ndim <= 1 else None
        # Repeats are refused, because they are the sign of a mask written in zeros and ones.
        if positions is None or len(positions) < kept.size or ((kept < 0) | (kept >= m)).any():
            raise ValueError(
                f"The rule must return {m} values True or False, or distinct positions from 0 to "
                f"{m - 1}, not {kept!r:.60}."
            )
        return positions
