"""Letting the clean-up after Ctrl-C finish, when the key is pressed again."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from types import FrameType

_PATIENCE_SECONDS = 5


@contextlib.contextmanager
def one_interrupt() -> Iterator[None]:
    """Repeats are ignored for a few seconds, also after the block, since the command is then on its way out."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    first: float | None = None

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal first
        if first is None or time.monotonic() > first + _PATIENCE_SECONDS:
            first = first or time.monotonic()
            handler(number, frame)

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if first is None and signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, handler)
