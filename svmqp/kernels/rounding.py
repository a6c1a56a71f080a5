"""What rounding can do to a Gram matrix, and whether a matrix is symmetric and PSD but for that."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf

from ..compute.threads import share
from ..support.checks import EPS

Array = np.ndarray

SINGLE, HALF = float(np.finfo(np.float32).eps), float(np.finfo(np.float16).eps)

_ROUNDINGS = 128  # by which an entry may be off, since sums and differences went into it
_CANCELLATION = 2.0**-8  # of the largest entry: the most that a visible float32 error is put down to cancellation
_PRINTED = 1e-6  # of the largest entry: what a text file with seven digits loses
_SIDE = 192  # of a tile that stays in the L2 cache beside its mirror image


def precision_of(K: Array) -> float:
    """The machine epsilon of the type in which K was made, told from the bits that some of its rows use.

    The bits outlast a conversion to float64, which the dtype does not. Small whole numbers are exact in any type.
    """
    sample = np.ascontiguousarray(K[:: len(K) // 16 + 1], float)
    used = int(np.bitwise_or.reduce(sample.view(np.uint64), axis=None)) | 1 << 52
    last_bit = (used & -used) * EPS
    if last_bit < SINGLE or (last_bit > SINGLE and np.array_equal(sample, sample.round())):
        return EPS
    if last_bit == HALF and len(np.unique(np.frexp(sample)[0])) > 64:  # and not a few multiples of 1/2048
        return HALF
    return SINGLE if last_bit < HALF else EPS


class Survey(NamedTuple):
    """max |Kᵢⱼ|, which is not finite if an entry is not; max |Kᵢⱼ − Kⱼᵢ|; and max |Kᵢⱼ| / √(KᵢᵢKⱼⱼ) if above 1."""

    largest: float
    asymmetry: float
    correlation: float


def survey(K: Array, diagonal: Array | None = None) -> Survey:
    """One pass over a square matrix. The correlation is measured only if a positive `diagonal` is given for it."""
    roots = None if diagonal is None else np.sqrt(diagonal)
    bands = share(partial(_survey_band, K, roots), range(0, len(K), _SIDE)[::-1])
    return Survey(*np.max(bands, axis=0).tolist())


def _survey_band(K: Array, roots: Array | None, top: int) -> Array:
    rows, found = slice(top, top + _SIDE), []
    with np.errstate(invalid="ignore", over="ignore"):
        for left in range(0, top + 1, _SIDE):
            columns = slice(left, left + _SIDE)
            tile, difference = K[rows, columns], K[columns, rows].T.copy()
            difference -= tile
            largest, asymmetry = max(tile.max(), -tile.min()), max(difference.max(), -difference.min())
            correlation = 1.0
            if roots is not None and largest > roots[rows].min() * roots[columns].min():
                correlation = (np.abs(tile) / roots[columns] / roots[rows, None]).max()
            found.append(Survey(largest + asymmetry, asymmetry, correlation))
    return np.max(found, axis=0)


@dataclass(frozen=True)
class Rounding:
    """The errors that a matrix may hold: those of its `precision`, and any that its `survey` shows."""

    precision: float
    survey: Survey

    def explains_asymmetry(self, K: Array) -> bool:
        """Whether K differs from its transpose by rounding alone."""
        largest, asymmetry = self.survey.largest, self.survey.asymmetry
        if asymmetry <= max(_PRINTED, self._relative_error) * largest:
            return True
        if self.precision != SINGLE or asymmetry > _CANCELLATION * largest:
            return False
        # Cancellation leaves many pairs equal and many apart. A mistake touches nearly all of them, or very few.
        sample = np.arange(0, len(K), len(K) // 512 + 1)
        part = K[np.ix_(sample, sample)]
        apart = np.abs(part - part.T) > np.abs(part) * asymmetry / largest / 256
        return bool(np.count_nonzero(apart) > 8 and np.mean(part == part.T) > 0.25)

    @property
    def visible_error(self) -> float:
        """The most by which entries that should be equal may differ, as a share of the largest."""
        return _PRINTED if self.precision == EPS else _CANCELLATION

    @property
    def _relative_error(self) -> float:
        return 2 * HALF if self.precision == HALF else _ROUNDINGS * self.precision

    def allowance(self, K: Array, means: Array | float = 0.0) -> Array:
        """For each point, what must be added to the diagonal to make up for the errors, if K is PSD without them.

        Errors of size e in the entries move the eigenvalues by about e√n. Each point's e follows its own size,
        so that one huge point excuses nothing among the others. `means` are those of `cholesky`.
        """
        n, diagonal, stride = len(K), K.diagonal(), len(K) // 32 + 1
        sample = np.abs(K[::stride, ::stride]).ravel()
        sizes = np.maximum(np.abs(diagonal - 2 * means), np.partition(sample, len(sample) // 2)[len(sample) // 2])
        seen = self.survey.asymmetry
        if self.precision == SINGLE and np.ptp(diagonal) < _CANCELLATION * self.survey.largest:
            # A diagonal so nearly constant was meant to be constant, and shows about an eighth of the others' error.
            seen = max(seen, 8 * float(np.abs(diagonal - np.median(diagonal)).mean()))
        factorisation = 8 * EPS * n * self.survey.largest if self.precision == EPS else 0.0
        return n**0.5 * (self._relative_error * sizes + seen) + factorisation + np.finfo(float).tiny


def spectral_noise(K: Array) -> float:
    """How far below zero float64 arithmetic can push an eigenvalue of a PSD matrix."""
    return 8 * EPS * len(K) ** 0.5 * float(np.linalg.norm(K))


def cholesky(K: Array, allowance: Array, means: Array | None = None) -> Array | None:
    """R with RᵀR = K + diag(allowance), or None if there is none. It proves K PSD in a twentieth of `eigh`'s time.

    With `means`, meansᵢ + meansⱼ is first taken off each entry. Only the upper triangles of K and R count.
    """
    trial = np.empty(K.shape)

    def copy_band(top: int) -> None:
        rows = slice(top, top + _SIDE)
        trial[rows, top:] = K[rows, top:] if means is None else K[rows, top:] - means[top:] - means[rows, None]

    share(copy_band, range(0, len(K), _SIDE))
    trial.flat[:: len(K) + 1] += allowance
    _, failure = dpotrf(trial.T, lower=True, overwrite_a=True, clean=False)
    return None if failure else trial
