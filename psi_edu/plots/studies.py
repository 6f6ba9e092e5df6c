"""Pictures of simulation studies. `colors` maps the workflows to draw to their colours."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from psi_edu.plots.style import LEGEND_ABOVE, MARKERS, PALETTE, axes, name_ticks, plain

LABELS = {
    "coverage": "coverage given selection",
    "simultaneous": "chance that all intervals cover",
    "fcr": "false coverage rate",
    "fdr": "false discovery rate",
    "power": "power",
    "selected": "number selected",
    "bias": "bias",
    "exaggeration": "bias away from zero",
    "median_length": "median length",
    "mean_length": "mean length",
}
_DASHES = ("-", "--", "-.", ":")
_GUIDE: dict[str, Any] = {
    "color": PALETTE["grey"],
    "linestyle": "--",
    "linewidth": 0.9,
    "zorder": 0,
}


def plot_measure(
    summary: pd.DataFrame,
    measure: str,
    parameter: str | None,
    colors: Mapping[str, str],
    level: float | None,
    ax: Axes | None,
) -> Axes:
    """A measure for each workflow, against the swept `parameter` if there is one."""
    ax, handles = axes(ax), []
    for place, (name, color) in enumerate(colors.items()):
        rows = summary[summary["workflow"] == name]
        x = rows[parameter] if parameter else [place]
        bars, marker = 2 * rows[f"{measure}_se"], MARKERS[place % len(MARKERS)]
        handles.append(
            ax.errorbar(
                x, rows[measure], bars, color=color, marker=marker, markersize=4, label=plain(name)
            )
        )
    if level and measure in ("coverage", "simultaneous", "fcr"):
        ax.axhline(1 - level if measure == "fcr" else level, **_GUIDE)
    ax.set_ylabel(LABELS[measure])
    if parameter:
        ax.set_xlabel(plain(parameter))
        ax.legend(handles, map(plain, colors), frameon=False)
    else:
        name_ticks(ax, list(colors))
        ax.set_xlim(-0.5, len(colors) - 0.5)
    return ax


def plot_qq(table: pd.DataFrame, colors: Mapping[str, str], ax: Axes | None) -> Axes:
    """The p-values of true null hypotheses against the quantiles of the uniform law."""
    ax, handles = axes(ax, (4.2, 3.8)), []
    for (name, color), dashes in zip(colors.items(), cycle(_DASHES), strict=False):
        p = np.sort(table.loc[table["null"] & (table["workflow"] == name), "p_value"].dropna())
        handles += ax.plot(
            (np.arange(len(p)) + 0.5) / max(len(p), 1), p, dashes, color=color, label=plain(name)
        )
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlabel="uniform quantile", ylabel="p-value of a true null", xlim=(0, 1), ylim=(0, 1))
    ax.legend(handles, map(plain, colors), frameon=False, loc="upper left")
    return ax


def plot_p_values(table: pd.DataFrame, colors: Mapping[str, str], ax: Axes | None) -> Axes:
    """Box plots of the reported p-values, by term and workflow."""
    ax, handles = axes(ax), []
    terms, width = table.sort_values("position")["term"].unique(), 0.8 / len(colors)
    for place, (name, color) in enumerate(colors.items()):
        rows = table[table["workflow"] == name].dropna(subset="p_value")
        lines = {"color": color, "markeredgecolor": color, "markersize": 2}
        style = dict.fromkeys(("boxprops", "whiskerprops", "capprops", "flierprops"), lines)
        ax.boxplot(
            [rows.loc[rows["term"] == term, "p_value"] for term in terms] or [[]],
            positions=np.arange(max(len(terms), 1)) - 0.4 + width * (place + 0.5),
            widths=0.8 * width,
            medianprops={"color": color, "linewidth": 2.5},
            manage_ticks=False,
            **style,  # type: ignore[arg-type]
        )
        handles.append(Line2D([], [], color=color))
    name_ticks(ax, list(terms))
    ax.set(ylabel="p-value", ylim=(-0.03, 1.03), xlim=(-0.5, max(len(terms), 1) - 0.5))
    ax.legend(handles, map(plain, colors), ncols=len(colors), **LEGEND_ABOVE)
    return ax


def plot_lengths(table: pd.DataFrame, colors: Mapping[str, str], ax: Axes | None) -> Axes:
    """The distribution function of the confidence sets' lengths, on a logarithmic axis."""
    ax, handles = axes(ax), []
    for (name, color), dashes in zip(colors.items(), cycle(_DASHES), strict=False):
        lengths = np.sort(table.loc[table["workflow"] == name, "length"].dropna())
        shares = np.arange(1, len(lengths) + 1) / max(len(lengths), 1)
        x, y = np.append(lengths[:1], lengths), np.append(0 * shares[:1], shares)
        handles += ax.step(x, y, dashes, where="post", color=color, label=plain(name))
    ax.set(xscale="log", xlabel="length", ylabel="share of intervals no longer", ylim=(0, 1.02))
    ax.legend(handles, map(plain, colors), frameon=False, loc="lower right")
    return ax


def plot_misses(table: pd.DataFrame, colors: Mapping[str, str], ax: Axes | None) -> Axes:
    """One workflow's first 100 intervals around their targets, with those that miss marked."""
    if len(colors) != 1:
        raise ValueError(f"Choose one workflow to draw, such as workflows={next(iter(colors))!r}.")
    ax, rows = axes(ax), table.dropna(subset="length").head(100)
    low, high, estimate = (rows[end] - rows["target"] for end in ("ci_low", "ci_high", "estimate"))
    reach = np.maximum(-low, high)
    limit = 4 * np.median(reach[np.isfinite(reach)]) if np.isfinite(reach).any() else 1
    x, missed = np.arange(1, len(rows) + 1), ~rows["covered"]
    (color,) = colors.values()
    for chosen, shade, label in ((~missed, "#BBBBBB", "covers"), (missed, color, "misses")):
        ends = low[chosen].clip(-limit, limit), high[chosen].clip(-limit, limit)
        ax.vlines(x[chosen], *ends, shade, linewidth=1.4, label=f"{label} ({chosen.sum()})")
        ax.plot(x[chosen], estimate[chosen], "o", color=shade, markersize=2)
    ax.axhline(0, color=PALETTE["black"], linewidth=0.9)
    ax.set(xlabel="reported interval", ylabel="distance from the target")
    ax.legend(ncols=2, **LEGEND_ABOVE)
    return ax


OF_INTERVALS = {
    "qq": plot_qq,
    "p_values": plot_p_values,
    "lengths": plot_lengths,
    "misses": plot_misses,
}
