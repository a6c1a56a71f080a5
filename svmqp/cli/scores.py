"""How well predictions match the target."""

import numpy as np

from ..io.recipe import Dataset

Scores = dict[str, float]

LOSSES = ("rmse", "mae", "pinball")
"""The scores of which less is better."""


def measure(task: str, y: np.ndarray | None, predicted: np.ndarray, quantile: float | None = None) -> Scores:
    """The task's scores by name, as scikit-learn defines them."""
    if y is None:
        return {"rows": len(predicted), "outliers": int((predicted < 0).sum())}
    if task == "classification":
        return accuracies(y, matches(y, predicted))
    miss = y - predicted
    square, variance = np.square(miss).mean(), y.var()
    r2 = 1 - square / variance if variance else float(square == 0)
    scores = {"rows": len(y), "r2": r2, "rmse": square**0.5, "mae": np.abs(miss).mean()}
    if quantile is not None:
        scores["pinball"] = pinball_losses(miss, quantile).mean()
    return scores


def accuracies(y: np.ndarray, right: np.ndarray) -> Scores:
    """A classifier's scores, from the mask of rows that it gets right."""
    codes = np.unique(y, return_inverse=True)[1]
    recalls = np.bincount(codes, right) / np.bincount(codes)
    return {"rows": len(y), "correct": int(right.sum()), "accuracy": right.mean(), "balanced_accuracy": recalls.mean()}


def matches(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A model saved from Python may predict objects such as True, where a file has the word."""
    return np.asarray((predicted.astype(str) if y.dtype.kind == "U" else predicted) == y)


def pinball_losses(miss: np.ndarray, quantile: float) -> np.ndarray:
    return np.maximum(quantile * miss, (quantile - 1) * miss)


def scorable(data: Dataset) -> bool:
    return data.recipe.target is None or (bool(data.labelled.any()) and data.mismatch is None)


def score(data: Dataset, predicted: np.ndarray, quantile: float | None = None) -> Scores:
    """`measure` on the rows that have a target."""
    if data.y is None:
        return measure(data.recipe.task, None, predicted)
    return measure(data.recipe.task, data.y[data.labelled], predicted[data.labelled], quantile)


def describe(scores: Scores) -> str:
    rows = scores["rows"]
    if "outliers" in scores:
        return f"{scores['outliers']:,} of {rows:,} rows are outliers ({100 * scores['outliers'] / rows:.4g}%)"
    if "accuracy" in scores:
        return f"accuracy {100 * scores['accuracy']:.5g}% ({scores['correct']:,} of {rows:,} right)"
    names = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "pinball": "pinball loss"}
    return ", ".join(f"{name} {scores[key]:.5g}" for key, name in names.items() if key in scores)
