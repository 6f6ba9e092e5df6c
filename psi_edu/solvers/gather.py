"""Copying part of a matrix and standardising it in one pass."""

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.solvers.compiling import compiled


@compiled
def gather(
    columns: FloatArray,
    chosen: IntArray,
    rows: IntArray,
    center: FloatArray,
    scale: FloatArray,
    block: FloatArray,
) -> None:
    """``block[:] = ((columns - center[:, None]) / scale[:, None])[chosen][:, rows]``."""
    for place in range(len(chosen)):
        j = chosen[place]
        column, shift, factor = columns[j], center[j], 1 / scale[j]
        for i in range(len(rows)):
            block[place, i] = (column[np.uintp(rows[i])] - shift) * factor
