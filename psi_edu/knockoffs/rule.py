"""The knockoff filter as a selection rule."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from psi_edu.checks import (
    check_choice,
    check_count,
    check_flag,
    check_fraction,
    check_shape,
    fresh_stream,
)
from psi_edu.design import Design, Predictors
from psi_edu.design.values import listing
from psi_edu.knockoffs.construction import Sampler
from psi_edu.knockoffs.covariance import Covariance, check_invertible, check_width, split_covariance
from psi_edu.knockoffs.cutoff import e_estimates, e_values, estimated_fdp
from psi_edu.knockoffs.fit import KnockoffFit
from psi_edu.knockoffs.separation import METHODS
from psi_edu.knockoffs.shrinkage import shrunk_correlation
from psi_edu.knockoffs.statistics import STATISTICS, Statistic, compare_pairs, own_statistic
from psi_edu.progress import track
from psi_edu.rules.base import Rule

_NO_CV = (
    "Fixed-X knockoffs cannot use statistic='cv': folds depend on more than the cross products of "
    "the columns and the response, which breaks the guarantee. Use statistic='gcv', or "
    "construction='model-x'."
)


@dataclass(frozen=True, repr=False)
class Knockoffs(Rule):
    """Select the columns that clearly beat a fake copy, with false discovery rate at most q.

    Each column gets a knockoff that has the same correlations with the others and adds nothing
    about the response. A statistic W_j compares the two, and `threshold` cuts the list. A column
    is null if it tells nothing about the response once all the other columns are known.

    Parameters
    ----------
    q : float
        The false discovery rate to allow. Knockoff+ selects none or at least 1/q columns.
    construction : {"auto", "fixed-x", "model-x"}
        Fixed-X knockoffs assume a linear model with independent normal errors of one variance,
        and nothing about X. They need n ≥ 2p + 1. Model-X knockoffs assume that the rows of X are
        independent and normal, and nothing about the response. "auto" takes fixed-X if the
        response is Gaussian, there are rows enough and no `covariance` is given.
    covariance : array_like or DataFrame, optional
        The true covariance of a row of X, which makes model-X knockoffs exact. Without it they
        use a shrinkage estimate, and the guarantee is approximate.
    s : {"mvr", "sdp", "equi"}
        How to keep knockoffs apart from their originals; see `s_vector`.
    statistic : {"auto", "gcv", "cv", "entry"} or callable
        "cv" and "gcv" are the difference in size of the pair's lasso coefficients, with the penalty
        chosen by 5-fold or by generalised cross-validation. "entry" is the penalty at which the
        first of the pair enters, negative if it is the knockoff. "auto" is "gcv" for fixed-X, which
        refuses "cv", and "cv" for model-X.

        A function ``(X, knockoffs, y)`` must return p numbers, large where a column of its first
        argument beats that of its second. Any such function is valid, because it gets
        standardised columns with each pair in an order that hides the original and, under
        fixed-X, rows rotated at random so that only their cross products are kept.
    plus : bool
        Whether to use knockoff+. The plain threshold does not control the FDR; see `threshold`.
    draws : int
        With more than one, draw the knockoffs this many times, average their `e_values` at level
        q/2, and select by `e_bh`. The list then depends less on `rng`, and is often shorter.
    progress : bool
        Whether to show a bar once the work has taken two seconds.

    Examples
    --------
    >>> import psi_edu as psi
    >>> world = psi.scenarios.Linear(psi.scenarios.AR1(200, 30, 0.5), [1] * 12 + [0] * 18)
    >>> study = psi.Study(world, {"knockoffs": psi.Workflow(Knockoffs(0.2), None)})
    >>> study.run(100, rng=1).summary()[["fdr", "power"]].round(1).to_dict("records")
    [{'fdr': 0.1, 'power': 1.0}]
    """

    q: float = 0.1
    _: KW_ONLY
    construction: str = "auto"
    covariance: Any = None
    s: str = "mvr"
    statistic: str | Callable[..., Any] = "auto"
    plus: bool = True
    draws: int = 1
    progress: bool = True

    def __post_init__(self) -> None:
        check_fraction(self.q, "q")
        check_choice(self.construction, "construction", ("auto", "fixed-x", "model-x"))
        check_choice(self.s, "s", METHODS)
        if not callable(self.statistic):
            check_choice(self.statistic, "statistic, if not a function,", ("auto", *STATISTICS))
        check_flag(self.plus, "plus")
        if check_count(self.draws, "draws") > 1 and not self.plus:
            raise ValueError("E-values need knockoff+. Leave out plus=False, or leave out draws.")
        if self.construction == "fixed-x" and self.statistic == "cv":
            raise ValueError(_NO_CV)
        if self.construction == "fixed-x" and self.covariance is not None:
            raise ValueError("Fixed-X knockoffs use no covariance. Leave out one of the two.")
        if self.covariance is not None:
            object.__setattr__(self, "covariance", Covariance.of(self.covariance))

    def fit(self, design: Design, rng: np.random.Generator) -> KnockoffFit:
        predictors, fixed = design.predictors, self._is_fixed(design)
        check_width(predictors.p)
        check_shape((self.draws, predictors.p), "draws times the number of columns")
        statistic, described = self._statistic(fixed)
        prepare = self._fixed_x if fixed else self._model_x
        key = ("knockoffs", fixed, self.s, self.covariance)
        sampler, assumption = predictors.remember(key, lambda: prepare(predictors))
        runs, rng = [], fresh_stream(rng)
        shown = self.progress and (self.draws > 1 or predictors.X.size > 1e6)
        for _ in track(range(self.draws), "Running the filter", progress=shown):
            knockoffs = sampler.draw(rng)
            runs.append(compare_pairs(design, knockoffs, statistic, rng))
        if self.draws == 1:
            values, (t, estimate) = runs[0], estimated_fdp(runs[0], self.plus)
        else:
            values = np.mean([e_values(W, self.q / 2) for W in runs], axis=0)
            t, estimate = e_estimates(values)
        return KnockoffFit.cut(
            values,
            t,
            estimate,
            self.q,
            label="W" if self.draws == 1 else "e_value",
            W=np.mean(runs, axis=0),
            fewest=int(np.ceil(1 / self.q - 1e-9)) if self.plus else 1,
            construction="fixed-x" if fixed else "model-x",
            exact=self.plus and (fixed or self.covariance is not None),
            s=sampler.s,
            knockoffs=predictors.center + predictors.scale * knockoffs,
            notes=(assumption, self._promise(), described),
        )

    def _is_fixed(self, design: Design) -> bool:
        predictors = design.predictors
        needed = 2 * predictors.p + predictors.intercept
        if predictors.p == 0:
            raise ValueError("There are no columns to select from.")
        possible = design.gaussian and predictors.n >= needed
        if self.construction == "fixed-x" and not possible:
            raise ValueError(
                f"Fixed-X knockoffs need a Gaussian response and, for {predictors.p} columns, "
                f"{needed} rows. This is a {design.family.name} response on {predictors.n} rows. "
                "Use construction='model-x'."
            )
        return possible and self.construction != "model-x" and self.covariance is None

    def _statistic(self, fixed: bool) -> tuple[Statistic, str]:
        if callable(self.statistic):
            return own_statistic(self.statistic, rotate=fixed), "W comes from your own function."
        if fixed and self.statistic == "cv":
            raise ValueError(_NO_CV)
        name = self.statistic if self.statistic != "auto" else "gcv" if fixed else "cv"
        return STATISTICS[name]

    def _promise(self) -> str:
        if not self.plus:
            return (
                f"The plain threshold keeps E[V / (R + 1/q)] at most {self.q:g}, for V false "
                "discoveries among R. The false discovery rate itself can be higher."
            )
        how = "knockoff+" if self.draws == 1 else f"e-values averaged over {self.draws} draws"
        return (
            f"The expected share of selected columns that add nothing to the others is at most "
            f"{self.q:g}, by {how}."
        )

    def _fixed_x(self, predictors: Predictors) -> tuple[Sampler, str]:
        # A column that is constant on a subset of rows is zero here, and can never win.
        correlation = predictors.gram + np.diag(predictors.constant)
        check_invertible(correlation, predictors.columns, "X")
        sampler = Sampler.prepare(predictors.Z, correlation, self.s, self.progress)
        basis = np.linalg.qr(predictors.Z[:, ~predictors.constant]).Q
        assumption = (
            "The knockoffs are fixed-X: the guarantee is exact if the response is linear in the "
            "columns, with independent normal errors of one variance."
        )
        return replace(sampler, basis=basis, centered=predictors.intercept), assumption

    def _model_x(self, predictors: Predictors) -> tuple[Sampler, str]:
        caveat = _check_continuous(predictors)
        centered = predictors if predictors.intercept else replace(predictors, intercept=True)
        if self.covariance is None:
            (correlation, share), sd = shrunk_correlation(centered), centered.scale
            check_invertible(correlation, predictors.columns, "X")
            assumption = (
                "The knockoffs are model-X, for independent normal rows. Their covariance was "
                f"estimated, with {share:.0%} shrinkage towards a sparse model, so the "
                "guarantee is approximate."
            )
        else:
            correlation, sd = split_covariance(self.covariance.match(centered))
            check_invertible(correlation, predictors.columns, "covariance")
            assumption = (
                "The knockoffs are model-X: the guarantee is exact if the rows of X are "
                "independent and normal with the given covariance."
            )
        sampler = Sampler.prepare(
            centered.Z * (centered.scale / sd), correlation, self.s, self.progress
        )
        shift = (centered.center - predictors.center) / predictors.scale
        return sampler.rescaled(sd / predictors.scale, shift), assumption + caveat


def _check_continuous(predictors: Predictors) -> str:
    """Refuse factors, which normal knockoffs cannot imitate, and remark on two-valued columns."""
    coded = [t.name for t in predictors.terms if predictors.names(t.columns) != [t.name]]
    if coded:
        raise ValueError(
            f"Model-X knockoffs are normal, so they cannot imitate {listing(map(repr, coded))}: "
            "text, factors and terms of several columns. Leave these out or, with a Gaussian "
            "response and more than twice as many rows as columns, use construction='fixed-x'."
        )
    X = predictors.X
    binary = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
    if not binary.any():
        return ""
    names = listing(map(repr, predictors.names(np.flatnonzero(binary))))
    return f" Columns with only two values are not normal, so it may fail for {names}."
