"""The `svmqp` command. Each subcommand is a module with a `run`, loaded once the arguments are understood."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from .codes import Exit, Reply
from .interrupt import interruptible
from .options import parser
from .terminal import complain, output_to_stderr, prepare_streams


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the process's own, and return its exit code."""
    owns_process = argv is None
    if owns_process:
        gc.set_threshold(1_000_000)  # most objects come from imports, and scanning them slows a short run
    prepare_streams()
    try:
        with interruptible():
            code = _run(argv, owns_process)
            sys.stdout.flush()
        return int(code)
    except MemoryError:
        complain("error: There is not enough memory. Use fewer rows, or a PSD kernel with --solver smo.")
    except KeyboardInterrupt:
        complain("interrupted.")
        if owns_process:  # a usual exit would wait for any solver that still runs on another thread
            os._exit(Exit.INTERRUPTED)
        return Exit.INTERRUPTED.value
    except OSError as error:  # reading and writing files raise InputError, so this is standard output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail again
        if isinstance(error, BrokenPipeError):
            return Exit.BROKEN_PIPE.value
        complain(f"error: {error}.")
    finally:
        if owns_process:
            gc.freeze()  # spares the last scan, at exit
    return Exit.BAD_INPUT.value


def _run(argv: Sequence[str] | None, owns_process: bool) -> int:
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    # These load numpy, which --help does not need.
    from ..support.errors import NotCertifiedWarning, SvmqpError
    from .guard import check_outputs
    from .output import error_text, print_json

    try:
        check_outputs(args)
        with (
            output_to_stderr() if args.json else nullcontext(),
            warnings.catch_warnings(action="ignore", category=NotCertifiedWarning),  # the verdict says so
        ):
            warnings.showwarning = _show_warning
            reply: Reply = import_module(f".{args.command}", __name__).run(args)
    except SvmqpError as error:
        complain(f"error: {error_text(error)}")
        return Exit.BAD_INPUT
    if args.json:
        print_json(reply.record)
        if owns_process:  # a solver may print once more as it is unloaded
            os.dup2(2, 1)
    return reply.code


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    complain(f"warning: {message}")
