"""What every selection from a regression offers, whichever function ran the rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from psi_edu.arrays import IntArray
from psi_edu.design import Design
from psi_edu.plots.style import axes
from psi_edu.results.display import Reportable
from psi_edu.rules.base import Fit, Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Chosen(Reportable):
    """A `rule`, the checked `design` that it ran on, and the `fit` that it found."""

    rule: Rule
    design: Design
    fit: Fit

    @property
    def active(self) -> IntArray:
        """The positions of the selected columns."""
        return self.fit.active

    @property
    def selected(self) -> list[str]:
        """The names of the selected design columns, such as ``race[T.b]``, or x0 for an array."""
        return self.design.predictors.names(self.active)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the data, and what the rule has to add."""
        return self.design.notes + self.fit.notes

    def plot(self, ax: Axes | None = None, *, kind: str | None = None) -> Axes:
        """Draw how the rule chose: its "path", "cv" curve, "steps" or "W", or else its "coef"."""
        ax = axes(ax)
        self.fit.plot(self.design, ax, kind)
        return ax
