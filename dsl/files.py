"""The one way in which statements reach the file system."""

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
