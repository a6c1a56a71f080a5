"""What the text after an option means."""

import json
import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

Value = TypeVar("Value")


def number(text: str) -> float:
    """A decimal, `inf`, or a fraction such as 1/13."""
    top, slash, bottom = text.partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if not math.isnan(value := float(top) / (float(bottom) if slash else 1)):
            return value
    raise ArgumentTypeError(f"{text!r} is not a number; write it like 0.5, 1e-3 or 1/13")


def gamma(text: str) -> float | str:
    if text in ("scale", "auto"):
        return text
    try:
        return number(text)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, or give scale or auto") from None


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def folds(text: str) -> int | str:
    if text.lower() == "loo":
        return "loo"
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a number of folds nor loo")
    return int(text)


def word(text: str) -> str:
    """A name, in the spelling of the help."""
    text = text.lower().replace("_", "-")
    return {"polynomial": "poly", "gaussian": "rbf"}.get(text, text)


def several(kind: Callable[[str], Value]) -> Callable[[str], list[Value]]:
    """A list with commas."""
    return lambda text: [kind(part.strip()) for part in text.split(",")]


def class_weight(text: str) -> str | tuple[str, float]:
    if text == "balanced":
        return text
    label, equals, weight = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is neither balanced nor LABEL=WEIGHT")
    return label, number(weight)


def solver_option(text: str) -> tuple[str, object]:
    """NAME=VALUE, where a number, true or false is read as such."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, json.loads(value.lower() if value.lower() in ("true", "false") else value)
    except ValueError:
        return name, value
