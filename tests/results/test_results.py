import dataclasses
import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import psi_edu as psi

CARS = psi.datasets.load("mtcars")


@pytest.fixture(scope="module")
def sel():
    return psi.select(psi.Lasso(1.5), "mpg ~ .", CARS)


def words(result):
    return " ".join(repr(result).split())


def test_the_printed_result_states_target_promise_event_and_noise(sel):
    text = words(psi.infer.conditional(sel, level=0.9))
    for phrase in ["selected model", "90% of the time", "exact", "Conditioned on", "21 degrees"]:
        assert phrase in text
    assert "Promise: none" in words(psi.infer.naive(sel))


def test_dropped_rows_are_printed():
    holed = CARS.assign(hp=CARS["hp"].mask(CARS["hp"] > 250))
    assert "hp" in psi.infer.auto(psi.select(psi.Lasso(1.5), "mpg ~ .", holed)).notes[-1]


def test_standardized_slopes_are_those_of_standardized_columns(sel):
    scaled = (CARS / CARS.std()).assign(mpg=CARS["mpg"])
    wanted = psi.infer.conditional(psi.select(sel.rule, "mpg ~ .", scaled)).tidy()
    pd.testing.assert_frame_equal(psi.infer.conditional(sel).tidy(standardized=True), wanted)


def test_results_are_frozen_and_pickle(sel):
    result = psi.infer.conditional(pickle.loads(pickle.dumps(sel)))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.level = 0.5


def test_names_stay_text_in_html_and_plots():
    name = r"<b>$\nosuch$ cost"
    sel = psi.select(psi.Lasso(1.5), "mpg ~ .", CARS.rename(columns={"wt": name}))
    result = psi.infer.conditional(sel)
    for shown in (sel, result, psi.compare({name: result})):
        assert "<b>" not in shown._repr_html_()
        assert "&lt;b&gt;" in shown._repr_html_()
    for ax in (
        result.plot(),
        result.plot_truncation(name),
        psi.compare({name: result}, result).plot(),
    ):
        ax.figure.canvas.draw()  # mathtext would raise on the unknown command


def test_a_forest_plot_draws_each_limit_on_the_given_axes_and_leaves_settings_alone(sel):
    result, (_, ax) = psi.infer.naive(sel), plt.subplots()
    before = dict(mpl.rcParams)
    assert result.plot(ax) is ax
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(drawn, result.tidy()[["ci_low", "ci_high"]])
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("sigma", [None, 2.65])
def test_the_drawn_null_density_integrates_to_one(sel, sigma):
    ax = psi.infer.conditional(sel, sigma=sigma).plot_truncation("cyl")
    curves = [line.get_data() for line in ax.lines if "given selection" in line.get_label()]
    assert sum(np.trapezoid(y, x) for x, y in curves) == pytest.approx(1, abs=0.005)


def test_a_set_with_a_gap_is_printed_and_judged_as_one(sel):
    gapped = [psi.IntervalUnion([(-3, -2), (1, 2)])] * 3
    result = dataclasses.replace(psi.infer.naive(sel), pieces=gapped)
    assert result.covers(np.array([0.0, -2.5, 1.5])).tolist() == [False, True, True]
    assert result.lengths.tolist() == [2, 2, 2]
    assert "[-3, -2] ∪ [1, 2]" in words(result)


def test_compare_gives_relative_lengths(sel):
    wide, narrow = psi.infer.naive(sel, sigma=4), psi.infer.naive(sel, sigma=2)
    both = psi.compare(narrow, wide)
    np.testing.assert_allclose(both.relative_lengths()["naive 2"], 2)
    assert both.tidy().loc[("wt", "naive 2"), "ci_low"] == wide.tidy().loc["wt", "ci_low"]
    assert both.differences == []


def test_compare_says_when_models_or_targets_differ(sel):
    other = psi.infer.naive(psi.select(psi.Fixed("qsec"), "mpg ~ .", CARS))
    assert "models differ" in words(psi.compare(psi.infer.naive(sel), other))
    full = psi.infer.conditional(sel, target="full")
    assert "targets differ" in words(psi.compare(psi.infer.naive(sel), full=full))
    with pytest.raises(TypeError, match="not a Selection"):
        psi.compare(sel)


def test_an_empty_result_can_be_plotted_and_compared(sel):
    empty = psi.infer.naive(psi.select(psi.Lasso(99.0), "mpg ~ .", CARS))
    assert empty.plot().texts[0].get_text() == "Nothing was selected"
    assert len(psi.compare(empty, psi.infer.naive(sel)).tidy()) == 3


def test_truncation_sets_go_by_term_as_confidence_sets_do():
    sel = psi.select(psi.Threshold(2, alternative="greater"), y={"a": 1, "b": 3}, sigma=1)
    result = psi.infer.conditional(sel)
    assert list(result.truncation_sets) == list(result.sets) == ["b"]
    assert result.truncation_sets["b"].hull == (2, np.inf)
    with pytest.raises(ValueError, match="naive method has no truncation sets"):
        _ = psi.infer.naive(sel).truncation_sets
