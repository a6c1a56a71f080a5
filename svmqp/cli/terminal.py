"""Messages and progress on standard error."""

import codecs
import io
import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DELAY = 1.0
"""Seconds of work after which a progress bar appears."""

_SPELLED = {"−": "-", "≤": "<=", "≥": ">=", "·": "*", "‖": "||", "½": "1/2", "²": "^2", "Σ": "sum "}
_SPELLED |= {"α": "alpha", "ν": "nu", "ε": "epsilon", "γ": "gamma", "ξ": "xi", "ρ": "rho", "φ": "phi"}
_AS_OPTIONS = {
    "class_weight='balanced'": "--class-weight balanced",
    "Use a finite C, as in c_svc(X, y, kernel, C=1)": "Use a finite C, such as -C 1",
    "For unlabelled data use one_class": "For unlabelled data use --task one-class",
    "Use one_class,": "Use --formulation one-class,",
    ", or declare yours so with psd=True": ", such as rbf",
}


def prepare_streams() -> None:
    """Characters that a stream cannot encode are spelled out or escaped, and a closed stream takes anything."""
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    codecs.register_error("svmqp", _spell)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="svmqp")


def _spell(error: Any) -> tuple[str, int]:
    return "".join(_SPELLED.get(c, ascii(c)[1:-1]) for c in error.object[error.start : error.end]), error.end


def complain(message: str) -> None:
    """Print to standard error, with the library's ways out in the command line's terms."""
    for python, option in _AS_OPTIONS.items():
        message = message.replace(python, option)
    print(f"svmqp: {message}", file=sys.stderr)


class Meter:
    """The progress of `count` solves to a tolerance. Its methods may be called from any thread."""

    def __init__(self, bar: Any, count: int, tol: float) -> None:
        self.bar, self.count, self.tol = bar, count, tol
        self._lock, self._worst = threading.Lock(), 0.0

    def round(self, progress: Any) -> None:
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
def progress_bar(label: str, total: int) -> Iterator[Any]:
    """A tqdm bar that appears on long work, or None where standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(desc=label, total=total, bar_format=layout, delay=DELAY, miniters=0, leave=False) as bar:
        yield bar


@contextmanager
def watching(label: str, count: int, tol: float) -> Iterator[Any]:
    """The `callback` that shows the progress of `count` solves, or None."""
    with progress_bar(label, count) as bar:
        yield None if bar is None else Meter(bar, count, tol).round
