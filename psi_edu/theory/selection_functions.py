"""Selection functions: p(y), the chance that the data y get reported."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_choice, check_flag, check_fraction
from psi_edu.design.values import as_array
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.intervals import REAL_LINE
from psi_edu.theory.families import NormalMean, is_continuous_law
from psi_edu.theory.quadrature import log_between


class SelectionFunction(ABC):
    """A function p(y). Call it for probabilities.

    Attributes
    ----------
    region : IntervalUnion
        A set outside which p is 0.
    knots : ndarray
        Places where p changes quickly, which guide the integration.
    """

    region: IntervalUnion = REAL_LINE
    knots: FloatArray = np.empty(0)

    @abstractmethod
    def log(self, y: FloatArray) -> FloatArray:
        """log p(y)."""

    def __call__(self, y: ArrayLike) -> FloatArray:
        return np.asarray(np.exp(self.log(as_array(y, "y"))))[()]


class Within(SelectionFunction):
    """Report y if it lies in a union of closed intervals.

    Examples
    --------
    >>> Within([(0, 1), (3, np.inf)])([0.5, 2, 4])
    array([1., 0., 1.])
    """

    def __init__(self, intervals: IntervalUnion | ArrayLike) -> None:
        self.region = IntervalUnion(intervals)
        if not self.region:
            raise ValueError("intervals is empty, so nothing could ever be selected.")
        self.knots = self.region.bounds[np.isfinite(self.region.bounds)]

    def log(self, y: FloatArray) -> FloatArray:
        return np.where(self.region.contains(y), 0.0, -np.inf)

    def __repr__(self) -> str:
        return f"y in {self.region}"


class _Threshold(Within):
    """A strict inequality, which matters for counts."""

    words: str

    def __init__(self, threshold: float) -> None:
        self.threshold = as_number(threshold, "threshold")
        super().__init__(self._pieces(float(np.nextafter(self.threshold, np.inf))))

    @abstractmethod
    def _pieces(self, just_above: float) -> list[tuple[float, float]]: ...

    def __repr__(self) -> str:
        return f"{self.words} {self.threshold:.6g}"


class Above(_Threshold):
    """Report y if y > `threshold`.

    Examples
    --------
    >>> Above(2)([2, 3])
    array([0., 1.])
    """

    words = "y >"

    def _pieces(self, just_above: float) -> list[tuple[float, float]]:
        return [(just_above, np.inf)]


class Below(_Threshold):
    """Report y if y < `threshold`.

    Examples
    --------
    >>> Below(2)([1, 2])
    array([1., 0.])
    """

    words = "y <"

    def _pieces(self, just_above: float) -> list[tuple[float, float]]:
        return [(-np.inf, float(np.nextafter(self.threshold, -np.inf)))]


class Beyond(_Threshold):
    """Report y if its absolute value exceeds `threshold`.

    Examples
    --------
    >>> Beyond(2)([-3, 1, 3])
    array([1., 0., 1.])
    """

    words = "|y| >"

    def _pieces(self, just_above: float) -> list[tuple[float, float]]:
        return [(-np.inf, -just_above), (just_above, np.inf)]


class Noisy(SelectionFunction):
    r"""Randomised selection: apply a hard rule to y + W, where W is independent noise.

    .. math:: p(y) = P(y + W \in \text{region})

    Parameters
    ----------
    rule : Within, or intervals
        The hard rule, such as ``Above(2)``.
    noise : float, or frozen scipy distribution
        The standard deviation of normal noise, or any continuous law for W.

    Examples
    --------
    >>> Noisy(Above(2), 1.0)([1, 2, 3]).round(3)
    array([0.159, 0.5  , 0.841])
    """

    def __init__(self, rule: Any, noise: Any) -> None:
        self.rule = as_selection(rule)
        if not isinstance(self.rule, Within):
            raise ValueError("rule must be a hard rule, such as Above(2) or a list of intervals.")
        is_law = is_continuous_law(noise)
        if not (is_law or (isinstance(noise, Real) and 0 < float(noise) < np.inf)):
            raise ValueError(
                "noise must be a standard deviation above 0 or a continuous scipy distribution "
                f"such as stats.logistic(), not {noise!r:.40}."
            )
        self.noise, self.knots = noise, self.rule.knots

    @np.errstate(all="ignore")
    def log(self, y: FloatArray) -> FloatArray:
        pieces = [self._log_piece(low, high, y) for low, high in self.rule.region]
        return np.asarray(np.logaddexp.reduce(pieces))

    def _log_piece(self, low: float, high: float, y: FloatArray) -> FloatArray:
        if isinstance(self.noise, Real):
            sd = float(self.noise)
            if high == np.inf or low == -np.inf:
                return np.asarray(log_ndtr((y - low if high == np.inf else high - y) / sd))
            ends = np.full(y.size, low), np.full(y.size, high)
            return NormalMean(sd).log_mass(*ends, y.ravel()).reshape(y.shape)
        limits = np.array([low - y, high - y])
        return log_between(self.noise.logcdf(limits), self.noise.logsf(limits))

    def __repr__(self) -> str:
        law = f"N(0, {self.noise:.4g}²)" if isinstance(self.noise, Real) else "independent"
        return f"{self.rule!r} after adding {law} noise to y"


@dataclass(frozen=True)
class Significant:
    """Report y if the exact test of θ = `null` in the model's own family gives p < `alpha`.

    It becomes a threshold once it meets a family, and so adapts to an ancillary statistic.
    `alternative` is "greater", "less" or "two-sided", which doubles the smaller tail.

    Examples
    --------
    >>> from psi_edu.theory import SelectiveModel
    >>> SelectiveModel(NormalMean(), Significant(0.025)).selection
    y > 1.95996
    """

    alpha: float = 0.05
    _: KW_ONLY
    null: float = 0.0
    alternative: str = "greater"

    def __post_init__(self) -> None:
        check_fraction(self.alpha, "alpha")
        check_choice(self.alternative, "alternative", ["greater", "less", "two-sided"])
        as_number(self.null, "null")

    @property
    def tail(self) -> float:
        """The null probability of each rejected tail, shaved so that p = alpha is not selected."""
        return self.alpha / (2 if self.alternative == "two-sided" else 1) * (1 - 1e-10)

    def rule(self, low: float, high: float) -> Within:
        """The hard rule, given the null law's quantiles at `tail` and 1 - `tail`."""
        if self.alternative == "two-sided":
            return Within(Below(low).region | Above(high).region)
        return Above(high) if self.alternative == "greater" else Below(low)


class Ascertainment(SelectionFunction):
    r"""Fisher's ascertainment: a family with y affected members is seen if any one is found.

    .. math:: p(y) = 1 - (1 - \pi)^y

    Each is found with probability `detection`, π. At π = 1 the law of y is cut off at zero, and as
    π falls to 0 it becomes size-biased.

    Examples
    --------
    >>> Ascertainment(0.5)([0, 1, 2])
    array([0.  , 0.5 , 0.75])
    """

    def __init__(self, detection: float) -> None:
        self.detection = 1.0 if detection == 1 else check_fraction(detection, "detection")

    @np.errstate(all="ignore")
    def log(self, y: FloatArray) -> FloatArray:
        return np.where(y > 0, np.log(-np.expm1(y * np.log1p(-self.detection))), -np.inf)

    def __repr__(self) -> str:
        return f"finding at least one of y cases, each with probability {self.detection:.4g}"


class Weight(SelectionFunction):
    r"""Any function of y as the selection function, or as the weight of a weighted distribution.

    .. math:: f_S(y; \theta) \propto f(y; \theta)\, w(y)

    A bare function given to a model must return probabilities. Wrapped in `Weight` it may be any
    w(y) >= 0, such as w(y) = y for size-biased sampling; φ(θ) is then the mean weight.

    Parameters
    ----------
    function : callable
        Maps an array of y to w(y).
    log : bool
        Whether it returns log w(y), which reaches weights below 1e-308.
    knots : array_like
        Places where w jumps or has a narrow feature. Jumps are found without help, but a window
        narrower than about a twentieth of the spread of y, or of its distance from the centre of
        y, can be missed unless a knot lies in it.

    Examples
    --------
    >>> Weight(lambda y: 1 - 0.5**y)([0, 1, 2])
    array([0.  , 0.5 , 0.75])
    """

    def __init__(
        self, function: Callable[[FloatArray], Any], *, log: bool = False, knots: ArrayLike = ()
    ) -> None:
        if not callable(function):
            raise ValueError(f"function must be a function of y, not {function!r:.40}.")
        self.function, self.gives_log = function, check_flag(log, "log")
        self.knots = as_array(knots, "knots").ravel()

    @np.errstate(all="ignore")
    def log(self, y: FloatArray) -> FloatArray:
        try:
            values = np.asarray(self.function(y), float)
            if values.shape != np.shape(y):
                values = np.broadcast_to(values, np.shape(y))
        except (TypeError, ValueError) as error:
            raise ValueError(
                "The selection function must take an array of y and return one number for each: "
                f"use np.where, & and | in place of if, and and or. It failed with: {error}"
            ) from error
        logs = values if self.gives_log else np.log(values)
        if not logs.max(initial=-np.inf) <= self._log_limit:
            wrong = ~(logs <= self._log_limit)
            raise ValueError(
                f"The selection function gave {values[wrong][0]:g} at y = "
                f"{np.asarray(y)[wrong][0]:g}. It must be {self._allowed}"
            )
        return logs

    is_probability = False
    _log_limit = float(np.finfo(float).max)
    _allowed = "finite and not negative at every possible y."

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "<lambda>")
        return "a given function of y" if name == "<lambda>" else f"{name}(y)"


class _Probability(Weight):
    is_probability = True
    _log_limit = 1e-12
    _allowed = "a probability at every possible y; for other weights, wrap it in Weight(...)."


def as_number(value: Any, name: str) -> float:
    """One finite float."""
    if isinstance(value, (float, int, np.integer)) and -1e308 < value < 1e308:
        return float(value)
    number = as_array(value, name)
    if number.size != 1:
        raise ValueError(f"{name} must be one number, not {number.size} of them.")
    return float(number.item())


def as_selection(selection: Any) -> SelectionFunction:
    """A selection function from one, from a function, from intervals, or from None (keep all)."""
    if isinstance(selection, SelectionFunction):
        return selection
    if callable(selection):
        return _Probability(selection)
    if isinstance(selection, (Real, str, Significant)):
        raise ValueError(
            "selection must be a rule such as Above(2), a list of (low, high) intervals or a "
            f"function p(y), not {selection!r}."
        )
    return _KEEP_ALL if selection is None else Within(selection)


_KEEP_ALL = Within(REAL_LINE)
