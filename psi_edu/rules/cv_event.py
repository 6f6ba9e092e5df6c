"""The responses for which a cross-validated lasso or elastic net selects a given model.

Along a line, the rule selects the model wherever some λ of the grid both gives that model and is
the one that cross-validation chooses. `CVEvent` finds the first set for each λ, and then cuts it
down to the second. A line is traced as two rays from the observed response, and a ray's *pieces*
are rows (start, end, position of λ in the grid).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.design import Design
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.polyhedron import drop_rounding, slice_limits
from psi_edu.progress import batches, track
from psi_edu.rules.cross_validation import Curve, split
from psi_edu.rules.events import Event, Line
from psi_edu.rules.objective import GRID_SIZE, Objective
from psi_edu.rules.penalized_fit import PenalizedFit
from psi_edu.solvers.responses import Responses
from psi_edu.solvers.sample import Sample

if TYPE_CHECKING:
    from psi_edu.solvers.lines import GridFits

# This many times the length of y away, y is lost in rounding, and nothing changes any more.
_HORIZON = 1e8
_LINES_AT_ONCE = 128
_NEIGHBORS = np.array([-8, -3, -1, 0, 1, 3, 8])


@dataclass(frozen=True, eq=False, kw_only=True)
class CVEvent(Event):
    """With the same folds and grid, the whole rule selects the same model, at whichever λ.

    If `signs` is given, the model's penalised columns must have those too. The trace is exact as
    long as each fold's lasso has one solution, identical columns aside.
    """

    objective: Objective
    curve: Curve
    model: IntArray
    signs: FloatArray | None
    _fold_fits: dict[int, GridFits] = field(default_factory=dict, repr=False)
    # How far each ray has been traced, and its pieces: a wider window only adds to them.
    _traced: dict[tuple[bytes, int], tuple[float, FloatArray]] = field(
        default_factory=dict, repr=False
    )

    @classmethod
    def observed(cls, design: Design, fit: PenalizedFit, on: str) -> CVEvent:
        """The event of a cross-validated fit; `on` is "model" or "signs"."""
        assert fit.curve is not None
        what = "these columns" if on == "model" else "these columns with these signs"
        parts = {
            "the grid of penalties": not fit.curve.given_grid,
            "the response's scale in the ridge penalty": fit.l2.any(),
        }
        held = " and ".join(part for part, depends_on_y in parts.items() if depends_on_y)
        return cls(
            description=f"the folds, and cross-validation choosing a penalty that selects {what}.",
            windowed=True,
            through_scores=False,
            approximation=f"Held as observed, though set from the data: {held}." if held else None,
            objective=fit.objective(design),
            curve=fit.curve,
            model=fit.active,
            signs=np.sign(fit.slopes * fit.l1)[fit.active] if on == "signs" else None,
        )

    def trace(self, line: Line) -> IntervalUnion:
        return self.trace_all([line], progress=False)[0]

    def trace_all(self, lines: Sequence[Line], *, progress: bool = True) -> list[IntervalUnion]:
        # A line has about as many stretches as the model has columns, and each notes them all.
        batch = min(_LINES_AT_ONCE, 1 + 200_000 // (1 + len(self.model) ** 2))
        groups = batches(lines, batch, "tracing", progress=progress)
        return [found for some in groups for found in self._trace_together(some, progress)]

    def _trace_together(self, lines: Sequence[Line], progress: bool) -> list[IntervalUnion]:
        sample, directions = self._sample, [line.direction for line in lines]
        responses = Responses.of(sample, directions)
        units = np.linalg.norm(sample.y) / np.array([np.linalg.norm(one) for one in directions])
        windows = np.array([[line.window[1], -line.window[0]] for line in lines], float)
        reach = windows.clip(0, _HORIZON * units[:, None]).ravel()
        keys = [(sha256(one.tobytes()).digest(), side) for one in directions for side in (1, -1)]
        known = [self._traced.get(key, (0.0, np.empty((0, 3)))) for key in keys]

        pieces = self._giving_model(responses.scores, reach * (reach > [done for done, _ in known]))
        pieces = [_clipped(new, done, np.inf) for new, (done, _) in zip(pieces, known, strict=True)]
        grid = np.arange(len(self.curve.lams))
        if self.curve.choose == "min" and len(sample.scores) > 40:
            # A λ that loses to a neighbour has lost, which spares the others the journey.
            near = [np.intersect1d(new[:, 2:].astype(np.intp) + _NEIGHBORS, grid) for new in pieces]
            pieces = self._where_chosen(pieces, near, responses, progress)
        pieces = self._where_chosen(pieces, [grid] * len(pieces), responses, progress)

        for key, far, new, (done, old) in zip(keys, reach, pieces, known, strict=True):
            self._traced[key] = max(far, done), np.vstack((old, new))
        rays = [self._traced[key][1][:, :2] for key in keys]
        return list(map(_as_union, rays[::2], rays[1::2], units))

    @cached_property
    def _sample(self) -> Sample:
        return self.objective.sample(GRID_SIZE)

    @cached_property
    def _restricted(self) -> tuple[GridFits, FloatArray, FloatArray]:
        """The lasso on the model's columns alone, their rows of the Gram matrix, and all of l1."""
        from psi_edu.solvers.lines import GridFits

        sample, model, weights = self._sample, self.model, self.objective.weights(self._sample)
        gram = (
            sample.products(sample.columns(model).T).T
            if sample.gram is None
            else sample.gram[model]
        )
        # Least squares with a Gram matrix never looks at the columns themselves.
        small = replace(sample, scores=sample.scores[model], gram=gram.take(model, axis=1))
        return GridFits.solve(small, self.curve.lams, weights.take(model)), gram, weights.l1

    def _giving_model(self, scores: FloatArray, reach: FloatArray) -> list[FloatArray]:
        """For each ray, the pieces on which a λ selects the model from all the rows.

        There the lasso on the model's columns alone keeps them all, and no other wants to enter.
        `scores` has those of y, and then those of the directions.
        """
        (fits, gram, l1), model = self._restricted, self.model
        stretches, index, rays = fits.full_stretches(
            gram.take(model, axis=1), scores.take(model, axis=1), reach
        )
        others = np.setdiff1d(np.arange(len(l1)), model, assume_unique=True)
        cross, pieces = gram[:, others], []
        for ray, far in enumerate(reach):
            here, at = stretches[rays == ray], index[rays == ray]
            if self.signs is not None:
                middle = here[:, 2::2] + here[:, :2].mean(axis=1, keepdims=True) * here[:, 3::2]
                alike = (middle * self.signs >= 0).all(axis=1)
                here, at = here[alike], at[alike]
            push = scores[1 + ray // 2] * (-1) ** ray
            correlation = scores[0, others] - here[:, 2::2] @ cross
            rate = drop_rounding(push[others] - here[:, 3::2] @ cross, 100 * np.abs(push).max())
            limits = _within(correlation, rate, fits.lams[at, None] * l1[others])
            pieces.append(_clipped(np.column_stack((here[:, :2], at)), *limits))
            if far and not (self.curve.given_grid or l1[model].any()):
                # The top of the rule's own grid admits no penalised column, whatever the response.
                pieces[-1] = np.vstack((pieces[-1], [0, far, 0]))
        return pieces

    def _where_chosen(
        self,
        pieces: list[FloatArray],
        rivals: list[IntArray],
        responses: Responses,
        progress: bool,
    ) -> list[FloatArray]:
        """The parts of each ray's pieces on which their own λ is chosen from among its `rivals`."""
        from psi_edu.solvers.contest import choices_along

        ends = np.array([some[:, 1].max(initial=0) for some in pieces])
        if not ends.any():
            return pieces
        reach = np.zeros((len(self.curve.lams), len(pieces)))
        for ray, some in enumerate(rivals):
            reach[some, ray] = ends[ray]
        sizes = np.bincount(self.curve.folds).astype(float)
        counts = np.zeros((len(sizes), *reach.shape), np.intp)
        stretches = np.concatenate(list(self._fold_errors(responses, reach, counts, progress)))

        firsts = (counts.cumsum().reshape(counts.shape) - counts).T
        totals, one_se, kept = counts.sum(axis=(0, 1)), self.curve.choose == "1se", list(pieces)
        for ray in ends.nonzero()[0].tolist():
            places = np.ascontiguousarray(firsts[ray, rivals[ray]])
            runs = choices_along(
                stretches.reshape(-1, 5), places, totals[ray], sizes, ends[ray], one_se
            )
            piece, run = np.nonzero(pieces[ray][:, 2:] == rivals[ray][runs[:, 2].astype(np.intp)])
            kept[ray] = _clipped(pieces[ray][piece], runs[run, 0], runs[run, 1])
        return kept

    def _fold_errors(
        self, responses: Responses, reach: FloatArray, counts: IntArray, progress: bool
    ) -> Iterator[FloatArray]:
        """The stretches of held-out error, in order of fold, λ and ray; `counts` says how many."""
        from psi_edu.solvers.lines import GridFits

        objective, sample, fits = self.objective, self._sample, self._fold_fits
        folds = enumerate(split(objective.design, sample, self.curve.folds))
        shown = progress and sample.Z.size > 5000
        for label, (out, fold) in track(folds, "tracing", progress=shown, total=len(counts)):
            if label not in fits:
                fits[label] = GridFits.solve(fold, self.curve.lams, objective.weights(fold))
            yield from fits[label].held_out_errors(fold, out, responses, reach, counts[label])


def _within(
    correlation: FloatArray, rate: FloatArray, limit: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """For each row, the interval of z on which no ``correlation + z * rate`` passes its limit."""
    # A column that is tied with the penalty all along the line is not in the way.
    limit = np.where(rate == 0, limit * (1 + 1e-10), limit)
    slack = np.hstack((limit - correlation, limit + correlation))
    return slice_limits(slack, np.hstack((rate, -rate)))


def _clipped(pieces: FloatArray, low: FloatArray | float, high: FloatArray | float) -> FloatArray:
    """What remains of the pieces between these limits."""
    starts, ends = np.maximum(pieces[:, 0], low), np.minimum(pieces[:, 1], high)
    return np.column_stack((starts, ends, pieces[:, 2]))[starts < ends]


def _as_union(forward: FloatArray, backward: FloatArray, unit: float) -> IntervalUnion:
    """Two rays' pieces as one set, without the gaps and slivers that only rounding has opened."""
    bounds = np.vstack((forward, -backward[:, ::-1]))
    bounds = IntervalUnion(bounds + 1e-11 * (unit + np.abs(bounds)) * [-1, 1]).bounds
    margin = 1e-11 * (unit + np.abs(bounds))
    bounds = bounds + margin * [1, -1]
    real = (np.diff(bounds)[:, 0] > 10 * margin[:, 0]) | (bounds.prod(axis=1) <= 0)
    bounds[np.abs(bounds) > 0.999 * _HORIZON * unit] *= np.inf
    return IntervalUnion.between(*bounds[real].T)
