"""Penalised binomial and Poisson likelihoods, as a sequence of penalised quadratics.

Each step minimises a quadratic that has the likelihood's own gradient. Its Hessian only decides
how fast the steps converge, so an old one is kept for as long as it works. `X` has a row for each
column of the design, the constant included. The other names are those of `descent`.
"""

import math

import numpy as np

from psi_edu.arrays import FloatArray
from psi_edu.solvers.compiling import add_row, compiled, dot, inner
from psi_edu.solvers.descent import CURVATURE, Factor, descend, imbalance, rounding, solve_active

ETA, MEAN, VARIANCE = 0, 1, 2


@compiled
def evaluate(
    X: FloatArray,
    y: FloatArray,
    binomial: bool,
    concave: bool,
    fitted: FloatArray,
    gradient: FloatArray,
    weights: FloatArray,
) -> None:
    """From the linear predictor, fill in the rest of `fitted`, the gradient and the curvatures."""
    m, n = X.shape
    residual = np.empty(n, X.dtype)
    for i in range(n):
        mean = inverse_link(fitted[ETA, i], binomial)
        fitted[MEAN, i], residual[i] = mean, y[i] - mean
        fitted[VARIANCE, i] = max(mean * (1 - mean) if binomial else mean, 1e-12)
    for j in range(m):
        gradient[j] = dot(X, j, residual, 0, n) / n
        if concave:
            total = 0.0
            for i in range(n):
                total += fitted[VARIANCE, i] * X[j, i] ** 2
            weights[CURVATURE, j] = total / n


@inner
def inverse_link(eta: float, binomial: bool) -> float:
    return 1 / (1 + math.exp(-eta)) if binomial else math.exp(eta)


@inner
def step_length(fitted: FloatArray, change: FloatArray, promised: float, binomial: bool) -> float:
    """The share of a step that is sure to lead downhill.

    A step that moves no linear predictor by more than ½ changes the Hessian too little to
    overshoot. A longer one is halved until the slope has risen no more than was `promised`.
    """
    longest, share = 0.0, 1.0
    for i in range(len(change)):
        longest = max(longest, abs(change[i]))
    while 0.5 < share * longest < np.inf:
        rise = 0.0
        for i in range(len(change)):
            mean = inverse_link(fitted[ETA, i] + share * change[i], binomial)
            rise += change[i] * (mean - fitted[MEAN, i])
        if rise <= promised * len(change):
            break
        share /= 2
    return share


@inner
def move(
    X: FloatArray,
    binomial: bool,
    fitted: FloatArray,
    b: FloatArray,
    proposal: FloatArray,
    promised: float,
) -> float:
    """Take `b` and the linear predictor towards a proposal, and return what share of the way."""
    m, n = X.shape
    change = np.zeros(n, X.dtype)
    for j in range(m):
        if proposal[j] != b[j]:
            add_row(change, X.dtype.type(proposal[j] - b[j]), X, j, 0, n)
    share = step_length(fitted, change, promised, binomial)
    for j in range(m):
        b[j] = (1 - share) * b[j] + share * proposal[j]
    for i in range(n):
        fitted[ETA, i] += share * change[i]
    return share


@compiled
def newton_steps(
    X: FloatArray,
    y: FloatArray,
    binomial: bool,
    fitted: FloatArray,
    H: FloatArray,
    lam: FloatArray,
    weights: FloatArray,
    pieces: FloatArray,
    slack: float,
    b: FloatArray,
    gradient: FloatArray,
    factor: Factor,
    patience: float,
    steps: int,
    defect: FloatArray,
    result: FloatArray,
) -> bool:
    """Step towards the minimum at the one penalty in `lam`, and say whether it was reached.

    Once the KKT conditions hold to `slack`, one more step, which needs no pass over the rows, goes
    into `result`. The search gives up, to ask for a new Hessian, after this many `steps` or when
    one leaves more than `patience` of the imbalance.

    `defect` comes in as a guess of how far the quadratic will misjudge the gradient at the
    minimum, and goes out as how far it did. From one λ to the next that changes little.
    """
    m, convex = len(b), len(pieces) == 1
    scores, proposal, predicted, excess = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    before = np.inf
    for step in range(steps):
        nonzero, zero = imbalance(gradient, b, lam[0], weights, pieces, excess)
        allowed = slack + 4 * rounding(H, b)
        reached = nonzero <= allowed and zero <= allowed
        if not (reached or nonzero + zero < patience * before):
            return False
        before, guessing = nonzero + zero, step == 0 and not reached

        for j in range(m):
            proposal[j] = b[j]
            scores[j] = predicted[j] = gradient[j] + guessing * defect[j]
        loose = max(slack, before) / 100
        # If no column joins or leaves, one solve is the whole step, and it cancels the excess.
        settled = convex and step > 0 and zero <= loose
        if settled and solve_active(
            H, excess, proposal, lam[0], weights, pieces, factor, loose, False
        ):
            for j in range(m):
                result[0, j] = proposal[j]
                predicted[j] -= excess[j] if b[j] != 0 else 0.0
        else:
            descend(H, b, scores, lam, weights, pieces, loose, proposal, predicted, factor, result)
        if reached:
            return True

        promised = 0.0
        for j in range(m):
            promised += (proposal[j] - b[j]) * (gradient[j] - predicted[j])
        share = move(X, binomial, fitted, b, proposal, promised)
        evaluate(X, y, binomial, not convex, fitted, gradient, weights)
        for j in range(m):
            defect[j] = defect[j] + gradient[j] - predicted[j] if share == 1 else 0.0
    return False
