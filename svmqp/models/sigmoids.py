"""Platt's probabilities."""

from dataclasses import dataclass

import numpy as np

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """A class with the score s gets 1 / (1 + exp(slope · s + shift)), and each row is then scaled to sum to 1.

    Two classes have one sigmoid, that of the second.
    """

    slopes: Array
    shifts: Array

    def probabilities(self, scores: Array) -> Array:
        """A column for each class, from a model's decision values."""
        exponents = (scores if scores.ndim == 2 else scores[:, None]) * self.slopes + self.shifts
        if len(self.slopes) == 1:
            exponents = np.concatenate([-exponents, exponents], axis=1)
        logarithms = -np.logaddexp(0, exponents)
        shares = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)
