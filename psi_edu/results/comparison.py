"""Several results side by side."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from psi_edu.results.display import Report, Reportable
from psi_edu.results.inference import COLUMNS, Inference, plot_results

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reportable):
    """Labelled results, as `compare` returns them.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Lasso(1.5), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> psi.compare(psi.infer.naive(sel), psi.infer.naive(sel, level=0.9)).differences
    ['The levels differ (naive: 95%; naive 2: 90%).']
    """

    results: Mapping[str, Inference]

    def tidy(self, *, standardized: bool = False) -> pd.DataFrame:
        """One row for each term and method, with the total length of its confidence set."""
        tables = {}
        for label, result in self.results.items():
            table = result.tidy(standardized=standardized)
            table["length"] = result.lengths * result.units(standardized)
            promised = np.ones(len(table), bool) if result.guaranteed is None else result.guaranteed
            tables[label] = table.assign(guarantee=np.where(promised, result.guarantee, "none"))
        shared = [*COLUMNS, "length", "guarantee"]
        table = pd.concat(tables, names=["method", "term"])[shared].swaplevel()
        first_seen, _ = pd.factorize(table.index.get_level_values("term"))
        return table.iloc[first_seen.argsort(kind="stable")]

    def relative_lengths(self, baseline: str | None = None) -> pd.DataFrame:
        """Each set's length over that of the `baseline` method, by default the first."""
        labels = list(self.results)
        baseline = labels[0] if baseline is None else baseline
        if baseline not in labels:
            raise ValueError(f"baseline must be one of {labels}, not {baseline!r}.")
        length = self.tidy()["length"]
        lengths = length.unstack("method").reindex(length.index.unique("term"), columns=labels)
        return lengths.div(lengths[baseline], axis=0)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        standardized: bool = False,
        xlim: tuple[float, float] | None = None,
    ) -> Axes:
        """Draw all the results in one forest plot."""
        return plot_results(self.results, ax, standardized, xlim)

    @property
    def differences(self) -> list[str]:
        """Sentences on why the rows are not like for like: their models, targets or levels."""
        aspects = {
            "models": lambda result: ", ".join(map(str, _model(result))) or "nothing",
            "targets": lambda result: result.target.description.rstrip("."),
            "levels": lambda result: f"{100 * result.level:.6g}%",
        }
        sentences = []
        for aspect, describe in aspects.items():
            groups: dict[str, list[str]] = {}
            for label, result in self.results.items():
                groups.setdefault(describe(result), []).append(label)  # type: ignore[no-untyped-call]
            if len(groups) > 1:
                listed = "; ".join(f"{', '.join(who)}: {what}" for what, who in groups.items())
                sentences.append(f"The {aspect} differ ({listed}).")
        return sentences

    def report(self) -> Report:
        notes = [("Note", sentence) for sentence in self.differences]
        return Report(f"Comparison of {', '.join(self.results)}", self.tidy(), notes)


def _model(result: Inference) -> list[Hashable]:
    """The selected terms, without the rows for unselected columns or for tests of factors."""
    selected = np.asarray(result.extra.get("selected", True), bool) & ~np.isnan(result.estimate)
    return list(compress(result.terms, selected))


def compare(*results: Inference | Mapping[str, Inference], **named: Inference) -> Comparison:
    """Lay results side by side, and say where their models or targets differ.

    Parameters
    ----------
    *results : Inference, or dict of them
        A result is labelled by its method; a dict gives labels of your own.
    **named : Inference
        Results labelled by keyword.

    Examples
    --------
    >>> import psi_edu as psi
    >>> sel = psi.select(psi.Lasso(1.5), "mpg ~ .", psi.datasets.load("mtcars"))
    >>> both = psi.compare(psi.infer.naive(sel), psi.infer.conditional(sel))
    >>> list(both.relative_lengths().columns)
    ['naive', 'conditional']
    """
    labelled: dict[str, Inference] = {}
    for given in (*results, named):
        pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
        for name, result in pairs:
            if not isinstance(result, Inference):
                raise TypeError(
                    "compare takes the results of inference, such as psi.infer.auto(selection), "
                    f"not a {type(result).__name__}."
                )
            label = stem = result.method if name is None else str(name)
            repeat = 1
            while label in labelled:
                repeat += 1
                label = f"{stem} {repeat}"
            labelled[label] = result
    if not labelled:
        raise ValueError("compare needs at least one result.")
    return Comparison(labelled)
