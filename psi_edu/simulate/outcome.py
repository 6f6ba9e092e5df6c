"""What a study found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from psi_edu.checks import check_choice, check_flag
from psi_edu.plots.style import method_colors
from psi_edu.results.display import Report, Reportable
from psi_edu.rules.candidates import name_tuple
from psi_edu.simulate.measures import measure
from psi_edu.simulate.replicate import ROW_COLUMNS, Columns
from psi_edu.simulate.scenarios import Scenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Arm:
    """One workflow's record, at one `value` of a swept parameter."""

    workflow: str
    value: Any
    names: Sequence[Hashable] | None
    columns: Columns

    @classmethod
    def join(cls, workflow: str, value: Any, scenario: Scenario, batches: list[Columns]) -> Arm:
        """Put batches of replications end to end."""
        joined = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        return cls(workflow, value, scenario.names, joined)

    @property
    def method(self) -> str:
        """The name of the method that gave the results; empty if there were none."""
        return str(max(self.columns["method"]))

    @property
    def succeeded(self) -> np.ndarray[Any, Any]:
        """Which replications gave an answer."""
        return np.asarray(self.columns["error"] == "")

    def labels(self, positions: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """The names of the candidates at these positions."""
        return positions if self.names is None else np.array(self.names, object)[positions]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Everything that was reported, with its verdicts."""
        columns = self.columns
        replication = np.repeat(np.arange(len(columns["reported"])), columns["reported"])
        level = columns["level"][replication]
        return pd.DataFrame(
            {"replication": replication, "term": self.labels(columns["position"])}
            | {name: columns[name] for name in ROW_COLUMNS}
            | {"discovery": np.isnan(level) | (columns["p_value"] < 1 - level)}
        )

    def summary(self, position: int | None = None) -> dict[str, float]:
        """The measures over all candidates, or for the one at `position`."""
        columns, ok = self.columns, self.succeeded
        rows = self.rows.assign(replication=(np.cumsum(ok) - 1)[self.rows["replication"]])
        selected, signals = columns["selected"], columns["signals"]
        if position is not None:
            rows = rows[rows["position"] == position].drop_duplicates("replication")
            replication = np.repeat(np.arange(len(ok)), selected)
            selected = np.bincount(replication, columns["active"] == position, len(ok))
            times_a_signal = columns["signal_count"][columns["signal_position"] == position].sum()
            signals = np.full(len(ok), times_a_signal / max(ok.sum(), 1))
        measures = measure(rows, selected[ok].astype(float), signals[ok].astype(float))
        return measures | {"replications": len(ok), "failures": int((~ok).sum())}

    @property
    def positions(self) -> list[int]:
        """Every named candidate, or else every one that was ever selected."""
        if self.names is not None:
            return list(range(len(self.names)))
        return [int(j) for j in np.union1d(self.columns["active"], self.columns["position"])]


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Reportable):
    """The replications of a `Study`. `parameter` names what was swept, if anything was.

    Examples
    --------
    >>> import psi_edu as psi
    >>> two_best = psi.Workflow(psi.TopK(2), psi.infer.naive)
    >>> outcome = psi.Study(psi.scenarios.Means(np.zeros(5)), {"naive": two_best}).run(10, rng=1)
    >>> len(outcome.tidy()), len(outcome.summary(by_term=True)), len(outcome.failures())
    (20, 5, 0)
    """

    arms: Sequence[Arm]
    parameter: str | None = None

    def _keyed(self) -> Iterator[tuple[dict[str, Any], Arm]]:
        for arm in self.arms:
            swept = {self.parameter: arm.value} if self.parameter else {}
            yield {"workflow": arm.workflow} | swept, arm

    def summary(self, *, by_term: bool = False) -> pd.DataFrame:
        """Error rates for each workflow, each beside its Monte Carlo error (``..._se``).

        Every result is judged against its own target, which may depend on what it selected. A
        *discovery* is a p-value below 1 - level, or any selection if the workflow has no method.

        ================  ====================================================================
        `coverage`        the share of all reported intervals that cover: coverage given selection
        `simultaneous`    the share of replications in which none misses
        `fcr`             the mean share of a replication's intervals that miss (0 if it has none)
        `fdr`             the mean share of its discoveries whose target is null (likewise)
        `power`           the share of the scenario's nonzero parameters that are discovered
        `selected`        the mean number selected; by term, the frequency of selection
        `bias`            the mean of estimate - target
        `exaggeration`    the same, counted in the direction of the estimate's sign
        `median_length`   of the confidence sets; `mean_length` may have no finite limit
        `failures`        replications that raised an error, which no measure includes
        ================  ====================================================================

        With `by_term`, each candidate gets a row of its own. Use it for bias and lengths when the
        columns have different units, since otherwise those are pooled.
        """
        rows = []
        check_flag(by_term, "by_term")
        for key, arm in self._keyed():
            if by_term:
                labels = arm.labels(np.array(arm.positions, np.intp))
                terms = zip(labels, arm.positions, strict=True)
                rows += [({**key, "term": term}, arm.summary(j)) for term, j in terms]
            else:
                rows.append((key, arm.summary()))
        keys = pd.DataFrame([key for key, _ in rows])
        index = pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else pd.Index(keys["workflow"])
        return pd.DataFrame([measures for _, measures in rows], index=index)

    def tidy(self) -> pd.DataFrame:
        """A row for each interval of each replication, with its target and verdicts.

        `null` says that the tested hypothesis is true, `signal` that the candidate's own parameter
        is not zero, and `position` is its place among the candidates.
        """
        tables = [
            pd.concat([pd.DataFrame(key, arm.rows.index), arm.rows], axis=1)
            for key, arm in self._keyed()
        ]
        return pd.concat(tables, ignore_index=True)

    def failures(self) -> pd.DataFrame:
        """A row for each replication that raised an error, with its message."""
        failed = [
            key | {"replication": replication, "error": arm.columns["error"][replication]}
            for key, arm in self._keyed()
            for replication in np.flatnonzero(~arm.succeeded)
        ]
        keys = list(next(self._keyed())[0])
        return pd.DataFrame(failed, columns=[*keys, "replication", "error"])

    def plot(
        self,
        kind: str = "coverage",
        ax: Axes | None = None,
        *,
        workflows: str | Sequence[str] | None = None,
        terms: Hashable | list[Hashable] | None = None,
    ) -> Axes:
        """Draw the study.

        Parameters
        ----------
        kind : str
            A measure of `summary`, drawn against the swept parameter with bars of two Monte Carlo
            errors. Or "qq" for the p-values of true nulls against the uniform law, "p_values" for
            box plots by term, "lengths", or "misses" for the first 100 intervals of one workflow.
        ax : Axes, optional
            Where to draw.
        workflows, terms : name or list of names, optional
            Draw only these. `terms` applies to the four kinds that show single intervals.
        """
        from psi_edu.plots import studies

        colors = method_colors({arm.workflow: arm.method for arm in self.arms})
        names = list(colors)
        shown = names if workflows is None else name_tuple(workflows)
        if not shown:
            raise ValueError(f"workflows must be a name or a list of names, from {names}.")
        check_choice(kind, "kind", [*studies.LABELS, *studies.OF_INTERVALS])
        for name in shown:
            check_choice(name, "workflows", names)
        colors = {name: colors[name] for name in map(str, shown)}
        if kind in studies.OF_INTERVALS:
            table = self.tidy()
            table = table[table["workflow"].isin(colors)]
            if terms is not None:
                table = table[table["term"].isin(terms if isinstance(terms, list) else [terms])]
            return studies.OF_INTERVALS[kind](table, colors, ax)
        if terms is not None:
            raise ValueError(f"terms= applies only to the kinds {list(studies.OF_INTERVALS)}.")
        table = self.summary().reset_index()
        return studies.plot_measure(table, kind, self.parameter, colors, self._level(), ax)

    def _level(self) -> float | None:
        levels = np.unique(np.concatenate([arm.columns["level"] for arm in self.arms]))
        levels = levels[~np.isnan(levels)]
        return float(levels[0]) if len(levels) == 1 else None

    def report(self) -> Report:
        table = self.summary()
        shown = ["coverage", "coverage_se", "fcr", "fdr", "power", "selected", "median_length"]
        facts = []
        for key, arm in self._keyed():
            errors = Counter(arm.columns["error"][~arm.succeeded])
            if errors:
                where = ", ".join(map(str, key.values()))
                most = errors.most_common(1)[0][0]
                facts.append(("Failures", f"{errors.total()} in {where}, such as: {most}"))
        title = f"Study of {table['replications'].iloc[0]} replications"
        return Report(title, table[shown].dropna(axis=1, how="all").round(3), facts)
