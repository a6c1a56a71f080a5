"""Writes a file whole or not at all."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

_ACCESS_LIST = "system.posix_acl_access"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path`, with its permissions, once the block ends without an error."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device such as /dev/stdout must not be replaced
            with open(path, "wb") as file:
                yield file
            return
        old = target.stat() if target.exists() else None
        # Until it has the old file's group, the new one is its owner's alone. A first file follows the umask.
        mode = 0o666 if old is None else old.st_mode & 0o600
        with open(temporary, "xb", opener=partial(os.open, mode=mode)) as file:
            if old is not None:
                _copy_access(target, old, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_access(source: Path, old: os.stat_result, new: Path) -> None:
    """Give the new file the old one's owner, group, access list and mode, or less where that is not allowed."""
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    if hasattr(os, "setxattr"):
        with suppress(OSError):
            os.removexattr(new, _ACCESS_LIST)  # inherited from the folder
    if new.stat().st_gid != old.st_gid:
        mode &= ~stat.S_IRWXG  # those rights were meant for another group
    elif hasattr(os, "setxattr"):
        with suppress(OSError):
            os.setxattr(new, _ACCESS_LIST, os.getxattr(source, _ACCESS_LIST))
    with suppress(OSError):  # some file systems have no modes
        new.chmod(mode)
