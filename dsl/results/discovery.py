"""`discover`."""

from .base import Record, Result


class EdgeEvidence(Record):
    edge: str
    basis: str
    """`"logs"`; `"declared"`; or `"order"`, if it is there only to say that an outcome follows the decision."""
    p: float | None
    """Given the other parents, and adjusted for the number of candidates. None if it was not tested."""
    share: float | None
    """Of the variation that the other parents leave, how much it explains."""


class Discovery(Result):
    edges: tuple[tuple[str, str, str, int], ...]
    """Each as its source, arrow, target and lag."""
    evidence: tuple[EdgeEvidence, ...]
    """In the order of `edges`."""
    statements: tuple[str, ...]
    """The graph, ready to paste."""
    depth: int
    """The largest lag that was tried."""
    memory_ends: bool
    lasting: dict[str, str]
    """For each variable whose memory does not end, an old step that shows it."""
    suspects: tuple[str, ...]
    """What may be a cause of the action and of an outcome, on evidence too faint for an edge."""
    before: tuple[str, ...]
    after: tuple[str, ...]
    """The variables that were taken to precede the decision, and to follow it."""
    episodes: int
