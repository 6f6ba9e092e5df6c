"""The designs, truths and analyses of the calibration study, and how one cell is measured."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import stats

import psi_edu as psi
from psi_edu.design import Predictors

DESIGNS = ("mtcars", "100 × 20", "60 × 150")
# The size of each of three slopes, in units of σ/√n.
SIGNALS = {"null": 0.0, "weak": 2.0, "strong": 6.0}
MOST_RUNS = 200_000  # for a rule that hardly ever selects
# These are tried with errors that break the assumptions, and in the other families.
STRESSED = ("Lasso", "Stepwise BIC", "Holdout", "Holdout, robust", "Randomized", "BestSubset")
GENERALIZED = ("Lasso", "Holdout")


@cache
def predictors(design: str) -> Predictors:
    """A standardised design. Cells share it, and with it the POSI constant."""
    if design == "mtcars":
        X = psi.datasets.load("mtcars").drop(columns="mpg").to_numpy()
    else:
        n, p = map(int, design.split(" × "))
        X = psi.scenarios.AR1(n, p, 0.5 if n > p else 0.3).draw(rng=n)
    return Predictors.from_matrix((X - X.mean(axis=0)) / X.std(axis=0))


def above_median(X, y):
    """A home-made rule: the columns whose covariance with y is above the median."""
    strength = np.abs((y - y.mean()) @ X)
    return strength > np.median(strength)


def workflows(design: str, spread: float = 1.0) -> dict[str, psi.Workflow]:
    """Each rule with `auto`, where it is accepted. The response's noise is about `spread`."""
    n, p = predictors(design).X.shape
    wide = p >= n - 1
    sigma = {"sigma": 1.0} if wide else {}
    steps = {"max_steps": 5} if wide else {}
    lam = spread * (2.5 if wide else 1.5) / np.sqrt(n)
    rules = {
        "Fixed": psi.Fixed(["x0", "x2", "x4"]),
        "Holdout": psi.Holdout(psi.Lasso(lam * np.sqrt(2))),
        "Randomized": psi.Randomized(psi.Lasso(lam * np.sqrt(2)), **sigma),
        "Lasso": psi.Lasso(lam),
        "ElasticNet": psi.ElasticNet(2 * lam, l1_ratio=0.5),
        "Lars": psi.Lars(3),
        "Screen": psi.Screen(3),
        "Stepwise AIC": psi.Stepwise("aic", **steps),
        "Stepwise BIC": psi.Stepwise("bic", **steps),
        "Stepwise Cp": psi.Stepwise("cp", **steps, **sigma),
        "Stepwise AIC, both": psi.Stepwise("aic", direction="both", **steps),
        "Lasso CV": psi.Lasso(),
        "Lasso CV 1se": psi.Lasso(psi.CV(choose="1se")),
        "ElasticNet CV": psi.ElasticNet(l1_ratio=0.5),
    }
    if not wide:
        rules |= {
            "Stepwise AIC, backward": psi.Stepwise("aic", direction="backward"),
            "Randomized BIC": psi.Randomized(psi.Stepwise("bic")),
            "Randomized CV": psi.Randomized(psi.Lasso()),
            "BestSubset": psi.BestSubset("bic"),
            "MCP CV": psi.MCP(),
            "SCAD CV": psi.SCAD(),
            "Ridge CV": psi.Ridge(),
            "Custom": psi.Custom(above_median),
        }
    chosen = {name: psi.Workflow(rule, **sigma) for name, rule in rules.items()}
    chosen["Lasso, hybrid"] = psi.Workflow(rules["Lasso"], psi.infer.hybrid, **sigma)
    chosen["Holdout, robust"] = psi.Workflow(rules["Holdout"], robust=True)
    return chosen


@dataclass(frozen=True)
class Cell:
    """One analysis under one truth. `noise` is the law of the errors, or another family."""

    rule: str
    design: str
    signal: str
    noise: str = "normal"

    @property
    def spread(self) -> float:
        return 0.5 if self.noise == "binomial" else 1.0

    def scenario(self) -> psi.scenarios.Scenario:
        X = predictors(self.design)
        slope = SIGNALS[self.signal] / np.sqrt(X.n) / self.spread
        beta = dict.fromkeys(["x0", "x2", "x4"] if X.p == 10 else ["x0", "x7", "x14"], slope)
        if self.noise in ("binomial", "poisson"):
            return psi.scenarios.Generalized(X, beta, self.noise)
        if self.noise == "unequal":
            sigma = np.exp(X.X[:, 0] / 2)
            return psi.scenarios.Linear(X, beta, sigma / np.sqrt(np.mean(sigma**2)))
        return psi.scenarios.Linear(X, beta, errors=stats.t(3) if self.noise == "t(3)" else None)

    def measure(self, intervals: int) -> dict[str, object]:
        """Simulate until at least this many intervals have been reported, or `MOST_RUNS`."""
        workflow, scenario = workflows(self.design, self.spread)[self.rule], self.scenario()
        seed = zlib.crc32(repr(self).encode())
        pilot = psi.Study(scenario, {"": psi.Workflow(workflow.rule, None)})
        runs = 100
        # A longer run with the same seed starts with the same replications, so this count holds.
        while runs < MOST_RUNS:
            selected = runs * pilot.run(runs, rng=seed).summary()["selected"].item()
            if selected >= intervals:
                break
            runs = min(int(runs * min(10, 1.05 * intervals / max(selected, 1))) + 10, MOST_RUNS)
        both = {"default": workflow, "naive": psi.Workflow(workflow.rule, psi.infer.naive)}
        outcome = psi.Study(scenario, both).run(runs, rng=seed)
        summary = outcome.summary()
        kept = ["coverage", "coverage_se", "simultaneous", "simultaneous_se", "fcr", "fcr_se"]
        kept += ["median_length", "intervals", "replications", "failures"]
        naive = summary.loc["naive", ["coverage", "median_length"]].add_prefix("naive_")
        method = {"method": outcome.arms[0].method}
        return vars(self) | method | summary.loc["default", kept].to_dict() | naive.to_dict()


def cells() -> Iterator[Cell]:
    """The whole study, one rule at a time."""
    for rule in workflows("mtcars"):
        for design, signal in product(DESIGNS, SIGNALS):
            if rule in workflows(design) and rule != "Holdout, robust":
                yield Cell(rule, design, signal)
        noises = ["t(3)", "unequal"] * (rule in STRESSED) + ["binomial", "poisson"] * (
            rule in GENERALIZED
        )
        for noise, signal in product(noises, ["null", "strong"]):
            yield Cell(rule, "100 × 20", signal, noise)
