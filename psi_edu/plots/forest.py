"""Forest plots: estimates with their confidence sets."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from psi_edu.checks import check_finite
from psi_edu.pivots import IntervalUnion
from psi_edu.plots.style import LEGEND_ABOVE, MARKERS, PALETTE, axes, plain, say_empty


@dataclass(frozen=True)
class Series:
    """One method's estimate and confidence set for each term."""

    label: str
    color: str
    rows: Mapping[Hashable, tuple[float, IntervalUnion]]


def forest(
    series: Sequence[Series],
    xlabel: str,
    *,
    null: float = 0.0,
    xlim: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each term's sets side by side. An arrowhead marks a set that leaves the frame."""
    if xlim is not None:
        if np.shape(xlim) != (2,):
            raise ValueError(f"xlim must be a pair (left, right), not {xlim!r:.60}.")
        xlim = check_finite(xlim[0], "xlim"), check_finite(xlim[1], "xlim")
    terms = list(dict.fromkeys(term for one in series for term in one.rows))
    ax = axes(ax, (6.0, min(1.2 + len(terms) * (0.18 + 0.1 * len(series)), 14)))
    left, right = xlim or _frame(series, null)
    handles = []
    for place, one in enumerate(series):
        offset = (place - (len(series) - 1) / 2) * 0.7 / len(series)
        marker = MARKERS[place % len(MARKERS)]
        heights = {term: row + offset for row, term in enumerate(terms)}
        _draw_series(ax, one, heights, marker, left, right)
        handles.append(Line2D([], [], color=one.color, marker=marker, markersize=4))
    if not terms:
        say_empty(ax)
    ax.axvline(null, color=PALETTE["grey"], linewidth=0.8, zorder=0)
    ax.set_yticks(range(len(terms)), [plain(term) for term in terms])
    ax.set(xlim=(left, right), ylim=(max(len(terms), 1) - 0.5, -0.5), xlabel=xlabel)
    if len(series) > 1:
        labels = [plain(one.label) for one in series]
        ax.legend(handles, labels, ncols=len(series) if len(series) < 5 else 3, **LEGEND_ABOVE)
    return ax


def _draw_series(
    ax: Axes, one: Series, heights: Mapping[Hashable, float], marker: str, left: float, right: float
) -> None:
    pieces = [(heights[term], *piece) for term, (_, ends) in one.rows.items() for piece in ends]
    y, low, high = np.reshape(pieces, (-1, 3)).T
    ax.hlines(y, np.clip(low, left, right), np.clip(high, left, right), one.color, linewidth=1.8)
    for leaves, edge, arrow in ((low < left, left, "<"), (high > right, right, ">")):
        if leaves.any():
            ax.plot(np.full(leaves.sum(), edge), y[leaves], arrow, color=one.color, clip_on=False)
    estimates = [estimate for estimate, _ in one.rows.values()]
    ax.plot(estimates, [heights[term] for term in one.rows], marker, color=one.color, markersize=4)


def _frame(series: Sequence[Series], null: float) -> tuple[float, float]:
    """Limits that show every estimate, and every set that would not flatten the others."""
    table = [(estimate, *ends.hull) for one in series for estimate, ends in one.rows.values()]
    values = np.reshape(table, (-1, 3))
    core = np.append(values[np.isfinite(values[:, 0]), 0], null)
    lengths = values[:, 2] - values[:, 1]
    typical = np.median(lengths[np.isfinite(lengths)]) if np.isfinite(lengths).any() else 0
    reach = 3 * max(np.ptp(core), typical)
    ends = np.append(values[~np.isnan(values)], null).clip(core.min() - reach, core.max() + reach)
    margin = 0.04 * np.ptp(ends) or 1.0
    return ends.min() - margin, ends.max() + margin
