"""What a typed cell means: a number, a word or nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"})
# These can name a category, so they count as missing only among numbers.
_NO_NUMBER = frozenset({"-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "none", "null", "missing"})

_CURRENCY = "$€£¥₹"
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"} | dict.fromkeys(_CURRENCY))
_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_WRITTEN = {
    mark: re.compile(
        rf"([-+]?) ?(\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}](\d*))?([eE][-+]?\d+)? ?(%?)", re.ASCII
    )
    for mark, group in ((".", ","), (",", "."))
}


def tidy(cell: str) -> str:
    """The cell without the differences that nobody can see: spacing and composed accents."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def loose(word: str) -> str:
    """A key shared by spellings that differ only in case, width, spacing or a final period."""
    return re.sub(r"[\s_]|^#|\.$", "", unicodedata.normalize("NFKC", word).casefold())


def means_nothing(word: str) -> bool:
    """Whether the word stands for a missing value in a column of numbers."""
    return word in MISSING or word.casefold() in _NO_NUMBER


def number(word: str, decimal: str | None) -> float:
    """The word's value, or NaN. With no `decimal` mark known, 1,234 has no value: it could be two."""
    if decimal != "," and _PLAIN.fullmatch(word):
        return float(word)
    if word[:1].isalpha() or (decimal is None and "," in word):
        return math.nan
    match = _WRITTEN[decimal or "."].fullmatch(unicodedata.normalize("NFKC", word).translate(_SIGNS).strip())
    if not match or not (match[2] or match[3]):
        return math.nan
    sign, whole, fraction, exponent, percent = match.groups("")
    value = float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return value / 100 if percent else value


def is_number(word: str) -> bool:
    """Whether the word is a number under either decimal mark."""
    return not (math.isnan(number(word, ".")) and math.isnan(number(word, ",")))


def decimal_mark(words: Iterable[str]) -> str | None:
    """The mark shown by most of the words that can be read in only one way, if there are any."""
    votes = {".": 0, ",": 0}
    for word in words:
        if "." in word or "," in word:
            marks = [mark for mark in votes if not math.isnan(number(word, mark))]
            if len(marks) == 1:
                votes[marks[0]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def spelling(value: float) -> str:
    """The shortest text that reads back as the value."""
    return repr(float(value) + 0.0).removesuffix(".0")
