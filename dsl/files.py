"""The one way in which statements reach the file system."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..engine.errors import Error
from .text.source import Span


class Files:
    def __init__(self, allowed: bool) -> None:
        self.allowed = allowed

    def path(self, text: str | Path, statement: Span | None = None) -> Path:
        """Where a statement's path points: relative to its script, or else to the working directory."""
        if not self.allowed:
            raise Error("this session may not use files", statement, "put the model in the script itself")
        if "\0" in str(text):
            raise Error("a path cannot hold a NUL character", statement)
        script = statement.source.path if statement else None
        return (script.parent if script else Path()) / text


def require_writable(path: Path) -> None:
    """For a statement that has long work to do before it writes."""
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise Error(f"cannot write {path}: it is a folder")
    if not folder.is_dir():
        raise Error(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK):
        raise Error(f"cannot write {path}: its folder is read-only")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path with the same suffix. It takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))  # A link keeps pointing at the file.
    scratch = target.parent / f".{os.urandom(4).hex()}{path.suffix}"
    with _unwinding_on_signals():
        try:
            scratch.touch(exist_ok=False)
            with suppress(FileNotFoundError):
                scratch.chmod(target.stat().st_mode)
            yield scratch
            scratch.replace(target)
        except OSError as error:
            raise Error(f"cannot write {path}: {error.strerror or error}") from None
        finally:
            with suppress(OSError):
                scratch.unlink()


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP still end the process, but only once the block has removed its temporary files.

    A signal that the host program handles or ignores is left alone.
    """
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one must not cut the cleaning short.
            raise SystemExit(128 + number)

    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    in_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in endings if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
