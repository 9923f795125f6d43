"""`load`, `terminal` and `censored`."""

from dataclasses import field

from .base import PYTHON_ONLY, Result


class Loaded(Result):
    episodes: int
    """With weights that are counts, their sum."""
    rows: int
    """All that were read."""
    left_out: dict[str, int]
    """The rows in no episode, by reason: `origin`, `from`, `keep`, `weight` (0) and `blank` (after the end)."""
    episodes_left_out: dict[str, int]
    """By the same reasons."""
    steps: int
    """The length of the longest episode."""
    step_length: float | None
    step_unit: str | None
    """A step in the logs' own time: so many days, say, or so much of a column of numbers, which is then named."""
    columns: dict[str, str]
    """The column that was read for each variable."""
    roles: dict[str, str]
    """The columns that were read as `id`, `time`, `duration`, `begin`, `end`, `weight` and `cluster`."""
    added: tuple[str, ...]
    """The variables that `all` made of columns."""
    digests: dict[str, str] = field(default_factory=dict, compare=False, repr=False, metadata=PYTHON_ONLY)
    """The SHA-256 of each file, or of the cells that were read from a frame."""
