"""The choice between φ(θ; a) and φ(θ): mixed experiments, location and exponential families."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, ndtr

from psi_edu.theory import (
    Above,
    ExponentialModel,
    Family,
    LocationModel,
    MixedExperiment,
    Noisy,
    NormalMean,
    SelectiveModel,
    Significant,
    TwoStage,
    two_by_two,
)
from tests.support import errors_from

STAGES = {n: TwoStage(n, 10, Above(1.96 / n**0.5)).carving for n in (5, 50)}
TRIAL = MixedExperiment(STAGES)
SAMPLE = np.array([0.8, 1.5, 2.1, 2.9, 4.2])


@pytest.mark.parametrize(
    ("n1", "mean", "limits"),
    [
        (5, 0.60, [(0.094, 1.106), (-0.246, 0.940), (-0.243, 0.874)]),
        (50, 0.35, [(0.097, 0.603), (-0.205, 0.578), (-0.603, 0.581)]),
    ],
)
def test_random_sample_size_intervals(n1, mean, limits):
    results = [
        TRIAL.given(n1).naive(mean),
        TRIAL.infer(mean, n1),
        TRIAL.infer(mean, n1, divisor="joint"),
    ]
    assert_allclose([one.sets["θ"].bounds[0] for one in results], limits, atol=6e-4)
    assert [one.method for one in results] == ["naive", "conditional", "joint"]


def test_random_sample_size_stops_being_ancillary():
    shares = TRIAL.ancillary_probabilities([-0.25, 0, 0.25])[5]
    assert_allclose(shares, [0.984, 0.5, 0.160], atol=6e-4)
    joint = TRIAL.given(5, divisor="joint")
    assert_allclose(np.sort(joint.modes(0.6)), [-0.060, 0.531], atol=6e-4)
    theta = np.array([-0.5, 0.1, 0.6])
    divisor = ndtr(np.outer(theta, np.sqrt([5, 50])) - 1.96).mean(axis=1)
    assert_allclose(TRIAL.selection_probability(theta), divisor)
    by_hand = -15 * (0.6 - theta) ** 2 / 2 - np.log(divisor)
    assert_allclose(np.diff(joint.log_likelihood(theta, 0.6)), np.diff(by_hand))


def test_joint_intervals_cover_only_on_average():
    rng, joint = np.random.default_rng(7), TRIAL.given(5, divisor="joint")
    n1 = rng.choice([5, 50], 20_000)
    first, second = rng.normal(0.3, n1**-0.5), rng.normal(0.3, 10**-0.5, len(n1))
    went_on = first * n1**0.5 > 1.96
    mean, n1 = ((n1 * first + 10 * second) / (n1 + 10))[went_on], n1[went_on]
    covered = joint.p_value(mean, 0.3) > 0.05
    assert abs(errors_from(covered, 0.95)) < 3.5
    for size, expected in ((5, 0.775), (50, 0.981)):
        assert joint.coverage(0.3, under=STAGES[size]) == pytest.approx(expected, abs=6e-4)
        assert abs(errors_from(covered[n1 == size], expected)) < 3.5
        assert abs(errors_from(STAGES[size].p_value(mean[n1 == size], 0.3) > 0.05, 0.95)) < 3.5
    redrawn, kept = (TRIAL.rvs(0.3, 3000, divisor=one, rng=rng) for one in ("joint", "conditional"))
    assert stats.ks_2samp(redrawn["y"], mean).pvalue > 0.001
    assert abs(errors_from(kept["a"] == 5, 0.5)) < 3.5


def test_logistic_location_example():
    model = LocationModel(stats.logistic(), Significant(0.05))
    given, estimate = model.given(SAMPLE), model.estimate(SAMPLE)
    assert_allclose([estimate, given.selection.threshold], [2.2561, 1.2117], atol=6e-5)
    assert_allclose(model.naive(SAMPLE).sets["θ"].bounds, [[0.804, 3.744]], atol=6e-4)
    assert_allclose(model.infer(SAMPLE).sets["θ"].bounds, [[-0.174, 3.736]], atol=6e-4)
    assert given.sf(estimate, -100) == pytest.approx(0.0054, abs=6e-5)
    assert given.confidence_set(estimate, level=0.99).hull[0] == -np.inf


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_cauchy_location_example_in_any_units(unit):
    model, y = LocationModel(stats.cauchy(scale=unit), Significant(0.05)), SAMPLE * unit
    found = [model.estimate(y), model.given(y).selection.threshold]
    assert_allclose(np.divide(found, unit), [2.0621, 0.9986], atol=6e-5)
    assert_allclose(model.naive(y).sets["θ"].bounds / unit, [[0.855, 3.579]], atol=6e-4)
    result = pickle.loads(pickle.dumps(model.infer(y)))
    assert_allclose(
        result.sets["θ"].bounds.ravel() / unit, [-376.29, -0.5614, 0.1986, 3.564], rtol=3e-4
    )
    assert result.p_value[0] < 0.05


def test_the_ends_of_the_disconnected_set_against_mpmath():
    model = LocationModel(stats.cauchy(), Significant(0.05))

    def beyond(x):  # the mass of U below -x, where U has a density proportional to the likelihood
        def likelihood(u):
            return 1 / mp.fprod(1 + (y - u) ** 2 for y in SAMPLE)

        size = likelihood(-x)
        return size * mp.quad(lambda u: likelihood(u) / size, [-mp.inf, -4 * abs(x) - 9, -x])

    total = beyond(-2.0) + mp.quad(
        lambda u: 1 / mp.fprod(1 + (y - u) ** 2 for y in SAMPLE), [2, 5, mp.inf]
    )
    edge = model.given(SAMPLE).selection.threshold - model.estimate(SAMPLE)
    assert float(beyond(edge) / total) == pytest.approx(0.05, rel=1e-7)
    ends = model.infer(SAMPLE).sets["θ"].bounds.ravel()
    pivots = [float(beyond(-theta) / beyond(edge - theta)) for theta in ends]
    assert_allclose(pivots, [0.975, 0.025, 0.025, 0.975], rtol=1e-7)


def test_normal_errors_make_the_configuration_irrelevant():
    model = LocationModel(stats.norm(0, 2), Significant(0.05, alternative="two-sided"))
    direct = SelectiveModel(NormalMean(2 / 5**0.5), model.selection).infer(SAMPLE.mean())
    columns = ["estimate", "ci_low", "ci_high", "p_value"]
    assert_allclose(model.infer(SAMPLE).tidy()[columns], direct.tidy()[columns], rtol=1e-6)
    joint = model.infer(SAMPLE, divisor="joint", draws=20)
    assert_allclose(joint.tidy()[columns], direct.tidy()[columns], atol=0.005)
    assert joint.accuracy == "approximate"


def test_uniform_errors_leave_a_uniform_law_on_what_the_range_allows():
    y = np.array([10.1, 10.3, 10.7])
    found = LocationModel(stats.uniform(-0.5, 1)).naive(y, level=0.9).sets["θ"]
    assert_allclose(found.bounds, [[10.22, 10.58]], rtol=1e-8)


def test_configuration_density_agrees_with_rejection_sampling():
    y = 1 + np.random.default_rng(8).standard_cauchy((600_000, 2))
    alike = y[np.abs(np.abs(y[:, 0] - y[:, 1]) - 1.5) < 0.05].mean(axis=1)
    given = LocationModel(stats.cauchy(), Above(1.4)).given([0, 1.5])
    assert abs(errors_from(alike > 1.4, given.selection_probability(1))) < 3.5
    assert abs(errors_from(alike[alike > 1.4] <= 2, given.cdf(2, 1))) < 3.5


def test_joint_location_divisor_agrees_with_plain_simulation():
    # The Laplace estimate is the median, whose law needs no configurations.
    model = LocationModel(stats.laplace(), Above(1))
    exact = stats.beta(3, 3).sf(stats.laplace.cdf(1 - np.array([0, 1.5])))
    assert_allclose(model.selection_probability([0, 1.5], 5), exact, atol=0.012)
    tested = LocationModel(stats.cauchy(), Significant(0.05, null=3))
    assert tested.selection_probability(3, 5, draws=50) == pytest.approx(0.05, rel=1e-6)


def test_the_joint_divisor_does_not_report_its_own_noise():
    model = LocationModel(stats.cauchy(), Significant(0.05))
    ((low, high),) = model.infer(SAMPLE, divisor="joint", draws=300).sets["θ"]
    assert low == -np.inf
    assert high > model.estimate(SAMPLE)
    with pytest.raises(ValueError, match="Raise draws"):
        model.selection_probability(-500, 5, draws=300)


def test_a_table_with_no_events_says_nothing():
    result = two_by_two(5, 5).infer(0, 0)
    assert np.isnan(result.estimate[0])
    assert (result.ci_low[0], result.ci_high[0], result.p_value[0]) == (-np.inf, np.inf, 1)


def test_a_table_without_selection_is_fishers_exact_test():
    result = two_by_two(12, 15).infer(9, 13)
    fisher = stats.contingency.odds_ratio([[9, 3], [4, 11]])
    assert np.exp(result.estimate[0]) == pytest.approx(fisher.statistic, rel=1e-6)
    assert_allclose(np.exp(result.sets["θ"].hull), fisher.confidence_interval(), rtol=1e-7)
    large = two_by_two(3000, 2000).naive(1000, 1600)
    fisher = stats.fisher_exact([[1000, 2000], [600, 1400]], alternative="greater")
    assert large.p_value[0] == pytest.approx(2 * fisher.pvalue, rel=1e-7)


@pytest.mark.parametrize("t", [7, 9, 12])
def test_a_selected_table_solves_its_equations_in_scipys_law_too(t):
    rule = lambda y: (y > 6) * expit(y - 8)  # noqa: E731
    family = Family(lambda psi: stats.nchypergeom_fisher(27, 12, 13, np.exp(psi.clip(-30, 30))))
    exact = two_by_two(12, 15, lambda t, a: rule(t)).infer(t, 13, level=0.9, null=0.4)
    model, theta = SelectiveModel(family, rule), exact.estimate[0]
    assert exact.p_value[0] == pytest.approx(model.p_value(t, 0.4), rel=1e-6)
    assert (exact.ci_low[0] == -np.inf, exact.ci_high[0] == np.inf) == (t == 7, t == 12)
    if t > 7:
        assert model.sf(t - 1, exact.ci_low[0]) == pytest.approx(0.05, rel=1e-6)
    if t < 12:
        assert model.cdf(t, exact.ci_high[0]) == pytest.approx(0.05, rel=1e-6)
    if t == 9:
        gaps, chances = np.arange(13) - t, model.pdf(np.arange(13), theta)
        assert chances @ gaps == pytest.approx(0, abs=1e-6)
        assert exact.std_error[0] == pytest.approx((chances @ gaps**2) ** -0.5, rel=1e-6)
    else:
        assert theta == np.copysign(np.inf, t - 9)


def test_significance_is_strict_for_counts():
    assert two_by_two(3, 3, Significant(0.05)).given(3).selection([3]) == 0  # p is exactly 1/20
    assert two_by_two(3, 3, Significant(0.051)).given(3).selection([2, 3]).tolist() == [0, 1]
    lower = two_by_two(3, 3, Significant(0.051, alternative="less")).given(3)
    assert lower.selection([0, 1]).tolist() == [1, 0]


@pytest.mark.parametrize("psi", [0.0, 0.7])
def test_selected_tables_agree_with_rejection_sampling(psi):
    model, rng = (
        two_by_two(30, 25, lambda t, a: t / 30 > (a - t) / 25 + 0.2),
        np.random.default_rng(9),
    )
    t, other = rng.binomial(30, expit(psi - 0.5), 60_000), rng.binomial(25, expit(-0.5), 60_000)
    kept = t / 30 > other / 25 + 0.2
    joint = model.given(24, divisor="joint", nuisance=-0.5)
    assert abs(errors_from(kept, joint.selection_probability(psi))) < 3.5
    assert abs(errors_from(t[kept] <= 16, joint.cdf(16, psi))) < 3.5
    given, alike = model.given(24), t[kept & (t + other == 24)]
    assert abs(errors_from(alike == 17, given.pdf(17, psi))) < 3.5
    assert given.coverage(psi) >= 0.95
    assert given.unadjusted.coverage(0, under=given) < 0.95
    assert "χ = -0.5" in repr(model.infer(18, 24, divisor="joint", nuisance=-0.5))


def test_a_continuous_canonical_parameter():
    # Two waiting times with rates 1 and 3, given their sum: ψ is the difference of the rates.
    model = ExponentialModel(
        lambda t, a: 0 * t, lambda a: (0, a), lambda t, a: t > a - t, discrete=False
    )
    exact = np.expm1(2 * 0.6) / np.expm1(2 * 1.0)
    assert model.given(2).cdf(1.6, 2) == pytest.approx(exact, rel=1e-8)
    low, high = model.infer(1.6, 2).sets["θ"].hull
    assert_allclose(np.expm1([0.6 * low, 0.6 * high]) / np.expm1([low, high]), [0.975, 0.025])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TRIAL.infer(0.6, 7), "a must be one of"),
        (lambda: TRIAL.infer(0.6, 5, divisor="both"), "divisor"),
        (lambda: MixedExperiment(STAGES, [0.5, 0.6]), "probabilities"),
        (lambda: MixedExperiment([1, 2]), "models"),
        (lambda: LocationModel(stats.poisson(1)), "errors"),
        (lambda: LocationModel(stats.cauchy(), Above(3)).infer(SAMPLE), "could not have been"),
        (
            lambda: LocationModel(stats.norm(), Noisy(Above(0), 1)).selection_probability(0, 5),
            "hard",
        ),
        (lambda: two_by_two(5, 5).infer(3, 4, divisor="joint"), "nuisance"),
        (lambda: two_by_two(5, 5).infer(3, 11), "not a possible value"),
        (lambda: two_by_two(5, 5).infer(5, 4), "impossible"),
        (lambda: ExponentialModel(lambda t, a: t / 0, lambda a: (0, a)).infer(1, 4), "log_base"),
        (lambda: two_by_two(3000, 3000).statistic(psi=0, chi=0), "outcomes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
