"""What the parameters do: a path in C or ν, and a cross-validated grid."""

from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ...duals.whatif.path import ExactPath
from ...studies.paths import Path
from ...support.errors import InputError
from ..document import when
from ..subjects import problems
from . import style
from .fonts import as_typed
from .sampling import sample

_LETTERS = {"nu": "ν", "epsilon": "ε"}
_LINES = 200  # of an exact path
_WRITTEN = 8  # cells a side, up to which each has room for its score


class Search(Protocol):
    """What `plot_grid` reads of a fitted `SVCCV`."""

    cv_results_: dict[str, Any]
    best_index_: int
    best_score_: float
    n_splits_: int


def plot_path(path: Path | ExactPath, ax: Axes | None = None) -> Axes:
    """The counts of free and bounded support vectors along a path, and ‖w‖ = 1 / margin on the right.

    Of an exact path it draws each entry of α instead.
    """
    if isinstance(path, ExactPath):
        return _draw_exact_path(path, style.axes(ax))
    if not isinstance(path, Path):
        raise InputError(f"plot_path takes the result of path(dual, C=[...]), but got {type(path).__name__}.")
    if not hasattr(path[0], "support"):
        raise InputError(
            "This primal's functions have points of their own, so there is no one count of support vectors."
        )
    ax, order = style.axes(ax), np.argsort(path.values)
    values, steps = path.values[order], [problems(path[int(place)]) for place in order]
    if path.parameter == "C":
        # A hard margin has no place on the axis, so it stands a decade past the last finite C.
        beyond = 10 ** np.ceil(np.log10(values[values < np.inf].max(initial=1.0)) + 1)
        hard, values = values[-1] == np.inf, np.minimum(values, beyond)
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(lambda C, _: "∞" if hard and 0.99 * beyond < C else f"{C:g}")
    key: style.Key = {}
    for place, name in zip(style.STATE_LOOKS.values(), ("support", "free", "bounded")):
        counts = [sum(len(getattr(part, name)) for part in parts) for parts in steps]
        colour, shape = style.look(place)
        label = "all support vectors" if name == "support" else name
        key[label] = ax.plot(values, counts, marker=shape, color=colour, ms=5, gid=name)[0]
    ax.locator_params("y", integer=True)
    notes = [when(not all(solution.kkt.ok for solution in path), "Not every solution is certified.")]
    if len(steps[0]) > 1:
        notes.append(f"Summed over {len(steps[0])} two-class problems.")
    elif hasattr(steps[0][0], "norm"):  # several functions have no single w
        right = ax.twinx()
        norms = [parts[0].norm for parts in steps]
        key["‖w‖ (right axis)"] = right.plot(values, norms, "o--", color=style.BLUE, ms=3, gid="norm")[0]
        if 0 < 30 * min(norms) < max(norms):
            right.set_yscale("log")
        right.set_ylabel("‖w‖ = 1 / margin", size=9.5, color=style.BLUE, **as_typed())
        right.tick_params(which="both", labelsize=style.SMALL, colors=style.BLUE)
        right.spines[["top", "left", "bottom"]].set_visible(False)
    name = _LETTERS.get(path.parameter, path.parameter)
    return style.finish(ax, f"The path in {name}", (name, "support vectors"), notes, key)


def _draw_exact_path(path: ExactPath, ax: Axes) -> Axes:
    knots, alpha, is_log = path.knots, path.alpha, path.parameter == "C"
    moving = np.flatnonzero(alpha.any(axis=0))
    chosen, note = sample(len(moving), _LINES, "entries that are ever used")
    # A straight piece is curved on a logarithmic axis, so it needs more places than its ends.
    places = np.union1d(knots, np.geomspace(knots[0], knots[-1], 200)) if is_log else knots
    for variable in moving[chosen].tolist():
        values = np.interp(places, knots, alpha[:, variable])
        ax.plot(
            places, values / places if is_log else values, color=style.BLUE, lw=0.8, alpha=0.6, gid=f"alpha {variable}"
        )
    ax.set_xscale("log" if is_log else "linear")
    name = _LETTERS.get(path.parameter, path.parameter)
    notes = [f"One line for each entry of α. There are {len(path.breakpoints):,} breakpoints.", note]
    return style.finish(ax, f"The exact path in {name}", (name, "αᵢ / C" if is_log else "αᵢ"), notes)


def plot_grid(svccv: Search, ax: Axes | None = None) -> Axes:
    """A fitted `SVCCV`'s mean score for each C and γ, with the best outlined."""
    if not hasattr(svccv, "cv_results_"):
        raise InputError("plot_grid takes a fitted SVCCV; call SVCCV(...).fit(X, y) first.")
    ax, results = style.axes(ax), svccv.cv_results_
    cells = [(params.get("gamma", "default"), params["C"]) for params in results["params"]]
    gammas, Cs = (sorted(set(side), key=lambda value: (isinstance(value, str), value)) for side in zip(*cells))
    scores = np.full((len(gammas), len(Cs)), np.nan)
    for (gamma, C), score in zip(cells, results["mean_test_score"]):
        scores[gammas.index(gamma), Cs.index(C)] = score
    image = ax.imshow(scores, cmap="cividis", origin="lower", aspect="auto", interpolation="nearest")
    if max(scores.shape) <= _WRITTEN:
        for (row, column), score in np.ndenumerate(scores):
            colour = "black" if score - np.nanmin(scores) > 0.55 * (np.nanmax(scores) - np.nanmin(scores)) else "white"
            ax.text(column, row, f"{score:.3f}", ha="center", va="center", size=style.SMALL - 0.5, color=colour)
    for axis, values in (ax.xaxis, Cs), (ax.yaxis, gammas):
        places = range(0, len(values), -(-len(values) // _WRITTEN))
        axis.set_ticks(places, [_number(values[place]) for place in places])
    gamma, C = cells[svccv.best_index_]
    corner = (Cs.index(C) - 0.5, gammas.index(gamma) - 0.5)
    best = ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=style.RED, lw=2.5, clip_on=False, zorder=4, gid="best"))
    style.colour_bar(ax, image, f"mean score over {svccv.n_splits_} folds")
    key: style.Key = {f"best: C = {_number(C)}, γ = {_number(gamma)}, score {svccv.best_score_:.4g}": best}
    return style.finish(ax, "Cross-validation", ("C", "γ"), key=key)


def _number(value: float | str) -> str:
    return value if isinstance(value, str) else f"{float(f'{value:.3g}'):g}"
