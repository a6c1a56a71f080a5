"""`svmqp solve`: train, certify, score and write the results. `tune` ends with the same steps."""

import re
from argparse import Namespace
from time import perf_counter
from typing import Any

import numpy as np

from .. import teach
from ..io.recipe import Dataset
from ..io.table import counted
from ..models.saving import SavedModel, save
from ..models.saving.saved import widened
from ..support.errors import InputError, NotSeparableError
from . import scores, summary
from .codes import Exit
from .data import new_rows, read_table
from .output import bullets, print_json, write_csv
from .problem import Problem
from .terminal import complain, watching

_SCORED_ROWS = 5000  # a multiclass solution has no training predictions; past this they would cost like a fit


def run(args: Namespace) -> Exit:
    problem = Problem.of(args)
    options = solver_options(args, many=problem.strategy is not None) | {"checkpoint": args.checkpoint}
    return conclude(problem, args, options, test_rows(problem, args), {}, [])


def solver_options(args: Namespace, many: bool) -> dict[str, Any]:
    """The keywords of `solve`. For `many` duals, "auto" is smo, since each call through cvxpy is slow."""
    options = dict(args.solver_option)
    if options and args.solver in ("auto", "smo"):
        raise InputError("--solver-option is for a cvxpy solver. Name one, as in --solver osqp, or drop the option.")
    if args.json and options.get("verbose"):
        raise InputError("A verbose solver prints to standard output, which --json needs for itself. Drop one.")
    solver = "smo" if many and args.solver == "auto" else args.solver
    return {"solver": solver, "options": options} | {
        name: getattr(args, name) for name in ("tol", "time_limit", "max_iter")
    }


def test_rows(problem: Problem, args: Namespace) -> Dataset | None:
    """The rows of --test, read first so that a mistake in them costs no solve."""
    if args.test is None:
        return None
    test = new_rows(read_table(args.test, args), problem.data.recipe, problem.kernel == "precomputed")
    if not scores.scorable(test):
        raise InputError(f"{args.test} has no values of the target to score against. Use --save and svmqp predict.")
    return test


def conclude(
    problem: Problem,
    args: Namespace,
    options: dict[str, Any],
    test: Dataset | None,
    record: dict[str, Any],
    blocks: list[str],
) -> Exit:
    """Solve, write the files, and print the result after the `record` or the `blocks` of any earlier step."""
    began = perf_counter()
    solution = _solve(problem, options)
    seconds = perf_counter() - began
    written = _write_files(problem, solution, args)
    measured = _scores(problem, solution, test)
    explanation = str(teach.explain(solution, feature_names=_names(problem))) if args.explain else None
    if args.json:
        if test is not None:
            measured["test"] |= {"notes": test.notes}
        found = summary.kernel_record(problem, solution.dual) | summary.solution_record(problem, solution)
        extra = {"seconds": seconds, "files": written} | ({"explanation": explanation} if args.explain else {})
        print_json(summary.data_record(problem) | record | found | measured | extra)
    else:
        more = {name: scores.describe(each) for name, each in measured.items() if each}
        blocks = [summary.data_text(problem), *blocks, *([explanation] if explanation else [])]
        if test is not None and test.notes:
            blocks.append(bullets(f"{args.test}: {counted(len(test.rows), 'row')}", test.notes))
        blocks.append(f"{summary.solution_text(problem, solution, more)}\n{solution.kkt}")
        print("\n\n".join(blocks), *(f"Wrote the {kind} to {path}." for kind, path in written.items()), sep="\n")
    if solution.kkt.ok:
        return Exit.OK
    complain("not certified: the solver was stopped early. Raise --time-limit or --max-iter, or loosen --tol.")
    return Exit.NOT_CERTIFIED


def _solve(problem: Problem, options: dict[str, Any]) -> Any:
    data = problem.data
    dual = problem.dual(data.X, data.y)
    try:
        with watching("Solving", len(dual.duals) if problem.strategy else 1, options["tol"]) as callback:
            return dual.solve(callback=callback, **options)
    except NotSeparableError as error:  # the library counts rows from 0
        where = problem.table.where(np.isin(problem.table.lines, data.lines[error.points]))
        raise InputError(re.sub(r"among points [^.]*", f"among {where}", str(error))) from None


def _scores(problem: Problem, solution: Any, test: Dataset | None) -> dict[str, Any]:
    data, quantile = problem.data, problem.parameters.get("quantile")
    measured: dict[str, Any] = {"train": None}
    if problem.strategy is None:
        measured["train"] = scores.score(data, solution.model.interpret(solution.decision_values), quantile)
    elif len(data.rows) <= _SCORED_ROWS:
        measured["train"] = scores.score(data, solution.model.predict(data.X))
    if test is not None:
        measured["test"] = scores.score(test, widened(solution.model, test.X.shape[1]).predict(test.X), quantile)
    return measured


def _write_files(problem: Problem, solution: Any, args: Namespace) -> dict[str, str]:
    data = problem.data
    if args.save is not None:
        save(SavedModel(solution.model, recipe=data.recipe, certified=bool(solution.kkt.ok)), args.save)
    if args.residuals is not None:
        write_csv(summary.residual_columns(problem, solution), args.residuals)
    if args.report is not None:
        teach.report(solution, args.report, title=problem.table.source, feature_names=_names(problem), notes=data.notes)
    files = {"model": args.save, "residuals": args.residuals, "report": args.report}
    return {kind: path for kind, path in files.items() if path is not None}


def _names(problem: Problem) -> list[str]:
    return problem.data.recipe.encoding.feature_names()
