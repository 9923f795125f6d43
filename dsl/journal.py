"""What a session has run and found, for `report`. It keeps no logs alive, and does not grow for ever."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from ..engine.errors import Error
from .results.base import Record, Result
from .results.help import Contents, Help
from .results.logs import Loaded
from .results.reports import Reported
from .results.simulation import Simulation
from .syntax import Statement
from .text.source import Span

if TYPE_CHECKING:
    from .workspace import Snapshot, Workspace

MAX_RESULTS: Final = 1_000
MAX_STATEMENTS: Final = 100_000


class Entry(NamedTuple):
    statement: Statement
    result: Result
    snapshot: "Snapshot"
    """The workspace just after the statement, without the logs themselves."""


class Journal:
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque(maxlen=MAX_RESULTS)
        self.script: deque[Span | Statement | str] = deque(maxlen=MAX_STATEMENTS)
        """The text that ran; a statement that Python made and that has none; or a remark on what no statement did."""
        self.results = self.statements = 0
        """All that came, kept or not."""

    def ran(self, item: Span | Statement | str) -> None:
        self.script.append(item)
        self.statements += 1

    @contextmanager
    def including(self, statement: Span) -> Iterator[None]:
        self.ran(statement)
        try:
            yield
        except Error:
            self.ran("that `include` failed, and all that it declared was taken back")
            raise

    def found(self, statement: Statement, result: Result, workspace: "Workspace") -> None:
        if isinstance(result, Contents | Help | Reported):
            return
        kept = _light(result)
        if isinstance(result, Loaded | Simulation):
            workspace.declared = replace(workspace.declared, origin=kept)
        snapshot = workspace.snapshot()
        if snapshot.declared.logs is not None:
            snapshot = replace(snapshot, declared=replace(snapshot.declared, logs=None))
        self.entries.append(Entry(statement, kept, snapshot))
        self.results += 1


def _light(value: Any) -> Any:
    """Without influence values, logs and weights, which grow with the episodes."""
    if isinstance(value, tuple) and value and isinstance(value[0], Record):
        return tuple(map(_light, value))
    if not isinstance(value, Record):
        return value
    parts = {field.name: getattr(value, field.name) for field in fields(value) if field.name != "find_repair"}
    lighter = {name: None if _holds_rows(part) else _light(part) for name, part in parts.items() if part is not None}
    changed = {name: part for name, part in lighter.items() if part is not parts[name]}
    return replace(value, **changed) if changed else value


def _holds_rows(part: object) -> bool:
    """An array, logs, or a function that may close over them. The search for a repair holds only the graph."""
    return bool(getattr(part, "ndim", 0)) or hasattr(part, "blocks") or callable(part)
