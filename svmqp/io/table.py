"""What every reader takes and returns."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from ..support.checks import Matrix
from ..support.errors import InputError
from . import cells

FORMATS = ("table", "xlsx", "arff", "npz", "libsvm", "parquet", "mat")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None leaves the choice to the reader. Messages call each `--field`."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None

    def __post_init__(self) -> None:
        require_choice("format", self.format, FORMATS)
        require_choice("decimal", self.decimal, (".", ","))
        if self.skip < 0:
            raise InputError(f"--skip is {self.skip}; give the number of lines above the table, 0 or more.")


def require_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"--{option} cannot be {value!r}; use one of {listing(map(repr, choices))}.")


def listing(items: Iterable[object], most: int = 8) -> str:
    """The items for a message, cut short so that a big file cannot flood the screen."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Typed(NamedTuple):
    """A column's distinct spellings, and each row's index into them (-1 where missing)."""

    words: Sequence[str]
    codes: np.ndarray


class Levels(NamedTuple):
    """A column's categories as {key: first spelling}, and each row's index into them (-1 where missing)."""

    spellings: dict[str, str]
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class Column:
    """One column, as numbers and as typed; which of the two counts is decided later.

    `values` is NaN where a cell is not a number. `typed` is None if the source held only numbers.
    `nominal` says that the source declares the column to hold categories.
    """

    name: str
    values: np.ndarray
    typed: Typed | None = None
    nominal: bool = False

    @classmethod
    def from_cells(
        cls, name: str, column: Iterable[str | float], decimal: str | None = None, known: Collection[str] = ()
    ) -> Self:
        seen: dict[str | float, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in column], dtype=np.intp)
        return cls.from_codes(name, list(seen), codes, decimal, known)

    @classmethod
    def from_codes(
        cls,
        name: str,
        distinct: Sequence[str | float],
        codes: np.ndarray,
        decimal: str | None,
        known: Collection[str] = (),
    ) -> Self:
        """Parse each distinct cell once. A code of -1 is missing, and so is a word such as NA unless it is `known`."""
        words = [cells.tidy(cell) if isinstance(cell, str) else cells.spelling(cell) for cell in distinct]
        decimal = decimal or cells.decimal_mark(w for w, c in zip(words, distinct) if isinstance(c, str))
        values = [cells.number(w, decimal) if isinstance(c, str) else c for w, c in zip(words, distinct)]
        seen: dict[str, int] = {}
        missing = cells.MISSING.difference(known)
        merged = [-1 if word in missing else seen.setdefault(word, len(seen)) for word in words]
        return cls(name, np.array([*values, math.nan])[codes], Typed(list(seen), np.array([*merged, -1])[codes]))

    @classmethod
    def declared(cls, name: str, words: Sequence[str], codes: np.ndarray, nominal: bool) -> Self:
        """From a source that marks its missing cells itself, by a code of -1, so that every word is a value."""
        return replace(cls.from_codes(name, words, codes, ".", known=cells.MISSING), nominal=nominal)

    @classmethod
    def from_array(cls, name: str, array: np.ndarray) -> Self:
        if array.dtype.kind in "iuf":
            return cls(name, array.astype(float))
        return cls.from_cells(name, array.astype(str).tolist(), known=cells.MISSING - {"", "nan"})

    def word(self, row: int) -> str:
        if self.typed is None:
            return cells.spelling(self.values[row])
        return self.typed.words[self.typed.codes[row]]

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.values) if self.typed is None else self.typed.codes < 0

    @cached_property
    def is_text(self) -> np.ndarray:
        """The rows that hold something other than a number or a sign for no number."""
        if self.typed is None:
            return np.zeros(len(self.values), dtype=bool)
        words, codes = self.typed
        return np.isnan(self.values) & np.array([*(not cells.means_nothing(w) for w in words), False])[codes]

    @cached_property
    def levels(self) -> Levels:
        """The column as categories. A number's key is its value, so that 1, 1.0 and +1 are one category."""
        filled = np.flatnonzero(~self.missing)
        source = self.values if self.typed is None else self.typed.codes
        _, first, inverse = np.unique(source[filled], return_index=True, return_inverse=True)
        spellings: dict[str, str] = {}
        keys = []
        for row in filled[first].tolist():
            word, value = self.word(row), self.values[row]
            keys.append(cells.spelling(value) if math.isfinite(value) else word)
            spellings.setdefault(keys[-1], word)
        position = {key: i for i, key in enumerate(spellings)}
        codes = np.full(len(source), -1)
        codes[filled] = np.array([position[key] for key in keys], dtype=int)[inverse]
        return Levels(spellings, codes)

    def take(self, rows: np.ndarray) -> "Column":
        typed = self.typed and Typed(self.typed.words, self.typed.codes[rows])
        return Column(self.name, self.values[rows], typed, self.nominal)


@dataclass(frozen=True, eq=False)
class Table:
    """A source's rows before any preprocessing.

    `lines` numbers each row as an editor shows it, counting in `unit`s. Sources that keep features
    and target apart set `apart`, and give the target, if any, as `y`. A sparse source has `sparse` in
    place of `columns`; its column j is a LIBSVM file's index j. `weights` are the rows' own, if they have any.
    """

    source: str
    columns: tuple[Column, ...]
    lines: np.ndarray
    unit: str = "line"
    named: bool = False
    apart: bool = False
    y: Column | None = None
    sparse: csr_matrix | None = None
    scale: str = "standard"
    notes: tuple[str, ...] = ()
    weights: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls, source: str, X: np.ndarray, y: Column | None, names: Sequence[str] = (), scale: str = "standard"
    ) -> Self:
        values = np.ascontiguousarray(X.T, dtype=float)
        columns = tuple(Column(names[j] if names else f"x{j + 1}", row) for j, row in enumerate(values))
        return cls(source, columns, np.arange(1, len(X) + 1), "row", named=bool(names), apart=True, y=y, scale=scale)

    @classmethod
    def from_sparse(
        cls,
        source: str,
        X: Matrix,
        y: Column | None,
        lines: np.ndarray,
        unit: str = "row",
        weights: np.ndarray | None = None,
        first: int = 1,
    ) -> Self:
        """The LIBSVM file in which X's first column has the index `first`."""
        X = csr_matrix(X, dtype=float)
        X = csr_matrix((X.data, X.indices.astype(np.int64) + first, X.indptr), (X.shape[0], X.shape[1] + first))
        if (bad := np.flatnonzero(~np.isfinite(X.data))).size:
            line = lines[np.searchsorted(X.indptr, bad[0], "right") - 1]
            raise InputError(f"{source}, {unit} {line} has a missing or infinite value. In sparse data, fill it in.")
        return cls(source, (), lines, unit, apart=True, y=y, sparse=X, scale="none", weights=weights)

    def where(self, rows: np.ndarray) -> str:
        """'lines 4, 9' for a mask of rows."""
        lines = self.lines[rows]
        return f"{self.unit}{'' if len(lines) == 1 else 's'} {listing(lines.tolist(), 5)}"

    def cell(self, column: Column, rows: np.ndarray) -> str:
        """The start of a message about the first of the masked cells."""
        row = int(np.argmax(rows))
        content = "no value" if column.missing[row] else repr(column.word(row)[:60])
        return f"{self.source}, {self.unit} {self.lines[row]}: column {column.name!r} has {content}"

    def numbers(self, column: Column, way_out: str = "") -> np.ndarray:
        """The column's finite values, NaN where missing; any other cell is an error."""
        bad = column.is_text | np.isinf(column.values)
        if not bad.any():
            return column.values
        row = int(np.argmax(bad))
        if column.is_text[row] and cells.is_number(column.word(row)):
            raise InputError(
                f"{self.cell(column, bad)}, whose decimal mark is unclear or differs from the rest. "
                f"Give --decimal . or --decimal , and use that one mark throughout{way_out}."
            )
        raise InputError(f"{self.cell(column, bad)}, not a finite number. Correct or empty the cell{way_out}.")
