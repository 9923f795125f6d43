"""What an attempt at identification comes to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import sympy

from ..criteria.checks import Finding
from ..errors import Error
from ..model.extent import Extent
from ..model.model import State
from ..walks.search import Budget, Exhausted
from . import nodes
from .deciding.diagram import WORK
from .deciding.tian import Hedge
from .formulas.printing import as_text
from .kernels.front_door import FrontDoor

Form = Literal["sum", "bellman", "recursion", "weights", "influence"]


@dataclass(frozen=True)
class Formula:
    by: str
    expr: sympy.Expr
    positivity: tuple[str, ...]
    scope: int | None
    """The horizon that it is for. None is every horizon."""
    complete: bool = True
    """False if every horizon was asked for, and it covers only those up to `scope`."""
    t: int | None = None
    """If the question has a `t` and the formula does not, the step that it is for. It is then for `scope` alone."""
    searched: int | None = None
    """If it is not complete, the horizon up to which there is no hedge."""
    form: Form = "sum"
    joint: sympy.Expr | None = None
    is_joint: bool = False
    is_efficient: bool | None = None
    """For an influence function, whether the state screens off earlier rewards, which its efficiency rests on."""
    state: State | None = None
    """The state that it goes through, if that is not the one asked about."""
    spare: tuple[str, ...] = ()
    """Variables that it mentions, whose values do not change it."""
    failed: Finding | None = None
    """Why the state asked about is not enough."""
    front_door: FrontDoor | None = None
    """If the ID algorithm was put to one step's kernel."""

    @property
    def fills_in(self) -> bool:
        """Whether it says what `null` does where a table has no row."""
        return bool(self.expr.has(nodes.PartialPolicy))

    def covers(self, horizon: int) -> bool:
        return self.scope in (None, horizon) or (not self.complete and horizon < (self.scope or 0))


@dataclass(frozen=True)
class Refutation:
    hedge: Hedge
    horizon: int
    outcomes: tuple[str, ...]
    """The vertices whose joint law the hedge speaks of."""
    t: int | None = None
    failed: Finding | None = None


def horizons_to_write(extent: Extent) -> range:
    """Enough to show every edge, where no formula is known for all horizons."""
    return range(1, max(3, extent.head, extent.lag + 1) + 1)


def by_horizon(formulas: Mapping[int, sympy.Expr]) -> sympy.Expr:
    return sympy.Piecewise(*((formula, sympy.Eq(nodes.T, horizon)) for horizon, formula in formulas.items()))


def positive(event: sympy.Expr) -> list[str]:
    """That the chances in a product, as `write_events` gives them, are above 0."""
    if not isinstance(event, sympy.Product):
        return [f"{as_text(event)} > 0"]
    ((index, first, last),) = event.limits
    return [f"{as_text(factor)} > 0 for {index} = {first}..{last}" for factor in event.function.as_ordered_factors()]


@contextmanager
def limited() -> Iterator[Budget]:
    try:
        yield Budget(WORK)
    except Exhausted:
        raise Error(
            f"no state gives a formula here, and the ID algorithm needs more than the limit of {WORK:,} steps",
            help="declare a shorter `horizon`, or ask about earlier steps",
        ) from None
