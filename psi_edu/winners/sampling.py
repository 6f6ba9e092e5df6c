"""Two sampling models for "the first estimate was the largest" (García Rasines and Young, 2025).

In the *joint* model, all the estimates are drawn again and again until the first is the largest.
In the *conditional* model the others are drawn once, and the first is drawn until it beats them.
The estimates are independent and normal, with one known standard error.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from psi_edu.arrays import FloatArray, Seed
from psi_edu.checks import as_generator, check_choice, check_count, check_positive, check_shape
from psi_edu.design.values import Names, align, as_vector
from psi_edu.winners.quadrature import EDGES, log_beats, panels

MODELS = ("joint", "conditional")
_MOST_DRAWS = 1e8


def log_win_probability(means: ArrayLike, *, sigma: float = 1.0) -> float:
    r"""The log of the chance that the first of some independent normal estimates is the largest.

    .. math:: \varphi(\theta) = \int \phi(x - \theta_1) \prod_{j > 1} \Phi(x - \theta_j)\,dx

    Examples
    --------
    >>> print(np.exp(log_win_probability([0, 0, 0, 0])).round(6))
    0.25
    """
    theta, _ = _standardized(means, "means", sigma)
    theta = theta - theta[0]
    # The integrand peaks near the average of the first mean and those that are above that average.
    rivals = np.sort(theta[1:])[::-1]
    centre = max(0, (np.cumsum(rivals) / np.arange(2, len(theta) + 1)).max())
    x, log_weight = panels(centre + EDGES / 3)
    log_integral = logsumexp(log_weight - x * x / 2 + log_beats(x, rivals))
    return min(float(log_integral - np.log(2 * np.pi) / 2), 0.0)


def winner_log_likelihood(
    y: ArrayLike, means: ArrayLike, *, model: str, sigma: float = 1.0
) -> float:
    r"""The log density of `y`, given that its largest entry was the one to win.

    Both models divide :math:`\prod_j \phi(y_j - \theta_j)` by a chance of winning. The "joint"
    model's is `log_win_probability`, and involves every mean. The "conditional" model's is
    :math:`\Phi(\theta_1 - y_{(2)})`, so its likelihood factorises.

    Examples
    --------
    >>> [round(winner_log_likelihood([1, 0], [0, 0], model=model), 3) for model in MODELS]
    [-1.645, -1.645]
    """
    check_choice(model, "model", MODELS)
    z, names = _standardized(y, "y", sigma)
    theta = align(*_standardized(means, "means", sigma), names, "means")
    if len(z) != len(theta):
        raise ValueError(f"means has {len(theta)} entries, but y has {len(z)}.")
    first = int(z.argmax())
    if model == "joint":
        log_selected = log_win_probability(np.roll(theta, -first))
    else:
        log_selected = log_ndtr(theta[first] - np.delete(z, first).max())
    log_density = -np.sum((z - theta) ** 2 + np.log(2 * np.pi)) / 2 - len(z) * np.log(sigma)
    return float(log_density - log_selected)


def sample_winners(
    means: ArrayLike, size: int, *, model: str, sigma: float = 1.0, rng: Seed = None
) -> FloatArray:
    """Draw `size` rows of estimates in which the first is the largest, under either `model`.

    Examples
    --------
    >>> draws = sample_winners([0, 1, 2], 4, model="joint", rng=1)
    >>> draws.shape, draws.argmax(axis=1)
    ((4, 3), array([0, 0, 0, 0]))
    """
    check_choice(model, "model", MODELS)
    theta, generator = _standardized(means, "means", sigma)[0], as_generator(rng)
    shape = check_shape((check_count(size, "size"), len(theta)), "size times the number of means")
    if model == "conditional":
        z = theta + generator.standard_normal(shape)
        # Inverting the upper tail stands in for drawing until the first is the largest.
        log_tail = log_ndtr(theta[0] - z[:, 1:].max(axis=1)) - generator.exponential(size=size)
        z[:, 0] = theta[0] - ndtri_exp(log_tail)
        return sigma * z
    log_chance = log_win_probability(theta)
    if np.log(size * len(theta)) - log_chance > np.log(_MOST_DRAWS):
        raise ValueError(
            f"The first estimate wins with probability {np.exp(log_chance):.2g}, so drawing until "
            f"it has won size={size} times would take too long."
        )
    rows = 1 + int(min(size / np.exp(log_chance), 1e6 / len(theta)))
    wins = [np.empty((0, len(theta)))]
    while sum(map(len, wins)) < size:
        z = theta + generator.standard_normal((rows, len(theta)))
        wins.append(z[z.argmax(axis=1) == 0])
    return sigma * np.concatenate(wins)[:size]


def _standardized(values: ArrayLike, name: str, sigma: float) -> tuple[FloatArray, Names]:
    """Two or more values in units of σ, and their names."""
    vector, names = as_vector(values, name)
    if len(vector) < 2:
        raise ValueError(f"{name} needs at least two entries: a winner and a rival.")
    return vector / check_positive(sigma, "sigma"), names
