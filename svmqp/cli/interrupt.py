"""Ctrl-C, whatever becomes of its KeyboardInterrupt on the way up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interruptible() -> Iterator[None]:
    """If Ctrl-C is pressed during the block, the block ends in a KeyboardInterrupt.

    Libraries turn the exception into others: an ImportError while they load, a SystemError in compiled code.
    In a finaliser or a C callback, Python prints it and carries on, so there it is raised again a moment later.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed, retries, report_unraisable = threading.Event(), list[threading.Timer](), sys.unraisablehook

    def on_signal(number: int, frame: FrameType | None) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def on_unraisable(event: "sys.UnraisableHookArgs") -> None:
        if not isinstance(event.exc_value, KeyboardInterrupt):
            report_unraisable(event)
            return
        retries.append(threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]))
        retries[-1].start()

    signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_unraisable
    try:
        yield
    finally:
        for retry in retries:
            retry.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report_unraisable
        if pressed.is_set():
            raise KeyboardInterrupt
