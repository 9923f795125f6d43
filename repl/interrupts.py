"""Ctrl-C that a session survives."""

import signal
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType
from typing import Final

_RETRY_SECONDS: Final = 0.01


@contextmanager
def sparing_imports() -> Iterator[None]:
    """Ctrl-C waits for a running import to end. Libraries load on first use, and half a numpy never loads again."""
    retries: list[threading.Timer] = []

    def interrupt(_: int, frame: FrameType | None) -> None:
        if not any(caller.f_code.co_name == "_find_and_load" for caller, _ in walk_stack(frame)):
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
