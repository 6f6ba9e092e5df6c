"""Selecting on a noisy copy of the response, to keep some information for inference."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import numpy as np

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_fraction, check_positive, fresh_stream
from psi_edu.design import Design
from psi_edu.rules.base import Fit, Rule
from psi_edu.rules.noise_level import Noise, Sigma, estimate_noise

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomizedFit(Fit):
    """The `inner` rule's fit to the response plus `added`, normal noise with sd `added_sd`.

    `noise` is the value of σ from which that standard deviation was set.
    """

    inner: Fit
    added: FloatArray
    added_sd: float
    noise: Noise

    def seen(self, design: Design) -> Design:
        """The problem as the inner rule saw it."""
        return design.with_response(design.y + self.added)

    def coefficients(self, design: Design) -> tuple[FloatArray, float]:
        return self.inner.coefficients(self.seen(design))

    def history(self, design: Design) -> pd.DataFrame:
        return self.inner.history(self.seen(design))

    def plot(self, design: Design, ax: Axes, kind: str | None) -> None:
        self.inner.plot(self.seen(design), ax, kind)


@dataclass(frozen=True, repr=False)
class Randomized(Rule):
    r"""Run a rule on the response plus normal noise, for `psi_edu.infer.randomized`.

    .. math:: y^* = y + \omega, \qquad \omega \sim N\Big(0, \frac{1 - f}{f}\,\sigma^2 I\Big)

    The noisy response has variance :math:`\sigma^2/f`, so it holds the share f of the information
    in y: as much as the share f of the rows, which is what ``Holdout(rule, f)`` selects on. Unlike
    a split, it gives the rule every row. The noise must be drawn once: trying seeds until the
    model pleases is itself a selection.

    Parameters
    ----------
    rule : Rule
        Any rule for a Gaussian response. A noise level that it takes, as Cp does, should be that
        of the noisy response.
    sigma : float or "cv", optional
        The noise level of y, if it is known. By default it is estimated from the full model.
    fraction : float
        The share f of the information that selects. More of it gives better models and longer
        intervals.

    Examples
    --------
    >>> import psi_edu as psi
    >>> rule = psi.Randomized(psi.Lasso(1.5), sigma=2.6, fraction=0.8)
    >>> sel = psi.select(rule, "mpg ~ .", psi.datasets.load("mtcars"), rng=1)
    >>> round(sel.fit.added_sd, 2), sel.fit.added.shape
    (1.3, (32,))
    """

    rule: Rule
    sigma: Sigma = None
    _: KW_ONLY
    fraction: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Rule):
            raise ValueError(f"Randomized wraps a rule, such as psi.Lasso(), not {self.rule!r}.")
        if self.sigma is not None and not (isinstance(self.sigma, str) and self.sigma == "cv"):
            check_positive(self.sigma, "sigma")
        check_fraction(self.fraction, "fraction")

    def fit(self, design: Design, rng: np.random.Generator) -> RandomizedFit:
        noise, added_sd, added = self._draw(design, rng)
        inner = self.rule.fit(design.with_response(design.y + added), rng)
        return self._record(inner, noise, added_sd, added)

    def fit_resample(
        self, design: Design, rows: IntArray, rng: np.random.Generator
    ) -> RandomizedFit:
        # The copies of one row share its noise, as they share its error.
        noise, added_sd, added = self._draw(design, rng, rows)
        inner = self.rule.fit_resample(design.with_response(design.y + added), rows, rng)
        return self._record(inner, noise, added_sd, added[rows])

    def _draw(
        self, design: Design, rng: np.random.Generator, rows: IntArray | None = None
    ) -> tuple[Noise, float, FloatArray]:
        if not design.gaussian:
            raise ValueError(
                f"Normal noise cannot be added to a {design.family.name} response. "
                f"Use psi.Holdout({self.rule!r})."
            )
        noise = estimate_noise(design if rows is None else design.take(rows), self.sigma)
        added_sd = noise.sigma * math.sqrt((1 - self.fraction) / self.fraction)
        return noise, added_sd, added_sd * fresh_stream(rng).standard_normal(len(design.y))

    def _record(
        self, inner: Fit, noise: Noise, added_sd: float, added: FloatArray
    ) -> RandomizedFit:
        note = (
            f"Noise with standard deviation {added_sd:.4g} was added for selection, which is like "
            f"selecting on {100 * self.fraction:.6g}% of the rows."
        )
        return RandomizedFit(
            active=inner.active,
            lam=inner.lam,
            notes=(note, *inner.notes),
            inner=inner,
            added=added,
            added_sd=added_sd,
            noise=noise,
        )

    def size_bound(self, design: Design) -> int | None:
        return self.rule.size_bound(design)
