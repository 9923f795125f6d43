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
from .results.simulation import Simulation
from .source import Span
from .syntax import Statement

if TYPE_CHECKING:
    from .workspace import Snapshot, Workspace

MAX_RESULTS: Final = 1_000
MAX_STATEMENTS: Final = 100_000

_OF_THE_MODEL: Final = frozenset({"find_repair", "graph", "positions", "template"})
"""The fields beyond plain data that a result needs to be shown."""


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
        if isinstance(result, Contents | Help):
            return
        kept = _light(result)
        if isinstance(result, Loaded | Simulation):
            workspace.declared = replace(workspace.declared, origin=kept)
        snapshot = workspace.snapshot()
        is_same_graph = self.entries and self.entries[-1].snapshot.edges == snapshot.edges
        edges = self.entries[-1].snapshot.edges if is_same_graph else snapshot.edges
        snapshot = replace(snapshot, declared=replace(snapshot.declared, logs=None), edges=edges)
        self.entries.append(Entry(statement, kept, snapshot))
        self.results += 1


def _light(value: Any) -> Any:
    """Without what only Python can read, such as influence values and logs, which grow with the episodes."""
    if isinstance(value, tuple) and value and isinstance(value[0], Record):
        return tuple(map(_light, value))
    if not isinstance(value, Record):
        return value
    changes = {}
    for field in fields(value):
        own = getattr(value, field.name)
        is_kept = field.metadata.get("json", True) or field.name in _OF_THE_MODEL or isinstance(own, str | int | dict)
        changes[field.name] = _light(own) if is_kept else None
    return replace(value, **changes)
