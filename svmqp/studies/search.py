"""The grid search behind `SVCCV`, `SVRCV` and `svmqp tune`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .paths import AnyDual, AnySolution, Score, cross_validate

Array = np.ndarray
Fold = tuple[Array, Array]
"""The rows to train on, and those held out."""
Point = dict[str, Any]
Setup = Callable[[Fold, Point], tuple[AnyDual, Score]]


@dataclass(frozen=True, eq=False)
class Search:
    """`scores[point, fold, metric]` and the seconds `[point, fold]`. `certified` says that every fit was."""

    points: list[Point]
    scores: Array
    fit_seconds: Array
    score_seconds: Array
    certified: bool


def search(
    setup: Setup, folds: Sequence[Fold], grid: Mapping[str, Sequence[Any]], along: str = "C", **options: Any
) -> Search:
    """Score every point of the grid, its last parameter varying fastest, on paths in the parameter `along`.

    `setup(fold, point)` returns the dual of the fold's training rows alone, and a function that scores a path's
    solutions on the other rows. A grid without `along` is a hard margin's. `options` are those of
    `cross_validate`.
    """
    values = list(grid.get(along, [math.inf]))
    others = {name: choices for name, choices in grid.items() if name != along}
    paths = [dict(zip(others, choice)) | {along: values[0]} for choice in product(*others.values())]
    found = cross_validate(partial(_timed, setup), folds, paths, along, values, **options)
    found = found.reshape(len(values), *map(len, others.values()), len(folds), -1)
    found = np.moveaxis(found, 0, list(grid).index(along) if along in grid else 0).reshape(-1, *found.shape[-2:])
    certified, fit_seconds, score_seconds, *scores = np.moveaxis(found, -1, 0)
    points = [dict(zip(grid, choice)) for choice in product(*grid.values())]
    return Search(points, np.stack(scores, axis=-1), fit_seconds, score_seconds, bool(certified.all()))


def search_by_rows(
    dual_at: Callable[[Point], AnyDual],
    score: Callable[[AnySolution], Array],
    rows: int,
    grid: Mapping[str, Sequence[Any]],
    along: str = "C",
    **options: Any,
) -> Search:
    """A search by leave-one-out, with one fit for each point, in which each of the `rows` counts as a fold.

    `dual_at(point)` is the dual of all the data. `score(solution)` has each row's scores, were it left out.
    """
    everything = (np.arange(rows), np.arange(rows))
    found = search(partial(_whole, dual_at, score), [everything], grid, along, **options)
    fit_seconds, score_seconds = (
        np.repeat(each / rows, rows, axis=1) for each in (found.fit_seconds, found.score_seconds)
    )
    scores = found.scores.reshape(len(found.points), rows, -1)
    return Search(found.points, scores, fit_seconds, score_seconds, found.certified)


def _whole(
    dual_at: Callable[[Point], AnyDual], score: Callable[[AnySolution], Array], fold: Fold, point: Point
) -> tuple[AnyDual, Score]:
    return dual_at(point), one_by_one(score)


def _timed(setup: Setup, fold: Fold, point: Point) -> tuple[AnyDual, Score]:
    """The verdict and the times travel with the scores, since a path may run in another process."""
    began = perf_counter()
    dual, score = setup(fold, point)

    def record(solutions: Sequence[AnySolution]) -> Array:
        fitted, scores = perf_counter(), np.reshape(score(solutions), (len(solutions), -1))
        seconds = np.array([fitted - began, perf_counter() - fitted]) / len(solutions)  # a path's fits share its time
        return np.column_stack([[each.kkt.ok for each in solutions], np.tile(seconds, (len(solutions), 1)), scores])

    return dual, record


def one_by_one(score: Callable[[AnySolution], ArrayLike]) -> Score:
    """The score of a path whose solutions have no work to share."""
    return lambda solutions: np.array([score(each) for each in solutions])
