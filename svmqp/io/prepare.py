"""Learning a recipe from training data, with a note for each choice made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_matrix

from ..support.errors import InputError
from . import cells, dates, infer
from .encoding import Encoding
from .recipe import Dataset, Recipe, Target
from .scaling import SCALES, Scaling
from .table import Column, Table, counted, listing, require_choice

TASKS = ("classification", "regression", "one-class")
MISSING_RULES = ("fill", "drop", "error")
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")

Selector = str | int  # a column's name, or its position from 1 (from the end if negative)


def prepare(
    table: Table,
    *,
    target: Selector | None = None,
    task: str | None = None,
    scale: str | None = None,
    missing: str = "fill",
    ignore: Sequence[Selector] = (),
    keep: Sequence[Selector] = (),
    categorical: Sequence[Selector] = (),
    serials: bool = False,
    strings: bool = False,
) -> Dataset:
    """Turn training data into X and y. Messages call each option `--name`.

    The target is the last column unless named; task="one-class" has none, and leaves a named one out.
    `ignore` leaves columns out, `keep` uses id-like ones, and `categorical` reads numbers as codes.
    `serials` says that a LIBSVM file holds kernel values, and each row's serial number at index 0.
    With `strings`, X is the one column of text as it is, for a string kernel.
    """
    require_choice("task", task, TASKS)
    require_choice("scale", scale, SCALES)
    require_choice("missing", missing, MISSING_RULES)
    notes = list(table.notes)
    ignored, kept, coded = ({find_column(table, s).name for s in group} for group in (ignore, keep, categorical))
    y_column = _target_column(table, target, task, ignored)
    others = [column for column in table.columns if column is not y_column]
    position = table.columns.index(y_column) if y_column and not table.apart else None
    if task == "one-class":
        left_out = f"; {y_column.name!r} is left out" if y_column else ""
        notes.append(f"Task: one-class, with no target{left_out}.")
        if y_column and not table.apart:
            others, ignored = list(table.columns), ignored | {y_column.name}
        y_column = None
    elif y_column:
        task, reason = (task, "as asked") if task else infer.infer_task(table, y_column)
        which = " (the last column; --target names another)" if target is None and not table.apart else ""
        hint = "" if reason == "as asked" else " (--task overrides this)"
        notes += [f"Target: {y_column.name!r}{which}.", f"Task: {task}, {reason}{hint}."]

    if strings:
        features, scale = _Features(text=[_string_column(table, others, ignored, coded, notes)]), "none"
    else:
        features = _sort_features(table, others, y_column, ignored, kept | coded, coded, notes)
    numeric, text = features.numeric, features.text
    rows = _usable_rows(table, y_column, task, numeric, text, missing, notes)
    columns = {column.name: column for column in numeric + text}
    if len(rows) < len(table.lines):
        columns = {name: column.take(rows) for name, column in columns.items()}
        y_column = y_column and y_column.take(rows)
        sparse, weights = (None if part is None else part[rows] for part in (table.sparse, table.weights))
        table = replace(table, lines=table.lines[rows], sparse=sparse, weights=weights)
    if table.weights is not None:
        notes.append("The file gives its rows weights, which multiply their C.")

    if strings:
        encoding = Encoding(tuple(column.name for column in others), table.named, strings=text[0].name)
    elif serials and table.sparse is not None:
        encoding = Encoding(indices=(1, table.sparse.shape[1]), serials=_serials(table, table.sparse))
    else:
        encoding = _encoding(table, others, numeric, [columns[column.name] for column in text], notes)
        encoding = replace(encoding, dates=tuple(features.date_orders.items()))
    goal = _target(y_column, position, task == "classification", notes) if y_column else None
    raw = encoding.encode(table, columns, notes)
    scaling = Scaling.learn(raw, scale or table.scale, encoding.n_numeric, fill=not encoding.indices)
    notes.append(scaling.describe())
    if constant := [name for name, spread in zip(encoding.numeric, scaling.spread) if spread == 0]:
        notes.append(f"Constant columns, which have no effect: {listing(constant)}.")
    y = goal.encode(y_column)[0] if goal and y_column else None
    labelled, recipe = np.full(len(rows), y is not None), Recipe(goal, encoding, scaling, missing)
    X, complete = scaling.apply(raw), encoding.complete_rows(table, columns)
    return Dataset(X, y, labelled, complete, rows, table.lines, raw, recipe, tuple(notes), table.weights)


def find_column(table: Table, selector: Selector) -> Column:
    """The column of that name or position."""
    columns = [*table.columns, *([table.y] if table.y else [])]
    if isinstance(selector, str):
        for key in (cells.tidy, cells.loose):
            if len(found := [column for column in columns if key(column.name) == key(selector)]) == 1:
                return found[0]
    number = int(selector) if str(selector).removeprefix("-").isdecimal() else 0
    if table.sparse is not None:
        raise InputError(f"{table.source} holds sparse data, whose columns cannot be picked; drop {selector!r}.")
    if not 0 < abs(number) <= len(columns):
        raise InputError(
            f"{table.source} has no column {selector!r}. Give a position from 1 to {len(columns)}, or one of "
            f"{listing((repr(column.name) for column in columns), 20)}."
        )
    return columns[number - 1 if number > 0 else number]


def _target_column(table: Table, target: Selector | None, task: str | None, ignored: set[str]) -> Column | None:
    column = None if target is None else find_column(table, target)
    if table.apart:
        if column not in (None, table.y):
            raise InputError(f"{table.source} keeps its target apart; leave out --target.")
        if table.y is None and task != "one-class":
            raise InputError(f"{table.source} has no array y. Add it, or solve a one-class problem.")
        return table.y
    if column is None and task != "one-class":
        column = table.columns[-1]
    if column and column.name in ignored and task != "one-class":
        raise InputError(f"{column.name!r} is the target, so it cannot be ignored. Name another with --target.")
    return column


@dataclass
class _Features:
    """The columns in use. Dates are among the `numeric` ones, as days."""

    numeric: list[Column] = field(default_factory=list)
    text: list[Column] = field(default_factory=list)
    date_orders: dict[str, str] = field(default_factory=dict)


def _sort_features(
    table: Table,
    columns: list[Column],
    target: Column | None,
    ignored: set[str],
    kept: set[str],
    coded: set[str],
    notes: list[str],
) -> _Features:
    features, empty, doubtful = _Features(), [], []
    if ignored:
        notes.append(f"Left out as asked: {listing(c.name for c in columns if c.name in ignored)}.")
    columns = [column for column in columns if column.name not in ignored]
    for column in columns:
        name = column.name
        # A counter that is the only feature still orders the rows, but a text of its own for each row says nothing.
        must_stay = name in kept or ((len(columns) == 1 or table.apart) and not column.is_text.any())
        with np.errstate(invalid="ignore"):  # infinities are reported below
            reason = None if must_stay else infer.id_reason(table, column, target)
        if column.missing.all():
            empty.append(name)
        elif name not in coded and dates.holds_dates(column):
            order = features.date_orders[name] = dates.find_order(table, column)
            features.numeric.append(dates.as_days(table, column, order))
        elif reason:
            notes.append(f"Left out {name!r} as an id: {reason} (--keep uses it).")
        elif name in coded or infer.holds_categories(
            table, column, ", or name the column in --categorical or --ignore"
        ):
            features.text.append(column)
        else:
            features.numeric.append(column)
            if name not in kept and infer.may_be_id(column):
                doubtful.append(name)
    if features.date_orders:
        named = (f"{name} ({order})" if order else name for name, order in features.date_orders.items())
        notes.append(f"Dates, used as days since 1970: {listing(named)}.")
    if empty:
        notes.append(f"Left out empty columns: {listing(empty)}.")
    if doubtful:
        notes.append(f"Used as numbers, but may be ids: {listing(doubtful)} (--ignore leaves them out).")
    if not (features.numeric or features.text) and (table.sparse is None or table.sparse.nnz == 0):
        raise InputError(
            f"{table.source} has no feature columns to learn from. Check --separator, --ignore and --keep; "
            "for strings, give --kernel spectrum. " + " ".join(notes)
        )
    return features


def _string_column(table: Table, columns: list[Column], ignored: set[str], coded: set[str], notes: list[str]) -> Column:
    usable = [column for column in columns if column.name not in ignored and column.typed is not None]
    found = [column for column in usable if column.name in coded] or [c for c in usable if c.is_text.any()]
    if len(found) != 1:
        raise InputError(
            f"A string kernel needs one column of text, but {table.source} has "
            f"{listing(repr(column.name) for column in found) or 'none'}. Name it in --categorical."
        )
    others = listing(column.name for column in columns if column is not found[0])
    notes.append(f"Strings: {found[0].name!r}." + (f" Left out the other columns: {others}." if others else ""))
    return found[0]


def _usable_rows(
    table: Table,
    target: Column | None,
    task: str | None,
    numeric: list[Column],
    text: list[Column],
    missing: str,
    notes: list[str],
) -> np.ndarray:
    _refuse_totals(table)
    checks = []
    if target:
        as_words = task == "classification" and (target.is_text.any() or target.nominal)
        gaps = target.missing if as_words else np.isnan(table.numbers(target, ", or change --task or --target"))
        checks.append(("no target", [(target, gaps)]))
    if missing != "fill":
        checks.append(("missing cells", [(c, np.isnan(c.values)) for c in numeric] + [(c, c.missing) for c in text]))
    dropped = np.zeros(len(table.lines), dtype=bool)
    for cause, masks in checks:
        found = np.zeros_like(dropped)
        for column, gaps in masks:
            if missing == "error" and gaps.any():
                raise InputError(f"{table.cell(column, gaps)}. Fill it in, or give --missing fill or drop.")
            found |= gaps & ~dropped
        dropped |= found
        if dropped.all():
            raise InputError(f"Every row of {table.source} has {cause}. Check --target and --missing.")
        if found.any():
            notes.append(f"Left out {counted(found.sum(), 'row')} with {cause}: {table.where(found)}.")
    return np.flatnonzero(~dropped)


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's closing row of sums would pass for one huge data point."""
    for column in table.columns[:1]:
        if column.is_text[-1] and cells.loose(column.word(-1)).rstrip(":") in _TOTALS:
            codes = column.levels.codes
            if len(codes) >= 5 and (last := codes == codes[-1]).sum() == 1:
                raise InputError(f"{table.cell(column, last)}, so the row seems to sum up the rest. Delete it.")


def _encoding(
    table: Table, columns: list[Column], numeric: list[Column], text: list[Column], notes: list[str]
) -> Encoding:
    if table.sparse is not None:
        return Encoding(indices=(0 if (table.sparse.indices == 0).any() else 1, int(table.sparse.shape[1])))
    categories = tuple((column.name, tuple(sorted(column.levels.spellings))) for column in text)
    if text:
        sizes = listing((f"{name} ({len(keys):,})" for name, keys in categories), 20)
        notes.append(f"Text columns, one-hot encoded as a 0/1 feature for each value: {sizes}.")
        notes += [note for column in text for note in infer.look_alikes(column)]
    return Encoding(tuple(c.name for c in columns), table.named, tuple(c.name for c in numeric), categories)


def _serials(table: Table, X: csr_matrix) -> tuple[int, ...]:
    serials, last = X[:, 0].toarray().ravel(), X.shape[1] - 1
    if (bad := (serials % 1 != 0) | (serials < 1) | (serials > last)).any():
        raise InputError(
            f"{table.source} lacks a serial number from 1 to {last:,} in {table.where(bad)}. Start each line of kernel "
            "values with its label and 0:i, where i is the index at which the other lines give their values for it."
        )
    return tuple(serials.astype(int).tolist())


def _target(column: Column, position: int | None, classify: bool, notes: list[str]) -> Target:
    if not classify:
        return Target(column.name, position, numeric=True)
    spellings, numeric = column.levels.spellings, bool(np.isfinite(column.values).all())
    if len(spellings) == 1:
        raise InputError(
            f"The target {column.name!r} is {column.word(0)!r} in every row, which is one class. "
            "Name another column with --target, or solve a one-class problem."
        )
    classes = sorted(spellings, key=float) if numeric else sorted(spellings, key=spellings.__getitem__)
    notes += infer.look_alikes(column)
    return Target(column.name, position, numeric, tuple(classes), tuple(spellings[key] for key in classes))
