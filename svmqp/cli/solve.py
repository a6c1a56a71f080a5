"""`svmqp solve`: train, certify, score and write the results. `tune` ends with the same steps."""

from argparse import Namespace
from dataclasses import replace
from time import perf_counter
from typing import TypedDict

import numpy as np

from .. import teach
from ..io.recipe import Dataset
from ..io.table import counted
from ..models.saving import save
from ..models.saving.saved import widened
from ..models.saving.sources import as_saved
from ..models.solution import Solution
from ..support.errors import InputError, NotSeparableError
from . import baseline, scores, summary
from .codes import Exit, Record, Reply
from .data import read_table
from .output import bullets, write_csv
from .problem import Problem
from .summary import AnySolution
from .terminal import complain, watching

_SCORED_ROWS = 5000  # a multiclass solution has no training predictions; past this they would cost like a fit
_SAMPLED_ROWS = 500  # and then this many show whether the model beats a constant


class SolverOptions(TypedDict):
    """Keywords of `solve`."""

    solver: str
    options: dict[str, object]
    tol: float
    time_limit: float | None
    max_iter: int | None
    exact: bool


def run(args: Namespace) -> Reply:
    problem = Problem.of(args)
    check_suspects(problem, args)
    return conclude(problem, args, solver_options(args), test_rows(problem, args))


def solver_options(args: Namespace, exact: bool = False) -> SolverOptions:
    options = dict(args.solver_option)
    if options and args.solver in ("auto", "smo"):
        raise InputError("--solver-option is for a cvxpy solver. Name one, as in --solver osqp, or drop the option.")
    return SolverOptions(
        solver=args.solver,
        options=options,
        tol=args.tol,
        time_limit=args.time_limit,
        max_iter=args.max_iter,
        exact=exact,
    )


def check_suspects(problem: Problem, args: Namespace) -> None:
    if args.suspects and problem.data.recipe.task != "classification":
        raise InputError("--suspects looks for wrong labels, so it applies only to classification. Drop it.")


def test_rows(problem: Problem, args: Namespace) -> Dataset | None:
    """The rows of --test, read first so that a mistake in them costs no solve."""
    if args.test is None:
        return None
    test = problem.data.recipe.apply(read_table(args.test, args))
    if test.mismatch:
        raise InputError(f"{args.test} has {test.mismatch}. Spell the labels as in training, or delete those rows.")
    if not scores.scorable(test):
        raise InputError(f"{args.test} has no values of the target to score against. Use --save and svmqp predict.")
    return test


def conclude(
    problem: Problem,
    args: Namespace,
    options: SolverOptions,
    test: Dataset | None,
    tuning: summary.Tuning | None = None,
) -> Reply:
    """Solve, write the files, and give the result, after that of any `tuning` that chose the problem."""
    began = perf_counter()
    solution = _solve(problem, options, args.checkpoint)
    seconds = perf_counter() - began
    data = problem.data
    if args.save is not None:  # first, so that no later mistake loses the model
        _save(problem, solution, args.save)
    if args.residuals is not None:
        write_csv(summary.residual_columns(problem, solution), args.residuals)
    measured, warning = _assess(problem, solution, test)
    described = {name: scores.describe(each) for name, each in measured.items()}
    if args.report is not None:
        facts = {"tuning": tuning and tuning.summary, "class weights": summary.class_weight_text(problem)}
        _report(problem, solution, args.report, described | {k: v for k, v in facts.items() if v}, warning)
    explanation = _explanation(problem, solution, args.json) if args.explain else None
    suspects = None
    if args.suspects and solution.kkt.ok:  # rows are left out of an optimum, which a stopped solve is not
        from .suspects import Suspects

        suspects = Suspects.of(problem, solution, args.suspects)
    paths = {"model": args.save, "residuals": args.residuals, "report": args.report}
    written = {kind: path for kind, path in paths.items() if path is not None}

    record: Record = {}
    if args.json:
        record = summary.data_record(problem) | (tuning.record if tuning else {})
        record |= summary.kernel_record(problem, solution.dual) | summary.solution_record(problem, solution)
        record |= {"train": measured.get("train"), "warning": warning, "seconds": seconds, "files": written}
        if test is not None:
            record["test"] = {**measured["test"], "notes": test.notes}
        if warning:
            record["notes"] = [*data.notes, warning]
        if args.suspects:
            record |= {"suspects": suspects and suspects.record(), "loo_errors": suspects and suspects.errors}
        if explanation:
            record["explanation"] = explanation
    else:
        blocks = [summary.data_text(problem), tuning and tuning.text, explanation]
        if test is not None and test.notes:
            blocks.append(bullets(f"{args.test}: {counted(len(test.rows), 'row')}", test.notes))
        blocks += [f"{summary.solution_text(problem, solution, described)}\n{solution.kkt}", warning]
        blocks.append(suspects.text(problem) if suspects else None)
        files = [f"Wrote the {kind} to {path}." for kind, path in written.items()]
        print("\n\n".join(block for block in blocks if block), *files, sep="\n")
    if solution.kkt.ok:
        return Reply(Exit.OK, record)
    complain("not certified: the solver was stopped early. Raise --time-limit or --max-iter, or loosen --tol.")
    return Reply(Exit.NOT_CERTIFIED, record)


def _solve(problem: Problem, options: SolverOptions, checkpoint: str | None) -> AnySolution:
    dual = problem.dual()
    try:
        with watching("Solving", problem.dual_count, options["tol"]) as callback:
            return dual.solve(callback=callback, checkpoint=checkpoint, **options)
    except NotSeparableError as error:  # the library counts rows from 0
        raise InputError(f"{error.cause} among {problem.where(error.points)}.", error.remedy) from None


def _assess(
    problem: Problem, solution: AnySolution, test: Dataset | None
) -> tuple[dict[str, scores.Scores], str | None]:
    """The scores on the training and test rows, and a warning if a constant would do as well."""
    data, model, measured = problem.data, solution.model, {}
    rows = np.arange(len(data.rows))
    if isinstance(solution, Solution):
        fitted = solution.model.interpret(solution.decision_values)
    else:
        if len(rows) > _SCORED_ROWS:
            rows = np.random.default_rng(0).choice(rows, _SAMPLED_ROWS, replace=False)
        fitted = model.predict(data.X[rows])
    if len(rows) == len(data.rows):
        measured["train"] = scores.score(data, fitted, problem.quantile)
    fails_training = data.y is not None and baseline.no_better_than_constant(problem, data.y[rows], fitted)
    failed_rows = "its training rows" if fails_training else None
    if test is not None:
        predicted = widened(model, test.X.shape[1]).predict(test.X)
        measured["test"] = scores.score(test, predicted, problem.quantile)
        known = test.labelled
        if test.y is not None and baseline.no_better_than_constant(problem, test.y[known], predicted[known]):
            failed_rows = failed_rows or "the test rows"
    if not solution.kkt.ok:  # then the stop is the cause of any poor score
        return measured, None
    if failed_rows is None:
        return measured, baseline.wild_targets(problem, measured.get("train", {}))
    cause = baseline.likely_cause(problem, fits_training_rows=not fails_training)
    return measured, f"On {failed_rows} the model is no better than a constant. {cause}"


def _save(problem: Problem, solution: AnySolution, path: str) -> None:
    """A dual keeps only its rows' weights, so the classes' weights are added for an audit."""
    saved, weights = as_saved(solution), problem.parameters.get("class_weight")
    if weights and saved.statement:
        stored = list(weights.values()) if isinstance(weights, dict) else weights
        parameters = {**saved.statement.parameters, "class_weight": stored}
        saved = replace(saved, statement=replace(saved.statement, parameters=parameters))
    save(saved, path, recipe=problem.data.recipe)


def _explanation(problem: Problem, solution: AnySolution, for_json: bool) -> str:
    names = problem.data.recipe.encoding.feature_names()
    explanation = teach.explain(solution, feature_names=names, source=_source(problem, solution))
    return explanation.text(encoding="utf-8") if for_json else str(explanation)


def _report(problem: Problem, solution: AnySolution, path: str, facts: dict[str, str], warning: str | None) -> None:
    data, source = problem.data, _source(problem, solution)
    names, notes = data.recipe.encoding.feature_names(), [warning, *data.notes] if warning else data.notes
    teach.report(
        solution, path, title=problem.table.source, feature_names=names, notes=notes, facts=facts, source=source
    )


def _source(problem: Problem, solution: AnySolution) -> "teach.Source":
    classes = [] if solution.model.classes is None else solution.model.classes.tolist()
    origin, spread = problem.data.recipe.scaling.inverse()
    labels = dict(zip(classes, problem.spell(classes)))
    return teach.Source(problem.data.lines, labels, origin, spread, command_line=True)
