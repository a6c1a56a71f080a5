"""The dual objective over the feasible set of a tiny problem, and the way SMO crosses it."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from scipy.optimize import linprog

from ...duals import Dual
from ...problem.formulation import Formulation
from ...problem.qp import QP
from ...support.errors import InputError
from ..problem import variable_name
from ..source import Naming, Source
from ..subjects import Subject, as_dual, stopped
from . import style

Array = np.ndarray

_VARIABLES = 20  # past which one plane says too little about the set
_STEPS = 40


def plot_feasible_set(dual: Subject, ax: Axes | None = None, *, source: Source | None = None) -> Axes:
    """The objective over the feasible α, with two of them as the axes and SMO's iterates on top.

    Three points give the whole set. More give its slice through SMO's start and the optimum.
    """
    dual = as_dual(dual)
    if (
        not isinstance(dual, Dual)
        or dual.is_edited
        or dual.formulation.derivation
        or dual.formulation.qp.size > _VARIABLES
    ):
        raise InputError(
            f"The feasible set is drawn for one built-in, unedited dual with at most {_VARIABLES} variables; "
            "use a few points, or plot_convergence for a larger problem."
        )
    form, best = dual.formulation, dual.solve("smo")
    qp, optimum, path = form.qp, best.kkt.beta, _iterates(dual, best.iterations)
    reach = 1.6 * max(np.abs(path).max(), np.abs(optimum).max()) or 1.0
    if (cap := np.maximum(-qp.lower, qp.upper).max()) < 4 * reach:
        reach = cap
    basis, dimension = _plane(qp, optimum, path, reach)
    if not dimension:
        raise InputError("Only one α is feasible here, so there is no set to draw; add a point, or lower nu.")
    # Two of the variables serve as coordinates, so that the axes read as α itself.
    shown = np.sort(scipy.linalg.qr(basis.round(9), pivoting=True)[2][: len(basis)])
    scales = (form.signs if form.lowering is None else form.lowering.scaling.scales)[shown]
    basis = np.linalg.solve(basis[:, shown] * scales, basis)
    at, goal = path[:, shown] * scales, optimum[shown] * scales
    origin, hessian = optimum - goal @ basis, qp.hessian()

    def objective(places: Array) -> Array:
        beta = origin + places @ basis
        return (beta * (beta @ hessian / 2 + qp.linear)).sum(axis=-1) + qp.constant

    ax, labels = style.axes(ax), [_name(form, variable, Naming(source or Source())) for variable in shown]
    corners = _corners(qp, origin, basis, reach * np.abs(scales).max())
    notes = ["Lower is better."]
    if dimension == 1:
        line = np.linspace(corners.min(), corners.max(), 200)[:, None]
        key: style.Key = {"feasible α": ax.plot(line[:, 0], objective(line), color=style.BLUE, gid="feasible set")[0]}
        at, goal, labels = np.c_[at, objective(at)], np.r_[goal, best.objective], [*labels, "dual objective"]
    else:
        key = _draw_set(ax, corners, objective)
    if dimension > 2:
        notes.append(f"A slice of the {dimension}-dimensional set, through the start and the optimum.")
    elif qp.size > dimension:
        notes.append("The equalities fix the other variables.")
    if reach < cap:
        notes.append(f"The set goes on beyond α = {reach:.3g}.")
    away = np.abs(origin + at[:, : len(basis)] @ basis - path).max(axis=1) > 1e-7 * reach
    key |= _draw_steps(ax, at, away, best.iterations)
    star = ax.plot(*goal, "*", color=style.ORANGE, mec=style.ink(ax), ms=15, zorder=6, gid="optimum")[0]
    key[f"optimum, {best.objective:.6g}"] = star
    return style.finish(ax, "The dual objective over its feasible set", labels, notes, key)


def _iterates(dual: Dual, iterations: int) -> Array:
    """β after 0, 1, 2, ... steps, from the real solver stopped early."""
    return np.array([stopped(dual, "smo", max_iter=k).kkt.beta for k in range(min(iterations, _STEPS) + 1)])


def _plane(qp: QP, optimum: Array, path: Array, reach: float) -> tuple[Array, int]:
    """Up to two directions from the optimum, towards the iterates if they differ, and the set's dimension."""
    box = np.clip(np.c_[qp.lower, qp.upper] / reach, -1, 1)
    directions = np.random.default_rng(0).normal(size=(4 * qp.size, qp.size))
    corners = (linprog(each, A_eq=qp.A, b_eq=qp.totals / reach, bounds=box) for each in directions)
    others = np.array([optimum, *(reach * corner.x for corner in corners if corner.success)])
    basis = np.zeros((0, qp.size))
    for candidates in (path[:1], path, path, others, others):
        rest = (candidates - optimum) @ (np.eye(qp.size) - basis.T @ basis)
        lengths = np.linalg.norm(rest, axis=1)
        if len(basis) < 2 and lengths.max() > 1e-6 * reach:
            basis = np.vstack([basis, rest[lengths.argmax()] / lengths.max()])
    return basis, max(len(basis), int(np.linalg.matrix_rank(others - optimum, 1e-6 * reach)))


def _corners(qp: QP, origin: Array, basis: Array, reach: float) -> Array:
    """The square of side `reach`, cut by each variable's bounds in turn (Sutherland and Hodgman)."""
    corners = reach * np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])[:, : len(basis)]
    for sign, bounds in (1, qp.upper), (-1, qp.lower):
        for j in np.isfinite(bounds).nonzero()[0]:
            excess, kept = sign * (origin[j] + corners @ basis[:, j] - bounds[j]) - 1e-9 * reach, []
            for here, there, a, b in zip(corners, np.roll(corners, -1, axis=0), excess, np.roll(excess, -1)):
                if a <= 0:
                    kept.append(here)
                if (a <= 0) != (b <= 0):
                    kept.append(here + a / (a - b) * (there - here))
            corners = np.array(kept)
    return corners


def _draw_set(ax: Axes, corners: Array, objective: Callable[[Array], Array]) -> style.Key:
    outline = ax.add_patch(Polygon(corners, fill=False, ec=style.ink(ax), lw=1.2, zorder=3, gid="feasible set"))
    low, high = style.frame(ax, corners, 0.06)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 150).T), axis=-1)
    values = objective(grid)
    inside = np.r_[values.ravel()[outline.get_path().contains_points(grid.reshape(-1, 2))], objective(corners)]
    # Squared spacing gives a quadratic bowl evenly spaced rings.
    flat = np.ptp(inside) <= 1e-12 * np.abs(inside).max()
    levels = inside.min() + (abs(inside.min()) + 1 if flat else np.ptp(inside)) * np.linspace(0, 1, 13) ** 2
    shades = colormaps["Blues"](np.linspace(0.6, 0.03, len(levels) + 1))
    bands = ax.contourf(grid[..., 0], grid[..., 1], values, levels, colors=shades, extend="both")
    bands.set_clip_path(outline)
    style.colour_bar(ax, bands, "dual objective")
    return {"feasible set": outline}


def _draw_steps(ax: Axes, at: Array, away: Array, iterations: int) -> style.Key:
    count = f"first {_STEPS} of {iterations}" if iterations > _STEPS else str(iterations)
    key: style.Key = {
        f"SMO's steps ({count})": ax.plot(*at.T, "o-", color=style.RED, ms=5, lw=1.5, zorder=4, gid="steps")[0]
    }
    key["start"] = ax.plot(*at[0], "s", color=style.RED, mec=style.ink(ax), ms=8, zorder=5)[0]
    if away.any():
        key["step off this slice"] = ax.plot(*at[away].T, "o", mfc=style.paper(ax), mec=style.RED, ms=5, zorder=5)[0]
    return key


def _name(form: Formulation, variable: int, naming: Naming) -> str:
    if variable >= form.n_alpha:
        return f"multiplier {variable - form.n_alpha} of the constraints on f"
    return variable_name(form, variable, naming)
