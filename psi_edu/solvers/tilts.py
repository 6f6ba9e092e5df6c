"""Sums over a finite exponential family, and the equations of exact inference in it.

Outcome k = 0, 1, ... has a probability in proportion to ``exp(log_w[k] + θ k)``.
"""

import math

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.solvers.compiling import compiled_in_order, inner_in_order
from psi_edu.solvers.interrupts import heed_interrupt, interruptible
from psi_edu.solvers.roots import SEARCH, advance, begin, straightened

_NEGLIGIBLE = 70.0  # terms this far below the largest log cannot matter, even when weighted by k²


@inner_in_order
def _log_sum(log_w: FloatArray, span: tuple[int, int], y: int, theta: float, power: int) -> float:
    """The log of the sum of ``|k - y|**power * exp(log_w[k] + θ (k - y))`` over a span of k."""
    heed_interrupt()
    peak, total = -math.inf, 0.0
    for k in range(*span):
        peak = max(peak, log_w[k] + theta * (k - y))
    for k in range(*span):
        height = log_w[k] + theta * (k - y) - peak
        if height > -_NEGLIGIBLE:
            total += float(abs(k - y)) ** power * math.exp(height)
    return float(peak + np.log(total))


@interruptible
@compiled_in_order
def fill_sums(log_w: FloatArray, ranges: FloatArray, sums: FloatArray) -> None:
    """The log sum for each column (first k, last k + 1, y, θ) of `ranges`."""
    for i in range(len(sums)):
        span = int(ranges[0, i]), int(ranges[1, i])
        sums[i] = _log_sum(log_w, span, int(ranges[2, i]), ranges[3, i], 0)


@inner_in_order
def _balance(log_w: FloatArray, y: int, cut: int, power: int, log_odds: float) -> float:
    """The θ at which the sum from `cut` on has these log odds against the sum before it."""
    search = np.empty(1, SEARCH)[0]
    begin(search, 0.0, -math.inf, math.inf)
    # Outcome y has no weight once the power is 1, so it must not set the scale of a sum.
    before, after = (0, cut), (cut + power, len(log_w))
    while not search.solved:
        below = _log_sum(log_w, before, y, search.x, power)
        above = _log_sum(log_w, after, y, search.x, power)
        if not math.isfinite(above - below):  # a side is empty, and no θ can fill it
            return below - above
        advance(search, straightened(above - below) - straightened(log_odds))
    return float(search.x)


@interruptible
@compiled_in_order
def exact_inference(log_w: FloatArray, y: int, tail: float, null: float) -> tuple[float, ...]:
    """The estimate, its standard error, both limits and the p-value, on seeing outcome y."""
    size, log_odds = len(log_w), math.log(tail / (1 - tail))
    low = _balance(log_w, y, y, 0, log_odds)  # P(K >= y) is the tail
    high = _balance(log_w, y, y + 1, 0, -log_odds)  # P(K <= y) is the tail
    estimate = _balance(log_w, y, y, 1, 0.0)  # E(K - y) is 0
    error = math.nan
    if math.isfinite(estimate):  # the information is the variance of K
        whole = _log_sum(log_w, (0, size), y, estimate, 0)
        below = _log_sum(log_w, (0, y), y, estimate, 2)
        above = _log_sum(log_w, (y + 1, size), y, estimate, 2)
        error = math.exp((whole - np.logaddexp(below, above)) / 2)
    smaller = min(_log_sum(log_w, (0, y + 1), y, null, 0), _log_sum(log_w, (y, size), y, null, 0))
    p_value = math.exp(math.log(2) + smaller - _log_sum(log_w, (0, size), y, null, 0))
    return estimate, error, low, high, min(p_value, 1.0)
