"""Saves α during a long solve, so that a rerun resumes from it."""

import zipfile
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from time import monotonic

import numpy as np

from ..problem.formulation import Formulation
from ..support.errors import InputError
from ..support.files import replacing
from .fingerprint import fingerprint

SHORTEST_INTERVAL = 1.0
"""Seconds between two writes, at least. They also never take more than a fiftieth of the time."""


class Checkpoint:
    """An .npz file with `alpha`, and a `fingerprint` of the data, the kernel and the parameters."""

    def __init__(self, path: str | PathLike[str], form: Formulation) -> None:
        self.path, self.form, self.fingerprint = Path(path), form, fingerprint(form)
        self._due = 0.0

    def read(self) -> np.ndarray | None:
        """The saved β, or None if there is no file yet."""
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file) as saved:
                saved_from, alpha = str(saved["fingerprint"]), saved["alpha"]
        except (
            OSError,
            ValueError,
            KeyError,
            EOFError,
            TypeError,
            zipfile.BadZipFile,
            zlib.error,
            NotImplementedError,
        ):
            raise InputError(
                f"{self.path} is not an svmqp checkpoint, or is damaged; delete it, or name another file."
            ) from None
        if saved_from != self.fingerprint:
            raise InputError(
                f"The checkpoint {self.path} is from other data or parameters; delete it, or name another file."
            )
        if alpha.shape != (self.form.qp.size,) or alpha.dtype != float or not np.isfinite(alpha).all():
            raise InputError(f"The checkpoint {self.path} is damaged: its alpha does not fit; delete it to start anew.")
        if (bounds := self.form.bounds_on_f) is not None:
            mu = slice(self.form.n_alpha, self.form.levelled.size)
            alpha[mu] = bounds.netted(alpha[mu])
        return self.form.beta(alpha)

    def write(self, beta: np.ndarray) -> None:
        with replacing(self.path) as file:
            np.savez(file, alpha=self.form.variables(beta), fingerprint=self.fingerprint)

    def write_if_due(self, current: Callable[[], np.ndarray]) -> None:
        if (began := monotonic()) >= self._due:
            self.write(current())
            self._due = monotonic() + max(SHORTEST_INTERVAL, 50 * (monotonic() - began))
