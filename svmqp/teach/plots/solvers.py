"""How solvers got to the optimum: one run round by round, and several side by side."""

from typing import Any

import numpy as np

from ...comparison import Comparison, compare
from . import style
from .subjects import as_dual, as_solution, caveats, problems, sample

_RUNS = 50  # lines that one plot can hold


def plot_convergence(solution: Any, ax: Any = None) -> Any:
    """The KKT violation at each entry of the solution's history, marked by the stage that reported it."""
    solution, ax = as_solution(solution), style.axes(ax)
    parts = problems(solution)
    chosen, note = sample(len(parts), _RUNS, "problems")
    stages: dict[str, list[tuple[int, float]]] = {}
    for place in chosen:
        history = parts[place].history
        points = [(entry.iterations, max(entry.violation, style.FLOOR)) for entry in history]
        ax.plot(*zip(*points), color=style.GREY, lw=0.8, gid="history")
        for entry, point in zip(history, points):
            stages.setdefault(entry.stage, []).append(point)
    key = {
        stage: style.marks(ax, *np.array(points).T, place, stage, 6)  # type: ignore[call-arg]
        for place, (stage, points) in enumerate(stages.items())
    }
    ax.set_yscale("log")
    key |= style.tolerance_line(ax.axhline, parts[0].kkt.tol)
    last = max(1, *(parts[place].iterations for place in chosen))
    ax.set_xlim(-0.04 * last, 1.04 * last)
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=5)
    notes = ["One marker a round; only a certificate covers every variable.", *caveats(solution), note]
    return style.finish(ax, f"Convergence of {solution.solver}", ("iterations", "KKT violation"), notes, key)


def plot_comparison(comparison: Any, ax: Any = None) -> Any:
    """Each solver's KKT violation by itself and after the polish, with its time. A dual is compared first."""
    if not isinstance(comparison, Comparison):
        comparison = compare(as_dual(comparison))
    ax, records = style.axes(ax), [trial.record() for trial in comparison]
    rows = np.arange(len(records))
    own, final = (
        np.maximum(np.array([record[name] for record in records], float), style.FLOOR)
        for name in ("raw_violation", "violation")
    )
    ax.set(xscale="log", xlim=(style.FLOOR / 4, 10 * max([1, *own[np.isfinite(own)]])), ylim=(len(rows) - 0.5, -0.5))
    ax.hlines(rows, final, own, color=style.GREY, lw=0.8)
    key = {"the solver's own answer": style.marks(ax, own, rows, 1, "own", 10)}
    key["the final answer"] = style.marks(ax, final, rows, 0, "final", 7)
    for trial in comparison:
        if trial.solution is not None:
            key |= style.tolerance_line(ax.axvline, trial.solution.kkt.tol)
            break
    ax.set_yticks(rows, [_caption(record) for record in records], **style.as_typed())
    notes = ["Further left is more exact. Exact zeros lie at the left edge."]
    return style.finish(ax, "Solvers side by side", ("KKT violation", ""), notes, key)


def _caption(record: dict[str, Any]) -> str:
    if record["error"]:
        return f"{record['solver']}\nfailed"
    remark = "\nNOT certified" if not record["ok"] else "\nrescued" * (record["finished_by"] == "rescue")
    return f"{record['solver']}\n{record['seconds']:.2g} s{remark}"
