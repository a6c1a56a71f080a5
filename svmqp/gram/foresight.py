"""A guess, from a sample, at whether most points of two classes will be support vectors. It affects only the time."""

import numpy as np

from .operator import Operator

_SAMPLE = 512  # points
_POINTS_PER_DIMENSION = 30  # of feature space, up to which a boundary cannot find much more than the classes' means do
_CROWDED_ERROR = 0.15  # of the nearest mean on the sample, at which nearly half of all points become support vectors


def is_crowded(gram: Operator, signs: np.ndarray) -> bool:
    """Whether the points spread over many dimensions of feature space, in which the classes' means are close."""
    sample = np.sort(np.random.default_rng(0).choice(gram.n, min(gram.n, _SAMPLE), replace=False))
    K, y = gram.block(sample, sample), signs[sample]
    means = K.mean(axis=1)
    K = K - means - means[:, None] + means.mean()
    variance = K.diagonal().mean()
    np.fill_diagonal(K, 0)
    # With d equal eigenvalues, the entries off the diagonal have 1/d of the mean square of those on it.
    if gram.n * np.mean(K * K) > _POINTS_PER_DIMENSION * variance**2:
        return False
    error = np.mean(y * (K * (y - y.mean())).sum(axis=1) <= 0)
    return bool(error * (1 - abs(y.mean())) > _CROWDED_ERROR)  # a small class needs only as many from the large one
