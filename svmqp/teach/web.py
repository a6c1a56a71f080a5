"""Renders templates as HTML, with everything escaped and the mathematics as MathML."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup

from ..support.display import NO_MATHJAX
from .document import Math
from .latex import displayed
from .notation import to_latex


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    loader = PackageLoader("svmqp.teach")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["no_mathjax"] = NO_MATHJAX
    environment.tests["math"] = lambda span: isinstance(span, Math)
    environment.filters["kind"] = lambda block: type(block).__name__
    # Formulas never hold a user's text, which is why they alone may pass unescaped.
    environment.filters["inline"] = lambda formula: _mathml(to_latex(formula), "inline")
    environment.filters["line"] = lambda formula: _mathml(to_latex(formula), "block")
    environment.filters["matrix"] = lambda block: _mathml(displayed(block), "block")
    return environment


def _mathml(latex: str, display: str) -> Markup:
    """Without the namespace, which HTML does not need, so that a report names no address at all."""
    return Markup(convert(latex, display=display).replace(' xmlns="http://www.w3.org/1998/Math/MathML"', ""))
