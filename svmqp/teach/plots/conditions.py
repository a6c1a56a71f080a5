"""The KKT conditions, point by point."""

import numpy as np
from matplotlib.axes import Axes

from ...kkt.certificate import RESIDUALS
from ...models.solution import Solution
from ...support.errors import InputError
from ..document import when
from ..standing import Standing
from ..subjects import AnySolution, Subject, as_solution, problems, require_built_in
from . import style
from .sampling import SHOWN, caveats, require_model, sample, states, tube

Array = np.ndarray

_LABELS = {"classification": ("yᵢf(xᵢ)", "αᵢ"), "regression": ("yᵢ − f(xᵢ)", "αᵢ − αᵢ*"), "novelty": ("f(xᵢ)", "αᵢ")}


def plot_alpha(solution: Subject, ax: Axes | None = None) -> Axes:
    """α against y·f(x), on the step that complementary slackness demands."""
    solution = as_solution(solution)
    parts = problems(solution)
    require_model(solution)
    if parts[0].formulation.derivation is not None:
        from .derived import draw_multipliers  # which loads cvxpy, as a primal has already

        return draw_multipliers(parts[0], ax)
    require_built_in(parts[0].formulation, "its step")
    ax = style.axes(ax)
    key, note = draw_alpha(ax, solution)
    across, up = _LABELS[parts[0].formulation.task]
    if any(np.any((weights := part.formulation.training.weights) * (weights - 1)) for part in parts):
        up += ", per unit of the point's weight"
    edited = when(parts[0].dual.is_edited, "The edits add forces of their own, which move points off this step.")
    return style.finish(ax, "Complementary slackness", (across, up), [note, edited, *caveats(solution)], key)


def draw_alpha(ax: Axes, solution: AnySolution) -> tuple[style.Key, str]:
    """The points and the step, with limits to suit them. Returns the legend and a note on sampling."""
    parts = problems(solution)
    x, alpha, state, violates = np.concatenate([_positions(part) for part in parts], axis=1)
    chosen, note = sample(len(x))
    step = _step(parts[0], x, alpha)
    key: style.Key = {"what optimality demands": ax.plot(*step, color=style.ink(ax), lw=1, gid="step")[0]}
    for place, (name, look) in enumerate(style.STATE_LOOKS.items()):
        if count := np.count_nonzero(state == place):
            own = chosen[state[chosen] == place]
            key[f"{name} ({count:,})"] = style.marks(ax, x[own], alpha[own], look, name, 5.5)
    key |= style.ring_violators(ax, x, alpha, chosen[violates[chosen] > 0], int(violates.sum()))
    low, high = min(np.nanmin(step[1]), alpha.min()), max(np.nanmax(step[1]), alpha.max())
    ax.set(xlim=step[0, [0, -1]], ylim=(low - 0.05 * (high - low), high + 0.05 * (high - low)))
    return key, note


def _positions(solution: Solution) -> Array:
    """For each row with weight: its two coordinates, its state, and whether it violates its condition.

    α is per unit of weight, so that all rows share one cap.
    """
    form, f = solution.formulation, solution.decision_values
    y, weights = form.training.y, form.training.weights
    if form.task == "regression":
        x, alpha = y - f, solution.coef
    else:
        x, alpha = f if y is None else y * f, solution.alpha
    live = weights > 0
    violates = form.per_row(Standing(solution).violates).max(axis=0)
    return np.array([x[live], alpha[live] / weights[live], states(solution)[live], violates[live]])


def _step(solution: Solution, x: Array, alpha: Array) -> Array:
    """The corners of the curve that optimal points lie on, from left to right."""
    form = solution.formulation.plain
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


def plot_residuals(solution: Subject, ax: Axes | None = None) -> Axes:
    """The four KKT residuals of `kkt.textbook()`, variable by variable, against the tolerance."""
    solution = as_solution(solution)
    require_model(solution)
    if isinstance(solution, Solution) and solution.kkt.qp.cones:
        raise InputError("This dual has cones, whose residuals belong to no single variable; see kkt.textbook().")
    ax = style.axes(ax)
    frame_residuals(ax)
    key, note = draw_residuals(ax, solution)
    scale = "Each is relative to the unit of f or to the largest α. Exact zeros lie on the floor."
    notes = [f"Violation {solution.kkt.violation:.1e}.", scale, note, *caveats(solution)]
    return style.finish(ax, "KKT residuals", ("entry of α", "residual"), notes, key)


def frame_residuals(ax: Axes) -> None:
    """The scales of the residuals' axes."""
    ax.set(yscale="log", ylim=(style.FLOOR / 4, 10))
    ax.locator_params("x", integer=True, nbins=5)


def draw_residuals(ax: Axes, solution: AnySolution) -> tuple[style.Key, str]:
    """The markers and the tolerance. Returns the legend and a note on sampling."""
    parts = problems(solution)
    values = np.concatenate([_relative_residuals(part) for part in parts], axis=1)
    count = values.shape[1]
    chosen, note = sample(count)
    if note:  # a sample alone could hide the one point that fails
        chosen = np.union1d(chosen, np.argsort(values[1:].max(axis=0))[-SHOWN // 10 :])
        note = f"The worst {SHOWN // 10} of {count:,} variables, and a random {SHOWN:,}."
    key: style.Key = {}
    for place, (name, row) in enumerate(zip(RESIDUALS, values)):
        label = f"{name.replace('_', ' ')} " + (f"≤ {row.max():.1e}" if row.any() else "= 0")
        if name == "stationarity":  # one number for the whole problem
            key[label] = ax.plot(chosen, style.on_scale(row[chosen]), color=style.look(place)[0], gid=name)[0]
        else:
            key[label] = style.marks(ax, chosen, style.on_scale(row[chosen]), place, name, 6.8 - 0.9 * place)
    ax.set_xlim(-0.5 - 0.02 * count, 1.02 * count - 0.5)
    if values.max() > 5:
        ax.set_ylim(top=5 * float(style.on_scale(values.max())))
    return key | style.tolerance_line(ax, ax.axhline, parts[0].kkt.tol), note


def _relative_residuals(solution: Solution) -> Array:
    """A row for each of `RESIDUALS`, free of units, so that one tolerance serves them all."""
    kkt, standing = solution.kkt, Standing(solution)
    residuals, largest = standing.residuals, np.abs(standing.variables).max() or 1.0
    return np.array(
        [
            np.full(len(standing.variables), residuals.stationarity / largest),
            residuals.primal_feasibility / kkt.unit,
            residuals.dual_feasibility / largest,
            residuals.complementary_slackness / largest / kkt.unit,
        ]
    )
