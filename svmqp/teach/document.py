"""A derivation as a few kinds of block, written once and rendered in several formats."""

from collections.abc import Sequence
from dataclasses import dataclass

from .notation import one_line


class Math(str):
    """Mathematics as a terminal shows it, such as "½‖w‖² + C Σᵢ ξᵢ". Any other string shows as typed."""


Text = Sequence[str]


def prose(template: str, *typed: object) -> Text:
    """Words with mathematics between dollar signs. Each @ takes the next of `typed`, which is never parsed."""
    values = iter(typed)
    spans: list[str] = []
    for place, part in enumerate(template.split("$")):
        if place % 2:
            spans.append(Math(part))
        else:
            first, *others = part.split("@")
            spans.append(first + "".join(one_line(next(values)) + other for other in others))
    return [span for span in spans if span]


@dataclass(frozen=True)
class Heading:
    title: str


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Formulas:
    """Displayed lines, each a lead such as "subject to" (or nothing) and a formula."""

    lines: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Matrix:
    name: str
    cells: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Table:
    headings: Sequence[Text]
    rows: Sequence[Sequence[Text]]


Block = Heading | Paragraph | Formulas | Matrix | Table


def when(condition: object, words: str) -> str:
    """The words if the condition holds, and otherwise nothing."""
    return words if condition else ""


def say(template: str, *typed: object) -> Paragraph:
    """A paragraph of `prose`."""
    return Paragraph(prose(template, *typed))


def show(*formulas: str) -> Formulas:
    """Displayed lines without leads."""
    return Formulas([("", formula) for formula in formulas])


def programme(cost: Sequence[str], constraints: Sequence[str]) -> Formulas:
    """A minimisation whose objective may take several lines."""
    lines = [("" if at else "minimise", line) for at, line in enumerate(cost)]
    return Formulas(lines + [("" if at else "subject to", line) for at, line in enumerate(constraints)])


def columns(named: Sequence[tuple[Text, Sequence[Text]]]) -> Table:
    """A table from each column's heading and cells."""
    headings, cells = zip(*named)
    return Table(headings, list(zip(*cells)))
