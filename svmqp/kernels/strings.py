"""The spectrum kernel on strings."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Pair
from ..compute.points import Points
from ..support.checks import Matrix, as_number
from ..support.errors import InputError
from ..support.items import Data, given
from ..support.memory import require_memory
from .base import Entries, Kernel
from .catalog import Linear

Array = np.ndarray

_BYTES_PER_LETTER = 80  # of the arrays that counting holds at once


@dataclass(frozen=True)
class Spectrum(Kernel):
    """The inner product of two strings' counts of each substring of length k. Overlapping ones all count."""

    k: int = 3
    psd = True
    takes_any_data = True

    def __post_init__(self) -> None:
        if not as_number(self.k, "k", at_least=1).is_integer():
            raise InputError(f"k must be a whole number, but got k={self.k!r}.")
        object.__setattr__(self, "k", int(self.k))

    def require_domain(self, X: Data, name: str) -> None:
        strings_of(X, name)

    def formula(self, pair: Pair) -> Array:
        return self(pair.X, pair.Z)

    def entries(self, X: Data, Z: Data) -> Entries:
        counts = self.counts(X) if Z is X else self.counts(X, Z)
        return Linear().entries(counts[0], counts[-1])

    def diagonal_of(self, points: Points) -> Array:
        return Points(self.counts(points.X)[0]).norms

    def counts(self, *sets: Data) -> list[Matrix]:
        """For each set of strings its sparse counts, with a column for each substring that occurs in any set."""
        strings = [string for each in sets for string in strings_of(each)]
        lengths = np.array([len(string) for string in strings], np.int64)
        letters = int(lengths.sum())
        require_memory(_BYTES_PER_LETTER * letters, f"Counting among {letters:,} letters", "Use fewer strings.")
        text = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.uint32)
        # A substring counts if it ends in the string in which it starts.
        starts = np.flatnonzero(np.arange(letters) + self.k <= np.repeat(lengths.cumsum(), lengths))
        distinct, columns = np.unique(_substring_codes(text, starts, self.k), return_inverse=True)
        ends = np.maximum(lengths - self.k + 1, 0).cumsum()
        counts = sp.csr_array((np.ones(len(starts)), columns, np.r_[0, ends]), (len(strings), max(len(distinct), 1)))
        counts.sum_duplicates()
        cuts = np.cumsum([0, *(each.shape[0] for each in sets)])
        return [counts[top:bottom] for top, bottom in zip(cuts, cuts[1:])]


def _substring_codes(text: Array, starts: Array, k: int) -> Array:
    """A number for the k letters from each start; two numbers are equal only if their substrings are."""
    codes, span = np.zeros(len(starts), np.int64), 1
    if not len(starts):
        return codes
    present = np.bincount(text) > 0
    digits, base = (present.cumsum() - 1)[text], int(present.sum())
    for place in range(k):
        if span * base >= 2**63:  # number the distinct prefixes afresh, to make room for another digit
            codes, span = np.unique(codes, return_inverse=True)[1], len(codes)
        codes, span = codes * base + digits[starts + place], span * base
    return codes


def strings_of(X: Data, name: str = "X") -> list[str]:
    """The points as a list of strings. They may also be a table's single column, or lists of one string each."""
    points = given(X)
    if X.shape[1] != 1 or sp.issparse(points):
        raise InputError(
            f"Spectrum needs one string for each point, but {name} has {X.shape[1]} columns; "
            "choose the one with the text by Spectrum(k).on(column)."
        )
    if isinstance(points, list):
        strings = [point[0] if isinstance(point, (list, tuple)) and len(point) == 1 else point for point in points]
    else:
        strings = np.asarray(points).ravel().tolist()
    for row, string in enumerate(strings):
        if not isinstance(string, str):
            raise InputError(f"Spectrum needs strings, but {name} has {string!r:.60} at row {row}; convert or drop it.")
    return strings
