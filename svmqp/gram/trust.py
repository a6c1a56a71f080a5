"""Cheap tests of a user's word that a kernel is PSD. On a false one, a KKT point would pass for the optimum."""

import numpy as np

from ..compute.costs import TESTED_BLOCK
from ..kernels.rounding import SINGLE, Rounding, cholesky, precision_of, survey
from ..support.errors import InputError
from .operator import Operator
from .symmetry import require_symmetric

Array = np.ndarray

_SAMPLE = 127  # points that are tested before any solve; from 128, OpenBLAS wakes threads that would slow the search
_LENIENCE = 4  # times the allowance for float32, which any declared matrix gets, since it may have been through text
_MINOR_SLACK = 2.0**-8  # by which a 2 × 2 minor may fail, for the same reason


class Claim:
    """The claim that a Gram matrix is PSD, first tested on the block K of a `sample` of its points."""

    def __init__(self, sample: Array, K: Array) -> None:
        rounding = Rounding(precision_of(K), survey(K))
        require_symmetric(K, rounding, sample)
        self._rounding = Rounding(max(rounding.precision, SINGLE), rounding.survey)
        self._test_block(K)
        self._passed = sample

    @classmethod
    def about(cls, gram: Operator, live: Array | None = None) -> "Claim":
        """The claim, tested on an even sample of the `live` points."""
        points = np.arange(gram.n) if live is None else live
        sample = np.ascontiguousarray(points[:: -(-len(points) // _SAMPLE)])
        return cls(sample, gram.block(sample, sample))

    def test(self, gram: Operator, points: Array) -> None:
        """Test the block of these points or, if that would take as long as a fit, smaller ones that cover them."""
        if np.isin(points, self._passed, kind="table").all():
            return
        count = 1 if len(points) <= TESTED_BLOCK else -(-2 * len(points) // TESTED_BLOCK)
        # Runs of neighbours are quick to read. Two distant ones make a part, since rows are often sorted by class.
        runs = np.array_split(points, 2 * count)
        for near, far in zip(runs[:count], runs[count:]):
            part = np.concatenate([near, far])
            self._test_block(gram.block(part, part))
        self._passed = points

    def _test_block(self, K: Array) -> None:
        if cholesky(K, _LENIENCE * self._rounding.allowance(K)) is None:
            raise disproved(f"an eigenvalue of {np.linalg.eigvalsh(K)[0]:.3g} or less")


def lenient_diagonal(diagonal: Array) -> Array:
    """Positive d with Kᵢⱼ² ≤ dᵢdⱼ, if the matrix with this diagonal is PSD but for rounding."""
    typical = np.partition(diagonal, len(diagonal) // 2)[len(diagonal) // 2]
    lenient = diagonal + _MINOR_SLACK * np.maximum(np.abs(diagonal), typical) + 1e-300
    if lenient.min() < 0:
        row = lenient.argmin()
        raise disproved(f"K[{row}, {row}] = {diagonal[row]:.3g}")
    return lenient


def disproved(evidence: str) -> InputError:
    """The error for a Gram matrix that has what no PSD matrix has."""
    return InputError(
        f"The kernel was declared PSD, but its Gram matrix has {evidence}. "
        "Leave out psd=True, so that the matrix is tested whole and, if it has to be, projected."
    )
