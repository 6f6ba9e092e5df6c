"""Naive, simultaneous, conditional and hybrid intervals for selected normal means."""

from functools import partial

from psi_edu.arrays import Seed
from psi_edu.checks import check_fraction
from psi_edu.design import Means
from psi_edu.multiplicity.choice import Choice, kept_z, mean_result, symmetric_result
from psi_edu.multiplicity.estimates import LazyColumns, conditional_mle
from psi_edu.multiplicity.maximum import largest_error
from psi_edu.multiplicity.truncation import describe_event, truncated_pivot
from psi_edu.pivots.classical import critical_value, two_sided_p_value
from psi_edu.pivots.hybrid import DEFAULT_BETA, HybridPivot, check_beta
from psi_edu.results import Inference
from psi_edu.rules.means import BY, TopK

_LONG = (
    "An interval is very long when its estimate was only just selected, and the whole line in an "
    "exact tie. Hybrid intervals stay short; choose them before seeing the results."
)
_NEAR_TIE = (
    "An interval that leaves out its own estimate comes from a near tie. It can be short without "
    "the estimate being precise."
)
_INDEPENDENT = (
    "BY allows any dependence, but these intervals assume none. Give the covariance matrix as "
    "sigma=, or use psi.infer.fcr."
)


def naive_intervals(choice: Choice[Means], *, level: float) -> Inference:
    """The textbook z intervals, which ignore the selection."""
    p_value = two_sided_p_value(kept_z(choice))
    width = critical_value(level)
    return symmetric_result(
        choice, width, p_value=p_value, level=level, method="naive", guarantee="none"
    )


def simultaneous_intervals(choice: Choice[Means], *, level: float, rng: Seed = 0) -> Inference:
    """Intervals that would cover all m means together, and so cover any that are selected."""
    check_fraction(level, "level")
    largest = largest_error(choice.data, rng)
    return symmetric_result(
        choice,
        largest.constant(level),
        p_value=largest.p_value(kept_z(choice)),
        level=level,
        method="simultaneous",
        guarantee="simultaneous",
        notes=(f"Each interval reaches {largest.describe(level)} to either side.",),
    )


def conditional_intervals(
    choice: Choice[Means], *, level: float, on: str = "model", progress: bool = True
) -> Inference:
    """Intervals from each normal law, truncated to where the selection stays the same."""
    textbook_length = 2 * critical_value(level)
    pivot = truncated_pivot(choice, on, progress=progress)
    low, high = pivot.interval(level)
    is_long = (high - low > 3 * textbook_length * pivot.std_error).any()
    return mean_result(
        choice,
        ci_low=low,
        ci_high=high,
        p_value=pivot.p_value(),
        level=level,
        method="conditional",
        guarantee="conditional",
        conditioned_on=describe_event(choice.data, on),
        truncation=pivot,
        extra=LazyColumns(
            median_unbiased=pivot.median_unbiased, mle=partial(conditional_mle, pivot)
        ),
        notes=((_LONG,) if is_long else ()) + _assumption(choice),
    )


def hybrid_intervals(
    choice: Choice[Means],
    *,
    level: float,
    beta: float = DEFAULT_BETA,
    on: str = "model",
    rng: Seed = 0,
    progress: bool = True,
) -> Inference:
    """Conditional intervals, given also that simultaneous ones at level 1 - `beta` cover."""
    check_beta(beta, level)
    truncated = truncated_pivot(choice, on, progress=progress)
    largest = largest_error(choice.data, rng)
    pivot = HybridPivot(truncated, largest.constant(1 - beta), beta)
    low, high = pivot.interval(level)
    lopsided = ((truncated.estimate < low) | (truncated.estimate > high)).any()
    return mean_result(
        choice,
        ci_low=low,
        ci_high=high,
        p_value=pivot.p_value(outside=largest.p_value(kept_z(choice))),
        level=level,
        method="hybrid",
        # A rule that may keep nothing is protected only with those runs counted in the average.
        guarantee="marginal" if isinstance(choice.rule, TopK) else "fcr",
        truncation=truncated,
        extra=LazyColumns(median_unbiased=pivot.median_unbiased),
        notes=(
            f"With β = {beta:g}, no interval reaches beyond {largest.describe(1 - beta)}.",
            *((_NEAR_TIE,) if lopsided else ()),
            *_assumption(choice),
        ),
    )


def allows_unknown_dependence(choice: Choice[Means]) -> bool:
    """Whether the rule was picked for dependent estimates whose covariance was not given."""
    return isinstance(choice.rule, BY) and choice.data.covariance is None


def _assumption(choice: Choice[Means]) -> tuple[str, ...]:
    return (_INDEPENDENT,) if allows_unknown_dependence(choice) else ()
