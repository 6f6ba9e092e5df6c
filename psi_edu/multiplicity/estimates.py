"""Estimates of a selected mean that allow for its selection."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.pivots import TruncatedPivot
from psi_edu.pivots.laws import Normal


def conditional_mle(pivot: TruncatedPivot) -> FloatArray:
    r"""The mean that maximises each truncated normal likelihood.

    .. math:: \hat\mu = \arg\max_\mu\ \phi\{(y - \mu)/se\} \big/ P_\mu(Y \in \mathcal T)

    It is the mean at which the truncated law has the expectation y. An estimate at the very end
    of its set has no such mean, and gets NaN.

    Examples
    --------
    >>> print(conditional_mle(TruncatedPivot([2.2, 6.0], 1.0, [(2, np.inf)])).round(2))
    [-2.61  6.  ]
    """
    from psi_edu.solvers.truncated import fill_likeliest

    t = np.empty(len(pivot.estimate))
    fill_likeliest(Normal().numbers, pivot.pieces, t)
    return np.asarray(pivot.estimate - t * pivot.std_error)


class LazyColumns(Mapping[str, FloatArray]):
    """Columns of a result that are computed when first read. A simulation never reads them."""

    def __init__(self, **recipes: Callable[[], FloatArray]) -> None:
        self._recipes = recipes
        self._known: dict[str, FloatArray] = {}

    def __getitem__(self, name: str) -> FloatArray:
        if name not in self._known:
            self._known[name] = self._recipes[name]()
        return self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._recipes)

    def __len__(self) -> int:
        return len(self._recipes)
