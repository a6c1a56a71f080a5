"""Readers of xlsx, ARFF, npz and LIBSVM files.

The libraries raise many unrelated exception types for a damaged file, so each library call, and
nothing else, sits under `except Exception`.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import InputError
from .layout import SAMPLE, Row, find_layout, fit
from .table import Column, ReadOptions, Table, listing

_LIBSVM_LINE = re.compile(
    r"[-+]?[\d.]+([eE][-+]?\d+)?(,\d+)*(\s+qid:\d+)?(\s+\d+:\S+)+|(\S+\s+)?\d+:[^\s:]+(\s+\d+:[^\s:]+)+"
)


def read_xlsx(source: str, path: Path, options: ReadOptions) -> Table:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # all about styles
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            titles = [sheet.title for sheet in sheets]
            filled = ((s.title, _sheet_rows(s, options.skip)) for s in _wanted(sheets, options.sheet))
            title, rows = _first_table(filled)
    except Exception as error:
        raise InputError(f"{source} is not a readable workbook ({error}). Save it again as .xlsx.") from None
    if not rows and options.sheet is not None:
        raise InputError(f"{source} has no data on a sheet {options.sheet!r}; its sheets are {listing(titles)}.")
    width = max((len(row) for _, row in rows), default=0)
    rows = [(number, fit(row, width)) for number, row in rows]
    layout = find_layout(source, rows[:SAMPLE], options)
    table = layout.table_of_rows(source, [row for row in rows if row[0] >= layout.start], "row")
    if len(titles) > 1 and options.sheet is None:
        note = f"Read sheet {title!r} of {listing(titles)} (--sheet picks another)."
        return replace(table, notes=(note, *table.notes))
    return table


def _first_table(sheets: Iterable[tuple[str, list[Row]]]) -> tuple[str, list[Row]]:
    """Pass over cover sheets, which hold lines of text, unless there is nothing else."""
    cover: tuple[str, list[Row]] = ("", [])
    for title, rows in sheets:
        if 2 * sum(len(row) > 1 for _, row in rows) > len(rows):
            return title, rows
        if not cover[1]:
            cover = (title, rows)
    return cover


def _wanted(sheets: list[Any], name: str | None) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    by_title = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    return by_title or [sheet for number, sheet in enumerate(sheets, 1) if str(number) == name]


def _sheet_rows(sheet: Any, skip: int) -> list[Row]:
    sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
    rows: list[Row] = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        row = [v if type(v) in (int, float) else "" if v is None else str(v).strip() for v in values]
        while row and row[-1] == "":
            row.pop()
        if row and number > skip:
            rows.append((number, row))
    return rows


def read_arff(source: str, text: str) -> Table:
    from scipy.io import arff

    lines = [line.strip() for line in text.split("\n")]
    start = next((i + 1 for i, line in enumerate(lines) if line.lower().startswith("@data")), len(lines))
    numbers = [i + 1 for i in range(start, len(lines)) if lines[i] and not lines[i].startswith("%")]
    if not numbers:
        raise InputError(f"{source} has no rows under an @data line. Check that the file is complete.")
    body = [lines[number - 1] for number in numbers]
    try:
        data, meta = arff.loadarff(io.StringIO("\n".join(lines[:start] + body)))
    except Exception as error:
        raise InputError(
            f"{source} cannot be read as ARFF ({error}). Dense rows of numeric and ASCII nominal attributes "
            "are supported; correct the file, or save it as CSV."
        ) from None
    width = len(meta.names())
    for number, line in zip(numbers, body):
        # scipy ignores surplus values, which hides shifted cells.
        if line.count(",") >= width and '"' not in line and _count_values(line) > width:
            raise InputError(f"{source}, line {number} has more values than the {width} attributes. Correct it.")
    columns = [
        Column(name, data[name])
        if kind == "numeric"
        else replace(Column.from_cells(name, data[name].astype(str).tolist(), "."), nominal=True)
        for name, kind in zip(meta.names(), meta.types())
    ]
    return Table(source, tuple(columns), np.array(numbers), named=True)


def _count_values(line: str) -> int:
    return len(next(csv.reader([line.rstrip(",")], quotechar="'", skipinitialspace=True)))


def read_npz(source: str, path: Path) -> Table:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            X, y = (np.asarray(archive[key]) if key in names else None for key in ("X", "y"))
            if y is not None and y.dtype.kind == "S":
                y = np.char.decode(y, "utf-8")
    except Exception as error:
        raise InputError(
            f"{source} cannot be read as npz ({error}). Write it with numpy.savez(path, X=X, y=y), from "
            "arrays of numbers or strings; object arrays need pickle, which is never loaded."
        ) from None
    if X is None or (y is None and "Y" in names):
        raise InputError(f"{source} holds the arrays {listing(names)}; name them X and y.")
    if X.ndim not in (1, 2) or X.dtype.kind not in "biuf" or X.size == 0:
        raise InputError(f"{source}: X is {X.dtype} of shape {X.shape}; save real numbers as (rows, features).")
    if y is not None and (y.shape not in ((len(X),), (len(X), 1)) or y.dtype.kind not in "biufU"):
        raise InputError(
            f"{source}: y is {y.dtype} of shape {y.shape}; save one number or string for each of the "
            f"{len(X):,} rows of X."
        )
    return Table.from_arrays(source, X.reshape(len(X), -1), None if y is None else y.ravel())


def looks_like_libsvm(text: str) -> bool:
    """Whether the first line with more than a label reads `label index:value ...`."""
    lines = (match[0].partition("#")[0].strip() for match in re.finditer(r".+", text))
    first = next((line for line in lines if not re.fullmatch(r"[-+\d.]*", line)), "")
    return bool(_LIBSVM_LINE.fullmatch(first))


def read_libsvm(source: str, text: str) -> Table:
    content = {i: kept for i, line in enumerate(text.split("\n"), 1) if (kept := line.partition("#")[0].strip())}
    if not content:
        raise InputError(f"{source} has no rows of data. Check that the file is complete.")
    numbers, lines = list(content), list(content.values())
    X = _parse_libsvm(lines)
    if X is None:
        # The library does not say where it failed, so halve the lines until one is left.
        low, high = 0, len(lines)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if _parse_libsvm(lines[low:middle]) is None else (middle, high)
        raise InputError(
            f"{source}, line {numbers[low]} is not in LIBSVM format: {lines[low][:60]!r}. Write one numeric "
            "label, then index:value pairs with rising indices and finite values; or give --format table."
        )
    y = Column.from_cells("label", (line.split(maxsplit=1)[0] for line in lines), ".")
    return Table(source, (), np.array(numbers), apart=True, y=y, sparse=X, scale="none")


def _parse_libsvm(lines: list[str]) -> Any:
    from sklearn.datasets import load_svmlight_file

    try:
        # Indices stay as written: guessing the base file by file could shift a test file's columns.
        X, _ = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    except Exception:
        return None
    return X if np.isfinite(X.data).all() else None
