"""Turns running out of time or memory into an `Error`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread, get_ident
from time import monotonic
from traceback import walk_stack
from types import FrameType
from typing import Final

from ..engine.errors import Error, Place

_IMPORT_SECONDS: Final = 0.01
_REPEAT_SECONDS: Final = 1


class OutOfTime(BaseException):
    """Like Ctrl-C, it passes through code that catches `Exception`."""


FAULTS: Final = (OutOfTime, MemoryError, UnicodeEncodeError)


def as_error(fault: BaseException, place: Place | None = None) -> Error:
    if isinstance(fault, OutOfTime):
        return Error("this ran past the session's time limit", place, "ask for less, or raise `time_limit`")
    if isinstance(fault, UnicodeEncodeError):
        return Error(f"{fault.object[fault.start]!a} cannot be written as {fault.encoding}", place, "write plain text")
    return Error("there is not enough memory for this", place, "choose a shorter horizon, or fewer episodes")


class Guard:
    """Seconds that several blocks share. `None` is no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._left = seconds
        self.has_run_out = False

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            if self._left is None:
                yield
                return
            if self._left <= 0:
                raise OutOfTime
            start = monotonic()
            with _alarm(self._left):
                yield
            self._left -= monotonic() - start
        except FAULTS as fault:
            self.has_run_out = isinstance(fault, OutOfTime)
            raise as_error(fault) from None


def is_importing(frame: FrameType | None) -> bool:
    """Libraries load on first use, and half a numpy never loads again, so an import must not be interrupted."""
    return frame is not None and any(caller.f_code.co_name == "_find_and_load" for caller, _ in walk_stack(frame))


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime` in this thread, wherever it is. A signal would reach only the main thread."""
    import ctypes

    thread = get_ident()
    raise_there = ctypes.pythonapi.PyThreadState_SetAsyncExc
    is_over = Event()
    ringing = Lock()
    # A script may itself be run by a module that is being imported.
    spares_imports = not is_importing(sys._getframe())

    def watch() -> None:
        delay = seconds
        while not is_over.wait(delay):
            with ringing:
                if spares_imports and is_importing(sys._current_frames().get(thread)):
                    delay = _IMPORT_SECONDS
                elif not is_over.is_set():
                    raise_there(ctypes.c_ulong(thread), ctypes.py_object(OutOfTime))
                    delay = _REPEAT_SECONDS  # A finaliser may swallow it.

    try:
        Thread(target=watch, daemon=True).start()
        yield
    finally:
        try:
            is_over.set()
        finally:  # The alarm may have cut that short.
            with ringing:
                is_over.set()
