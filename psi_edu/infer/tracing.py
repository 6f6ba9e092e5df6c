"""From a selection event to the truncation set of each slope."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.design import Design, Projection
from psi_edu.pivots import IntervalUnion, TruncatedPivot
from psi_edu.pivots.laws import Law, log_mass
from psi_edu.progress import batches
from psi_edu.rules.events import Event, Line
from psi_edu.rules.noise_level import Noise

_NEGLIGIBLE = np.log(1e-9)  # the share of either side of a pivot that may go untraced
_LINE_VALUES = 1_000_000  # held at once: each line is as long as the response
_FIRST_REACH = 9.0  # standard errors; enough unless an estimate is near the edge of its set


@dataclass(frozen=True, eq=False)
class Slopes:
    """Least-squares slopes to be reported: those at `places` in the model of a `projection`."""

    design: Design
    projection: Projection
    places: IntArray
    estimate: FloatArray
    std_error: FloatArray
    noise: Noise

    @property
    def df(self) -> int:
        """The degrees of freedom behind the standard errors, which must be estimates."""
        assert self.noise.df is not None
        return self.noise.df

    def line(self, row: int, window: tuple[float, float] = (-np.inf, np.inf)) -> Line:
        """The line on which estimate `row` gains z standard errors, and the rest of y is fixed."""
        eta = self.projection.contrast(self.places[row])
        return Line(self.design, self.std_error[row] * eta / eta.dot(eta), window)


def estimate_slopes(design: Design, active: IntArray, target: str, noise: Noise) -> Slopes:
    """The slopes of the `active` columns, in the "selected" model or in the "full" one."""
    model = active if target == "selected" else np.arange(design.predictors.p)
    projection, places = design.predictors.projection(model), np.searchsorted(model, active)
    estimate = projection.fit(design.centered)[0][places]
    std_error = noise.sigma * projection.unit_errors[places]
    return Slopes(design, projection, places, estimate, std_error, noise)


def truncation_set(
    event: Event, slopes: Slopes, row: int, window: tuple[float, float]
) -> IntervalUnion:
    """The values of one estimate that would have led to the same selection."""
    return _as_estimates(event.trace(slopes.line(row, window)), slopes, row)


def truncation_sets(
    event: Event, slopes: Slopes, rows: IntArray, reach: FloatArray, progress: bool
) -> dict[int, IntervalUnion]:
    """The sets of several rows, each traced ``reach[:, row]`` below and above its estimate."""
    sets, batch = {}, 1 + _LINE_VALUES // len(slopes.design.y)
    for some in batches(rows.tolist(), batch, "tracing", progress=progress):
        lines = [slopes.line(row, (-reach[0, row], reach[1, row])) for row in some]
        for row, steps in zip(some, event.trace_all(lines, progress=progress), strict=True):
            sets[row] = _as_estimates(steps, slopes, row)
        del lines  # before the next are made
    return sets


def _as_estimates(steps: IntervalUnion, slopes: Slopes, row: int) -> IntervalUnion:
    return with_observed(steps).affine(slopes.estimate[row], slopes.std_error[row])


def with_observed(steps: IntervalUnion) -> IntervalUnion:
    """A trace that is sure to hold z = 0, the observed response."""
    if 0 not in steps:
        # The data can sit on the event's boundary, and rounding then decides the side.
        nearest = min(steps.bounds.ravel(), key=abs, default=np.inf)
        if abs(nearest) > 1e-6:
            raise ValueError(
                "The selection rests on an exact tie between columns, so it cannot be traced. "
                "Use psi.infer.posi, or select with psi.Holdout."
            )
        steps |= IntervalUnion([sorted((0, nearest))])
    return steps


def first_reach(t: FloatArray) -> FloatArray:
    """How far below and above each estimate to trace at first, given its t statistic."""
    return np.asarray(_FIRST_REACH + np.maximum([t, -t], 0))


def trace_pivot(
    event: Event, slopes: Slopes, level: float, *, progress: bool = True
) -> tuple[TruncatedPivot, FloatArray, FloatArray]:
    """Trace each slope's line, and return the pivot with its confidence limits.

    An event that is costly to trace is followed outward only until the rest of the line, were it
    all inside the event, could not move the p-value or either limit.
    """
    reach = first_reach(slopes.estimate / slopes.std_error)
    sets, unfinished = [IntervalUnion()] * len(slopes.estimate), np.ones(reach.shape, bool)
    while True:
        rows = np.flatnonzero(unfinished.any(axis=0))
        for row, found in truncation_sets(event, slopes, rows, reach, progress).items():
            sets[row] = found
        pivot = TruncatedPivot(slopes.estimate, slopes.std_error, sets, slopes.noise.df)
        low, high = pivot.interval(level)
        if event.windowed:
            means = np.array([np.zeros_like(low), low, high])
            t = (pivot.estimate - means) / pivot.std_error
            noticed = matters(pivot.law, t, pivot.log_masses(means), reach[:, None])
            unfinished[:] = noticed.any(axis=1)
        if not (event.windowed and unfinished.any()):
            return pivot, low, high
        reach[unfinished] *= 4


def pivot_rows(pivot: TruncatedPivot, low: FloatArray, high: FloatArray) -> dict[str, Any]:
    """The fields of a result for the estimates of a pivot, with these confidence limits."""
    return {
        "estimate": pivot.estimate,
        "std_error": pivot.std_error,
        "ci_low": low,
        "ci_high": high,
        "p_value": pivot.p_value(),
        "truncation": pivot,
    }


@np.errstate(invalid="ignore")
def matters(law: Law, t: FloatArray, traced: FloatArray, reach: FloatArray) -> BoolArray:
    """Whether a pivot at t, whose two sides have the log masses `traced`, would notice the rest.

    That is the line beyond `reach`, were it all inside the event.
    """
    gap = np.broadcast_to(reach, traced.shape)
    untraced = log_mass(law, np.array([-t, t]), gap, np.full(gap.shape, np.inf))
    return np.asarray(np.isfinite(traced) & (untraced > traced + _NEGLIGIBLE))
