"""One canonical parameter of an exponential family, given the nuisance statistic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_count, check_shape
from psi_edu.design.values import as_array
from psi_edu.results import Inference
from psi_edu.theory.mixed import is_joint, label
from psi_edu.theory.model import SelectiveModel
from psi_edu.theory.quadrature import log_sum_by_row
from psi_edu.theory.selection_functions import (
    SelectionFunction,
    Significant,
    Weight,
    as_number,
)
from psi_edu.theory.statistic import StatisticLaw, finite_law
from psi_edu.theory.tilted import Tilted, TiltedCounts

_MOST_OUTCOMES = 2_000_000


class ExponentialModel:
    r"""A selected canonical parameter ψ, beside a nuisance parameter χ.

    .. math:: f(t, a; \psi, \chi) \propto h(t, a)\, e^{\psi t + \chi a}

    Given A = a, the law of T is free of χ before and after selection, so dividing by φ(ψ; a) gives
    inference that is valid for every χ. The joint divisor φ(ψ, χ) needs χ to be known.

    Parameters
    ----------
    log_base : callable
        ``log_base(t, a)`` is log h for an array of t.
    support : callable
        ``support(a)`` is the least and the greatest t, both finite. If the law of T given a is
        unbounded, as in a normal model, pass that law to `SelectiveModel` directly.
    selection : callable, or selection function, optional
        ``p(t, a)``; or a rule on t alone; or `Significant`, which tests given a.
    discrete : bool
        Whether T takes whole numbers or is continuous.
    totals : array_like, optional
        Every value that A can take. Only the joint divisor and `statistic` need them.

    Examples
    --------
    Two Poisson counts, 9 and 1, noticed because the first is the larger; ψ is the log rate ratio.

    >>> from scipy.special import gammaln
    >>> rates = ExponentialModel(
    ...     lambda t, a: -gammaln(t + 1) - gammaln(a - t + 1),
    ...     lambda a: (0, a),
    ...     lambda t, a: t > a - t,
    ... )
    >>> print(f"{rates.infer(9, 10).p_value[0]:.4f}")
    0.0570
    """

    def __init__(
        self,
        log_base: Callable[[FloatArray, Any], Any],
        support: Callable[[Any], tuple[float, float]],
        selection: Any = None,
        *,
        discrete: bool = True,
        totals: ArrayLike | None = None,
    ) -> None:
        if not (callable(log_base) and callable(support)):
            raise ValueError("log_base must be a function of (t, a), and support a function of a.")
        self.log_base, self.support, self.selection = log_base, support, selection
        self.discrete = discrete
        self.totals = None if totals is None else as_array(totals, "totals").ravel()

    def given(
        self, a: Any, *, divisor: str = "conditional", nuisance: float | None = None
    ) -> SelectiveModel:
        """The selective model for T: given A = a, or with A averaged out at χ = `nuisance`."""
        if is_joint(divisor) != (nuisance is not None):
            raise ValueError("nuisance, the known χ, goes with divisor='joint' and only with it.")
        if nuisance is not None:
            return self._joint(as_number(nuisance, "nuisance"))
        low, high = self.support(a)
        if not -np.inf < low <= high < np.inf or (self.totals is not None and a not in self.totals):
            raise ValueError(f"a = {a} is not a possible value with a finite support for T.")
        if self.discrete and high - low > _MOST_OUTCOMES:
            raise ValueError(
                f"T has over {_MOST_OUTCOMES:,} values; use a NormalMean approximation."
            )
        kind = TiltedCounts if self.discrete else Tilted
        family = kind(lambda t: self.log_base(t, a), low, high)
        rule = self.selection
        if callable(rule) and not isinstance(rule, (SelectionFunction, Significant)):
            return SelectiveModel(family, lambda t: rule(t, a))
        return SelectiveModel(family, rule)

    def infer(
        self,
        t: float,
        a: Any,
        *,
        divisor: str = "conditional",
        nuisance: float | None = None,
        level: float = 0.95,
        null: float = 0.0,
    ) -> Inference:
        """Inference on ψ, which the result calls θ, from the selected pair (t, a)."""
        model = self.given(a, divisor=divisor, nuisance=nuisance)
        result = label(model.infer(t, level=level, null=null), divisor, f"A = {a}")
        if nuisance is None:
            return result
        self.given(a).observed(t)  # the joint model has not seen whether this a allows this t
        assumed = f"The promise holds only if χ = {nuisance:.4g}."
        return replace(result, notes=(*result.notes, assumed))

    def naive(self, t: float, a: Any, *, level: float = 0.95, null: float = 0.0) -> Inference:
        """Inference given A = a, with the selection ignored."""
        return self.given(a).naive(t, level=level, null=null)

    def statistic(self, *, psi: ArrayLike, chi: ArrayLike, selected: bool = False) -> StatisticLaw:
        """The law of A on a grid of parameters, before or after selection, for the checks."""
        t, a, log_h, log_p = self._outcomes()
        return finite_law(
            np.column_stack((t, a)),
            lambda _, psi, chi: log_h + psi * t + chi * a,
            lambda _: a,
            psi=psi,
            chi=chi,
            selection=(lambda _: np.exp(log_p)) if selected else None,
        )

    def _outcomes(self) -> FloatArray:
        """Every possible t and a, with log h and log p there."""
        if self.totals is None or not self.discrete:
            raise ValueError("This needs a discrete model, and totals= to list the values of A.")
        ranges = np.array([self.support(a) for a in self.totals])
        if (np.diff(ranges) + 1).sum() > _MOST_OUTCOMES:
            raise ValueError(
                f"This would list over {_MOST_OUTCOMES:,} outcomes. Use divisor='conditional'."
            )
        blocks = []
        for a, (low, high) in zip(self.totals, ranges, strict=True):
            t = np.arange(low, high + 1.0)
            columns = t, a, self.log_base(t, a), self.given(a).selection.log(t)
            blocks.append(np.broadcast_arrays(*columns))
        return np.hstack(blocks)

    def _joint(self, chi: float) -> SelectiveModel:
        t, a, log_h, log_p = self._outcomes()
        low, place = t.min(), (t - t.min()).astype(np.intp)
        base, kept = (
            log_sum_by_row(log_h + chi * a + extra, place, place.max() + 1) for extra in (0, log_p)
        )

        def look_up(table: FloatArray, t: FloatArray) -> FloatArray:
            return np.asarray(table.take((t - low).astype(int), mode="clip"))

        family = TiltedCounts(partial(look_up, base), low, t.max())
        return SelectiveModel(
            family, Weight(partial(look_up, kept - np.fmax(base, -1e300)), log=True)
        )


def two_by_two(n1: int, n2: int, selection: Any = None) -> ExponentialModel:
    r"""Two binomial groups, of sizes n1 and n2, as an `ExponentialModel`.

    T is the number of events in the first group and A the number in both. ψ is the log odds ratio
    and χ the second group's log odds, so :math:`h = \binom{n_1}{t}\binom{n_2}{a - t}`. With no
    selection, inference given A is Fisher's exact test.

    Examples
    --------
    Events in 9 of 12 against 3 of 12, reported because the one-sided test gave p < 0.05:

    >>> table = two_by_two(12, 12, Significant(0.05))
    >>> print(f"{table.naive(9, 12).p_value[0]:.3f} {table.infer(9, 12).p_value[0]:.3f}")
    0.039 1.000
    """
    n1, n2 = check_count(n1, "n1"), check_count(n2, "n2")
    check_shape(n1 + n2, "n1 + n2")
    return ExponentialModel(
        lambda t, a: -betaln(t + 1, n1 - t + 1) - betaln(a - t + 1, n2 - a + t + 1),
        lambda a: (max(0, a - n2), min(n1, a)),
        selection,
        totals=np.arange(n1 + n2 + 1),
    )
