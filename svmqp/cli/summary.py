"""What is said of a problem and its solution: a record for JSON, text for people, and residuals for CSV."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..duals import Dual
from ..duals.multiclass import MulticlassDual, MulticlassSolution
from ..io.table import counted
from ..kernels import Linear, Normalized
from ..models.solution import Solution
from .codes import Record
from .output import aligned, bullets, listed
from .problem import JOINT, Problem

_SHOWN = 12  # entries of a vector, or rows of a table, that are worth the screen
_LISTED_WEIGHTS = 100_000  # features up to which w is a list, although sparse data leave most of it 0

AnySolution = Solution | MulticlassSolution


@dataclass(frozen=True)
class Tuning:
    """A cross-validation's result, for JSON, as a table for people, and in one line for the report."""

    record: Record
    text: str
    summary: str


def data_record(problem: Problem) -> Record:
    data, target = problem.data, problem.data.recipe.target
    return {
        "data": problem.table.source,
        "rows": data.X.shape[0],
        "features": data.X.shape[1],
        "task": data.recipe.task,
        "target": target and target.name,
        "classes": target.labels if target and target.classes else None,
        "scale": data.recipe.scaling.method,
        "notes": data.notes,
        "formulation": problem.formulation,
        "multiclass": problem.strategy,
        "parameters": {name: value for name, value in problem.parameters.items() if name != "class_weight"},
        "class_weight": _class_weight(problem),
    }


def _class_weight(problem: Problem) -> dict[str, float] | str | None:
    weights = problem.parameters.get("class_weight")
    if isinstance(weights, dict):
        return dict(zip(problem.spell(list(weights)), weights.values()))
    return "balanced" if weights else None


def data_text(problem: Problem) -> str:
    data, target = problem.data, problem.data.recipe.target
    sizes, notes = [counted(data.X.shape[0], "row"), counted(data.X.shape[1], "feature")], list(data.notes)
    if target and (labels := target.labels):
        sizes.append(f"{len(labels):,} classes")
        if len(labels) == 2:
            notes.append(f"Classes: {labels[1]!r} where f > 0, otherwise {labels[0]!r}.")
    if weights := class_weight_text(problem):
        notes.append(f"Class weights: {weights}.")
    return bullets(f"{problem.table.source}: {', '.join(sizes)}", notes)


def class_weight_text(problem: Problem) -> str | None:
    weights = _class_weight(problem)
    return ", ".join(f"{label}={w:g}" for label, w in weights.items()) if isinstance(weights, dict) else weights


def kernel_record(problem: Problem, dual: Dual | MulticlassDual) -> Record:
    kernel = dual.gram.kernel
    if isinstance(kernel, Normalized):
        return {"kernel": {"name": problem.kernel, **kernel.kernel.parameters(), "normalized": True}}
    return {"kernel": {"name": problem.kernel, **kernel.parameters()}}


def solution_record(problem: Problem, solution: AnySolution) -> Record:
    kkt = solution.kkt
    record: Record = {"solver": solution.solver, "n_support": len(solution.support)}
    verdict = {"ok": kkt.ok, "violation": kkt.violation, "gap": kkt.gap}
    if isinstance(solution, MulticlassSolution):
        problems = [
            {"problem": problem.title(key), "rows": each.formulation.training.n} | solution_record(problem, each)
            for key, each in solution.solutions.items()
        ]
        return record | {"kkt": verdict, "problems": problems}
    record |= {"n_free": len(solution.free), "n_bounded": len(solution.bounded)}
    record |= {name: getattr(solution, name) for name in ("objective", "iterations")}
    record |= {"status": solution.attempt.status, "finished_by": solution.attempt.finished_by}
    record["kkt"] = verdict | {"tol": solution.kkt.tol, "floor": solution.kkt.floor} | solution.kkt.worst()
    if problem.strategy == JOINT:  # it has a function for each class
        return record
    record |= {"intercept": solution.intercept, "intercept_interval": solution.intercept_interval}
    if problem.data.recipe.task == "classification":
        record["margin"] = solution.margin
    if "epsilon" in solution.offsets:
        record["epsilon"] = solution.offsets["epsilon"]
    if isinstance(solution.dual.kernel, Linear) and problem.strategy is None:
        record["w"] = _weights(problem, solution)
    return record


def _weights(problem: Problem, solution: Solution) -> np.ndarray | dict[str, float]:
    """A linear model's w. For very wide sparse data, only the features that its support vectors have, by index."""
    w = solution.model.w
    if not sparse.issparse(w.points) or w.points.shape[1] <= _LISTED_WEIGHTS:
        return solution.w
    entries, names = sparse.coo_array(w.points), problem.data.recipe.encoding.feature_names()
    columns, places = np.unique(entries.col, return_inverse=True)
    weights = np.bincount(places, w.coef[entries.row] * entries.data)
    return {names[column]: weight for column, weight in zip(columns.tolist(), weights.tolist())}


def solution_text(problem: Problem, solution: AnySolution, more: dict[str, str]) -> str:
    if isinstance(solution, MulticlassSolution):
        facts = {"solver": solution.solver, "support vectors": f"{len(solution.support):,}"}
        return "\n".join([_problems_text(problem, solution), "", listed(repr(solution.dual), facts | more)])
    facts = solution.facts()
    if len(solution.alpha) <= _SHOWN:
        facts["alpha"] = f"{_vector(solution.alpha)} {facts.get('alpha', '')}".strip()
    if isinstance(solution.dual.kernel, Linear) and problem.strategy is None and problem.data.X.shape[1] <= _SHOWN:
        facts["w"] = _vector(solution.w)
    return listed(repr(solution.dual), facts | more)


def _vector(values: np.ndarray) -> str:
    return f"({', '.join(f'{value + 0.0:.6g}' for value in values)})"


def _problems_text(problem: Problem, solution: MulticlassSolution) -> str:
    items, heading = list(solution.solutions.items()), "Two-class problems"
    if len(items) > _SHOWN:
        heading = f"The {_SHOWN} problems of {len(items):,} with the largest violation (--json lists all)"
        items = sorted(items, key=lambda item: -item[1].kkt.violation)[:_SHOWN]
    rows = [["classes", "rows", "SVs", "objective", "intercept", "violation", "certified"]]
    for key, each in items:
        counts = [f"{count:,}" for count in (each.formulation.training.n, len(each.support))]
        figures = [f"{each.objective:.10g}", f"{each.intercept:.6g}", f"{each.kkt.violation:.1e}"]
        rows.append([problem.title(key), *counts, *figures, "yes" if each.kkt.ok else "NO"])
    return aligned(heading, rows)


def residual_columns(problem: Problem, solution: AnySolution) -> dict[str, list[object]]:
    """`Solution.table()` with the file's line numbers and labels, for each two-class problem in turn."""
    data, columns = problem.data, dict[str, list[object]]()
    parts = solution.solutions if isinstance(solution, MulticlassSolution) else {None: solution}
    for key, part in parts.items():
        table, training = part.table(), part.formulation.training
        if problem.strategy == JOINT:  # α has an entry for each row in each class in turn
            rivals, rows = np.divmod(table.pop("entry").to_numpy(), training.n)
            del table["term"]
        else:
            rows = training.rows[table.pop("point")]
        leading: dict[str, Sequence[object]] = {"line": data.lines[rows].tolist()}
        if key is not None:
            leading["problem"] = [problem.title(key)] * len(rows)
        if data.recipe.task == "classification" and data.y is not None:
            leading["label"] = problem.spell(data.y[rows])
        if problem.strategy == JOINT:
            leading["class"] = problem.spell(np.asarray(training.classes)[rivals])
        elif len(rows) > training.n:
            leading["variable"] = ["alpha"] * training.n + ["alpha*"] * training.n
        for name, values in (leading | table.to_dict("list")).items():
            columns.setdefault(name, []).extend(values)
    return columns
