"""`load`, `terminal`, `censored` and `test`."""

from .base import Record, Result


class Loaded(Result):
    episodes: int
    """With weights that are counts, their sum."""
    rows: int
    """All that were read."""
    left_out: dict[str, int]
    """The rows that are in no episode, by reason: `origin`, `from`, `weight` (it is 0) and `blank` (after the end)."""
    steps: int
    """The length of the longest episode."""
    columns: dict[str, str]
    """The column that was read for each variable."""
    roles: dict[str, str]
    """The columns that were read as `id`, `time`, `weight` and `cluster`."""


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
