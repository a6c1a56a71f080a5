"""Results as JSON, as text for people, and as CSV."""

import csv
import io
import json
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..support.files import replacing

_FORMULA = re.compile(r"(?![-+][\d.,]+(?:[eE][-+]?\d+)?\Z)[-+=@\t\r].", re.DOTALL)


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(_strict(record), indent=2, allow_nan=False))


def _strict(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def bullets(heading: str, notes: Iterable[str]) -> str:
    return "\n".join([heading, *(f"  {note}" for note in notes)])


def listed(heading: str, facts: Mapping[str, str]) -> str:
    return bullets(heading, (f"{name:<16} {text}" for name, text in facts.items()))


def aligned(heading: str, rows: Sequence[Sequence[str]]) -> str:
    """A table whose first column is set to the left and the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows)]

    def line(row: Sequence[str]) -> str:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths)]
        return "  ".join([row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:]))]).rstrip()

    return bullets(heading, map(line, rows))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def write_csv(columns: Mapping[str, Sequence[Any]], path: str | None) -> None:
    """To a file, or to standard output. Only a terminal gets another encoding than UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(map(_as_text, column) for column in columns.values())))
    if path is not None:
        with replacing(path) as file:
            file.write(text.getvalue().encode())
        return
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    text.seek(0)
    sys.stdout.writelines(text)


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a label as a formula. Numbers and a lone sign need none."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
