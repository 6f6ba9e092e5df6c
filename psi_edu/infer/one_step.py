"""A logistic or Poisson lasso, seen as the Gaussian lasso that it resembles near its solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.design import Design, Predictors
from psi_edu.design.summary import Summary
from psi_edu.infer.refit import linear_predictor
from psi_edu.pivots import IntervalUnion
from psi_edu.rules.base import Fit
from psi_edu.rules.cross_validation import CV
from psi_edu.rules.events import Event, Line, Untraceable
from psi_edu.rules.penalized import ElasticNet, Lasso
from psi_edu.rules.penalized_fit import PenalizedFit
from psi_edu.selection import Selection


def working_problem(design: Design, fit: Fit) -> tuple[Design, FloatArray]:
    r"""The least-squares problem of one Newton step from a fit, and its row multipliers.

    With linear predictor η, mean μ and variance w at that fit, the working response is
    :math:`\sqrt w\,(\eta + (y - \mu)/w)` and the columns are :math:`\sqrt w\,x_j`. Its noise is
    about N(0, 1).
    """
    predictors = design.predictors
    eta = linear_predictor(design, *fit.coefficients(design))
    mean = design.family.mean(eta)
    weights = np.maximum(design.family.variance(mean), np.finfo(float).eps)
    roots, response = np.sqrt(weights), eta + (design.y - mean) / weights
    shares = weights / weights.sum() * predictors.intercept  # the constant takes weighted means
    X = np.subtract(predictors.Z, shares @ predictors.Z, order="F")
    X *= roots[:, None]
    X *= predictors.scale
    working = Predictors.adopt(X, Summary.of(X, False), predictors.columns, predictors.terms, False)
    return Design(working, roots * (response - shares @ response)), roots


def linearized_event(sel: Selection, on: str) -> tuple[Selection, Event]:
    """A Gaussian problem whose least-squares slopes are the estimates, and the event in it.

    The Gaussian lasso on the working problem at the penalised fit has that same solution, and
    its least-squares slopes are Taylor and Tibshirani's one-step estimates. With ``on="signs"``
    this is their method. But one step does not undo heavy shrinkage, and the intervals then miss
    most of the time. So with ``on="model"`` the estimates are those of the converged refit. The
    two agree wherever the one-step theory holds.
    """
    rule, design, fit = sel.rule, sel.design, sel.fit
    if not isinstance(rule, (Lasso, ElasticNet)) or isinstance(rule.lam, CV):
        raise Untraceable(
            f"With a {design.family.name} response, only the lasso or elastic net at a fixed λ "
            f"can be traced, not {rule!r}."
        )
    assert isinstance(fit, PenalizedFit)
    at_lasso, lasso_roots = working_problem(design, fit)
    # The penalty is the same function of the slopes, but the columns have new scales.
    ratio = design.predictors.scale / at_lasso.predictors.scale
    rescaled = replace(fit, l1=fit.l1 * ratio, l2=fit.l2 * ratio**2)
    event = rule.event(at_lasso, rescaled, on)
    if on == "signs":
        return Selection(rule, at_lasso, rescaled), replace(event, approximation=_ONE_STEP)
    at_refit, refit_roots = working_problem(design, Fit(active=fit.active))
    return Selection(rule, at_refit, fit), _Reweighted(
        description=event.description,
        inner=event,
        design=at_lasso,
        multipliers=refit_roots / lasso_roots,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Reweighted(Event):
    """An event of the working problem `design`, met by lines of one with other weights.

    The lasso sees the response only through Xᵀy. Multiplying a direction by the ratio of the two
    problems' row multipliers gives the direction that changes Xᵀy in the same way.
    """

    inner: Event
    design: Design
    multipliers: FloatArray

    def trace(self, line: Line) -> IntervalUnion:
        return self.trace_all([line], progress=False)[0]

    def trace_all(self, lines: Sequence[Line], *, progress: bool = True) -> list[IntervalUnion]:
        moved = [Line(self.design, self.multipliers * line.direction) for line in lines]
        return self.inner.trace_all(moved, progress=progress)


_ONE_STEP = (
    "These are one-step estimates, which stay biased towards 0 when the penalty shrinks a strong "
    'effect. The default, on="model", uses the converged refit and is safe there.'
)
