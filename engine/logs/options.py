"""What `load` is told about a table."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..errors import Place
from ..model.expressions import Expression
from ..model.terms import Term

ColumnRole = Literal["id", "time", "order", "duration", "begin", "end", "weight", "sampling", "cluster", "text", "skip"]


@dataclass(frozen=True)
class Column:
    name: str
    place: Place | None = field(default=None, compare=False)


class Hint(NamedTuple):
    """What the user says of one column: its role, or the variable that it holds."""

    holds: ColumnRole | Term
    column: Column


@dataclass(frozen=True)
class Every:
    """The length of a step."""

    length: int | float
    unit: str | None = None
    """In the singular. None is the unit of the column's own numbers."""

    def __str__(self) -> str:
        return f"{self.length} {self.unit}{'s' * (self.length != 1)}" if self.unit else str(self.length)


@dataclass(frozen=True)
class LoadOptions:
    hints: tuple[Hint, ...] = ()
    carry: tuple[Term, ...] = ()
    all: bool = False
    """Whether each column that has no other job becomes a variable."""
    split: Expression | None = None
    """An episode ends at each row where this holds."""
    split_at_gaps: bool = False
    from_: Expression | None = None
    """An episode starts at its first row where this holds."""
    from_each: Expression | None = None
    """An episode starts at every row where this holds."""
    keep: Expression | None = None
    """What an episode's first row must meet."""
    every: Every | None = None
    origin: str | None = None
    """The time of step 1, spelt like a cell."""
    format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    @property
    def start(self) -> Expression | None:
        return self.from_ or self.from_each
