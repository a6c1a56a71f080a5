"""Results as JSON, as text for people, and as CSV."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..support.display import text_table
from ..support.errors import Remedy, SvmqpError
from ..support.files import replacing

_FORMULA = re.compile(r"(?![-+][\d.,]+(?:[eE][-+]?\d+)?\Z)[-+=@\t\r].", re.DOTALL)
_REMEDIES = {
    Remedy.FINITE_C: "Use a finite C, such as -C 1.",
    Remedy.LOWER_NU: "Lower --nu, or use --class-weight balanced.",
    Remedy.ONE_CLASS: "For unlabelled data use --task one-class.",
    Remedy.ONE_CLASS_OR_PSD: "Use --formulation one-class, or a PSD kernel.",
    Remedy.PSD_KERNEL: "Use a kernel that is PSD by construction, such as rbf.",
}


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(_strict(record), indent=2, allow_nan=False), flush=True)


def _strict(value: object) -> object:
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
    return bullets(heading, map(str.rstrip, text_table(rows).splitlines()))


def error_text(error: SvmqpError) -> str:
    """The error with its way out in the command line's terms."""
    if error.remedy not in _REMEDIES:
        return str(error)
    return f"{error.cause.removesuffix('.')}. {_REMEDIES[error.remedy]}"


def write_csv(columns: Mapping[str, Sequence[object]], path: str | None) -> None:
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


def _as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a label as a formula. Numbers and a lone sign need none."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
