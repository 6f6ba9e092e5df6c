"""A test at each step of a forward path, and a rule for where to stop."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psi_edu.arrays import FloatArray, IntArray
from psi_edu.checks import check_fraction
from psi_edu.design import Design
from psi_edu.design.values import as_vector
from psi_edu.infer.conditional import describe, noise_for
from psi_edu.infer.factor_tests import describe_factor_tests, factor_p_value
from psi_edu.infer.moving_rss import moves_rss, moving_rows
from psi_edu.infer.slopes import ModelTarget, check_selection
from psi_edu.infer.tracing import Slopes, estimate_slopes, pivot_rows, truncation_set
from psi_edu.pivots import IntervalUnion, TruncatedPivot
from psi_edu.pivots.laws import Normal, log_mass
from psi_edu.progress import track
from psi_edu.results import Inference, Target, Truth
from psi_edu.results.display import Report
from psi_edu.results.inference import COLUMNS
from psi_edu.rules.events import Event
from psi_edu.rules.lars import LarsEvent, LarsFit
from psi_edu.rules.noise_level import Noise, Sigma
from psi_edu.rules.steps import StepsFit
from psi_edu.selection import Selection


def forward_stop(p_values: ArrayLike, q: float = 0.1) -> int:
    r"""How many of an ordered list of hypotheses to reject, from the first onward.

    .. math:: \hat k = \max\Big\{k : \frac1k \sum_{i \le k} -\log(1 - p_i) \le q\Big\}

    This is ForwardStop. If the null p-values are uniform and independent of all the others, the
    false discovery rate is at most q.

    Examples
    --------
    >>> forward_stop([0.001, 0.15, 0.02, 0.6, 0.3], q=0.1)
    3
    """
    p = as_vector(p_values, "p_values")[0] if np.size(p_values) else np.empty(0)
    if not ((p >= 0) & (p <= 1)).all():
        raise ValueError("p_values must lie between 0 and 1.")
    with np.errstate(divide="ignore"):
        averages = np.cumsum(-np.log1p(-p)) / np.arange(1, len(p) + 1)
    return int(np.flatnonzero(averages <= check_fraction(q, "q")).max(initial=-1)) + 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PathTests(Inference):
    """The result of `path_tests`: a row for each step, and ForwardStop's verdict at level `q`.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Lars(3), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> list(psi.infer.path_tests(sel).tidy().index)
    ['wt', 'cyl', 'hp']
    """

    q: float

    @property
    def stop(self) -> int:
        """The number of steps that ForwardStop keeps."""
        return forward_stop(self.extra["p_one_sided"], self.q)

    @property
    def kept(self) -> list[Hashable]:
        """What entered in those steps."""
        return list(self.terms[: self.stop])

    def report(self) -> Report:
        report, kept = super().report(), ", ".join(map(str, self.kept)) or "nothing"
        verdict = ("ForwardStop", f"at q = {self.q:g} it keeps {kept}.")
        return replace(report, facts=[verdict, *report.facts])


@dataclass(frozen=True, eq=False)
class _Step:
    """One step: what entered, the event of the path so far, and the slopes of its `columns`."""

    name: str
    columns: IntArray
    event: Event
    slopes: Slopes


@dataclass(frozen=True, eq=False, kw_only=True)
class _StepTarget(Target):
    """For each step, the largest of the entering slopes in the model reached by then."""

    steps: list[tuple[ModelTarget, IntArray]]

    def values(self, positions: IntArray, truth: Truth) -> FloatArray:
        return np.array([max(model.values(new, truth), key=abs) for model, new in self.steps])


def path_tests(
    sel: Selection,
    *,
    level: float = 0.95,
    sigma: Sigma = None,
    q: float = 0.1,
    progress: bool = True,
) -> PathTests:
    r"""Test each variable as it enters a forward stepwise or least angle path.

    Row k is about the slope of the kth column to enter, in the model of the first k steps. It is
    conditional on those steps and their signs, and on nothing that came later. `p_one_sided` is the
    tail in the direction of the sign of entry, and is uniform if that slope is 0. A factor that
    enters as one term has only a p-value, from a truncated F or χ test.

    `forward_stop` turns the one-sided p-values into a model: see `.stop` and `.kept`. Each p-value
    is exact, but they are not exactly independent, so its false discovery rate is approximate.

    After `Lars` with a given σ, the table has two classical shortcuts that use only the knots. With
    :math:`\tau_k` the standard deviation of knot k, `p_spacing` is the normal tail at
    :math:`\lambda_k` truncated to :math:`[\lambda_{k+1}, \lambda_{k-1}]`, and `p_covariance` is
    :math:`\exp(-\lambda_k (\lambda_k - \lambda_{k+1}) / \tau_k^2)`. Neither is exact in general.

    Parameters
    ----------
    sel : Selection
        From `Lars`, or from a forward `Stepwise` search with a Gaussian response.
    level, sigma, progress
        As in `conditional`.
    q : float
        The false discovery rate at which ForwardStop aims.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Stepwise(None, max_steps=6), "y ~ .", psi.datasets.load("diabetes"))
    >>> psi.infer.path_tests(sel).kept
    ['bmi', 's5', 'bp']
    """
    check_selection(sel, "path_tests")
    check_fraction(level, "level")
    check_fraction(q, "q")
    fit = getattr(sel, "fit", None)
    forward = isinstance(fit, StepsFit) and fit.rule.direction == "forward" and sel.design.gaussian
    if not (forward or isinstance(fit, LarsFit)):
        raise ValueError(
            "path_tests needs psi.Lars or a forward psi.Stepwise search with a Gaussian response, "
            f"not {sel.rule!r} on these data."
        )
    noise, event = noise_for(sel, sigma), sel.rule.event(sel.design, sel.fit, "signs")
    steps = _replay(sel, event, noise)
    rows = _rows(steps, noise, level, progress)
    if isinstance(fit, LarsFit) and noise.df is None:
        rows["extra"] |= _knot_tests(sel.design, fit, noise.sigma)
    return _result(sel, event, steps, noise, rows | {"level": level}, q)


def _result(
    sel: Selection, event: Event, steps: list[_Step], noise: Noise, rows: dict[str, Any], q: float
) -> PathTests:
    """The rows, with the words that say what they are."""
    factors = [step.name for step in steps if len(step.columns) > 1]
    notes = (describe_factor_tests(factors, noise.df),) if factors else ()
    words = describe(sel, event, noise, notes + sel.design.notes)
    words["conditioned_on"] = "for each row, the steps up to its own, with their signs."
    models = [
        (ModelTarget("", design=sel.design, model=step.slopes.projection.model), step.columns)
        for step in steps
    ]
    return PathTests(
        terms=[step.name for step in steps],
        positions=np.array([step.columns[0] for step in steps], np.intp),
        target=_StepTarget("each slope in the model as it stood when it entered.", steps=models),
        method="sequential",
        guarantee="conditional",
        promise=f"each interval covers its target {100 * rows['level']:.6g}% of the time among the "
        "data sets whose path begins in the same way.",
        rule=sel.rule,
        column_sd=sel.design.predictors.sd,
        q=q,
        **rows,
        **words,
    )


def _replay(sel: Selection, event: Event, noise: Noise) -> list[_Step]:
    """Cut the path, whose `event` holds its signs, after one step, after two, and so on."""
    from psi_edu.rules.stepwise_event import StepwiseEvent

    design, fit, steps = sel.design, sel.fit, []
    model = set(sel.active.tolist())
    if isinstance(fit, StepsFit):
        terms = [fit.terms[t] for t in fit.route.tolist()]
        entries = [(term.name, sorted(model.intersection(term.columns))) for term in terms]
    else:
        assert isinstance(fit, LarsFit)
        entries = [(design.predictors.columns[j], [j]) for j in fit.entries.tolist()]
    model.difference_update(*(columns for _, columns in entries))  # which leaves those kept
    for k, (name, columns) in enumerate(entries, start=1):
        model.update(columns)
        active, so_far = np.array(sorted(model), np.intp), event
        if isinstance(event, StepwiseEvent):
            so_far = event.beginning(k, active)
        elif isinstance(event, LarsEvent):
            so_far = replace(event, entries=event.entries[:k], signs=event.signs[:k])
        slopes = estimate_slopes(design, active, "selected", noise)
        steps.append(_Step(name, np.array(columns, np.intp), so_far, slopes))
    return steps


def _rows(steps: list[_Step], noise: Noise, level: float, progress: bool) -> dict[str, Any]:
    """The fields of a result with a row for each step."""
    problems: list[Any] = [
        (step.event, step.slopes, int(step.slopes.projection.model.searchsorted(step.columns[0])))
        for step in steps
        if len(step.columns) == 1
    ]
    if steps and moves_rss(steps[0].event, noise):
        rows = moving_rows(problems, level, progress)
    else:
        traced = track(problems, "tracing", progress=progress)
        pivot = TruncatedPivot(
            [slopes.estimate[row] for _, slopes, row in problems],
            [slopes.std_error[row] for _, slopes, row in problems],
            [
                truncation_set(event, slopes, row, (-np.inf, np.inf))
                for event, slopes, row in traced
            ],
            noise.df,
        )
        rows = pivot_rows(pivot, *pivot.interval(level))
    rows["p_one_sided"] = _outward_tail(rows["truncation"])
    for k, step in enumerate(steps):
        if len(step.columns) > 1:  # a factor has only a p-value
            p_value = factor_p_value(step.event, step.slopes, step.columns)  # type: ignore[arg-type]
            for name in (*COLUMNS, "p_one_sided"):
                rows[name] = np.insert(rows[name], k, p_value if name.startswith("p_") else np.nan)
            rows["truncation"] = None
            rows.get("pieces", []).insert(k, IntervalUnion())
    rows["extra"] = {"p_one_sided": rows.pop("p_one_sided")}
    return rows


def _outward_tail(pivot: TruncatedPivot) -> FloatArray:
    """The chance, at mean 0, of an estimate further out than the one seen; 1 in an exact tie."""
    below, above = pivot.log_masses(0.0)
    return _share(np.where(pivot.estimate > 0, above, below), below, above)


@np.errstate(invalid="ignore")
def _share(side: FloatArray, below: FloatArray, above: FloatArray) -> FloatArray:
    """The share of one side, from the log masses; 1 if either side has none."""
    return np.where(np.isfinite(below + above), np.exp(side - np.logaddexp(below, above)), 1.0)


def _knot_tests(design: Design, fit: LarsFit, sigma: float) -> dict[str, FloatArray]:
    """The spacing and covariance tests, from the knots of the path."""
    knot, following = fit.knots[:-1], fit.knots[1:]
    spread = sigma / (fit.turns * np.sqrt(len(design.y)))
    t, before = knot / spread, np.append(np.inf, knot)[:-1]
    room = np.array([knot - following, before - knot]) / spread
    below, above = log_mass(Normal(), np.array([-t, t]), np.zeros(room.shape), room)
    return {
        "p_spacing": _share(above, below, above),
        "p_covariance": np.exp(-t * room[0]),
    }
