"""`svmqp tune`: cross-validate a grid, then solve all the rows at its best point."""

import math
from argparse import Namespace
from itertools import chain

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from ..duals import Dual
from ..duals.multiclass import MulticlassDual
from ..duals.training import is_cheap
from ..studies.search import Fold, Point, Score, Search, search
from ..support.errors import InputError, NotSeparableError
from . import scores
from .codes import Exit, Record, Reply
from .options import GRIDS
from .output import aligned
from .problem import Problem
from .solve import SolverOptions, conclude, solver_options, test_rows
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
    found = _search(problem, y, grid, _folds(problem, y, args), scoring, options)

    results = found.scores[:, :, 0]
    means = results.mean(axis=1)
    best = int(means.argmin() if scoring in scores.LOSSES else means.argmax())
    record: Record = {"scoring": scoring, "folds": results.shape[1], "folds_certified": found.certified}
    record |= {"best_params": found.points[best], "best_score": means[best]}
    record["results"] = [
        {"params": point, "mean": row.mean(), "std": row.std(), "scores": row}
        for point, row in zip(found.points, results)
    ]
    summary = (
        f"{' and '.join(grid)} chosen from {len(means)} candidates by {results.shape[1]}-fold cross-validation, "
        f"with mean {scoring.replace('_', ' ')} {means[best]:.5g}"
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


def _search(
    problem: Problem, y: np.ndarray, grid: dict[str, Values], folds: list[Fold], scoring: str, options: SolverOptions
) -> Search:
    data = problem.data

    def setup(fold: Fold, point: Point) -> tuple[Dual | MulticlassDual, Score]:
        train, test = fold
        seen, unseen = (X[:, train] if problem.kernel == "precomputed" else X for X in data.fold(train, test))

        def score(solution: AnySolution) -> float:
            return scores.measure(data.recipe.task, y[test], solution.model.predict(unseen), problem.quantile)[scoring]

        return problem.at(point).dual(seen, train), score

    along = "nu" if problem.formulation == "nu-svc" else "C"
    solves = math.prod(map(len, grid.values())) * len(folds) * problem.dual_count
    try:
        with watching("Cross-validating", solves, options["tol"]) as callback:
            return search(setup, folds, grid, along, callback=callback, **options)
    except NotSeparableError as error:  # a fold's own row numbers would mislead
        raise InputError(f"{error.cause} in a fold.", error.remedy) from None


def _text(points: list[Point], results: np.ndarray, best: int, scoring: str, args: Namespace) -> str:
    table = [[*points[0], f"mean {scoring.replace('_', ' ')}", "deviation", ""]]
    for place, (point, row) in enumerate(zip(points, results)):
        values = [value if isinstance(value, str) else f"{value:g}" for value in point.values()]
        table.append([*values, f"{row.mean():#.5g}", f"{row.std():#.3g}", "best" if place == best else ""])
    order = f"shuffled with seed {args.seed or 0}" if args.shuffle else "in the file's order"
    return aligned(f"Cross-validation: {args.cv} folds {order}, each preprocessed by itself", table)
