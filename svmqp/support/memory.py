"""The memory at hand, and a quick refusal of work that cannot fit in it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .errors import InputError, Remedy

_ALWAYS_GRANTED = 1 << 25  # bytes; measuring the memory at hand would take longer than a fit that needs so little


class _Controller(NamedTuple):
    """Where one version of Linux's control groups reports memory."""

    folder: str
    limit: str
    usage: str
    file_cache: tuple[str, str]


_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CONTROLLERS = {  # by their name in the membership file, which for version 2 is empty
    "": _Controller("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _Controller(
        "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
}


def memory_at_hand() -> int:
    """The bytes that this process can still take, within the machine's memory, its container's and `ulimit -v`."""
    import psutil

    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            rooms.append(address_space - process.memory_info().vms)
        rooms.extend(_rooms_in_control_groups())
    return max(0, min(rooms))


def _rooms_in_control_groups() -> Iterator[int]:
    """What each limited group around this process has left. Cached files count as free, since they give way."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, name, path = line.split(":", 2)
        if (controller := _CONTROLLERS.get(name)) is None:
            continue
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:
            folder = _GROUPS / controller.folder / group
            with suppress(OSError, ValueError):  # the group is hidden from a container, or its limit is "max"
                room = int((folder / controller.limit).read_text()) - int((folder / controller.usage).read_text())
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                yield room + sum(int(statistics.get(key, 0)) for key in controller.file_cache)


def require_memory(size: float, what: str, remedy: str | Remedy) -> None:
    """Refuse work that is about to allocate `size` more bytes than it holds, if they are not at hand.

    `what` is the subject of the message, such as "The PSD projection", and `remedy` a whole sentence.
    """
    if size > _ALWAYS_GRANTED and size > (at_hand := memory_at_hand()):
        cause = f"{what} needs about {_in_words(size)} of memory, and {_in_words(at_hand)} is at hand."
        raise refusal(cause, remedy)


def refusal(cause: str, remedy: str | Remedy) -> InputError:
    """The error for work that is too large."""
    return InputError(cause, remedy) if isinstance(remedy, Remedy) else InputError(f"{cause} {remedy}")


def affordable(size: float, share: float = 0.5) -> int:
    """`size` bytes for something optional, such as a cache, cut down to a `share` of the memory at hand."""
    return int(size if size <= _ALWAYS_GRANTED else min(size, share * memory_at_hand()))


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
