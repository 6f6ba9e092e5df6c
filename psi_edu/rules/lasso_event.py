"""The responses for which the lasso, at a fixed penalty, selects a given model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray
from psi_edu.design import Design
from psi_edu.pivots import IntervalUnion, Polyhedron
from psi_edu.pivots.polyhedron import drop_rounding, slice_limits
from psi_edu.progress import batches
from psi_edu.rules.events import Event, Line


def kkt_slack(
    scores: FloatArray,
    signs: FloatArray,
    penalty: FloatArray,
    active: BoolArray,
    inverse: FloatArray,
    cross: FloatArray,
) -> FloatArray:
    """How much room the lasso's KKT conditions leave, for a guess of its model and signs.

    The guess is right exactly when no entry is negative. `scores` is ``Z.T @ y / n``, `inverse`
    is the inverse of the active columns' Gram matrix, and `cross` is the block of the Gram matrix
    between active and inactive columns. Leading axes of `scores` or `signs` broadcast.
    """
    coef = (scores[..., active] - penalty[active] * signs) @ inverse
    correlation = scores[..., ~active] - coef @ cross
    keeps_its_sign = signs * coef
    stays_out = [penalty[~active] - correlation, penalty[~active] + correlation]
    return np.concatenate([keeps_its_sign, *stays_out], axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class LassoEvent(Event):
    """The lasso or elastic net keeps the `active` columns: with these signs, or with any.

    `l1` and `l2` weigh |b| and b²/2 for each standardised column. An unpenalised column is free
    to change sign, so its entry in `signs` is 0.
    """

    design: Design
    active: BoolArray
    signs: FloatArray
    l1: FloatArray
    l2: FloatArray
    any_signs: bool

    @classmethod
    def observed(
        cls, design: Design, slopes: FloatArray, l1: FloatArray, l2: FloatArray, on: str
    ) -> LassoEvent:
        """The event of a fit with these slopes; `on` is "model" or "signs"."""
        active = (slopes != 0) | ((l1 == 0) & ~design.predictors.constant)
        what = "these columns" if on == "model" else "these columns with these signs"
        return cls(
            description=f"the penalty selecting {what}.",
            approximation=_RIDGE_SCALE if l2.any() else None,
            design=design,
            active=active,
            signs=np.sign(slopes * l1)[active],
            l1=l1,
            l2=l2,
            any_signs=on == "model",
        )

    @cached_property
    def _blocks(self) -> tuple[FloatArray, FloatArray]:
        predictors, model = self.design.predictors, np.flatnonzero(self.active)
        if 4 * len(model) > predictors.p:  # a copy of so many columns would be too large
            gram = predictors.gram[model]
        else:
            gram = predictors.Z[:, model].T @ predictors.Z / predictors.n
        if self.l2.any():
            inverse = np.linalg.inv(gram[:, model] + np.diag(self.l2[model])).astype(float)
        else:
            inverse = predictors.n * predictors.projection(model).inverse
        return inverse, gram[:, ~self.active]

    def _slack(self, scores: FloatArray, signs: FloatArray, penalty: FloatArray) -> FloatArray:
        return kkt_slack(scores, signs, penalty, self.active, *self._blocks)

    def polyhedron(self) -> Polyhedron:
        # The slack is b - A y: the penalty alone gives b, and the scores alone give -A y.
        predictors, nothing = self.design.predictors, np.zeros_like(self.l1)
        b = self._slack(nothing, self.signs, self.l1)
        A = -self._slack(predictors.Z / predictors.n, self.signs, nothing).T
        return Polyhedron(A, b)

    def trace(self, line: Line) -> IntervalUnion:
        return self._trace_together([line])[0]

    def trace_all(self, lines: Sequence[Line], *, progress: bool = True) -> list[IntervalUnion]:
        # Each line is a row of one matrix product. A batch bounds the memory, and the work.
        k, p, n = len(self.signs), len(self.l1), len(self.design.y)
        batch = 1 + 100_000 // (n + p + self.any_signs * k * (k + p))
        groups = batches(lines, batch, "tracing", progress=progress)
        return [found for some in groups for found in self._trace_together(some)]

    def _trace_together(self, lines: Sequence[Line]) -> list[IntervalUnion]:
        Z = self.design.predictors.Z
        score_rates = np.array([line.direction for line in lines]) @ Z / len(Z)
        signs, counts = self.signs[None], [1] * len(lines)
        if self.any_signs:
            patterns = [self._signs_along(score_rate) for score_rate in score_rates]
            signs, counts = np.vstack(patterns), [len(some) for some in patterns]
            score_rates = score_rates.repeat(counts, axis=0)
        slack = self._slack(self.design.scores, signs, self.l1)
        rate = self._slack(-score_rates, signs, np.zeros_like(self.l1))
        low, high = _room(slack, rate, np.abs(score_rates).max(axis=1), self.l1.max())
        return [
            IntervalUnion.between(low[first:last], high[first:last])
            for first, last in pairwise(accumulate(counts, initial=0))
        ]

    def _signs_along(self, score_rate: FloatArray) -> FloatArray:
        """Every pattern of signs with which the model can be selected along a line.

        Where the lasso selects the model, the lasso on the model's columns alone has the same
        solution. Following that smaller problem visits each such pattern, and few others.
        """
        from psi_edu.solvers.homotopy import full_sign_patterns

        inverse, penalty = self._blocks[0], self.l1[self.active]
        coef = inverse @ (self.design.scores[self.active] - penalty * self.signs)
        rate = inverse @ score_rate[self.active]
        ways = [
            full_sign_patterns(inverse, coef, way, self.signs, penalty) for way in (rate, -rate)
        ]
        return np.vstack((ways[0], ways[1][1:]))


def _room(
    slack: FloatArray, rate: FloatArray, speed: FloatArray, penalty: float
) -> tuple[FloatArray, FloatArray]:
    """The interval of z on which ``z * rate <= slack``, for each row, with rounding forgiven.

    `speed` and `penalty` are the sizes of the terms that made `rate` and `slack`.
    """
    sizes = np.abs(rate)
    speed = np.maximum(speed, sizes.max(axis=1))[:, None]
    # Most faces are parallel to every line, as a model's own slopes move no other correlation.
    near = drop_rounding(sizes.max(axis=0), speed.min()).astype(bool) | (slack < 0).any(axis=0)
    slack, rate = slack[:, near], drop_rounding(rate[:, near], speed)
    # A column that is tied with the penalty all along the line is not in the way.
    return slice_limits(np.where((rate == 0) & (np.abs(slack) <= 1e-9 * penalty), 0, slack), rate)


_RIDGE_SCALE = (
    "The ridge part of the penalty is scaled by the standard deviation of the response, which is "
    "held at its observed value."
)
