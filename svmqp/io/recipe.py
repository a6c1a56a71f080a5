"""The preprocessing of a model: learned once by `prepare`, stored as JSON, applied to any new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self, TypeVar

import numpy as np

from ..support.checks import Matrix
from ..support.errors import InputError
from . import cells, dates
from .encoding import Encoding
from .scaling import Scaling
from .table import Column, Table, counted, listing

_NEW_CLASS_SHARE = 0.2  # of the rows; more unknown labels than this are a mismatch, and no class that training missed

Part = TypeVar("Part")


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

    def mismatch(self, column: Column) -> str | None:
        """Why new rows' labels cannot be scored, if some of them seem to be known classes under other names."""
        spellings, codes = column.levels
        is_new = np.array([key not in self.classes for key in spellings])
        new = [word for key, word in spellings.items() if key not in self.classes]
        respelled = {cells.loose(word) for word in new} & {cells.loose(label) for label in self.labels}
        all_classes_appear = set(self.classes) <= spellings.keys()
        if all_classes_appear and not respelled and is_new[codes[codes >= 0]].mean() <= _NEW_CLASS_SHARE:
            return None
        return (
            f"labels that match no class ({listing(map(repr, new))}); the classes are {listing(map(repr, self.labels))}"
        )

    def spell(self, y: Sequence[object] | np.ndarray) -> list[str]:
        """Predictions as text, with each label as it was typed in the training file."""
        known = dict(zip(self.classes, self.labels))
        keys = map(cells.spelling, np.asarray(y, dtype=float)) if self.numeric else map(str, y)
        return [known.get(key, key) for key in keys]


@dataclass(frozen=True)
class Recipe:
    """`missing` is what training did with rows that have missing cells. New rows always get theirs filled."""

    target: Target | None
    encoding: Encoding
    scaling: Scaling
    missing: str = "fill"

    @property
    def task(self) -> str:
        if self.target is None:
            return "one-class"
        return "classification" if self.target.classes else "regression"

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, object]) -> Self:
        def build(kind: type[Part], fields: object) -> Part:
            if not isinstance(fields, Mapping):
                raise TypeError(f"its {kind.__name__.lower()} is not an object")
            return kind(**{key: _frozen(value) for key, value in fields.items()})

        try:
            target = None if stored["target"] is None else build(Target, stored["target"])
            encoding, scaling = build(Encoding, stored["encoding"]), build(Scaling, stored["scaling"])
            recipe = cls(target, encoding, scaling, str(stored.get("missing", "fill")))
            recipe._check()
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise InputError(f"The stored preprocessing is damaged ({error}). Save the model again.") from None
        return recipe

    def _check(self) -> None:
        encoding, target = self.encoding, self.target or Target("", None, False)
        used = encoding.inputs
        keys = [key for _, keys in encoding.text for key in keys]
        words = [*encoding.columns, *keys, target.name, *target.classes, *target.labels]
        if not all(isinstance(word, str) for word in words) or not isinstance(target.position, int | None):
            raise ValueError("a name is not text")
        if sorted(used) != sorted(encoding.used) or len(target.classes) != len(target.labels):
            raise ValueError("its lists of names disagree")
        if encoding.indices and (used or len(encoding.indices) != 2 or encoding.indices[0] not in (0, 1)):
            raise ValueError("its LIBSVM indices are not a range from 0 or 1")
        if not all(name in encoding.numeric and order in dates.ORDERS for name, order in encoding.dates):
            raise ValueError("its dates are not among the numeric columns")
        if not all(type(index) is int and index in range(*encoding.indices) for index in encoding.serials):
            raise ValueError("its serial numbers are not among the LIBSVM indices")
        self.scaling.check(encoding.n_numeric, encoding.n_features)

    def apply(self, table: Table) -> "Dataset":
        """Preprocess new data as the training data was: one row out for each row in."""
        notes, table = list(table.notes), self._in_training_form(table)
        columns, target = self.match(table, notes)
        raw = self.encode(table, columns, notes)
        rows = np.arange(len(table.lines))
        y, labelled, mismatch = None, np.zeros(len(rows), dtype=bool), None
        if self.target and target and not target.missing.all():
            y, labelled = self.target.encode(target)
            if not labelled.all():
                notes.append(f"No usable value of the target {target.name!r}: {table.where(~labelled)}.")
            if self.target.classes and (new := sorted(target.levels.spellings.keys() - set(self.target.classes))):
                mismatch = self.target.mismatch(target)
                notes.append(f"Labels not seen in training, and so never predicted: {listing(new)}.")
        X = self.scaling.apply(raw)
        complete = self.encoding.complete_rows(table, columns)
        return Dataset(X, y, labelled, complete, rows, table.lines, raw, self, tuple(notes), table.weights, mismatch)

    def encode(self, table: Table, columns: Mapping[str, Column], notes: list[str]) -> Matrix:
        """The unscaled matrix of new rows. Scaling turns a constant into 0, and so a feature that training lacks."""
        columns = dict(columns)
        for name, order in self.encoding.dates:
            columns[name] = dates.as_days(table, columns[name], dates.find_order(table, columns[name], order))
        return self.encoding.encode(table, columns, notes, widen=self.scaling.method == "none")

    def _in_training_form(self, table: Table) -> Table:
        """Arrays of the training data's width are the same rows whether they were saved dense or sparse."""
        encoding = self.encoding
        if encoding.indices and table.apart and len(table.columns) == len(range(*encoding.indices)):
            X = np.column_stack([table.numbers(column) for column in table.columns])
            return Table.from_sparse(table.source, X, table.y, table.lines, first=encoding.indices[0])
        if encoding.columns and table.sparse is not None and table.sparse.shape[1] == len(encoding.columns) + 1:
            is_array = table.unit == "row"  # a LIBSVM file's indices need not be positions
            return Table.from_arrays(table.source, table.sparse[:, 1:].toarray(), table.y) if is_array else table
        return table

    def match(self, table: Table, notes: list[str]) -> tuple[dict[str, Column], Column | None]:
        """The table's columns under their training names, and its target if it has one."""
        if bool(self.encoding.indices) != (table.sparse is not None):
            kind = "sparse data, such as a LIBSVM file" if self.encoding.indices else "a table"
            raise InputError(f"The model was trained on {kind}, and {table.source} is not that. Give {kind}.")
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


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, eq=False)
class Dataset:
    """Numbers for a solver, and how they came about.

    X is float64, dense or CSR, or else strings, and `raw` is X before filling and scaling. y is None without a target,
    and means something only where `labelled`. The `complete` rows have no missing feature.
    `rows` counts the source's data rows from 0; `lines` gives the same rows as an editor numbers them.
    `weights` are the file's weights of the rows, if it has any.
    `mismatch` describes labels of new rows that would make a score meaningless.
    """

    X: Matrix
    y: np.ndarray | None
    labelled: np.ndarray
    complete: np.ndarray
    rows: np.ndarray
    lines: np.ndarray
    raw: Matrix
    recipe: Recipe
    notes: tuple[str, ...]
    weights: np.ndarray | None = None
    mismatch: str | None = None

    def fold(self, train: np.ndarray, test: np.ndarray) -> tuple[Matrix, Matrix]:
        """X for two sets of its rows, filled and scaled by what the first set alone shows."""
        encoding, raw = self.recipe.encoding, self.raw[train]
        scaling = Scaling.learn(raw, self.recipe.scaling.method, encoding.n_numeric, fill=not encoding.indices)
        return scaling.apply(raw), scaling.apply(self.raw[test])
