"""The colours and habits that all figures share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, cycle
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = {
    "blue": "#0072B2",
    "vermilion": "#D55E00",
    "green": "#009E73",
    "purple": "#CC79A7",
    "orange": "#E69F00",
    "sky": "#56B4E9",
    "black": "#000000",
    "grey": "#888888",
}
METHOD_COLORS = {
    "naive": PALETTE["vermilion"],
    "classical": PALETTE["black"],
    "conditional": PALETTE["blue"],
    "split": PALETTE["green"],
    "posi": PALETTE["purple"],
    "simultaneous": PALETTE["purple"],
    "hybrid": PALETTE["orange"],
    "fcr": PALETTE["green"],
    "randomized": PALETTE["sky"],
    "bootstrap": PALETTE["grey"],
    "pipe": "#999933",
}
# Colours that mean no method come first, then those of the rarer methods.
_SPARE_COLORS = ["#882255", "#332288", "#44AA99", *reversed(PALETTE.values())]
LEGEND_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
LEGEND_BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
MARKERS = "osD^vP*X"
_LETTER_WIDTH = 0.0775  # inches, on average, with its share of the gaps between names


def method_colors(methods: Mapping[str, str]) -> dict[str, str]:
    """A colour for each label: that of the method it maps to, or a spare if that one is taken.

    Examples
    --------
    >>> method_colors({"honest": "conditional"})
    {'honest': '#0072B2'}
    """
    colors: dict[str, str] = {}
    # Where two labels share a method, the one that names it has first claim.
    for label in sorted(methods, key=lambda label: methods[label] not in str(label)):
        own = METHOD_COLORS.get(label) or METHOD_COLORS.get(methods[label])
        if own and own not in colors.values():
            colors[label] = own
    unused = [color for color in _SPARE_COLORS if color not in colors.values()]
    spare = chain(unused, cycle(_SPARE_COLORS))
    return {label: colors.get(label) or next(spare) for label in methods}


def axes(ax: Axes | None = None, size: tuple[float, float] = (6.0, 3.4)) -> Axes:
    """The given axes, or those of a new figure.

    Examples
    --------
    >>> axes(size=(4, 3)).figure.get_size_inches()
    array([4., 3.])
    """
    if not (ax is None or hasattr(ax, "set_xlabel")):
        raise ValueError(f"ax must be one matplotlib Axes, not {ax!r:.40}. Name other options.")
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=size, layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_ticks(ax: Axes, names: Sequence[object]) -> None:
    """Name the positions 0, 1, 2, ... of the x axis, on a slant if the names would collide."""
    room = ax.bbox.width / ax.figure.dpi
    crowded = len(names) * max((len(str(name)) for name in names), default=0) * _LETTER_WIDTH > room
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), map(plain, names), **(slant if crowded else {}))


def say_empty(ax: Axes) -> None:
    """Explain a picture that has no rows."""
    ax.text(0.5, 0.5, "Nothing was selected", ha="center", transform=ax.transAxes)


def plain(label: object) -> str:
    r"""A user's name for something, safe from being read as mathtext.

    Examples
    --------
    >>> print(plain("cost in $"))
    cost in \$
    """
    return str(label).replace("$", r"\$")
