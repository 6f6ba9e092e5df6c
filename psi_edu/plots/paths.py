"""Coefficients and cross-validated error against the penalty."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from psi_edu.arrays import FloatArray
from psi_edu.plots.style import LEGEND_BESIDE, PALETTE, plain

_COLORS = [color for name, color in PALETTE.items() if name != "grey"]


def draw_path(ax: Axes, slopes: pd.DataFrame, chosen: float) -> None:
    """A line for each column of `slopes`, which is indexed by λ.

    Those that are largest at the chosen λ are coloured and named.
    """
    lams, values = slopes.index.to_numpy(), slopes.to_numpy()
    size = np.abs(slopes.loc[chosen].to_numpy())
    named = np.argsort(-size, kind="stable")[: min(np.count_nonzero(size), len(_COLORS))]
    others = np.setdiff1d(np.flatnonzero(values.any(axis=0)), named)
    ax.plot(lams, values[:, others], color=PALETTE["grey"], linewidth=0.7, alpha=0.6)
    lines = [ax.plot(lams, values[:, j], color=_COLORS[i])[0] for i, j in enumerate(named)]
    lines.append(ax.axvline(chosen, color=PALETTE["grey"], linestyle="--", linewidth=1))
    labels = [*map(plain, slopes.columns[named]), f"λ = {chosen:.3g}"]
    ax.legend(lines, labels, **LEGEND_BESIDE)
    ax.set(xscale="log", xlabel="penalty λ", ylabel="coefficient per standard deviation")


def draw_cv_curve(
    ax: Axes,
    lams: FloatArray,
    error: FloatArray,
    std_error: FloatArray,
    marks: Mapping[str, float],
    chosen: str,
    loss: str,
) -> None:
    """The error with a band of one standard error, and a line at each marked λ."""
    color = PALETTE["blue"]
    ax.fill_between(lams, error - std_error, error + std_error, color=color, alpha=0.15, lw=0)
    ax.plot(lams, error, color=color, marker=".", markersize=3)
    for name, lam in marks.items():
        used = name == chosen
        ax.axvline(
            lam,
            color=PALETTE["black" if used else "grey"],
            linestyle="--" if used else ":",
            linewidth=1,
            label=f"{name}: λ = {lam:.3g}" + (" (used)" if used else ""),
        )
    ax.legend(frameon=False)
    ax.set(xscale="log", xlabel="penalty λ", ylabel=f"cross-validated {loss}")
