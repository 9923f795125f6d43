"""Results of `check`, `assert` and `paths`."""

from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from typing import Any

from ...engine.model.model import State
from .base import PYTHON_ONLY, Record, Result, Scope


class Outcome(Record):
    """The verdict on one criterion."""

    holds: bool
    scope: Scope
    """`"all"`, or the horizon judged."""
    complete: bool
    """False if every horizon was asked for and only those up to `scope` could be checked."""
    fails_at: int | None
    witness: tuple[str, ...] | None
    witness_horizon: int | None
    """`fails_at`, unless the path there is too long to write."""
    given: tuple[str, ...] | None
    reason: str | None


class Check(Result, Outcome):
    asserted: bool | None
    """What an `assert` expected."""
    is_timed: bool = field(metadata=PYTHON_ONLY)
    """False for a graph with no time index, where horizons mean nothing."""

    @property
    def is_failed_assertion(self) -> bool:
        return self.asserted is not None and self.asserted != self.holds


class Repair(Record):
    add: tuple[str, ...]
    drop: tuple[str, ...]
    statement: str
    state: State = field(metadata=PYTHON_ONLY, repr=False)


class CriterionCheck(Check):
    sharp_holds: bool | None
    """Where one of the paper's conditions fails, whether its sharp form holds."""
    find_repair: Callable[[], Repair | None] | None = field(metadata=PYTHON_ONLY, repr=False, compare=False)

    @cached_property
    def repair(self) -> Repair | None:
        """The smallest change found that passes. The search runs when this is first read."""
        return self.find_repair() if self.find_repair else None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"repair": self.repair and self.repair.to_dict()}


class StateCheck(CriterionCheck):
    parts: dict[str, Outcome]


class Paths(Result):
    paths: tuple[tuple[str, ...], ...]
    more: bool
    horizon: int | None
    t: int | None
    """The step that `t` stood for, if the query has one."""
