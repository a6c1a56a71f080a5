"""The KKT conditions, point by point."""

from typing import Any

import numpy as np

from ...kkt.certificate import RESIDUALS
from ...models.solution import Solution
from . import style
from .subjects import SHOWN, as_solution, caveats, problems, sample, states, tube

Array = np.ndarray

_LABELS = {"classification": ("y·f(x)", "α"), "regression": ("y − f(x)", "α − α*"), "novelty": ("f(x)", "α")}


def plot_alpha(solution: Any, ax: Any = None) -> Any:
    """α against y·f(x), on the step that complementary slackness demands."""
    solution, ax = as_solution(solution), style.axes(ax)
    parts = problems(solution)
    key, note = draw_alpha(ax, solution)
    across, up = _LABELS[parts[0].formulation.task]
    if any(np.any((weights := part.formulation.training.weights) * (weights - 1)) for part in parts):
        up += ", per unit of the point's weight"
    edited = "The edits add forces of their own, which move points off this step." * parts[0].dual.is_edited
    return style.finish(ax, "Complementary slackness", (across, up), [note, edited, *caveats(solution)], key)


def draw_alpha(ax: Any, solution: Any) -> tuple[style.Key, str]:
    """The points and the step, with limits to suit them. Returns the legend and a note on sampling."""
    parts = problems(solution)
    x, alpha, state = np.concatenate([_positions(part) for part in parts], axis=1)
    chosen, note = sample(len(x))
    step = _step(parts[0], x, alpha)
    key = {"what optimality demands": ax.plot(*step, color=style.INK, lw=1, gid="step")[0]}
    for place, (name, look) in enumerate(style.STATE_LOOKS.items()):
        if count := np.count_nonzero(state == place):
            own = chosen[state[chosen] == place]
            key[f"{name} ({count:,})"] = style.marks(ax, x[own], alpha[own], look, name, 5.5)
    low, high = min(np.nanmin(step[1]), alpha.min()), max(np.nanmax(step[1]), alpha.max())
    ax.set(xlim=step[0, [0, -1]], ylim=(low - 0.05 * (high - low), high + 0.05 * (high - low)))
    return key, note


def _positions(solution: Solution) -> Array:
    """The two coordinates and the state of each row with weight. Per unit of weight, all share one cap."""
    form, f = solution.formulation, solution.decision_values
    y, weights = form.training.y, form.training.weights
    if form.task == "regression":
        x, alpha = y - f, solution.coef
    else:
        x, alpha = f if y is None else y * f, solution.alpha
    live = weights > 0
    return np.array([x[live], alpha[live] / weights[live], states(solution)[live]])


def _step(solution: Solution, x: Array, alpha: Array) -> Array:
    """The corners of the curve that optimal points lie on, from left to right."""
    form = solution.formulation
    row = form.training.weights.argmax()
    weight = form.training.weights[row]
    caps = form.per_row(form.qp.upper - form.qp.lower)[:, row] / weight
    edges = [-tube(solution), tube(solution)] if form.task == "regression" else [1.0 * (form.task == "classification")]
    low, high = min(x.min(), edges[0]), max(x.max(), edges[-1])
    room = 0.06 * (high - low) if high - low > 1e-4 * solution.kkt.unit / solution.scale else 1.0
    left, right = low - room, high + room
    if form.task == "regression":
        return np.array([[left, *np.repeat(edges, 2), right], [-caps[1], -caps[1], 0, 0, caps[0], caps[0]]])
    if form.qp.ridge is not None:  # the squared hinge has a ramp for a step
        return np.array([[left, 1, right], [(1 - left) / (form.qp.ridge[row] * weight), 0, 0]])
    top, start = (caps[0], caps[0]) if caps[0] < np.inf else (1.15 * alpha.max() or 1.0, np.nan)
    return np.array([[left, edges[0], edges[0], right], [start, top, 0, 0]])


def plot_residuals(solution: Any, ax: Any = None) -> Any:
    """Each variable's four KKT residuals, against the tolerance."""
    solution, ax = as_solution(solution), style.axes(ax)
    parts = problems(solution)
    frame_residuals(ax)
    key, note = draw_residuals(ax, solution)
    plain = len(parts) == 1 and parts[0].kkt.qp.size == parts[0].formulation.training.n
    notes = [f"Violation {solution.kkt.violation:.1e}. Exact zeros lie on the floor.", note, *caveats(solution)]
    return style.finish(ax, "KKT residuals", ("point" if plain else "dual variable", "residual"), notes, key)


def frame_residuals(ax: Any) -> None:
    """The scales of the residuals' axes."""
    ax.set(yscale="log", ylim=(style.FLOOR / 4, 10))
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=5)


def draw_residuals(ax: Any, solution: Any) -> tuple[style.Key, str]:
    """The markers and the tolerance. Returns the legend and a note on sampling."""
    parts = problems(solution)
    values = np.array([np.concatenate([getattr(part.kkt, name) for part in parts]) for name in RESIDUALS])
    count = values.shape[1]
    chosen, note = sample(count)
    if note:  # a sample alone could hide the one point that fails
        chosen = np.union1d(chosen, np.argsort(values.max(axis=0))[-SHOWN // 10 :])
        note = f"The worst {SHOWN // 10} of {count:,} variables, and a random {SHOWN:,}."
    key = {}
    for place, (name, row) in enumerate(zip(RESIDUALS, values)):
        label = f"{name.replace('_', ' ')} " + (f"≤ {row.max():.1e}" if row.any() else "= 0")
        key[label] = style.marks(ax, chosen, style.on_scale(row[chosen]), place, name, 6 - 0.8 * place)
    ax.set_xlim(-0.5 - 0.02 * count, 1.02 * count - 0.5)
    if values.max() > 5:
        ax.set_ylim(top=5 * style.on_scale(values.max()))
    return key | style.tolerance_line(ax.axhline, parts[0].kkt.tol), note
