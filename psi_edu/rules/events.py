"""Selection events, seen along a line through the observed response."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.design import Design
from psi_edu.pivots import IntervalUnion, Polyhedron
from psi_edu.progress import track

# Given statistics t and a window for each, the pieces of their sets as rows (which t, low, high).
CurveTracer: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]


class Untraceable(ValueError):
    """The rule cannot say which other responses would have led to the same selection."""


@dataclass(frozen=True, eq=False)
class Line:
    """The responses ``y + z * direction``. The observed one is at z = 0.

    Attributes
    ----------
    direction : ndarray
        A combination of the centred columns, to which a rule that sees the residuals may have
        some of those added. Inference scales it so that z counts standard errors of the estimate.
    window : (float, float)
        The stretch of z that must be traced.
    """

    design: Design
    direction: FloatArray
    window: tuple[float, float] = (-np.inf, np.inf)

    @cached_property
    def score_rate(self) -> FloatArray:
        """The change in ``design.scores`` for each unit of z."""
        return np.asarray(self.direction.dot(self.design.predictors.Z) / len(self.direction))


@dataclass(frozen=True, eq=False, kw_only=True)
class Event(ABC):
    """The set of responses that a rule treats as it treated the observed one.

    Attributes
    ----------
    description : str
        What is held fixed, in words that complete "Conditioned on: ...".
    windowed : bool
        Whether `trace` may leave out what lies beyond the line's window.
    through_scores : bool
        Whether the rule sees y only through ``Z.T @ y``, which makes the truncated t exact.
    approximation : str, optional
        A sentence on anything that depends on y and is nevertheless held fixed along the line.
    """

    description: str
    windowed: bool = False
    through_scores: bool = True
    approximation: str | None = None

    @abstractmethod
    def trace(self, line: Line) -> IntervalUnion:
        """Exactly those z for which the line is inside the event."""

    def trace_all(self, lines: Sequence[Line], *, progress: bool = True) -> list[IntervalUnion]:
        """The trace of each line. An event whose lines can share work overrides this."""
        return [self.trace(line) for line in track(lines, "tracing", progress=progress)]

    def polyhedron(self) -> Polyhedron:
        """The event with its signs, as linear inequalities on y."""
        raise Untraceable("This selection event is not available as a polyhedron.")


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchEvent(Event):
    """The event of a rule that may see the residual sum of squares, and may move whole factors.

    `groups` has the name and the columns of each selected term that has several.
    """

    groups: tuple[tuple[str, IntArray], ...] = ()

    @abstractmethod
    def curves(self, line: Line) -> CurveTracer:
        """A tracer for the curves on which the full model's RSS is W - (t + z)².

        The unit is the length of the line's direction. Every curve passes through the observed
        response at z = 0, which fixes W for each t. No piece straddles z = 0.
        """
