"""Exponential families on a bounded range, in their canonical parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.pivots import IntervalUnion
from psi_edu.theory.families import BaseFamily
from psi_edu.theory.masses import Kernel
from psi_edu.theory.selection_functions import SelectionFunction, as_selection

Answers: TypeAlias = tuple[float, float, IntervalUnion, float]


@dataclass(frozen=True, repr=False)
class Tilted(BaseFamily):
    """The density h(t) exp(θt) on a bounded range, normalised unless it is `raw`."""

    log_base: Callable[[FloatArray], Any]
    low: float
    high: float
    raw: bool = False

    def __repr__(self) -> str:
        return f"an exponential family on [{self.low:g}, {self.high:g}]"

    def _tilt(self, t: FloatArray, theta: FloatArray) -> FloatArray:
        # Measuring t from the end that θ favours keeps the exponent small where the mass is.
        return theta * (t - np.where(theta > 0, self.high, self.low))

    @np.errstate(all="ignore")
    def logpdf(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        t = np.clip(y, self.low, self.high)
        logs = self.log_base(t) + self._tilt(t, theta)
        if not self.raw:
            distinct, place = np.unique(np.ravel(theta), return_inverse=True)
            logs = logs - self._log_total(distinct)[place].reshape(np.shape(theta))
        return np.where((t == y) & ((t % 1 == 0) | (not self.discrete)), logs, -np.inf)

    def _log_total(self, theta: FloatArray) -> FloatArray:
        return Kernel(replace(self, raw=True), as_selection(None)).log_total(theta, progress=False)

    def support(self, theta: FloatArray) -> FloatArray:
        return np.full((len(theta), 2), (self.low, self.high), float)

    def landmarks(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        middle, width = (self.low + self.high) / 2, self.high - self.low
        return np.full((len(theta), 1), middle), np.full(len(theta), width / 4)


class TiltedCounts(Tilted):
    """The same on the integers, where every probability is a finite sum."""

    discrete = True

    @cached_property
    @np.errstate(all="ignore")
    def _table(self) -> tuple[FloatArray, FloatArray]:
        t = np.arange(self.low, self.high + 1.0)
        log_h = self.log_base(t) + np.zeros(len(t))
        if not log_h.max() < np.inf:
            wrong = t[~(log_h < np.inf)][0]
            raise ValueError(f"log_base must be a number or -inf, and at t = {wrong:g} it is not.")
        return t, log_h

    def _log_total(self, theta: FloatArray) -> FloatArray:
        everything = np.full(len(theta), np.inf)
        return self._log_sum(-everything, everything, theta)

    def log_mass(self, low: FloatArray, high: FloatArray, theta: FloatArray) -> FloatArray:
        return self._log_sum(low, high, theta) - self._log_total(theta)

    def _log_sum(self, low: FloatArray, high: FloatArray, theta: FloatArray) -> FloatArray:
        from psi_edu.solvers.tilts import fill_sums

        (t, log_h), sums = self._table, np.empty(len(theta))
        first, last = t.searchsorted([low, high], side="right")
        origin = np.where(theta > 0, len(t) - 1, 0)  # as in `_tilt`
        fill_sums(log_h, np.array([first, last, origin, theta], float), sums)
        return sums

    def answers(self, selection: SelectionFunction, y: float, level: float, null: float) -> Answers:
        """The estimate, its standard error, the confidence set and the p-value, after selection.

        Selection only turns h(t) into h(t) p(t), which leaves an exponential family. Its tails and
        its mean rise with θ, so each answer is the one root of an equation and needs no search.
        """
        from psi_edu.solvers.tilts import exact_inference

        t, log_h = self._table
        log_w, place = log_h + Kernel(self, selection).log_p(t, log_h), int(t.searchsorted(y))
        if place == len(t) or t[place] != y or log_w[place] == -np.inf:
            raise ValueError(f"y = {y:g} is impossible at every θ in {self!r}.")
        estimate, error, low, high, p_value = exact_inference(
            log_w - log_w[place], place, (1 - float(level)) / 2, null
        )
        return estimate, error, IntervalUnion([(low, high)]), p_value
