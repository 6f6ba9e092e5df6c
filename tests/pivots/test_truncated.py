"""The truncated laws and their inversion, against 80-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from psi_edu import TruncatedNormal, TruncatedT
from psi_edu.pivots import TruncatedPivot
from psi_edu.pivots.classical import two_sided_p_value
from psi_edu.pivots.laws import Student
from tests.support import errors_from

INF = np.inf


@pytest.fixture(autouse=True)
def _eighty_digits():
    with mp.workdps(80):
        yield


def exact_tail(x, df):
    """P(T > x) for x >= 0. The t tail comes from its continued fraction when it is far out."""
    if df is None or mp.isinf(x):
        return mp.ncdf(-x)
    a, b, w = mp.mpf(df) / 2, mp.mpf(1) / 2, df / (df + x * x)
    if df < 1000 or x < 5:
        if w < 0.5:
            return mp.betainc(a, b, 0, w, regularized=True) / 2
        with mp.workdps(400):
            return (1 - mp.betainc(b, a, 0, 1 - w, regularized=True)) / 2
    fraction = mp.mpf(1)
    for m in range(80, 0, -1):
        fraction = 1 + m * (b - m) * w / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = (
            1 - (a + m - 1) * (a + b + m - 1) * w / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
        )
    return w**a * (1 - w) ** b / (2 * a * mp.beta(a, b) * fraction)


def exact_sides(x, pieces, standardize, df):
    """The probabilities below and above x, given the pieces."""

    def mass(low, high):
        a, b = standardize(mp.mpf(low)), standardize(mp.mpf(high))
        if a >= b:
            return 0
        if a >= 0 or b <= 0:
            return abs(exact_tail(abs(a), df) - exact_tail(abs(b), df))
        return 1 - exact_tail(-a, df) - exact_tail(b, df)

    below = sum(mass(low, min(high, x)) for low, high in pieces)
    above = sum(mass(max(low, x), high) for low, high in pieces)
    return below / (below + above), above / (below + above)


def exact_pivot(estimate, se, pieces, mean, df):
    estimate, se, mean = mp.mpf(estimate), mp.mpf(se), mp.mpf(mean)

    def standardize(z):
        if df is None:
            return (z - mean) / se
        room = (estimate - mean) ** 2 + df * se**2 - (z - mean) ** 2
        return (z - mean) / mp.sqrt(room / df) if room > 0 else mp.sign(z - mean) * mp.inf

    return exact_sides(estimate, pieces, standardize, df)


def awkward_sets(count, seed):
    """A point and a union around it: centres out to 100, pieces and gaps from 1e-8 to 10 wide."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        centre = rng.choice([0, 1, 5, 40, 100]) * rng.choice([-1, 1]) + rng.normal(0, 0.3)
        edges = centre + np.cumsum(10 ** rng.uniform(-8, 1, 2 * rng.integers(1, 4)))
        pieces = edges.reshape(-1, 2)
        low, high = pieces[rng.integers(len(pieces))]
        x = low + rng.uniform(0.1, 0.9) * (high - low)
        edges[0] = -INF if rng.random() < 0.2 else edges[0]
        edges[-1] = INF if rng.random() < 0.2 else edges[-1]
        yield x, pieces.tolist()


@pytest.mark.parametrize("df", [0.3, 1, 7, 49, 51, 431, 19_000, 10**6])
def test_students_tail_has_eleven_digits_by_its_series_and_by_its_fraction(df):
    switch = np.sqrt(9 * df / (df + 9))
    x, law = np.array([0, 1e-9, 0.999 * switch, 1.001 * switch, 6, 40, 1e9]), Student(df)
    wanted = [float(mp.log(exact_tail(mp.mpf(one), df))) for one in x]
    np.testing.assert_allclose(law.log_mills_ratio(x) - law.log_total(x), wanted, rtol=1e-11)


@pytest.mark.parametrize("df", [None, 1, 2.5, 21, 431, 10**6])
def test_distribution_functions_have_nine_digits(df):
    for x, pieces in awkward_sets(60 if df is None else 20, seed=1):
        if df is None:
            law = TruncatedNormal(0.1, 0.9, pieces)
        else:
            law = TruncatedT(df, pieces, loc=0.1, scale=0.9)
        below, above = exact_sides(x, pieces, lambda z: (z - 0.1) / 0.9, df)
        # A difference of 1e-9 between logs is a relative error of 1e-9, even below 1e-308.
        assert law.logcdf(x) == pytest.approx(float(mp.log(below)), abs=1e-9, rel=0)
        assert law.logsf(x) == pytest.approx(float(mp.log(above)), abs=1e-9, rel=0)


@pytest.mark.parametrize("df", [None, 2, 3, 21, 10**6])
def test_limits_medians_and_p_values_have_nine_digits(df):
    for x, pieces in awkward_sets(25 if df is None else 8, seed=2):
        pivot = TruncatedPivot(x, 0.9, pieces, df)
        means = [*np.ravel(pivot.interval(0.9)), pivot.median_unbiased()[0]]
        for mean, wanted in zip(means, [0.95, 0.05, 0.5], strict=True):
            nudge = 1e-9 * max(abs(mean - x), 0.9)
            before, after = (exact_pivot(x, 0.9, pieces, mean + h, df)[0] for h in (-nudge, nudge))
            assert before > wanted > after
        p_value = float(2 * min(exact_pivot(x, 0.9, pieces, 0, df)))
        assert pivot.p_value()[0] == pytest.approx(p_value, rel=1e-9, abs=1e-320)


@pytest.mark.parametrize("df", [None, 2, 30])
def test_without_truncation_the_interval_is_the_textbook_one(df):
    law = stats.norm() if df is None else stats.t(df)
    pivot = TruncatedPivot([-3.0, 37.0], 2.0, [(-INF, INF)], df)
    margin = 2 * law.isf(0.005)
    np.testing.assert_allclose(
        pivot.interval(0.99), [[-3 - margin, 37 - margin], [-3 + margin, 37 + margin]]
    )
    np.testing.assert_allclose(pivot.p_value(), 2 * law.sf([1.5, 18.5]), rtol=1e-10)


def test_the_smallest_p_values_that_a_double_holds_are_not_zero():
    wanted = float(2 * mp.ncdf(-38))
    assert two_sided_p_value(np.array([38.0]))[0] == pytest.approx(wanted, rel=1e-6, abs=0)
    assert TruncatedPivot(38, 1, [(-INF, INF)]).p_value()[0] == pytest.approx(
        wanted, rel=1e-6, abs=0
    )
    wanted = float(2 * exact_tail(mp.mpf(38), 10**6))
    assert two_sided_p_value(np.array([38.0]), 10**6)[0] == pytest.approx(wanted, rel=1e-6, abs=0)


def test_a_large_batch_agrees_with_its_rows_taken_singly():
    rng = np.random.default_rng(3)
    z = rng.choice([-1, 1], 9000) * (2 + rng.exponential(size=9000))
    tails = [(-INF, -2), (2, INF)]
    low, high = TruncatedPivot(z, 1, tails).interval()
    for row in (0, 4095, 4096, 8999):
        alone = np.ravel(TruncatedPivot(z[row], 1, tails).interval())
        np.testing.assert_allclose([low[row], high[row]], alone, rtol=1e-9)


def test_the_truncated_t_covers_where_treating_the_error_as_known_does_not():
    rng, df, mean = np.random.default_rng(4), 3, 0.5
    z = rng.normal(mean, 1, 20_000)
    z = z[z > 1]
    se = np.sqrt(rng.chisquare(df, len(z)) / df)

    def covered(df):
        low, high = TruncatedPivot(z, se, [(1, INF)], df).interval()
        return (low <= mean) & (mean <= high)

    assert abs(errors_from(covered(df), 0.95)) < 3
    assert errors_from(covered(None), 0.95) < -3


def test_an_exact_tie_says_nothing_about_the_mean():
    pivot = TruncatedPivot([2.0, 3.0], 1, [(2, INF)])
    low, high = pivot.interval()
    assert (low[0], high[0], pivot.p_value()[0]) == (-INF, INF, 1)
    assert np.isfinite([low[1], high[1]]).all()


def test_an_estimate_outside_its_set_is_refused():
    with pytest.raises(ValueError, match="outside its truncation set"):
        TruncatedPivot(1.0, 1, [(2, INF)])


def test_quantiles_invert_the_distribution_function():
    q = np.array([1e-3, 0.3, 0.5, 0.999])
    for _, pieces in awkward_sets(25, seed=5):
        for law in (TruncatedNormal(0.1, 0.9, pieces), TruncatedT(4, pieces)):
            x = law.ppf(q)
            spacing = 64 * np.spacing(np.maximum(np.abs(x), 1))
            assert (law.cdf(x - spacing) <= q + 1e-9).all()
            assert (law.cdf(x + spacing) >= q - 1e-9).all()
    assert TruncatedNormal(0, 1, [(1, 2)]).ppf([0, 1]).tolist() == [1, 2]
    assert TruncatedNormal(0, 1, [(1, INF)]).isf(1e-200) == pytest.approx(
        stats.norm.isf(1e-200 * stats.norm.sf(1))
    )


def test_draws_and_density_agree_with_rejection_sampling():
    rng = np.random.default_rng(6)
    law = TruncatedNormal(0.5, 2, [(-INF, -1), (0, 0.5), (3, 6)])
    kept = rng.normal(0.5, 2, 20_000)
    kept = kept[law.support.contains(kept)]
    assert stats.ks_2samp(law.rvs(5000, rng=rng), kept).pvalue > 0.001
    share = np.diff(stats.norm(0.5, 2).cdf(law.support.bounds)).sum()
    np.testing.assert_allclose(
        law.pdf([0.2, 1, 4]), stats.norm(0.5, 2).pdf([0.2, 1, 4]) * [1, 0, 1] / share
    )
    assert law.cdf([-INF, INF]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "pieces", [[(-INF, INF)], [(100, INF)], [(5, 5 + 1e-8)], [(-INF, -3), (0.5, 1), (4, 9)]]
)
def test_moments_match_their_closed_forms(pieces):
    ends = [(mp.mpf(a), mp.mpf(b)) for a, b in pieces]
    total = sum(mp.ncdf(-a) - mp.ncdf(-b) for a, b in ends)
    mean = sum(mp.npdf(a) - mp.npdf(b) for a, b in ends) / total
    edge = lambda x: 0 if mp.isinf(x) else x * mp.npdf(x)  # noqa: E731
    variance = 1 + sum(edge(a) - edge(b) for a, b in ends) / total - mean**2
    law = TruncatedNormal([0, 0], 1, pieces)
    np.testing.assert_allclose(law.mean(), float(mean), rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(law.var(), float(variance), rtol=1e-9)
