"""A model named in advance."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from psi_edu.design import Design
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.intervals import REAL_LINE
from psi_edu.rules.base import Fit, Rule
from psi_edu.rules.candidates import name_tuple
from psi_edu.rules.events import Event, Line


@dataclass(frozen=True, repr=False)
class Fixed(Rule):
    """Keep the named terms whatever the data say. Classical inference is valid after it.

    That holds only if the names were chosen before the response was seen. For a model chosen by
    eye, use `psi_edu.infer.posi`.

    Parameters
    ----------
    terms : sequence of str, optional
        Terms of the formula, or single design columns. By default, all of them.

    Examples
    --------
    >>> import psi_edu as psi
    >>> psi.select(psi.Fixed(["wt", "hp"]), "mpg ~ .", psi.datasets.load("mtcars")).selected
    ['hp', 'wt']
    """

    terms: Iterable[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.terms is not None:
            object.__setattr__(self, "terms", name_tuple(self.terms))

    def __repr__(self) -> str:
        return "Fixed()" if self.terms is None else super().__repr__()

    def fit(self, design: Design, rng: np.random.Generator) -> Fit:
        return self._fit(design)

    def _fit(self, design: Design) -> Fit:
        predictors = design.predictors

        def locate() -> Fit:
            if self.terms is None:
                return Fit(active=np.arange(predictors.p))
            return Fit(active=predictors.locate(self.terms, "Fixed"))

        return predictors.remember(self, locate)

    def event(self, design: Design, fit: Fit, on: str) -> Event:
        return _Certain(description="nothing, since the model was named in advance.")

    def size_bound(self, design: Design) -> int:
        return len(self._fit(design).active)


class _Certain(Event):
    def trace(self, line: Line) -> IntervalUnion:
        return REAL_LINE
