"""From a table's columns to a matrix of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..support.checks import Matrix
from ..support.errors import InputError
from ..support.items import Items
from .lazy import Lazy
from .table import Column, Table, listing

_DENSE_CATEGORIES = 200  # with more 0/1 columns than this, X is sparse


@dataclass(frozen=True)
class Encoding:
    """From columns to numbers: the `numeric` columns first, then a 0/1 column for each category.

    `columns` names all the training columns but the target, used or not. `dates` gives the numeric columns that
    are written as dates, each with its order of day and month. For sparse data these are empty, and `indices` gives
    the first index and one past the last. A LIBSVM file of kernel values also has `serials`: the index at which each
    training row's values stand. Its features are those indices, in that order. `strings` names a column that
    goes to a string kernel as it is, in place of all features.
    """

    columns: tuple[str, ...] = ()
    named: bool = False
    numeric: tuple[str, ...] = ()
    text: tuple[tuple[str, tuple[str, ...]], ...] = ()
    indices: tuple[int, ...] = ()
    dates: tuple[tuple[str, str], ...] = ()
    serials: tuple[int, ...] = ()
    strings: str | None = None

    @property
    def inputs(self) -> list[str]:
        """The columns that become features, in the features' order."""
        if self.strings is not None:
            return [self.strings]
        return [*self.numeric, *(name for name, _ in self.text)]

    @property
    def used(self) -> list[str]:
        """The same columns, in the file's order."""
        wanted = set(self.inputs)
        return [name for name in self.columns if name in wanted]

    @property
    def n_numeric(self) -> int:
        return len(self.serials or range(*self.indices)) if self.indices else len(self.numeric)

    @property
    def n_features(self) -> int:
        if self.strings is not None:
            return 1
        return self.n_numeric + sum(len(keys) for _, keys in self.text)

    def feature_names(self) -> Sequence[str]:
        if self.indices:
            return Lazy(str, self.serials or range(*self.indices))
        if self.strings is not None:
            return [self.strings]
        return [*self.numeric, *(f"{name}={key}" for name, keys in self.text for key in keys)]

    def encode(self, table: Table, columns: Mapping[str, Column], notes: list[str], widen: bool = False) -> Matrix:
        """The unscaled matrix, with NaN for missing numbers. Adds to `notes` whatever it could not use.

        With `widen`, LIBSVM features beyond the training file's follow as further columns.
        """
        if table.sparse is not None:
            if self.serials:
                return _columns_at(table.sparse, self.serials)
            return self._select_indices(table.source, table.sparse.copy(), notes, widen)
        if self.strings is not None:
            return _strings(table, columns[self.strings], notes)
        rows = len(table.lines)
        numbers = np.array([table.numbers(columns[name]) for name in self.numeric]).reshape(self.n_numeric, rows).T
        _note_gaps(table, self.numeric, np.isnan(numbers), "filled with the training mean", notes)
        if not self.text:
            return numbers
        gaps = np.array([columns[name].missing for name, _ in self.text]).T
        _note_gaps(table, [name for name, _ in self.text], gaps, "given no category", notes)
        blocks = [_one_hot(table, columns[name], keys, notes) for name, keys in self.text]
        if sum(block.shape[1] for block in blocks) <= _DENSE_CATEGORIES:
            return np.hstack([numbers, *(block.toarray() for block in blocks)])
        return sparse.hstack([sparse.csr_matrix(numbers), *blocks], format="csr")

    def complete_rows(self, table: Table, columns: Mapping[str, Column]) -> np.ndarray:
        """The mask of rows in which no used column has a missing cell."""
        complete = np.ones(len(table.lines), dtype=bool)
        for name in self.numeric:
            complete &= ~np.isnan(columns[name].values) | columns[name].is_text  # text here is a date
        for name in self.inputs[len(self.numeric) :]:
            complete &= ~columns[name].missing
        return complete

    def _select_indices(self, source: str, X: sparse.csr_matrix, notes: list[str], widen: bool) -> sparse.csr_matrix:
        first, stop = self.indices
        starts_at_zero = bool((X.indices == 0).any())
        if (first == 1 and starts_at_zero) or (first == 0 and not starts_at_zero and X.shape[1] == stop + 1):
            raise InputError(
                f"{source} numbers its features from {1 - first}, but the training file from {first}. "
                "Write both files with the same first index."
            )
        X.eliminate_zeros()
        beyond = X.indices >= stop
        extra, place = np.unique(X.indices[beyond], return_inverse=True)
        if len(extra):
            action = "count as 0 in training, as in LIBSVM" if widen else "are left out"
            notes.append(f"Features that the training file lacks {action}: index {listing(extra.tolist())}.")
        X.indices[beyond] = stop + place  # side by side, so that one huge index costs no memory
        X.resize(X.shape[0], stop + widen * len(extra))
        return X[:, first:]


def _strings(table: Table, column: Column, notes: list[str]) -> Items:
    _note_gaps(table, [column.name], column.missing[:, None], "taken as empty strings", notes)
    return Items(["" if gap else column.word(row) for row, gap in enumerate(column.missing)])


def _columns_at(X: sparse.csr_matrix, indices: Sequence[int]) -> sparse.csr_matrix:
    X = X.copy()
    X.resize(X.shape[0], max(indices) + 1)  # a sparse file may end before the last index
    return X[:, list(indices)].sorted_indices()


def _note_gaps(table: Table, names: Sequence[str], gaps: np.ndarray, action: str, notes: list[str]) -> None:
    if gaps.any():
        counts = [f"{name} ({count:,})" for name, count in zip(names, gaps.sum(axis=0)) if count]
        notes.append(f"Missing cells, {action}: {listing(counts)}; {table.where(gaps.sum(axis=1) > 0)}.")


def _one_hot(table: Table, column: Column, keys: Sequence[str], notes: list[str]) -> sparse.csr_matrix:
    spellings, codes = column.levels
    position = {key: j for j, key in enumerate(keys)}
    index = np.array([*(position.get(key, -1) for key in spellings), -1])[codes]
    if unseen := [repr(word) for key, word in spellings.items() if key not in position]:
        notes.append(
            f"Values of {column.name!r} not seen in training, given no category: {listing(unseen)}; "
            f"{table.where((index < 0) & (codes >= 0))}."
        )
    rows = np.flatnonzero(index >= 0)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, index[rows])), shape=(len(index), len(keys)))
