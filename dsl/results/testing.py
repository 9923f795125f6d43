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
    action: str | None
    """For a variable outside the state, an action. It is rejected only if it predicts this as well as `right`."""


class GraphTest(Result):
    p: float
    rejected: bool
    episodes: int
    """The number that the test read."""
    tests: tuple[Independence, ...]
    """The most contradicted first."""
    untested: int
    """The independencies on which the logs hold no evidence either way."""
    variables: tuple[str, ...]
    """Those that were tried as the earlier end."""
    depth: int
    """The largest lag that was tried."""
    weakest: float | None
    """About the least partial correlation that a typical one of the tests would find four times in five."""


class StateTest(GraphTest):
    forgotten: str | None
    """If the state is rejected, the forgotten or left-out variable with the strongest evidence."""
