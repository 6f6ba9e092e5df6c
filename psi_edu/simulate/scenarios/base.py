"""What every scenario provides, and one made from a user's function."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psi_edu import design
from psi_edu.design import Design
from psi_edu.results import Truth
from psi_edu.selection import check_data


class Scenario(ABC):
    """A way to draw data together with the truth behind them.

    Examples
    --------
    >>> class Coin(Scenario):
    ...     def draw(self, rng):
    ...         return rng.integers(2, size=100), Truth(np.array([0.5]), np.full(100, 0.5))
    >>> Coin().draw(np.random.default_rng(1))[0].shape
    (100,)
    """

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> tuple[Any, Truth]:
        """One data set, in the form that rules take, and its truth."""

    @property
    def names(self) -> Sequence[Hashable] | None:
        """The names of the candidates; None if they are known by position."""
        return None


@dataclass(frozen=True, eq=False)
class Custom(Scenario):
    """A scenario of your own.

    Parameters
    ----------
    sample : callable
        A function of a random generator that returns ``(data, truth)``. For a `Workflow`, `data`
        is a dict of arguments for `psi_edu.select`; an analysis that is a plain function gets it
        as it is. `truth` is the true parameter or parameters. In a regression it is
        ``Truth(slopes, expected_response)``, since the target depends on the expected response.

    Examples
    --------
    Twenty estimates whose errors are heavier-tailed than the analyst believes:

    >>> def heavy(rng):
    ...     return {"y": rng.standard_t(3, 20), "sigma": 1}, np.zeros(20)
    >>> Custom(heavy).draw(np.random.default_rng(1))[0].y.shape
    (20,)
    """

    sample: Callable[[np.random.Generator], tuple[Any, Any]]

    def __post_init__(self) -> None:
        if not callable(self.sample):
            raise ValueError(f"sample must be a function of a generator, not {self.sample!r:.60}.")

    @cached_property
    def names(self) -> Sequence[Hashable] | None:
        data, _ = self.draw(np.random.default_rng(0))
        return data.predictors.columns if isinstance(data, Design) else getattr(data, "names", None)

    def draw(self, rng: np.random.Generator) -> tuple[Any, Truth]:
        drawn = self.sample(rng)
        if not (isinstance(drawn, (tuple, list)) and len(drawn) == 2):
            raise ValueError(f"sample must return the pair (data, truth), not {drawn!r:.60}.")
        data, truth = drawn
        if isinstance(data, Mapping):
            data = check_data(**data)
        if isinstance(truth, Truth):
            return data, truth
        if isinstance(data, Design):
            raise ValueError("A regression's truth must be Truth(slopes, expected_response).")
        parameters = np.array(truth, float, ndmin=1)
        if isinstance(data, (design.Means, design.Counts)) and parameters.shape != data.y.shape:
            raise ValueError(f"The truth needs a value for each of the {len(data.y)} entries.")
        return data, Truth(parameters, parameters)
