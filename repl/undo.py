"""Takes back inputs, latest first."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, NamedTuple

from ..dsl.workspace import Declared, Snapshot, Workspace
from ..engine.model.model import Edge

MAX_STEPS: Final = 100
MAX_LOGS: Final = 3
"""Logs can be large, so no more of them than this are kept alive for the sake of undoing."""


class _Step(NamedTuple):
    """The workspace before an input. Most inputs only add edges, and then a count is all that it keeps of them."""

    text: str
    declared: Declared
    edges: tuple[Edge, ...] | int


class UndoStack:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._steps: deque[_Step] = deque(maxlen=MAX_STEPS)

    @contextmanager
    def recording(self, text: str) -> Iterator[None]:
        """Remember what the block changes, even if it then fails."""
        before = self.workspace.snapshot()
        try:
            yield
        finally:
            after = self.workspace.snapshot()
            count = len(before.edges)
            only_added = after.edges[:count] == before.edges
            if not (only_added and len(after.edges) == count and after.declared is before.declared):
                self._steps.append(_Step(text, before.declared, count if only_added else before.edges))
            while len({id(step.declared.logs) for step in self._steps if step.declared.logs is not None}) > MAX_LOGS:
                self._steps.popleft()

    def undo(self) -> str | None:
        """Take back the last input that changed something, and return its text."""
        if not self._steps:
            return None
        text, declared, edges = self._steps[-1]
        kept = self.workspace.snapshot().edges[:edges] if isinstance(edges, int) else edges
        self.workspace.restore(Snapshot(declared, kept))
        self._steps.pop()
        self.workspace.journal.ran(f"`undo` took back the input that began: {text.strip().splitlines()[0]}")
        return text
