"""`svmqp tune`: cross-validate a grid, then solve all the rows at its best point."""

import math
import re
from argparse import Namespace
from collections.abc import Callable
from itertools import chain, product
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from ..duals.training import is_cheap
from ..studies.paths import cross_validate
from ..support.errors import InputError, NotSeparableError
from . import scores
from .codes import Exit
from .options import GRIDS
from .output import aligned
from .problem import Problem
from .solve import conclude, solver_options, test_rows
from .terminal import complain, watching

Array = np.ndarray
Grid = dict[str, list[Any]]


def run(args: Namespace) -> Exit:
    lists = {name: getattr(args, name) for name in ("C", "gamma", "nu", "sigma")}
    given = {name: list(dict.fromkeys(chain(*values))) for name, values in lists.items() if values}
    problem = Problem.of(Namespace(**vars(args) | {name: _typical(values) for name, values in given.items()}))
    if problem.data.y is None:
        raise InputError(
            "tune scores predictions of a target, and a one-class problem has none. "
            "Choose --nu as the share of outliers that you expect, and use svmqp solve."
        )
    settings = problem.parameters | problem.kernel_parameters
    grid = {name: given.get(name) or GRIDS[name] for name in lists if name in settings}
    classes = len(np.unique(problem.data.y)) if problem.strategy else 2
    options = solver_options(args, many=True) | {"exact": is_cheap(len(problem.data.rows), problem.data.X, classes)}
    scoring, test, folds = _scoring(problem, args.scoring), test_rows(problem, args), _folds(problem, args)
    points = [dict(zip(grid, values)) for values in product(*grid.values())]
    results, certified = _search(problem, grid, points, folds, scoring, options)
    means = results.mean(axis=1)
    best = int(means.argmin() if scoring in scores.LOSSES else means.argmax())
    rows = [
        {"params": point, "mean": row.mean(), "std": row.std(), "scores": row} for point, row in zip(points, results)
    ]
    record = {"scoring": scoring, "folds": len(folds), "best_params": points[best], "best_score": means[best]}
    record |= {"results": rows, "folds_certified": certified}
    code = conclude(problem.at(points[best]), args, options, test, record, [_text(rows, best, scoring, args)])
    if not certified:
        complain("not certified: a limit stopped some fits of the folds, so their scores may be off.")
    return code if certified else Exit.NOT_CERTIFIED


def _typical(values: list[Any]) -> Any:
    """A value that implies the right formulation: the margin is hard only if every C is infinite."""
    return next((value for value in values if value != math.inf), values[0])


def _scoring(problem: Problem, asked: str | None) -> str:
    task, quantile = problem.data.recipe.task, problem.parameters.get("quantile")
    usable = ["accuracy", "balanced-accuracy"] if task == "classification" else ["r2", "rmse", "mae"]
    usable = ["pinball"] * (quantile is not None) + usable
    if asked not in (None, *usable):
        raise InputError(f"--scoring {asked} does not apply to {problem.formulation}. Choose from {', '.join(usable)}.")
    return (asked or usable[0]).replace("-", "_")


def _folds(problem: Problem, args: Namespace) -> list[tuple[Array, Array]]:
    """The folds of scikit-learn's `GridSearchCV(cv=K)`."""
    y: Any = problem.data.y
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
    splitter = (StratifiedKFold if classify else KFold)(args.cv, shuffle=args.seed is not None, random_state=args.seed)
    return list(splitter.split(codes, codes))


def _search(
    problem: Problem, grid: Grid, points: list[dict[str, Any]], folds: list[Any], scoring: str, options: dict[str, Any]
) -> tuple[Array, bool]:
    """Each point's score in each fold, and whether every fit was certified."""
    data, y, verdicts = problem.data, np.asarray(problem.data.y), []
    along = "nu" if problem.formulation == "nu-svc" else "C"
    values = grid.get(along, [math.inf])
    others = [{name: value for name, value in point.items() if name != along} for point in points]
    paths = [other for place, other in enumerate(others) if others.index(other) == place]

    def setup(fold: tuple[Array, Array], path: dict[str, Any]) -> tuple[Any, Callable[[Any], float]]:
        train, test = fold
        seen, unseen = (X[:, train] if problem.kernel == "precomputed" else X for X in data.fold(train, test))

        def score(solution: Any) -> float:
            verdicts.append(solution.kkt.ok)
            predicted = solution.model.predict(unseen)
            return scores.measure(data.recipe.task, y[test], predicted, problem.parameters.get("quantile"))[scoring]

        return problem.at(path | {along: values[0]}).dual(seen, y[train]), score

    classes = len(np.unique(y))
    duals = {None: 1, "ovr": classes, "ovo": math.comb(classes, 2)}[problem.strategy]
    try:
        with watching("Cross-validating", len(points) * len(folds) * duals, options["tol"]) as callback:
            found = cross_validate(setup, folds, paths, along, values, callback=callback, **options)
    except NotSeparableError as error:  # a fold's own row numbers would mislead
        raise InputError(re.sub(r"among points [^.]*", "in a fold", str(error))) from None
    places = [(values.index(point.get(along, math.inf)), paths.index(other)) for point, other in zip(points, others)]
    return np.array([found[place] for place in places]), all(verdicts)


def _text(rows: list[dict[str, Any]], best: int, scoring: str, args: Namespace) -> str:
    table = [[*rows[0]["params"], f"mean {scoring.replace('_', ' ')}", "deviation", ""]]
    for place, row in enumerate(rows):
        point = [value if isinstance(value, str) else f"{value:g}" for value in row["params"].values()]
        table.append([*point, f"{row['mean']:#.5g}", f"{row['std']:#.3g}", "best" * (place == best)])
    order = "in the file's order (--seed shuffles them)" if args.seed is None else f"shuffled with seed {args.seed}"
    return aligned(f"Cross-validation: {args.cv} folds {order}, each preprocessed by itself", table)
