"""Checking a method on the user's own design."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from psi_edu.arrays import Seed
from psi_edu.checks import as_generator
from psi_edu.design import Counts
from psi_edu.infer.auto import auto
from psi_edu.infer.slopes import check_selection
from psi_edu.results import Inference
from psi_edu.results.display import Report, Reportable
from psi_edu.rules.noise_level import estimate_noise
from psi_edu.rules.randomized import Randomized
from psi_edu.selection import MeansSelection, Selection
from psi_edu.simulate.outcome import StudyResult
from psi_edu.simulate.scenarios import Generalized, Linear, Means, Multinomial, Scenario
from psi_edu.simulate.study import Study
from psi_edu.simulate.workflow import Workflow

_FEWEST_INTERVALS = 30
_PROMISED = {
    "simultaneous": "the share of data sets in which every interval covers",
    "fcr": "one minus the false coverage rate",
}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Reportable):
    """How a workflow covered on one design. `study` holds the replications.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.TopK(1), y=np.linspace(-2, 2, 20), sigma=1)
    >>> psi.calibrate(sel, psi.infer.naive, n=200, rng=1).covers
    False
    """

    workflow: Workflow
    guarantee: str
    level: float
    study: StudyResult

    def tidy(self) -> pd.DataFrame:
        """For each truth, the coverage that the method promises, its error, and a verdict."""
        summary = self.study.summary().droplevel("workflow")
        promised = self.guarantee if self.guarantee in _PROMISED else "coverage"
        coverage = 1 - summary["fcr"] if promised == "fcr" else summary[promised]
        error = summary[f"{promised}_se"]
        too_low = coverage + 3 * error < self.level
        verdict = np.where(too_low, "undercovers", "covers").astype(object)
        if promised == "coverage":
            verdict[summary["intervals"] < _FEWEST_INTERVALS] = "too few intervals"
        verdict[summary["failures"] > summary["replications"] / 2] = "mostly fails"
        table = pd.DataFrame({"coverage": coverage, "coverage_se": error, "verdict": verdict})
        return table.join(summary[["median_length", "intervals", "failures"]])

    @property
    def covers(self) -> bool:
        """Whether some truth gave evidence, and none gave evidence against the method."""
        verdicts = set(self.tidy()["verdict"]) - {"too few intervals"}
        return verdicts == {"covers"}

    def report(self) -> Report:
        measured = _PROMISED.get(self.guarantee, "the share of the reported intervals that cover")
        facts = [
            ("Truths", "null has no effects; fitted takes the selected estimates as true."),
            ("Coverage", f"{measured}."),
            ("Verdict", f"undercovers means over three Monte Carlo errors below {self.level:g}."),
            ("Note", "The data are drawn from the model, so this does not test its assumptions."),
            *self.study.report().facts,
        ]
        return Report(f"Calibration of {self.workflow!r}", self.tidy().round(3), facts)


def calibrate(
    sel: Selection | MeansSelection,
    method: Callable[..., Inference] = auto,
    *,
    n: int = 1000,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = True,
    **options: Any,
) -> Calibration:
    """Simulate on your own design, and report whether a method covers there.

    The selection's rule and then the method are replayed on `n` responses drawn under the null,
    and on `n` drawn from the selected model as fitted. Gaussian noise has the `sigma` that
    the method uses, if one is given in `options` or to `Randomized`. Otherwise it has the full
    model's estimate (the cross-validated lasso's, if p is too large).

    Parameters
    ----------
    sel : Selection or MeansSelection
        What `psi_edu.select` returned.
    method : callable
        The method to check.
    n : int
        Replications under each truth.
    rng, n_jobs, progress
        As in `Study.run`.
    **options
        Passed to the method.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Stepwise("aic"), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> psi.calibrate(sel, psi.infer.naive, n=300, rng=1).tidy().loc["null", "verdict"]
    'undercovers'
    """
    check_selection(sel, "calibrate")
    if method is None:
        raise ValueError("method must be a function that gives intervals, such as psi.infer.auto.")
    workflow, generator = Workflow(sel.rule, method, **options), as_generator(rng)
    observed = method(sel, **workflow.arguments(generator, progress=progress))
    if isinstance(sel, Selection):
        truths = _regression_truths(sel, options.get("sigma"))
    else:
        truths = _means_truths(sel)
    study = Study(lambda truth: truths[truth], {observed.method: workflow})
    outcome = study.sweep(n, rng=generator, n_jobs=n_jobs, progress=progress, truth=list(truths))
    return Calibration(workflow, observed.guarantee, observed.level, outcome)


def _regression_truths(sel: Selection, sigma: Any) -> dict[str, Scenario]:
    design, predictors = sel.design, sel.design.predictors
    if sigma is None and isinstance(sel.rule, Randomized):
        sigma = sel.rule.sigma
    if design.gaussian:
        too_wide = predictors.n - predictors.p - predictors.intercept < 2
        noise = estimate_noise(design, "cv" if sigma is None and too_wide else sigma)
    truths: dict[str, Scenario] = {}
    for name, model in {"null": sel.active[:0], "fitted": sel.active}.items():
        fit = design.refit(model)
        beta = dict(zip(predictors.names(model), fit.slopes, strict=True))
        if design.gaussian:
            truths[name] = Linear(predictors, beta, noise.sigma, baseline=fit.intercept)
        else:
            truths[name] = Generalized(predictors, beta, design.family.name, baseline=fit.intercept)
    return truths


def _means_truths(sel: MeansSelection) -> dict[str, Scenario]:
    data = sel.data
    null = np.ones_like(data.y) if isinstance(data, Counts) else np.zeros_like(data.y)
    kept = isinstance(data, Counts) | np.isin(np.arange(len(data.y)), sel.active)
    values = {"null": null, "fitted": np.where(kept, data.y, 0)}
    named = {name: pd.Series(value, index=data.names) for name, value in values.items()}
    if isinstance(data, Counts):
        return {name: Multinomial(shares, int(data.y.sum())) for name, shares in named.items()}
    sigma = data.std_error if data.covariance is None else data.covariance
    return {name: Means(mu, sigma) for name, mu in named.items()}
