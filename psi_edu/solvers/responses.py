"""The response and the directions in which it moves, as each fold sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.sample import Sample

_BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Responses:
    """Some `vectors` on all the rows, centred if there is an intercept, and their `scores`."""

    vectors: Sequence[FloatArray]
    scores: FloatArray

    @classmethod
    def of(cls, sample: Sample, directions: Sequence[FloatArray]) -> Responses:
        """The sample's own response, and then the directions, which must already be centred."""
        rates = [direction @ sample.Z / len(direction) for direction in directions]
        return cls([sample.y - sample.y_center, *directions], np.vstack((sample.scores, *rates)))

    def in_fold(self, fold: Sample, out: IntArray) -> tuple[FloatArray, FloatArray]:
        """The scores on a fold's own rows; and its columns, then the vectors, on the rows `out`.

        Where those rows are many, a rotation stands in that keeps every sum of squares in fewer.
        """
        assert fold.center is not None
        assert fold.scale is not None
        n, columns = len(fold.Z), np.arange(len(fold.scale))
        left = np.array([vector[out] for vector in self.vectors])
        means = left.sum(axis=1, keepdims=True) * (-fold.intercept / len(fold.y))
        # The sums over the fold's rows are those over all the rows, less those over `out`.
        sums = n * (self.scores + means * fold.center) / fold.scale
        held_out = np.empty((len(columns) + len(left), 0))
        for first in range(0, len(out), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            X, values = fold.columns(columns, out[block]), left[:, block] - means
            sums -= values @ X.T
            held_out = np.hstack((held_out, np.vstack((X, values))))
            if held_out.shape[1] > 2 * len(held_out):
                held_out = np.transpose(np.linalg.qr(held_out.T, mode="r"))
        return sums / len(fold.y), np.ascontiguousarray(held_out)
