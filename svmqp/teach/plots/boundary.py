"""The model among its points: a boundary and margins, a tube, a region, or a region for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba

from ...duals.multiclass import MulticlassSolution
from ...kernels import Precomputed
from ...support.errors import InputError
from . import style
from .subjects import as_dual, as_solution, caveats, problems, tube
from .views import CLASS_AXIS, Cloud, View, cloud_of, view_of

Array = np.ndarray

_NAMED_CLASSES = 30  # past which a legend would crowd out the plot
_TINT = 0.11
_STATES = ("not a support vector", "free support vector", "bounded support vector")


def plot_boundary(solution: Any, ax: Any = None, feature_names: Sequence[Any] | None = None) -> Any:
    """The training points and the model, with free and bounded support vectors sized by α."""
    if isinstance(as_dual(solution).gram.kernel, Precomputed):
        raise InputError("A precomputed kernel has no features to draw a boundary in; use plot_alpha instead.")
    solution = as_solution(solution)
    form = problems(solution)[0].formulation
    numbers = [
        f"{name} = {form.parameters[name]:g}" for name in ("C", "nu") if form.parameters.get(name, np.inf) < np.inf
    ]
    title = ", ".join([form.title, short_name(form.training.gram.kernel), *numbers])
    return draw_boundary(solution, ax, feature_names, title)


def short_name(kernel: Any) -> str:
    """The kernel as it prints, with its numbers rounded and a user's function left out."""
    text = repr(kernel)
    for value in kernel.parameters().values():
        if isinstance(value, float):
            text = text.replace(repr(value), f"{value:.3g}")
    return text if len(text) <= 60 and "function=" not in text else f"{type(kernel).__name__} kernel"


def draw_boundary(solution: Any, ax: Any, names: Sequence[Any] | None, title: str, notes: Sequence[str] = ()) -> Any:
    """`plot_boundary` under another title."""
    cloud = cloud_of(solution)
    view, ax = view_of(solution, cloud, names), style.axes(ax)
    style.frame(ax, view.points, 0.1)
    if view.labels[1] == CLASS_AXIS:
        ax.yaxis.get_major_locator().set_params(integer=True)
    lines = draw_model(ax, solution, view)
    draw_points(ax, view.points, cloud)
    notes = [*notes, view.note, cloud.note, "Larger markers have larger α.", *caveats(solution)]
    return style.finish(ax, title, view.labels, notes, points_key(cloud.names, np.unique(cloud.state)) | lines)


def draw_model(ax: Any, solution: Any, view: View) -> style.Key:
    """Shade the regions and draw their edges, across the axes' present limits."""
    if view.field is None:
        return {}
    u, v = (np.linspace(low, high, view.side) for low, high in (ax.get_xlim(), ax.get_ylim()))
    values, task = view.field(u, v), solution.model.task

    def shade(field: Array, levels: list[float], colours: list[str]) -> None:
        ax.contourf(u, v, field, levels, colors=[to_rgba(colour, _TINT) for colour in colours], zorder=0)

    def trace(field: Array, levels: list[float], gid: str, dash: str = "-", width: float = 1.5) -> Any:
        if levels := [level for level in levels if field.min() < level < field.max()]:
            # Above all but the free points, so that a crowd cannot bury the line.
            ax.contour(u, v, field, levels, colors=style.INK, linestyles=dash, linewidths=width, zorder=4).set_gid(gid)
        return style.swatch(style.INK, dash=dash, lw=width)

    if isinstance(solution, MulticlassSolution):
        for place in np.unique(values).astype(int):
            shade(values == place, [0.5, 1.5], [style.look(place)[0]])
            trace(1.0 * (values == place), [0.5], f"region {place}", width=0.6)
        return {}
    if task == "regression":
        key, epsilon = {"f(x)": trace(values, [0], "boundary")}, tube(solution)
        if epsilon > 0:
            shade(values, [-epsilon, epsilon], [style.BLUE])
            key[f"tube, ε = {epsilon:.3g}"] = trace(values, [-epsilon, epsilon], "margins", "--", 0.9)
        return key
    far = 2 * np.abs(values).max() + 1
    key = {"boundary, f = 0": trace(values, [0], "boundary")}
    if task == "classification":
        shade(values, [-far, 0, far], [style.BLUE, style.RED])
        key["margins, f = ±1"] = trace(values, [-1, 1], "margins", "--", 0.9)
    else:
        shade(values, [0, far], [style.BLUE])
    if view.curve is not None:
        key["f(x)"] = ax.plot(u, view.curve(u), color=style.GREY, lw=1, gid="curve")[0]
    return key


def draw_points(ax: Any, points: Array, cloud: Cloud) -> None:
    """Colour and shape give the class. Free support vectors are solid and ringed, bounded ones hollow."""
    crowding = float(np.clip((150 / max(len(points), 1)) ** 0.5, 0.25, 1.5))
    share = cloud.alpha / (cloud.alpha.max(initial=0.0) or 1.0)
    sizes = crowding * np.where(cloud.state > 0, 24 + 76 * share, 14)
    for place in np.unique(cloud.group):
        colour, shape = style.look(place)
        for state in range(3):
            if (chosen := (cloud.group == place) & (cloud.state == state)).any():
                face, edge = _paint(colour, state)
                ax.scatter(
                    *points[chosen].T,
                    sizes[chosen],
                    marker=shape,
                    facecolors=[face],
                    edgecolors=[edge],
                    linewidths=min(crowding**0.5, 1.0),
                    zorder=(2, 5, 3)[state],
                    gid=f"{_STATES[state]}, class {place}",
                    rasterized=len(points) > 1000,
                )


def points_key(names: list[str], states: Any) -> style.Key:
    """The legend for the named classes and the given states."""
    key = {}
    for place, name in enumerate(names if len(names) <= _NAMED_CLASSES else []):
        key[name] = style.swatch(*style.look(place))
    for state in states:
        face, edge = _paint(style.GREY if names else style.BLUE, state)
        key[_STATES[state]] = style.swatch(style.GREY, "o", mfc=face, mec=edge, ms=7 if state else 4)
    return key


def _paint(colour: str, state: int) -> tuple[Any, Any]:
    """The face and the edge of a marker."""
    return [(to_rgba(colour, 0.55), "none"), (colour, "black"), (to_rgba("white", 0.5), colour)][state]
