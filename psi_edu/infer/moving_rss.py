"""Conditional inference with σ estimated, after a rule that sees the residuals.

A test of the value θ removes σ by conditioning on W, the full model's RSS plus the squared distance
of the estimate from θ. So as the estimate moves, RSS moves too, along a curve that depends on θ.
Each θ then has a truncation set of its own, and the pivot need not be monotone in θ. A
search is traced along each curve exactly, and cross-validation by way of a `fan` of straight lines.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.infer.fan import FLAT_DF, Fan
from psi_edu.infer.tracing import Slopes, first_reach, matters, pivot_rows
from psi_edu.pivots import IntervalUnion, TruncatedPivot
from psi_edu.pivots.inversion import invert_pivot
from psi_edu.pivots.laws import Studentized, log_mass
from psi_edu.pivots.roots import normal_score
from psi_edu.progress import track
from psi_edu.rules.events import CurveTracer, Event, SearchEvent
from psi_edu.rules.noise_level import Noise

DISTANT_PIECES = (
    "A confidence set can reach far when σ is estimated and the rule was close to choosing "
    "otherwise: given this selection, the data cannot rule out a huge slope with a huge σ. With "
    "a known sigma= each set is one bounded interval."
)
_NEGLIGIBLE = -45.0  # the log of the share of the observed density at which a curve is left
# The curves bend once |t| is about √df. From there on distant pieces of the truncation set come and
# go, and the pivot has narrow spikes, so it is probed closely at these multiples of √df.
_OUTWARD = np.sinh(np.append(np.arange(0.5, 3.5, 1 / 64), np.arange(3.5, 7, 1 / 8)))
_PROBES = np.append(-_OUTWARD, _OUTWARD)


def moves_rss(event: Event, noise: Noise) -> bool:
    """Whether each value that is tested has a truncation set of its own."""
    if event.through_scores or noise.df is None:
        return False
    return isinstance(event, SearchEvent) or noise.df < FLAT_DF


def curve_tracers(
    event: Event, slopes: Slopes, reach: FloatArray, progress: bool
) -> Iterable[CurveTracer]:
    """A tracer for each slope, good for at least `reach` below and above its estimate."""
    rows = np.arange(len(slopes.estimate))
    if isinstance(event, SearchEvent):  # one at a time, as each remembers the models that it met
        return (event.curves(slopes.line(row)) for row in rows.tolist())
    return Fan.usual(slopes.df).tracers(event, slopes, rows, reach, progress).values()


def trace_curves(tracer: CurveTracer, t: FloatArray, df: float) -> FloatArray:
    """The truncation sets for the statistics t, as rows (which t, low, high) in standard errors.

    Each curve is followed both ways until so little of RSS is left that no mass remains.
    """
    spent = -df * np.expm1(2 * _NEGLIGIBLE / df)
    towards = np.abs(t) + np.sqrt(t * t + spent)  # the side on which θ lies
    away = spent / towards
    below, above = np.where(t > 0, towards, away), np.where(t > 0, away, towards)
    return tracer(t, np.column_stack((-below, above)))


def moving_sides(tracer: CurveTracer, t: FloatArray, df: float) -> FloatArray:
    """The log masses below and above the estimate, at the θ that lie t standard errors below it."""
    which, low, high = trace_curves(tracer, t, df).T
    curve, above = which.astype(np.intp), high > 0
    # By symmetry, the mass below t is the mass above -t of the mirrored pieces.
    start, gap = np.where(above, t[curve], -t[curve]), np.where(above, low, -high)
    sides = np.full((2, len(t)), -np.inf)
    masses = log_mass(Studentized(df), start, gap, high - low)
    np.logaddexp.at(sides, (above.astype(np.intp), curve), masses)
    return sides


def moving_score(tracer: CurveTracer, t: FloatArray, df: float) -> FloatArray:
    """The pivot, as a normal score, at the values of θ that lie t standard errors below."""
    sides = moving_sides(tracer, t, df)
    # An exact tie leaves one side with no room, and the pivot then says nothing.
    return np.where(np.isfinite(sides).all(axis=0), normal_score(*sides), np.nan)


class Row(NamedTuple):
    """One slope's truncation set when 0 is tested, and its whole confidence set."""

    estimate: float
    std_error: float
    at_zero: IntervalUnion
    accepted: IntervalUnion


def solve_row(tracer: CurveTracer, slopes: Slopes, row: int, level: float) -> Row:
    """Test every value of one slope.

    The values are searched by `invert_pivot`, which can miss a distant piece or hole that is
    narrower than its probes: about 2% of the distance from the estimate out to 16 √df standard
    errors, and more beyond.
    """
    estimate, error, df = slopes.estimate[row], slopes.std_error[row], slopes.df
    null = np.array([estimate / error])
    probes = np.append(np.sqrt(df) * _PROBES, null)
    kept = invert_pivot(lambda t: moving_score(tracer, t, df), 0, 1, level=level, include=probes)
    at_zero = IntervalUnion(trace_curves(tracer, null, df)[:, 1:])
    return Row(estimate, error, at_zero.affine(estimate, error), kept.affine(estimate, -error))


def moving_rows(
    problems: Sequence[tuple[SearchEvent, Slopes, int]], level: float, progress: bool
) -> dict[str, Any]:
    """The fields of a result after a search, with a row for each (event, slopes, row)."""
    solved = [
        solve_row(event.curves(slopes.line(row)), slopes, row, level)
        for event, slopes, row in track(problems, "tracing", progress=progress)
    ]
    return _fields(solved, problems[0][1].df if problems else None)


def fanned_rows(event: Event, slopes: Slopes, level: float, progress: bool) -> dict[str, Any]:
    """The fields of a result after a rule that is traced along a fan of straight lines.

    The lines are followed outward until the rest could move neither a p-value nor the end of any
    piece of a confidence set.
    """
    df, reach, solved = slopes.df, first_reach(slopes.estimate / slopes.std_error), {}
    unfinished = np.ones(reach.shape, bool)
    while unfinished.any():
        rows = np.flatnonzero(unfinished.any(axis=0))
        for row, tracer in Fan.usual(df).tracers(event, slopes, rows, reach, progress).items():
            solved[row] = found = solve_row(tracer, slopes, row, level)
            ends = found.accepted.bounds
            t = (found.estimate - np.append(ends[np.isfinite(ends)], 0)) / found.std_error
            sides = moving_sides(tracer, t, df)
            unfinished[:, row] = matters(Studentized(df), t, sides, reach[:, [row]]).any(axis=1)
        reach[unfinished] *= 4
    return _fields(list(solved.values()), df)


def _fields(rows: Sequence[Row], df: int | None) -> dict[str, Any]:
    """`truncation` holds the sets for the value 0. They give the p-values, but not the limits."""
    estimates, errors = [row.estimate for row in rows], [row.std_error for row in rows]
    pivot = TruncatedPivot(estimates, errors, [row.at_zero for row in rows], df)
    low, high = np.reshape([row.accepted.hull for row in rows], (-1, 2)).T
    return pivot_rows(pivot, low, high) | {"pieces": [row.accepted for row in rows]}
