"""The one look of all the plots. It is set artist by artist, so no global setting changes."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.lines import Line2D

# Okabe and Ito's palette. Shapes repeat what colours say, for greyscale and for many classes.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#222222", "#767676"
_COLOURS, _SHAPES = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#555555"), "o^sDvPXp<>h"

STATE_LOOKS = {"zero": 6, "free": 2, "bounded": 3}
"""The `look` of zero, free and bounded variables, which is never that of one of two classes."""

SMALL = 8.5
"""The font size of ticks, notes and legends."""

FLOOR = 1e-17
"""The bottom of a logarithmic axis of residuals, just below float64's resolution."""

_RASTER = 600  # markers, past which a vector file is smaller with them as an image
_CJK = ("Noto Sans CJK", "Source Han Sans", "PingFang", "Hiragino Sans", "Microsoft YaHei", "WenQuanYi", "SimHei")

Key = dict[str, Any]
"""A legend: an artist for each label."""


def on_scale(residuals: Any) -> Any:
    """Residuals within what a logarithmic axis can show. Before f has a unit of its own, they are all but infinite."""
    return np.clip(residuals, FLOOR, 1e9)


def look(place: int) -> tuple[str, str]:
    """The colour and the marker of a class or a series."""
    return _COLOURS[place % len(_COLOURS)], _SHAPES[place % len(_SHAPES)]


@cache
def as_typed() -> dict[str, Any]:
    """Text properties that show a user's words literally, with an installed CJK font as the fallback."""
    installed = sorted({font.name for font in font_manager.fontManager.ttflist}, key=lambda name: "SC" not in name)
    fallback = [name for stem in _CJK for name in installed if name.startswith(stem)]
    return {"fontfamily": ["DejaVu Sans", *fallback[:1]], "parse_math": False, "usetex": False}


def axes(ax: Any, projection: str | None = None) -> Any:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot  # only here, so that a bare Figure never starts a backend

        ax = pyplot.figure(figsize=(6.4, 5.0), layout="constrained").add_subplot(projection=projection)
    ax.tick_params(labelsize=SMALL, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    return ax


def frame(ax: Any, points: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Fix the limits round the points, with a share of their range to spare. Returns the two corners."""
    low, high = points.min(axis=0), points.max(axis=0)
    room = np.where(high > low, share * (high - low), 1.0)
    ax.set(**{f"{name}lim": ends for name, ends in zip("xyz", zip(low - room, high + room))})
    return low - room, high + room


def marks(ax: Any, x: Any, y: Any, place: int, gid: str, size: float = 4.5) -> Line2D:
    """Unjoined markers of one series."""
    colour, shape = look(place)
    raster = len(x) > _RASTER
    return ax.plot(x, y, shape, color=colour, ms=size, mew=0, alpha=0.8, gid=gid, rasterized=raster, zorder=3)[0]


def swatch(colour: str, marker: str = "", dash: Any = "-", **properties: Any) -> Line2D:
    """A legend's sample of a marker or, with none, of a line."""
    return Line2D([], [], color=colour, marker=marker, ls="" if marker else dash, **properties)


def tolerance_line(draw: Any, tol: float) -> Key:
    """`draw` is an axes' `axhline` or `axvline`."""
    return {f"tolerance {tol:g}": draw(tol, color=INK, ls="--", lw=1, gid="tolerance")}


def colour_bar(ax: Any, image: Any, label: str) -> None:
    """A colour bar that belongs to the axes, and so moves with them."""
    if ax.figure.get_layout_engine() is None:
        _shrink(ax, right=0.14)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes([1.03, 0, 0.035, 1]), format="%.3g")
    bar.ax.tick_params(labelsize=SMALL)
    bar.set_label(label, size=9.5, **as_typed())


def finish(ax: Any, title: str, labels: Sequence[str], notes: Sequence[str] = (), key: Key | None = None) -> Any:
    """Put the title and notes above the axes and the legend below, where neither can cover data."""
    box = ax.get_position(original=True)
    width, height = 72 * box.size * ax.figure.bbox.size / ax.figure.dpi
    lines = _wrapped(" ".join(filter(None, notes)), width, SMALL)
    if lines:
        place = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom", "annotation_clip": False}
        ax.annotate("\n".join(lines), (0, 1), (0, 5), size=SMALL, color="#555555", gid="note", **place, **as_typed())
    heading, pad = _wrapped(title, width, 11), 8 + 1.35 * SMALL * len(lines)
    text = ax.set_title("\n".join(heading), y=1, ha="left", pad=pad, size=11, color=INK, **as_typed())
    text.set_position((0, 1))  # 3-D axes would pull it down over the notes
    for name, label, room in zip("xyz", labels, (width, 0.85 * height, height)):
        getattr(ax, f"set_{name}label")("\n".join(_wrapped(label, room, 9.5)), size=9.5, **as_typed())
    below = _legend(ax, key, width, 25 + 12 * (ax.get_xlabel().count("\n") + 1)) if key else 0.0
    if ax.figure.get_layout_engine() is None:  # then nothing else will make room for them
        above = max(pad + 14 * len(heading) - 28, 0)
        _shrink(ax, bottom=min(below / height, 0.4), top=min(above / height, 0.3))
    return ax


def _shrink(ax: Any, bottom: float = 0.0, top: float = 0.0, right: float = 0.0) -> None:
    """Give up shares of the axes' height and width."""
    x, y, width, height = ax.get_position(original=True).bounds
    ax.set_position([x, y + bottom * height, (1 - right) * width, (1 - bottom - top) * height])
    ax.set_in_layout(True)  # a later tight_layout should still count these axes


def _wrapped(text: str, width: float, size: float) -> list[str]:
    return textwrap.wrap(text, max(12, int(width / (0.54 * size))), break_on_hyphens=False)


def _legend(ax: Any, key: Key, width: float, drop: float) -> float:
    """The legend, in as many columns as fit, `drop` points under the axes. Returns its height in points."""
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": drop / SMALL, "borderpad": 0}
    spacing = {"columnspacing": 1.2, "handlelength": 1.6, "handletextpad": 0.4, "labelspacing": 0.35}
    for columns in range(min(len(key), 10), 0, -1):
        # The labels go in afterwards, since matplotlib drops those that start with an underscore.
        legend = ax.legend(
            key.values(), ["-"] * len(key), ncols=columns, fontsize=SMALL, frameon=False, **place, **spacing
        )
        for text, label in zip(legend.get_texts(), key):
            text.set(text="\n".join(_wrapped(label, width - 30, SMALL)), **as_typed())
        size = 72 * legend.get_window_extent().size / ax.figure.dpi
        if size[0] <= width:
            break
    return float(size[1] + 6)
