"""The submodels that POSI protects, and the largest z statistic among them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.checks import check_count
from psi_edu.design import Predictors
from psi_edu.design.projection import RANK_TOLERANCE, triangular_factor
from psi_edu.progress import Tick, uncounted
from psi_edu.rules.candidates import name_tuple

Names = str | Iterable[Hashable]
_UPDATES_PER_CALL = 2e8  # a tenth of a second in compiled code, where Ctrl-C is not heard


@dataclass(frozen=True)
class Universe:
    """The slopes that might be reported, among `p` candidate columns.

    A model holds the columns `keep`, and at most `max_size` columns in all. Its slopes are
    reported for the columns `focus`, or for all of its columns if that is None.
    """

    p: int
    max_size: int
    keep: tuple[int, ...] = ()
    focus: tuple[int, ...] | None = None

    @classmethod
    def of(
        cls, predictors: Predictors, max_size: int | None, keep: Names, focus: Names | None
    ) -> Universe:
        """The universe that a user's options describe."""
        kept = _positions(predictors, keep, "keep")
        focused = None if focus is None else _positions(predictors, focus, "focus")
        largest = min(predictors.p, predictors.n - predictors.intercept)
        if max_size is not None:
            largest = min(largest, check_count(max_size, "max_size"))
        if len(kept) > largest:
            raise ValueError(
                f"keep names {len(kept)} columns, but a model can hold only {largest}. "
                "max_size counts the kept columns too."
            )
        predictors.projection(np.array(kept, np.intp))  # refuses kept columns that are collinear
        return cls(predictors.p, largest, kept, focused)

    @property
    def reported(self) -> tuple[int, ...]:
        """The columns whose slopes are protected."""
        return tuple(range(self.p)) if self.focus is None else self.focus

    @property
    def contrasts(self) -> int:
        """The number of pairs of a reported column and a model that holds it."""
        free, room = self.p - len(self.keep), self.max_size - len(self.keep)
        kept = len(set(self.reported) & set(self.keep))
        others = len(self.reported) - kept
        return kept * _subsets(free, room) + others * _subsets(free - 1, room - 1)

    def describe(self) -> str:
        """The universe in words."""
        count = self.contrasts
        slopes = f"{count:,}" if count < 10**12 else f"about 1e{math.log10(count):.0f}"
        models = f"the submodels of {self.p} columns"
        limits = [f"have at most {self.max_size} of them"] if self.max_size < self.p else []
        limits += ["hold all that is kept"] if self.keep else []
        models += f" that {' and '.join(limits)}" if limits else ""
        whose = "" if self.focus is None else ", those in focus,"
        return f"{slopes} slopes{whose} in {models}"

    def trees(self) -> Iterator[tuple[list[int], list[int], list[int]]]:
        """Families of slopes: some watched columns, adjusted for a base and any addable ones."""
        free = sorted(set(range(self.p)) - set(self.keep))
        if self.focus is None:
            yield free, list(self.keep), free
        for j in self.keep if self.focus is None else self.focus:
            yield [j], [k for k in self.keep if k != j], [k for k in free if k != j]


def _positions(predictors: Predictors, names: Names, argument: str) -> tuple[int, ...]:
    return tuple(predictors.locate(name_tuple(names), argument).tolist())


def _subsets(items: int, largest: int) -> int:
    """The number of subsets with at most `largest` members."""
    total, of_this_size = 0, 1
    for size in range(min(largest, items) + 1):
        total += of_this_size
        of_this_size = of_this_size * (items - size) // (size + 1)
    return total


def coordinates(predictors: Predictors) -> FloatArray:
    """The columns as unit vectors in a basis of their span: one row for each dimension."""
    basis = predictors.basis
    order = np.concatenate((basis, np.setdiff1d(np.arange(predictors.p), basis)))
    R = triangular_factor(predictors.Z, order)[: len(basis)] / np.sqrt(predictors.n)
    return np.asarray(R[:, np.argsort(order)])


def largest_statistics(
    columns: FloatArray, universe: Universe, responses: FloatArray, tick: Tick = uncounted
) -> tuple[FloatArray, IntArray]:
    """The largest absolute z statistic of each response, and the model where the first has it.

    `columns` comes from `coordinates`, and `responses` has one column for each response, in the
    same basis and in units of σ. `tick` is called about ten times a second.
    """
    peaks, model = np.zeros(responses.shape[1]), list(universe.keep)
    for watched, base, addable in universe.trees():
        room = min(universe.max_size, len(columns)) - len(base) - 1
        if room < 0 or not watched:
            continue
        order = np.array(addable if watched is addable else addable + watched)
        Q = np.linalg.qr(columns[:, base])[0]
        adjusted = columns[:, order] - Q @ (Q.T @ columns[:, order])
        is_watched = np.isin(order, watched)
        found, best = _search(adjusted.T, responses, is_watched, len(addable), room, tick)
        if found[0] > peaks[0]:
            model = base + order[best[best >= 0]].tolist()
        peaks = np.maximum(peaks, found)
    return peaks, np.array(sorted(model), np.intp)


def _search(
    rows: FloatArray, responses: FloatArray, watched: BoolArray, addable: int, room: int, tick: Tick
) -> tuple[FloatArray, IntArray]:
    """Walk one tree, whose root has these adjusted columns as `rows`."""
    from psi_edu.solvers.submodels import walk_submodels

    count, rank = rows.shape
    columns, z = np.empty((room + 1, count, rank)), np.empty((room + 1, count, responses.shape[1]))
    lengths = np.zeros((room + 1, count))
    norms = np.linalg.norm(rows, axis=1)
    lengths[0] = np.where(norms > RANK_TOLERANCE, norms, 0)
    columns[0] = rows / np.where(lengths[0] > 0, norms, np.inf)[:, None]
    z[0] = columns[0] @ responses
    at_root = np.abs(z[0]) * watched[:, None]
    peaks, best = at_root.max(axis=0), np.full(room + 1, -1, np.intp)
    best[0] = at_root[:, 0].argmax()
    cursor, depth = np.zeros(room + 1, np.intp), 0
    steps = 1 + int(_UPDATES_PER_CALL / (count * (len(peaks) + 3 * rank)))
    while depth >= 0:
        depth = walk_submodels(
            columns, z, lengths, cursor, depth, watched, addable, RANK_TOLERANCE, peaks, best, steps
        )
        tick(1)
    return peaks, best
