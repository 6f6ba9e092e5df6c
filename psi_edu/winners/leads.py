"""Lower bounds on how far the leading counts really lead."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psi_edu.arrays import BoolArray, FloatArray, IntArray
from psi_edu.checks import check_fraction
from psi_edu.design import Counts
from psi_edu.multiplicity.choice import Choice
from psi_edu.results import Inference, Target, Truth
from psi_edu.rules.events import Untraceable
from psi_edu.rules.means import TopK
from psi_edu.winners.duels import Duels, log_fair_tail, ratio_bound, two_sided_binomial


@dataclass(frozen=True, eq=False, kw_only=True)
class RatioTarget(Target):
    """A ratio of shares. The tests are one-sided: any ratio up to 1 is a true null."""

    null: float = 1.0

    def is_null(self, values: FloatArray) -> BoolArray:
        return values <= self.null


@dataclass(frozen=True, eq=False, kw_only=True)
class LeadTarget(RatioTarget):
    """Each share over the largest share that is not among the `leaders`."""

    leaders: IntArray

    @np.errstate(divide="ignore", invalid="ignore")
    def values(self, positions: IntArray, truth: Truth) -> FloatArray:
        shares = truth.parameters
        return np.asarray(shares[positions] / np.delete(shares, self.leaders).max())


@dataclass(frozen=True, eq=False, kw_only=True)
class RankTarget(RatioTarget):
    """Each share over the largest share that comes after it in the observed `order`."""

    order: IntArray

    @np.errstate(divide="ignore", invalid="ignore")
    def values(self, positions: IntArray, truth: Truth) -> FloatArray:
        best_from = np.maximum.accumulate(truth.parameters[self.order[::-1]])[::-1]
        return np.asarray(
            truth.parameters[positions] / best_from[np.argsort(self.order)[positions] + 1]
        )


def duels(choice: Choice[Counts]) -> list[Duels]:
    """For each selected count, its duels with all that were not selected."""
    if not isinstance(choice.rule, TopK):
        raise Untraceable(f"Counts can be traced only after TopK, not {choice.rule!r}.")
    leaders, rivals = _split(choice)
    return [Duels.of(count, np.delete(leaders, row), rivals) for row, count in enumerate(leaders)]


def conditional_leads(choice: Choice[Counts], *, level: float, sharp: bool = True) -> Inference:
    """Bounds that hold given which counts lead: exact if `sharp`, or else in closed form."""
    alpha, contests = 1 - check_fraction(level, "level"), duels(choice)
    leaders, rivals = _split(choice)
    simple = ratio_bound(leaders, rivals.max(keepdims=True), alpha / 2)
    # The closed form allows for a single winner's selection only where it is at least 1.
    trusted = not sharp and len(leaders) == 1 and simple[0] >= 1
    low = simple if trusted else np.array([one.lower_bound(alpha) for one in contests])
    return _lead_result(
        choice,
        ci_low=low if sharp else np.minimum(low, simple),
        p_value=np.array([one.p_values().max() for one in contests]),
        level=level,
        method="conditional" if sharp else "lead",
        guarantee="conditional",
        promise=f"each bound holds at least {100 * level:.6g}% of the time among the samples that "
        "lead to this same selection.",
        conditioned_on="which counts lead, with ties drawn by lot; in each comparison of two "
        "counts, also all the others.",
    )


def unconditional_leads(choice: Choice[Counts], *, level: float, simultaneous: bool) -> Inference:
    """One-sided bounds that ignore the selection, or that share α among all ordered pairs."""
    m, (leaders, rivals) = len(choice.data.y), _split(choice)
    pairs, behind = m * (m - 1) if simultaneous else 1, rivals.max(keepdims=True)
    log_tail = log_fair_tail(leaders, behind)
    return _lead_result(
        choice,
        ci_low=ratio_bound(leaders, behind, (1 - check_fraction(level, "level")) / pairs),
        p_value=np.where(leaders > 0, np.minimum(np.exp(np.log(pairs) + log_tail), 1), 1),
        level=level,
        method="simultaneous" if simultaneous else "naive",
        guarantee="simultaneous" if simultaneous else "none",
    )


def rank_tests(choice: Choice[Counts], *, level: float) -> Inference:
    """Test each leading count against the next, from the top down, until a test fails."""
    alpha, counts = 1 - check_fraction(level, "level"), choice.data.y
    if not isinstance(choice.rule, TopK) or len(counts) < 2:
        raise ValueError(
            "Ranks are verified from the top: select with TopK among two counts or more."
        )
    order = np.argsort(-counts, kind="stable")
    ranked = counts[order[: choice.rule.k + 1]]
    against_next = two_sided_binomial(ranked[:-1], ranked[1:])
    p_value = np.maximum.accumulate(against_next)
    return replace(choice, active=order[: len(p_value)]).result(
        **_ratios(ranked[:-1], ranked[1:]),
        ci_low=np.where(p_value < alpha, np.nextafter(1, 2), 0),
        p_value=p_value,
        level=level,
        method="ranks",
        guarantee="simultaneous",
        promise=f"the chance that any verified rank is wrong is at most {100 * alpha:.6g}%.",
        target=RankTarget("each share over the largest share ranked below it.", order=order),
        extra={"p_against_next": against_next, "verified": p_value < alpha},
    )


def _split(choice: Choice[Counts]) -> tuple[FloatArray, FloatArray]:
    counts = choice.data.y
    if len(choice.active) == len(counts):
        raise ValueError(
            f"{choice.rule!r} kept all {len(counts)} counts, so there is no rival to compare with."
        )
    return counts[choice.active], np.delete(counts, choice.active)


def _lead_result(choice: Choice[Counts], **fields: Any) -> Inference:
    leaders, rivals = _split(choice)
    description = "each selected share over the largest share that was not selected."
    target = LeadTarget(description, leaders=choice.active)
    return choice.result(**_ratios(leaders, rivals.max(keepdims=True)), target=target, **fields)


@np.errstate(divide="ignore", invalid="ignore")
def _ratios(ahead: FloatArray, behind: FloatArray) -> dict[str, Any]:
    ratio = ahead / behind
    error = ratio * np.sqrt(1 / ahead + 1 / behind)
    return {"estimate": ratio, "std_error": error, "ci_high": np.full(len(ratio), np.inf)}
