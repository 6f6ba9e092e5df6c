"""A choice among many means, and the results that are reported for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.design import Counts, Means
from psi_edu.results import Inference, Target
from psi_edu.rules.base import MeansRule

Data = TypeVar("Data", Means, Counts)
_SELECTED_MEAN = Target("the true mean behind each selected estimate.")


@dataclass(frozen=True, eq=False)
class Choice(Generic[Data]):
    """A rule, the means or counts that it saw, and the positions that it kept."""

    rule: MeansRule
    data: Data
    active: IntArray

    @classmethod
    def of(cls, rule: MeansRule, data: Data) -> Choice[Data]:
        """Run the rule."""
        return cls(rule, data, rule.choose(data))

    def result(self, *, notes: tuple[str, ...] = (), **fields: Any) -> Inference:
        """A result with a row for each kept entry."""
        names, positions = self.data.names, self.active.tolist()
        return Inference(
            terms=positions if names is None else [names[j] for j in positions],
            positions=self.active,
            rule=self.rule,
            notes=notes + self.data.notes,
            **fields,
        )


def kept(choice: Choice[Means]) -> tuple[FloatArray, FloatArray]:
    """The selected estimates and their standard errors."""
    return choice.data.y[choice.active], choice.data.std_error[choice.active]


def kept_z(choice: Choice[Means]) -> FloatArray:
    """The z statistics of the selected estimates."""
    estimate, std_error = kept(choice)
    return estimate / std_error


def mean_result(choice: Choice[Means], **fields: Any) -> Inference:
    """A result whose targets are the selected means."""
    estimate, std_error = kept(choice)
    return choice.result(
        target=_SELECTED_MEAN,
        estimate=estimate,
        std_error=std_error,
        sigma_source="given, and taken as known.",
        **fields,
    )


def symmetric_result(choice: Choice[Means], width: FloatArray | float, **fields: Any) -> Inference:
    """A result whose intervals reach `width` standard errors to either side of each estimate."""
    estimate, std_error = kept(choice)
    margin = width * std_error
    return mean_result(choice, ci_low=estimate - margin, ci_high=estimate + margin, **fields)
