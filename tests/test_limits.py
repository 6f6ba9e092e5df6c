"""The limits in book/limits.md: refusals come before the work, and long work can be watched."""

import signal
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import tqdm
from scipy import stats

import psi_edu as psi
from psi_edu import infer, progress, sequential, theory, winners


def data(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return {"X": X, "y": rng.normal(X[:, :3].sum(axis=1) * 8 / n**0.5)}


def binary(n, p):
    X, y = data(n, p).values()
    return {"X": X, "y": y > 0, "family": "binomial"}


def by_formula(formula, **columns):
    return psi.select(psi.Fixed(), formula, pd.DataFrame(columns))


@contextmanager
def peak_memory():
    """Yield a function that gives the most bytes allocated at once so far."""
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


ROWS = np.arange(40_000)
REFUSALS = {
    "100,000 products": lambda: by_formula(
        "y ~ .^3", y=[1, 2], **{f"x{j}": [1, 2] for j in range(50)}
    ),
    "Merge levels": lambda: by_formula("y ~ C(g)", y=ROWS % 7, g=ROWS // 4),
    "max_size, at most 7": lambda: psi.select(psi.BestSubset(), **data(100, 60)),
    "max_size, at most 4": lambda: psi.select(psi.BestSubset(), **binary(100, 30)),
    "at most 2000 columns": lambda: psi.select(psi.BestSubset(max_size=1), **data(9, 2001)),
    "Pass max_size": lambda: psi.posi_constant(data(50, 23)["X"]),
    "Give fewest=": lambda: psi.multiplicity.fcr_intervals(ROWS - 9.0, rule=lambda y: y > 0),
    "Set n_resamples": lambda: infer.bootstrap(
        psi.select(psi.Fixed(), **data(9, 2)), n_resamples=10**6 + 1
    ),
    "limit is 5000 columns": lambda: psi.knockoffs.select(**data(9, 5001)),
    "would take too long": lambda: winners.sample_winners([0, 9], 10, model="joint"),
    "Ask for at most 10,000,000": lambda: psi.Study(
        psi.scenarios.Means([0, 1]), {"top": psi.Workflow(psi.TopK())}
    ).run(10**12),
    r"at most 1e\+15": lambda: psi.scenarios.Multinomial([1, 2], 10**20),
    "n must be at most": lambda: winners.winner_power([0.6, 0.4], 10**9 + 1),
    "Use fewer looks": lambda: sequential.crossing_probability(np.full(10**5, 2.0)),
    "2,000,000 outcomes": lambda: theory.two_by_two(2000, 2000).given(
        9, divisor="joint", nuisance=0
    ),
    "at most 20000": lambda: theory.LocationModel(stats.t(3), theory.Above(0)).infer(
        [1, 2], divisor="joint", draws=20_001
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_work_past_a_limit_is_refused_with_the_mend(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()


HUGE = 10**12
NORMAL = theory.SelectiveModel(theory.NormalMean())
TOO_LARGE = {
    "truncated draws": lambda: psi.TruncatedNormal(0, 1, [(0, 1)]).rvs(HUGE),
    "prior draws": lambda: theory.Prior(1.0).rvs((10**6, 10**6)),
    "selected pairs": lambda: theory.sample_selected(NORMAL, 1.0, HUGE, regime="random"),
    "mixed draws": lambda: theory.MixedExperiment({1: NORMAL, 2: NORMAL}).rvs(0, HUGE),
    "tables": lambda: theory.two_by_two(HUGE, 5),
    "configurations": lambda: theory.LocationModel(stats.norm()).selection_probability(0, HUGE),
    "winners": lambda: winners.sample_winners([0, 1], HUGE, model="conditional"),
    "penalties": lambda: psi.CV(grid=HUGE),
    "looks": lambda: sequential.pocock(HUGE),
    "runs": lambda: sequential.repeated_test(3).simulate(0, HUGE),
    "paths": lambda: sequential.running_means(0, 10**5, 10**5),
    "design": lambda: psi.scenarios.AR1(10**6, 10**6, 0.5),
    "buja": lambda: psi.scenarios.buja(n=HUGE),
    "worst design": lambda: psi.multiplicity.worst_case_design(10**6),
    "worst constant": lambda: psi.multiplicity.worst_case_constant(9, directions=HUGE),
    "directions": lambda: psi.posi_constant([1, 2, 4], directions=10**10),
    "noise": lambda: psi.noise_level_lambda([1, 2, 4], 1, n_draws=HUGE),
    "knockoffs": lambda: psi.knockoffs.select(**data(20, 3), draws=HUGE),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_output_too_large_to_hold_is_refused(name):
    with pytest.raises(ValueError, match="too many to hold"):
        TOO_LARGE[name]()


@pytest.mark.parametrize("rule", [psi.Lasso(0.01), psi.Lasso(), psi.Stepwise()], ids=repr)
def test_tall_data_need_three_times_their_own_memory(rule):
    infer.conditional(psi.select(rule, **data(100, 20)))  # loads the compiled code
    tall = data(200_000, 20)
    with peak_memory() as peak:
        assert len(infer.conditional(psi.select(rule, **tall, rng=0)).terms) >= 3
        assert peak() < 3 * (tall["X"].nbytes + tall["y"].nbytes)


def test_a_study_keeps_no_simulated_data():
    world = psi.scenarios.Linear(psi.scenarios.Independent(2000, 10), 0.0)
    study = psi.Study(world, {"first": psi.Workflow(psi.Fixed("x0"))})
    study.run(1)
    with peak_memory() as peak:
        study.run(100, rng=1, progress=False)
        assert peak() < 20 * 2000 * 10 * 8


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_is_heard_inside_a_compiled_search():
    rule = psi.BestSubset(max_size=7)
    psi.select(rule, **data(20, 3))
    wide = data(30, 60)  # no bound applies to wide data, so there are 400 million models to visit
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt) as caught:
            psi.select(rule, **wide)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert isinstance(caught.value.__context__, InterruptedError)


LONG_WORK = {
    "study": lambda shown: psi.Study(
        psi.scenarios.Means([0, 1]), {"top": psi.Workflow(psi.TopK())}
    ).run(3, progress=shown),
    "stepwise": lambda shown: psi.select(psi.Stepwise(progress=shown), **binary(200, 4)),
    "subsets": lambda shown: psi.select(psi.BestSubset(progress=shown), **binary(200, 4)),
    "posi": lambda shown: psi.posi_constant(data(30, 6)["X"], directions=2000, progress=shown),
    "location": lambda shown: theory.LocationModel(stats.norm()).infer([1, 2], progress=shown),
}


@pytest.mark.parametrize("name", LONG_WORK)
def test_a_bar_moves_unless_it_is_turned_off(name, monkeypatch, capsys):
    steps = []
    monkeypatch.setitem(progress._STYLE, "disable", False)
    monkeypatch.setitem(progress._STYLE, "delay", 0)
    monkeypatch.setattr(tqdm.tqdm, "update", lambda bar, count=1: steps.append(count))
    LONG_WORK[name](False)
    assert not steps
    assert not capsys.readouterr().err
    LONG_WORK[name](True)
    assert len(steps) >= 3
    assert capsys.readouterr().err
