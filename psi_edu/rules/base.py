"""What every rule provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.design import Counts, Design, Means
from psi_edu.rules.events import Event, Untraceable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """What a rule found on one data set. Rules subclass it to keep their path, steps or folds.

    Attributes
    ----------
    active : ndarray
        The positions of the selected columns, in increasing order.
    slopes : ndarray, optional
        The rule's own coefficient for every column, in the data's units, with `intercept`.
        None stands for the unpenalised refit of the selected columns.
    lam : float, optional
        The penalty that was used.
    notes : tuple of str
        What the reader should know about this fit.
    """

    active: IntArray
    slopes: FloatArray | None = None
    intercept: float = 0.0
    lam: float | None = None
    notes: tuple[str, ...] = ()

    def coefficients(self, design: Design) -> tuple[FloatArray, float]:
        """The slope of every column, zero if it was not selected, and the intercept."""
        if self.slopes is not None:
            return self.slopes, self.intercept
        refit, slopes = design.refit(self.active), np.zeros(design.predictors.p)
        slopes[self.active] = refit.slopes
        return slopes, refit.intercept

    def history(self, design: Design) -> pd.DataFrame:
        """How the rule got here: a row for each step, or for each penalty that it tried."""
        raise ValueError("This rule selects in one move, so it has no history.")

    def plot(self, design: Design, ax: Axes, kind: str | None) -> None:
        """Draw the picture named `kind`, or the most telling one."""
        from psi_edu.plots.coefficients import draw_coefficients

        if kind not in (None, "coef"):
            raise ValueError(f"This rule has only the plot kind='coef', not {kind!r}.")
        predictors = design.predictors
        per_sd = (self.coefficients(design)[0] * predictors.sd)[self.active]
        draw_coefficients(ax, predictors.names(self.active), per_sd)


class ShortRepr:
    """Prints a dataclass as the call that builds it, without the arguments left at default.

    Declare the subclass with ``@dataclass(frozen=True, repr=False)``.
    """

    def __repr__(self) -> str:
        shown = []
        for place, field in enumerate(fields(self)):  # type: ignore[arg-type]
            text = short_text(getattr(self, field.name))
            default = field.default if field.default_factory is MISSING else field.default_factory()
            if place == 0 and not field.kw_only:
                shown.append(text)
            elif default is MISSING or text != short_text(default):
                shown.append(f"{field.name}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"


def short_text(value: Any) -> str:
    """An argument as it should appear in a one-line description."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, (tuple, list, np.ndarray)) and len(value) > 12:
        return f"<{len(value)} values>"
    return str(getattr(value, "__name__", None) or repr(value))


class Rule(ShortRepr, ABC):
    """A way to choose the columns of a regression."""

    # Whether `fit` may draw from its `rng`. For a rule that never does, none need be seeded.
    is_random: ClassVar[bool] = True

    @abstractmethod
    def fit(self, design: Design, rng: np.random.Generator) -> Fit:
        """Run the rule. All its randomness comes from `rng`."""

    def fit_resample(self, design: Design, rows: IntArray, rng: np.random.Generator) -> Fit:
        """Run the rule on `design.take(rows)`, where rows repeat.

        A rule that divides the rows overrides this to keep the copies of one row together.
        """
        return self.fit(design.take(rows), rng)

    def event(self, design: Design, fit: Fit, on: str) -> Event:
        """The responses for which the rule selects as in `fit`; `on` is "model" or "signs"."""
        raise Untraceable(f"The selection event of {self!r} cannot be traced.")

    def size_bound(self, design: Design) -> int | None:
        """The most columns that the rule can select whatever the response, if that is limited."""
        return None


class MeansRule(ShortRepr, ABC):
    """A way to choose among many means or counts."""

    @abstractmethod
    def choose(self, data: Means | Counts) -> IntArray:
        """The positions of the chosen entries."""
