"""An ancillary statistic with finitely many values: dividing by φ(θ; a), or by φ(θ)."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_choice, check_count, check_shape
from psi_edu.design.values import as_array
from psi_edu.pivots.inversion import Ruler
from psi_edu.results import Inference
from psi_edu.theory.families import BaseFamily
from psi_edu.theory.masses import Kernel
from psi_edu.theory.model import SelectiveModel
from psi_edu.theory.selection_functions import as_number


def is_joint(divisor: str) -> bool:
    """Whether the divisor is φ(θ), "joint", and not φ(θ; a), "conditional"."""
    check_choice(divisor, "divisor", ["conditional", "joint"])
    return divisor == "joint"


def label(result: Inference, divisor: str, ancillary: str) -> Inference:
    """The result, saying whether it was conditioned on the `ancillary` statistic."""
    known = (
        f"selection, but not {ancillary}." if is_joint(divisor) else f"selection and {ancillary}."
    )
    return replace(result, method=divisor, guarantee="conditional", conditioned_on=known)


class MixedExperiment:
    r"""One of several experiments is chosen at random, and its result is then selected.

    Which one was run, A = a, is ancillary. The selective density may divide by the selection
    probability of that experiment, or by the average over all of them:

    .. math:: \varphi(\theta; a) \quad\text{or}\quad
              \varphi(\theta) = \sum_a P(A = a)\, \varphi(\theta; a).

    ``divisor="conditional"`` gives coverage for each a, and therefore overall. ``"joint"`` gives
    it only on average over the selected a.

    Parameters
    ----------
    models : mapping
        A `SelectiveModel` for each value of A. They share θ.
    probabilities : array_like or mapping, optional
        The law of A before selection; equal by default.

    Examples
    --------
    A first sample of 5 or 50 must be significant before 10 more observations are taken.

    >>> from psi_edu.theory import Above, TwoStage
    >>> trial = MixedExperiment({n: TwoStage(n, 10, Above(1.96 / n**0.5)).carving for n in (5, 50)})
    >>> for divisor in ("conditional", "joint"):
    ...     print(divisor, f"{trial.infer(0.35, 50, divisor=divisor).sets['θ']:.3f}")
    conditional [-0.205, 0.578]
    joint [-0.603, 0.581]
    """

    def __init__(self, models: Mapping[Any, SelectiveModel], probabilities: Any = None) -> None:
        listed = list(models.values()) if isinstance(models, Mapping) else []
        if not listed or not all(isinstance(model, SelectiveModel) for model in listed):
            raise ValueError("models must be a dict from each value of A to its SelectiveModel.")
        if len({(model.family.domain, model.family.discrete) for model in listed}) > 1:
            raise ValueError("The models must share θ's domain, and be all discrete or all not.")
        self.models = dict(models)
        if isinstance(probabilities, (Mapping, pd.Series)):
            probabilities = [probabilities.get(a, -1) for a in models]
        equal = np.full(len(listed), 1 / len(listed))
        shares = equal if probabilities is None else as_array(probabilities, "probabilities")
        if shares.shape != equal.shape or (shares <= 0).any() or abs(shares.sum() - 1) > 1e-9:
            raise ValueError(
                "probabilities must hold one number above 0 for each model, adding to 1."
            )
        self.probabilities = shares
        self._mixture = _Mixture([model.kernel for model in listed], np.log(shares))

    def __repr__(self) -> str:
        return f"MixedExperiment(A in {list(self.models)})"

    def given(self, a: Hashable, *, divisor: str = "conditional") -> SelectiveModel:
        """The model on which inference rests once A = a has been seen.

        With the joint divisor, its distribution functions are those of y with A averaged out, and
        its likelihood is that of the pair (a, y).
        """
        if a not in self.models:
            raise ValueError(f"a must be one of {list(self.models)}, not {a!r}.")
        return _JointModel(self._mixture, self.models[a]) if is_joint(divisor) else self.models[a]

    def selection_probability(self, theta: ArrayLike, a: Hashable = None) -> FloatArray:
        """φ(θ; a), or φ(θ) if `a` is left out."""
        model = SelectiveModel(self._mixture) if a is None else self.given(a)
        return model.selection_probability(theta)

    def ancillary_probabilities(self, theta: ArrayLike) -> pd.DataFrame:
        """P(A = a | selected), with a row for each θ and a column for each a."""
        values = as_array(theta, "theta").ravel()
        logs = [model.log_selection_probability(values) for model in self.models.values()]
        shares = softmax(np.transpose(logs) + np.log(self.probabilities), axis=1)
        return pd.DataFrame(shares, pd.Index(values, name="θ"), list(self.models))

    def infer(
        self,
        y: float,
        a: Hashable,
        *,
        divisor: str = "conditional",
        level: float = 0.95,
        null: float | None = None,
    ) -> Inference:
        """Exact inference from the selected result y of experiment a."""
        result = self.given(a, divisor=divisor).infer(y, level=level, null=null)
        return label(result, divisor, f"A = {a}")

    def rvs(
        self, theta: float, size: int, *, divisor: str = "joint", rng: Seed = None
    ) -> pd.DataFrame:
        """Selected pairs (a, y).

        "joint" redraws both until selection occurs; "conditional" keeps a and redraws only y.
        """
        theta, generator = as_number(theta, "theta"), as_generator(rng)
        check_shape(check_count(size, "size"), "size")
        shares = self.probabilities
        if is_joint(divisor):
            shares = self.ancillary_probabilities(theta).to_numpy()[0]
        chosen = generator.choice(len(shares), size, p=shares)
        y, models = np.empty(size), list(self.models.values())
        for place in np.unique(chosen):
            y[chosen == place] = models[place].rvs(theta, (chosen == place).sum(), rng=generator)
        return pd.DataFrame({"a": pd.Index(list(self.models))[chosen], "y": y})


@dataclass(frozen=True, repr=False)
class _Mixture(BaseFamily):
    """The sum of P(A = a) f(y | a; θ) p(y, a). Its total mass is φ(θ), not 1."""

    kernels: Sequence[Kernel]
    log_shares: FloatArray

    def __post_init__(self) -> None:
        vars(self).update(
            domain=self.kernels[0].family.domain, discrete=self.kernels[0].family.discrete
        )

    def __repr__(self) -> str:
        return f"a mixture of {len(self.kernels)} selected experiments"

    @np.errstate(invalid="ignore")
    def _average(self, logs: list[FloatArray]) -> FloatArray:
        return np.asarray(np.logaddexp.reduce(np.stack(logs, axis=-1) + self.log_shares, axis=-1))

    def logpdf(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        return self._average([kernel.log_value(y, theta) for kernel in self.kernels])

    def log_mass(self, low: FloatArray, high: FloatArray, theta: FloatArray) -> FloatArray:
        return self._average([kernel.log_mass(low, high, theta, False) for kernel in self.kernels])

    def landmarks(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        points, spreads = zip(*(one.family.landmarks(theta) for one in self.kernels), strict=True)
        knots = [np.tile(one.selection.knots, (len(theta), 1)) for one in self.kernels]
        return np.hstack([*points, *knots]), np.min(spreads, axis=0)


class _JointModel(SelectiveModel):
    """The law of y over all the experiments, with the likelihood of the one that was run."""

    def __init__(self, mixture: _Mixture, run: SelectiveModel) -> None:
        super().__init__(mixture)
        self.run = run

    def __repr__(self) -> str:
        return f"SelectiveModel({self.family!r})"

    @property
    def unadjusted(self) -> SelectiveModel:
        return self.run.unadjusted

    @property
    def selects(self) -> bool:
        return True

    def observed(self, y: ArrayLike) -> FloatArray:
        return self.run.observed(y)

    def ruler(self, sample: FloatArray) -> Ruler:
        return self.run.ruler(sample)

    def face_value_curve(self, sample: FloatArray, theta: FloatArray) -> FloatArray:
        return self.run.face_value_curve(sample, theta)

    def log_likelihood(self, theta: ArrayLike, y: ArrayLike) -> FloatArray:
        ratio = self.run.log_selection_probability(theta) - self.log_selection_probability(theta)
        return self.run.log_likelihood(theta, y) + np.size(y) * ratio

    def infer(self, y: float, *, level: float = 0.95, null: float | None = None) -> Inference:
        return label(super().infer(y, level=level, null=null), "joint", "A")
