"""How solvers got to the optimum: one run round by round, and several side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...compute.costs import WHOLE_PROBLEM
from ...models.solution import Solution
from ...studies.comparison import Comparison, compare
from ...studies.tracing import trace
from ...support.errors import SvmqpError
from ..document import when
from ..subjects import Subject, as_solution, one_dual, problems
from . import style
from .fonts import as_typed
from .sampling import caveats, sample

_RUNS = 50  # lines that one plot can hold
_REPLAYS = 16


def plot_convergence(solution: Subject, ax: Axes | None = None) -> Axes:
    """The KKT violation at each entry of the solution's history, marked by the stage that reported it."""
    solution, ax = as_solution(solution), style.axes(ax)
    parts = problems(solution)
    chosen, note = sample(len(parts), _RUNS, "problems")
    stages: dict[str, list[tuple[int, float]]] = {}
    for place in chosen:
        history = parts[place].history
        points = [(entry.iterations, float(style.on_scale(entry.violation))) for entry in history]
        ax.plot(*zip(*points), color=style.GREY, lw=0.8 * (len(points) > 3), gid="history")
        for entry, point in zip(history, points):
            stages.setdefault(entry.stage, []).append(point)
    key: style.Key = {}
    for place, (stage, points) in enumerate(stages.items()):
        iterations, violations = zip(*points)
        key[stage] = style.marks(ax, iterations, violations, place, stage, 7)
    if len(parts) == 1 and (replay := _replay(parts[0])):
        limits, violations, errors = zip(*replay)
        key["reruns: violation"] = ax.plot(limits, violations, ".:", color=style.ink(ax), lw=1, gid="replay")[0]
        key["reruns: objective error"] = ax.plot(limits, errors, "x:", color=style.PINK, lw=1, ms=5)[0]
        note = f"Reruns are {solution.solver} stopped early, with no polish. Errors are from the certified optimum."
    ax.set_yscale("log")
    key |= style.tolerance_line(ax, ax.axhline, parts[0].kkt.tol)
    last = max(1, *(parts[place].iterations for place in chosen))
    ax.set_xlim(-0.04 * last, 1.04 * last)
    ax.locator_params("x", integer=True, nbins=5)
    notes = ["One marker a round; only a certificate covers every variable.", *caveats(solution), note]
    labels = "iterations", "KKT violation" + when("reruns: violation" in key, ", or relative error")
    return style.finish(ax, f"Convergence of {solution.solver}", labels, notes, key)


def _replay(solution: Solution) -> list[tuple[int, float, float]]:
    """A small problem takes a single round, so its history is blank in between; fresh runs fill that in."""
    dual, solver, count = solution.dual, solution.solver, solution.attempt.iterations
    if dual.formulation.qp.size > WHOLE_PROBLEM or dual.is_edited or count < 2:
        return []
    if solver != "smo":
        from ...solve.inner.cvxpy_backend import installed

        if solver not in installed():
            return []
    try:
        optimum = solution.objective if solution.kkt.ok else dual.solve("smo").objective
    except SvmqpError:  # the stop came before the solver could find that there is no optimum
        return []
    steps = trace(dual, solver, solution.kkt.tol, points=_REPLAYS, max_iter=count).steps
    return [
        (step.iterations, float(style.on_scale(step.kkt.violation)), float(_error(step.kkt.objective, optimum)))
        for step in steps
    ]


def _error(objective: np.ndarray | float, final: np.ndarray | float) -> np.ndarray:
    """The objective's relative error. An answer just off its bounds has a large violation, yet little of this."""
    return style.on_scale(np.abs(objective - final) / np.where(final == 0, 1, np.abs(final)))


def plot_comparison(comparison: "Comparison | Subject", ax: Axes | None = None) -> Axes:
    """Each solver's KKT violation by itself and after the polish, with its time. A dual is compared first."""
    if not isinstance(comparison, Comparison):
        comparison = compare(one_dual(comparison, "A comparison"))
    ax, records = style.axes(ax), [trial.record() for trial in comparison]
    rows = np.arange(len(records))
    names = "raw_violation", "violation", "raw_objective", "objective"
    figures = np.array([[record[name] for record in records] for name in names], float)
    (own, final), error = style.on_scale(figures[:2]), _error(*figures[2:])
    ax.set(xscale="log", xlim=(style.FLOOR / 4, 10 * max([1, *own[np.isfinite(own)]])), ylim=(len(rows) - 0.5, -0.5))
    ax.hlines(rows, final, own, color=style.GREY, lw=0.8)
    key: style.Key = {"own violation": style.marks(ax, own, rows, 1, "own", 10)}
    key["own objective error"] = style.marks(ax, error, rows, 3, "error", 5)
    key["final violation"] = style.marks(ax, final, rows, 0, "final", 7)
    for trial in comparison:
        if trial.solution is not None:
            key |= style.tolerance_line(ax, ax.axvline, trial.solution.kkt.tol)
            break
    captions = [_caption(record) for record in records]
    ax.set_yticks(rows, captions, **as_typed("".join(captions)))
    notes = ["Own: the solver's answer before the polish."]
    return style.finish(ax, "Solvers side by side", ("KKT violation, or relative error", ""), notes, key)


def _caption(record: dict[str, Any]) -> str:
    if record["error"]:
        return f"{record['solver']}\nfailed"
    time = f"{record['seconds']:.3g} s" if record["seconds"] >= 1 else f"{1000 * record['seconds']:.3g} ms"
    remark = "\nNOT certified" if not record["ok"] else when(record["finished_by"] == "rescue", "\nrescued")
    return f"{record['solver']}\n{time}{remark}"
