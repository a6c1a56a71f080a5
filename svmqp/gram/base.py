"""What solvers and the certificate may ask of a Gram matrix."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ..checks import Matrix
from ..errors import PrecisionError
from ..kernels import Kernel, RKHSFunction
from ..kernels.check import require_dense_size


class Gram(ABC):
    """A PSD matrix K over n points. `rows` and `columns` are int64 arrays of point indices."""

    kernel: Kernel
    X: Matrix
    diagonal: np.ndarray

    origin: np.ndarray | None = None
    """If set, K is the Gram matrix of X − origin, which has the same SVM and keeps its digits."""

    factor: Matrix | None = None
    """G with K = GGᵀ, where that is narrower than K."""

    projection: Any = None
    """The record of the PSD projection, for a kernel that is not PSD by construction."""

    copies: np.ndarray | None = None
    """For each point the first that equals it, where enough points repeat for that to save work."""

    dtype: Any = np.float64

    cost = 20.0
    """What an entry of a block costs, in multiplications."""

    recomputes = False
    """Whether a product computes each of its entries anew."""

    is_local = True
    """Whether the points are in this process."""

    least_block = 0
    """The fewest variables that make a round worth its overhead, if that is more than usual."""

    @property
    def n(self) -> int:
        return len(self.diagonal)

    @abstractmethod
    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """K[rows][:, columns], as the first columns of `out` (an `empty_block`) if that is given.

        Pass one array as both to have the symmetry used.
        """

    @abstractmethod
    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """K[rows][:, columns] @ coef."""

    def values(self, points: np.ndarray, c: np.ndarray) -> np.ndarray:
        """K[points][:, points] @ c, where most of c may be zero."""
        support = c.nonzero()[0]
        return self.product(points, points[support], c[support]) if len(support) else np.zeros(len(c))

    def many_values(self, points: np.ndarray, c: np.ndarray) -> np.ndarray:
        """`values` for each row of c."""
        return np.array([self.values(points, each) for each in c])

    @abstractmethod
    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """The product with absolute values throughout, which scales its rounding error."""

    def rough(self, rows: np.ndarray) -> "Gram":
        """A faster, float32 stand-in for searching among the given points, or this Gram if there is none."""
        return self

    @property
    def exact(self) -> "Gram":
        """The float64 Gram that this one stands in for."""
        return self

    def on(self, rows: np.ndarray) -> "Gram":
        """The Gram for training on the given points alone. Only a projection depends on which they are."""
        return self

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Keep cached kernel rows from one solve to the next, until the block ends."""
        yield

    def expansion(self, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points and coefficients of the function whose values on the training points are Kc."""
        support = np.flatnonzero(c)
        return support, c[support]

    def centres(self, rows: np.ndarray) -> Matrix:
        """The given points, as a model stores them."""
        return self.X[rows]

    def function(self, c: np.ndarray) -> RKHSFunction:
        """Σᵢ cᵢ φ(xᵢ), as a function of new points."""
        rows, coef = self.expansion(c)
        return RKHSFunction(self.kernel, self.centres(rows), coef)

    def fingerprint(self) -> bytes:
        """Bytes that differ if the points or the kernel do. A user's function is known by a few of its values."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        for part in self._contents():
            digest.update(np.ascontiguousarray(part).data)
        if self.kernel.compiled.program is not None:
            return digest.digest() + repr(self.kernel).encode()
        return digest.digest() + self.kernel(self.X[np.arange(min(16, self.n))]).astype(np.float32).tobytes()

    def _contents(self) -> list[np.ndarray]:
        X = self.X
        return [X] if isinstance(X, np.ndarray) else [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The whole of K, for reading and for small problems."""
        require_dense_size(self.n, "This", "Use `block` and `product`, or solve with a working set.")
        everything = np.arange(self.n)
        return np.ascontiguousarray(self.block(everything, everything))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype=dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n, self.n

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.kernel}, {self.n:,} points)"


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
