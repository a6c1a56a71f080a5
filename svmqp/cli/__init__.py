"""The `svmqp` command. Each subcommand is a module with a `run`, loaded once the arguments are understood."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..support.errors import NotCertifiedWarning, SvmqpError
from .codes import Exit
from .guard import check_outputs
from .options import parser
from .terminal import complain, prepare_streams


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the process's own, and return its exit code."""
    if argv is None:
        gc.set_threshold(1_000_000)  # most objects come from imports, and scanning them slows a short run
    prepare_streams()
    try:
        code = _run(argv)
        sys.stdout.flush()
        return int(code)
    except SvmqpError as error:
        complain(f"error: {error}")
    except MemoryError:
        complain("error: There is not enough memory. Use fewer rows, or a PSD kernel with --solver smo.")
    except KeyboardInterrupt:
        complain("interrupted.")
        return Exit.INTERRUPTED.value
    except OSError as error:  # reading and writing files raise InputError, so this is standard output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail again
        if isinstance(error, BrokenPipeError):
            return Exit.BROKEN_PIPE.value
        complain(f"error: {error}.")
    finally:
        if argv is None:
            gc.freeze()  # spares the last scan, at exit
    return Exit.BAD_INPUT.value


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    check_outputs(args)
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):  # the verdict says so
        warnings.showwarning = _show_warning
        return import_module(f".{args.command}", __name__).run(args)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    complain(f"warning: {message}")
