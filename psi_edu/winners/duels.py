"""A leading count against one rival at a time, given that it leads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaln, ndtri, ndtri_exp

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.pivots.roots import solve_increasing
from psi_edu.winners.binomial import log_upper_tail


def log_fair_tail(ahead: FloatArray, behind: FloatArray) -> FloatArray:
    """The log of P(Bin(ahead + behind, 1/2) >= ahead), for `ahead` above 0."""
    return log_upper_tail(np.maximum(ahead, 1), np.maximum(ahead + behind, 1), np.zeros(1))


def two_sided_binomial(ahead: FloatArray, behind: FloatArray) -> FloatArray:
    """The p-value min{1, 2 P(Bin(ahead + behind, 1/2) >= ahead)} of the ordinary two-sided test."""
    return np.where(ahead > behind + 1, np.exp(np.log(2) + log_fair_tail(ahead, behind)), 1.0)


def ratio_bound(ahead: FloatArray, behind: FloatArray, tail: float) -> FloatArray:
    """The exact lower bound, at the error rate `tail`, on a ratio of shares named in advance."""
    share = np.where(ahead > 0, betaincinv(ahead, behind + 1, tail), 0)
    return np.asarray(share / (1 - share))


@dataclass(frozen=True, eq=False)
class Duels:
    r"""A leader's count against each rival's, with every other count held fixed.

    The two share `total` votes, and the leader's part is binomial with the odds
    :math:`\pi_i/\pi_j`. Having been selected, it is known to be at least `floor`. With exactly
    that many it may have been in a tie, which it wins with the chance `luck`.
    """

    count: FloatArray
    total: FloatArray
    floor: FloatArray
    luck: FloatArray

    @classmethod
    def of(cls, count: float, allies: FloatArray, rivals: FloatArray) -> Duels:
        """The duels of a selected `count`; `allies` are the other selected counts."""
        total, weakest = count + rivals, allies.min(initial=np.inf)
        # The best of the other rivals is the best rival, except in that one's own duel.
        ranked = np.sort(np.append(rivals, -np.inf))
        bystander = np.where(rivals == ranked[-1], ranked[-2], ranked[-1])
        floor = np.maximum.reduce([np.ceil(total / 2), bystander, total - weakest])
        # The last places are drawn by lot among those level with the cut. Other counts may be
        # level there whatever this duel does, and the floor adds this duel's own.
        cut = np.minimum(floor, weakest)
        inside = (weakest == cut) * (allies == weakest).sum()
        outside = ranked.searchsorted(cut, "right") - ranked.searchsorted(cut) - (rivals == cut)
        at_floor = _log_draws(inside + (floor == cut), outside + (total - floor == cut))
        luck = np.exp(_log_draws(inside, outside) - at_floor)
        return cls(np.full(len(total), count), total, floor, luck)

    def log_p_values(self, log_ratio: ArrayLike, rows: IntArray) -> FloatArray:
        """The log chance of a count this high, given selection, if the shares have this ratio."""
        count, floor, luck = self.count[rows], self.floor[rows], self.luck[rows]
        at_least = np.array([count, floor, floor + 1])
        seen, tied, clear = log_upper_tail(at_least, self.total[rows], np.asarray(log_ratio, float))
        selected = tied + np.log(luck + (1 - luck) * np.exp(clear - tied))
        return np.asarray(np.minimum(seen - selected, 0))

    def p_values(self) -> FloatArray:
        """For each rival, the p-value of the hypothesis that its share is at least the leader's."""
        p_values, rows = np.ones(len(self.total)), np.flatnonzero(self.count > self.floor)
        p_values[rows] = np.exp(self.log_p_values(0.0, rows))
        return p_values

    def lower_bound(self, alpha: float) -> float:
        """The largest ratio to the best rival that every duel rejects at the error rate `alpha`."""
        if (self.count <= self.floor).any():
            return 0.0
        distinct = np.unique(self.total, return_index=True)[1]
        ahead, behind = self.count[distinct], (self.total - self.count)[distinct] + 0.5
        centre, spread = np.log(ahead / behind), np.sqrt(1 / ahead + 1 / behind)

        def excess(u: FloatArray, rows: IntArray) -> FloatArray:
            log_p = self.log_p_values(centre[rows] + u * spread[rows], distinct[rows])
            return np.asarray(ndtri_exp(log_p) - ndtri(alpha))

        u = solve_increasing(excess, np.full(len(distinct), ndtri(alpha)))
        return float(np.exp(centre + u * spread).min())


def _log_draws(places: IntArray, losers: IntArray) -> FloatArray:
    """The log of the number of ways to draw these places by lot."""
    return np.asarray(gammaln(places + losers + 1) - gammaln(places + 1) - gammaln(losers + 1))
