"""What a function reads from outside itself: its globals, builtins, closure and the attributes of our modules."""

import builtins
import dis
from collections.abc import Callable, Iterator
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

PACKAGE = __name__.partition(".")[0]


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def rebound(function: Any, meaning: Callable[[object], object]) -> Any:
    """A copy of a function that sees `meaning(value)` in place of each value that it reads, in a fixed order."""
    names, attributes = _names(function.__code__)

    def translated(value: object) -> object:
        if not (isinstance(value, ModuleType) and value.__name__.partition(".")[0] == PACKAGE):
            return meaning(value)
        module = ModuleType(value.__name__)
        vars(module).update({name: translated(vars(value)[name]) for name in attributes if name in vars(value)})
        return module

    visible = vars(builtins) | function.__globals__
    scope = {name: translated(visible[name]) for name in names if name in visible}
    scope |= {"__name__": function.__module__, "__builtins__": builtins}
    closure = tuple(CellType(translated(cell.cell_contents)) for cell in function.__closure__ or ())
    defaults = tuple(map(translated, function.__defaults__ or ()))
    return FunctionType(function.__code__, scope, function.__name__, defaults or None, closure or None)


@cache
def _names(code: CodeType) -> tuple[list[str], list[str]]:
    """The global names and the attribute names that the code loads."""
    instructions = [each for inner in code_objects(code) for each in dis.get_instructions(inner)]
    return (
        sorted({each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}),
        sorted({each.argval for each in instructions if each.opname in ("LOAD_ATTR", "LOAD_METHOD")}),
    )
