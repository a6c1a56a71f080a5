"""Machine code on disk. Whatever goes wrong here costs a compilation, and nothing else.

An entry is one file, `function.platform.version.signature.nbc`. Its name says all that the code depends on, so there is
no index to fall out of step when several processes write at once. A file appears whole or not at all, and begins with a
checksum, since damaged machine code could crash the process or compute something else.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..support.errors import InputError
from ..support.files import replacing

_HERE = Path(__file__).resolve()
_UNUSED_SECONDS = 30 * 24 * 3600  # after which an entry from before the last installation is taken to be abandoned


class Entry(NamedTuple):
    """The name of one compiled function. All fields but the first are digests."""

    function: str
    platform: str
    """The processor, the vector width and Python's version. One installation may serve several."""
    version: str
    """The function's code, all that it reads, and the compiler. A new version replaces the old."""
    signature: str

    @property
    def filename(self) -> str:
        return ".".join([*self, "nbc"])


def digest(*parts: object) -> str:
    """A short name for values whose `repr` is complete."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def folders() -> list[Path]:
    """Where entries are looked for. They are written to the first that allows it."""
    installation = f"svmqp-{digest(str(_HERE))}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, installation)]
    users = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return [_HERE.parent / "__pycache__", *([Path(users, installation)] if os.path.isabs(users) else [])]


def read(entry: Entry) -> bytes | None:
    """An entry's contents, or None if there is no sound copy."""
    for folder in folders():
        with suppress(OSError):
            stored = (folder / entry.filename).read_bytes()
            if stored[:32] == _checksum(entry, stored[32:]):
                return stored[32:]
    return None


def write(entry: Entry, contents: bytes) -> None:
    """Store an entry if any folder has room, and delete those that it replaces."""
    for folder in folders():
        with suppress(OSError, InputError):
            folder.mkdir(parents=True, exist_ok=True)
            _delete_outdated(folder, entry)
            with replacing(folder / entry.filename) as file:
                file.write(_checksum(entry, contents) + contents)
            return


def is_stocked() -> bool:
    """Whether anything has been compiled since svmqp was installed, so that machine code is probably at hand."""
    with suppress(OSError):
        installed = _HERE.stat().st_mtime
        return any(file.stat().st_mtime >= installed for folder in folders() for file in folder.glob("*.nbc"))
    return False


def _checksum(entry: Entry, contents: bytes) -> bytes:
    return hashlib.sha256(entry.filename.encode() + contents).digest()


def _delete_outdated(folder: Path, entry: Entry) -> None:
    abandoned = min(_HERE.stat().st_mtime, time.time() - _UNUSED_SECONDS)
    same_function = f"{entry.function}.{entry.platform}."
    for file in folder.glob("*.nbc"):
        replaced = file.name.startswith(same_function) and not file.name.startswith(same_function + entry.version)
        with suppress(OSError):
            if replaced or file.stat().st_mtime < abandoned:
                file.unlink()
