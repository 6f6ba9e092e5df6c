"""Location models, given the configuration of the sample."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_count, check_fraction
from psi_edu.design.values import as_array, as_vector
from psi_edu.progress import Tick, counter, uncounted
from psi_edu.results import Inference
from psi_edu.theory.families import BaseFamily, is_continuous_law
from psi_edu.theory.likelihood import find_modes, ruler_for
from psi_edu.theory.location_joint import Configurations, log_likelihoods
from psi_edu.theory.masses import Kernel
from psi_edu.theory.mixed import is_joint, label
from psi_edu.theory.model import SelectiveModel
from psi_edu.theory.quadrature import log_between
from psi_edu.theory.selection_functions import Significant, as_selection


class LocationModel:
    r"""A sample :math:`Y_i = \theta + \varepsilon_i`, reported only if its estimate is selected.

    The residuals :math:`a_i = y_i - \hat\theta` from the maximum-likelihood estimate, the
    *configuration*, are ancillary. Given them, the estimate has the density

    .. math:: f(t \mid a; \theta) \propto \prod_i g(a_i + t - \theta),

    and inference from it is exact for any error density g and any sample size.

    Parameters
    ----------
    errors : frozen scipy distribution
        The known, continuous law of the errors, such as ``stats.cauchy()``.
    selection : selection function, optional
        Applied to the estimate. `Significant` carries out its test given the configuration.

    Examples
    --------
    >>> from scipy import stats
    >>> model = LocationModel(stats.cauchy(), Significant(0.05))
    >>> print(f"{model.infer([0.8, 1.5, 2.1, 2.9, 4.2]).sets['θ']:.4g}")
    [-376.3, -0.5614] ∪ [0.1986, 3.564]
    """

    def __init__(self, errors: Any, selection: Any = None) -> None:
        if not is_continuous_law(errors):
            raise ValueError(
                f"errors must be a continuous scipy distribution such as stats.logistic(), "
                f"not {errors!r:.40}."
            )
        self.errors = errors
        self.selection = (
            selection if isinstance(selection, Significant) else as_selection(selection)
        )

    def __repr__(self) -> str:
        name = getattr(getattr(self.errors, "dist", self.errors), "name", "given")
        return f"LocationModel({name} errors, selecting on {self.selection!r})"

    def estimate(self, y: ArrayLike) -> float:
        """The unadjusted maximum-likelihood estimate. The configuration is y less this."""
        return Configuration(self.errors, y).estimate

    def given(self, y: ArrayLike) -> SelectiveModel:
        """The selective model for the estimate, given the configuration of the sample y."""
        return SelectiveModel(Configuration(self.errors, y), self.selection)

    def naive(self, y: ArrayLike, *, level: float = 0.95, null: float = 0.0) -> Inference:
        """Inference given the configuration, with the selection ignored."""
        family = Configuration(self.errors, y)
        return SelectiveModel(family).naive(family.estimate, level=level, null=null)

    def infer(
        self,
        y: ArrayLike,
        *,
        divisor: str = "conditional",
        level: float = 0.95,
        null: float = 0.0,
        draws: int = 1000,
        rng: Seed = 0,
        progress: bool = True,
    ) -> Inference:
        """Inference from a selected sample.

        ``divisor="conditional"`` divides by φ(θ; a) and is exact. ``"joint"`` divides by φ(θ) and
        inverts the law of the estimate over all configurations. It needs a hard selection, and is
        approximate: it averages over `draws` simulated configurations. Where fewer than about 30
        of them carry the average, θ cannot be tested, and a set that gets there is left unbounded.
        """
        check_fraction(level, "level")
        with counter("Likelihoods", progress=progress) as tick:
            family = Configuration(self.errors, y, tick)
            model = SelectiveModel(family, self.selection, progress=progress)
            model.observed(family.estimate)
            if not is_joint(divisor):
                result = model.infer(family.estimate, level=level, null=null)
                return label(result, divisor, "the configuration of the sample")
        others = self._simulate(len(family.residuals), draws, rng, progress)
        result = others.infer(model, family.estimate, level, model.null_value(null))
        note = f"φ(θ) is an average over {draws} simulated configurations."
        return replace(label(result, divisor, "the configuration"), notes=(note,))

    def selection_probability(
        self, theta: ArrayLike, n: int, *, draws: int = 1000, rng: Seed = 0, progress: bool = True
    ) -> FloatArray:
        """φ(θ) for samples of size n, averaged over simulated configurations.

        For φ(θ; a), use ``model.given(y).selection_probability(theta)``.
        """
        values = as_array(theta, "theta")
        others = self._simulate(check_count(n, "n"), draws, rng, progress)
        logs = others.log_selection_probability(values.ravel())
        if np.isnan(logs).any():
            raise ValueError(
                f"At theta = {values.ravel()[np.isnan(logs)][0]:g} selection is so rare that a few "
                "configurations decide φ(θ). Raise draws, or use given(y) for φ(θ; a)."
            )
        return np.exp(logs).reshape(values.shape)[()]

    def _simulate(self, n: int, draws: int, rng: Seed, progress: bool) -> Configurations:
        generator = as_generator(rng)
        return Configurations(self.errors, self.selection, n, draws, generator, progress)


class Configuration(BaseFamily):
    """The law of a location estimate given the residuals of the sample `y`."""

    def __init__(self, errors: Any, y: ArrayLike, tick: Tick = uncounted) -> None:
        sample = as_vector(y, "y")[0]
        # With heavy tails the likelihood can peak at any cluster of points, so start at the best.
        clusters = np.quantile(sample, np.linspace(0, 1, min(len(sample), 13)), method="nearest")
        starts = np.append(clusters, (sample.min() + sample.max()) / 2) - errors.ppf(0.5)
        start = starts[log_likelihoods(errors, sample, starts).argmax()]

        def curve(shift: FloatArray) -> FloatArray:
            return log_likelihoods(errors, sample - start, shift)

        width = float(np.ptp(errors.ppf([0.25, 0.75])))
        ruler = ruler_for(curve, self.domain, width)
        self.estimate = float(start + find_modes(curve, ruler)[0])
        self.residuals = sample - self.estimate
        reach = np.minimum(width, np.abs(starts - self.estimate) / 2)
        around = curve(starts - start + np.outer([0, -1, 1], reach))
        bumps = self.estimate - starts[around[0] > around[1:].max(axis=0)]
        self._errors = _EstimationError(errors, self.residuals, bumps, ruler.scale, tick)
        self._kernel = Kernel(self._errors, as_selection(None))
        self._log_total = float(self._kernel.log_total(np.zeros(1))[0])

    def __repr__(self) -> str:
        return f"the estimate given a configuration of {len(self.residuals)} points"

    def logpdf(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        return self._errors.logpdf(y, theta) - self._log_total

    def landmarks(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._errors.landmarks(theta)

    def log_mass(self, low: FloatArray, high: FloatArray, theta: FloatArray) -> FloatArray:
        # Only y - θ matters, so one pass along the line serves every θ.
        ends = np.array([low, high]) - theta
        cuts, place = np.unique(ends.ravel(), return_inverse=True)
        tails = self._kernel.log_sides(cuts, np.zeros(len(cuts)), False)[:, place.reshape(2, -1)]
        mass = log_between(*tails)
        has_digits = mass > np.minimum(tails[1, 0], tails[0, 1]) - 7
        return np.where(has_digits, mass - self._log_total, np.nan)


class _EstimationError(BaseFamily):
    """The product of g(aᵢ + t - θ), not yet normalised."""

    def __init__(
        self, errors: Any, residuals: FloatArray, peaks: FloatArray, spread: float, tick: Tick
    ) -> None:
        self.errors, self.residuals, self.spread = errors, residuals, spread
        self.peaks, self.tick = np.append(0, peaks), tick

    def logpdf(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        self.tick(np.size(theta - y))
        return log_likelihoods(self.errors, self.residuals, np.asarray(theta - y))

    def landmarks(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return theta[:, None] + self.peaks, np.full(len(theta), self.spread)
