import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import psi_edu as psi
from psi_edu.simulate.scenarios import AR1, Equicorrelated, Independent, Linear, Means, Multinomial

CARS = psi.datasets.load("mtcars")


def within_three_errors(row, measure, value):
    return abs(row[measure] - value) < 3 * row[f"{measure}_se"]


def test_measures_match_their_closed_forms():
    # Five null means and five at 2; each is reported if its 95% interval excludes zero.
    c, normal = stats.norm.isf(0.025), stats.norm
    reported = normal.sf(c - 2) + normal.cdf(-c - 2)
    covered = normal.cdf(c) - normal.cdf(c - 2)
    workflow = psi.Workflow(psi.Threshold(c), psi.infer.naive)
    outcome = psi.Study(Means([0] * 5 + [2] * 5), {"naive": workflow}).run(3000, rng=1)
    row = outcome.summary().loc["naive"]
    false, true = np.meshgrid(range(6), range(6))
    chance = stats.binom.pmf(false, 5, 0.05) * stats.binom.pmf(true, 5, reported)
    wanted = {
        "coverage": covered / (reported + 0.05),
        "simultaneous": (0.95 * (1 - reported + covered)) ** 5,
        "power": reported,
        "selected": 5 * (reported + 0.05),
        "fdr": (chance * false / np.maximum(false + true, 1)).sum(),
        "fcr": (
            chance * (false + true * (1 - covered / reported)) / np.maximum(false + true, 1)
        ).sum(),
        "bias": (normal.pdf(c - 2) - normal.pdf(c + 2)) / (reported + 0.05),
    }
    assert [
        name for name, value in wanted.items() if not within_three_errors(row, name, value)
    ] == []
    assert row["median_length"] == pytest.approx(2 * c)
    by_term = outcome.summary(by_term=True).loc["naive"]
    assert within_three_errors(by_term.loc[7], "selected", reported)
    assert by_term.loc[0, "coverage"] == 0


def test_monte_carlo_errors_allow_for_dependence_within_a_replication():
    # Ten nearly identical estimates carry the information of one, not of ten.
    world = Means(np.zeros(10), 0.9999 + 0.0001 * np.eye(10))
    study = psi.Study(world, {"all": psi.Workflow(psi.TopK(10), psi.infer.naive, level=0.5)})
    error = study.run(400, rng=2).summary().loc["all", "coverage_se"]
    assert error == pytest.approx(np.sqrt(0.25 / 400), rel=0.05)


def test_the_error_of_the_median_length_matches_its_spread_between_studies():
    study = psi.Study(Linear(Independent(8, 2).draw(0), 0), {"t": psi.Workflow(psi.Fixed())})
    runs = pd.concat([study.run(150, rng=seed).summary() for seed in range(40)])
    assert runs["median_length_se"].mean() == pytest.approx(runs["median_length"].std(), rel=0.35)


def test_each_replication_is_judged_against_its_own_selected_target():
    X = AR1(50, 2, 0.8).draw(rng=0)
    outcome = psi.Study(Linear(X, [0, 1]), {"x0": psi.Workflow(psi.Fixed("x0"))}).run(5, rng=3)
    np.testing.assert_allclose(outcome.tidy()["target"], np.polyfit(X[:, 0], X[:, 1], 1)[0])


def lasso_study():
    lasso = psi.Lasso(0.2)
    workflows = {
        "split": psi.Workflow(psi.Holdout(lasso)),
        "naive": psi.Workflow(lasso, psi.infer.naive),
    }
    return psi.Study(Linear(AR1(30, 4, 0.5), {"x0": 1}), workflows)


def test_output_depends_on_neither_the_workers_nor_the_other_workflows():
    study = lasso_study()
    alone = study.run(120, rng=4).tidy()
    pd.testing.assert_frame_equal(study.run(120, rng=4, n_jobs=2).tidy(), alone)
    fewer = psi.Study(study.scenario, {"split": study.workflows["split"]}).run(120, rng=4).tidy()
    pd.testing.assert_frame_equal(fewer, alone[alone["workflow"] == "split"])
    assert not study.run(120, rng=5).tidy().equals(alone)


def test_a_dask_cluster_gives_the_same_output():
    from distributed import Client, LocalCluster

    study = lasso_study()
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "n_workers": 1,
        "threads_per_worker": 2,
    }
    with LocalCluster(**local) as cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        on_cluster = study.run(120, rng=4, n_jobs=-1).tidy()
    pd.testing.assert_frame_equal(on_cluster, study.run(120, rng=4).tidy())


def test_simulated_data_are_not_kept():
    study = psi.Study(Linear(Independent(5000, 2), 1), {"full": psi.Workflow(psi.Fixed())})
    study.run(1, rng=0)
    tracemalloc.start()
    study.run(200, rng=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * 5000 * 3 * 8  # the size of twenty data sets


def test_failures_are_counted_shown_and_left_out_of_the_measures():
    def fussy(X, y):
        if y[0] > 0:
            raise ValueError("the first response is positive")
        return [0]

    world = Linear(Independent(10, 3), 0)
    outcome = psi.Study(world, {"fussy": psi.Workflow(psi.Custom(fussy), psi.infer.naive)}).run(
        100, rng=6
    )
    row = outcome.summary().loc["fussy"]
    assert 30 < row["failures"] == len(outcome.failures()) == 100 - row["intervals"] < 70
    assert row["selected"] == 1
    assert "first response is positive" in repr(outcome)
    assert not set(outcome.failures()["replication"]) & set(outcome.tidy()["replication"])


def test_a_rule_alone_reports_its_false_discovery_rate():
    study = psi.Study(Means([0] * 15 + [3] * 5), {"bh": psi.Workflow(psi.BH(0.2), None)})
    row = study.run(2000, rng=7).summary().loc["bh"]
    assert within_three_errors(row, "fdr", 0.2 * 15 / 20)
    assert row[["coverage", "fcr", "median_length"]].isna().all()


def test_a_sweep_follows_the_parameter_and_every_plot_draws_it():
    workflow = psi.Workflow(psi.Threshold(1.96), psi.infer.naive)
    study = psi.Study(lambda mu: Means([0, mu]), {"$naive": workflow})
    outcome = study.sweep(300, rng=8, mu=[1, 3])
    for mu in (1, 3):
        wanted = stats.norm.sf(1.96 - mu) + stats.norm.cdf(-1.96 - mu)
        assert within_three_errors(outcome.summary().loc[("$naive", mu)], "power", wanted)
    drawn = outcome.plot("power").lines[0].get_xydata()
    np.testing.assert_allclose(drawn, outcome.summary().reset_index()[["mu", "power"]])
    for kind in ("qq", "p_values", "lengths", "misses"):
        assert outcome.plot(kind).has_data()
    noisy = psi.Study(Means([5.0]), {"naive": workflow}).sweep(20, rng=8, sigma=[0.1, 0.2])
    np.testing.assert_allclose(noisy.summary()["median_length"], [0.392, 0.784], rtol=1e-3)


def test_generated_designs_and_errors_have_the_stated_moments():
    rng = np.random.default_rng(9)
    for design, far in [(AR1(40_000, 3, -0.6), 0.36), (Equicorrelated(40_000, 3, -0.4), -0.4)]:
        wanted = [[1, design.rho, far], [design.rho, 1, design.rho], [far, design.rho, 1]]
        np.testing.assert_allclose(np.cov(design.draw(rng).T), wanted, atol=0.025)
    world = Linear(Independent(40_000, 1), 2, lambda X: np.exp(X[:, 0]), errors=stats.expon(5, 3))
    data, truth = world.draw(rng)
    noise = (data.y - truth.mean) / np.exp(data.predictors.X[:, 0])
    assert stats.kstest(noise, stats.expon(-1).cdf).pvalue > 0.001


def test_polls_run_in_a_study():
    study = psi.Study(
        Multinomial({"a": 0.6, "b": 0.4}, 25), {"top": psi.Workflow(psi.TopK(1), None)}
    )
    row = study.run(1000, rng=10).summary(by_term=True).loc[("top", "a")]
    assert within_three_errors(row, "selected", stats.binom.sf(12, 25, 0.6))


def test_a_workflow_pickles_compares_and_runs_on_data():
    workflow = psi.Workflow(psi.Holdout(psi.Lasso(1.0)), psi.infer.split, level=0.9)
    assert pickle.loads(pickle.dumps(workflow)) == workflow
    by_hand = psi.infer.split(psi.select(workflow.rule, "mpg ~ .", CARS, rng=1), level=0.9)
    pd.testing.assert_frame_equal(workflow.run("mpg ~ .", CARS, rng=1).tidy(), by_hand.tidy())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: psi.Workflow(psi.Fixed(), psi.infer.naive, levle=0.9), "levle"),
        (lambda: Linear(Independent(9, 3), [1, 2]), "2 slopes"),
        (lambda: Linear(CARS, {"weight": 1}), "weight"),
        (lambda: Linear(CARS, 0, errors=stats.cauchy()), "finite variance"),
        (lambda: psi.Study(Means([0]), {"rule": psi.TopK(1)}), "psi.Workflow"),
        (lambda: lasso_study().run(0), "n must"),
    ],
)
def test_mistakes_are_named_before_anything_runs(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_calibrate_passes_a_valid_method_and_fails_the_naive_one():
    sel = psi.select(psi.Lasso(0.8), "mpg ~ .", CARS)
    assert psi.calibrate(sel, psi.infer.conditional, n=250, rng=11).covers
    naive = psi.calibrate(sel, psi.infer.naive, n=250, rng=11)
    assert not naive.covers
    assert naive.tidy().loc["null", "verdict"] == "undercovers"
    winner = psi.select(psi.TopK(1), y=np.linspace(-2, 2, 20), sigma=1)
    assert not psi.calibrate(winner, psi.infer.naive, n=250, rng=11).covers


def test_power_by_term_counts_the_replications_in_which_that_term_is_a_signal():
    workflows = {"z": psi.Workflow(psi.Threshold(4), psi.infer.naive)}
    faint = psi.Study(Means({"faint": 0.01, "null": 0}), workflows).run(60, rng=1)
    np.testing.assert_array_equal(faint.summary(by_term=True)["power"], [0, np.nan])
    sometimes = psi.Study(Means(lambda rng: 20.0 * (rng.random(3) < 0.2)), workflows)
    np.testing.assert_allclose(sometimes.run(120, rng=1).summary(by_term=True)["power"], 1)


def test_the_swept_parameter_may_be_called_n():
    study = psi.Study(Multinomial([0.6, 0.4], 1), {"top": psi.Workflow(psi.TopK(1), None)})
    summary = study.sweep(400, n=[5, 51], rng=1).summary().loc["top"]
    for n in (5, 51):
        assert within_three_errors(summary.loc[n], "power", stats.binom.sf(n // 2, n, 0.6))


@pytest.mark.parametrize("width", [2.5, 12])
def test_the_names_of_workflows_slant_only_where_they_would_collide(width):
    names = ["fixed-X knockoffs", "model-X knockoffs", "Benjamini-Hochberg"]
    study = psi.Study(Means([0, 3]), dict.fromkeys(names, psi.Workflow(psi.TopK(1), None)))
    labels = study.run(5, rng=1).plot("power", psi.plots.axes(size=(width, 3))).get_xticklabels()
    assert [label.get_text() for label in labels] == names
    assert (labels[0].get_rotation() > 0) == (width < 3)


def test_calibration_draws_the_noise_that_a_randomized_rule_was_told_of():
    rule = psi.Randomized(psi.Screen(2), sigma=0.5)  # the full model's estimate is 2.65
    calibration = psi.calibrate(psi.select(rule, "mpg ~ .", CARS, rng=1), n=60, rng=1)
    assert calibration.covers
