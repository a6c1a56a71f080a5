"""The Gram matrix of a kernel on some points."""

import hashlib
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ..compute.demand import Supply
from ..compute.program import DIVIDE
from ..kernels import Kernel, RKHSFunction
from ..kernels.check import require_dense_size
from ..support.checks import Matrix, as_matrix
from ..support.errors import InputError, PrecisionError
from ..support.items import Data, Items
from .operator import Wrapper
from .projection import Projection
from .trust import Claim


class Gram(Wrapper):
    """The operator K of a kernel on the points X, which can also turn coefficients into a function of new points.

    Its entries come from its `source`.
    """

    kernel: Kernel
    X: Data

    origin: np.ndarray | None = None
    """If set, K is the Gram matrix of X − origin, which has the same SVM and keeps its digits."""

    projection: Projection | None = None
    """The record of the PSD projection, for a kernel that is not PSD by construction."""

    claim: Claim | None = None
    """The user's word that K is PSD, if nothing else says so."""

    @property
    def psd_on_trust(self) -> bool:  # type: ignore[override]
        return self.claim is not None

    def test_psd(self, support: np.ndarray) -> None:
        """If PSD is taken on trust, look for a disproof among these points, a solution's support vectors."""
        if self.claim is not None and len(support):
            self.claim.test(self, support)

    def supply(self, points: np.ndarray) -> Supply | None:
        return self.source.supply(points)

    def limit_cache(self, megabytes: float) -> None:
        """Keep at most this much of kernel values that could be computed again. Call it before solving."""

    def foresee(self, signs: np.ndarray) -> None:
        """Prepare for training on these labels, ±1. It may change how entries are kept, but not what they are."""

    def on(self, rows: np.ndarray) -> "Gram":
        """The Gram for training on the given points alone. Only a projection depends on which they are."""
        return self

    def is_constant(self, diagonal: np.ndarray) -> bool:
        """Whether these entries of the diagonal differ by rounding alone."""
        return bool(np.ptp(diagonal) == 0)

    def expansion(self, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points and coefficients of the function whose values on the training points are Kc."""
        support = c.nonzero()[0]
        return support, c[support]

    def offset(self, c: np.ndarray) -> float:
        """The constant by which Kc exceeds `function(c)` on the training points. It belongs to the model's b."""
        return 0.0

    def centres(self, rows: np.ndarray) -> Data:
        """The given points, as a model stores them: in memory of its own."""
        return self.X[rows].copy() if isinstance(self.X, Items) else self.X[rows]

    def function(self, c: np.ndarray) -> RKHSFunction:
        """Σᵢ cᵢ φ(xᵢ), as a function of new points."""
        rows, coef = self.expansion(c)
        return RKHSFunction(self.kernel, self.centres(rows), coef, owned=True)

    def fingerprint(self) -> bytes:
        """Bytes that differ if the points or the kernel do. A user's function is known by a few of its values."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        for part in self._contents():
            digest.update(np.ascontiguousarray(part).data)
        program = self.kernel.compiled.program
        # Checkpoints hold these bytes. In them, a formula that divides counts as a function, and floats are float64.
        if program is not None and DIVIDE not in program.steps[:, 0]:
            return digest.digest() + repr(self.kernel).encode()
        first: Matrix = self.X[np.arange(min(16, self.n))]
        if not isinstance(first, Items) and first.dtype.kind == "f":
            first = first.astype(float)
        return digest.digest() + self.kernel(first).astype(np.float32).tobytes()

    def _contents(self) -> list[np.ndarray]:
        """The points as float64 or, if they are no numbers, the kernel's values on the diagonal and in one row."""
        try:
            X: Matrix = as_matrix(self.X) if self.kernel.takes_any_data else self.X
        except InputError:
            return [np.vstack([self.diagonal, self.block(np.zeros(1, int), np.arange(self.n))]).astype(np.float32)]
        return [X] if isinstance(X, np.ndarray) else [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The whole of K, for reading and for small problems."""
        return self._whole()

    def _whole(self) -> np.ndarray:
        require_dense_size(self.n, "This", "Use `block` and `product`, or solve with a working set.")
        everything = np.arange(self.n)
        return np.ascontiguousarray(self.block(everything, everything))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype=dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n, self.n

    def __repr__(self) -> str:
        return f"Gram({self.kernel}, {self.n:,} points)"

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "matrix"}


def require_representable(diagonal: np.ndarray, kernel: Kernel) -> float:
    """The largest k(x, x), which bounds every entry of a PSD matrix; its square must fit float64."""
    largest = float(diagonal.max())
    if not largest < 1e150:
        row = np.argmin(diagonal < 1e150)
        raise PrecisionError(
            f"{kernel} overflows float64: k(x, x) = {diagonal[row]:.3g} at row {row}. "
            "Scale the features, or lower gamma or the degree."
        )
    return largest
