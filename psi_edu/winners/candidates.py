"""Which answers to a poll are candidates."""

from typing import Any

import numpy as np

from psi_edu.arrays import BoolArray
from psi_edu.design.values import listing
from psi_edu.rules.candidates import name_tuple


def candidate_mask(names: tuple[str, ...] | None, m: int, ignore: Any) -> BoolArray:
    """False for each answer in `ignore`, which holds names, or positions if there are none."""
    ignored = [str(one) for one in name_tuple(ignore)]
    mask = np.ones(m, bool)
    if ignored:
        labels = [str(label) for label in names or range(m)]
        if unknown := [one for one in ignored if one not in labels]:
            raise ValueError(
                f"ignore names {listing(unknown)}, but the answers are {listing(labels)}."
            )
        mask = ~np.isin(labels, ignored)
    if mask.sum() < 2:
        raise ValueError("At least two candidates are needed, after any in ignore are left out.")
    return mask
