import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, log_ndtr

from psi_edu.pivots import TruncatedPivot
from psi_edu.theory import (
    Above,
    Below,
    Beyond,
    Family,
    Noisy,
    NormalMean,
    SelectiveModel,
    Weight,
)
from tests.support import errors_from

NORMAL = Family(stats.norm, "loc")
POISSON = Family(stats.poisson, "mu")

# The model, θ, and an independent account of the same experiment: draw y, then decide to keep it.
EXPERIMENTS = {
    "threshold": (
        SelectiveModel(NormalMean(2.0), Below(1)),
        0.5,
        lambda rng, n: rng.normal(0.5, 2, n),
        lambda y, rng: y < 1,
    ),
    "union": (
        SelectiveModel(lambda t: stats.cauchy(t), [(-3, -1), (2, np.inf)]),
        0.5,
        lambda rng, n: 0.5 + rng.standard_cauchy(n),
        lambda y, rng: ((y > -3) & (y < -1)) | (y > 2),
    ),
    "normal noise": (
        SelectiveModel(NormalMean(), Noisy([(0, 1), (2, np.inf)], 0.5)),
        1.0,
        lambda rng, n: rng.normal(1, 1, n),
        lambda y, rng: np.digitize(y + rng.normal(0, 0.5, len(y)), [0, 1, 2]) % 2 == 1,
    ),
    "skewed noise": (
        SelectiveModel(lambda t: stats.Normal(mu=t), Noisy(Beyond(2), stats.gumbel_r())),
        0.0,
        lambda rng, n: rng.normal(0, 1, n),
        lambda y, rng: np.abs(y + rng.gumbel(size=len(y))) > 2,
    ),
    "pole and jump": (
        SelectiveModel(Family(stats.gamma, "scale", a=0.4), lambda y: np.where(y > 1, 1, 0.2)),
        2.0,
        lambda rng, n: rng.gamma(0.4, 2, n),
        lambda y, rng: (y > 1) | (rng.random(len(y)) < 0.2),
    ),
    "counts": (
        SelectiveModel(POISSON, Above(3)),
        3.0,
        lambda rng, n: rng.poisson(3, n),
        lambda y, rng: y > 3,
    ),
    "even counts": (
        SelectiveModel(POISSON, lambda y: (y % 2 == 0) * expit(y / 30 - 30)),
        900.0,
        lambda rng, n: rng.poisson(900, n),
        lambda y, rng: (y % 2 == 0) & (rng.logistic(size=len(y)) < y / 30 - 30),
    ),
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_law_and_its_sampler_agree_with_rejection_sampling(name):
    model, theta, draw, keep = EXPERIMENTS[name]
    rng = np.random.default_rng(1)
    y = draw(rng, 40_000)
    kept = keep(y, rng)
    assert abs(errors_from(kept, model.selection_probability(theta))) < 4
    cuts, own = np.quantile(y[kept], [0.1, 0.3, 0.6, 0.9]), model.rvs(theta, 10_000, rng=rng)
    for cut, share in zip(cuts, model.cdf(cuts, theta), strict=True):
        assert abs(errors_from(y[kept] <= cut, share)) < 4
        assert abs(errors_from(own <= cut, share)) < 4
    ignoring = zip(cuts, model.unadjusted.cdf(cuts, theta), strict=True)
    assert max(abs(errors_from(y[kept] <= cut, share)) for cut, share in ignoring) > 20
    if model.family.discrete:
        mass = model.pdf(np.arange(cuts[1] + 1, cuts[3] + 1), theta).sum()
    else:
        edges = np.linspace(cuts[1], cuts[3], 20_001)
        mass = model.pdf((edges[1:] + edges[:-1]) / 2, theta) @ np.diff(edges)
    assert abs(errors_from((y[kept] > cuts[1]) & (y[kept] <= cuts[3]), mass)) < 4


@pytest.mark.parametrize(
    "family", [NormalMean(0.1**0.5), Family(stats.norm, "loc", scale=0.1**0.5)]
)
@pytest.mark.parametrize(
    "window", [[(19.99, 20.01)], Weight(lambda y: np.abs(y - 20) < 0.01, knots=[20])]
)
def test_a_selection_probability_of_ten_to_the_minus_870(family, window):
    model = SelectiveModel(family, window)
    with mp.workdps(40):
        exact = mp.log(mp.ncdf(-19.99 * mp.sqrt(10)) - mp.ncdf(-20.01 * mp.sqrt(10)))
    assert round(exact / mp.log(10)) == -870
    assert model.log_selection_probability(0) == pytest.approx(float(exact), abs=1e-8)
    q = np.array([0.01, 0.5, 0.99])
    assert_allclose(model.cdf(model.ppf(q, 0), 0), q, atol=1e-8)


def test_randomised_selection_has_a_closed_form_at_any_distance():
    theta = np.array([-1e4, -90, 0, 3, 1e4])
    found = SelectiveModel(NormalMean(), Noisy(Above(2), 0.7)).log_selection_probability(theta)
    assert_allclose(found, log_ndtr((theta - 2) / np.hypot(1, 0.7)), rtol=1e-11, atol=1e-11)


def test_normal_masses_on_every_kind_of_piece():
    ends = [-np.inf, -70, -45, -3, -1e-9, 0, 2, 50, 50 + 1e-7, np.inf]
    pairs = [(a, b) for a in ends for b in ends if a < b]
    with mp.workdps(60):
        exact = [
            float(mp.log(mp.ncdf(b) - mp.ncdf(a) if a < 0 else mp.ncdf(-a) - mp.ncdf(-b)))
            for a, b in pairs
        ]
    found = NormalMean().log_mass(*np.transpose(pairs), np.zeros(len(pairs)))
    assert_allclose(found, exact, rtol=1e-10, atol=1e-11)


def test_a_heavy_tail_far_from_its_threshold():
    model = SelectiveModel(Family(stats.cauchy, "loc"), Above(2))
    assert model.selection_probability(-1e9) == pytest.approx(1 / np.pi / (1e9 + 2), rel=1e-8)


@pytest.mark.parametrize(("y", "unit"), [(2.2, 1e-8), (2.2, 1e8), (2.001, 1), (30, 1), (-2.5, 1)])
def test_scipy_normal_matches_the_truncated_pivot_in_any_units(y, unit):
    result = SelectiveModel(Family(stats.norm, "loc", scale=unit), Beyond(2 * unit)).infer(y * unit)
    pivot = TruncatedPivot(y, 1, [(-np.inf, -2), (2, np.inf)])
    assert_allclose([result.ci_low / unit, result.ci_high / unit], pivot.interval(), rtol=1e-7)
    assert_allclose(result.p_value, pivot.p_value(), rtol=1e-7)
    # In an exponential family the estimate is the θ whose selective mean is y.
    assert SelectiveModel(NormalMean(), Beyond(2)).mean(result.estimate / unit) == pytest.approx(y)


def test_a_millionth_from_the_threshold_and_exactly_on_it():
    model = SelectiveModel(NormalMean(), [(2, np.inf)])
    result = model.infer(2 + 1e-6)
    assert result.ci_low[0] == pytest.approx(np.log(0.025) / 1e-6, rel=1e-5)
    assert result.estimate[0] == pytest.approx(-1e6, rel=1e-4)
    tie = model.infer(2)
    assert (tie.ci_low[0], tie.ci_high[0], tie.p_value[0]) == (-np.inf, np.inf, 1)
    assert tie.estimate[0] == -np.inf


def test_memoryless_families():
    waiting = SelectiveModel(lambda rate: stats.expon(scale=1 / rate), Above(2))
    assert_allclose(waiting.confidence_set(3).bounds, [-np.log([0.975, 0.025])])
    assert waiting.mle([2.5, 3, 5]) == pytest.approx(1 / 1.5, rel=1e-6)
    assert_allclose(waiting.information([0.5, 1000]), [4, 1e-6], rtol=1e-6)
    # Below the threshold a Laplace location leaves no trace in y.
    laplace = SelectiveModel(Family(stats.laplace, "loc"), Above(2)).infer(3)
    assert laplace.ci_low[0] == -np.inf
    assert laplace.estimate[0] == pytest.approx(3, abs=1e-6)


def test_a_support_that_moves_with_the_parameter():
    model = SelectiveModel(Family(stats.uniform, "scale"), Above(2))
    assert_allclose(model.confidence_set(3).bounds, [2 + 1 / np.array([0.975, 0.025])])
    with pytest.raises(ValueError, match="support"):
        model.information(5)


def test_information_left_in_a_truncated_normal_and_a_truncated_count():
    theta = np.array([-3.0, 2.0, 6.0])
    exact = stats.truncnorm(2 - theta, np.inf).var()
    assert_allclose(SelectiveModel(NormalMean(), Above(2)).information(theta), exact, rtol=1e-8)
    assert_allclose(SelectiveModel(NORMAL, Above(2)).information(theta), exact, rtol=1e-6)
    mean = 2 / -np.expm1(-2)
    found = SelectiveModel(POISSON, Above(0)).information(2)
    assert found == pytest.approx(mean * (3 - mean) / 4, rel=1e-6)


def test_counts_at_the_edge_of_their_range():
    heads = SelectiveModel(Family(stats.binom, "p", n=10), Above(5))
    least, most = heads.infer(6), heads.infer(10, null=0.5)
    assert (least.estimate[0], least.ci_low[0], most.estimate[0], most.ci_high[0]) == (0, 0, 1, 1)
    assert np.isnan(least.p_value[0])
    assert most.p_value[0] == pytest.approx(2 / 386)
    assert_allclose(heads.naive(7).sets["θ"].bounds, [stats.binomtest(7, 10).proportion_ci()])
    assert (heads.coverage([0.2, 0.5, 0.8]) >= 0.95).all()


@pytest.mark.parametrize("theta", [0.0, 1.5])
def test_sets_cover_where_naive_ones_do_not(theta):
    model = SelectiveModel(Family(stats.logistic, "loc"), Noisy(Above(5), 0.5))
    rng = np.random.default_rng(2)
    y = rng.logistic(theta, 1, 300_000)
    y = y[y + rng.normal(0, 0.5, len(y)) > 5][:2000]
    covered, naive = model.p_value(y, theta) > 0.05, model.unadjusted.p_value(y, theta) > 0.05
    assert abs(errors_from(covered, 0.95)) < 3.5
    assert errors_from(naive, 0.95) < -20
    assert abs(errors_from(naive, model.unadjusted.coverage(theta, under=model))) < 3.5
    for place in (*np.flatnonzero(covered)[:2], *np.flatnonzero(~covered)[:2]):
        assert (theta in model.confidence_set(y[place])) == covered[place]


def test_arguments_broadcast_and_a_draw_for_each_theta():
    model = SelectiveModel(NORMAL, Above(2))
    y, theta = np.array([[3.0], [2.5], [3.0], [1.0]]), np.array([1.0, -4.0, 1.0])
    assert_allclose(model.sf(y, theta), stats.truncnorm(2 - theta, np.inf, theta).sf(y), rtol=1e-9)
    many = np.linspace(-20, 5, 1500)
    draws = model.rvs(many, rng=0)
    assert stats.kstest(stats.truncnorm(2 - many, np.inf, many).cdf(draws), "uniform").pvalue > 0.01


def test_the_result_pickles_prints_and_draws():
    model = SelectiveModel(lambda t: stats.poisson(t), lambda y: y > 0)
    result = pickle.loads(pickle.dumps(model.infer(2, null=1)))
    assert "tests θ = 1" in repr(result)
    assert (result.guarantee, model.naive(2).guarantee) == ("conditional", "none")
    heights = [bar.get_height() for bar in model.plot(1.0).containers[1]]
    assert heights[:2] == pytest.approx([0, 1 / (np.e - 1)])
    _, after = SelectiveModel(NormalMean(), Above(2)).plot(0).lines
    assert np.trapezoid(after.get_ydata(), after.get_xdata()) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SelectiveModel(stats.norm), "free parameter"),
        (lambda: SelectiveModel(stats.norm(0, 1)), "free parameter"),
        (lambda: SelectiveModel(lambda t: t), "scipy distribution"),
        (lambda: Family(stats.norm, "mean"), "parameter='mean'"),
        (lambda: Family(stats.binom, "p"), "parameter='p'"),
        (lambda: Family(stats.norm, "loc", domain=(1, 0)), "domain"),
        (lambda: SelectiveModel(NORMAL, 2), r"Above\(2\)"),
        (lambda: Noisy(Above(2), -1), "noise"),
        (lambda: SelectiveModel(NORMAL, Above(2)).infer(1.5), "could not have been selected"),
        (lambda: SelectiveModel(NORMAL, Above(2)).infer([3, 4]), "one number"),
        (lambda: SelectiveModel(NORMAL, Above(2)).infer(3, level=95), r"level=0\.95"),
        (lambda: SelectiveModel(NORMAL, lambda y: y * y).cdf(0, 0), "Weight"),
        (lambda: SelectiveModel(NORMAL, lambda y: 1 if y > 2 else 0).cdf(3, 0), "np.where"),
        (lambda: SelectiveModel(POISSON, Above(0)).infer(1.5), "whole numbers"),
        (lambda: SelectiveModel(POISSON).infer(-1), "impossible"),
        (lambda: SelectiveModel(POISSON).pdf(1, -1), "theta must lie"),
        (lambda: SelectiveModel(POISSON, Below(0)).cdf(1, 1), "probability 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_random_selection_function_is_refused():
    rng = np.random.default_rng(0)
    model = SelectiveModel(NormalMean(), lambda y: y + rng.normal(size=y.shape) > 1)
    with pytest.raises(RuntimeError, match="random or too rough"):
        model.selection_probability(0)


@pytest.mark.parametrize("start", np.geomspace(200, 20_000, 7))
def test_a_distant_window_with_no_knot_is_found(start):
    model = SelectiveModel(Family(stats.cauchy, "loc"), lambda y: (start < y) & (y < 1.15 * start))
    wanted = stats.cauchy.sf(start) - stats.cauchy.sf(1.15 * start)
    assert model.selection_probability(0) == pytest.approx(wanted, rel=1e-8)
