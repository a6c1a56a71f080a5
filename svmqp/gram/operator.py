"""What solvers and the certificate may ask of a Gram matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from ..compute.costs import READ_COST
from ..compute.demand import Supply
from ..support.checks import Matrix


class Operator(ABC):
    """A PSD matrix K over n points. `rows` and `columns` are int64 arrays of point indices."""

    diagonal: np.ndarray

    factor: Matrix | None = None
    """G with K = GGᵀ, where that is narrower than K."""

    copies: np.ndarray | None = None
    """For each point the first that equals it, where enough points repeat for that to save work."""

    dtype: type[np.floating] = np.float64

    cost = READ_COST
    """What an entry of a block costs, in multiplications."""

    recomputes = False
    """Whether a product computes each of its entries anew."""

    ties_neighbours = True
    """Whether a large entry means that two points lie close, as it need not for sums of a function's values."""

    is_local = True
    """Whether the points are in this process."""

    is_threadsafe = True
    """Whether threads may read it at once, as they may not if its entries come from a user's function."""

    psd_on_trust = False
    """Whether it is PSD only by the user's word."""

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

    def rows_over(self, columns: np.ndarray) -> Callable[[np.ndarray, np.ndarray], object]:
        """`block` as a function of `rows` and `out`, for a caller that will ask for these columns again and again."""
        return lambda rows, out: self.block(rows, columns, out)

    def supply(self, points: np.ndarray) -> Supply | None:
        """What a compiled search needs to compute single float32 rows among these points, if that is cheap."""
        return None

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

    def test_psd(self, support: np.ndarray) -> None:  # noqa: B027
        """If it is `psd_on_trust`, test what is cheap to test around these points, and raise if that fails."""

    def rough(self, rows: np.ndarray) -> "Operator":
        """A faster, float32 stand-in for searching among the given points, or this Gram if there is none."""
        return self

    @property
    def exact(self) -> "Operator":
        """The float64 Gram that this one stands in for."""
        return self

    def sharing(self) -> AbstractContextManager[None]:
        """Keep cached kernel rows from one solve to the next, until the block ends."""
        return nullcontext()


class Wrapper(Operator):
    """An operator that leaves to its `source` whatever it does not do itself."""

    def __init__(self, source: Operator) -> None:
        self._wrap(source)

    def _wrap(self, source: Operator) -> None:
        self.source = source
        self.diagonal, self.factor, self.dtype = source.diagonal, source.factor, source.dtype
        self.cost, self.recomputes = source.cost, source.recomputes
        self.is_local, self.least_block = source.is_local, source.least_block
        self.is_threadsafe, self.ties_neighbours = source.is_threadsafe, source.ties_neighbours

    @property
    def copies(self) -> np.ndarray | None:  # type: ignore[override]
        return self.source.copies

    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self.source.block(rows, columns, out)

    def rows_over(self, columns: np.ndarray) -> Callable[[np.ndarray, np.ndarray], object]:
        return self.source.rows_over(columns)

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.source.product(rows, columns, coef)

    def values(self, points: np.ndarray, c: np.ndarray) -> np.ndarray:
        return self.source.values(points, c)

    def many_values(self, points: np.ndarray, c: np.ndarray) -> np.ndarray:
        return self.source.many_values(points, c)

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.source.magnitude(rows, columns, coef)

    def rough(self, rows: np.ndarray) -> Operator:
        stand_in = self.source.rough(rows)
        return self if stand_in is self.source else stand_in

    def sharing(self) -> AbstractContextManager[None]:
        return self.source.sharing()
