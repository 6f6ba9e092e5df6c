"""The one result type of all interval methods."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.checks import check_flag
from psi_edu.design.values import align, as_array, as_names, is_positional, labelled
from psi_edu.pivots import IntervalUnion, TruncatedPivot
from psi_edu.plots.style import method_colors
from psi_edu.results.display import Report, Reportable
from psi_edu.results.targets import Target

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from psi_edu.plots.forest import Series

Guarantee: TypeAlias = Literal[
    "none", "classical", "conditional", "marginal", "simultaneous", "fcr"
]
Accuracy: TypeAlias = Literal["exact", "approximate", "asymptotic"]

_PROMISES: dict[Guarantee, str] = {
    "none": "none. After selection these intervals can cover far less often than {level}.",
    "classical": "each interval covers its target {level} of the time, because the data did not "
    "choose the question.",
    "conditional": "each interval covers its target {level} of the time among the data sets that "
    "lead to this same selection.",
    "marginal": "on average over all that might have been selected, at most {alpha} of the "
    "reported intervals miss. A run that selects nothing counts as no miss.",
    "simultaneous": "all the intervals cover their targets together at least {level} of the time.",
    "fcr": "on average at most {alpha} of the reported intervals miss their targets.",
}
_ACCURACIES: dict[Accuracy, str] = {
    "exact": "This is exact under the model's assumptions.",
    "approximate": "This is approximate.",
    "asymptotic": "This is asymptotic: it needs a large sample.",
}
_IN_UNITS = ("estimate", "std_error", "ci_low", "ci_high")
COLUMNS = (*_IN_UNITS, "p_value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inference(Reportable):
    """Estimates, confidence sets and p-values, with a statement of what they promise.

    Attributes
    ----------
    terms : sequence
        The name of each row.
    estimate, std_error, ci_low, ci_high, p_value : ndarray
        One value for each row. The limits are the hull of the confidence set in `sets`.
    level : float
        The confidence level.
    method : str
        The name of the method.
    guarantee : str
        "none", "classical", "conditional", "marginal", "simultaneous" or "fcr".
    accuracy : str
        Whether the guarantee is "exact", "approximate" or "asymptotic".
    target : Target
        What is estimated.
    positions : ndarray, optional
        The place of each row among the candidates that the selection chose from.
    rule : object, optional
        What did the selecting.
    conditioned_on, sigma_source, promise : str, optional
        Sentences for the printed result. `promise` replaces the usual words for the guarantee.
    sigma : float, optional
        The noise level that was used.
    pieces : sequence of IntervalUnion, optional
        The confidence sets, from a method whose sets need not be intervals.
    guaranteed : ndarray, optional
        False on the rows that the guarantee does not cover.
    extra : mapping
        Further columns for `tidy`.
    column_sd : ndarray, optional
        The standard deviation of every candidate column, in a regression.
    truncation : TruncatedPivot, optional
        The law of each estimate given the selection, from a conditional method. It holds its
        sets in a list, by position; `truncation_sets` has them by term, as `sets` does.
    draws : DataFrame, optional
        The resampled estimates, from the bootstrap.
    notes : tuple of str
        Anything else that the reader should know.

    Examples
    --------
    >>> import psi_edu as psi
    >>> cars = psi.datasets.load("mtcars")
    >>> result = psi.infer.auto(psi.select(psi.Fixed(["wt"]), "mpg ~ .", cars))
    >>> result.guarantee, f"{result.sets['wt']:.2f}"
    ('classical', '[-6.49, -4.20]')
    """

    terms: Sequence[Hashable]
    estimate: FloatArray
    std_error: FloatArray
    ci_low: FloatArray
    ci_high: FloatArray
    p_value: FloatArray
    level: float
    method: str
    guarantee: Guarantee
    accuracy: Accuracy = "exact"
    target: Target
    positions: IntArray | None = None
    rule: object = None
    conditioned_on: str | None = None
    sigma_source: str | None = None
    promise: str | None = None
    sigma: float | None = None
    pieces: Sequence[IntervalUnion] | None = None
    guaranteed: BoolArray | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    column_sd: FloatArray | None = None
    truncation: TruncatedPivot | None = None
    draws: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @property
    def sets(self) -> dict[Hashable, IntervalUnion]:
        """The confidence set of each term; empty for a row that has only a p-value."""
        pieces = self.pieces or [
            IntervalUnion([(low, high)] if low <= high else [])
            for low, high in zip(self.ci_low, self.ci_high, strict=True)
        ]
        return dict(zip(self.terms, pieces, strict=True))

    @property
    def truncation_sets(self) -> dict[Hashable, IntervalUnion]:
        """The values of each term's estimate that would have led to the same selection."""
        if self.truncation is None:
            raise ValueError(f"The {self.method} method has no truncation sets.")
        return dict(zip(self.terms, self.truncation.sets, strict=False))

    @property
    def lengths(self) -> FloatArray:
        """The total length of each row's confidence set; NaN for a row that has only a p-value."""
        if self.pieces is None:
            return self.ci_high - self.ci_low
        return np.array([one.length if one else np.nan for one in self.pieces])

    def covers(self, values: Any) -> BoolArray:
        """Whether each row's set holds its value: one for all, one a row, or given by name."""
        shape = self.estimate.shape
        if not (isinstance(values, np.ndarray) and values.shape == shape):
            values = self._for_each_row(values)
        if self.pieces is None:
            return np.asarray((self.ci_low <= values) & (values <= self.ci_high))
        return np.array([x in one for x, one in zip(values, self.pieces, strict=True)], bool)

    def _for_each_row(self, values: Any) -> FloatArray:
        given, values = labelled(values), as_array(values, "values", missing=True, infinite=True)
        if isinstance(given, pd.Series) and not is_positional(given.index):
            terms = as_names(pd.Index(self.terms))
            values = align(values, as_names(given.index), terms, "values")
        if values.shape not in ((), self.estimate.shape):
            raise ValueError(
                f"values must be one number, or one for each of {len(self.terms)} rows."
            )
        return np.broadcast_to(values, self.estimate.shape)

    def tidy(self, *, standardized: bool = False) -> pd.DataFrame:
        """The result as a table: in the data's units, or per standard deviation of each column."""
        units = self.units(standardized)
        columns = {name: getattr(self, name) * units for name in _IN_UNITS}
        columns |= {"p_value": self.p_value, **self.extra}
        if any(len(one) > 1 for one in self.pieces or ()):
            # Limits on both sides of 0 can then stand beside a small p-value.
            columns["pieces"] = [len(one) for one in self.pieces or ()]
        if self.guaranteed is not None:
            columns["guaranteed"] = self.guaranteed
        return pd.DataFrame(columns, index=pd.Index(self.terms, name="term"))  # type: ignore[arg-type]

    def units(self, standardized: bool) -> FloatArray:
        """What to multiply each row by: 1, or the standard deviation of its column."""
        if not check_flag(standardized, "standardized"):
            return np.ones(len(self.terms))
        if self.column_sd is None:
            raise ValueError("standardized=True applies only to the slopes of a regression.")
        return self.column_sd[self.positions]

    def series(self, label: str, color: str, standardized: bool) -> Series:
        """The result as a forest plot takes it."""
        from psi_edu.plots.forest import Series

        rows = zip(self.sets.items(), self.estimate, self.units(standardized), strict=True)
        scaled = {term: (x * unit, ends.affine(0, unit)) for (term, ends), x, unit in rows}
        return Series(label, color, {term: row for term, row in scaled.items() if row[1]})

    def plot(
        self,
        ax: Axes | None = None,
        *,
        standardized: bool = False,
        xlim: tuple[float, float] | None = None,
    ) -> Axes:
        """Draw the estimates and their confidence sets as a forest plot."""
        return plot_results({self.method: self}, ax, standardized, xlim)

    def plot_truncation(self, term: Hashable, ax: Axes | None = None) -> Axes:
        """Draw a term's truncation set, its null density on that set, and its estimate."""
        from psi_edu.plots.truncation import plot_truncation

        truncated = list(self.truncation_sets)
        if term not in truncated:
            raise ValueError(f"{term!r} has no truncation set; choose from {truncated}.")
        assert self.truncation is not None
        return plot_truncation(self.truncation, truncated.index(term), term, ax)

    def plot_draws(self, ax: Axes | None = None) -> Axes:
        """Draw the distribution of each term's resampled estimates."""
        from psi_edu.plots.draws import plot_draws

        if self.draws is None:
            raise ValueError(f"The {self.method} method has no resampled estimates to draw.")
        return plot_draws(self.draws, self.tidy(), ax)

    def describe_promise(self) -> str:
        """The guarantee in plain words."""
        percents = {"level": f"{100 * self.level:.6g}%", "alpha": f"{100 - 100 * self.level:.6g}%"}
        promise = self.promise or _PROMISES[self.guarantee].format(**percents)
        return promise if self.guarantee == "none" else f"{promise} {_ACCURACIES[self.accuracy]}"

    def report(self) -> Report:
        after = "" if self.rule is None else f" after {self.rule!r}"
        name = self.method.upper() if self.method in ("posi", "pipe", "fcr") else self.method
        title = f"{name[:1].upper()}{name[1:]} inference{after}, {100 * self.level:.6g}% level"
        facts = [
            ("Estimates", self.target.description),
            ("Promise", self.describe_promise()),
            ("Conditioned on", self.conditioned_on),
            ("Noise level", self.sigma_source),
            *(("Note", note) for note in (*self._broken_sets(), *self.notes)),
        ]
        return Report(title, self.tidy(), [(label, fact) for label, fact in facts if fact])

    def _broken_sets(self) -> list[str]:
        return [
            f"The confidence set for {term} is not an interval: it is {pieces:.4g}."
            for term, pieces in zip(self.terms, self.pieces or (), strict=False)
            if len(pieces) > 1
        ]


def plot_results(
    results: Mapping[str, Inference],
    ax: Axes | None,
    standardized: bool,
    xlim: tuple[float, float] | None,
) -> Axes:
    """A forest plot of labelled results, each in its method's colour."""
    from psi_edu.plots.forest import forest

    colors = method_colors({label: result.method for label, result in results.items()})
    series = [one.series(label, colors[label], standardized) for label, one in results.items()]
    levels = " or ".join(dict.fromkeys(f"{100 * one.level:.6g}%" for one in results.values()))
    units = " per standard deviation" if standardized else ""
    null = next(iter(results.values())).target.null
    return forest(series, f"estimate{units} and {levels} interval", null=null, xlim=xlim, ax=ax)
