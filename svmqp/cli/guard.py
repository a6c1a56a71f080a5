"""Checks the paths to be written before any long work, so that neither the work nor an input is lost."""

import os
from argparse import Namespace

from ..support.errors import InputError

_INPUTS = ("model", "data", "test")
_OUTPUTS = ("save", "residuals", "report", "checkpoint", "output")


def check_outputs(args: Namespace) -> None:
    given = {name: path for name in _INPUTS + _OUTPUTS if (path := getattr(args, name, None)) is not None}
    taken = {f"the input {path}": path for name, path in given.items() if name in _INPUTS and os.path.exists(path)}
    for name in _OUTPUTS:
        if (path := given.get(name)) is None:
            continue
        option = "" if args.command == "export" else f"--{name} "  # export's output is an operand
        for owner, other in taken.items():
            if _same(path, other):
                raise InputError(f"{option}{path} would overwrite {owner}. Name another file.")
        if fault := _fault(path):
            raise InputError(
                f"{option}{path!r} cannot be written: {fault}. Name a file in a folder that you can write to."
            )
        taken[f"the file of --{name}"] = path


def _same(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _fault(path: str) -> str | None:
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if os.path.isdir(target) or not os.path.basename(path):
        return "it names a folder"
    if not os.path.isdir(folder):
        return f"there is no folder {folder}"
    try:
        os.stat(path)
    except FileNotFoundError:
        pass
    except OSError as error:
        return str(error.strerror).lower()
    else:
        if not os.access(path, os.W_OK):
            return "it is read-only"
        if not os.path.isfile(path):  # a device is written in place
            return None
    return None if os.access(folder, os.W_OK | os.X_OK) else "its folder is read-only"
