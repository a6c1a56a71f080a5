"""Scores of single rows that were left out, and the table of a search's results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..duals.whatif import leave_one_out
from ..studies.search import Search
from .base import AnySolution

Array = np.ndarray

_OF_MISSES: dict[str, Callable[[Array, Array], Array]] = {
    # One row has no R², so each is given its share: their mean is the R² of all the left-out predictions.
    "r2": lambda misses, y: 1 - misses**2 / (y.var() or 1.0),
    "neg_mean_squared_error": lambda misses, y: -(misses**2),
    "neg_root_mean_squared_error": lambda misses, y: -misses,
    "neg_mean_absolute_error": lambda misses, y: -misses,
}
ROW_METRICS = {"classifier": ("accuracy",), "regressor": tuple(_OF_MISSES)}
"""The metrics that `left_out_scores` knows. The first is the estimator's own."""


def left_out_scores(metrics: Sequence[str], y: Array, rows: Array, solution: AnySolution) -> Array:
    """Each row's score in each metric, were it left out of the solution's training."""
    left = leave_one_out(solution)
    if solution.model.task == "classification":
        return np.column_stack([~np.isin(rows, left.errors)] * len(metrics))
    targets = y[rows].astype(float)
    misses = np.abs(left.predictions[rows] - targets)
    return np.column_stack([_OF_MISSES[metric](misses, targets) for metric in metrics])


def results_of(found: Search, metrics: list[str], with_train: bool) -> dict[str, Any]:
    """`cv_results_`, with `GridSearchCV`'s keys."""
    results: dict[str, Any] = {}
    for name, seconds in ("fit_time", found.fit_seconds), ("score_time", found.score_seconds):
        results |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
    for name in found.points[0]:
        values = [point[name] for point in found.points]
        kind = object if any(isinstance(value, str) for value in values) else None
        results[f"param_{name}"] = np.ma.MaskedArray(values, mask=False, dtype=kind)
    results["params"] = found.points
    for place, metric in enumerate(metrics):
        for side, part in enumerate(("test", "train") if with_train else ("test",)):
            name, scores = f"{part}_{metric}", found.scores[:, :, side * len(metrics) + place]
            results |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
            results |= {f"mean_{name}": scores.mean(axis=1), f"std_{name}": scores.std(axis=1)}
            if part == "test":
                losses = -np.nan_to_num(results[f"mean_{name}"], nan=-np.inf)
                results[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return results
