"""From what users pass in to checked arrays."""

from psi_edu.design.means import Counts, Means
from psi_edu.design.predictors import Predictors
from psi_edu.design.projection import Projection, RankError
from psi_edu.design.regression import Design, Refit
from psi_edu.design.terms import Term

__all__ = ["Counts", "Design", "Means", "Predictors", "Projection", "RankError", "Refit", "Term"]
