"""Whether a model does better than a constant and, if it does not, the likely cause."""

import numpy as np
from scipy import sparse

from ..support.checks import Matrix
from .problem import Problem, target_spread
from .scores import Scores, accuracies, matches, pinball_losses

_NEGLIGIBLE = 0.02  # a gain over the constant, as a share of its loss, that does not count
_WILD = 10  # spreads from the median
_UNEVEN = 100  # features larger than this, or all smaller than its inverse, need scaling


def no_better_than_constant(problem: Problem, y: np.ndarray, predicted: np.ndarray) -> bool:
    """The constant is the best one for these rows. One label in every row leaves nothing to compare."""
    labels, counts = np.unique(y, return_counts=True)
    if len(labels) < 2:
        return False
    if problem.data.recipe.task == "classification":
        scores = accuracies(y, matches(y, predicted))
        # With class weights a useful model may lose accuracy, so its mean recall must be that of a constant too.
        return bool(
            scores["correct"] <= counts.max() and scores["balanced_accuracy"] <= (1 + _NEGLIGIBLE) / len(labels)
        )
    quantile = problem.quantile or 0.5
    own = pinball_losses(y - predicted, quantile)
    constant = pinball_losses(y - np.quantile(y, quantile), quantile)
    # A wild target adds the same to both losses, so it cancels in the gain. The cap keeps it out of the yardstick.
    return bool((constant - own).mean() <= _NEGLIGIBLE * np.minimum(constant, target_spread(y)).mean())


def likely_cause(problem: Problem, fits_training_rows: bool) -> str:
    data, parameters = problem.data, problem.parameters
    if data.recipe.scaling.method == "none" and problem.kernel_is_scalable and _is_uneven(data.X):
        return "The features are not scaled, and their sizes are far from 1; try --scale standard."
    if fits_training_rows:
        return "It fits its training rows, so it may have only memorised them; try a smaller --gamma or -C, or tune."
    if data.recipe.task == "regression" and problem.epsilon >= problem.unit:
        return f"--epsilon is as wide as the target's spread, {problem.unit:.3g}; try {problem.unit / 10:.2g}."
    if isinstance(cost := parameters.get("C"), float) and cost < problem.unit / 10:
        return f"-C is small for this target; try {problem.unit:.3g}."
    if data.recipe.task == "classification" and data.y is not None and not parameters.get("class_weight"):
        counts = np.unique(data.y, return_counts=True)[1]
        if counts.max() >= 3 * counts.min():
            return "One class is much larger than another; try --class-weight balanced."
    if problem.kernel == "linear":
        return "The target may depend on the features in a way that is not linear; try --kernel rbf."
    return "The kernel may not suit the data (try svmqp tune), or the features say little of the target."


def wild_targets(problem: Problem, scores: Scores) -> str | None:
    """A remark for a regression that beats a constant on most rows, but whose R² a few targets reduce to nothing."""
    data = problem.data
    if data.y is None or problem.quantile is not None or scores.get("r2", 1) > _NEGLIGIBLE:
        return None
    wild = np.abs(data.y - np.median(data.y)) > _WILD * problem.unit
    if not wild.any():
        return None
    return (
        f"The training R² is low because the model passes over targets far from the rest, in {problem.where(wild)}. "
        "Correct them if they are mistakes; otherwise raise -C, or fit the target's logarithm."
    )


def _is_uneven(X: Matrix) -> bool:
    sizes = np.abs(X.data) if sparse.issparse(X) else np.ptp(X, axis=0)
    return bool(sizes.max() > _UNEVEN or sizes.max() < 1 / _UNEVEN)
