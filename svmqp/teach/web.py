"""Renders templates as HTML, with everything escaped and the mathematics as MathML."""

import re
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup, escape

from ..support.display import NO_MATHJAX
from ..support.errors import InputError
from ..support.files import replacing
from .document import Math, Matrix, Table, Text
from .notation import to_latex, with_names

_BREAK = re.compile(r"(?<=\S) (?=[+−=≤≥] )|(?<=,)(?=  )|(?<=,) (?=[0-9−⋯])")
_SHORT_FORMULA = 16  # characters, up to which a formula stays on one line
_LONG_WORD = 20  # characters, from which a word in a table may be broken


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def checked_path(path: object) -> None:
    """Refuse a wrong argument before any time goes into the page."""
    if path is not None and not isinstance(path, str | PathLike):
        raise InputError(f"path must be a file's name such as 'page.html', but got {type(path).__name__}.")


def deliver(html: str, path: str | PathLike[str] | None) -> Path | str:
    """Write the page and return its path or, without a path, return the page."""
    if path is None:
        return html
    with replacing(path) as file:
        file.write(html.encode(errors="replace"))  # a file's name in the title may hold undecodable bytes
    return Path(path)


@cache
def _environment() -> Environment:
    loader = PackageLoader("svmqp.teach")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["no_mathjax"] = NO_MATHJAX
    environment.tests["math"] = lambda span: isinstance(span, Math)
    environment.tests["unbroken"] = lambda cell: _longest_word(cell) == _LONG_WORD
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters |= {"mathml": _mathml, "characters": _characters, "counted": "{:,}".format}
    return environment


def _pieces(formula: str) -> list[str]:
    return [formula] if len(formula) <= _SHORT_FORMULA else _BREAK.split(formula)


@lru_cache(maxsize=1024)
def _mathml(formula: str, displayed: bool = False) -> Markup:
    """The formula as several elements, since a browser can break a line between them but never inside one."""
    pieces: list[str] = []
    for piece in _pieces(formula):
        latex = to_latex(piece)
        if pieces and piece[0] in "+−" and piece[1:2] == " ":
            latex = r"\hspace{0em}" + latex  # so that the sign is spaced as one between two terms
        mathml = convert(latex).replace(' xmlns="http://www.w3.org/1998/Math/MathML"', "")  # a page names no address
        pieces.append(mathml.replace('display="inline"', 'displaystyle="true"') if displayed else mathml)
    # A formula holds a user's text only in its names, which is why the rest may pass unescaped.
    return Markup(with_names("<wbr>".join(pieces), lambda name: str(escape(name))))


def _characters(block: Matrix | Table) -> int:
    """About how many characters wide the block must be, from which the page picks a size of type that fits."""
    if isinstance(block, Matrix):
        return 6 + sum(2 + max(len(cell) + 2 * ("e" in cell) for cell in column) for column in zip(*block.cells))
    widths = [[_longest_word(cell) for cell in row] for row in [block.headings, *block.rows]]
    return sum(2 + max(column) for column in zip(*widths))


def _longest_word(cell: Text) -> int:
    words = [word for span in cell for word in (_pieces(span) if isinstance(span, Math) else span.split())]
    return min(max((len(with_names(word)) for word in words), default=0), _LONG_WORD)
