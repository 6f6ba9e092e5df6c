"""The distributions of resampled estimates."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from psi_edu.arrays import FloatArray
from psi_edu.plots.style import LEGEND_ABOVE, METHOD_COLORS, PALETTE, axes, plain, say_empty

MAX_TERMS = 20
_ROW_HEIGHT = 0.75


def plot_draws(draws: pd.DataFrame, table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a histogram of each term's draws above its interval, with a spike for exact zeros.

    Slopes differ in their units, so each is divided by its own standard error. Of many terms, the
    twenty that were selected most often are shown. The heights of the spike and of the
    histogram's peak are the shares of the draws that they hold.
    """
    table = table.loc[draws.columns]
    shown = table[table.index.isin(table["prop_selected"].nlargest(MAX_TERMS).index)]
    ax = axes(ax, (6.0, 1.4 + 0.36 * max(len(shown), 3)))
    handles: dict[str, Artist] = {"draws": Patch(color=METHOD_COLORS["bootstrap"], alpha=0.6)}
    handles["mean and interval"] = Line2D([], [], color="black", marker="o", markersize=3)
    for row, (term, one) in enumerate(shown.iterrows()):
        unit = one["std_error"] if one["std_error"] > 0 else 1.0
        values = draws[term].dropna().to_numpy() / unit
        _draw_histogram(ax, values[values != 0], row, len(values))
        if (values == 0).any():
            top = row - _ROW_HEIGHT * np.mean(values == 0)
            (spike,) = ax.plot([0, 0], [row, top], color=PALETTE["vermilion"], linewidth=3)
            spike.set_solid_capstyle("butt")
            handles["share exactly 0"] = spike
        ax.plot(np.array([one["ci_low"], one["ci_high"]]) / unit, [row, row], color="black")
        ax.plot(one["estimate"] / unit, row, "o", color="black", markersize=3)
    if not len(shown):
        say_empty(ax)
    ax.axvline(0, color=PALETTE["grey"], linewidth=0.8, zorder=0)
    labels = [f"{plain(term)} ({share:.0%})" for term, share in shown["prop_selected"].items()]
    ax.set_yticks(range(len(shown)), labels)
    some = f", {len(shown)} of {len(table)}" if len(shown) < len(table) else ""
    ax.set(
        ylim=(max(len(shown), 1) - 0.7, -0.9),
        xlabel="resampled slope, in its own standard errors",
        ylabel=f"term (share selected){some}",
    )
    ax.legend(handles.values(), handles.keys(), ncols=3, **LEGEND_ABOVE)
    return ax


def _draw_histogram(ax: Axes, values: FloatArray, row: int, total: int) -> None:
    """A histogram whose peak is the share of the `total` draws that it holds."""
    if len(values):
        # Bins of one width, with an edge at zero, so that the rows can be compared.
        bins = np.floor(values * 4)
        counts = np.bincount((bins - bins.min()).astype(int))
        edges = (bins.min() + np.arange(len(counts) + 1)) / 4
        tops = row - _ROW_HEIGHT * counts / counts.max() * len(values) / total
        ax.stairs(tops, edges, baseline=row, fill=True, color=METHOD_COLORS["bootstrap"], alpha=0.6)
