"""`load`, `terminal`, `censored` and `test`."""

from dataclasses import dataclass

from .base import Result


@dataclass(frozen=True, kw_only=True)
class Loaded(Result):
    episodes: int | float
    """With weights, their sum."""
    rows: int
    steps: int
    """The length of the longest episode."""
    columns: dict[str, str]
    """The column that was read for each variable."""
    roles: dict[str, str]
    """The columns that were read as `id`, `time` and `weight`."""
