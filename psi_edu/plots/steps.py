"""The course of a search that moves one term at a time."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.axes import Axes

from psi_edu.arrays import FloatArray
from psi_edu.plots.style import LEGEND_BESIDE, PALETTE, name_ticks, plain

_MOST_LABELS = 30


def draw_steps(ax: Axes, moves: Sequence[str], values: FloatArray, label: str) -> None:
    """The value of `label` after each move. A move that starts with a minus sign is a removal."""
    steps = range(len(moves))
    colors = [PALETTE["vermilion" if move.startswith("-") else "blue"] for move in moves]
    ax.plot(steps, values, color=PALETTE["grey"], linewidth=1)
    ax.scatter(steps, values, color=colors, zorder=3)
    if len(moves) <= _MOST_LABELS:
        name_ticks(ax, [move.replace("-", "−", 1) if move[0] == "-" else move for move in moves])
    ax.set(xlabel="step", ylabel=label)


def draw_knots(ax: Axes, knots: FloatArray, slopes: FloatArray, names: Sequence[str]) -> None:
    """Slopes that are straight between the knots of λ, one column of `slopes` for each name."""
    for knot in knots:
        ax.axvline(knot, color=PALETTE["grey"], linewidth=0.4)
    for path, name, color in zip(slopes.T, names, cycle(PALETTE.values()), strict=False):
        ax.plot(knots, path, color=color, label=plain(name))
    if 0 < len(names) <= len(PALETTE):
        ax.legend(**LEGEND_BESIDE)
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="λ", ylabel="coefficient per standard deviation")
