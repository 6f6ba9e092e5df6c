"""The knockoff filter in one call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator
from psi_edu.design.build import build_design
from psi_edu.design.values import one_column, plain_array
from psi_edu.knockoffs.fit import KnockoffFit
from psi_edu.knockoffs.rule import Knockoffs
from psi_edu.results.display import Report
from psi_edu.rules.chosen import Chosen


@dataclass(frozen=True, eq=False, repr=False)
class Discoveries(Chosen):
    """What the knockoff filter selected, and what it promises. `select` makes one.

    Attributes
    ----------
    rule, design, fit
        The filter, the checked data, and the details, such as ``fit.s`` and ``fit.knockoffs``.

    Examples
    --------
    >>> import psi_edu as psi
    >>> cars = psi.datasets.load("mtcars")
    >>> found = select(cars[["wt", "hp", "qsec"]], cars["mpg"], rng=1)
    >>> found.selected, found.threshold, found.construction
    ([], inf, 'fixed-x')
    """

    rule: Knockoffs
    fit: KnockoffFit

    @property
    def W(self) -> FloatArray:
        """Each column's statistic, averaged over the draws if there were several."""
        return self.fit.W

    @property
    def threshold(self) -> float:
        """What W had to reach, or the average e-value if there were several draws."""
        return self.fit.threshold

    @property
    def construction(self) -> str:
        """Which knockoffs were used: "fixed-x" or "model-x"."""
        return self.fit.construction

    def tidy(self) -> pd.DataFrame:
        """For every column: whether it was selected, its W or e-value, and its `smallest_q`."""
        return self.fit.history(self.design)

    def report(self) -> Report:
        title = f"{self.rule!r} selected {len(self.active)} of {len(self.W)} columns"
        table = self.tidy().iloc[self.active, 1:]
        labels = ("Assumes", "Promise", "Statistic", "Why none")
        facts = list(zip(labels, self.fit.notes, strict=False))
        if len(self.active):
            facts.append(("Threshold", f"{self.fit.label} ≥ {self.threshold:.4g}."))
        facts += [("Note", note) for note in self.design.notes]
        return Report(
            title, table.sort_values(self.fit.label, ascending=False, kind="stable"), facts
        )


def select(
    X: Any,
    y: Any,
    q: float = 0.1,
    *,
    family: str = "auto",
    intercept: bool = True,
    construction: str = "auto",
    covariance: Any = None,
    s: str = "mvr",
    statistic: str | Callable[..., Any] = "auto",
    plus: bool = True,
    draws: int = 1,
    rng: Seed = None,
    progress: bool = True,
) -> Discoveries:
    """Select the columns of X that matter for y, with false discovery rate at most q.

    This runs the rule `Knockoffs`, which describes the assumptions and the other options.

    Parameters
    ----------
    X, y : array_like or DataFrame
        The predictors and the response. For a formula, give the rule to `psi_edu.select`.
    q : float
        The false discovery rate to allow.
    family : {"auto", "gaussian", "binomial", "poisson"}
        "auto" is "binomial" for a response with two values, and otherwise "gaussian".
    intercept : bool
        Whether the model has a free constant.
    rng : int or Generator, optional
        The source of the knockoffs. The answer depends on it, so fix it before looking.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> X = rng.normal(size=(300, 40))
    >>> found = select(X, X[:, :12].sum(axis=1) + rng.normal(size=300), q=0.1, rng=1)
    >>> set(found.selected) >= {f"x{j}" for j in range(12)}
    True
    """
    if isinstance(X, str):
        raise ValueError(
            "X must hold the predictors. For a formula, write "
            "psi.select(psi.knockoffs.Knockoffs(q), formula, data)."
        )
    rule = Knockoffs(
        q,
        construction=construction,
        covariance=covariance,
        s=s,
        statistic=statistic,
        plus=plus,
        draws=draws,
        progress=progress,
    )
    if family == "auto":
        outcomes = pd.Series(plain_array(one_column(y), "y").ravel()).nunique()
        family = "binomial" if outcomes == 2 else "gaussian"
    design = build_design(X=X, y=y, family=family, intercept=intercept)
    return Discoveries(rule, design, rule.fit(design, as_generator(rng)))
