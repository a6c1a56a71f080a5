"""Text tables: CSV, TSV and columns split by spaces."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..support.errors import InputError
from . import cells
from .layout import SAMPLE, Layout, Row, find_layout, usual_width
from .table import Column, ReadOptions, Table, counted

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_PANDAS_FROM = 500_000  # characters; a smaller file is parsed in less time than pandas takes to import
_UNIT = "\x1f"  # ASCII's unit separator, to join cells that may hold any other
_QUOTED = re.compile(r' *"(?:[^"]|"")*+" *')
_FEW = 50  # distinct cells in the sample, up to which a column may hold labels and keeps its spelling


def read_delimited(source: str, text: str, options: ReadOptions) -> Table:
    lines = text.removesuffix("\n").split("\n")
    skip, separator = options.skip, options.separator
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0]):  # Excel's convention
        skip, separator = max(skip, 1), separator or hint[1]
    separator = _NAMED_SEPARATORS.get(separator or "", separator) or _find_separator(lines, skip)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"--separator cannot be {separator!r}; give one ASCII character, 'tab' or 'space'.")
    if separator == "\t" and '"' in text:
        lines = lines[:skip] + _with_quote_marks_as_text(lines[skip:])
    sample = list(islice(_rows(source, lines, skip, separator), SAMPLE))
    layout = find_layout(source, sample, options, spaced=separator == " ")
    rows = _data_rows(source, lines, layout, separator)
    if len(text) < _PANDAS_FROM or len(sample) < SAMPLE:
        return layout.table_of_rows(source, list(rows))

    body = lines[layout.start - 1 :]
    if separator == " ":
        body = [" ".join(line.split()) for line in body]
    if _is_regular(body, separator, layout.width):
        numbers = list(range(layout.start, len(lines) + 1))
        return layout.table(source, _parse_with_pandas(body, separator, layout), numbers)
    # pandas pads short rows in silence and loses line numbers, so it gets the rows once they are checked.
    numbers, body = [], []
    for number, row in rows:
        numbers.append(number)
        body.append(_UNIT.join(map(str, row[: layout.width])).replace("\n", " "))
    return layout.table(source, _parse_with_pandas(body, _UNIT, layout), numbers)


def _with_quote_marks_as_text(lines: list[str]) -> list[str]:
    """Tab-separated lines, with CSV's quoting put around each cell that merely holds a quote mark.

    Most programs write such cells as they are. Spreadsheets quote them, and also cells that hold a tab or a line
    break. Those give lines with different numbers of tabs, and then the lines are left alone.
    """
    tabs = [line.count("\t") for line in lines if line.strip()]
    usual = usual_width(tabs)
    if not usual or set(tabs[tabs.index(usual) :]) != {usual}:
        return lines

    def quoted(cell: str) -> str:
        return cell if '"' not in cell or _QUOTED.fullmatch(cell) else '"' + cell.replace('"', '""') + '"'

    return ["\t".join(map(quoted, line.split("\t"))) if '"' in line else line for line in lines]


def _is_regular(body: list[str], separator: str, width: int) -> bool:
    """Whether each line is one full row, with no separator or line break inside quotes."""
    blank = separator + ' \t"'
    if not all(line.count(separator) == width - 1 and line.strip(blank) for line in body):
        return False
    quoted = (line.split('"') for line in body if '"' in line)
    return all(len(parts) % 2 and separator not in "".join(parts[1::2]) for parts in quoted)


def _rows(source: str, lines: list[str], skip: int, separator: str) -> Iterator[Row]:
    """The non-empty rows after the first `skip` lines."""
    # Spaces after a closing quote are harmless, but strict mode, which finds unclosed quotes, refuses them.
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')

    def clean(line: str) -> str:
        if separator == " ":
            return " ".join(line.split()) + "\n"
        return (padding.sub('"', line) if '" ' in line else line) + "\n"

    rest = map(clean, lines[skip:])
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    number = skip + 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield number, row
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number} cannot be split ({error}): {lines[number - 1][:60]!r}. "
            "Close its quotes, or give another --separator."
        ) from None


def _data_rows(source: str, lines: list[str], layout: Layout, separator: str) -> Iterator[Row]:
    width = layout.width
    for number, row in _rows(source, lines, layout.start - 1, separator):
        if len(row) != width:
            named = max((j + 1 for j, name in enumerate(layout.header) if name), default=width)
            if len(row) < named or any(str(cell).strip() for cell in row[width:]):
                raise InputError(
                    f"{source}, line {number} has {counted(len(row), 'cell')} where other rows have {width}: "
                    f"{lines[number - 1][:60]!r}. Correct or delete that line, quote cells that hold "
                    f"{separator!r}, or give another --separator."
                )
        yield number, row


class _Cut(NamedTuple):
    """How a separator cuts the first lines: the numbers that it lays bare in each, and the share that it cuts alike.

    `words` are the other cells of the last few rows.
    """

    separator: str
    numbers: int
    alike: float
    words: list[str]


def _find_separator(lines: list[str], skip: int) -> str:
    """The separator that splits most rows alike and lays bare the most numbers.

    csv.Sniffer and CleverCSV go by regularity alone, and so take a decimal comma for the separator.
    """
    head = [line for line in islice(lines, skip, skip + SAMPLE) if line.strip()]
    best: _Cut | None = None
    # The comma comes late, and loses ties, because it is also a decimal mark.
    for cut in filter(None, (_cut(head, separator) for separator in "\t;|, ")):
        if cut.alike < 0.5 and (cut.separator == " " or best is not None):
            continue
        if best is None or ((cut.numbers, cut.alike) > (best.numbers, best.alike) and not _only_cuts_into(cut, best)):
            best = cut
    return best.separator if best else ","


def _cut(lines: list[str], separator: str) -> _Cut | None:
    try:
        # Lines are split alone, so an unclosed quote is reported later, under the right separator.
        rows = [_split(line, separator) for line in lines]
    except csv.Error:
        return None
    width = usual_width(map(len, rows))
    if width < 2:
        return None
    alike = [row for row in rows if len(row) == width]
    words = [[cell for cell in row if not cells.is_number(cell.strip())] for row in alike[-10:]]
    return _Cut(separator, width - min(map(len, words)), len(alike) / len(rows), list(chain(*words)))


def _only_cuts_into(cut: _Cut, best: _Cut) -> bool:
    """Whether a separator would only cut into the numbers or the text of one that already splits the rows well."""
    if best.alike < 0.5:
        return False
    if cut.separator == " " and best.separator == "\t":  # tabs and spaces may both stand between numbers
        return not any(2 * sum(map(cells.is_number, word.split())) > len(word.split()) for word in best.words)
    leaves_the_best = cut.separator == " " and best.separator in "".join(cut.words)
    return leaves_the_best or cut.separator not in "".join(best.words)


def _split(line: str, separator: str) -> list[str]:
    if separator == "\t":  # a quote mark may be text here
        return [cell.strip('" ') for cell in line.split("\t")]
    line = " ".join(line.split()) if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _parse_with_pandas(body: list[str], separator: str, layout: Layout) -> list[Column]:
    """Parse lines that are known to be one row each, no wider than the layout."""
    import pandas as pd

    sample = zip(*(line.split(separator) for line in body[:SAMPLE]))
    frame = pd.read_csv(
        io.BytesIO("\n".join(body).encode()),
        sep=separator,
        names=range(layout.width),
        dtype={j: object for j, column in enumerate(sample) if len(set(column)) <= _FEW},
        decimal=layout.decimal or ".",
        na_values=cells.MISSING,
        keep_default_na=False,
        quoting=csv.QUOTE_NONE if separator == _UNIT else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    columns = []
    for name, (_, series) in zip(layout.names(), frame.items()):
        if series.dtype.kind in "iuf":
            columns.append(Column(name, series.to_numpy(dtype=float)))
        else:
            codes, distinct = pd.factorize(series)
            columns.append(Column.from_codes(name, list(map(str, distinct.tolist())), codes, layout.decimal))
    return columns
