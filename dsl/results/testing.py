"""`test`."""

from .base import Record, Result


class Independence(Record):
    left: str
    right: str
    given: tuple[str, ...]
    p: float
    """Adjusted for the number of independencies that were tested."""
    rejected: bool
    rows: int


class GraphTest(Result):
    p: float
    rejected: bool
    episodes: int
    """The number that the test read."""
    tests: tuple[Independence, ...]
    """The most contradicted first."""
    untested: int
    """The independencies on which the logs hold no evidence either way."""


class StateTest(GraphTest):
    forgotten: str | None
    """If the state is rejected, the forgotten variable with the strongest evidence."""
