"""What a column is: classes or a quantity, numbers or categories, a feature or an id."""

import re

import numpy as np

from ..support.errors import InputError
from . import cells
from .table import Column, Table, listing

_FEW_VALUES = 10  # up to this many distinct whole numbers read as codes
_MANY_CLASSES = 100
_ROWS_TO_JUDGE = 8  # in fewer rows, distinct values are no sign of an id
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row|no\.?|nr\.?|#|unnamed: 0|编号|序号)|.*[a-z](Id|ID)")
# These names mark an id only on a column that goes up by 1 in each row.
_COUNTER_NAME = re.compile(
    r"(?i)[in]|s[lr]?\W*no\.?|(.*[ _.-])?(num|number|no\.?|nr\.?|idx|code|key|serial|seq|sequence)|.*id|row.*|line|obs"
    r"|observation|record|case|sample|instance|entry|item|subject|patient|participant|student|customer|user"
)
_MEASURE_NAME = re.compile(
    r"(?i)[tx]|(.*[ _.-])?(year|yr|quarter|month|week|day|date|hour|minute|second|time|period|step|epoch|iteration"
    r"|cycle|round|generation|age|dose|level|depth|distance|length|size|temperature)s?([ _.(-].*)?"
)
_QUANTITY = re.compile(r"\(?[-+<>~]?\d[\d.,]*(\)|-| ?[^\d\s]{1,6})")


def infer_task(table: Table, target: Column) -> tuple[str, str]:
    """The task, and the reason for it."""
    if target.nominal:
        return "classification", "the target is declared nominal"
    if holds_categories(table, target, ", or give --task classification"):
        if _nearly_all_distinct(target):
            raise InputError(
                f"{table.cell(target, target.is_text)}, and other text in nearly every row, so it cannot be "
                "the target. Name the right column with --target."
            )
        return "classification", "the target is text"
    values, counts = np.unique(target.values[~np.isnan(target.values)], return_counts=True)
    if len(values) <= 2:
        return "classification", "the target has only two values"
    if (values != np.round(values)).any():
        return "regression", "the target has fractional values"
    few = len(values) <= _FEW_VALUES and counts.max() > 1
    # Codes of many classes run without gaps and are all common; a count or an age has rare extremes.
    codes = values[-1] - values[0] == len(values) - 1 and counts.min() >= max(2, counts.mean() / 5)
    if few or (codes and len(values) <= _MANY_CLASSES):
        return "classification", f"the target is {len(values)} whole numbers that repeat"
    return "regression", f"the target has {len(values):,} different numbers"


def holds_categories(table: Table, column: Column, way_out: str) -> bool:
    """Whether the column is text. Numbers with a stray word among them are an error, not categories."""
    if column.nominal:
        return True
    if column.is_text.any():
        spellings, codes = column.levels
        words = [column.word(row) for row in np.flatnonzero(column.is_text)[:50]]
        numbers = column.values[~np.isnan(column.values)]
        if len(spellings) > _FEW_VALUES and all(map(_QUANTITY.fullmatch, words)) and not len(numbers):
            raise InputError(
                f"{table.cell(column, column.is_text)}, and more numbers with text attached. "
                f"Leave only the numbers in the cells{way_out}."
            )
        graded = (  # such as 0, 1, 2, 3+
            len(spellings) <= _FEW_VALUES
            and (numbers == np.round(numbers)).all()
            and np.bincount(codes[column.is_text])[codes[column.is_text]].min() > 1
        )
        if (graded or len(numbers) < column.is_text.sum()) and not all(map(cells.is_number, words)):
            return True
    table.numbers(column, way_out)
    return False


def id_reason(table: Table, column: Column, target: Column | None) -> str | None:
    """Why the column names rows and does not describe them, if it does."""
    values = column.values
    if len(values) < _ROWS_TO_JUDGE:
        return None
    if 2 * column.is_text.sum() > len(values) - column.missing.sum():
        return "its text differs in nearly every row" if _nearly_all_distinct(column) else None
    # A DataFrame's index is saved first, without a heading.
    is_index = table.named and column.name == "column 1"
    if (is_index or _ID_NAME.fullmatch(column.name)) and not (values % 1 > 0).any() and _nearly_all_distinct(column):
        return f"it {'has no heading' if is_index else 'is named like an id'} and differs in nearly every row"
    counts_up = values[1] - values[0] == 1 and values[0] % 1 == 0 and (np.diff(values) == 1).all()
    if not counts_up or _MEASURE_NAME.fullmatch(column.name):
        return None
    from_the_start = values[0] in (0, 1)
    if _COUNTER_NAME.fullmatch(column.name) or (from_the_start and not table.named):
        return "it counts the rows"
    if from_the_start and target is not None and _is_sorted_by(target):
        return "it counts the rows of a file sorted by the target, which it would give away"
    return None


def _is_sorted_by(target: Column) -> bool:
    """Whether the target's numbers only rise or only fall, or each of its words fills one run of rows."""
    if not target.is_text.any():
        steps = np.diff(target.values[~np.isnan(target.values)])
        return bool((steps >= 0).all() or (steps <= 0).all())
    spellings, codes = target.levels
    return np.count_nonzero(np.diff(codes[codes >= 0])) == len(spellings) - 1


def may_be_id(column: Column) -> bool:
    """Weaker signs than `id_reason` needs: enough for a note, not for leaving the column out."""
    values = column.values
    if len(values) < _ROWS_TO_JUDGE or not (values[:_ROWS_TO_JUDGE] % 1 == 0).all() or (values % 1).any():
        return False
    if _MEASURE_NAME.fullmatch(column.name):
        return False
    if _ID_NAME.fullmatch(column.name) or (values[1:] > values[:-1]).all():
        return True
    return len(values) >= 50 and len(set(values[:50])) == 50 and len(np.unique(values)) == len(values)


def _nearly_all_distinct(column: Column) -> bool:
    filled = int((~column.missing).sum())
    return filled >= _ROWS_TO_JUDGE and len(column.levels.spellings) > 0.9 * filled


def look_alikes(column: Column) -> list[str]:
    """A note on categories that may be one value typed in two ways."""
    groups: dict[str, list[str]] = {}
    for word in column.levels.spellings.values():
        groups.setdefault(cells.loose(word), []).append(repr(word))
    alike = [" and ".join(words) for words in groups.values() if len(words) > 1]
    if not alike:
        return []
    return [f"In {column.name!r}, {listing(alike, 3)} are different values; if they are one, spell them alike."]
