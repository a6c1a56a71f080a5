"""The plots of a derived dual, which has functions and multipliers but no labels, tube or region."""

import numpy as np
from matplotlib.axes import Axes

from ...compute.points import in_layout
from ...models.solution import Solution
from ...support.errors import InputError
from ..derived.steps import Derived
from ..document import when
from ..notation import coordinate, with_names
from ..source import Naming
from ..standing import Standing
from ..subjects import has_features
from . import style
from .sampling import caveats, sample

_SIDE = 150  # of the grid of values


def draw_functions(solution: Solution, ax: Axes | None, naming: Naming, equal: bool | None) -> Axes:
    """With one feature, each function's curve. With two, the level sets of the only function."""
    form, derivation = solution.formulation, solution.formulation.derivation
    assert derivation is not None
    grams, names = [each.space.gram for each in form.outputs], list(derivation.primal.names.values())
    widths = {gram.X.shape[1] if has_features(gram) else 0 for gram in grams}
    if widths != {1} and (widths != {2} or len(grams) > 1):
        raise InputError(
            "A primal's functions are drawn if all take one feature, or if there is one function of two features. "
            "For this one use plot_alpha, or draw solution[f].decision_function yourself."
        )
    ax, note = style.axes(ax), sample(grams[0].n)[1]
    points = [in_layout(gram.X[sample(gram.n)[0]], sparse=False) for gram in grams]
    weights = [c[sample(gram.n)[0]] for gram, c in zip(grams, solution.reading.coefficients)]
    if widths == {1}:
        key, labels = _curves(ax, solution, names, points, weights), (naming.feature(0) or "x", "value")
    else:
        style.frame(ax, points[0], 0.1)
        if style.share_units(points[0]) if equal is None else equal:
            style.equalise(ax)
        key = _level_sets(ax, solution, names[0], points[0], weights[0])
        labels = naming.feature(0) or coordinate(0), naming.feature(1) or coordinate(1)
    notes = ["Larger markers have more weight in w.", when(naming.is_scaled, "The features are scaled."), note]
    return style.finish(ax, f"The primal's function{when(len(names) > 1, 's')}", labels, notes + caveats(solution), key)


def _curves(
    ax: Axes, solution: Solution, names: list[str], points: list[np.ndarray], weights: list[np.ndarray]
) -> style.Key:
    (low,), (high,) = style.frame(ax, np.vstack(points), 0.05)
    grid, key = np.linspace(low, high, 2 * _SIDE)[:, None], style.Key()
    for place, (name, model) in enumerate(zip(names, solution.reading.models)):
        colour = style.look(place)[0]
        key[f"{name}(x)"] = ax.plot(grid[:, 0], model.decision_function(grid), color=colour, gid=f"curve {place}")[0]
        signs = _weighted_marks(
            ax, np.c_[points[place], model.decision_function(points[place])], weights[place], colour
        )
    return key | signs


def _level_sets(ax: Axes, solution: Solution, name: str, points: np.ndarray, weights: np.ndarray) -> style.Key:
    u, v = (np.linspace(low, high, _SIDE) for low, high in (ax.get_xlim(), ax.get_ylim()))
    grid = np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)
    values = solution.reading.models[0].decision_function(grid).reshape(_SIDE, _SIDE)
    reach = np.abs(values).max() or 1.0
    bands = ax.contourf(u, v, values, np.linspace(-reach, reach, 13), cmap="RdBu_r", alpha=0.5, zorder=0)
    style.colour_bar(ax, bands, f"{name}(x)")
    key = _weighted_marks(ax, points, weights, style.ink(ax))
    if values.min() < 0 < values.max():
        ax.contour(u, v, values, [0], colors=style.ink(ax), linewidths=1.5).set_gid("boundary")
        key[f"{name} = 0"] = style.swatch(style.ink(ax))
    return key


def _weighted_marks(ax: Axes, places: np.ndarray, weights: np.ndarray, colour: str) -> style.Key:
    """A triangle points the way in which its point pushes the function."""
    sizes, key = 24 + 90 * np.abs(weights) / (np.abs(weights).max(initial=0.0) or 1.0), style.Key()
    for name, shape, own in (
        ("pushes up", "^", weights > 0),
        ("pushes down", "v", weights < 0),
        ("no weight", ".", weights == 0),
    ):
        ax.scatter(places[own, 0], places[own, 1], sizes[own], marker=shape, color=colour, lw=0, alpha=0.7, gid=name)
        key[name] = style.swatch(style.GREY, shape)
    return key


def draw_multipliers(solution: Solution, ax: Axes | None) -> Axes:
    """Each multiplier against the objective's slope in it, which must be zero unless the multiplier is on a bound."""
    dual, standing = Derived(solution.formulation).dual, Standing(solution)
    blocks = [block for block in dual.blocks if not block.in_cone]
    if not blocks:
        raise InputError("No multiplier of this dual lies between bounds, so there is no step to draw.")
    ax, key, notes = style.axes(ax), style.Key(), dict[str, None]()
    key["zero slope"] = ax.axvline(0, color=style.ink(ax), lw=1, gid="step")
    for place, block in enumerate(blocks):
        chosen, note = sample(len(block.variables), what="entries")
        own, notes[note] = block.variables[chosen], None
        marks = style.marks(ax, standing.slopes[own], standing.variables[own], place, f"multipliers {place}", 5.5)
        key[f"{block.symbol} ({len(block.variables):,})"] = marks
    failing = np.flatnonzero(standing.violates)
    key |= style.ring_violators(ax, standing.slopes, standing.variables, failing[sample(len(failing))[0]], len(failing))
    slope = with_names(dual.slope(blocks[0])) if len(blocks) == 1 else "the dual objective's slope in the multiplier"
    rule = "Right of the line a multiplier must be at its lower bound, and left of it at its upper one."
    return style.finish(ax, "Complementary slackness", (slope, "multiplier"), [rule, *notes, *caveats(solution)], key)
