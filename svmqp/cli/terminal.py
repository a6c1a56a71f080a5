"""The standard streams: messages and progress on standard error, and standard output kept clean."""

import codecs
import ctypes
import io
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

    from ..solve import Progress

DELAY = 1.0
"""Seconds of work after which a progress bar appears."""

_SPELLED = {"−": "-", "≤": "<=", "≥": ">=", "·": "*", "‖": "||", "½": "1/2", "²": "^2", "Σ": "sum "}
_SPELLED |= {"α": "alpha", "ν": "nu", "ε": "epsilon", "γ": "gamma", "ξ": "xi", "ρ": "rho", "φ": "phi"}


def prepare_streams() -> None:
    """Characters that a stream cannot encode are spelled out or escaped, and a closed stream takes anything."""
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    codecs.register_error("svmqp", _spell)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="svmqp")


def _spell(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(_SPELLED.get(c, ascii(c)[1:-1]) for c in error.object[error.start : error.end]), error.end


def complain(message: str) -> None:
    print(f"svmqp: {message}", file=sys.stderr, flush=True)


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Whatever the block prints goes to standard error, also from compiled code and from child processes."""
    with ExitStack() as undo:
        _flush_output()
        with suppress(OSError):  # one of the two is closed
            original = os.dup(1)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, 1)
            os.dup2(2, 1)
        undo.callback(_flush_output)
        with redirect_stdout(sys.stderr):
            yield


def _flush_output() -> None:
    """Empty Python's buffer and the C library's, while the descriptor still leads where their text belongs."""
    sys.stdout.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)


class Meter:
    """The progress of `count` solves to a tolerance. Its methods may be called from any thread."""

    def __init__(self, bar: "tqdm", count: int, tol: float) -> None:
        self.bar, self.count, self.tol = bar, count, tol
        self._lock, self._worst = threading.Lock(), 0.0

    def round(self, progress: "Progress") -> None:
        """A solver's callback. One solve is measured by the digits of the violation that it has gained."""
        with self._lock:
            self._worst = max(self._worst, progress.violation if progress.violation < math.inf else 0.0)
            self.bar.set_postfix_str(f"violation {progress.violation:.1e}", refresh=False)
            if self.count > 1:
                step = float(progress.stage == "certificate" and progress.violation <= self.tol)
            elif math.inf > progress.violation and self._worst > self.tol:
                done = math.log(self._worst / max(progress.violation, self.tol)) / math.log(self._worst / self.tol)
                step = max(0.0, done - self.bar.n)
            else:
                step = 0.0
            self.bar.update(min(step, self.count - self.bar.n))


@contextmanager
def progress_bar(label: str, total: int) -> Iterator["tqdm | None"]:
    """A tqdm bar that appears on long work, or None where standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(desc=label, total=total, bar_format=layout, delay=DELAY, miniters=0, leave=False) as bar:
        yield bar


@contextmanager
def watching(label: str, count: int, tol: float) -> Iterator["Callable[[Progress], None] | None"]:
    """The `callback` that shows the progress of `count` solves, or None."""
    with progress_bar(label, count) as bar:
        yield None if bar is None else Meter(bar, count, tol).round
