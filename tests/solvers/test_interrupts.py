"""Long compiled searches pause to report progress, which must not change what they find."""

from itertools import combinations

import numpy as np
import pytest
import tqdm
from sklearn.linear_model import lars_path

import psi_edu as psi
from psi_edu import progress


@pytest.fixture
def ticks(monkeypatch):
    steps = []
    monkeypatch.setitem(progress._STYLE, "delay", 0)
    monkeypatch.setattr(tqdm.tqdm, "update", lambda bar, count=1: steps.append(count))
    return steps


def problem(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = rng.normal(X[:, :3].sum(axis=1))
    return (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()


@pytest.fixture(scope="module")
def wide():
    return problem(1000, 10_000)


def test_lars_counts_its_steps(wide, ticks):
    X, y = wide
    fit = psi.select(psi.Lars(13), X=X, y=y).fit
    assert ticks == [10, 3]
    assert fit.entries.tolist() == lars_path(X, y, max_iter=13)[1]
    psi.select(psi.Lars(1, progress=False), X=X[:, :9], y=y)
    assert ticks == [10, 3]


def test_stepwise_counts_its_steps(wide, ticks):
    X, y = wide
    fit = psi.select(psi.Stepwise(None, max_steps=13), X=X, y=y).fit
    assert ticks == [10, 3]
    left, route = np.full(X.shape[1], float(len(y))), []
    for _ in range(13):
        Q = np.linalg.qr(X[:, route]).Q
        left -= (Q[:, -1] @ X) ** 2 if route else 0
        left[route] = np.inf
        route.append(int(np.argmax(((y - Q @ (Q.T @ y)) @ X) ** 2 / left)))
    assert fit.route.tolist() == route


def test_best_subset_counts_its_models(ticks):
    X, y = problem(20, 120)
    selection = psi.select(psi.BestSubset(None, max_size=3), X=X, y=y)
    assert len(ticks) > 1
    models = np.array([*combinations(range(120), 3)])
    gram, scores = (X.T @ X)[models[:, :, None], models[:, None]], (y @ X)[models, None]
    explained = (scores * np.linalg.solve(gram, scores)).sum(axis=(1, 2))
    assert selection.active.tolist() == models[explained.argmax()].tolist()


def test_a_bar_opens_late_and_counts_what_came_before(monkeypatch, capsys):
    clock = iter(range(100))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock) / 2)
    monkeypatch.setitem(progress._STYLE, "disable", False)
    assert [*progress.track("abc", "letters")] == [*"abc"]
    assert not capsys.readouterr().err
    assert [*progress.track("abcdef", "letters")] == [*"abcdef"]
    assert "3/6" in capsys.readouterr().err
