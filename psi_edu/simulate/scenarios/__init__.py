"""Worlds in which the truth is known, for a `Study` to draw data from."""

from psi_edu.results import Truth
from psi_edu.simulate.scenarios.base import Custom, Scenario
from psi_edu.simulate.scenarios.designs import AR1, Equicorrelated, Independent
from psi_edu.simulate.scenarios.means import Means, Multinomial
from psi_edu.simulate.scenarios.regression import Generalized, Linear, buja

__all__ = [
    "AR1",
    "Custom",
    "Equicorrelated",
    "Generalized",
    "Independent",
    "Linear",
    "Means",
    "Multinomial",
    "Scenario",
    "Truth",
    "buja",
]
