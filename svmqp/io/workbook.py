"""Excel workbooks."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from ..support.errors import InputError
from .layout import SAMPLE, Row, find_layout, fit
from .table import ReadOptions, Table, listing

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet


def read_xlsx(source: str, file: BinaryIO, options: ReadOptions) -> Table:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # all about styles
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            titles = [sheet.title for sheet in sheets]
            filled = ((s.title, _sheet_rows(s, options.skip)) for s in _wanted(sheets, options.sheet))
            title, rows = _first_table(filled)
    except Exception as error:  # the library raises many unrelated types for a damaged file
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


def _wanted(sheets: list["Worksheet"], name: str | None) -> list["Worksheet"]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    by_title = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    return by_title or [sheet for number, sheet in enumerate(sheets, 1) if str(number) == name]


def _sheet_rows(sheet: "Worksheet", skip: int) -> list[Row]:
    sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
    rows: list[Row] = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        row = [v if type(v) in (int, float) else "" if v is None else str(v).strip() for v in values]
        while row and row[-1] == "":
            row.pop()
        if row and number > skip:
            rows.append((number, row))
    return rows
