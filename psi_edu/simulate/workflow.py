"""A whole analysis, described before any data are seen."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psi_edu.arrays import Seed
from psi_edu.checks import as_generator, check_fraction, check_options
from psi_edu.infer.auto import auto
from psi_edu.results import Inference
from psi_edu.rules.base import MeansRule, Rule, short_text
from psi_edu.selection import MeansSelection, Selection, check_rule, select


@dataclass(frozen=True, init=False, repr=False)
class Workflow:
    """A selection rule followed by an inference method, to run on data or in a `Study`.

    Parameters
    ----------
    rule : Rule
        How to select.
    method : callable or None
        A function of the selection, such as `psi_edu.infer.conditional`. None stops at the
        selection, and a study then counts each selected variable as a discovery.
    **options
        Passed to the method, such as `level` or `sigma`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> honest = psi.Workflow(psi.Lasso(1.5), psi.infer.conditional, level=0.9)
    >>> honest
    Workflow(Lasso(1.5), conditional, level=0.9)
    >>> honest.run("mpg ~ .", psi.datasets.load("mtcars")).terms
    ['cyl', 'hp', 'wt']
    """

    rule: Rule | MeansRule
    method: Callable[..., Inference] | None
    options: tuple[tuple[str, Any], ...]

    def __init__(
        self, rule: Rule | MeansRule, method: Callable[..., Inference] | None = auto, **options: Any
    ) -> None:
        check_rule(rule)
        if method is None and options:
            raise ValueError(f"With method=None nothing takes the options {list(options)}.")
        if method is not None:
            _check_method(method, options)
        vars(self).update(rule=rule, method=method, options=tuple(sorted(options.items())))

    def __repr__(self) -> str:
        options = [f"{name}={short_text(value)}" for name, value in self.options]
        return f"Workflow({', '.join([repr(self.rule), short_text(self.method), *options])})"

    def run(
        self, formula: str | None = None, data: Any = None, *, rng: Seed = None, **inputs: Any
    ) -> Inference | Selection | MeansSelection:
        """Select and infer. The arguments are those of `psi_edu.select`."""
        generator = as_generator(rng)
        sel = select(self.rule, formula, data, rng=generator, **inputs)  # type: ignore[arg-type]
        return sel if self.method is None else self.method(sel, **self.arguments(generator))

    def arguments(self, rng: np.random.Generator, *, progress: bool = True) -> dict[str, Any]:
        """The method's options, with `rng` added if it would otherwise be left unseeded."""
        offered = {"progress": progress, "rng": rng}
        return {name: offered[name] for name in self._wants} | dict(self.options)

    @cached_property
    def _wants(self) -> list[str]:
        accepted = inspect.signature(self.method).parameters if self.method else {}
        unseeded = "rng" in accepted and accepted["rng"].default in (None, inspect.Parameter.empty)
        return ["progress"] * ("progress" in accepted) + ["rng"] * unseeded


def _check_method(method: Callable[..., Inference], options: dict[str, Any]) -> None:
    if not callable(method):
        raise ValueError(f"method must be a function such as psi.infer.auto, not {method!r}.")
    check_options(method, options, f"The method {short_text(method)}")
    if "level" in options:
        check_fraction(options["level"], "level")
