"""A penalised problem on some of the columns, with what the solver remembers between penalties."""

import numpy as np
from scipy.linalg import lapack

from psi_edu.arrays import FloatArray
from psi_edu.solvers.descent import CURVATURE, L1, L2, descend
from psi_edu.solvers.families import Family
from psi_edu.solvers.likelihood import VARIANCE, evaluate, newton_steps
from psi_edu.solvers.penalties import Penalty


class WorkingSet:
    """The coefficients `b`, and the Cholesky factor of the equations of those that are not zero."""

    def __init__(self, b: FloatArray, weights: FloatArray, penalty: Penalty) -> None:
        self.b, self.weights, self.penalty = b, weights, penalty
        self.R, self.ridge = np.empty((len(b), len(b))), np.empty(len(b))
        self.order, self.held = np.empty(len(b), np.intp), np.empty(len(b), np.intp)
        self.held.fill(-1)
        self.factor = self.R, self.order, self.held, self.ridge

    def factorize(self, H: FloatArray, lam: float) -> None:
        """Start a new factor. LAPACK makes a large one faster than the solver would."""
        self.held.fill(-1)
        if len(H) < 40 or len(active := self.b.nonzero()[0]) < 40:
            return
        weights, pieces = self.weights[:, active], self.penalty.pieces
        size = weights[CURVATURE] * np.abs(self.b[active])
        piece = np.sum(size > pieces[:-1, :1] * (lam * weights[L1]), axis=0)
        matrix = H.take(active, axis=0).take(active, axis=1)
        matrix.flat[:: len(active) + 1] += lam * weights[L2] - weights[CURVATURE] * pieces[piece, 2]
        lower, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
        if not failure:
            self.R[: len(active), : len(active)] = lower.T
            self.order[: len(active)], self.held[active] = active, piece
            self.ridge[active] = lam * weights[L2]


class LeastSquares(WorkingSet):
    """Least squares, which needs only the Gram matrix and the scores."""

    def __init__(
        self,
        gram: FloatArray,
        scores: FloatArray,
        b: FloatArray,
        weights: FloatArray,
        penalty: Penalty,
    ) -> None:
        super().__init__(b, weights, penalty)
        self.gram, self.scores, self.gradient = gram, scores, scores - gram.dot(b)

    def follow(self, lams: FloatArray) -> FloatArray:
        """A row of coefficients for each λ, up to any at which the solver fails."""
        path = np.empty((len(lams), len(self.b)))
        quadratic = self.gram, np.zeros(len(self.b)), self.scores
        penalty = lams, self.weights, self.penalty.pieces
        return path[: descend(*quadratic, *penalty, 0.0, self.b, self.gradient, self.factor, path)]


class Likelihood(WorkingSet):
    """A binomial or Poisson likelihood. `X` has a row for each column, the constant included."""

    def __init__(
        self,
        X: FloatArray,
        y: FloatArray,
        family: Family,
        b: FloatArray,
        weights: FloatArray,
        penalty: Penalty,
    ) -> None:
        super().__init__(b, weights, penalty)
        self.fitted, self.gradient = np.empty((3, len(y))), np.empty(len(b))
        self.fitted[0] = b @ X
        self.data = X, y, family.name == "binomial"
        self.hessian: FloatArray | None = None
        self.defect = np.zeros(len(b))
        # The more columns, the dearer a Hessian is beside a step, and the longer it is kept.
        # MCP and SCAD may leave one valley for another, so their steps need not shrink.
        self.patience = min(0.05 + len(b) / 800, 0.5) if penalty.convex else np.inf
        evaluate(*self.data, not penalty.convex, self.fitted, self.gradient, weights)

    def follow(self, lams: FloatArray, slacks: FloatArray) -> FloatArray:
        """A row of coefficients for each λ, up to any whose KKT conditions miss their slack."""
        path, falls = np.empty((len(lams), len(self.b))), np.diff(lams).tolist()
        for index, slack in enumerate(slacks.tolist()):
            smooth = index > 1 and self.penalty.convex and falls[index - 2] < 0
            self.defect *= min(falls[index - 1] / falls[index - 2], 1) if smooth else 0
            here = slice(index, index + 1)
            if not self._minimize(lams[here], slack, path[here]):
                return path[:index]
        return path

    def _minimize(self, lam: FloatArray, slack: float, result: FloatArray) -> bool:
        state = slack, self.b, self.gradient, self.factor, self.patience
        for attempt in range(1000 if self.penalty.convex else 40):
            # The concavity moves with the fit, which can send full steps round in a circle.
            damped = attempt > 1 and not self.penalty.convex
            if damped and self._saturated():
                break
            if attempt or self.hessian is None:
                self.hessian = self._hessian(0.3 if damped else 0.0, rough=attempt < 4)
                self.factorize(self.hessian, lam[0])
                self.defect.fill(0)
            problem = *self.data, self.fitted, self.hessian, lam, self.weights, self.penalty.pieces
            steps = 60 if damped else 20
            if newton_steps(*(*problem, *state, steps, self.defect, result)):
                if attempt:
                    self.defect.fill(0)
                if damped:
                    self.hessian = None
                return True
        return False

    def _saturated(self) -> bool:
        """Whether nearly every outcome is certain, so that a flat penalty lets slopes run away."""
        _, y, binomial = self.data
        return binomial and bool(self.fitted[VARIANCE].mean() < 0.05 * y.var())

    def _hessian(self, damping: float, *, rough: bool) -> FloatArray:
        # The Hessian only steers, so single precision does unless the steps are slow to converge.
        X = self.data[0]
        dtype = np.dtype(np.float32) if rough and X.size > 20_000 else X.dtype
        roots = np.sqrt(self.fitted[VARIANCE] / X.shape[1], dtype=dtype)
        weighted = np.multiply(X, roots, dtype=dtype)
        hessian = np.asarray(weighted @ weighted.T, float)
        # Rounding must not make a direction look flatter than it is.
        hessian.flat[:: len(X) + 1] *= 1 + damping + 16 * float(np.finfo(dtype).eps)
        return hessian
