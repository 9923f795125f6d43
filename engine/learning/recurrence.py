"""Whether states recur often enough for tables, and actions often enough for any estimate."""

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.terms import Term, quoted
from .layout import Kind
from .tabular import Cells

_MANY_FRACTIONS: Final = 2_000
"""A variable with more distinct values than this, not all whole, is continuous however large the logs are."""
_FEW_STATES: Final = 30
"""So few states make a table however thin the logs are, unless they are measurements that hardly ever repeat."""
_RARE: Final = 5
_RARE_SHARE: Final = 0.2


class Continuous(Error):
    """Counting was given up, since some variable does not recur."""


def refuse_continuous(kind: Kind, columns: Sequence[Array]) -> None:
    """`columns` begin with those of the members and the actions."""
    for term, column in zip((*kind.members, *kind.actions), columns, strict=False):
        if len(column) > _MANY_FRACTIONS and _has_fractions(column) and len(np.unique(column)) > _MANY_FRACTIONS:
            message = f"`{quoted(term.name)}` is continuous, and tables need states and actions that recur"
            raise Continuous(message, help="leave out `by tables`, or group it into levels in the logs")


def is_thin(tables: Mapping[Kind, Cells]) -> bool:
    """Whether there are many states, and a good share of the decisions are in states that the logs rarely show."""
    rare = total = 0.0
    for cells in tables.values():
        is_measured = any(map(_has_fractions, cells.states)) and cells.size > max(8, cells.arrivals.sum() / 2)
        if cells.size > _FEW_STATES or is_measured:
            rare += cells.arrivals[cells.arrivals < _RARE].sum()
        total += cells.arrivals.sum()
    return rare > _RARE_SHARE * total


def many_valued(tables: Mapping[Kind, Cells]) -> set[str]:
    """The variables of the state with so many values that they may be measurements, such as an age in years."""
    columns = (pair for kind, cells in tables.items() for pair in zip(kind.members, cells.states, strict=True))
    return {term.name for term, column in columns if len(np.unique(column)) > _FEW_STATES}


def require_recurring(actions: Sequence[Term], columns: Sequence[Array], decisions: float) -> None:
    for action, column in zip(actions, columns, strict=True):
        if _has_fractions(column) and len(np.unique(column)) > min(_MANY_FRACTIONS, max(10, decisions / _RARE)):
            raise Error(
                f"the action `{quoted(action.name)}` is continuous: the logs hardly ever repeat a value of it, "
                "so they do not show what another policy's choices would do",
                help="group it into a few levels in the logs, and make those the action",
            )


def _has_fractions(column: Array) -> bool:
    return column.dtype.kind == "f" and bool((column != np.floor(column)).any())
