"""ARFF, as Weka reads it.

Weka splits a line into tokens at commas and spaces alike. The Python libraries split at commas, so each of them
refuses or misreads valid files: trailing comments, tabs, dates, weights, or fractions in an integer attribute.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from scipy import sparse

from ..support.errors import InputError
from .table import Column, Table, counted, listing

_WIDE = 2000  # attributes, above which a file of sparse rows stays sparse
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}%]+""", re.ASCII)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The fields of a Java date pattern, by their letters, in strptime's terms.
_DATE_FIELDS = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A"}
_DATE_FIELDS |= {"E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_DATE_FIELDS |= {"Z": "%z", "X": "%z", "z": "%Z"}


@dataclass
class _Attribute:
    """As in Weka, a cell is stored as a number: its value, or its word's place in `codes`."""

    name: str
    kind: str
    codes: dict[str, int] = field(default_factory=dict)
    date_format: str = ""

    def value(self, token: str) -> float:
        if token == "?":
            return math.nan
        word = _unquoted(token)
        if self.kind == "nominal":
            if word not in self.codes:
                raise ValueError(f"{word!r} is not a declared value of {self.name!r} ({listing(self.codes)})")
            return self.codes[word]
        try:
            if self.kind == "numeric":
                return float(word)
            if self.kind == "date":
                word = datetime.strptime(word, self.date_format).isoformat()
        except (ValueError, re.error):
            raise ValueError(f"{word!r} does not fit the {self.kind} attribute {self.name!r}") from None
        return self.codes.setdefault(word, len(self.codes))

    def column(self, values: np.ndarray) -> Column:
        if self.kind == "numeric":
            return Column(self.name, values)
        codes = np.nan_to_num(values, nan=-1).astype(np.intp)
        return Column.declared(self.name, list(self.codes), codes, nominal=self.kind != "date")


def looks_like_arff(text: str) -> bool:
    return bool(re.match(r"(?:\s|%.*\n)*+@relation\s", text, re.IGNORECASE))


def read_arff(source: str, text: str) -> Table:
    attributes: list[_Attribute] = []
    lines, weights, values, indices, ends = list[int](), list[float](), list[float](), list[int](), [0]
    in_header, has_sparse_rows = True, False
    for number, tokens in _tokenized(text):
        try:
            if "'" in tokens or '"' in tokens:
                raise ValueError("a quote is not closed")
            if in_header:
                in_header = _read_declaration(tokens, attributes)
                continue
            has_sparse_rows |= tokens[0] == "{"
            places, words, weight = _split_row(tokens, len(attributes))
            values += [attributes[place].value(word) for place, word in zip(places, words)]
        except ValueError as error:
            raise InputError(
                f"{source}, line {number} is not valid ARFF: {error}. Correct the line; a value that holds a space, "
                "a comma or % needs quotes, and a missing one is ?."
            ) from None
        indices += places
        ends.append(len(indices))
        lines.append(number)
        weights.append(weight)
    if not lines:
        raise InputError(f"{source} has no rows under an @data line. Check that the file is complete.")
    if len({attribute.name for attribute in attributes}) < len(attributes):
        raise InputError(f"{source} has two attributes of the same name. Rename one.")

    cells = sparse.csr_matrix((values, indices, ends), (len(lines), len(attributes)), dtype=float)
    row_weights = None if set(weights) == {1} else np.array(weights)
    if has_sparse_rows and len(attributes) > _WIDE:
        return _sparse_table(source, attributes, cells, np.array(lines), row_weights)
    columns = tuple(attribute.column(values) for attribute, values in zip(attributes, cells.T.toarray()))
    return Table(source, columns, np.array(lines), named=True, weights=row_weights)


def _tokenized(text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the tokens of each line that has any. Tokens keep their quotes, so that '?' differs from ?."""
    for number, line in enumerate(text.split("\n"), 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _read_declaration(tokens: list[str], attributes: list[_Attribute]) -> bool:
    """Add the line's attribute, if it declares one, and say whether the header goes on."""
    keyword = tokens[0].lower()
    if keyword == "@relation":
        return True
    if keyword == "@data" and attributes and len(tokens) == 1:
        return False
    if keyword != "@attribute" or len(tokens) < 3:
        raise ValueError("the header holds only @relation, then @attribute NAME TYPE, then @data")
    name, kind, details = _unquoted(tokens[1]), tokens[2].lower(), tokens[3:]
    if kind == "{" and "}" in details:
        words = dict.fromkeys(map(_unquoted, details[: details.index("}")]))
        attributes.append(_Attribute(name, "nominal", {word: code for code, word in enumerate(words)}))
    elif kind in ("numeric", "real", "integer"):
        attributes.append(_Attribute(name, "numeric"))
    elif kind == "string":
        attributes.append(_Attribute(name, "string", {"": 0}))  # code 0 is what a sparse row leaves out
    elif kind == "date":
        pattern = _unquoted(details[0]) if details else "yyyy-MM-dd'T'HH:mm:ss"
        attributes.append(_Attribute(name, "date", {"1970-01-01": 0}, _strptime_format(pattern)))
    else:
        raise ValueError(f"the type of {name!r} is not numeric, string, date or a list of values in braces")
    return True


def _strptime_format(pattern: str) -> str:
    def translate(match: re.Match[str]) -> str:
        if match["letter"] is None:
            return match["literal"] or "'"
        if match["letter"] not in _DATE_FIELDS:
            raise ValueError(f"the date field {match[0]!r} is not supported")
        return _DATE_FIELDS.get(match[0], _DATE_FIELDS[match["letter"]])

    return re.sub(r"'(?P<literal>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*", translate, pattern.replace("%", "%%"))


def _split_row(tokens: list[str], width: int) -> tuple[Sequence[int], list[str], float]:
    """The attributes that a row gives, their tokens, and the row's weight."""
    weight = 1.0
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], float(tokens[-2])
        if not 0 <= weight < math.inf:
            raise ValueError(f"the row's weight is {weight}")
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(f"it has {counted(len(tokens), 'value')} for {counted(width, 'attribute')}")
        return range(width), tokens, weight
    places = [int(token) if token.isdecimal() else width for token in tokens[1:-1:2]]
    if tokens[-1] != "}" or len(tokens) % 2 or max(places, default=0) >= width or len(set(places)) < len(places):
        raise ValueError(f"a sparse row is {{index value, ...}}, with distinct indices from 0 to {width - 1}")
    return places, tokens[2:-1:2], weight


def _sparse_table(
    source: str, attributes: list[_Attribute], cells: sparse.csr_matrix, lines: np.ndarray, weights: np.ndarray | None
) -> Table:
    """The target is the only nominal attribute, which Weka's text filter puts first, or else the last attribute."""
    nominal = [place for place, attribute in enumerate(attributes) if attribute.kind == "nominal"]
    target = nominal[0] if len(nominal) == 1 else len(attributes) - 1
    features = [place for place in range(len(attributes)) if place != target]
    for attribute in (attributes[place] for place in features):
        if attribute.kind != "numeric" and (attribute.kind != "nominal" or len(attribute.codes) > 2):
            raise InputError(
                f"{source} has sparse rows of over {_WIDE:,} attributes, so its features must be numeric or have two "
                f"values. Remove {attribute.name!r}, or turn it into 0/1 attributes."
            )
    y = attributes[target].column(cells[:, target].toarray().ravel())
    return Table.from_sparse(source, cells[:, features], y, lines=lines, unit="line", weights=weights)
