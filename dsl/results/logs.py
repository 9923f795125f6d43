"""`load`, `terminal` and `censored`."""

from .base import Result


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
    added: tuple[str, ...]
    """The variables that `all` made of columns."""
