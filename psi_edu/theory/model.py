"""A family and a selection function, and the inference that follows from them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction
from psi_edu.design.values import as_array
from psi_edu.pivots import IntervalUnion
from psi_edu.pivots.intervals import REAL_LINE
from psi_edu.pivots.inversion import Ruler, invert_pivot
from psi_edu.pivots.roots import normal_score
from psi_edu.results import Inference, Target
from psi_edu.theory.distribution import SelectiveDistribution
from psi_edu.theory.families import Family, NormalMean
from psi_edu.theory.likelihood import Curve, find_modes, ruler_for, standard_error
from psi_edu.theory.quadrature import EPSILON
from psi_edu.theory.selection_functions import Within, as_number
from psi_edu.theory.tilted import Answers, TiltedCounts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SelectiveModel(SelectiveDistribution):
    r"""Inference on θ from one observation that was seen only because it was selected.

    .. math:: f_S(y; \theta) = \frac{f(y; \theta)\, p(y)}{\varphi(\theta)},\qquad
              \varphi(\theta) = E_\theta\, p(Y)

    Tests and confidence sets use the distribution function of this law as their pivot. Given
    selection they are exact for a continuous family and conservative for a discrete one. They
    assume that the family and the selection function are right and were fixed in advance.

    Parameters
    ----------
    family : Family, NormalMean, or callable
        The law of y before selection. A function from an array of θ to a scipy distribution,
        such as ``lambda theta: stats.cauchy(theta)``, is made into a `Family`.
    selection : selection function, intervals, or callable, optional
        `Above`, `Below`, `Beyond`, `Within`, `Significant`, `Noisy`, `Carved`, `Ascertainment` or
        `Weight`; a list of (low, high); or any function from an array of y to probabilities.
        None keeps everything.
    progress : bool
        Whether long work shows a bar.

    Notes
    -----
    Integrals keep about nine digits, and fewer once log φ(θ) is below -1e6. They assume a density
    with no peak much narrower than its middle two thirds, and lose any mass that lies closer to a
    pole than a float can (a thousandth of it, for a gamma law of shape 0.01). Where the digits
    run out, as for a scipy normal 1e7 standard deviations from its threshold, a confidence set
    that has not yet ended is reported as unbounded; from 1e4 on, a likelihood that is still
    rising gives an infinite estimate. `NormalMean` with a hard rule has neither limit.
    `psi_edu.pivots.inversion.invert_pivot` says what else the search for a set can miss; for a
    discrete family it gives up on a side where the tail probability has fallen below 1e-349.

    Examples
    --------
    >>> journal = SelectiveModel(NormalMean(), [(2, np.inf)])
    >>> print(f"{journal.selection_probability(0):.4f} {journal.confidence_set(2.2):.2f}")
    0.0228 [-16.29, 3.66]
    >>> from scipy import stats
    >>> nonzero = SelectiveModel(lambda mean: stats.poisson(mean), lambda y: y > 0)
    >>> print(f"{nonzero.mle(2):.4f}")
    1.5936
    """

    @property
    def unadjusted(self) -> SelectiveModel:
        """The same family with the selection ignored."""
        return SelectiveModel(self.family, progress=self.progress)

    @property
    def selects(self) -> bool:
        """Whether there is any selection."""
        return not (isinstance(self.selection, Within) and self.selection.region == REAL_LINE)

    def log_likelihood(self, theta: ArrayLike, y: ArrayLike) -> FloatArray:
        """The selective log-likelihood at each θ, for one y or an independent sample of them."""
        sample, values = self.observed(y).ravel(), self._parameter(theta)
        return np.asarray(self.logpdf(sample, values[..., None]).sum(axis=-1))[()]

    def modes(self, y: ArrayLike) -> FloatArray:
        """The local maxima of the likelihood, highest first.

        An end of θ's domain among them means that the likelihood climbs all the way to it. Two
        peaks within about a quarter of a standard error of each other are seen as one.
        """
        sample = self.observed(y).ravel()
        return find_modes(partial(self.likelihood_curve, sample), self.ruler(sample))

    def mle(self, y: ArrayLike) -> float:
        """The θ with the largest selective likelihood: the first of the `modes`."""
        return float(self.modes(y)[0])

    def information(self, theta: ArrayLike) -> FloatArray:
        """The Fisher information left after selection: the variance of the score under f_S.

        Compare it with ``model.unadjusted.information(theta)``. The family's support must not
        depend on θ.
        """
        information = self._moments(self._score_function, theta)[1]
        if not np.isfinite(information).all():
            raise ValueError("Fisher information needs a family whose support is free of θ.")
        return np.asarray(information)[()]

    def _score_function(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        """The derivative of log f in θ. That of log φ is a constant, which a variance ignores."""
        if isinstance(self.family, NormalMean):
            return (y - theta) / self.family.sd**2
        distinct, place = np.unique(theta, return_inverse=True)
        centres = self.family.landmarks(distinct)[0][:, :1]
        room = np.abs(distinct[:, None] - self.family.domain).min(axis=1)
        step = 1e-4 * np.minimum([self.ruler(centre).scale for centre in centres], room)[place]
        ahead, behind = theta + step, theta - step
        with np.errstate(invalid="ignore"):
            change = self.family.logpdf(y, ahead) - self.family.logpdf(y, behind)
        return np.where(np.isfinite(change), change / (ahead - behind), np.nan)

    def p_value(self, y: ArrayLike, null: ArrayLike = 0.0) -> FloatArray:
        """Twice the smaller selective tail at θ = `null`, the observed value included."""
        points, values = np.broadcast_arrays(self.observed(y), self._parameter(null, "null"))
        scores = self._pivot_score(points.ravel(), values.ravel())
        if np.isnan(scores).any():
            self.cdf(points, values)  # raises, with the reason, if it has one
            raise ValueError("null is too far from y for this family to give an accurate tail.")
        return np.exp(np.log(2) + log_ndtr(-np.abs(scores))).reshape(points.shape)[()]  # type: ignore[no-any-return]

    def confidence_set(self, y: float, *, level: float = 0.95, null: float = 0.0) -> IntervalUnion:
        """Every θ that the equal-tailed selective test accepts, with `null` among those tried."""
        point = self.observed(as_number(y, "y"))
        check_fraction(level, "level")
        if isinstance(self.family, TiltedCounts):
            return self._answers(point, level, as_number(null, "null"))[2]
        return self._invert(point, self.ruler(point.ravel()), level, as_number(null, "null"))

    def _answers(self, y: FloatArray, level: float, null: float) -> Answers:
        """The estimate, its standard error, the confidence set and the p-value."""
        if isinstance(self.family, TiltedCounts):
            return self.family.answers(self.selection, float(y), level, null)
        curve, ruler = partial(self.likelihood_curve, y.ravel()), self.ruler(y.ravel())
        estimate = find_modes(curve, ruler)[0]
        return (
            estimate,
            standard_error(curve, ruler, estimate),
            self._invert(y, ruler, level, null),
            np.nan if np.isnan(null) else float(self.p_value(y, null)),
        )

    def _invert(self, y: FloatArray, ruler: Ruler, level: float, null: float) -> IntervalUnion:
        def score(theta: FloatArray) -> FloatArray:
            return self._pivot_score(np.full(len(theta), y), theta)

        return self.accepted(score, ruler, level, [null])

    def accepted(
        self, score: Curve, ruler: Ruler, level: float, include: list[float]
    ) -> IntervalUnion:
        """The θ at which a pivot for this family, given as a normal score, is not extreme."""
        # Long sums, and some of scipy's densities once they underflow, take minutes far away.
        patience = (
            40.0 if self.family.discrete else 1e14 if isinstance(self.family, Family) else None
        )
        return invert_pivot(
            score,
            ruler.center,
            ruler.scale,
            level=level,
            domain=ruler.domain,
            include=include,
            give_up_at=patience,
        )

    def infer(self, y: float, *, level: float = 0.95, null: float | None = None) -> Inference:
        """The maximum-likelihood estimate, confidence set and p-value from one selected y.

        `null` is 0 unless that is outside θ's domain; then there is no p-value without one.
        The standard error comes from the curvature of the likelihood and plays no part in the set.
        """
        check_fraction(level, "level")
        point, tested = self.observed(as_number(y, "y")), self.null_value(null)
        selects = self.selects
        kind = "conditional" if selects else "classical"
        return one_parameter_result(
            *self._answers(point, level, tested),
            level=level,
            null=tested,
            method=kind,
            guarantee=kind,
            conditioned_on=f"selection by {self.selection!r}." if selects else None,
            notes=(_DISCRETE,) if self.family.discrete else (),
        )

    def naive(self, y: float, *, level: float = 0.95, null: float | None = None) -> Inference:
        """What `infer` would give if the selection were ignored."""
        result = self.unadjusted.infer(y, level=level, null=null)
        return replace(result, method="naive", guarantee="none", notes=())

    def coverage(
        self, theta: ArrayLike, *, level: float = 0.95, under: SelectiveModel | None = None
    ) -> FloatArray:
        """The exact chance that this model's set covers θ when y comes from the model `under`.

        ``model.unadjusted.coverage(theta, under=model)`` is the coverage of the naive interval.
        """
        if not (under is None or isinstance(under, SelectiveDistribution)):
            raise ValueError(f"under must be a SelectiveModel, not {under!r:.60}.")
        tail, source = (1 - check_fraction(level, "level")) / 2, under or self
        # The set covers θ exactly when y falls between these two quantiles.
        low, high = self.ppf(tail, theta), self.ppf(1 - tail, theta)
        return source.cdf(high, theta) - source.cdf(low - self.family.discrete, theta)

    def plot(
        self, theta: float, ax: Axes | None = None, *, xlim: tuple[float, float] | None = None
    ) -> Axes:
        """Draw the density of y before and after selection."""
        from psi_edu.plots.selective import plot_densities

        theta, laws = as_number(theta, "theta"), (self.unadjusted, self)
        if xlim is None:
            marks = np.array([law.ppf([0.002, 0.16, 0.84, 0.998], theta) for law in laws])
            reach = 3 * (marks[:, 2] - marks[:, 1] + self.family.discrete)  # cuts heavy tails short
            left, right = marks[:, 1] - reach, marks[:, 2] + reach
            xlim = np.maximum(marks[:, 0], left).min(), np.minimum(marks[:, 3], right).max()
        y = np.linspace(*xlim, 800)
        y = np.unique(np.round(y)) if self.family.discrete else y
        before, after = (law.pdf(y, theta) for law in laws)
        return plot_densities(y, before, after, self.family.discrete, ax)

    def null_value(self, null: float | None) -> float:
        """The checked null; by default 0 if θ can be 0, and otherwise NaN."""
        if null is not None:
            return float(self._parameter(as_number(null, "null"), "null"))
        return 0.0 if self.family.domain[0] < 0 < self.family.domain[1] else np.nan

    def ruler(self, sample: FloatArray) -> Ruler:
        """Where, and on what scale, the unadjusted likelihood of a checked sample puts θ."""
        if isinstance(self.family, NormalMean):
            return Ruler(float(sample.mean()), self.family.sd / np.sqrt(len(sample)))
        curve = partial(self.face_value_curve, sample)
        return ruler_for(curve, self.family.domain, float(np.median(sample)))

    def face_value_curve(self, sample: FloatArray, theta: FloatArray) -> FloatArray:
        """The log-likelihood of a checked sample with the selection ignored."""
        values, counts = np.unique(sample, return_counts=True)
        parts = np.array_split(theta, 1 + values.size * theta.size // 2**20)
        return np.concatenate([self.family.logpdf(values, one[:, None]) @ counts for one in parts])

    @np.errstate(invalid="ignore")
    def likelihood_curve(self, sample: FloatArray, theta: FloatArray) -> FloatArray:
        """The log-likelihood for searches: unchecked, less log p(y), NaN where it is only noise."""
        if self._is_truncated_normal and len(sample) == 1:
            return -np.logaddexp(*self._log_sides(np.full(len(theta), sample[0]), theta))  # type: ignore[no-any-return]
        log_total = self.kernel.log_total(theta, self.progress)
        curve = self.face_value_curve(sample, theta) - len(sample) * log_total
        return np.where(np.abs(log_total) * len(sample) < 1e8, curve, np.nan)

    @np.errstate(invalid="ignore")
    def _pivot_score(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        """The pivot as a normal score; NaN where rounding could change its value."""
        if self.family.discrete:  # each tail includes the observed count
            sides = self._log_sides(np.append(y - 1, y), np.append(theta, theta))
            before, (below, above) = np.split(sides, 2, axis=1)
            score = np.clip(0, normal_score(*before), normal_score(below, above))
        else:
            below, above = self._log_sides(y, theta)
            score = normal_score(below, above)
            if len(self.selection.knots):
                # At the very end of the region, as in a tie, y says nothing.
                score = np.where(np.isin(y, self.selection.region.hull), 0, score)
        total = np.maximum(below, above)
        noisy = 200 * EPSILON * np.abs(total) > np.maximum(1, np.abs(below - above))
        underflowed = (total < -700) & np.isinf(score)
        return score if self._is_truncated_normal else np.where(noisy | underflowed, np.nan, score)

    def observed(self, y: ArrayLike) -> FloatArray:
        """The data as floats, after checking that they could have been selected."""
        points = as_array(y, "y")
        if not points.size:
            raise ValueError("y is empty; give at least one observation.")
        if self.family.discrete and (points % 1).any():
            raise ValueError("y must hold whole numbers, because the family is discrete.")
        refused = self.selection.log(points.ravel()) == -np.inf
        if refused.any():
            raise ValueError(
                f"y = {points.ravel()[refused][0]:g} could not have been selected on "
                f"{self.selection!r}."
            )
        return points


_DISCRETE = "The data are discrete, so the coverage is at least the stated level."


def one_parameter_result(
    estimate: float, error: float, found: IntervalUnion, p_value: float, null: float, **words: Any
) -> Inference:
    """An `Inference` with the single row θ. `words` holds its level, method and guarantee."""
    tested = "" if np.isnan(null) else f" The p-value tests θ = {null:g}."
    low, high = found.hull
    return Inference(
        terms=["θ"],
        estimate=np.array([estimate]),
        std_error=np.array([error]),
        ci_low=np.array([low]),
        ci_high=np.array([high]),
        p_value=np.array([p_value]),
        pieces=[found],
        positions=np.array([0]),
        target=Target(f"the parameter θ, by maximum likelihood.{tested}", null if tested else 0.0),
        **words,
    )
