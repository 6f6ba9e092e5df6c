"""Running replications, and judging each result against its own truth."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from psi_edu.arrays import BoolArray, IntArray
from psi_edu.progress import Tick, uncounted
from psi_edu.results import Inference, Truth
from psi_edu.selection import apply_rule
from psi_edu.simulate.scenarios import Scenario
from psi_edu.simulate.workflow import Workflow

Analysis: TypeAlias = Workflow | Callable[[Any, np.random.Generator], Any]
Columns: TypeAlias = dict[str, np.ndarray[Any, Any]]

# Replications are seeded in batches of a fixed size, whatever the number of workers.
BATCH = 50
# What data can cause, such as separation. Anything else is a mistake in the code, and is raised.
_FAILURES = (ValueError, RuntimeError, ArithmeticError)

ROW_COLUMNS = {
    "position": np.intp,
    "estimate": float,
    "std_error": float,
    "ci_low": float,
    "ci_high": float,
    "p_value": float,
    "target": float,
    "length": float,
    "covered": bool,
    "null": bool,
    "signal": bool,
}


@dataclass
class Record:
    """What one analysis reported in a run of replications. No simulated data are kept."""

    rows: list[tuple[Any, ...]] = field(default_factory=list)
    selected: list[IntArray] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    signals: list[BoolArray] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    method: str = ""

    def add(self, active: IntArray, result: Inference | None, truth: Truth) -> None:
        """Judge one replication. With no `result`, each selected candidate is a discovery."""
        if result is None:
            positions, targets = active, truth.parameters[active]
            unknown = np.full(len(active), np.nan)
            judged = (*[unknown] * 5, targets, unknown, np.zeros(len(active), bool), targets == 0)
        else:
            positions = active if result.positions is None else result.positions
            targets = result.target.values(positions, truth)
            reported = (result.estimate, result.std_error, result.ci_low, result.ci_high)
            verdicts = (result.lengths, result.covers(targets), result.target.is_null(targets))
            judged = (*reported, result.p_value, targets, *verdicts)
            self.method = result.method
        self.rows.append((positions, *judged, truth.is_signal[positions]))
        self._count(active, np.nan if result is None else result.level, truth.is_signal, "")

    def fail(self, error: Exception) -> None:
        """Count a replication that gave no answer."""
        self.rows.append(tuple(np.empty(0, kind) for kind in ROW_COLUMNS.values()))
        message = str(error) or type(error).__name__
        self._count(np.empty(0, np.intp), np.nan, np.empty(0, bool), message)

    def _count(self, active: IntArray, level: float, signals: BoolArray, error: str) -> None:
        self.selected.append(active)
        self.levels.append(level)
        self.signals.append(signals)
        self.errors.append(error)

    def columns(self) -> Columns:
        """Flat arrays, with an entry for each reported row, replication or signal."""
        by_column = zip(*self.rows, strict=True)
        times_a_signal = np.zeros(max(map(len, self.signals)), np.intp)
        for signals in self.signals:
            times_a_signal[: len(signals)] += signals
        return {
            **dict(zip(ROW_COLUMNS, map(np.concatenate, by_column), strict=True)),
            "active": np.concatenate(self.selected),
            "reported": np.array([len(row[0]) for row in self.rows]),
            "selected": np.array([len(active) for active in self.selected]),
            "level": np.array(self.levels),
            "signals": np.array([np.count_nonzero(signals) for signals in self.signals]),
            "signal_position": np.flatnonzero(times_a_signal),
            "signal_count": times_a_signal[times_a_signal > 0],
            "error": np.array(self.errors, object),
            "method": np.array([self.method], object),
        }


def run_batches(
    scenario: Scenario,
    analyses: Mapping[str, Analysis],
    batches: Sequence[tuple[Sequence[np.random.SeedSequence], int]],
    *,
    tick: Tick = uncounted,
) -> list[dict[str, Columns]]:
    """Run each batch, given as its three seeds and its size."""
    return [_run_batch(scenario, analyses, seeds, size, tick) for seeds, size in batches]


def _run_batch(
    scenario: Scenario,
    analyses: Mapping[str, Analysis],
    seeds: Sequence[np.random.SeedSequence],
    size: int,
    tick: Tick,
) -> dict[str, Columns]:
    data_seed, rule_seed, method_seed = seeds
    data_rng = np.random.default_rng(data_seed)
    # Every analysis starts from the same seeds. Its results then do not depend on which others
    # are in the study, and equal rules draw equal folds, which makes comparisons paired.
    selectors: dict[int, _Selector] = {}
    steps = {}
    for name, analysis in analyses.items():
        rng = np.random.default_rng(method_seed)
        if isinstance(analysis, Workflow):
            fresh = _Selector(analysis.rule, np.random.default_rng(rule_seed))
            selector = selectors.setdefault(id(analysis.rule), fresh)
            steps[name] = _workflow_step(analysis, selector, rng)
        else:
            steps[name] = _function_step(analysis, rng)
    records = {name: Record() for name in analyses}
    for _ in range(size):
        data, truth = scenario.draw(data_rng)
        for selector in selectors.values():
            selector.selection = None
        for name, step in steps.items():
            try:
                records[name].add(*step(data), truth)
            except _FAILURES as error:
                records[name].fail(error)
        tick(1)
    return {name: record.columns() for name, record in records.items()}


@dataclass
class _Selector:
    """Runs a rule once in each replication, for all the workflows that share it."""

    rule: Any
    rng: np.random.Generator
    selection: Any = None

    def select(self, data: Any) -> Any:
        if self.selection is None:
            try:
                self.selection = apply_rule(self.rule, data, self.rng)
            except _FAILURES as error:
                self.selection = error
        if isinstance(self.selection, Exception):
            raise self.selection
        return self.selection


_Step: TypeAlias = Callable[[Any], tuple[IntArray, Inference | None]]


def _workflow_step(workflow: Workflow, selector: _Selector, rng: np.random.Generator) -> _Step:
    method, arguments = workflow.method, workflow.arguments(rng, progress=False)

    def step(data: Any) -> tuple[IntArray, Inference | None]:
        sel = selector.select(data)
        return sel.active, None if method is None else method(sel, **arguments)

    return step


def _function_step(function: Callable[..., Any], rng: np.random.Generator) -> _Step:
    def step(data: Any) -> tuple[IntArray, Inference | None]:
        result = function(data, rng)
        if result is None:
            return np.empty(0, np.intp), None
        if not isinstance(result, Inference):
            raise TypeError(
                "An analysis must return an Inference, or None if it reports nothing, "
                f"not a {type(result).__name__}."
            )
        active = np.arange(len(result.terms)) if result.positions is None else result.positions
        return active, result

    return step
