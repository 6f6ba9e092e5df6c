"""Counting knockoffs: the simple filter for independent columns that `PowerCurves` describes."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.special import betainccinv, chdtri

from psi_edu.arrays import FloatArray
from psi_edu.checks import check_fraction, check_positive, fresh_stream
from psi_edu.design import Design, Predictors
from psi_edu.knockoffs.covariance import check_width
from psi_edu.knockoffs.cutoff import count_at_least
from psi_edu.knockoffs.entries import lasso_entries
from psi_edu.knockoffs.fit import KnockoffFit
from psi_edu.knockoffs.statistics import with_columns
from psi_edu.rules.base import Rule

_DEPTHS = (0.2, 0.1, 0.04, 0.01, 1e-3)


@dataclass(frozen=True, repr=False)
class CountingKnockoffs(Rule):
    r"""Add r columns of pure noise to the lasso, and count how many enter.

    If the columns are independent and normal, a fake is as likely to enter as a null. So the
    false discovery proportion of the originals that have entered by λ is estimated as

    .. math:: \frac{1 + \text{fakes entered}}{1 + r} \cdot
              \frac{p \, \hat\pi_0}{\max(1, \text{originals entered})}

    and the rule stops at the smallest λ where that is at most q. The false discovery rate is then
    at most :math:`q \pi_0 / \hat\pi_0`, where :math:`\pi_0` is the true share of nulls. Columns
    that are plainly correlated are refused: use `Knockoffs` for those.

    Parameters
    ----------
    q : float
        The false discovery rate to allow.
    ratio : float
        The number of fakes for each original, r / p.
    null_share : float
        :math:`\hat\pi_0`, a bound on the share of nulls that is known in advance.

    Examples
    --------
    >>> import psi_edu as psi
    >>> X = np.random.default_rng(1).normal(size=(200, 50))
    >>> sel = psi.select(CountingKnockoffs(0.2), X=X, y=X[:, :10].sum(axis=1), rng=2)
    >>> sel.active.tolist()
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    """

    q: float = 0.1
    _: KW_ONLY
    ratio: float = 1.0
    null_share: float = 1.0

    def __post_init__(self) -> None:
        check_fraction(self.q, "q")
        check_positive(self.ratio, "ratio")
        check_null_share(self.null_share)

    def fit(self, design: Design, rng: np.random.Generator) -> KnockoffFit:
        predictors = design.predictors
        n, p, r = predictors.n, predictors.p, max(1, round(self.ratio * predictors.p))
        check_width(max(p, r))
        _check_independent(predictors)
        noise = fresh_stream(rng).standard_normal((n, r))
        both = with_columns(design, np.hstack((predictors.X, noise)))
        nulls_per_fake = p * self.null_share / (1 + r)
        # The path is followed only until so many fakes are in that no later λ could qualify.
        for depth in _DEPTHS:
            originals, fakes = np.split(lasso_entries(both, depth), [p])
            if (1 + np.count_nonzero(fakes)) * nulls_per_fake > self.q * p:
                break
        assumption = (
            f"Counting knockoffs with {r} fake columns: the false discovery rate is at most "
            f"{self.q:g} if the columns are independent and normal"
        )
        bound = f", and at most {self.null_share:.0%} are null." if self.null_share < 1 else "."
        return KnockoffFit.cut(
            originals,
            *counting_estimate(originals, fakes, nulls_per_fake),
            self.q,
            label="entry",
            W=originals,
            fewest=int(np.ceil(nulls_per_fake / self.q - 1e-9)),
            construction="counting",
            exact=True,
            notes=(assumption + bound,),
        )


def counting_estimate(
    originals: FloatArray, fakes: FloatArray, nulls_per_fake: float
) -> tuple[FloatArray, FloatArray]:
    """The penalties at which originals enter, in increasing order, and the FDP estimated there."""
    lams = np.unique(originals[originals > 0])
    false = (1 + count_at_least(fakes, lams)) * nulls_per_fake
    return lams, false / count_at_least(originals, lams)


def check_null_share(value: object) -> float:
    """Return a share above 0 and at most 1."""
    if check_positive(value, "null_share") > 1:
        raise ValueError(f"null_share must be above 0 and at most 1, not {value!r}.")
    return float(value)  # type: ignore[arg-type]


def _check_independent(predictors: Predictors) -> None:
    """Refuse correlations that independent columns would show less than once in a million times."""
    n, p = predictors.n - predictors.intercept, predictors.p
    if p < 2 or n < 2:
        return
    squares, pairs = np.triu(predictors.gram, 1) ** 2, p * (p - 1) / 2
    too_large = squares.max() > betainccinv(0.5, (n - 1) / 2, 1e-8 / pairs)
    if too_large or n * squares.sum() > 1.2 * chdtri(pairs, 1e-8):
        first, second = predictors.names(divmod(int(squares.argmax()), p))
        raise ValueError(
            f"Counting knockoffs need independent columns, and these are correlated: {first!r} and "
            f"{second!r} most of all. Use psi.knockoffs.Knockoffs."
        )
