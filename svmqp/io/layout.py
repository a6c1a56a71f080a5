"""Where the header and the data start in a grid of cells, from a text file or a sheet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..support.errors import InputError
from . import cells
from .table import Column, ReadOptions, Table, listing

SAMPLE = 200  # rows from which the layout is judged
_PREAMBLE = 30  # the most rows that titles and headers may take

Row = tuple[int, Sequence[str | float]]  # a line number and its cells


@dataclass(frozen=True)
class Layout:
    """`start` is the first line of data; `header` is empty if there is none."""

    start: int
    width: int
    header: tuple[str, ...]
    decimal: str | None
    notes: tuple[str, ...]

    def names(self) -> list[str]:
        seen: Counter[str] = Counter()
        names = []
        for j in range(self.width):
            name = (self.header[j] if self.header else "") or f"column {j + 1}"
            while seen[name]:
                seen[name] += 1
                name = f"{name} ({seen[name]})"
            seen[name] += 1
            names.append(name)
        return names

    def table(self, source: str, columns: list[Column], lines: Sequence[int], unit: str = "line") -> Table:
        # A separator at the end of each line must not become the target.
        while len(columns) > 1 and columns[-1].missing.all() and not any(self.header[len(columns) - 1 :]):
            columns = columns[:-1]
        notes = self.notes
        if len(columns) < self.width:
            notes += (f"Left out the empty cells after column {len(columns)}.",)
        return Table(source, tuple(columns), np.array(lines), unit, named=bool(self.header), notes=notes)

    def table_of_rows(self, source: str, rows: Sequence[Row], unit: str = "line") -> Table:
        grid = zip(*(fit(row, self.width) for _, row in rows))
        columns = [Column.from_cells(name, column, self.decimal) for name, column in zip(self.names(), grid)]
        return self.table(source, columns, [line for line, _ in rows], unit)


def fit(row: Sequence[str | float], width: int) -> list[str | float]:
    return [*row[:width], *[""] * (width - len(row))]


def usual_width(widths: Iterable[int]) -> int:
    """The commonest of the rows' widths, or 0. A tie goes to the later rows, since titles come first."""
    counts = Counter(reversed(list(widths)))
    return max(counts, key=counts.__getitem__, default=0)


def find_layout(source: str, rows: Sequence[Row], options: ReadOptions, spaced: bool = False) -> Layout:
    """Judge the first non-empty rows. `spaced` says that spaces split them, and so any title too."""
    if not rows:
        raise InputError(f"{source} has no rows of data. Check the file, and --skip if you gave it.")
    width = usual_width(len(row) for _, row in rows)
    grid = [[cells.tidy(c) if isinstance(c, str) else cells.spelling(c) for c in row] for _, row in rows]
    top = next((i for i, row in enumerate(grid) if not _is_title(row, width)), 0)
    headers = _header_rows(source, rows, grid, top, width, options.header)
    start = headers[-1] + 1 if headers else top
    if start == len(rows):
        raise InputError(f"{source} has a header and no rows of data. If line {rows[-1][0]} is data, give --no-header.")
    # Group names above the header, and units below it, repeat or leave gaps.
    chosen = max(reversed(headers), key=lambda i: len(set(grid[i]) - {""}), default=None)
    header = [] if chosen is None else grid[chosen]
    if chosen is None and top and options.header is None and not spaced and _only_words(grid[top - 1]):
        chosen, header = top - 1, grid[top - 1]
    if header:
        header = _full_header(f"{source}, line {rows[chosen or 0][0]}", header, grid[start:], width)

    typed = (cells.tidy(c) for _, row in rows[start:] for c in row if isinstance(c, str))
    decimal = options.decimal or cells.decimal_mark(set(typed))
    notes = []
    if skipped := [rows[i][0] for i in range(start) if i != chosen]:
        notes.append(f"Skipped as titles above the data: line {listing(skipped)}.")
    if not header:
        notes.append(f"No header: line {rows[start][0]} is read as data (--header overrides this).")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        notes.append(f"Column names that repeat are numbered in order: {listing(repeated)}.")
    if decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    return Layout(rows[start][0], width, tuple(header), decimal, tuple(notes))


def _fits(row: Sequence[str], width: int) -> bool:
    return len(row) >= width and not any(row[width:])


def _only_words(row: Sequence[str]) -> bool:
    return sum(map(bool, row)) > 1 and not any(map(cells.is_number, row))


def _is_title(row: Sequence[str], width: int) -> bool:
    filled = [cell for cell in row if cell]
    if not filled or cells.is_number(filled[0]):
        return False
    if _fits(row, width):
        return width > 2 and len(filled) == 1 and bool(row[0])
    return len(filled) <= 2 or 2 * sum(map(cells.is_number, filled)) < len(filled)


def _header_rows(
    source: str, rows: Sequence[Row], grid: list[list[str]], top: int, width: int, stated: bool | None
) -> list[int]:
    """The rows that name columns: those with words where the rows below have numbers."""
    if stated is not None:
        return [top] if stated else []
    below = [row for row in grid[top + 1 :] if len(row) >= width]
    columns = list(zip(*below))[:width]
    numeric = [j for j, column in enumerate(columns) if _mostly_numbers(column[len(column) // 2 :][:40])]
    if not numeric:
        recurs = any(cell and cell in column for cell, column in zip(grid[top], columns))
        return [] if recurs or any(map(cells.is_number, grid[top])) else [top]

    headers: list[int] = []
    for i in range(top, min(top + _PREAMBLE, len(grid))):
        row = grid[i]
        filled = [j for j in numeric if j < len(row) and not cells.means_nothing(row[j])]
        numbers = [row[j] for j in filled if cells.is_number(row[j])]
        # A word that comes back further down, like the 3+ among 0, 1 and 2, is a value.
        later = {j: [r[j] for r in grid[i + 1 :] if j < len(r)] for j in filled if not cells.is_number(row[j])}
        repeated = row in grid[i + 1 :] and not numbers
        words = [row[j] for j in later if repeated or row[j] not in later[j]]
        sparse = 2 * sum(map(bool, row)) <= width or not _fits(row, width)
        if words and not numbers and (not headers or 2 * len(words) > len(numeric)):
            headers.append(i)
        elif not headers and not sparse and _numbered_header(row, numbers, words, columns):
            return [i]
        elif words and not headers and not sparse:
            if len(words) > len(numbers):
                return [i]
            raise InputError(
                f"{source}, line {rows[i][0]} could be a header or data: it has {words[0]!r} above numbers, "
                f"but also {numbers[0]!r}. Give --header or --no-header."
            )
        elif headers or not sparse:
            break
    return headers


def _mostly_numbers(column: Sequence[str]) -> bool:
    filled = [cell for cell in column if not cells.means_nothing(cell)]
    return 2 * sum(map(cells.is_number, filled)) > len(filled)


def _numbered_header(
    row: Sequence[str], numbers: list[str], words: list[str], columns: Sequence[Sequence[str]]
) -> bool:
    """Whether the row names columns by rising whole numbers: years, wavelengths or 0, 1, 2."""
    if len(numbers) < 2 or not all(n.isdecimal() for n in numbers):
        return False
    if any(float(a) >= float(b) for a, b in pairwise(numbers)):
        return False
    pairs = [(cell, column) for cell, column in zip(row, columns) if cell]
    new_label = any(
        not cells.is_number(cell) and cell not in column and 5 * len(set(column)) <= len(column)
        for cell, column in pairs
    )
    counts = numbers == [str(j) for j in range(len(numbers))]
    whole_below = any(c.isdecimal() for cell, column in pairs if cell == "0" for c in column)
    return bool(words) or new_label or (counts and len(numbers) > 2 and not whole_below)


def _full_header(place: str, header: list[str], data: list[list[str]], width: int) -> list[str]:
    if _fits(header, width):
        return header[:width]
    if len(header) < width and not any(any(row[len(header) :]) for row in data):
        return header + [""] * (width - len(header))
    if len(header) == width - 1 and len({row[0] for row in data}) == len(data) > 4:
        return ["", *header]  # R writes row names without a heading
    raise InputError(
        f"{place} names {len(header)} columns, but the rows below have {width} cells. Quote cells that hold "
        "the separator, give another --separator, or pass over that line with --skip."
    )
