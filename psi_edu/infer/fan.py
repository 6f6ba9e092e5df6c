"""Following the curves of `moving_rss` with a rule that can be traced only along straight lines.

Let z be the step in the estimate, in standard errors, and ρ the factor by which the residual vector
is stretched. Testing the value that lies t standard errors below the estimate needs the curve

    ρ² = 1 − z (2t + z) / df.

Every such curve passes through the observed response, at z = 0 and ρ = 1. So does the straight line
ρ = 1 − m z / df, which touches the curve of t = m there. The rule is traced exactly along a fan of
these lines, and each point of a curve takes the verdict of the line that passes nearest to it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.infer.tracing import Slopes, with_observed
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.classical import critical_value
from psi_edu.rules.events import CurveTracer, Event

# From here on the curves are so flat that one level line serves for all of them.
FLAT_DF = 300


@dataclass(frozen=True, eq=False)
class Fan:
    """The value of m for each line, and for the `borders` halfway between neighbouring lines."""

    df: float
    tilts: FloatArray
    borders: FloatArray

    @classmethod
    def spread(cls, df: float, each_side: int, steepest: float) -> Fan:
        """Lines at equal angles to one another, from m = −`steepest` to m = `steepest`."""
        widest = math.atan(steepest / math.sqrt(df))
        m = math.sqrt(df) * np.tan(np.linspace(-widest, widest, 4 * each_side + 1))
        return cls(df, m[::2], m[1::2])

    @classmethod
    def usual(cls, df: float) -> Fan:
        """Out to a t that seldom occurs by chance, with more lines where the curves bend more."""
        return cls.spread(df, min(math.ceil(60 / df), 6), critical_value(0.9995, df))

    def tracers(
        self, event: Event, slopes: Slopes, rows: IntArray, reach: FloatArray, progress: bool
    ) -> dict[int, CurveTracer]:
        """A tracer for each of several rows, good for ``reach[:, row]`` below and above it."""
        predictors = slopes.design.predictors
        residual = predictors.projection(predictors.basis).residual(slopes.design.centered)
        level = [slopes.line(row, (-reach[0, row], reach[1, row])) for row in rows.tolist()]
        lines = [
            replace(line, direction=line.direction - m / self.df * residual)
            for line in level
            for m in self.tilts
        ]
        traces = list(map(with_observed, event.trace_all(lines, progress=progress)))
        count = len(self.tilts)
        return {
            row: self.tracer(traces[place * count : (place + 1) * count])
            for place, row in enumerate(rows.tolist())
        }

    def tracer(self, traces: Sequence[IntervalUnion]) -> CurveTracer:
        """Piece each curve's truncation set together from the `traces` of the lines."""
        bounds = np.vstack([trace.bounds for trace in traces])
        starts, ends = np.vstack((np.minimum(bounds, 0), np.maximum(bounds, 0))).T  # cut at z = 0
        line = np.tile(np.repeat(np.arange(len(traces)), [len(trace) for trace in traces]), 2)

        def trace(t: FloatArray, windows: FloatArray) -> FloatArray:
            below, above = windows[:, :1], windows[:, 1:]
            sectors = np.hstack((below, self._crossings(t).clip(below, above), above))
            low, high = np.maximum(starts, sectors[:, line]), np.minimum(ends, sectors[:, line + 1])
            kept = low < high
            return np.column_stack((kept.nonzero()[0], low[kept], high[kept]))

        return trace

    def _crossings(self, t: FloatArray) -> FloatArray:
        """The z at which each curve crosses each border; ±inf if ρ falls to zero before that."""
        m = self.borders
        z = 2 * (m - t[:, None]) / (1 + m * m / self.df)
        return np.where(m * z < self.df, z, np.copysign(np.inf, z))
