"""`discover` and `compare states`."""

from .base import Record, Result
from .learning import Figure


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
    summaries: tuple[str, ...]
    """The `define` of each summary that was found to stand for a long past."""
    depth: int
    """The largest lag that was tried."""
    memory_ends: bool
    lasting: dict[str, str]
    """For each variable whose memory does not end, an old step that shows it."""
    suspects: tuple[str, ...]
    """What may be a cause of the action and of an outcome, on evidence too faint for an edge."""
    weakest: float
    """About the least partial correlation, at a short lag, that would get an edge four times in five."""
    relevant: tuple[str, ...]
    """The action, what the reward reads, and the variables that lead to those."""
    before: tuple[str, ...]
    after: tuple[str, ...]
    """The variables that were taken to precede the decision, and to follow it."""
    episodes: int


class StateWorth(Figure):
    """The held-out value of the best policy that reads a state."""

    state: str
    members: tuple[str, ...]
    difference: Figure | None
    """From the first state's, on the same episodes."""
    shortfall: Figure | None
    """How far it lies below the best state's. None for that one."""


class StateComparison(Result):
    rows: tuple[StateWorth, ...]
    enough: str | None
    """The first state that is not shown to fall short of the best. None if no value could be estimated."""
    horizon: int
    episodes: float | None
    """Each was held out once."""
