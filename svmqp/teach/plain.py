"""Renders a derivation as terminal text and as Markdown."""

import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from unicodedata import combining, east_asian_width

from .document import Block, Formulas, Heading, Math, Matrix, Paragraph, Table, Text
from .latex import displayed
from .notation import to_ascii, to_latex, with_names

_WIDTH = 88
_GLUE = "\0"  # stands for the spaces of a formula while a paragraph is wrapped; `prose` lets no label hold one


def stdout_encoding() -> str:
    return getattr(sys.stdout, "encoding", None) or "utf-8"


def printable(text: str) -> str:
    """The text if standard output can encode it, and otherwise with its mathematics spelled in ASCII."""
    encoding = stdout_encoding()
    return text if _escaped(text, encoding) == text else _escaped(to_ascii(text), encoding)


def as_text(title: str, blocks: Sequence[Block], encoding: str) -> str:
    """Text that the encoding can hold. If it lacks a symbol, all the mathematics is spelled in ASCII."""
    text = _page(title, blocks, with_names)
    if _escaped(text, encoding) == text:
        return text
    return _page(title, blocks, lambda span: _escaped(with_names(to_ascii(span)), encoding))


def _escaped(text: str, encoding: str) -> str:
    """An escape, unlike a question mark, keeps two labels apart."""
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _page(title: str, blocks: Sequence[Block], spell: Callable[[str], str]) -> str:
    title = spell(title)
    return "\n\n".join([f"{title}\n{'=' * min(_width(title), _WIDTH)}", *(_text(block, spell) for block in blocks)])


def _text(block: Block, spell: Callable[[str], str]) -> str:
    """`spell` comes before the layout, since it changes widths."""
    match block:
        case Heading(title):
            return f"{spell(title)}\n{'-' * _width(spell(title))}"
        case Paragraph(text):
            words = "".join(spell(span).replace(" ", _GLUE) if isinstance(span, Math) else spell(span) for span in text)
            return textwrap.fill(words, _WIDTH, break_long_words=False, break_on_hyphens=False).replace(_GLUE, " ")
        case Formulas(given):
            spelled = [(spell(lead), spell(formula)) for lead, formula in given]
            lines = _aligned(spelled) if any(lead for lead, _ in given) else [formula for _, formula in spelled]
        case Matrix(name, cells):
            rows, name = _aligned([list(map(spell, row)) for row in cells], right=True), spell(name)
            leads = [f"{name} =" if at == (len(rows) - 1) // 2 else "" for at in range(len(rows))]
            lines = [f"{lead:{len(name) + 2}} [ {row} ]" for lead, row in zip(leads, rows)]
        case Table(headings, cells):
            head, *body = _aligned([["".join(map(spell, cell)) for cell in row] for row in [headings, *cells]])
            lines = [head, "-" * max(_width(line.rstrip()) for line in [head, *body]), *body]
    return "\n".join(f"    {line}".rstrip() for line in lines)


def _width(text: str) -> int:
    """Terminal columns, of which a Chinese character takes two."""
    return sum(0 if combining(char) else 1 + (east_asian_width(char) in "WF") for char in text)


def _aligned(rows: Sequence[Sequence[str]], right: bool = False) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*rows)]
    padded = ([(" " * (width - _width(cell)), cell) for cell, width in zip(row, widths)] for row in rows)
    return ["  ".join(gap + cell if right else cell + gap for gap, cell in row) for row in padded]


def as_markdown(title: str, blocks: Sequence[Block]) -> str:
    return with_names("\n\n".join([f"# {_inline([title])}", *map(_markdown, blocks)]), _inside_mathematics) + "\n"


def _inside_mathematics(name: str) -> str:
    """A name within \\text{}, with no character that Markdown or TeX would act on."""
    return re.sub(r"[^\w .,()+=/-]|_", lambda m: f'}}\\char"{ord(m[0]):04X}\\text{{', name)


def _markdown(block: Block) -> str:
    match block:
        case Heading(title):
            return f"## {_inline([title])}"
        case Paragraph(text):
            return _inline(text)
        case Table(headings, rows):
            lines = [map(_inline, headings), ["---"] * len(headings), *(map(_inline, row) for row in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"$$\n{displayed(block)}\n$$"


def _inline(text: Text) -> str:
    return "".join(
        f"${to_latex(span)}$" if isinstance(span, Math) else re.sub(r"[\\`*_\[\]<>$|&#~^]", r"\\\g<0>", span)
        for span in text
    )
