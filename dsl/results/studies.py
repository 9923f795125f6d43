"""The result of `show balance`."""

from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING, Final

from .base import PYTHON_ONLY, Record, Result

if TYPE_CHECKING:
    from ...engine.arrays import Array

BALANCED: Final = 0.1
"""The customary limit for a standardised difference."""


class Imbalance(Record):
    """In standard deviations: the rows that follow a policy, less the population that they stand for."""

    policy: str
    group: dict[str, int | float | str] = field(default_factory=dict)
    step: int
    member: str
    """For text, one of its values: `sex == 'm'`."""
    before: float | None
    """None if no row follows the policy at this step."""
    after: float | None


class Balance(Result):
    rows: tuple[Imbalance, ...]
    largest_before: float | None
    largest_after: float | None
    """The greatest size of any row's."""
    state: tuple[str, ...]
    method: str
    episodes: int | float
    biased: bool
    limit: int = field(metadata=PYTHON_ONLY)
    """With more rows than this, the text gives each member only at its worst step."""
    weights: Callable[[], dict[str, "Array"]] = field(metadata=PYTHON_ONLY, repr=False, compare=False)
    """Gives the columns `policy`, `episode`, `step` and `weight`, with an entry for each logged decision."""
    path: str | None = None
    svg: str | None = field(default=None, metadata=PYTHON_ONLY, repr=False, compare=False)
