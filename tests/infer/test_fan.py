"""The fan of straight lines, against the curves that it stands for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import psi_edu as psi
from psi_edu.infer import moving_rss
from psi_edu.infer.conditional import noise_for, selection_event
from psi_edu.infer.fan import Fan
from psi_edu.infer.moving_rss import moving_score, trace_curves
from psi_edu.infer.tracing import estimate_slopes
from psi_edu.pivots import IntervalUnion
from tests.support import errors_from

CARS = psi.datasets.load("mtcars")
X = CARS.drop(columns="mpg").to_numpy()


def selections_from_noise(rule, count, X=X):
    rng = np.random.default_rng(0)
    while count:
        sel = psi.select(rule, X=X, y=rng.normal(size=len(X)), rng=rng)
        if sel.selected:
            count -= 1
            yield sel


def first_slope(sel):
    """The event, the slopes, and the t statistic with which the first slope tests zero."""
    event = selection_event(sel, "model")[1]
    slopes = estimate_slopes(sel.design, sel.active, "selected", noise_for(sel, None))
    return event, slopes, slopes.estimate[:1] / slopes.std_error[:1]


def fanned(fan, event, slopes):
    return fan.tracers(event, slopes, np.array([0]), np.full((2, 1), 15.0), False)[0]


def level_line(df):
    """The wrong method: the residuals stay as they are, whatever is tested."""
    return Fan(df, np.zeros(1), np.empty(0))


@pytest.mark.parametrize("df", [2, 8, 21, 299])
def test_with_nothing_truncated_the_sectors_cover_each_curve_once(df):
    fan, t = Fan.usual(df), np.array([-1e6, -30, -2, 0, 0.3, 4, 1e3])
    tracer = fan.tracer([IntervalUnion([(-np.inf, np.inf)])] * len(fan.tilts))
    assert ndtr(moving_score(tracer, t, df)) == pytest.approx(stats.t.cdf(t, df), abs=1e-12)


def test_the_fan_closes_in_on_the_exact_pivot_of_a_search():
    errors = []
    for sel in selections_from_noise(psi.Stepwise("bic"), 25):
        event, slopes, t = first_slope(sel)
        exact = moving_score(event.curves(slopes.line(0)), t, 21)
        fans = level_line(21), Fan.usual(21), Fan.spread(21, 30, 12)
        errors.append([moving_score(fanned(fan, event, slopes), t, 21) - exact for fan in fans])
    level, usual, fine = np.abs(errors).mean(axis=0).ravel()
    assert fine < usual / 4 < level / 12


@pytest.mark.parametrize("choose", ["min", "1se"])
def test_the_fan_closes_in_on_rerunning_cross_validation_along_the_curve(choose):
    full, wrong = np.column_stack((np.ones(len(X)), X)), np.zeros(3)
    for sel in selections_from_noise(psi.Lasso(psi.CV(4, choose, grid=6)), 10):
        (event, slopes, t), y, curve = first_slope(sel), sel.design.y, sel.fit.curve
        rule = replace(sel.rule, lam=psi.CV(curve.folds, choose, curve.lams))
        residual = y - full @ np.linalg.lstsq(full, y, rcond=None)[0]
        z = np.linspace(-2, 2, 80)
        stretch = np.sqrt((1 - z * (2 * t + z) / 21).clip(0))
        z, stretch = z[stretch > 0], stretch[stretch > 0]
        moved = y + np.outer(z, slopes.line(0).direction) + np.outer(stretch - 1, residual)
        same = [psi.select(rule, X=X, y=one).selected == sel.selected for one in moved]
        for place, fan in enumerate((level_line(21), Fan.usual(21), Fan.spread(21, 30, 12))):
            pieces = trace_curves(fanned(fan, event, slopes), t, 21)[:, 1:]
            wrong[place] += np.sum(IntervalUnion(pieces).contains(z) != same)
    level, usual, fine = wrong
    assert fine <= usual < level / 2
    assert fine < level / 8


def test_the_fan_covers_at_five_degrees_of_freedom_where_the_level_line_fails():
    rule, covers = psi.Lasso(psi.CV(4, "1se", grid=20)), []
    for sel in selections_from_noise(rule, 1000, psi.scenarios.AR1(16, 10, 0.5).draw(rng=1)):
        event, slopes, t = first_slope(sel)
        reach = np.full((2, 1), 2 * abs(t[0]) + 4)  # the whole curve
        for fan in (Fan.usual(5), level_line(5)):
            tracer = fan.tracers(event, slopes, np.array([0]), reach, False)[0]
            covers.append(0.025 < ndtr(moving_score(tracer, t, 5)[0]) < 0.975)
    assert abs(errors_from(np.array(covers[::2]), 0.95)) < 3
    assert errors_from(np.array(covers[1::2]), 0.95) < -3


def test_a_short_first_window_changes_nothing(monkeypatch):
    def analysis():
        sel = psi.select(psi.Lasso(psi.CV(4, grid=12)), "mpg ~ .", CARS, rng=0)
        return psi.infer.conditional(sel).tidy().to_numpy()

    usual = analysis()
    monkeypatch.setattr(moving_rss, "first_reach", lambda t: np.full((2, len(t)), 0.05))
    assert analysis() == pytest.approx(usual, rel=1e-6)


@pytest.mark.parametrize("method", [psi.infer.conditional, psi.infer.hybrid])
def test_the_p_value_agrees_with_the_set(method):
    for sel in selections_from_noise(psi.Lasso(psi.CV(4, grid=6)), 6):
        result = method(sel, level=0.5)
        assert result.accuracy == "approximate"
        assert [0 not in one for one in result.sets.values()] == list(result.p_value < 0.5)


def test_one_level_line_serves_from_the_stated_degrees_of_freedom_on(monkeypatch):
    diabetes = psi.datasets.load("diabetes")[: moving_rss.FLAT_DF + 11]
    sel = psi.select(psi.Lasso(psi.CV(4, "1se", grid=12)), "y ~ .", diabetes, rng=0)
    level = psi.infer.conditional(sel)
    monkeypatch.setattr(moving_rss, "FLAT_DF", 1000)
    fan = psi.infer.conditional(sel)
    length = fan.ci_high - fan.ci_low
    assert 0 < np.abs([fan.ci_low - level.ci_low, fan.ci_high - level.ci_high] / length).max() < 0.1
