"""The one look of all the plots. It is set artist by artist, so no global setting changes."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from .fonts import as_typed

# Okabe and Ito's palette. Shapes repeat what colours say, for greyscale and for many classes.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#808080"
_COLOURS, _SHAPES = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#777777"), "o^sDvPXp<>h"

STATE_LOOKS = {"zero": 6, "free": 2, "bounded": 3}
"""The `look` of zero, free and bounded variables, which is never that of one of two classes."""

SMALL = 8.5
"""The font size of ticks, notes and legends."""

FLOOR = 1e-17
"""The bottom of a logarithmic axis of residuals, just below float64's resolution."""

_ALIKE = 4  # the ratio of two features' ranges, up to which they are taken to share a unit
_RASTER = 600  # markers, past which a vector file is smaller with them as an image

Key = dict[str, Artist]
"""A legend: an artist for each label."""


def on_scale(residuals: ArrayLike) -> np.ndarray:
    """Residuals within what a logarithmic axis can show. Before f has a unit of its own, they are all but infinite."""
    return np.clip(residuals, FLOOR, 1e9)


def look(place: int) -> tuple[str, str]:
    """The colour and the marker of a class or a series."""
    return _COLOURS[place % len(_COLOURS)], _SHAPES[place % len(_SHAPES)]


def is_dark(ax: Axes) -> bool:
    """Whether the plot stands on a dark ground, as under matplotlib's dark_background style."""
    red, green, blue, opacity = to_rgba(ax.get_facecolor())
    if opacity == 0:  # the ground is unknown, but the style has chosen the labels' colour to suit it
        red, green, blue = 1 - np.array(to_rgba(ax.xaxis.label.get_color())[:3])
    return 0.3 * red + 0.6 * green + 0.1 * blue < 0.5


def ink(ax: Axes) -> str:
    """The colour of lines and text that must stand out from the ground."""
    return "#EEEEEE" if is_dark(ax) else "#222222"


def paper(ax: Axes) -> str:
    """The colour inside a hollow marker."""
    return "black" if is_dark(ax) else "white"


def axes(ax: Axes | None, projection: str | None = None) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot  # only here, so that a bare Figure never starts a backend

        ax = pyplot.figure(figsize=(6.4, 5.0), layout="constrained").add_subplot(projection=projection)
    ax.tick_params(labelsize=SMALL, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    return ax


def frame(ax: Axes, points: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Fix the limits round the points, with a share of their range to spare. Returns the two corners."""
    low, high = points.min(axis=0), points.max(axis=0)
    room = np.where(high > low, share * (high - low), 1.0)
    ax.set(**{f"{name}lim": ends for name, ends in zip("xyz", zip(low - room, high + room))})
    return low - room, high + room


def _size(ax: Axes) -> np.ndarray:
    """The axes' width and height in points."""
    return 72 * np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) / ax.figure.dpi


def equalise(ax: Axes) -> None:
    """Give both axes one scale, so that distances and right angles are true. The tighter limits are widened."""
    # The limits take the box's shape before notes and legend lower it. It then narrows, which a layout engine
    # allows for, whereas a box that lost height would have its title or legend cut off.
    width, height = _size(ax)
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    half = (np.ptp(limits, axis=1) / (width, height)).max() * np.array([width, height]) / 2
    middle = limits.mean(axis=1)
    ax.set(xlim=(middle[0] - half[0], middle[0] + half[0]), ylim=(middle[1] - half[1], middle[1] + half[1]))
    ax.set_aspect("equal", anchor="W")


def share_units(points: np.ndarray) -> bool:
    """Whether two features seem to measure in one unit, since their ranges are alike."""
    ranges = np.ptp(points, axis=0)
    return bool(ranges.max() <= _ALIKE * (ranges.min() or np.inf))


def ring_violators(ax: Axes, x: np.ndarray, y: np.ndarray, shown: np.ndarray, count: int) -> Key:
    """Ring the points `shown`, which are some or all of the `count` that violate their condition."""
    if not count:
        return {}
    (ring,) = ax.plot(x[shown], y[shown], "o", mfc="none", mec=RED, ms=9, mew=0.8, gid="violators")
    return {f"violates its condition ({count:,})": ring}


def marks(ax: Axes, x: ArrayLike, y: ArrayLike, place: int, gid: str, size: float = 4.5) -> Line2D:
    """Unjoined markers of one series."""
    colour, shape = look(place)
    raster = np.size(x) > _RASTER
    return ax.plot(x, y, shape, color=colour, ms=size, mew=0, alpha=0.8, gid=gid, rasterized=raster, zorder=3)[0]


def swatch(colour: str, marker: str = "", dash: str = "-", **properties: Any) -> Line2D:
    """A legend's sample of a marker or, with none, of a line."""
    return Line2D([], [], color=colour, marker=marker, ls="" if marker else dash, **properties)


def tolerance_line(ax: Axes, draw: Callable[..., Line2D], tol: float) -> Key:
    """`draw` is the axes' `axhline` or `axvline`."""
    return {f"tolerance {tol:g}": draw(tol, color=ink(ax), ls="--", lw=1, gid="tolerance")}


def colour_bar(ax: Axes, image: ScalarMappable, label: str) -> None:
    """A colour bar that belongs to the axes, and so moves with them."""
    if ax.figure.get_layout_engine() is None:
        _shrink(ax, right=0.14)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.035, 1)), format="%.3g")
    bar.ax.tick_params(labelsize=SMALL)
    bar.set_label(label, size=9.5, **as_typed())


def finish(ax: Axes, title: str, labels: Sequence[str], notes: Sequence[str] = (), key: Key | None = None) -> Axes:
    """Put the title and notes above the axes and the legend below, where neither can cover data."""
    width, height = _size(ax)
    note = " ".join(filter(None, notes))
    lines = _wrapped(note, width, SMALL)
    if lines:
        place: dict[str, Any] = {
            "xycoords": "axes fraction",
            "textcoords": "offset points",
            "va": "bottom",
            "annotation_clip": False,
        }
        ax.annotate(
            "\n".join(lines),
            (0, 1),
            (0, 5),
            size=SMALL,
            color=ink(ax),
            alpha=0.8,
            gid="note",
            **place,
            **as_typed(note),
        )
    heading, pad = _wrapped(title, width, 11), 8 + 1.35 * SMALL * len(lines)
    text = ax.set_title("\n".join(heading), y=1, ha="left", pad=pad, size=11, color=ink(ax), **as_typed(title))
    text.set_position((0, 1))  # 3-D axes would pull it down over the notes
    for name, label, room in zip("xyz", labels, (width, 0.85 * height, height)):
        getattr(ax, f"set_{name}label")("\n".join(_wrapped(label, room, 9.5)), size=9.5, **as_typed(label))
    below = _legend(ax, key, width, 25 + 12 * (ax.get_xlabel().count("\n") + 1)) if key else 0.0
    if ax.figure.get_layout_engine() is None:  # then nothing else will make room for them
        above = max(pad + 14 * len(heading) - 28, 0)
        _shrink(ax, bottom=min(below / height, 0.4), top=min(above / height, 0.3))
    return ax


def _shrink(ax: Axes, bottom: float = 0.0, top: float = 0.0, right: float = 0.0) -> None:
    """Give up shares of the axes' height and width."""
    x, y, width, height = ax.get_position(original=True).bounds
    ax.set_position((x, y + bottom * height, (1 - right) * width, (1 - bottom - top) * height))
    ax.set_in_layout(True)  # a later tight_layout should still count these axes


def _wrapped(text: str, width: float, size: float) -> list[str]:
    return textwrap.wrap(text, max(12, int(width / (0.54 * size))), break_on_hyphens=False)


def _legend(ax: Axes, key: Key, width: float, drop: float) -> float:
    """The legend, in as many columns as fit, `drop` points under the axes. Returns its height in points."""
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "borderaxespad": drop / SMALL,
        "borderpad": 0,
    }
    spacing: dict[str, Any] = {"columnspacing": 1.2, "handlelength": 1.6, "handletextpad": 0.4, "labelspacing": 0.35}
    for columns in range(min(len(key), 10), 0, -1):
        # The labels go in afterwards, since matplotlib drops those that start with an underscore.
        legend = ax.legend(
            key.values(), ["-"] * len(key), ncols=columns, fontsize=SMALL, frameon=False, **place, **spacing
        )
        for text, label in zip(legend.get_texts(), key):
            text.set(text="\n".join(_wrapped(label, width - 30, SMALL)), color=ink(ax), **as_typed(label))
        size = 72 * np.array(legend.get_window_extent().size) / ax.figure.dpi
        if size[0] <= width:
            break
    return float(size[1] + 6)
