"""The one way in which statements reach the file system."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..engine.errors import Error
from .source import Span


class Files:
    def __init__(self, allowed: bool) -> None:
        self.allowed = allowed

    def path(self, text: str | Path, statement: Span | None = None) -> Path:
        """Where a statement's path points: relative to its script, or else to the working directory."""
        if not self.allowed:
            raise Error("this session may not use files", statement, "put the model in the script itself")
        script = statement.source.path if statement else None
        return (script.parent if script else Path()) / text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path with the same suffix. It takes the place of `path` only if the block succeeds."""
    scratch = path.with_name(f".{path.stem}.{os.urandom(4).hex()}{path.suffix}")
    try:
        scratch.touch(exist_ok=False)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()
