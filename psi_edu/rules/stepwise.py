"""Adding and removing one term at a time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray
from psi_edu.checks import check_choice, check_count, check_flag
from psi_edu.design import Design, Predictors, Term
from psi_edu.progress import Tick, counter
from psi_edu.rules.base import Rule
from psi_edu.rules.candidates import (
    Candidates,
    charge,
    check_criterion,
    columns_for,
    cp_variance,
    find_candidates,
    fit_likelihood,
    independent,
    left_out,
    name_tuple,
    null_coefficients,
)
from psi_edu.rules.events import Event, Untraceable
from psi_edu.rules.steps import StepsFit

if TYPE_CHECKING:
    from psi_edu.rules.base import Fit
    from psi_edu.solvers.moves import Menu
    from psi_edu.solvers.stepwise import Criterion


class Plan(NamedTuple):
    """The terms, the moves open among them, how to score a model, and notes on columns left out."""

    terms: tuple[Term, ...]
    menu: Menu
    criterion: Criterion
    notes: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Stepwise(Rule):
    r"""Make the single best move, a term in or a term out, until no move lowers a criterion.

    For a model with k coefficients and maximised likelihood L,

    .. math:: AIC = -2 \log L + 2k, \qquad BIC = -2 \log L + k \log n, \qquad
        C_p = RSS / \sigma^2 + 2k - n.

    An interaction is in the model only while its main effects are. A column that is constant, or
    collinear with the model, does not enter and is not counted. A tie goes to the earlier term.
    With a Gaussian response the search can be traced, so `psi_edu.infer.conditional` is exact
    after it, its stopping included. Sums of squares are updated, not recomputed, so residuals
    under a millionth of the response's spread are too small for the criterion to judge.

    Parameters
    ----------
    criterion : {"aic", "bic", "cp", None}
        None makes `max_steps` moves, each the one that leaves the least deviance.
    direction : {"forward", "backward", "both"}
        Whether terms may enter, leave, or do either.
    start : {"empty", "full"}, optional
        Where a search in both directions begins; by default, empty.
    max_steps : int, optional
        The most moves to make. It is required when the full model would fit every row.
    keep : sequence of str
        Terms or columns that are in every model, with the main effects that they contain.
    group_factors : bool
        Whether a factor's columns move as one term.
    penalty : float, optional
        The charge for each coefficient, in place of 2 or log n.
    sigma : float, optional
        The noise level in Cp. By default it is estimated from the full model.
    progress : bool
        Show a bar once the search has taken two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Stepwise("aic"), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> sel.history().round(2)  # doctest: +NORMALIZE_WHITESPACE
           move  columns      rss     aic
    step
    0     start        0  1126.05  208.76
    1       +wt        1   278.32  166.03
    2      +cyl        2   191.17  156.01
    3       +hp        3   176.62  155.48
    """

    criterion: str | None = "aic"
    direction: str = "forward"
    _: KW_ONLY
    start: str | None = None
    max_steps: int | None = None
    keep: Iterable[Hashable] = ()
    group_factors: bool = True
    penalty: float | None = None
    sigma: float | None = None
    progress: bool = True

    is_random = False

    def __post_init__(self) -> None:
        check_criterion(self.criterion, self.penalty, self.sigma)
        check_choice(self.direction, "direction", ("forward", "backward", "both"))
        check_flag(self.group_factors, "group_factors")
        check_choice(self.start, "start", ("empty", "full", None))
        object.__setattr__(self, "keep", name_tuple(self.keep))
        if (self.direction, self.start) in (("forward", "full"), ("backward", "empty")):
            raise ValueError(
                f"A {self.direction} search has no move from start={self.start!r}. "
                "Leave start out, or use direction='both'."
            )
        if self.max_steps is not None:
            check_count(self.max_steps, "max_steps")
        elif self.criterion is None:
            raise ValueError("With criterion=None nothing stops the search: give max_steps.")
        if self.criterion is None and self.direction == "both":
            raise ValueError("direction='both' needs a criterion to weigh adding against removing.")

    @property
    def starts_full(self) -> bool:
        """Whether the search begins with every term in the model."""
        return self.direction == "backward" or self.start == "full"

    def fit(self, design: Design, rng: np.random.Generator) -> StepsFit:
        from psi_edu.solvers.interrupts import finish
        from psi_edu.solvers.stepwise import run

        plan = self.plan(design)
        if design.gaussian:
            y = design.centered
            search = run(plan.menu, plan.criterion, design.scores, y.dot(y) / len(y))
            with counter("stepping", progress=self.progress) as tick:
                inside, log = finish(search, tick)
        else:
            with counter("fitting models", progress=self.progress) as tick:
                inside, log = _search_likelihood(design, plan.menu, plan.criterion, tick)
        active = inside.nonzero()[0]
        return StepsFit(active=active, notes=plan.notes, rule=self, terms=plan.terms, log=log)

    def event(self, design: Design, fit: Fit, on: str) -> Event:
        from psi_edu.rules.stepwise_event import stepwise_event

        if not design.gaussian:
            raise Untraceable(f"{self!r} can be traced only with a Gaussian response.")
        assert isinstance(fit, StepsFit)
        return stepwise_event(self, design, fit, on)

    def size_bound(self, design: Design) -> int | None:
        if self.starts_full or self.max_steps is None:
            return None
        candidates = find_candidates(design.predictors, self.keep, self.group_factors)
        return candidates.most_columns(self.max_steps)

    def plan(self, design: Design) -> Plan:
        """The search as the solver takes it. Only Cp's σ depends on the response."""
        plan = design.predictors.remember(self, lambda: self._plan(design.predictors))
        if self.criterion != "cp":
            return plan
        rate, (variance, df) = plan.criterion.rate, cp_variance(design, self.sigma)
        price_rate = 0.0 if df is None else rate * len(design.y) / df
        cp = plan.criterion._replace(rate=0.0, price=rate * variance, price_rate=price_rate)
        return plan._replace(criterion=cp)

    def _plan(self, predictors: Predictors) -> Plan:
        from psi_edu.solvers.moves import Menu
        from psi_edu.solvers.stepwise import Criterion

        candidates = find_candidates(predictors, self.keep, self.group_factors)
        room = candidates.most_columns(None if self.starts_full else self.max_steps)
        self._refuse_saturation(predictors, candidates, room)
        start, notes = candidates.kept, candidates.notes
        if self.starts_full:
            # Larger terms go first, so that of two nested factors the finer one stays whole.
            terms = sorted(candidates.terms, key=lambda t: (len(t.parents), -len(t.columns)))
            order = [*np.flatnonzero(start).tolist(), *(j for t in terms for j in t.columns)]
            start = independent(predictors, order)
            notes = left_out(predictors, ~start)
        # Every move lowers the criterion, so no model recurs: this only sizes an array.
        ample = len(candidates.terms) * (100 if self.direction == "both" else 1)
        menu = Menu(
            columns_for(predictors, room),
            *candidates.packed,
            start,
            self.direction != "backward",
            self.direction != "forward",
            int(min(self.max_steps or ample, ample)),
            room,
        )
        rate = charge(self.criterion, self.penalty, predictors.n) / predictors.n
        criterion = Criterion(rate, 0.0, 0.0, self.criterion is not None)
        return Plan(candidates.terms, menu, criterion, notes)

    def _refuse_saturation(self, predictors: Predictors, candidates: Candidates, room: int) -> None:
        most = predictors.n - predictors.intercept - 1
        if room <= most:
            return
        steps = sum(candidates.most_columns(count) <= most for count in range(1, most + 1))
        mend = "Search forward with" if self.starts_full else "Give the rule"
        raise ValueError(
            f"{self!r} could reach a model of {room} columns, which would fit all {predictors.n} "
            "rows exactly. "
            + (f"{mend} max_steps, at most {steps}." if steps else "No max_steps is small enough.")
        )


def _search_likelihood(
    design: Design, menu: Menu, criterion: Criterion, tick: Tick
) -> tuple[BoolArray, FloatArray]:
    """The search for a logistic or Poisson response, in which each move needs a fit of its own."""
    from psi_edu.solvers.basis import become, empty_basis
    from psi_edu.solvers.interrupts import interruptible
    from psi_edu.solvers.moves import survey
    from psi_edu.solvers.stepwise import HANDICAP

    n, inside = len(design.y), menu.start.copy()
    basis = empty_basis(menu.columns, np.zeros((2, len(inside))), menu.room)
    flips, log = np.zeros(len(inside), bool), []
    deviance, coef = fit_likelihood(design, inside, null_coefficients(design))
    for _ in range(menu.max_steps):
        if np.isnan(coef).any():
            break
        interruptible(become)(basis, inside)
        growth = survey(menu, basis, flips)[0]
        best, lowest = None, deviance if criterion.stops else np.inf
        for term in np.flatnonzero(growth):
            columns, model = menu.members[menu.bounds[term] : menu.bounds[term + 1]], inside.copy()
            model[columns] ^= flips[columns]
            trial = fit_likelihood(design, model, coef)
            tick(1)
            value = trial[0] + n * criterion.rate * growth[term]
            if value + HANDICAP * deviance < lowest:
                best, lowest = (term, model, trial), value
        if best is None:
            break
        log.append((deviance / n, best[0], growth[best[0]]))
        _, inside, (deviance, coef) = best
    if np.isnan(coef).any():
        design.refit(np.flatnonzero(inside))  # raises, and names the columns that separate
    return inside, np.array(log, float).reshape(-1, 3)
