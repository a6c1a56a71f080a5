"""The preprocessing of a model: learned once by `prepare`, stored as JSON, applied to any new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..support.errors import InputError
from . import cells
from .scaling import Scaling
from .table import Column, Table, counted, listing

_DENSE_CATEGORIES = 200  # with more 0/1 columns than this, X is sparse


@dataclass(frozen=True)
class Target:
    """`position` is its place among the file's columns, or None if the source keeps it apart.

    `classes` are sorted keys (see `Column.levels`) and `labels` their spellings; regression has neither.
    `numeric` says that y holds numbers, so that -1 sorts below +1 and 9 below 10.
    """

    name: str
    position: int | None
    numeric: bool
    classes: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    def encode(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """y, and the mask of rows that have a usable value."""
        if not self.numeric:
            spellings, codes = column.levels
            known = dict(zip(self.classes, self.labels))
            return np.array([*(known.get(key, word) for key, word in spellings.items()), ""])[codes], codes >= 0
        y, present = column.values, np.isfinite(column.values)
        if self.classes and (np.abs(y) < 2**53).all() and (y == np.round(y)).all():
            y = y.astype(np.int64)
        return y, present

    def spell(self, y: Sequence[Any] | np.ndarray) -> list[str]:
        """Predictions as text, with each label as it was typed in the training file."""
        known = dict(zip(self.classes, self.labels))
        keys = map(cells.spelling if self.numeric else str, y)
        return [known.get(key, key) for key in keys]


@dataclass(frozen=True)
class Encoding:
    """From columns to numbers: the `numeric` columns first, then a 0/1 column for each category.

    `columns` names all the training columns but the target, used or not. For LIBSVM data it is empty,
    and `indices` gives the first index and one past the last.
    """

    columns: tuple[str, ...] = ()
    named: bool = False
    numeric: tuple[str, ...] = ()
    text: tuple[tuple[str, tuple[str, ...]], ...] = ()
    indices: tuple[int, ...] = ()

    @property
    def used(self) -> list[str]:
        wanted = {*self.numeric, *(name for name, _ in self.text)}
        return [name for name in self.columns if name in wanted]

    @property
    def n_numeric(self) -> int:
        return len(range(*self.indices)) if self.indices else len(self.numeric)

    @property
    def n_features(self) -> int:
        return self.n_numeric + sum(len(keys) for _, keys in self.text)

    def feature_names(self) -> list[str]:
        if self.indices:
            return [str(index) for index in range(*self.indices)]
        return [*self.numeric, *(f"{name}={key}" for name, keys in self.text for key in keys)]

    def encode(self, table: Table, columns: Mapping[str, Column], notes: list[str], widen: bool = False) -> Any:
        """The unscaled matrix, with NaN for missing numbers. Adds to `notes` whatever it could not use.

        With `widen`, LIBSVM features beyond the training file's follow as further columns.
        """
        if self.indices:
            return self._select_indices(table, notes, widen)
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

    def _select_indices(self, table: Table, notes: list[str], widen: bool) -> Any:
        first, stop = self.indices
        X = table.sparse.copy()
        starts_at_zero = bool((X.indices == 0).any())
        if (first == 1 and starts_at_zero) or (first == 0 and not starts_at_zero and X.shape[1] == stop + 1):
            raise InputError(
                f"{table.source} numbers its features from {1 - first}, but the training file from {first}. "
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


def _note_gaps(table: Table, names: Sequence[str], gaps: np.ndarray, action: str, notes: list[str]) -> None:
    if gaps.any():
        counts = [f"{name} ({count:,})" for name, count in zip(names, gaps.sum(axis=0)) if count]
        notes.append(f"Missing cells, {action}: {listing(counts)}; {table.where(gaps.sum(axis=1) > 0)}.")


def _one_hot(table: Table, column: Column, keys: Sequence[str], notes: list[str]) -> Any:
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


@dataclass(frozen=True)
class Recipe:
    target: Target | None
    encoding: Encoding
    scaling: Scaling

    @property
    def task(self) -> str:
        if self.target is None:
            return "one-class"
        return "classification" if self.target.classes else "regression"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        def build(kind: Any, fields: Mapping[str, Any]) -> Any:
            return kind(**{key: _frozen(value) for key, value in fields.items()})

        try:
            target = None if stored["target"] is None else build(Target, stored["target"])
            recipe = cls(target, build(Encoding, stored["encoding"]), build(Scaling, stored["scaling"]))
            recipe._check()
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise InputError(f"The stored preprocessing is damaged ({error}). Save the model again.") from None
        return recipe

    def _check(self) -> None:
        encoding, target = self.encoding, self.target or Target("", None, False)
        used = [*encoding.numeric, *(name for name, _ in encoding.text)]
        keys = [key for _, keys in encoding.text for key in keys]
        words = [*encoding.columns, *keys, target.name, *target.classes, *target.labels]
        if not all(isinstance(word, str) for word in words) or not isinstance(target.position, int | None):
            raise ValueError("a name is not text")
        if sorted(used) != sorted(encoding.used) or len(target.classes) != len(target.labels):
            raise ValueError("its lists of names disagree")
        if encoding.indices and (used or len(encoding.indices) != 2 or encoding.indices[0] not in (0, 1)):
            raise ValueError("its LIBSVM indices are not a range from 0 or 1")
        self.scaling.check(encoding.n_numeric, encoding.n_features)

    def apply(self, table: Table) -> "Dataset":
        """Preprocess new data as the training data was: one row out for each row in."""
        notes = list(table.notes)
        columns, target = self.match(table, notes)
        raw = self.encode(table, columns, notes)
        rows = np.arange(len(table.lines))
        y, labelled = None, np.zeros(len(rows), dtype=bool)
        if self.target and target and not target.missing.all():
            y, labelled = self.target.encode(target)
            if not labelled.all():
                notes.append(f"No usable value of the target {target.name!r}: {table.where(~labelled)}.")
            if self.target.classes and (new := sorted(target.levels[0].keys() - set(self.target.classes))):
                notes.append(f"Labels not seen in training, and so never predicted: {listing(new)}.")
        return Dataset(self.scaling.apply(raw), y, labelled, rows, table.lines, raw, self, tuple(notes))

    def encode(self, table: Table, columns: Mapping[str, Column], notes: list[str]) -> Any:
        """The unscaled matrix of new rows. Scaling turns a constant into 0, and so a feature that training lacks."""
        return self.encoding.encode(table, columns, notes, widen=self.scaling.method == "none")

    def match(self, table: Table, notes: list[str]) -> tuple[dict[str, Column], Column | None]:
        """The table's columns under their training names, and its target if it has one."""
        if bool(self.encoding.indices) != (table.sparse is not None):
            kind = "a LIBSVM file" if self.encoding.indices else "a table"
            raise InputError(f"The model was trained on {kind}, and {table.source} is not one. Give {kind}.")
        if self.encoding.indices:
            return {}, table.y
        by_name = table.named and self.encoding.named
        columns = self._by_name(table, notes) if by_name else self._by_position(table, notes)
        return columns, table.y or (columns.get(self.target.name) if self.target else None)

    def _by_name(self, table: Table, notes: list[str]) -> dict[str, Column]:
        wanted = [*self.encoding.columns, *([self.target.name] if self.target else [])]
        spare = {column.name: column for column in table.columns}
        found = {name: spare.pop(name) for name in wanted if name in spare}
        similar: dict[str, list[str]] = {}
        for name in spare:
            similar.setdefault(cells.loose(name), []).append(name)
        for name in wanted:
            if name not in found and len(similar.get(cells.loose(name), ())) == 1:
                found[name] = spare.pop(similar[cells.loose(name)].pop())
        if absent := [repr(name) for name in self.encoding.used if name not in found]:
            raise InputError(
                f"{table.source} lacks {listing(absent)}, which the model needs; its columns are "
                f"{listing(repr(column.name) for column in table.columns)}. Add or rename the columns."
            )
        if spare:
            notes.append(f"Left out columns that the model does not know: {listing(spare)}.")
        return found

    def _by_position(self, table: Table, notes: list[str]) -> dict[str, Column]:
        layouts = [list(self.encoding.columns), self.encoding.used]
        if self.target and not table.apart:
            full = list(self.encoding.columns)
            full.insert(len(full) if self.target.position is None else self.target.position, self.target.name)
            layouts.insert(0, full)
        for names in layouts:
            if len(names) == len(table.columns):
                if table.named or self.encoding.named:
                    notes.append(f"Only one of the two files names its columns; by position: {listing(names)}.")
                return dict(zip(names, table.columns))
        raise InputError(
            f"{table.source} has {counted(len(table.columns), 'column')}, matched by position since "
            f"a header is lacking. Give the {len(layouts[0])} columns of training: {listing(layouts[0])}."
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, eq=False)
class Dataset:
    """Numbers for a solver, and how they came about.

    X is float64, dense or CSR, and `raw` is X before filling and scaling. y is None without a target,
    and means something only where `labelled`. `rows` counts the source's data rows from 0; `lines`
    gives the same rows as an editor numbers them.
    """

    X: Any
    y: np.ndarray | None
    labelled: np.ndarray
    rows: np.ndarray
    lines: np.ndarray
    raw: Any
    recipe: Recipe
    notes: tuple[str, ...]

    def fold(self, train: np.ndarray, test: np.ndarray) -> tuple[Any, Any]:
        """X for two sets of its rows, filled and scaled by what the first set alone shows."""
        encoding, raw = self.recipe.encoding, self.raw[train]
        scaling = Scaling.learn(raw, self.recipe.scaling.method, encoding.n_numeric, fill=not encoding.indices)
        return scaling.apply(raw), scaling.apply(self.raw[test])
