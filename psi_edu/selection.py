"""Running a rule on data."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
import pandas as pd

from psi_edu.arrays import FloatArray, IntArray, Seed
from psi_edu.checks import as_generator, check_flag
from psi_edu.design import Counts, Design, Means
from psi_edu.design.build import build_design
from psi_edu.design.means import build_counts, build_means
from psi_edu.pivots import Polyhedron
from psi_edu.results.display import Report, Reportable
from psi_edu.rules.base import MeansRule, Rule
from psi_edu.rules.chosen import Chosen

_UNUSED = np.random.default_rng(0)  # for the rules that draw nothing


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Chosen):
    """A rule, the regression that it ran on, and what it chose. `select` makes one.

    Attributes
    ----------
    rule : Rule
        How the columns were chosen.
    design : Design
        The checked data.
    fit : Fit
        What the rule found, with any folds, rows or noise that it drew.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Stepwise("aic"), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> sel.coef.round(3).to_dict()
    {'Intercept': 38.752, 'cyl': -0.942, 'hp': -0.018, 'wt': -3.167}
    """

    @property
    def selected_terms(self) -> list[str]:
        """The terms of the formula that have a selected column."""
        chosen = set(self.active.tolist())
        return [term.name for term in self.design.predictors.terms if chosen & set(term.columns)]

    @property
    def lam(self) -> float | None:
        """The penalty that was used, if the rule has one."""
        return self.fit.lam

    @cached_property
    def _coefficients(self) -> tuple[FloatArray, float]:
        return self.fit.coefficients(self.design)

    @property
    def coef(self) -> pd.Series[float]:
        """The rule's own intercept and selected slopes, in the data's units."""
        table = self.tidy()
        return table["coef"][table["selected"]]

    def tidy(self, *, standardized: bool = False) -> pd.DataFrame:
        """A row for every candidate column: whether it was selected, and its coefficient.

        With `standardized`, slopes are per standard deviation (divisor n - 1) of centred columns.
        """
        predictors = self.design.predictors
        slopes, intercept = self._coefficients
        if check_flag(standardized, "standardized"):
            slopes, intercept = slopes * predictors.sd, intercept + predictors.center.dot(slopes)
        selected = np.isin(np.arange(predictors.p), self.active)
        table = pd.DataFrame(
            {"selected": np.append(True, selected), "coef": np.append(intercept, slopes)},
            index=pd.Index(["Intercept", *predictors.columns], name="term"),
        )
        return table if predictors.intercept else table.iloc[1:]

    def history(self) -> pd.DataFrame:
        """How the rule got here: a row for each step, or for each penalty that it tried."""
        return self.fit.history(self.design)

    def polyhedron(self) -> Polyhedron:
        """The responses y for which a fixed-penalty lasso selects these columns and signs."""
        if not self.design.gaussian:
            raise ValueError("Only a Gaussian selection event is a polyhedron in the response.")
        return self.rule.event(self.design, self.fit, "signs").polyhedron()

    def predict(self, new: Any = None) -> pd.Series[float] | FloatArray:
        """The expected response on new rows, given like the original data, or on the rows used."""
        predictors = self.design.predictors
        if new is None:
            X = predictors.X
        else:
            X = predictors.encode(new) if predictors.encode else np.asarray(new, float)
        slopes, intercept = self._coefficients
        mean = self.design.family.mean(intercept + X[:, self.active] @ slopes[self.active])
        if isinstance(new, pd.DataFrame):
            return pd.Series(mean, index=new.index, name=self.design.response)
        return mean

    def report(self) -> Report:
        predictors = self.design.predictors
        title = f"{self.rule!r} selected {len(self.active)} of {predictors.p} columns"
        data = f"{self.design.response} ({self.design.family.name}), {predictors.n} rows."
        facts = [("Response", data)]
        if self.lam is not None:
            facts.append(("Penalty", f"λ = {self.lam:.4g}."))
        facts += [("Note", note) for note in self.notes]
        return Report(title, self.coef.to_frame(), facts)


@dataclass(frozen=True, eq=False, repr=False)
class MeansSelection(Reportable):
    """The entries that a rule chose among many means or counts. `select` makes one.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.TopK(1), y={"a": 0.3, "b": 2.4, "c": 1.1}, sigma=1).selected
    ['b']
    """

    rule: MeansRule
    data: Means | Counts
    active: IntArray

    @property
    def selected(self) -> list[Hashable]:
        """The names of the chosen entries, or their positions if they have no names."""
        positions: list[Hashable] = self.active.tolist()
        return positions if self.data.names is None else [self.data.names[j] for j in self.active]

    def refuse_options(self, **given: object) -> None:
        """Raise if a method was given any of these options, which only a regression takes."""
        for name, value in given.items():
            if value is not None and value is not False:
                raise ValueError(
                    f"{name}= applies to a regression. For many means, psi.select takes sigma=."
                )

    def tidy(self) -> pd.DataFrame:
        """A row for every entry: whether it was selected, and its value."""
        everything = np.arange(len(self.data.y))
        return pd.DataFrame(
            {"selected": np.isin(everything, self.active), "value": self.data.y},
            index=pd.Index(self.data.names or everything, name="term"),
        )

    def report(self) -> Report:
        title = f"{self.rule!r} selected {len(self.active)} of {len(self.data.y)}"
        notes = [("Note", note) for note in self.data.notes]
        return Report(title, self.tidy().iloc[self.active][["value"]], notes)


def apply_rule(
    rule: Rule | MeansRule, data: Design | Means | Counts, rng: Seed
) -> Selection | MeansSelection:
    """Run a rule on data that is already checked."""
    if isinstance(data, Design) and isinstance(rule, Rule):
        generator = as_generator(rng) if rule.is_random or rng is not None else _UNUSED
        return Selection(rule, data, rule.fit(data, generator))
    if not isinstance(data, Design) and isinstance(rule, MeansRule):
        return MeansSelection(rule, data, rule.choose(data))
    kind = "columns of a regression" if isinstance(rule, Rule) else "means or counts"
    raise ValueError(f"{rule!r} chooses among {kind}, which these data are not.")


def check_rule(rule: object) -> None:
    """Refuse anything but a rule."""
    if isinstance(rule, type) and issubclass(rule, (Rule, MeansRule)):
        raise TypeError(f"{rule.__name__} needs its brackets: write psi.{rule.__name__}(...).")
    if not isinstance(rule, (Rule, MeansRule)):
        raise TypeError(
            "The first argument must be a rule, such as psi.Lasso() or psi.Stepwise('aic'), "
            f"not {rule!r:.60}."
        )


@overload
def select(
    rule: Rule,
    formula: str | None = ...,
    data: Any = ...,
    *,
    X: Any = ...,
    y: Any = ...,
    family: str = ...,
    intercept: bool = ...,
    rng: Seed = ...,
) -> Selection: ...
@overload
def select(
    rule: MeansRule, *, y: Any = ..., sigma: Any = ..., counts: Any = ...
) -> MeansSelection: ...
def select(
    rule: Rule | MeansRule,
    formula: str | None = None,
    data: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    family: str = "gaussian",
    intercept: bool = True,
    sigma: Any = None,
    counts: Any = None,
    rng: Seed = None,
) -> Selection | MeansSelection:
    """Run a selection rule on data.

    Parameters
    ----------
    rule : Rule
        How to choose, such as ``Lasso(0.5)``, ``Stepwise("aic")`` or ``TopK(3)``.
    formula, data : str and DataFrame
        A regression such as ``"mpg ~ ."``, where the dot stands for all other columns.
    X, y : array_like
        The predictors and response, in place of a formula. For a rule that chooses among many
        means, `y` alone holds the estimates.
    family : {"gaussian", "binomial", "poisson"}
        The law of a regression's response.
    intercept : bool
        Whether a regression has a free constant. A formula can also say ``0 + ...``.
    sigma : array_like
        For many means: their standard error, one for each, or their covariance matrix.
    counts : array_like
        Multinomial counts to choose among, in place of `y`.
    rng : int or Generator, optional
        The source of any folds, held-out rows or noise.

    Returns
    -------
    Selection or MeansSelection
        Pass it to a method in `psi_edu.infer`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.Lasso(1.5), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['cyl', 'hp', 'wt']
    """
    check_rule(rule)
    if isinstance(rule, MeansRule) and any(given is not None for given in (formula, data, X)):
        raise ValueError(f"{rule!r} takes either y= and sigma=, or counts=.")
    if isinstance(rule, Rule) and formula is None and data is None and X is None:
        raise ValueError(f"{rule!r} needs a formula and data, or X= and y=.")
    checked = check_data(
        formula, data, X=X, y=y, family=family, intercept=intercept, sigma=sigma, counts=counts
    )
    return apply_rule(rule, checked, rng)


def check_data(
    formula: str | None = None,
    data: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    family: str = "gaussian",
    intercept: bool = True,
    sigma: Any = None,
    counts: Any = None,
) -> Design | Means | Counts:
    """The data arguments of `select`, checked and in the form that rules take."""
    if formula is None and data is None and X is None and (y is None) != (counts is None):
        if not (isinstance(family, str) and family == "gaussian" and intercept is True):
            raise ValueError(
                "family= and intercept= apply to a regression, not to means or counts."
            )
        if counts is None:
            return build_means(y, sigma)
        if sigma is None:
            return build_counts(counts)
    if sigma is not None or counts is not None:
        raise ValueError(
            "Give y= and sigma= for many means, or counts= alone. In a regression, sigma goes to "
            "the method: psi.infer.conditional(selection, sigma=...)."
        )
    return build_design(formula, data, X=X, y=y, family=family, intercept=intercept)
