"""The model among its points: a boundary and margins, a tube, a region, or a region for each class."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from ...kernels import Kernel
from ...models.multiclass import MulticlassModel
from ...models.solution import Solution
from ...support.errors import InputError
from ..source import Naming, Source
from ..standing import FREE, ZERO
from ..subjects import AnySolution, Subject, as_dual, as_solution, has_features, problems
from . import style
from .sampling import caveats, require_model, tube
from .views import CLASS_AXIS, Cloud, View, cloud_of, view_of

Array = np.ndarray

_NAMED_CLASSES = 30  # past which a legend would crowd out the plot
_TINT, _DARK_TINT = 0.11, 0.25
_STATES = ("not a support vector", "free support vector", "bounded support vector")


def plot_boundary(
    solution: Subject,
    ax: Axes | None = None,
    feature_names: Sequence[object] | None = None,
    *,
    source: Source | None = None,
    equal: bool | None = None,
) -> Axes:
    """The training points and the model, with free and bounded support vectors sized by α.

    `equal` says whether two features get one scale. By default they do if they seem to share their units.
    """
    gram = as_dual(solution).gram
    if not has_features(gram):
        raise InputError("A precomputed kernel, or one on strings, has no features to draw in; use plot_alpha instead.")
    naming, solution = Naming.checked(gram.X.shape, feature_names, source), as_solution(solution)
    require_model(solution)
    form = problems(solution)[0].formulation
    if isinstance(solution, Solution) and form.derivation is not None and form.training.classes is None:
        from .derived import draw_functions  # which loads cvxpy, as a primal has already

        return draw_functions(solution, ax, naming, equal)
    numbers = [
        f"{letter} = {form.parameters[name]:g}"
        for name, letter in (("C", "C"), ("nu", "ν"))
        if form.parameters.get(name, np.inf) < np.inf
    ]
    return draw_boundary(solution, ax, naming, ", ".join([form.title, short_name(gram.kernel), *numbers]), equal=equal)


def short_name(kernel: Kernel) -> str:
    """The kernel as it prints, with its numbers rounded and a user's function left out."""
    text = repr(kernel)
    for value in kernel.parameters().values():
        if isinstance(value, float):
            text = text.replace(repr(value), f"{value:.3g}")
    return text if len(text) <= 60 and "function=" not in text else f"{type(kernel).__name__} kernel"


def draw_boundary(
    solution: AnySolution,
    ax: Axes | None,
    naming: Naming,
    title: str,
    notes: Sequence[str] = (),
    equal: bool | None = None,
) -> Axes:
    """`plot_boundary` under another title."""
    cloud = cloud_of(solution, naming)
    view, ax = view_of(solution, cloud, naming), style.axes(ax)
    style.frame(ax, view.points, 0.1)
    if view.shares_units if equal is None else equal:
        style.equalise(ax)
    if view.labels[1] == CLASS_AXIS:
        ax.locator_params("y", integer=True)
    lines = draw_model(ax, solution, view)
    draw_points(ax, view.points, cloud)
    notes = [*notes, view.note, cloud.note, "Larger markers have larger α.", *caveats(solution)]
    return style.finish(ax, title, view.labels, notes, points_key(ax, cloud.names, np.unique(cloud.state)) | lines)


def draw_model(ax: Axes, solution: AnySolution, view: View) -> style.Key:
    """Shade the regions and draw their edges, across the axes' present limits."""
    if view.field is None:
        return {}
    u, v = (np.linspace(low, high, view.side) for low, high in (ax.get_xlim(), ax.get_ylim()))
    values, task = view.field(u, v), solution.model.task

    def shade(field: Array, levels: list[float], colours: list[str]) -> None:
        tint = _DARK_TINT if style.is_dark(ax) else _TINT
        ax.contourf(u, v, field, levels, colors=[to_rgba(colour, tint) for colour in colours], zorder=0)

    def trace(field: Array, levels: list[float], gid: str, dash: str = "-", width: float = 1.5) -> Line2D:
        if levels := [level for level in levels if field.min() < level < field.max()]:
            # Above all but the free points, so that a crowd cannot bury the line.
            ax.contour(u, v, field, levels, colors=style.ink(ax), linestyles=dash, linewidths=width, zorder=4).set_gid(
                gid
            )
        return style.swatch(style.ink(ax), dash=dash, lw=width)

    if isinstance(solution.model, MulticlassModel):
        for place in np.unique(values).astype(int):
            shade(values == place, [0.5, 1.5], [style.look(place)[0]])
            trace(1.0 * (values == place), [0.5], f"region {place}", width=0.6)
        return {}
    key: style.Key = {}
    if task == "regression":
        key["f(x)"] = trace(values, [0], "boundary")
        if (epsilon := tube(solution)) > 0:
            shade(values, [-epsilon, epsilon], [style.BLUE])
            key[f"tube, ε = {epsilon:.3g}"] = trace(values, [-epsilon, epsilon], "margins", "--", 0.9)
        return key
    far = 2 * np.abs(values).max() + 1
    key["boundary, f = 0"] = trace(values, [0], "boundary")
    if task == "classification":
        shade(values, [-far, 0, far], [style.BLUE, style.RED])
        key["margins, f = ±1"] = trace(values, [-1, 1], "margins", "--", 0.9)
    else:
        shade(values, [0, far], [style.BLUE])
    if view.curve is not None:
        key["f(x)"] = ax.plot(u, view.curve(u), color=style.GREY, lw=1, gid="curve")[0]
    return key


def draw_points(ax: Axes, points: Array, cloud: Cloud) -> None:
    """Colour and shape give the class. Free support vectors are solid and ringed, bounded ones hollow."""
    crowding = float(np.clip((150 / max(len(points), 1)) ** 0.5, 0.25, 1.5))
    share = cloud.alpha / (cloud.alpha.max(initial=0.0) or 1.0)
    sizes = crowding * np.where(cloud.state > 0, 24 + 76 * share, 14)
    for place in np.unique(cloud.group):
        colour, shape = style.look(place)
        for state in range(3):
            if (chosen := (cloud.group == place) & (cloud.state == state)).any():
                face, edge = _paint(ax, colour, state)
                ax.scatter(
                    points[chosen, 0],
                    points[chosen, 1],
                    sizes[chosen],
                    marker=shape,
                    facecolors=[face],
                    edgecolors=[edge],
                    linewidths=min(crowding**0.5, 1.0),
                    zorder=(2, 5, 3)[state],
                    gid=f"{_STATES[state]}, class {place}",
                    rasterized=len(points) > 1000,
                )


def points_key(ax: Axes, names: list[str], states: Iterable[int]) -> style.Key:
    """The legend for the named classes and the given states."""
    key: style.Key = {}
    for place, name in enumerate(names if len(names) <= _NAMED_CLASSES else []):
        key[name] = style.swatch(*style.look(place))
    for state in states:
        face, edge = _paint(ax, style.GREY if names else style.BLUE, state)
        key[_STATES[state]] = style.swatch(style.GREY, "o", mfc=face, mec=edge, ms=7 if state else 4)
    return key


def _paint(ax: Axes, colour: str, state: int) -> tuple[ColorType, ColorType]:
    """The face and the edge of a marker."""
    if state == ZERO:
        return to_rgba(colour, 0.8 if style.is_dark(ax) else 0.55), "none"
    return (colour, style.ink(ax)) if state == FREE else (to_rgba(style.paper(ax), 0.5), colour)
