import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import log_ndtr, ndtr
from scipy.stats import kstest, multivariate_normal

from psi_edu.winners import (
    log_win_probability,
    model_interval,
    sample_winners,
    winner_log_likelihood,
)


@pytest.mark.parametrize("gap", [-300, -3, 0.5, 9])
def test_the_chance_of_beating_one_rival(gap):
    expected = log_ndtr(gap / np.sqrt(2))
    assert log_win_probability([2 * gap, 0], sigma=2) == pytest.approx(expected, abs=1e-9)


def test_equal_means_win_equally_often():
    assert log_win_probability(np.zeros(500)) == pytest.approx(-np.log(500))


@pytest.mark.parametrize("model", ["joint", "conditional"])
def test_each_density_integrates_to_one_and_describes_its_sampler(model):
    means, (nodes, weights) = [0, 1], np.polynomial.legendre.leggauss(24)
    second, gap = np.meshgrid(1 + 12 * nodes, 6 * (1 + nodes))
    density = [
        np.exp(winner_log_likelihood([y + d, y], means, model=model, sigma=2))
        for y, d in zip(second.ravel(), gap.ravel(), strict=True)
    ]
    mass = 72 * np.outer(weights, weights).ravel() * density
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    draws = sample_winners(means, 20000, model=model, sigma=2, rng=1)
    expected = [mass @ (second + gap).ravel(), mass @ second.ravel()]
    assert draws.mean(axis=0) == pytest.approx(expected, abs=3.5 * 2 / np.sqrt(20000))


@pytest.mark.parametrize("model", ["joint", "conditional"])
def test_the_truncated_pivot_is_uniform_under_both_models(model):
    y = sample_winners([0.5, 0, 1, 1], 2000, model=model, rng=2)
    naive = ndtr(0.5 - y[:, 0])
    assert kstest(naive / ndtr(0.5 - y[:, 1:].max(axis=1)), "uniform").pvalue > 0.001
    assert kstest(naive, "uniform").pvalue < 1e-9


def joint_tail(theta, y, others):
    def density(x):
        return np.exp(-((x - theta) ** 2) / 2 + log_ndtr(x - np.array(others)).sum())

    above = quad(density, y, y + 15, epsabs=0)[0]
    return above / (above + quad(density, y - 25, y, epsabs=0)[0])


def test_the_joint_interval_matches_adaptive_quadrature():
    result = model_interval([3.0, 6.4, 6.2], 2, model="joint")
    tails = [joint_tail(end / 2, 3.2, [1.5, 3.1]) for end in (*result.ci_low, *result.ci_high, 0)]
    assert tails == pytest.approx([0.025, 0.975, result.p_value[0] / 2])
    assert result.guarantee == "none"
    known = model_interval([3.0, 6.4, 6.2], 2, model="joint", means=[0, np.pi, 1])
    assert joint_tail(known.ci_low[0] / 2, 3.2, [0, 0.5]) == pytest.approx(0.025)
    assert known.guarantee == "conditional"


@pytest.mark.parametrize(("model", "variance"), [("conditional", 1), ("joint", 2)])
def test_with_a_follow_up_the_pivot_is_a_bivariate_normal_probability(model, variance):
    result = model_interval([2.5, 1.5], 1, model=model, follow_up=[2.0, 0.9])
    law = multivariate_normal(cov=[[1 / 3, 1 / 3], [1 / 3, variance]])
    assert result.estimate[0] == pytest.approx(1.8)
    for theta, tail in ((result.ci_low[0], 0.025), (result.ci_high[0], 0.975)):
        both = law.cdf([theta - 1.8, theta - 1.5])
        assert both / ndtr((theta - 1.5) / np.sqrt(variance)) == pytest.approx(tail, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample_winners([0, 20], 10, model="joint"), "too long"),
        (lambda: sample_winners([0], 10, model="joint"), "two entries"),
        (lambda: winner_log_likelihood([1, 0], [0, 0, 0], model="joint"), "means has 3"),
        (lambda: model_interval([1, 0], 1, model="first"), "model must"),
        (lambda: model_interval([1, 0], 1, model="joint", follow_up=[50]), "Check sigma"),
        (lambda: model_interval([1, 0], 1, model="conditional", means=[0, 0]), "means is for"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_named_means_are_matched_to_named_estimates():
    y, means = {"a": 2.5, "b": 1.5, "c": 0.0}, {"c": -3.0, "b": 1.0, "a": 2.0}
    values, in_order = list(y.values()), [2.0, 1.0, -3.0]
    by_name = model_interval(y, 1, model="joint", means=means).sets["a"]
    assert by_name == model_interval(values, 1, model="joint", means=in_order).sets[0]
    by_name = winner_log_likelihood(y, means, model="joint")
    assert by_name == winner_log_likelihood(values, in_order, model="joint")
