"""Columns of dates, which count as numbers: days since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from ..support.errors import InputError
from .table import Column, Table

ORDERS = ("day first", "month first", "")
"""How a column writes dates such as 01/02/2024. The last is for a column that has none of them."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SHORT_YEAR = 1940  # a year of two digits lies in the hundred years from this one
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(?:(?:T|,? )\d\d?:\d\d.{0,24})?"
_YEAR_LAST = re.compile(rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?:\d\d)?\d\d{_TIME}")
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d{4}[-/](?:0[1-9]|1[0-2])"  # year first
    r"|\d\d?([-/])\d\d?\2(?:\d\d)?\d\d|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"  # year last; 1.2.10 is a version
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[-. ]+{_MONTH}[-, ]+|{_MONTH} \d\d?(?:st|nd|rd|th)?,? )(?:\d\d)?\d\d"
    rf"|{_MONTH}[- ]\d{{4}}){_TIME}"
    r"|\d{4}-W\d\d|\d{4}[- ]?Q[1-4]|Q[1-4][- ]\d{4}|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?",
    re.IGNORECASE,
)


def holds_dates(column: Column) -> bool:
    """Whether nearly all of the column's first cells are written like dates."""
    if column.nominal or not column.is_text.any():
        return False
    rows = np.flatnonzero(column.is_text | ~np.isnan(column.values))[:50]
    if sum(bool(_DATE.fullmatch(column.word(row))) for row in rows) <= 0.8 * len(rows):
        return False
    # Codes such as 40-47-84 or the season 2011-12 have the shape of a date too, but many of them are none.
    return sum(not math.isnan(_days(column.word(row), "")) for row in rows) > 0.8 * len(rows)


def find_order(table: Table, column: Column, known: str = "") -> str:
    """The order of day and month that the column shows, or else the one `known` from training."""
    matches = [match for word in column.levels.spellings.values() if (match := _YEAR_LAST.fullmatch(word))]
    day_first = any(int(match["first"]) > 12 or match["mark"] == "." for match in matches)
    month_first = any(int(match["second"]) > 12 for match in matches)
    if day_first != month_first:
        return "day first" if day_first else "month first"
    if not matches or (known and not day_first):
        return known
    rows = np.array([bool(_YEAR_LAST.fullmatch(column.word(row))) for row in range(len(column.values))])
    raise InputError(
        f"{table.cell(column, rows & column.is_text)}, and its dates do not settle whether the day or the month comes "
        "first. Write them like 2024-01-31, or name the column in --categorical or --ignore."
    )


def as_days(table: Table, column: Column, order: str) -> Column:
    """The column as numbers. A cell that is neither a date nor missing is an error."""
    spellings, codes = column.levels
    days = np.array([*(_days(word, order) for word in spellings.values()), math.nan])[codes]
    if (bad := np.isnan(days) & (column.is_text | ~np.isnan(column.values))).any():
        raise InputError(f"{table.cell(column, bad)}, not a date. Write it like 2024-01-31, or empty the cell.")
    return Column(column.name, days)


def _days(word: str, order: str) -> float:
    moment = _moment(word, order) if _DATE.fullmatch(word) else None
    if moment is None:
        return math.nan
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def _moment(word: str, order: str) -> datetime | None:
    with suppress(ValueError):
        if (quarter := re.search(r"[Qq]([1-4])", word)) and (year := re.search(r"\d{4}", word)):
            return datetime(int(year[0]), 3 * int(quarter[1]) - 2, 1)
        return datetime.fromisoformat(word)  # a hundred times faster than dateutil
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        # dateutil would apply `dayfirst` to 2024/01/02 too, and choose a two-digit year's century by today's date.
        moment = parse(word, default=_EPOCH, dayfirst=order == "day first" and bool(_YEAR_LAST.fullmatch(word)))
        if str(moment.year) in word:
            return moment
        return moment.replace(year=_FIRST_SHORT_YEAR + (moment.year - _FIRST_SHORT_YEAR) % 100)
    return None
