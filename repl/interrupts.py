"""Ctrl-C that a session survives."""

import signal
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Final

from ..dsl.guards import is_importing

_RETRY_SECONDS: Final = 0.01


@contextmanager
def sparing_imports() -> Iterator[None]:
    """Ctrl-C waits for a running import to end."""
    retries: list[threading.Timer] = []

    def interrupt(_: int, frame: FrameType | None) -> None:
        if not is_importing(frame):
            raise KeyboardInterrupt
        retries.append(retry := threading.Timer(_RETRY_SECONDS, interrupt_main))
        retry.start()

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for retry in retries:
            retry.cancel()
