"""What every plot shares: its axis, its styles, and text that is drawn as written."""

from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from pacsquared._text import printable

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
IDEAL: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 1}
CHANCE: dict[str, Any] = {"color": "0.9", "linewidth": 0, "zorder": 0}


def axis(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Loaded late, since it chooses a backend.

    return pyplot.subplots(layout="constrained")[1]


def diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], zorder=1, **IDEAL)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(printable(x), **LITERAL)
    ax.set_ylabel(printable(y), **LITERAL)


def legend(ax: Axes, drawn: Mapping[str, Artist], **place: Any) -> Axes:
    if named := {name: artist for name, artist in drawn.items() if name}:
        # Names are set afterwards, as matplotlib would hide one that starts with an underscore.
        box = ax.legend(list(named.values()), ["-"] * len(named), fontsize="small", **place)
        for text, name in zip(box.get_texts(), named, strict=True):
            text.set(text=printable(name), **LITERAL)
    return ax


def name_of(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default
