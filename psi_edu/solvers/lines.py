"""The lasso's fits along a grid of λ, set up to be followed as the response moves.

Each row of `directions` gives two rays from the observed response: ray 2i goes forward along row
i, and ray 2i + 1 backward.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.path import solve_path
from psi_edu.solvers.penalties import LASSO, Weights
from psi_edu.solvers.rays import follow_rays
from psi_edu.solvers.responses import Responses
from psi_edu.solvers.sample import Sample
from psi_edu.solvers.tableau import Tableau, new_tableau


@dataclass(frozen=True, eq=False)
class GridFits:
    """The `signs` of some `columns` at each of `lams`. At most `rank` can be active at once."""

    lams: FloatArray
    weights: Weights
    columns: IntArray
    signs: FloatArray
    rank: int

    @classmethod
    def solve(cls, sample: Sample, lams: FloatArray, weights: Weights) -> GridFits:
        """The lasso or elastic net on this sample."""
        path = solve_path(sample, lams, weights, LASSO).require(lams)
        rank = len(weights.l1) if weights.l2.any() else len(sample.y) - sample.intercept
        return cls(lams, weights, path.columns, np.sign(path.coefs), rank)

    def held_out_errors(
        self,
        fold: Sample,
        out: IntArray,
        responses: Responses,
        reach: FloatArray,
        counts: IntArray,
    ) -> Iterator[FloatArray]:
        """The stretches of the squared error on the rows `out`, as `follow_rays` gives them."""
        p, (scores, held_out) = len(fold.scores), responses.in_fold(fold, out)
        rows = np.ascontiguousarray(np.hstack((scores, held_out[p:])))
        room, gram, data = 3 * (len(fold.y) + len(self.columns)), fold.gram, np.empty((0, 0))
        if gram is None:
            gram, data = data, fold.columns(np.arange(p)) / np.sqrt(len(fold.y))
        return self._follow(new_tableau(rows, gram, data, held_out[:p], room), reach, counts)

    def full_stretches(
        self, gram: FloatArray, scores: FloatArray, reach: FloatArray
    ) -> tuple[FloatArray, IntArray, IntArray]:
        """The stretches on which every column is active, with the λ and the ray of each.

        `scores` has those of y, and then those of the directions.
        """
        k, reach = len(gram), np.tile(reach, (len(self.lams), 1))
        table = new_tableau(scores, gram, np.empty((0, 0)), np.empty((k, 0)), k)
        counts = np.zeros(reach.shape, np.intp)
        stretches = np.concatenate([np.empty(0), *self._follow(table, reach, counts)])
        index, ray = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), reach.shape[1])
        return stretches.reshape(-1, 2 + 2 * k), index, ray

    def _follow(self, table: Tableau, reach: FloatArray, counts: IntArray) -> Iterator[FloatArray]:
        wanted, (l1, l2, _) = np.flatnonzero(reach.any(axis=1)), self.weights
        # Compiled code does not hear Ctrl-C, so it takes a few penalties at a time.
        work = len(l1) * (5000 * reach.shape[1] + len(self.columns) ** 2)
        batch = 1 + 1_000_000_000 // work
        for first in range(0, len(wanted), batch):
            some = wanted[first : first + batch]
            signs, found = np.zeros((len(some), len(l1))), counts[some]
            signs[:, self.columns] = self.signs[some]
            yield follow_rays(table, self.lams[some], signs, l1, l2, self.rank, reach[some], found)
            counts[some] = found
