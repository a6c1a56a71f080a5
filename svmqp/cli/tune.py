"""`svmqp tune`: cross-validate a grid, then solve all the rows at its best point."""

import math
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from ..duals import Dual
from ..duals.multiclass import MulticlassDual
from ..duals.training import is_cheap
from ..studies.paths import Score, predictions
from ..studies.search import Fold, Point, Search, Setup, one_by_one, search
from ..support.errors import InputError, NotSeparableError
from . import scores
from .codes import Exit, Record, Reply
from .options import GRIDS
from .output import aligned
from .problem import Problem
from .solve import SolverOptions, check_suspects, conclude, solver_options, test_rows
from .summary import AnySolution, Tuning
from .terminal import complain, watching

Values = list[float | str]


def run(args: Namespace) -> Reply:
    lists = {name: getattr(args, name) for name in ("C", "gamma", "nu", "sigma")}
    given = {name: list(dict.fromkeys(chain(*values))) for name, values in lists.items() if values}
    problem = Problem.of(Namespace(**vars(args) | {name: _typical(values) for name, values in given.items()}))
    if (y := problem.data.y) is None:
        raise InputError(
            "tune scores predictions of a target, and a one-class problem has none. "
            "Choose --nu as the share of outliers that you expect, and use svmqp solve."
        )
    settings = problem.parameters | problem.kernel_parameters
    defaults: dict[str, Values] = {**GRIDS, "C": [problem.unit * float(C) for C in GRIDS["C"]]}
    grid: dict[str, Values] = {name: given.get(name) or defaults[name] for name in lists if name in settings}
    options = solver_options(args, exact=is_cheap(len(y), problem.data.X, len(np.unique(y)) if problem.strategy else 2))
    scoring, test = _scoring(problem, args.scoring), test_rows(problem, args)
    check_suspects(problem, args)
    if args.cv == "loo":
        _check_leaving_out(args)
        setup, folds = _leaving_out(problem, y, scoring), [(np.arange(len(y)), np.arange(len(y)))]
    else:
        setup, folds = _holding_out(problem, y, scoring), _folds(problem, y, args)
    found = _search(problem, setup, folds, grid, options)

    results = found.scores[:, :, 0]
    means = results.mean(axis=1)
    best = int(means.argmin() if scoring in scores.LOSSES else means.argmax())
    record: Record = {"scoring": scoring, "folds": len(y) if args.cv == "loo" else args.cv}
    record |= {"folds_certified": found.certified, "best_params": found.points[best], "best_score": means[best]}
    record["results"] = [
        {"params": point, "mean": row.mean(), "std": row.std() if len(row) > 1 else None, "scores": row}
        for point, row in zip(found.points, results)
    ]
    method = "leave-one-out" if args.cv == "loo" else f"{args.cv}-fold"
    summary = (
        f"{' and '.join(grid)} chosen from {len(means)} candidates by {method} cross-validation, "
        f"with {scoring.replace('_', ' ')} {means[best]:.5g}"
    )
    tuning = Tuning(record, _text(found.points, results, best, scoring, args), summary)
    reply = conclude(problem.at(found.points[best]), args, options, test, tuning)
    if found.certified:
        return reply
    complain("not certified: a limit stopped some fits of the folds, so their scores may be off.")
    return Reply(Exit.NOT_CERTIFIED, reply.record)


def _typical(values: Values) -> float | str:
    """A value that implies the right formulation: the margin is hard only if every C is infinite."""
    return next((value for value in values if value != math.inf), values[0])


def _scoring(problem: Problem, asked: str | None) -> str:
    task = problem.data.recipe.task
    usable = ["accuracy", "balanced-accuracy"] if task == "classification" else ["r2", "rmse", "mae"]
    if problem.quantile is not None:
        usable.insert(0, "pinball")
    if asked not in (None, *usable):
        raise InputError(f"--scoring {asked} does not apply to {problem.formulation}. Choose from {', '.join(usable)}.")
    return (asked or usable[0]).replace("-", "_")


def _folds(problem: Problem, y: np.ndarray, args: Namespace) -> list[Fold]:
    labels, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    classify = problem.data.recipe.task == "classification"
    most = counts.max() if classify else len(y) // 2
    if not 2 <= args.cv <= most:
        way_out = f"give from 2 to {most}" if most > 1 else "there are too few rows to cross-validate"
        raise InputError(f"--cv cannot be {args.cv} for these {len(y):,} rows; {way_out}.")
    if classify and len(labels) == 2 and counts.min() == 1:
        rare = problem.spell(labels[counts == 1])[0]
        raise InputError(f"The class {rare!r} has one row, so a fold would train without it. Add rows, or use solve.")
    if not 0 <= (args.seed or 0) < 2**32:
        raise InputError(f"--seed cannot be {args.seed}; give a whole number from 0 to {2**32 - 1}.")
    if args.seed is not None and not args.shuffle:
        raise InputError("--seed does not apply with --no-shuffle. Drop one.")
    seed = (args.seed or 0) if args.shuffle else None
    splitter = (StratifiedKFold if classify else KFold)(args.cv, shuffle=args.shuffle, random_state=seed)
    return list(splitter.split(codes, codes))


def _check_leaving_out(args: Namespace) -> None:
    if args.seed is not None or not args.shuffle:
        raise InputError("--seed and --no-shuffle do not apply to --cv loo, which leaves out every row. Drop them.")
    if args.time_limit is not None or args.max_iter is not None:
        raise InputError("--cv loo needs each optimum, so it takes no --time-limit or --max-iter. Drop one of the two.")


def _holding_out(problem: Problem, y: np.ndarray, scoring: str) -> Setup:
    """Train on a fold's first rows, and score on the others."""
    data = problem.data

    def setup(fold: Fold, point: Point) -> tuple[Dual | MulticlassDual, Score]:
        train, test = fold
        seen, unseen = (X[:, train] if problem.kernel == "precomputed" else X for X in data.fold(train, test))

        def score(solutions: Sequence[AnySolution]) -> list[float]:
            task, predicted = data.recipe.task, predictions(solutions, unseen)
            return [scores.measure(task, y[test], each, problem.quantile)[scoring] for each in predicted]

        return problem.at(point).dual(seen, train), score

    return setup


def _leaving_out(problem: Problem, y: np.ndarray, scoring: str) -> Setup:
    """Train on all the rows, and score together what the optimum without each row predicts for it."""
    from ..duals.whatif import leave_one_out

    task = problem.data.recipe.task

    def score(solution: AnySolution) -> float:
        left = leave_one_out(solution)
        if task == "classification":  # which rows are wrong costs much less than what each is given
            return scores.accuracies(y, ~np.isin(np.arange(len(y)), left.errors))[scoring]
        return scores.measure(task, y, left.predictions, problem.quantile)[scoring]

    return lambda fold, point: (problem.at(point).dual(), one_by_one(score))


def _search(
    problem: Problem, setup: Setup, folds: list[Fold], grid: dict[str, Values], options: SolverOptions
) -> Search:
    along = "nu" if problem.formulation == "nu-svc" else "C"
    solves = math.prod(map(len, grid.values())) * len(folds) * problem.dual_count
    try:
        with watching("Cross-validating", solves, options["tol"]) as callback:
            return search(setup, folds, grid, along, callback=callback, **options)
    except NotSeparableError as error:  # a fold's own row numbers would mislead
        raise InputError(f"{error.cause} in a fold.", error.remedy) from None


def _text(points: list[Point], results: np.ndarray, best: int, scoring: str, args: Namespace) -> str:
    name, has_folds = scoring.replace("_", " "), args.cv != "loo"
    table = [[*points[0], *([f"mean {name}", "deviation"] if has_folds else [name]), ""]]
    for place, (point, row) in enumerate(zip(points, results)):
        values = [value if isinstance(value, str) else f"{value:g}" for value in point.values()]
        deviation = [f"{row.std():#.3g}"] if has_folds else []
        table.append([*values, f"{row.mean():#.5g}", *deviation, "best" if place == best else ""])
    if not has_folds:
        return aligned("Cross-validation: exact leave-one-out, with the preprocessing and kernel of all rows", table)
    order = f"shuffled with seed {args.seed or 0}" if args.shuffle else "in the file's order"
    return aligned(f"Cross-validation: {args.cv} folds {order}, each preprocessed by itself", table)
