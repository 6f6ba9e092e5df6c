"""Simulation studies."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from psi_edu.arrays import Seed
from psi_edu.checks import as_generator, check_choice, check_count
from psi_edu.progress import Tick, counter
from psi_edu.simulate.outcome import Arm, StudyResult
from psi_edu.simulate.replicate import BATCH, Analysis, Columns, run_batches
from psi_edu.simulate.scenarios import Scenario
from psi_edu.simulate.workflow import Workflow
from psi_edu.workers import run_tasks, task_size

_MOST_REPLICATIONS = 10**7  # each keeps a hundred bytes or more for each workflow


@dataclass(frozen=True, eq=False)
class Study:
    """Several analyses, each run on the same simulated data sets and judged against the truth.

    Parameters
    ----------
    scenario : Scenario
        Where the data come from; see `psi_edu.scenarios`. For `sweep`, it may be a function that
        builds one from the swept parameter.
    workflows : mapping
        Named `Workflow` objects. An analysis that is not a rule and a method can be a function
        ``(data, rng)`` that returns an `Inference`, or None when it reports nothing.

    Examples
    --------
    Report the largest of twenty estimates of zero. The usual interval covers 0.975²⁰ of the time.

    >>> import psi_edu as psi
    >>> best = psi.Workflow(psi.TopK(1), psi.infer.naive)
    >>> study = psi.Study(psi.scenarios.Means(np.zeros(20)), {"naive": best})
    >>> study.run(2000, rng=1).summary()["coverage"].round(1).to_dict()
    {'naive': 0.6}
    """

    scenario: Scenario | Callable[..., Scenario]
    workflows: Mapping[str, Analysis]

    def __post_init__(self) -> None:
        if not (isinstance(self.scenario, Scenario) or callable(self.scenario)):
            raise ValueError(f"scenario must come from psi.scenarios, not {self.scenario!r:.60}.")
        if not (isinstance(self.workflows, Mapping) and self.workflows):
            raise ValueError('workflows must be a dict of them, such as {"honest": workflow}.')
        for name, analysis in self.workflows.items():
            if not _is_analysis(analysis):
                raise ValueError(
                    f"{name!r} must be a psi.Workflow(rule, method) or a function of (data, rng), "
                    f"not {analysis!r:.60}."
                )
        object.__setattr__(self, "workflows", dict(self.workflows))

    def run(
        self, n: int, *, rng: Seed = None, n_jobs: int = 1, progress: bool = True
    ) -> StudyResult:
        """Run `n` replications.

        `n_jobs` counts joblib workers, -1 for all cores, and does not change the output. To use a
        Dask cluster, call this inside ``joblib.parallel_config(backend="dask")``.
        """
        if not isinstance(self.scenario, Scenario):
            raise ValueError("This scenario is a function of a parameter: use sweep, not run.")
        return StudyResult(self._arms([(None, self.scenario)], n, rng, n_jobs, progress))

    def sweep(
        self,
        n: int,
        /,
        *,
        rng: Seed = None,
        n_jobs: int = 1,
        progress: bool = True,
        **parameter: Iterable[Any],
    ) -> StudyResult:
        """Run `n` replications at each value of one parameter, as in ``sigma=[0.5, 1, 2]``.

        The parameter is an argument of the scenario, or of the function that builds it, and may
        itself be called n. Every value meets the same random numbers, so curves are smoother than
        their errors suggest.
        """
        if len(parameter) != 1:
            raise ValueError("sweep takes one parameter and its values, such as sigma=[1, 2].")
        ((name, values),) = parameter.items()
        values = list(values) if isinstance(values, Iterable) else []
        if not values or not all(map(np.isscalar, values)):
            raise ValueError(
                f"{name} needs a list of numbers or strings. To vary anything else, make the "
                "scenario a function of a number."
            )
        settings = [(value, self._scenario_at(name, value)) for value in values]
        return StudyResult(self._arms(settings, n, rng, n_jobs, progress), name)

    def _scenario_at(self, name: str, value: Any) -> Scenario:
        if isinstance(self.scenario, Scenario):
            known = list(inspect.signature(type(self.scenario)).parameters)
            check_choice(name, "The swept parameter", known)
            return dataclasses.replace(self.scenario, **{name: value})  # type: ignore[type-var]
        return self.scenario(**{name: value})

    def _arms(
        self, settings: list[tuple[Any, Scenario]], n: int, rng: Seed, n_jobs: int, progress: bool
    ) -> list[Arm]:
        if check_count(n, "n") * len(settings) > _MOST_REPLICATIONS:
            most = _MOST_REPLICATIONS // len(settings)
            raise ValueError(f"{n:,} replications are too many to keep. Ask for at most {most:,}.")
        batches = _seeded_batches(n, rng)
        stride = task_size(len(batches), n_jobs)
        starts = range(0, len(batches), stride)
        tasks = [
            (scenario, self.workflows, batches[start : start + stride])
            for _, scenario in settings
            for start in starts
        ]
        with counter("simulating", progress=progress, total=n * len(settings)) as tick:
            done = _run_counting(tasks, n_jobs, tick)
        by_setting = [done[at : at + len(batches)] for at in range(0, len(done), len(batches))]
        arms = [
            Arm.join(name, value, scenario, [batch[name] for batch in own])
            for name in self.workflows
            for (value, scenario), own in zip(settings, by_setting, strict=True)
        ]
        if not any(arm.succeeded.any() for arm in arms):
            raise ValueError(f"Every replication failed. {arms[0].columns['error'][0]}")
        return arms


def _seeded_batches(n: int, rng: Seed) -> list[tuple[list[np.random.SeedSequence], int]]:
    """For each batch, its size and its seeds for the data, the rules and the methods."""
    sizes = np.diff([*range(0, n, BATCH), n]).tolist()
    seeds = np.random.SeedSequence(as_generator(rng).integers(2**63, size=2)).spawn(len(sizes))
    return [(seed.spawn(3), size) for seed, size in zip(seeds, sizes, strict=True)]


def _run_counting(tasks: list[Any], n_jobs: int, tick: Tick) -> list[dict[str, Columns]]:
    """Run the tasks. Replications count one by one here, and a task at a time from workers."""
    if n_jobs == 1:
        return [batch for task in tasks for batch in run_batches(*task, tick=tick)]
    done = []
    for answer, (*_, batches) in zip(run_tasks(run_batches, tasks, n_jobs), tasks, strict=True):
        done += answer
        tick(sum(size for _, size in batches))
    return done


def _is_analysis(analysis: Any) -> bool:
    """Whether this is a workflow, or a function that can be called with data and a generator."""
    if isinstance(analysis, Workflow):
        return True
    try:
        inspect.signature(analysis).bind("data", "rng")
    except TypeError:
        return False
    return True
