"""The feature map at work: classes that only a curve separates, lifted to where a plane does."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from numpy.typing import ArrayLike

from ...compute.points import in_layout
from ...duals import c_svc, hard_margin
from ...duals.training import as_data
from ...kernels import Polynomial
from ...models.solution import Solution
from ...support.checks import as_column
from ...support.errors import InputError, NotSeparableError
from ..source import Naming
from . import style
from .boundary import draw_boundary, points_key
from .sampling import sample

Array = np.ndarray

_POINTS = 600
_SOFT = 10.0  # C, where the lifted classes still overlap


def plot_lift(X: ArrayLike, y: ArrayLike, ax: Axes3D | Axes | None = None) -> Axes:
    """Two classes under φ(x) = ((x⁽¹⁾)², √2 x⁽¹⁾x⁽²⁾, (x⁽²⁾)²), with the plane that a linear SVM finds there.

    Flat axes show the two coordinates of φ that separate best. One feature is lifted to (√2 x, x²).
    """
    data = as_data(X)
    if data.shape[1] > 2:
        raise InputError(f"The lift is drawn for one or two features, but X has {data.shape[1]}; pass two columns.")
    rows, note = sample(data.shape[0], _POINTS)
    return _draw_lift(in_layout(data[rows], sparse=False), as_column(y, data.shape[0], "y")[rows], ax, note)


def _draw_lift(X: Array, y: Array, ax: Axes3D | None, note: str) -> Axes:
    if X.shape[1] == 1:
        solution = _separate(Polynomial(2, coef0=1).features(X)[:, 1:], y)
        return draw_boundary(
            solution, ax, Naming(features=["√2 x", "x²"]), "The lift φ(x) = (√2 x, x²)", [_verdict(solution), note]
        )
    phi, names = Polynomial(2).features(X), ["(x⁽¹⁾)²", "√2 x⁽¹⁾x⁽²⁾", "(x⁽²⁾)²"]
    title = f"The lift φ(x) = ({', '.join(names)})"
    if ax is not None and ax.name != "3d":
        tried = {pair: _separate(phi[:, pair], y) for pair in combinations(range(3), 2)}
        pair = min(tried, key=lambda pair: (tried[pair].slack.any(), -tried[pair].objective))
        notes = ["Two of its three coordinates.", _verdict(tried[pair]), note]
        return draw_boundary(tried[pair], ax, Naming(features=[names[place] for place in pair]), title, notes)
    return _draw_in_space(style.axes(ax, "3d"), phi, _separate(phi, y), title, names, note)


def _draw_in_space(ax: Axes3D, phi: Array, solution: Solution, title: str, names: list[str], note: str) -> Axes:
    training = solution.formulation.training
    for place, side in enumerate((-1, 1)):
        colour, shape = style.look(place)
        ax.plot(*phi[training.y == side].T, shape, color=colour, ms=4, mew=0, alpha=0.8, gid=f"class {place}")
    key = points_key(ax, [str(label) for label in solution.model.interpret(np.array([-1, 1])).tolist()], ())
    key |= _draw_plane(ax, phi, solution)
    ax.locator_params(nbins=4)
    ax.set_box_aspect(None, zoom=0.95)
    return style.finish(ax, title, names, [_verdict(solution), note], key)


def _separate(phi: Array, y: Array) -> Solution:
    try:
        return hard_margin(phi, y).solve("smo")
    except NotSeparableError:
        return c_svc(phi, y, C=_SOFT).solve("smo")


def _verdict(solution: Solution) -> str:
    if solution.formulation.name == "hard_margin":
        return f"Here the classes are linearly separable, with margin {solution.margin:.3g}."
    return f"The classes overlap even here, so the margin is soft (C = {_SOFT:g})."


def _draw_plane(ax: Axes3D, phi: Array, solution: Solution) -> style.Key:
    """The part of w·φ + b = 0 within the points' box, seen almost edge on so that the gap shows."""
    w, (low, high) = solution.w, style.frame(ax, phi, 0.05)
    corners = np.where(np.indices((2, 2, 2)).reshape(3, -1).T, high, low)
    f = corners @ w + solution.intercept
    edges = [(i, j) for i, j in combinations(range(8), 2) if (i ^ j).bit_count() == 1 and f[i] * f[j] < 0]
    if not edges:
        return {}
    cuts = np.array([corners[i] + f[i] / (f[i] - f[j]) * (corners[j] - corners[i]) for i, j in edges])
    flat = np.linalg.svd(cuts - cuts.mean(axis=0))[0]
    outline = cuts[np.argsort(np.arctan2(flat[:, 0], flat[:, 1]))]
    plane = Poly3DCollection([outline], facecolor=style.GREY, edgecolor=style.ink(ax), alpha=0.25, gid="plane")
    ax.add_collection3d(plane)
    # Azimuths near an axis are left out, since they squeeze that axis's labels together.
    elevation, azimuths = np.radians(22), np.radians([angle for angle in range(-180, 180) if 25 <= angle % 90 <= 65])
    eyes = np.c_[np.cos(azimuths), np.sin(azimuths), np.full(len(azimuths), np.tan(elevation))]
    normal = w * (high - low) / [4, 4, 3]  # as drawn, in matplotlib's box
    best = np.abs(np.abs(eyes @ normal) / np.linalg.norm(normal) - 0.08).argmin()
    ax.view_init(np.degrees(elevation), np.degrees(azimuths[best]))
    return {"the plane w·φ(x) + b = 0": style.swatch(style.GREY, lw=6, alpha=0.5, solid_capstyle="butt")}
