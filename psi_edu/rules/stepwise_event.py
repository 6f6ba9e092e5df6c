"""The responses for which a stepwise search ends as it did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.design import Design
from psi_edu.pivots import IntervalUnion
from psi_edu.rules.events import CurveTracer, Line, SearchEvent
from psi_edu.rules.steps import StepsFit
from psi_edu.solvers.moves import Menu
from psi_edu.solvers.stepwise import Criterion, Goal, new_memory, trace

if TYPE_CHECKING:
    from psi_edu.rules.stepwise import Stepwise

_MEMORY = 2**20  # options remembered on one line: 50 MB
_STRAIGHT, _WHOLE_LINE = np.zeros((1, 2)), np.array([[-np.inf, np.inf]])


@dataclass(frozen=True, eq=False, kw_only=True)
class StepwiseEvent(SearchEvent):
    """The search reaches the `goal`: an intersection of quadratic inequalities for each route."""

    menu: Menu
    criterion: Criterion
    goal: Goal

    def trace(self, line: Line) -> IntervalUnion:
        return IntervalUnion(self._tracer(line)(_STRAIGHT, _WHOLE_LINE)[:, 1:])

    def curves(self, line: Line) -> CurveTracer:
        tracer, square = self._tracer(line), np.mean(line.direction**2)
        return lambda t, windows: tracer(-square * np.column_stack((2 * t, 1 + 0 * t)), windows)

    def beginning(self, steps: int, model: IntArray) -> StepwiseEvent:
        """The event of the first moves alone, with their signs, which lead to `model`."""
        inside = np.zeros(len(self.goal.inside), bool)
        inside[model] = True
        return replace(
            self,
            groups=tuple(group for group in self.groups if inside[group[1][0]]),
            menu=self.menu._replace(max_steps=steps),
            goal=Goal(inside, self.goal.route[:steps], True),
        )

    def _tracer(self, line: Line) -> Callable[[FloatArray, FloatArray], FloatArray]:
        y, d, menu = line.design.centered, line.direction, self.menu
        scores = np.array([line.design.scores, line.score_rate])
        total = np.array([y.dot(y), 2 * y.dot(d), d.dot(d)]) / len(y)
        terms = len(menu.bounds) - 1
        met = len(self.goal.route) + 1 if self.goal.same_route else 4 * (menu.room + 1) ** 2
        slots = min(_MEMORY // (terms + 1), 16 * met)  # so that few models share a slot
        memory = new_memory(1 << max(slots.bit_length() - 1, 0), terms, len(menu.start))
        return lambda *curves: trace(
            menu, self.criterion, scores, total, memory, self.goal, *curves
        )


def stepwise_event(rule: Stepwise, design: Design, fit: StepsFit, on: str) -> StepwiseEvent:
    """The same model by any route ("model"), or the same moves with the same signs ("signs")."""
    (_, menu, criterion, _), inside = rule.plan(design), np.zeros(design.predictors.p, bool)
    inside[fit.active] = True
    y = design.centered
    if criterion.rate and design.predictors.projection(fit.active).fit(y)[1] < 1e-13 * y.dot(y):
        raise ValueError(
            f"The selected model fits {design.response!r} so nearly exactly that rounding decided "
            "where the search stopped. Remove any predictor that was computed from the response, "
            "or select with criterion='cp'."
        )
    factors = [(term.name, np.array(term.columns)) for term in fit.terms if len(term.columns) > 1]
    description = (
        "the search ending at this model, by any route."
        if on == "model"
        else "the search making these moves in this order, each column entering with its sign."
    )
    return StepwiseEvent(
        description=description,
        through_scores=not (criterion.rate or criterion.price_rate),
        groups=tuple((name, j[inside[j]]) for name, j in factors if inside[j].sum() > 1),
        menu=menu,
        criterion=criterion,
        goal=Goal(inside, fit.route, on == "signs"),
    )
